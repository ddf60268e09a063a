"""The scheduler's replica as loops over flat arrays, for Numba to compile.

The plugins state the rules as terms, and `scheduler.formulas` has their arithmetic. This package lays the
terms out as tables and evaluates them. Its loops run over all nodes without branching, so that they compile
to vector instructions.
"""

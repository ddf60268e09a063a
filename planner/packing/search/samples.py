"""Arguments of the right types for each kernel, to compile it ahead of its use."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from planner.packing.patterns.knapsack import new_knapsack
from planner.packing.problem import Items, Problem, Shapes
from planner.packing.search.state import new_state, tabulate


def sample_arguments(function: Callable[..., int]) -> list[Any]:
    one, grid = np.ones(1, dtype=np.int64), np.ones((1, 1), dtype=np.int64)
    problem = Problem(Items(one, grid, one - 1, one - 1), Shapes(one, grid, one, one < 0), grid > 0, grid - 1)
    tables = tabulate(problem)
    samples = {
        "Tables": tables,
        "State": new_state(problem, tables, one - 1, spare=0, seed=1),
        "Knapsack": new_knapsack(tables),
        "IntArray": one,
        "int": 0,
    }
    return [samples[parameter.annotation] for parameter in inspect.signature(function).parameters.values()]

"""Vector bin packing with costs, tiers and rules: a Problem in, a Solution with its bounds out."""

from planner.packing.check import violations
from planner.packing.exact import write_model
from planner.packing.portfolio import Engine, solve
from planner.packing.problem import (
    EACH_BIN,
    LEFT_OUT,
    NO_DOMAIN,
    BoolArray,
    Cap,
    Conflict,
    IntArray,
    Items,
    Need,
    Problem,
    Quota,
    Refused,
    Rule,
    Shapes,
    Solution,
    Spread,
    Together,
)

__all__ = [
    "EACH_BIN",
    "LEFT_OUT",
    "NO_DOMAIN",
    "BoolArray",
    "Cap",
    "Conflict",
    "Engine",
    "IntArray",
    "Items",
    "Need",
    "Problem",
    "Quota",
    "Refused",
    "Rule",
    "Shapes",
    "Solution",
    "Spread",
    "Together",
    "solve",
    "violations",
    "write_model",
]

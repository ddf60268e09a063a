"""Among packings as good as a given one, the one that leaves the most units where they are."""

import numpy as np

from planner.packing.assignment import Assignment
from planner.packing.check import violations
from planner.packing.linear import Sum
from planner.packing.problem import LEFT_OUT, IntArray, Problem
from planner.packing.usage import occupied, score

LARGEST = 3_000  # items times bins


class _DistinctBins(Assignment):
    def _use_like_bins_in_order(self) -> None:
        """Bins of one shape differ in what they hold today."""


def is_small(problem: Problem) -> bool:
    return len(problem.items.count) * int(problem.shapes.count.sum()) <= LARGEST


def closest_packing(problem: Problem, packing: IntArray, today: IntArray, seconds: float) -> IntArray | None:
    """None if the time was too short to find any. Units of an item are not told apart."""
    from planner.packing.solvers.cpsat import solve_cpsat

    assignment = _DistinctBins(problem.restricted)
    assignment.hold(score(problem, packing, occupied(problem, packing)))
    there = np.zeros(assignment.units.shape, np.int64)
    running = today != LEFT_OUT
    np.add.at(there, (problem.item_of_unit[running], today[running]), 1)
    staying = assignment.model.variables("staying", there)
    assignment.model.add(Sum(staying[there > 0, None]) - Sum(assignment.units[there > 0, None]), high=0)
    outcome = solve_cpsat(assignment.model, Sum(staying.ravel(), -1), seconds=seconds)
    found = None if outcome.values is None else assignment.packing(outcome.values)
    return None if found is None or violations(problem, found) else found

"""Bounds that need no solver, so that there is one for any packing at any moment."""

from __future__ import annotations

import numpy as np

from planner.packing.linear import whole_bound
from planner.packing.problem import FloatArray, Problem, Score


class Evident:
    def __init__(self, problem: Problem, least_cost: int) -> None:
        self._problem, self._least_cost = problem, least_cost
        self._count = problem.items.count * problem.placeable
        self._homeless = np.bincount(problem.items.tier, problem.items.count - self._count)
        self._costs: dict[Score, int] = {}

    def bound(self, held: Score) -> int:
        if len(held) < len(self._homeless):
            return int(self._homeless[len(held)])
        if held not in self._costs:
            resources = range(self._problem.items.demand.shape[1])
            costs = [self._cost_of(resource, self._least_asked(resource, held)) for resource in resources]
            self._costs[held] = max(self._least_cost, int(whole_bound(max(costs, default=0))))
        return self._costs[held]

    def _least_asked(self, resource: int, held: Score) -> float:
        """As if each tier placed the units that ask least of the resource."""
        items, asked = self._problem.items, 0.0
        order = np.argsort(items.demand[:, resource])
        for tier, placed in enumerate(self._problem.tier_sizes - np.array(held, dtype=np.int64)):
            members = order[items.tier[order] == tier]
            asked += _fill(self._count[members].astype(float), placed) @ items.demand[members, resource]
        return asked

    def _cost_of(self, resource: int, asked: float) -> float:
        """As if the resource were sold by the unit, the cheapest first."""
        shapes, fixed = self._problem.shapes, self._problem.fixed_bins
        capacity = shapes.capacity[:, resource].astype(float)
        rate = shapes.cost / np.maximum(1, capacity)
        order = np.argsort(rate)
        bought = _fill(((shapes.count - fixed) * capacity)[order], asked * (1 - 1e-12) - fixed @ capacity)
        return float(fixed @ shapes.cost + bought @ rate[order])


def _fill(amounts: FloatArray, total: float) -> FloatArray:
    """How much of each amount, in order, makes up the total."""
    filled: FloatArray = np.clip(total - np.append(0, np.cumsum(amounts))[:-1], 0, amounts)
    return filled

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
        self._ascending = np.argsort(problem.items.demand, axis=0).T
        self._known: dict[Score, int] = {}

    def bound(self, held: Score) -> int:
        if held not in self._known:
            for_tier = len(held) < len(self._homeless)
            floor = int(self._homeless[len(held)]) if for_tier else self._least_cost
            bounds = [
                self._left_out(len(held), resource, asked) if for_tier else self._cost_of(resource, asked)
                for resource in range(len(self._ascending))
                for asked in [self._least_asked(resource, held)]
            ]
            self._known[held] = max(floor, int(whole_bound(max(bounds, default=0))))
        return self._known[held]

    def _least_asked(self, resource: int, held: Score) -> float:
        """As if each tier placed the units that ask least of the resource."""
        items, order = self._problem.items, self._ascending[resource]
        order = order[np.argsort(items.tier[order], kind="stable")]
        order = order[items.tier[order] < len(held)]
        count, tier = self._count[order], items.tier[order]
        before = np.cumsum(count) - count
        before -= before[np.searchsorted(tier, tier)]
        placed = self._problem.tier_sizes[: len(held)] - np.array(held, dtype=np.int64)
        return float(np.clip(placed[tier] - before, 0, count) @ items.demand[order, resource].astype(float))

    def _left_out(self, tier: int, resource: int, asked: float) -> float:
        """As if all bins were one, with the rest of the resource for the tier's smallest units."""
        items, shapes, order = self._problem.items, self._problem.shapes, self._ascending[resource]
        order = order[(items.tier[order] == tier) & (items.demand[order, resource] > 0)]
        demand = items.demand[order, resource].astype(float)
        room = shapes.count @ shapes.capacity[:, resource].astype(float) * (1 + 1e-12) - asked
        return float(items.count[order].sum() - (_fill(self._count[order] * demand, room) / demand).sum())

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

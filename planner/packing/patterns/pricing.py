"""For given values of the items: the patterns worth adding, and a ceiling on the worth of any other."""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from planner.packing.board import BUSY
from planner.packing.patterns import knapsack
from planner.packing.patterns.knapsack import BEST, LENGTH, UNEXPLORED, new_knapsack
from planner.packing.problem import Cap, FloatArray, IntArray, Problem
from planner.packing.search.jit import run
from planner.packing.search.state import tabulate

# A shape, and an item for each unit, ascending.
Pattern = tuple[int, tuple[int, ...]]

BLENDING_ROUNDS = 4
MOST_PATTERNS = 150


@dataclass(frozen=True)
class Offer:
    patterns: list[Pattern]
    ceiling: FloatArray  # [shape]: no pattern is worth more
    complete: bool  # more patience would find nothing better


class Pricer:
    """The problem's rules are Caps and Conflicts on each bin, with nothing taken."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.tables = problem, tabulate(problem)
        self.knapsack = new_knapsack(self.tables)
        self.most = problem.fits.T.copy()
        for rule in problem.rules:
            if isinstance(rule, Cap):
                self.most[:, rule.items] = np.minimum(self.most[:, rule.items], rule.limit)
        self.per_capacity = 1 / np.maximum(1, problem.shapes.capacity)
        self.blend = np.ones(problem.shapes.capacity.shape)

    def offer(
        self, value: FloatArray, threshold: FloatArray, supply: IntArray, patience: int
    ) -> Generator[bool, None, Offer]:
        most = np.minimum(self.most, supply) * (value > 1e-12)
        weight, order, prospect = self._blended(value, most)
        k, ceiling, complete = self.knapsack, threshold.copy(), True
        found: list[tuple[float, Pattern]] = []
        k.value[:] = value
        for shape in np.flatnonzero(prospect > threshold).tolist():
            options = order[shape][most[shape, order[shape]] > 0]
            k.weight[:], k.supply[:], k.free[:] = weight[shape], most[shape], self.tables.capacity[shape]
            k.options[0, : len(options)], k.stack[0, LENGTH] = options, len(options)
            k.marks[:], k.found[:, 0] = threshold[shape], 0
            position = 0
            while (position := run(knapsack.price, self.tables, k, patience, position)) < len(options):
                yield BUSY
            ceiling[shape] = k.marks.max()
            complete &= bool(k.marks[UNEXPLORED] <= k.marks[BEST])
            for row in k.found[k.found[:, 0] > 0]:
                items = row[1 : row[0] + 1]
                merit = value[items].sum() / (threshold[shape] + 1e-9)
                found.append((merit, (shape, tuple(sorted(items.tolist())))))
            yield BUSY
        found.sort(reverse=True)
        return Offer([pattern for _, pattern in found[:MOST_PATTERNS]], ceiling * (1 + 1e-11), complete)

    def _blended(self, value: FloatArray, most: IntArray) -> tuple[FloatArray, IntArray, FloatArray]:
        """By shape: the items' weights, their order and the fractional optimum. Any blend of the resources is
        valid; shifting it towards those that this optimum overdraws makes it tight."""
        demand = self.problem.items.demand.astype(float)
        rows = np.arange(len(most))[:, None]
        for _ in range(BLENDING_ROUNDS):
            self.blend = np.maximum(1e-4, self.blend / self.blend.max(axis=1, initial=1e-9, keepdims=True))
            shares = self.blend / self.blend.sum(axis=1, keepdims=True) * self.per_capacity
            weight = np.maximum(1e-15, shares @ demand.T)
            order = np.argsort(-value / weight, axis=1)
            full = (weight * most)[rows, order]
            taken = np.empty_like(weight)
            taken[rows, order] = np.clip(knapsack.ROOM - (np.cumsum(full, axis=1) - full), 0, full)
            taken /= weight
            self.blend *= np.exp(0.3 * np.clip(taken @ demand * self.per_capacity - 1, -1, 1))
        return weight, order, taken @ value * (1 + 1e-9)

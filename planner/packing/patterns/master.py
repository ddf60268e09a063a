"""The linear program that chooses how many bins follow each known pattern, and the bound from its duals."""

from __future__ import annotations

from collections.abc import Generator, Iterable

import highspy
import numpy as np

from planner.packing.board import BUSY
from planner.packing.formulation import Formulation
from planner.packing.linear import ABSENT, UNLIMITED, lowest_terms, whole_bound
from planner.packing.patterns.pricing import Pattern
from planner.packing.problem import FloatArray, IntArray, Problem, Score
from planner.packing.solvers.highs import load, run_simplex

# What a unit costs that no pattern covers, in the dearest bins. It keeps the program feasible throughout.
UNCOVERED = 20.0
DUAL_SIMPLEX, PRIMAL_SIMPLEX = 1, 4


class Master:
    """Rows: the formulation's own, then one that covers each item, then one that counts each shape's bins.

    *Prices* are values for these rows, like duals, in units of the largest objective coefficient.
    """

    def __init__(self, problem: Problem, held: Score) -> None:
        shapes, items = len(problem.shapes.count), len(problem.items.count)
        self.problem = problem
        self.base = base = Formulation(problem, np.arange(shapes), problem.shapes.count, whole_units=False)
        base.hold(held)
        variables, costs, self._factor = lowest_terms(base.objective(len(held)))
        self._scale = int(costs.max(initial=1))
        self._rows = rows = base.model.rows()
        self._low, self._high = np.array(base.model.low), np.array(base.model.high)
        for tier, left in enumerate(held):
            members = base.objective(tier).terms()[0]
            self._high[members] = np.minimum(self._high[members], left)
        self._costs = np.zeros(len(self._low))
        self._costs[variables] = costs / self._scale
        self._cover = slice(len(rows.low), len(rows.low) + items)
        self._count = slice(self._cover.stop, self._cover.stop + shapes)

        self._highs = load(base.model, variables, self._costs[variables], integer=False)
        self._add_rows(base.left, 1.0, problem.items.count, np.full(items, np.inf))
        self._add_rows(base.used, -1.0, np.full(shapes, -np.inf), np.zeros(shapes))
        self._add_columns([{self._cover.start + item: 1} for item in range(items)], UNCOVERED)
        self._first_pattern = len(self._low) + items
        self.patterns: list[Pattern] = []
        self._known: set[Pattern] = set()
        self.value = np.inf
        self.duals = self._values = np.zeros(0)

    def add(self, patterns: Iterable[Pattern]) -> int:
        new = [pattern for pattern in dict.fromkeys(patterns) if pattern not in self._known]
        columns = [{self._count.start + shape: 1} for shape, _ in new]
        for column, (_, items) in zip(columns, new, strict=True):
            for item in items:
                column[self._cover.start + item] = column.get(self._cover.start + item, 0) + 1
        self._add_columns(columns, 0.0)
        self.patterns += new
        self._known.update(new)
        self._highs.setOptionValue("simplex_strategy", PRIMAL_SIMPLEX)
        return len(new)

    def require(self, bins: IntArray) -> None:
        """Use the first patterns at least so many times each."""
        columns = self._first_pattern + np.arange(len(bins), dtype=np.int32)
        self._highs.changeColsBounds(len(bins), columns, bins.astype(float), np.full(len(bins), np.inf))
        self._highs.setOptionValue("simplex_strategy", DUAL_SIMPLEX)

    def solve(self) -> Generator[bool, None, bool]:
        highs = self._highs
        while not run_simplex(highs):
            yield BUSY
        yield BUSY
        if highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            return False
        solution = highs.getSolution()
        self.value = highs.getInfo().objective_function_value * self._scale * self._factor
        self.duals, self._values = np.array(solution.row_dual), np.array(solution.col_value)
        return True

    @property
    def usage(self) -> FloatArray:
        """[pattern]"""
        return self._values[self._first_pattern :]

    @property
    def left(self) -> FloatArray:
        return self.base.model.read(self._values, self.base.left)

    def rounded(self, value: float) -> float:
        return whole_bound(value / self._factor) * self._factor

    def item_values(self, prices: FloatArray) -> FloatArray:
        return np.maximum(0, prices[self._cover])

    def thresholds(self, prices: FloatArray) -> FloatArray:
        """[shape]: what a pattern must be worth to be of use."""
        cost = self.base.model.read(self._reduced_costs(prices)[0], self.base.used)
        threshold = np.maximum(-prices[self._count], cost * ~self.problem.shapes.always_used)
        return np.where(self.base.used == ABSENT, np.inf, np.maximum(0, threshold) + 1e-9)

    def prices_by_size(self) -> FloatArray:
        """A first guess at the duals: each item is worth its share of the bin that holds it most cheaply."""
        problem, prices = self.problem, np.zeros(self._count.stop)
        share = problem.items.demand @ (1 / np.maximum(1, problem.shapes.capacity)).T
        cost = self.base.model.read(self._costs, self.base.used)
        value = np.where(problem.fits > 0, share * cost, np.inf).min(axis=1, initial=np.inf)
        prices[self._cover] = np.where(np.isfinite(value), value, 0) / max(1, problem.items.demand.shape[1])
        return prices

    def bound(self, prices: FloatArray, ceiling: FloatArray) -> float:
        """Lagrange's bound, which holds for any prices, so that no solver's tolerance enters it. Item values
        are also tried scaled down to where each shape stops paying, which is Farley's bound."""
        costs, constant = self._reduced_costs(prices)
        value, used, left = self.item_values(prices), self.base.used, self.base.left
        earned = np.zeros(len(costs))
        earned[left[left != ABSENT]], earned[used[used != ABSENT]] = (
            value[left != ABSENT],
            ceiling[used != ABSENT],
        )
        paying = used[used != ABSENT]
        scales = np.append(np.clip(costs[paying] / np.maximum(earned[paying], 1e-12), 0, 1), 1)
        net = costs - scales[:, None] * earned
        totals = scales * (value @ self.problem.items.count) + np.minimum(
            net * self._low, net * self._high
        ).sum(axis=1)
        return float(totals.max() + constant) * self._scale * self._factor

    def _reduced_costs(self, prices: FloatArray) -> tuple[FloatArray, float]:
        """The objective with the formulation's own rows priced into it, and the constant that this adds."""
        rows, duals = self._rows, prices[: self._cover.start]
        side = np.where(duals > 0, rows.low, rows.high)
        duals = np.where(np.abs(side) < UNLIMITED, duals, 0)
        charged = np.repeat(duals, np.diff(rows.start)) * rows.coefficients
        return self._costs - np.bincount(rows.variables, charged, len(self._costs)), float(duals @ side)

    def _add_rows(self, variables: IntArray, sign: float, low: np.ndarray, high: np.ndarray) -> None:
        present = variables != ABSENT
        starts, entries = (np.cumsum(present) - present).astype(np.int32), variables[present].astype(np.int32)
        self._highs.addRows(
            len(low), low.astype(float), high, len(entries), starts, entries, np.full(len(entries), sign)
        )

    def _add_columns(self, columns: list[dict[int, int]], cost: float) -> None:
        count = len(columns)
        starts = np.cumsum([0, *map(len, columns)], dtype=np.int32)[:-1]
        rows = np.array([row for column in columns for row in column], dtype=np.int32)
        entries = np.array([entry for column in columns for entry in column.values()], dtype=float)
        self._highs.addCols(
            count,
            np.full(count, cost),
            np.zeros(count),
            np.full(count, np.inf),
            len(rows),
            starts,
            rows,
            entries,
        )

"""One packing being worked on. Each operation is a task that runs its kernel a slice at a time."""

from __future__ import annotations

from collections.abc import Callable, Generator
from functools import cached_property

import numpy as np

from planner.packing.board import BUSY, Task
from planner.packing.problem import LEFT_OUT, FloatArray, IntArray, Need, Problem, ranks
from planner.packing.search import greedy, repair
from planner.packing.search.jit import run
from planner.packing.search.state import FAULTS, NONE, OUTSIDERS, SLOTS, new_state, tabulate


class Workshop:
    """What all workbenches for one problem share."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.tables = tabulate(problem)
        self.placeable = problem.placeable[problem.item_of_unit]
        self.tier = problem.items.tier[problem.item_of_unit]
        self.by_cost = np.argsort(problem.shapes.cost, kind="stable")
        self.asked: FloatArray = (
            problem.items.count * problem.placeable.astype(float)
        ) @ problem.items.demand

    @cached_property
    def size(self) -> FloatArray:
        """[item]: its share of all that is asked, in which scarcer resources count for more."""
        shapes = self.problem.shapes
        scarcity = self.asked / np.maximum(1, shapes.count.astype(float) @ shapes.capacity)
        weight = scarcity / max(scarcity.max(initial=0), 1e-300) / np.maximum(1, self.asked)
        size: FloatArray = self.problem.items.demand @ weight
        return size

    @cached_property
    def by_value(self) -> IntArray:
        """Shapes, first those that hold most of the overall mix of demands for their cost."""
        shapes = self.problem.shapes
        share = shapes.capacity / np.maximum(1, self.asked)
        held = share.min(axis=1, initial=1) + 0.1 * share.sum(axis=1) / max(1, share.shape[1])
        return np.lexsort((-held, shapes.cost / np.maximum(held, 1e-12)))

    @cached_property
    def needs(self) -> list[Need]:
        return [rule for rule in self.problem.rules if isinstance(rule, Need)]

    def hardest_first(self, units: IntArray, *, by_tier: bool = True) -> IntArray:
        return units[
            np.lexsort((self._hardness[self.problem.item_of_unit[units]], self.tier[units] * by_tier))
        ]

    def smallest_first(self, units: IntArray) -> IntArray:
        return units[np.lexsort((self.size[self.problem.item_of_unit[units]], self.tier[units]))]

    @cached_property
    def _hardness(self) -> FloatArray:
        """[item]: its turn. Items with few bins go first, then large ones; one in need follows its providers."""
        problem = self.problem
        bins = (problem.allowed @ problem.shapes.count.astype(float))[problem.items.mask]
        turn = np.empty(len(bins))
        turn[np.lexsort((-self.size, np.ceil(np.log2(1 + bins) - np.log2(1 + bins.max(initial=0)))))] = (
            np.arange(len(bins))
        )
        for index, need in enumerate(self.needs):
            if need.providers:
                turn[list(need.items)] = turn[list(need.providers)].min() + 1e-6 * (
                    index + 1 + np.arange(len(need.items)) / len(need.items)
                )
        return turn


class Workbench:
    def __init__(self, shop: Workshop, fleet: IntArray, rng: np.random.Generator) -> None:
        self.shop = shop
        spare = min(len(shop.tier), int(shop.problem.first_bin[-1]) - len(fleet))
        self.state = new_state(
            shop.problem, shop.tables, fleet, spare=spare, seed=int(rng.integers(1, 2**31 - 1))
        )

    @property
    def faults(self) -> int:
        return int(self.state.counters[FAULTS])

    @property
    def fleet(self) -> IntArray:
        return self.state.shape[: self.state.counters[SLOTS]]

    def left_out(self) -> IntArray:
        """The units without a slot that could have one."""
        return np.flatnonzero((self.state.slot_of == LEFT_OUT) & self.shop.placeable)

    def packing(self) -> IntArray:
        holding = np.flatnonzero(self.state.head != NONE)
        shapes = self.state.shape[holding]
        bins = np.full(len(self.state.shape) + 1, LEFT_OUT)
        bins[holding] = self.shop.problem.first_bin[shapes] + ranks(shapes)
        return bins[self.state.slot_of]

    def restore(self, slot_of: IntArray) -> Task:
        return self._sweep(greedy.restore, np.flatnonzero(slot_of != LEFT_OUT), slot_of)

    def scatter(self, units: IntArray) -> Task:
        return self._sweep(greedy.scatter, self.shop.hardest_first(units, by_tier=False))

    def fill(self, order: Callable[[IntArray], IntArray], shapes: IntArray) -> Task:
        """Place what can be placed without a fault. Under rules, one unit may make way for another."""
        left = self.left_out()
        while len(left):
            yield from self._sweep(greedy.first_fit, order(left), shapes)
            before, left = len(left), self.left_out()
            if len(left) == before or not self.shop.problem.rules:
                return

    def shrink(self) -> Task:
        optional = ~self.shop.problem.shapes.always_used[self.fleet]
        holding = self.state.head[: len(optional)] != NONE
        return self._sweep(greedy.shrink, np.flatnonzero(optional & holding), self.shop.by_cost)

    def repair(
        self, effort: int, outsiders: IntArray, wanted: Callable[[], bool]
    ) -> Generator[bool, None, int]:
        """Trade, while the result is still wanted; gives the effort spent."""
        self.state.outsiders[: len(outsiders)] = outsiders
        self.state.counters[OUTSIDERS] = len(outsiders)
        spent = 0
        while self.faults and spent < effort and wanted():
            spent += run(repair.repair, self.shop.tables, self.state, effort=effort - spent)
            yield BUSY
        return spent

    def evict(self) -> Task:
        while self.faults:
            run(repair.evict, self.shop.tables, self.state)
            yield BUSY

    def _sweep(self, kernel: Callable[..., int], entries: IntArray, *more: IntArray) -> Task:
        position = 0
        while position < len(entries):
            position = run(kernel, self.shop.tables, self.state, entries, *more, position)
            if position < len(entries):
                yield BUSY

"""One packing being worked on. Each operation is a task that runs its kernel a slice at a time."""

from __future__ import annotations

from collections.abc import Callable, Generator
from functools import cached_property
from itertools import chain

import numpy as np

from planner.packing.board import BUSY, Task
from planner.packing.problem import (
    EACH_BIN,
    LEFT_OUT,
    Conflict,
    FloatArray,
    IntArray,
    Need,
    Problem,
    Together,
    ranks,
    sides,
)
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
    def needs(self) -> list[tuple[IntArray, IntArray, bool]]:
        """For each Need: its units, its providers (smallest first), and whether some domain is served."""
        first = self.problem.first_unit.tolist()

        def units(items: tuple[int, ...]) -> IntArray:
            items = tuple(sorted(items, key=lambda item: self.size[item]))
            found = np.array(
                [unit for item in items for unit in range(first[item], first[item + 1])], np.int64
            )
            return found[self.placeable[found]]

        needs = [rule for rule in self.problem.rules if isinstance(rule, Need)]
        return [(units(need.items), units(need.providers), bool(need.served)) for need in needs]

    def hardest_first(self, units: IntArray, *, by_tier: bool = True) -> IntArray:
        hardness = self._hardness[self.problem.item_of_unit[units]]
        return units[np.lexsort((hardness, self._urgency[units] * by_tier))]

    def smallest_first(self, units: IntArray) -> IntArray:
        return units[np.lexsort((self.size[self.problem.item_of_unit[units]], self._urgency[units]))]

    @cached_property
    def _urgency(self) -> FloatArray:
        """[unit]: its tier, but one provider goes just before an earlier tier that needs it."""
        urgency = self.tier.astype(float)
        for needy, providers, served in self.needs:
            if (
                len(needy)
                and len(providers)
                and not served
                and urgency[providers].min() > urgency[needy].min()
            ):
                urgency[providers[0]] = urgency[needy].min() - 0.01
        return urgency

    @cached_property
    def _hardness(self) -> FloatArray:
        """[item]: its turn. Those that others could shut out go first, then large ones; one in need follows
        its providers."""
        problem = self.problem
        bins = (problem.allowed @ problem.shapes.count.astype(float))[problem.items.mask]
        freedom = np.ceil(np.log2(1 + bins) - np.log2(1 + bins.max(initial=0)))
        bulk = self.size * problem.items.count
        for rule in problem.rules:
            if isinstance(rule, Conflict) and rule.topology != EACH_BIN:
                freedom[min(map(list, sides(rule)), key=lambda side: bulk[side].sum())] -= 1
            elif isinstance(rule, Need | Together) and rule.topology == EACH_BIN:
                freedom[list(chain(*sides(rule)))] -= 1
        turn = np.empty(len(bins))
        turn[np.lexsort((-self.size, freedom))] = np.arange(len(bins))
        following = np.linspace(0.1, 0.2, len(bins))
        for rule in problem.rules:
            if isinstance(rule, Need) and rule.providers:
                turn[list(rule.items)] = turn[list(rule.providers)].min() + following[list(rule.items)]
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

    def repair(self, effort: int, tiers: int, wanted: Callable[[], bool]) -> Generator[bool, None, int]:
        """Trade, also with left-out units of the first tiers; beyond the effort while faults keep falling.

        Gives the effort spent.
        """
        outsiders = self.left_out()
        outsiders = outsiders[self.shop.tier[outsiders] < tiers]
        self.state.outsiders[: len(outsiders)] = outsiders
        self.state.counters[OUTSIDERS] = len(outsiders)
        spent, fewest, until = 0, self.faults, effort
        while self.faults and spent < until and wanted():
            spent += run(repair.repair, self.shop.tables, self.state, effort=until - spent)
            if self.faults < fewest:
                fewest, until = self.faults, max(effort, 2 * spent)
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

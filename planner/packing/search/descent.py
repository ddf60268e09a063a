"""Steers the local search: ask for a little more than the leader has, and repair the faults that this causes."""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from planner.packing.board import BUSY, WAITING, Board, Candidate, Draft, Task
from planner.packing.problem import LEFT_OUT, IntArray, Score
from planner.packing.search.fleets import Layout, exchanged, thinned, widened
from planner.packing.search.jit import run
from planner.packing.search.workbench import Workbench, Workshop

# Above this many units, plain Python is good for a first packing only.
LARGEST_INTERPRETED = 600
# Steps of repair for the shortest attempt, and for each unit of a draft.
BASE_EFFORT, DRAFT_EFFORT = 300_000, 20_000


@dataclass
class _Pace:
    """How boldly one stage is pursued."""

    stride: int = 1
    failures: int = 0
    spent: int = 0  # since the last success

    @property
    def effort(self) -> int:
        """Mostly short attempts, and ever longer ones among them."""
        attempt = self.failures + 1
        return BASE_EFFORT * (attempt & -attempt)

    def record(self, success: bool, spent: int) -> None:
        self.stride = (
            2 * self.stride if success and spent < BASE_EFFORT * self.stride else max(1, self.stride // 2)
        )
        self.failures += 1
        self.spent = 0 if success else self.spent + spent + BASE_EFFORT


class Descent:
    def __init__(self, board: Board, shop: Workshop, rng: np.random.Generator) -> None:
        self.board, self.shop, self.rng = board, shop, rng
        self.paces = [_Pace() for _ in board.leader.score]

    def lead(self) -> Task:
        """Make the first packings, then go on as the others."""
        board, shop = self.board, self.shop
        if len(shop.tier) > LARGEST_INTERPRETED:
            run.load()
        fixed = np.repeat(np.arange(len(shop.by_cost)), shop.problem.fixed_bins)
        for order in (shop.hardest_first, shop.smallest_first):
            bench = Workbench(shop, fixed, self.rng)
            yield from bench.fill(order, shop.by_value)
            yield from bench.shrink()
            board.submit(bench.packing())
            if not len(bench.left_out()):
                break
        board.first_packing_made()
        yield BUSY
        yield from self.follow()

    def follow(self) -> Task:
        board = self.board
        while True:
            leader = board.leader
            stages = board.open_stages(leader.score)
            unsure = board.rejections and leader.accepted is None
            too_slow = len(self.shop.tier) > LARGEST_INTERPRETED and not run.load()
            if board.expect_first_packing or not stages or unsure or too_slow:
                yield WAITING
                continue
            if draft := board.take_draft():
                yield from self._carry_out(draft)
            else:
                # An earlier stage matters more, but may be at an optimum that nothing proves.
                stage = min(
                    stages,
                    key=lambda stage: (self.paces[stage].spent + BASE_EFFORT) * 2 ** stages.index(stage),
                )
                yield from self._improve(leader, stage)
            yield BUSY

    def _carry_out(self, draft: Draft) -> Task:
        shop, stage = self.shop, len(draft.score) - 1
        layout = Layout(draft.fleet, draft.slot_of)
        if stage < len(self.paces) - 1:
            layout = widened(shop, layout, len(draft.wanted), self.rng)
        effort = DRAFT_EFFORT * len(draft.wanted)
        bench, _ = yield from self._attempt(layout, draft.wanted, draft.score, effort)
        yield from self._finish(bench)

    def _improve(self, leader: Candidate, stage: int) -> Task:
        shop, pace = self.shop, self.paces[stage]
        layout: Layout | None = Layout.of(shop.problem, leader)
        assert layout
        room = leader.score[stage] - self.board.bound(leader.score[:stage])
        if stage < len(self.paces) - 1:
            layout, wanted = self._with_more_units(layout, stage, max(1, min(pace.stride, room)))
        else:
            wanted = np.flatnonzero(layout.slot_of != LEFT_OUT)
            pace.stride = min(pace.stride, 1 + len(layout.fleet) // 20)
            if pace.stride > 1:
                layout = thinned(shop, layout, pace.stride, self.rng)
            else:
                layout = exchanged(shop, layout, self.rng)
        success, spent = False, 0
        if layout:
            goal = (*leader.score[:stage], leader.score[stage] - 1)
            bench, spent = yield from self._attempt(layout, wanted, goal, pace.effort * pace.stride)
            if not bench.faults or pace.stride > 1:
                success = yield from self._finish(bench)
        pace.record(success and not self.board.rejections, spent)

    def _with_more_units(self, layout: Layout, tier: int, count: int) -> tuple[Layout, IntArray]:
        """Ask for more units of a tier, at the expense of all later tiers."""
        shop, rng, item_of = self.shop, self.rng, self.shop.problem.item_of_unit
        wanted = (layout.slot_of != LEFT_OUT) & (shop.tier <= tier)
        left = np.flatnonzero(~wanted & shop.placeable & (shop.tier == tier))
        luck = rng.lognormal(0, rng.choice([0.1, 3]), len(shop.size))
        wanted[left[np.argsort((shop.size * luck + 1e-12 * luck)[item_of[left]], kind="stable")[:count]]] = (
            True
        )
        first = shop.problem.first_unit
        for need in shop.needs:
            if any(wanted[first[item] : first[item + 1]].any() for item in need.items):
                providers = np.array(
                    [u for item in need.providers for u in range(first[item], first[item + 1])], int
                )
                wanted[providers[layout.slot_of[providers] != LEFT_OUT]] = True
                if len(providers) and (
                    not wanted[providers].any() or rng.random() < 1 / (1 + len(shop.needs))
                ):
                    wanted[rng.choice(providers)] = True
        layout = Layout(layout.fleet, np.where(wanted, layout.slot_of, LEFT_OUT))
        if shop.problem.quotas and rng.random() < 0.5:
            layout = exchanged(shop, layout, rng, saving=False) or layout
        return widened(shop, layout, 8 * count, rng), np.flatnonzero(wanted & shop.placeable)

    def _attempt(
        self, layout: Layout, wanted: IntArray, goal: Score, effort: int
    ) -> Generator[bool, None, tuple[Workbench, int]]:
        bench = Workbench(self.shop, layout.fleet, self.rng)
        yield from bench.restore(layout.slot_of)
        yield from bench.scatter(wanted[(layout.slot_of[wanted] == LEFT_OUT) & self.shop.placeable[wanted]])
        left = bench.left_out()
        outsiders = left[self.shop.tier[left] < len(goal)]
        spent = yield from bench.repair(effort, outsiders, lambda: self.board.would_lead(goal))
        return bench, spent

    def _finish(self, bench: Workbench) -> Generator[bool, None, bool]:
        """Make a packing of whatever the attempt came to; says whether it leads."""
        yield from bench.evict()
        order = self.shop.smallest_first if any(self.board.leader.score[:-1]) else self.shop.hardest_first
        yield from bench.fill(order, self.shop.by_value)
        yield from bench.shrink()
        return self.board.submit(bench.packing()) is not None

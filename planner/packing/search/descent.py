"""Steers the local search: ask for a little more than the leader has, and repair the resulting faults."""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import dataclass, replace

import numpy as np

from planner.packing.board import BUSY, WAITING, Board, Candidate, Draft, Task
from planner.packing.problem import LEFT_OUT, IntArray, Score
from planner.packing.search.fleets import Layout, exchanged, merged, thinned, widened
from planner.packing.search.jit import run
from planner.packing.search.requests import with_more_units, with_providers
from planner.packing.search.workbench import Workbench, Workshop

# Above this many units, plain Python is good for a first packing only.
LARGEST_INTERPRETED = 600
# Steps of repair for the shortest attempt, and for each unit of a draft.
BASE_EFFORT, DRAFT_EFFORT = 300_000, 4_000
RETRIES, DRAFT_RETRIES = 2, 8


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
        self._rejections = 0
        self._credit = 0  # effort lost on drafts is made up for before the next one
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
            board.first_packing_made()
            if not len(bench.left_out()):
                break
        yield BUSY
        yield from self.follow()

    def follow(self) -> Task:
        board = self.board
        while True:
            leader = board.leader
            stages = board.open_stages(leader.score)
            unsure = self._rejections < board.rejections and leader.accepted is None
            too_slow = len(self.shop.tier) > LARGEST_INTERPRETED and not run.load()
            if (board.expect_first_packing and not board.drafts) or not stages or unsure or too_slow:
                yield WAITING
                continue
            if self._rejections < board.rejections:
                self._rejections = board.rejections
                for pace in self.paces:
                    pace.stride = 1
            if self._credit >= 0 and (draft := board.take_draft()):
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
        layout = Layout(draft.fleet(self.rng if draft.failures else None), draft.slot_of)
        if len(draft.score) < len(self.paces):
            layout = widened(self.shop, layout, len(draft.wanted), self.rng)
        effort = (BASE_EFFORT + DRAFT_EFFORT * len(draft.wanted)) * 2 ** (draft.failures // 2)
        bench, spent = yield from self._attempt(
            layout, with_providers(self.shop, draft.wanted), draft.score, effort
        )
        if not (yield from self._finish(bench, len(draft.score) - 1)):
            self._credit -= spent // 2
        if draft.failures < DRAFT_RETRIES and self.board.would_lead(draft.score):
            self.board.suggest(replace(draft, failures=draft.failures + 1))

    def _improve(self, leader: Candidate, stage: int) -> Task:
        shop, rng, pace = self.shop, self.rng, self.paces[stage]
        layout = Layout.of(shop.problem, leader)
        changed: Layout | None
        if stage < len(self.paces) - 1:
            pace.stride = max(
                1, min(pace.stride, leader.score[stage] - self.board.bound(leader.score[:stage]))
            )
            layout, wanted = with_more_units(shop, layout, stage, pace.stride, rng)
            if shop.problem.quotas and rng.random() < 0.5:
                layout = exchanged(shop, layout, rng, saving=False) or layout
            changed = widened(shop, layout, 8 * pace.stride, rng)
        else:
            pace.stride = min(pace.stride, 1 + len(layout.fleet) // 20)
            wanted = np.flatnonzero(layout.slot_of != LEFT_OUT)
            if pace.stride == 1 and pace.failures % 3 == 2 and len(layout.fleet):
                layout = merged(shop, layout, rng)
            changed = (
                thinned(shop, layout, pace.stride, rng) if pace.stride > 1 else exchanged(shop, layout, rng)
            )
        success, spent = False, 0
        if changed:
            goal = (*leader.score[:stage], leader.score[stage] - 1)
            bench, spent = yield from self._attempt(changed, wanted, goal, pace.effort * pace.stride)
            if not bench.faults or pace.stride > 1:
                success = yield from self._finish(bench, stage)
        pace.record(success, spent)
        self._credit = min(0, self._credit + spent + BASE_EFFORT)

    def _attempt(
        self, layout: Layout, wanted: IntArray, goal: Score, effort: int
    ) -> Generator[bool, None, tuple[Workbench, int]]:
        """Place the wanted units and repair, for as long as the goal, if there is one, is worth reaching."""
        bench = Workbench(self.shop, layout.fleet, self.rng)
        yield from bench.restore(layout.slot_of)
        yield from bench.scatter(wanted[(layout.slot_of[wanted] == LEFT_OUT) & self.shop.placeable[wanted]])
        spent = yield from bench.repair(effort, len(goal), lambda: not goal or self.board.would_lead(goal))
        return bench, spent

    def _finish(self, bench: Workbench, stage: int) -> Generator[bool, None, bool]:
        """Make a packing of whatever the attempt came to; says whether it leads."""
        board, shop = self.board, self.shop
        order = shop.smallest_first if any(board.leader.score[:-1]) else shop.hardest_first
        earlier = np.flatnonzero((bench.state.slot_of != LEFT_OUT) & (shop.tier < stage))
        allowance = np.array(board.leader.score[:stage])
        for retry in range(RETRIES + 1):
            yield from bench.evict()
            yield from bench.fill(order, shop.by_value)
            left = np.bincount(shop.tier[bench.state.slot_of == LEFT_OUT], minlength=stage)[:stage]
            if retry == RETRIES or left.tolist() <= allowance.tolist():
                break
            # A unit lost from an earlier stage would void all that was gained, so make room for it.
            lost = earlier[bench.state.slot_of[earlier] == LEFT_OUT]
            layout = widened(shop, Layout(bench.fleet, bench.state.slot_of), 1 + len(lost) // 4, self.rng)
            bench, _ = yield from self._attempt(layout, lost, (), BASE_EFFORT * (1 + len(lost) // 4))
        yield from bench.shrink()
        return board.submit(bench.packing()) is not None

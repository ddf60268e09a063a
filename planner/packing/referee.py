"""The caller's side of a solve: its starts, its verdicts and its progress display, all on its own thread."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable

import numpy as np

from planner.packing.board import Board, Candidate, appraise, nothing_placed
from planner.packing.check import violations
from planner.packing.crew import Crew
from planner.packing.problem import IntArray, Score, Solution
from planner.packing.reduction import Reduction
from planner.packing.usage import bins_in_use

# Rough costs for each unit, in seconds, until they have been measured.
START_COST, VERDICT_COST = 70e-6, 12e-6
# Verdicts on packings that may soon be beaten get at most this share of the time.
VERDICT_SHARE = 0.1
# How long the first packing may run over the limit: a late answer is better than none.
GRACE = 1.0


class Referee:
    def __init__(
        self,
        reduction: Reduction,
        board: Board,
        accept: Callable[[IntArray], bool] | None,
        on_progress: Callable[[Solution], None] | None,
        seed: int,
    ) -> None:
        self._reduction, self._board = reduction, board
        self._accept, self._on_progress = accept, on_progress
        self._rng = np.random.default_rng(seed)
        self._best = nothing_placed(reduction.original)
        self._units = len(self._best.packing)
        self._verdict_seconds = self._units * VERDICT_COST if accept else 0.0
        self._next_verdict = 0.0
        self._reported: tuple[Score, Score] | None = None

    @property
    def proven(self) -> bool:
        return not self._board.open_stages(self._best.score)

    def oversee(self, crew: Crew, starts: Iterable[IntArray]) -> None:
        """Judge what the crew finds, until it is proven best or the time is up."""
        board = self._board
        start_cost = self._units * START_COST
        # Starts hold the interpreter's lock, so the search has its chance of a proof first.
        draw_at = time.monotonic() + min(10 * start_cost, board.seconds - 3 * start_cost)
        while not self.proven and not crew.finished:
            version, now = board.version, time.monotonic()
            if board.remaining <= (-GRACE if board.expect_first_packing else 1.5 * self._verdict_seconds):
                break
            urgent = board.rejections or not board.open_stages(board.leader.score)
            if board.leader.accepted is None and (urgent or now >= self._next_verdict):
                with crew.core():
                    self.judge()
            elif now >= draw_at and (not board.expect_first_packing or board.remaining < board.seconds / 2):
                with crew.core():
                    self.judge()
                    self._report()
                    self.draw(starts)
                draw_at = np.inf
            self._report()
            with board.news:
                if board.version == version:
                    board.news.wait(0.02)

    def draw(self, starts: Iterable[IntArray]) -> None:
        for packing in () if self.proven else starts:
            if start := appraise(self._reduction.original, packing):
                self._keep(start)
                if contracted := appraise(self._board.problem, self._reduction.contract(packing)):
                    # In better shapes it is another packing, which nobody has accepted yet.
                    self._board.rule_on(Candidate(contracted.packing, contracted.counts, start.score), True)
                    self._board.submit(contracted.packing)
            self._report()
            if self.proven:
                return

    def judge(self) -> None:
        leader, problem, began = self._board.leader, self._reduction.original, time.monotonic()
        if leader.accepted is not None:
            return
        packing = self._reduction.expand(leader.packing, self._rng if self._board.rejections else None)
        if self._accept is None:
            accepted = not violations(problem, packing)
        else:
            accepted = not violations(problem.relaxed, packing) and self._accept(packing)
        if accepted and (expanded := appraise(problem, packing)):
            self._keep(expanded)
        self._board.rule_on(leader, bool(accepted))
        self._verdict_seconds = time.monotonic() - began
        self._next_verdict = began + self._verdict_seconds / VERDICT_SHARE

    def solution(self, *, interrupted: bool = False) -> Solution:
        problem, best, bounds = self._reduction.original, self._best, self._bounds()
        return Solution(
            packing=best.packing,
            bins=bins_in_use(problem, best.packing, best.counts),
            placed=tuple(
                int(size - left) for size, left in zip(problem.tier_sizes, best.score, strict=False)
            ),
            placed_bound=tuple(
                int(size - left) for size, left in zip(problem.tier_sizes, bounds, strict=False)
            ),
            cost=best.score[-1],
            cost_bound=bounds[-1],
            interrupted=interrupted,
        )

    def _keep(self, candidate: Candidate) -> None:
        if candidate.score < self._best.score:
            self._best = candidate

    def _bounds(self) -> Score:
        score = self._best.score
        return tuple(self._board.bound(score[:stage]) for stage in range(len(score)))

    def _report(self) -> None:
        if self._on_progress and (state := (self._best.score, self._bounds())) != self._reported:
            self._reported = state
            self._on_progress(self.solution())

"""Alternates master and pricing until the bound settles, then dives to whole numbers of bins for a draft."""

from __future__ import annotations

import itertools
import time
from collections.abc import Generator
from dataclasses import replace

import numpy as np

from planner.packing.board import BUSY, WAITING, Board, Task
from planner.packing.drafts import draft
from planner.packing.patterns.pricing import Pattern, Pricer
from planner.packing.problem import EACH_BIN, LEFT_OUT, Cap, Conflict, FloatArray, IntArray, Problem, Score
from planner.packing.reduction import Reduction
from planner.packing.search.jit import run

MOST_ITEMS, MOST_PAIRS = 1500, 150_000
# With more units in a bin than this, the pooled bound is about as tight and far quicker.
MOST_UNITS_IN_A_BIN = 16
# The weight of the best prices so far against the master's latest duals, which swing wildly.
SMOOTHING = 0.7
LEAST_PATIENCE, MOST_PATIENCE = 2_000, 8_000_000
CLOSE_ENOUGH = 2e-5
DIVE_ROUNDS = 3
WORTH_GRAIN = 2**14


def pattern_view(problem: Problem) -> Reduction:
    """The relaxation that keeps only what can be said of one bin's contents."""
    on_bins = [rule for rule in problem.rules if rule.topology == EACH_BIN]
    caps = [replace(rule, taken={}) for rule in on_bins if isinstance(rule, Cap)]
    conflicts = [rule for rule in on_bins if isinstance(rule, Conflict)]
    return Reduction(replace(problem.relaxed, rules=(*caps, *conflicts)))


def pattern_bounds(board: Board, rng: np.random.Generator) -> Task:
    while board.expect_first_packing or not _few_units_in_a_bin(board) or not run.load():
        yield WAITING
    view = pattern_view(board.problem)
    if len(view.problem.items.count) > MOST_ITEMS or not 0 < view.problem.pairs <= MOST_PAIRS:
        return
    pricer = Pricer(view.problem)
    tasks: dict[Score, Task] = {}
    while True:
        score = board.leader.score
        tasks = {
            held: tasks.get(held) or Generation(board, view, pricer, held, rng).work()
            for held in (score[:stage] for stage in board.pressing_stages(score))
        }
        # They share the pricer, so each runs until it has finished a round.
        busy = False
        for task in tasks.values():
            while next(task, WAITING) == BUSY:
                busy = True
                yield BUSY
        yield BUSY if busy else WAITING


def _few_units_in_a_bin(board: Board) -> bool:
    return bool((board.leader.packing != LEFT_OUT).sum() <= MOST_UNITS_IN_A_BIN * board.leader.counts.sum())


class Generation:
    """One stage, given what the earlier ones hold. `work` is WAITING wherever another may take its turn."""

    def __init__(
        self, board: Board, view: Reduction, pricer: Pricer, held: Score, rng: np.random.Generator
    ) -> None:
        from planner.packing.patterns.master import Master

        self.board, self.view, self.pricer, self.held, self.rng = board, view, pricer, held, rng
        self.master = Master(view.problem, held)
        self.centre, self.bound = self.master.prices_by_size(), -np.inf
        self.patience = LEAST_PATIENCE

    def work(self) -> Task:
        settled, seconds = False, self.board.seconds / 8
        for dives in itertools.count():
            self.master.add(self._leaders_patterns())
            if not settled:
                settled = yield from self.converge(time.monotonic() + seconds)
                if settled and len(self.held) == len(self.view.problem.tier_sizes):
                    yield from self.share_worth()
            began = time.monotonic()
            yield from self._dive()
            # Later dives seldom find what the first ones missed, so they leave ever more time to others.
            rested = time.monotonic() + (time.monotonic() - began) * dives / 10
            yield WAITING
            while time.monotonic() < rested:
                yield WAITING

    def converge(self, until: float) -> Generator[bool, None, bool]:
        """Add patterns until the bound cannot move, which it reports, or until the time given."""
        master, supply = self.master, self.view.problem.items.count
        smoothing = 1.0 if self.bound == -np.inf else SMOOTHING
        while (yield from master.solve()):
            if self.board.bound(self.held) >= min(
                master.rounded(master.value), master.value * (1 - CLOSE_ENOUGH)
            ):
                return True
            if time.monotonic() > until:
                return False
            prices = smoothing * self.centre + (1 - smoothing) * master.duals
            offer = yield from self.pricer.offer(
                master.item_values(prices), master.thresholds(prices), supply, self.patience
            )
            if (bound := master.bound(prices, offer.ceiling)) > self.bound:
                self.centre, self.bound = prices, bound
                self.board.prove(self.held, master.rounded(bound))
            added = master.add(offer.patterns)
            if added < 10 and not offer.complete and self.patience < MOST_PATIENCE:
                self.patience *= 2
            elif not added and smoothing == 0:
                return True
            smoothing = SMOOTHING if added else max(0.0, smoothing - 0.35)
            yield WAITING
        return True

    def share_worth(self) -> Task:
        """Publish the best prices in whole numbers, which rounding down keeps true."""
        view, value = self.view, self.master.item_values(self.centre)
        nothing = np.full(len(view.problem.shapes.count), 1e-9)
        offer = yield from self.pricer.offer(value, nothing, view.problem.items.count, self.patience)
        scale = WORTH_GRAIN / offer.ceiling.max()
        worth, ceiling = (
            np.minimum(amounts * scale, 2**40).astype(np.int64) for amounts in (value, offer.ceiling)
        )
        self.board.worths.append((worth[view.item_group], ceiling[view.shape_group]))

    def _dive(self) -> Task:
        """Settle on a few patterns at a time and price what is left, while that could beat the leader."""
        master, fixed = self.master, np.zeros(0, dtype=np.int64)
        supply = self.view.problem.items.count.copy()
        promising: tuple[IntArray, FloatArray, FloatArray] | None = None
        while (yield from self._reprice(supply)) and self.board.would_lead(self._score(master.value)):
            fixed = np.pad(fixed, (0, len(master.usage) - len(fixed)))
            promising, value = (fixed.copy(), master.usage, master.left), master.value
            if not self._fix_more(fixed, supply):
                break
            master.require(fixed)
        master.require(np.zeros_like(fixed))
        if promising:
            self._suggest(self._score(value), *promising)

    def _score(self, value: float) -> Score:
        return (*self.held, max(int(self.master.rounded(value)), self.board.bound(self.held)))

    def _reprice(self, supply: IntArray) -> Generator[bool, None, bool]:
        master = self.master
        goal = master.rounded(master.value)
        for _ in range(DIVE_ROUNDS):
            if not (yield from master.solve()):
                return False
            if master.rounded(master.value) <= goal:
                return True
            duals = master.duals
            offer = yield from self.pricer.offer(
                master.item_values(duals), master.thresholds(duals), supply, self.patience
            )
            if not master.add(offer.patterns):
                break
        return (yield from master.solve())

    def _fix_more(self, fixed: IntArray, supply: IntArray) -> bool:
        """Take all whole bins of the solution; if there is none, the few that are nearest to whole."""
        rest = self.master.usage - fixed
        used = np.flatnonzero(rest > 1e-6)
        whole = used[rest[used] > 1 - 1e-6]
        nearest = used[np.argsort(-rest[used] * self.rng.lognormal(0, 0.1, len(used)))]
        picks = whole if len(whole) else nearest[: 1 + int(rest.sum() / 20)]
        for pattern in picks:
            units = np.bincount(self.master.patterns[pattern][1], minlength=len(supply))
            if len(whole) or pattern == picks[0] or (units <= supply).all():
                bins = max(1, int(rest[pattern] + 1e-6))
                fixed[pattern] += bins
                supply[:] = np.maximum(0, supply - bins * units)
        return len(picks) > 0

    def _suggest(self, score: Score, fixed: IntArray, usage: FloatArray, left: FloatArray) -> None:
        """The settled bins with their contents, and empty ones for the fractions that remain."""
        patterns, shapes = self.master.patterns, self.view.problem.shapes
        bins = [patterns[pattern] for pattern in np.repeat(np.arange(len(fixed)), fixed)]
        settled = np.array([shape for shape, _ in bins], dtype=np.int64)
        total = np.bincount([shape for shape, _ in patterns[: len(usage)]], usage, len(shapes.count))
        counts = np.floor(total + 1e-6).astype(np.int64)
        counts[np.argsort(counts - total)[: int(np.ceil(total.sum() - 1e-6)) - counts.sum()]] += 1
        counts = np.clip(counts, self.view.problem.fixed_bins, shapes.count)
        if len(self.held) == len(self.view.problem.tier_sizes):
            score = (*self.held, int(counts @ shapes.cost))
        empty = np.repeat(np.arange(len(counts)), counts - np.bincount(settled, minlength=len(counts)))
        held = np.array(
            [(item, slot) for slot, (_, items) in enumerate(bins) for item in items], dtype=np.int64
        )
        self.board.suggest(draft(self.view, score, np.append(settled, empty), left, held.reshape(-1, 2)))

    def _leaders_patterns(self) -> list[Pattern]:
        problem = self.view.problem
        packing = self.view.contract(self.board.leader.packing)
        contents: dict[int, list[int]] = {}
        for bin_, item in zip(packing.tolist(), problem.item_of_unit.tolist(), strict=True):
            contents.setdefault(bin_, []).append(item)
        contents.pop(LEFT_OUT, None)
        shapes = problem.shape_of(np.array(list(contents), dtype=np.int64)).tolist()
        return list(zip(shapes, map(tuple, contents.values()), strict=True))

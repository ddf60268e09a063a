"""Bounds from pooling bins (models/pooled.md). Their bin counts are also the search's best targets."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from planner.packing.assignment import Assignment
from planner.packing.board import BUSY, WAITING, Board, Task
from planner.packing.drafts import draft
from planner.packing.formulation import Formulation, coarsened
from planner.packing.linear import FLOAT_GRAIN, Sum, whole_bound
from planner.packing.problem import EACH_BIN, NO_DOMAIN, Cap, FloatArray, Problem, Rule, Score
from planner.packing.reduction import Reduction

# Limits on items times shapes: with a few caps, and with every rule.
LARGEST_PLAIN, LARGEST_RULED = 100_000, 20_000
# Limits on variables: for whole bins in the first round, and at all, since HiGHS is then slow to stop.
LARGEST_QUICK, LARGEST_WHOLE = 1_000, 12_000
MOST_MASKS, MOST_CAPS = 32, 16
FIRST_SLICE = 0.25


class OnePool(Formulation):
    """All bins that a mask allows are one pool, for the items that can go nowhere else. It has a variable for
    each item and each shape, not for each pair, and so suits any size."""

    def __init__(self, problem: Problem) -> None:
        shapes = problem.shapes
        super().__init__(problem, np.arange(len(shapes.count)), shapes.count, whole_units=False)
        items, allowed = problem.items, problem.allowed
        self.model.add(Sum(self.left[~problem.placeable, None]), low=items.count[~problem.placeable])
        units = np.bincount(items.mask, items.count, len(allowed))
        pools = np.vstack([allowed[np.argsort(-units)[:MOST_MASKS]], allowed.any(axis=0)])
        for pool in {pool.tobytes(): pool for pool in pools}.values():
            confined = np.asarray(~allowed[:, ~pool].any(axis=1))[items.mask] & problem.placeable
            for demand, capacity in zip(items.demand.T, shapes.capacity.T, strict=True):
                self._keep_capacity(demand * confined, capacity * pool)
        for rule in problem.rules:
            if isinstance(rule, Cap):
                self._keep_cap(rule)

    def _keep_capacity(self, demand: np.ndarray, capacity: np.ndarray) -> None:
        largest = capacity.max(initial=0, keepdims=True)
        amounts = coarsened(np.append(demand, capacity), largest, FLOAT_GRAIN, safe=False)[0][0]
        demand, capacity = np.split(amounts, [len(demand)])
        self.model.add(
            Sum(self.used, capacity) + Sum(self.left, demand), low=demand @ self.problem.items.count
        )

    def _keep_cap(self, rule: Cap) -> None:
        problem, members = self.problem, list(rule.items)
        open_to = np.asarray(problem.allowed[np.unique(problem.items.mask[members])].any(axis=0))
        left, units = Sum(self.left[members]), problem.items.count[members].sum()
        if rule.topology == EACH_BIN:
            room = np.full(len(open_to), rule.limit)
            room[list(rule.taken)] -= np.array(list(rule.taken.values()), dtype=np.int64)
            self.model.add(left + Sum(self.used, np.maximum(0, room) * open_to), low=units)
        elif NO_DOMAIN not in (domains := set(problem.domains[rule.topology, open_to].tolist())):
            self.model.add(left, low=units - sum(max(0, rule.limit - rule.taken.get(d, 0)) for d in domains))


def pooled(problem: Problem) -> Assignment:
    return Assignment(problem, pooled=True, grain=FLOAT_GRAIN, safe=False)


@dataclass
class _Rung:
    """One relaxation, on a ladder from quick to tight."""

    view: Callable[[], Reduction]
    formulate: Callable[[Problem], Formulation]
    largest: float
    proves: bool = True
    # For each stage and what it holds: 0 before the linear relaxation, then the rounds with whole bins.
    rounds: Counter[Score] = field(default_factory=Counter)
    finished: set[Score] = field(default_factory=set)

    def attempt(self, board: Board, held: Score) -> None:
        from planner.packing.solvers.highs import solve_highs

        view = self.view()
        if view.problem.pairs > self.largest:
            self.finished.add(held)
            return
        stated = self.formulate(view.problem)
        stated.hold(held)
        size = len(stated.model.low)
        whole = self.rounds[held] > 0 or size <= LARGEST_QUICK
        seconds = FIRST_SLICE * 4 ** self.rounds[held] if whole else board.seconds / 4
        outcome = solve_highs(
            stated.model,
            stated.objective(len(held)),
            seconds=max(0.0, min(seconds, board.remaining)),
            integer=whole,
            on_start=board.on_start,
        )
        self.rounds[held] += 1
        if (
            (outcome.finished or seconds > board.seconds / 8)
            if whole
            else size > LARGEST_WHOLE or not outcome.finished
        ):
            self.finished.add(held)
        if self.proves:
            board.prove(held, outcome.bound)
        if outcome.values is not None:
            suggest_fleet(board, view, stated, held, outcome.values)


def suggest_fleet(
    board: Board, view: Reduction, stated: Formulation, held: Score, values: FloatArray
) -> None:
    counts, left = stated.bins_by_shape(values), stated.model.read(values, stated.left)
    if len(held) == len(view.problem.tier_sizes):
        value = int(counts @ view.problem.shapes.cost)
    else:
        value = int(whole_bound(left[view.problem.items.tier == len(held)].sum()))
    if board.would_lead(score := (*held, value)):
        board.suggest(draft(view, score, np.repeat(np.arange(len(counts)), counts), left))


class Views:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    @cached_property
    def plain(self) -> Reduction:
        """Without most rules, far more items and shapes are alike."""
        return Reduction(replace(self.problem.relaxed, rules=_tightest_caps(self.problem)))

    @cached_property
    def ruled(self) -> Reduction:
        return Reduction(self.problem.relaxed)

    @cached_property
    def restricted(self) -> Reduction:
        return Reduction(self.problem.restricted)


def _tightest_caps(problem: Problem) -> tuple[Rule, ...]:
    """The caps on domains, and the caps on bins that call for most bins."""
    count = problem.items.count.tolist()
    caps = [rule for rule in problem.rules if isinstance(rule, Cap)]
    caps.sort(key=lambda cap: -sum(count[item] for item in cap.items) / max(cap.limit, 0.5))
    on_bins = [cap for cap in caps if cap.topology == EACH_BIN]
    return (*on_bins[:MOST_CAPS], *(cap for cap in caps if cap.topology != EACH_BIN))


def pooled_bounds(board: Board) -> Task:
    problem, views = board.problem, Views(board.problem)
    ladder = [_Rung(lambda: views.plain, OnePool, np.inf), _Rung(lambda: views.plain, pooled, LARGEST_PLAIN)]
    if len(_tightest_caps(problem)) < len(problem.rules):
        ladder.append(_Rung(lambda: views.ruled, pooled, LARGEST_RULED))
    if problem.search_rules or problem.search_resources:
        ladder.append(_Rung(lambda: views.restricted, pooled, LARGEST_RULED, proves=False))
    while True:
        helds = _worth_bounding(board)
        todo = [(rung, held) for rung in ladder for held in helds if held not in rung.finished]
        if todo:
            pressing = board.pressing_stages(board.leader.score)
            rung, held = min(
                todo, key=lambda job: job[0].rounds[job[1]] + 1.5 * (len(job[1]) not in pressing)
            )
            rung.attempt(board, held)
        yield BUSY if todo else WAITING


def _worth_bounding(board: Board) -> list[Score]:
    """What the leader holds before each open stage, and the best that it could hold before the cost."""
    score, ideal = board.leader.score, board.ideal()
    stages = [] if board.expect_first_packing else board.open_stages(score)
    return [score[:stage] for stage in stages] + ([ideal] if ideal < score[:-1] else [])

"""The assignment model put to work: as an engine of its own, as the portfolio's prover, and as a file."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Generator
from functools import partial
from pathlib import Path

import numpy as np

from planner.packing.assignment import Assignment
from planner.packing.board import BUSY, WAITING, Board, Task
from planner.packing.check import violations
from planner.packing.linear import FLOAT_GRAIN, UNLIMITED, Outcome, Sum
from planner.packing.problem import IntArray, Problem, Refused, Score
from planner.packing.reduction import in_lowest_terms

# Limits on items times bins.
LARGEST_TEXTBOOK, LARGEST_PROVER = 400_000, 12_000
FIRST_SLICE = 0.3
# The relaxation's packings are long shots, of which only so many are offered.
MOST_REFUSALS = 40

Solver = Callable[..., Outcome]


def write_model(problem: Problem, path: str | Path) -> None:
    """Write the assignment model, with weights that put its stages into one objective."""
    from planner.packing.solvers.highs import write

    path = Path(path)
    if path.suffix not in (".lp", ".mps"):
        raise Refused(f"cannot tell the format of {path}: the name must end in .lp or .mps")
    counts = _useful_bins(problem)
    _refuse_if_large(problem, counts)
    assignment = Assignment(in_lowest_terms(problem.restricted), counts)
    objective = assignment.objective(len(problem.tier_sizes))
    weight = int(counts @ problem.shapes.cost) + 1
    for tier, size in reversed(list(enumerate(problem.tier_sizes.tolist()))):
        if weight * size >= 2**53:
            raise Refused(
                "the priorities are too many to weigh exactly in the single objective of a model file"
            )
        objective += Sum(assignment.objective(tier).variables, weight)
        weight *= size + 1
    write(assignment.model, objective, path)


def textbook(board: Board, engine: str, solver: str | None, seed: int, workers: int) -> Task:
    """One stage after the other, with no help from the other searches and bounds."""
    _refuse_if_large(board.problem, _useful_bins(board.problem))
    if engine == "cpsat":
        from planner.packing.solvers.cpsat import solve_cpsat

        return _Exact(board, partial(solve_cpsat, seed=seed, workers=workers), UNLIMITED).each_stage()
    from planner.packing.solvers.milp import find_solver, solve_milp

    return _Exact(board, partial(solve_milp, solver=find_solver(solver)), FLOAT_GRAIN).each_stage()


def prover(board: Board, seed: int) -> Task:
    """While the model is small, ask CP-SAT to beat the leader, with more time on each round."""
    effort = FIRST_SLICE
    finished: set[tuple[Score, bool]] = set()
    while True:
        score = board.leader.score
        # Without search rules, one model serves both to find and to prove.
        sides = (True, False) if board.problem.search_rules or board.problem.search_resources else (True,)
        goals = [
            (score[: stage + 1], finding)
            for stage in board.pressing_stages(score)
            for finding in sides
            if (score[: stage + 1], finding) not in finished
            and _size(board.problem, board.leader.counts) <= LARGEST_PROVER  # quick, and often enough
            and _size(board.problem, _useful_bins(board.problem, score[: stage + 1])) <= LARGEST_PROVER
        ]
        stages = board.open_stages(score)
        if board.leader.accepted and all(
            (score[: k + 1], side) in finished for k in stages for side in sides
        ):
            board.stop()  # the search rules cost something, and neither side can move
        if not goals or board.expect_first_packing:
            yield WAITING
            continue
        from planner.packing.solvers.cpsat import solve_cpsat

        for goal, finding in goals:
            if board.leader.score[: len(goal)] != goal:
                break
            exact = _Exact(board, partial(solve_cpsat, seed=seed, effort=effort), UNLIMITED)
            if (yield from exact.beat(goal, finding, board.allow(effort))):
                finished.add((goal, finding))
            else:
                effort = min(2 * effort, max(FIRST_SLICE, board.seconds / 4))
                seed += 1
        yield BUSY


class _Exact:
    def __init__(self, board: Board, solver: Solver, grain: int) -> None:
        self.board, self.solver, self.grain = board, solver, grain
        problem = board.problem
        rounded = problem.shapes.capacity.max(initial=0) > grain
        self.one_model = not (problem.search_rules or problem.search_resources or rounded)

    def each_stage(self) -> Task:
        board = self.board
        for stage in range(len(board.leader.score)):
            # The relaxation goes first: if its optimum is acceptable, nothing is left to do.
            for finding in (True,) if self.one_model else (False, True):
                score = board.leader.score
                if stage in board.open_stages(score):
                    shares = min(2, len(score) - stage) * (1 if finding else 2)
                    assignment = self._state(score[: stage + 1], finding)
                    yield from self._solve(
                        assignment, score[: stage + 1], finding, 0.97 * board.remaining / shares
                    )

    def beat(self, goal: Score, finding: bool, seconds: float) -> Generator[bool, None, bool]:
        """Look only below the goal's last value; says whether that search is complete."""
        assignment = self._state(goal, finding)
        low = self.board.bound(goal[:-1])
        if low >= goal[-1]:
            return True
        assignment.model.add(assignment.objective(len(goal) - 1), low=low, high=goal[-1] - 1)
        return (yield from self._solve(assignment, goal, finding, seconds))

    def _state(self, goal: Score, finding: bool) -> Assignment:
        problem = self.board.problem.restricted if finding else self.board.problem.relaxed
        assignment = Assignment(problem, _useful_bins(problem, goal), grain=self.grain, safe=finding)
        assignment.hold(goal[:-1])
        return assignment

    def _solve(
        self, assignment: Assignment, goal: Score, finding: bool, seconds: float
    ) -> Generator[bool, None, bool]:
        board, objective = self.board, assignment.objective(len(goal) - 1)
        proving = self.one_model or not finding
        until = max(0.0, board.remaining - seconds)
        binding = board.problem.relaxed if board.judged else board.problem
        for refusals in itertools.count():
            if board.remaining <= until or board.stopped:
                break
            if not finding and refusals > MOST_REFUSALS:
                return True
            outcome = self.solver(
                assignment.model, objective, seconds=board.remaining - until, on_start=board.on_start
            )
            if proving:  # the model may lack packings that are no better than the goal
                board.prove(goal[:-1], min(outcome.bound, goal[-1]))
            candidate = None
            if outcome.values is not None:
                packing = assignment.packing(outcome.values)
                candidate = None if violations(binding, packing) else board.submit(packing)
            yield BUSY
            while candidate and candidate is board.leader and candidate.accepted is None:
                yield WAITING
            if outcome.values is None or not (candidate and candidate.accepted is False):
                return outcome.finished
            assignment.exclude(outcome.values)
            proving = False
        return False


def _useful_bins(problem: Problem, goal: Score = ()) -> IntArray:
    """How many bins of each shape a packing could use that is at least as good as the goal."""
    users = np.bincount(problem.items.mask, problem.items.count, len(problem.allowed)) @ problem.allowed
    fills = problem.quota_weights[problem.quota_limits[0] > 0].any(axis=0)
    counts = np.where(fills, problem.shapes.count, np.minimum(problem.shapes.count, users.astype(np.int64)))
    limits = [(quota.weight, quota.most) for quota in problem.quotas]
    if len(goal) > len(problem.tier_sizes):
        limits.append((problem.shapes.cost, goal[-1]))
    for weight, most in limits:
        spare = most - int(weight @ problem.fixed_bins)
        counts = np.where(weight > 0, np.minimum(counts, spare // np.maximum(weight, 1)), counts)
    return np.maximum(counts, problem.fixed_bins)


def _size(problem: Problem, counts: IntArray) -> int:
    return len(problem.items.count) * int(counts.sum())


def _refuse_if_large(problem: Problem, counts: IntArray) -> None:
    if (size := _size(problem, counts)) > LARGEST_TEXTBOOK:
        raise Refused(
            f"the textbook model would have {size:,} assignment variables, and its limit is "
            f"{LARGEST_TEXTBOOK:,}; the default, --engine auto, handles any size"
        )

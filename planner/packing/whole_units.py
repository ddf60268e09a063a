"""The pooled model with whole units (models/pooled.md), for small problems with many shapes to choose from.

Their best fleets have few bins of any one shape, so pooling loses little, while the assignment model would
drown in bins that might be bought.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

import numpy as np

from planner.packing.assignment import Assignment
from planner.packing.board import BUSY, WAITING, Board, Task
from planner.packing.pooled import Views, suggest_fleet
from planner.packing.problem import Problem, Score
from planner.packing.reduction import Reduction

MOST_UNITS, MOST_PAIRS = 400, 2_000
FIRST_SLICE = 0.4


def whole_unit_bounds(board: Board, seed: int) -> Task:
    """Bounds the cost only: the assignment model does better on tiers."""
    if len(board.problem.item_of_unit) > MOST_UNITS:
        return
    worths, views = 0, Views(board.problem)
    rounds: Counter[tuple[Reduction, Score]] = Counter()
    finished: set[tuple[Reduction, Score]] = set()
    while True:
        if worths < len(board.worths):
            worths, views = len(board.worths), Views(_with_worth(board))
        score = board.leader.score
        held = score[:-1]
        todo = [
            view
            for view in (views.plain, views.ruled)
            if (view, held) not in finished and view.problem.pairs <= MOST_PAIRS
        ]
        if board.expect_first_packing or len(held) not in board.open_stages(score) or not todo:
            yield WAITING
            continue
        effort = min(FIRST_SLICE * 2 ** rounds[todo[0], held], max(FIRST_SLICE, board.seconds / 4))
        rounds[todo[0], held] += 1
        if _bound_cost(board, todo[0], score, effort, seed + rounds.total()):
            finished.add((todo[0], held))
        yield BUSY


def _with_worth(board: Board) -> Problem:
    """What the patterns' prices prove, as one more resource: it knows the room that large units waste."""
    problem, (demand, capacity) = board.problem.relaxed, board.worths[-1]
    items = replace(problem.items, demand=np.column_stack([problem.items.demand, demand]))
    shapes = replace(problem.shapes, capacity=np.column_stack([problem.shapes.capacity, capacity]))
    return replace(problem, items=items, shapes=shapes)


def _bound_cost(board: Board, view: Reduction, score: Score, effort: float, seed: int) -> bool:
    from planner.packing.solvers.cpsat import solve_cpsat

    held, stated = score[:-1], Assignment(view.problem, pooled=True)
    stated.hold((*held, score[-1] - 1))
    objective = stated.objective(len(held))
    stated.model.add(objective, low=board.bound(held))
    outcome = solve_cpsat(
        stated.model,
        objective,
        seconds=board.allow(effort),
        effort=effort,
        seed=seed,
        on_start=board.on_start,
    )
    board.prove(held, min(outcome.bound, score[-1]))
    if outcome.values is not None:
        suggest_fleet(board, view, stated, held, outcome.values)
    return outcome.finished

"""`solve`: the searches and bounds of an engine, run side by side until they meet."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from typing import Literal

import numpy as np

from planner.packing import exact
from planner.packing.board import Board
from planner.packing.crew import Crew, Job
from planner.packing.patterns.generation import pattern_bounds
from planner.packing.pooled import pooled_bounds
from planner.packing.problem import IntArray, Problem, Solution
from planner.packing.reduction import Reduction
from planner.packing.referee import Referee
from planner.packing.search.descent import Descent
from planner.packing.search.neighbourhood import neighbourhoods
from planner.packing.search.workbench import Workshop
from planner.packing.whole_units import whole_unit_bounds
from planner.runtime.threads import usable_cores

Engine = Literal["auto", "cpsat", "milp"]
# Up to this many units, the exact model stands a fair chance.
SMALL = 150
# Seconds to wait for a solver that overruns. A textbook engine has nothing to show until it returns.
STOP_GRACE, TEXTBOOK_GRACE = 0.2, 3.0


def solve(
    problem: Problem,
    *,
    seconds: float,
    seed: int = 0,
    engine: Engine = "auto",
    solver: str | None = None,
    workers: int | None = None,
    starts: Iterable[IntArray] = (),
    accept: Callable[[IntArray], bool] | None = None,
    on_progress: Callable[[Solution], None] | None = None,
) -> Solution:
    """The best packing found in `seconds`, with proven bounds.

    `starts` are packings known to be acceptable, and the result is never worse than any of them; they are
    not drawn once the optimum is proven. Any other packing must pass `accept`, or without it keep the
    search rules. Both, and `on_progress`, are
    used on the calling thread only. A KeyboardInterrupt returns the best so far.
    """
    deadline = time.monotonic() + seconds
    seed %= 2**63
    workers = workers or usable_cores()
    reduction = Reduction(problem)
    board = Board(reduction.problem, deadline, judged=accept is not None)
    referee = Referee(reduction, board, accept, on_progress, seed)
    starts = iter(starts)
    interrupted = False
    if engine == "auto":
        crew = Crew(board, _portfolio(board, seed, workers), workers)
    else:
        crew = Crew(board, [Job(exact.textbook(board, engine, solver, seed, workers))], workers)
    try:
        if engine != "auto":
            referee.draw(starts)
        with crew.working(STOP_GRACE if engine == "auto" else TEXTBOOK_GRACE):
            referee.oversee(crew, starts)
        referee.judge()
        referee.draw(starts)
    except KeyboardInterrupt:
        interrupted = True
    referee.judge()
    return referee.solution(interrupted=interrupted)


def _portfolio(board: Board, seed: int, workers: int) -> list[Job]:
    """What is cheap goes first, so that an easy problem is proven before CP-SAT is even loaded."""
    shop = Workshop(board.problem.restricted)
    for_patterns, for_neighbourhoods, *for_descents = np.random.default_rng(seed).spawn(workers + 2)
    first, *others = (Descent(board, shop, rng) for rng in for_descents)
    small = len(shop.tier) <= SMALL
    board.expect_first_packing = True
    return [
        Job(first.lead(), weight=2 if small else 1),
        Job(pooled_bounds(board), weight=0.5),
        *(Job(descent.follow(), weight=0.3 if small else 1, spent=0.05) for descent in others),
        Job(pattern_bounds(board, for_patterns), weight=2, spent=0.1),
        Job(whole_unit_bounds(board, seed), weight=2 if small else 0.5, spent=0.12),
        Job(exact.prover(board, seed), weight=2 if small else 0.2, spent=0.15),
        Job(neighbourhoods(board, shop, for_neighbourhoods), weight=0.7 if small else 0.3, spent=0.3),
    ]

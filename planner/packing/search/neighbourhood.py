"""Re-solves part of the leader exactly, which unties knots of rules that single trades cannot."""

from __future__ import annotations

import numpy as np

from planner.packing.assignment import Assignment
from planner.packing.board import BUSY, WAITING, Board, Candidate, Task
from planner.packing.linear import ABSENT
from planner.packing.problem import LEFT_OUT
from planner.packing.search.fleets import Layout, widened
from planner.packing.search.workbench import Workshop

# A limit on items times bins.
LARGEST = 10_000
SPARE_BINS = 8
EFFORT = 0.12


def neighbourhoods(board: Board, shop: Workshop, rng: np.random.Generator) -> Task:
    """Frees a larger share of the packing after a solve that finishes, and a smaller one after a timeout."""
    share = 0.25
    while True:
        leader = board.leader
        stages = board.open_stages(leader.score)
        size = len(shop.size) * (leader.counts.sum() + SPARE_BINS)
        if board.expect_first_packing or not stages or size > LARGEST:
            yield WAITING
            continue
        from planner.packing.solvers.cpsat import solve_cpsat

        stage = stages[min(rng.geometric(0.6), len(stages)) - 1]
        assignment = _around(shop, leader, stage, share, rng)
        outcome = solve_cpsat(
            assignment.model,
            assignment.objective(stage),
            seconds=board.allow(EFFORT),
            effort=EFFORT,
            seed=int(rng.integers(2**31)),
            on_start=board.on_start,
        )
        if outcome.values is not None:
            board.submit(assignment.packing(outcome.values))
        share = min(1.0, share * 1.1) if outcome.finished else max(0.02, share / 1.2)
        yield BUSY


def _around(
    shop: Workshop, leader: Candidate, stage: int, share: float, rng: np.random.Generator
) -> Assignment:
    """The packings that beat the leader in a stage, and differ only in some bins, items and later tiers."""
    problem = shop.problem
    layout = Layout.of(problem, leader)
    held_before = len(layout.fleet)
    layout = widened(shop, layout, SPARE_BINS, rng)
    free_slots = (rng.random(len(layout.fleet)) < share) | (np.arange(len(layout.fleet)) >= held_before)
    free_items = (rng.random(len(shop.size)) < share * rng.random()) | (problem.items.tier > stage)

    assignment = Assignment(problem, np.bincount(layout.fleet, minlength=len(problem.shapes.count)))
    assignment.hold((*leader.score[:stage], leader.score[stage] - 1))
    # Like bins are used in order, so those that may be emptied come last.
    place_of = np.empty_like(layout.fleet)
    place_of[np.lexsort((free_slots, layout.fleet))] = np.arange(len(place_of))
    units = np.flatnonzero(layout.slot_of != LEFT_OUT)
    units = units[~free_slots[layout.slot_of[units]] & ~free_items[problem.item_of_unit[units]]]
    variables = assignment.units[problem.item_of_unit[units], place_of[layout.slot_of[units]]]
    for variable in variables[variables != ABSENT].tolist():
        assignment.model.low[variable] = min(
            assignment.model.low[variable] + 1, assignment.model.high[variable]
        )
    return assignment

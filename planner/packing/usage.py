"""Which bins a packing pays for, and its score."""

from __future__ import annotations

import numpy as np

from planner.packing.linear import Model, Sum
from planner.packing.problem import LEFT_OUT, IntArray, Problem, Score, ranks


def occupied(problem: Problem, packing: IntArray) -> IntArray:
    """How many bins of each shape hold a unit or are always used."""
    holding = problem.shape_of(np.unique(packing[packing != LEFT_OUT]))
    return np.maximum(np.bincount(holding, minlength=len(problem.shapes.count)), problem.fixed_bins)


def paid_for(problem: Problem, packing: IntArray) -> IntArray | None:
    """`occupied`, with the cheapest empty bins that fill the quotas; None if they cannot be met."""
    counts = occupied(problem, packing)
    weights, (least, most) = problem.quota_weights @ counts, problem.quota_limits
    if (weights > most).any():
        return None
    if (weights >= least).all():
        return counts

    from planner.packing.solvers.highs import solve_highs

    model = Model()
    useful = problem.quota_weights[weights < least].any(axis=0)
    bins = model.variables("bins", np.where(useful, problem.shapes.count, counts), low=counts)
    for quota in problem.quotas:
        model.add(Sum(bins, quota.weight), low=quota.least, high=quota.most)
    values = solve_highs(model, Sum(bins, problem.shapes.cost), seconds=np.inf).values
    if values is None or not model.holds_for(values := np.rint(values)):
        return None
    return model.read(values, bins).astype(np.int64)


def score(problem: Problem, packing: IntArray, counts: IntArray) -> Score:
    tiers = problem.items.tier[problem.item_of_unit[packing == LEFT_OUT]]
    left_out = np.bincount(tiers, minlength=len(problem.tier_sizes))
    return (*left_out.tolist(), int(counts @ problem.shapes.cost))


def bins_in_use(problem: Problem, packing: IntArray, counts: IntArray) -> IntArray:
    """The bins that hold a unit, and the first empty ones that bring each shape to its count."""
    holding = np.unique(packing[packing != LEFT_OUT])
    missing = counts - np.bincount(problem.shape_of(holding), minlength=len(counts))
    shapes = np.repeat(np.arange(len(counts)), counts)
    empty = np.setdiff1d(problem.first_bin[shapes] + ranks(shapes), holding)
    shapes = problem.shape_of(empty)
    return np.union1d(holding, empty[ranks(shapes) < missing[shapes]])

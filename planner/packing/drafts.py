"""Carries the answer of a relaxation, in which items and shapes are merged, back to the problem."""

from __future__ import annotations

import heapq
from collections import defaultdict
from functools import partial
from itertools import groupby

import numpy as np

from planner.packing.board import Draft
from planner.packing.problem import LEFT_OUT, FloatArray, IntArray, Score, ranks
from planner.packing.reduction import Reduction


def draft(
    view: Reduction, score: Score, fleet: IntArray, left: FloatArray, held: IntArray | None = None
) -> Draft:
    """From the view's shape for each slot, its units left out by item, and rows of (item, slot) for each unit
    that has a place."""
    problem = view.original
    group = view.item_group[problem.item_of_unit]
    rank = ranks(group)
    wanted = (view.problem.items.count - _whole_left_out(view, score, left))[group] > rank
    slot_of = np.full(len(group), LEFT_OUT)
    if held is not None:
        held = held[np.argsort(held[:, 0], kind="stable")]
        first = np.searchsorted(held[:, 0], np.arange(len(left) + 1))
        placed = wanted & (rank < np.diff(first)[group])
        slot_of[placed] = held[first[group[placed]] + rank[placed], 1]
    return Draft(score, partial(_deal, view, fleet), np.flatnonzero(wanted), slot_of)


def _whole_left_out(view: Reduction, score: Score, left: FloatArray) -> IntArray:
    """Round so that each tier leaves out what the score says, and the tiers after its stage everything."""
    items = view.problem.items
    whole = np.where(items.tier < len(score), np.floor(left + 1e-6), items.count).astype(np.int64)
    for tier, total in enumerate(score[: len(view.problem.tier_sizes)]):
        members = np.flatnonzero((items.tier == tier) & (whole < items.count))
        missing = max(0, total - whole[items.tier == tier].sum())
        whole[members[np.argsort((whole - left)[members])[:missing]]] += 1
    return whole


def _deal(view: Reduction, fleet: IntArray, vary: np.random.Generator | None) -> IntArray:
    """Give each slot one of the shapes that were merged, largest first, to the domains that have least."""
    problem = view.original
    capacity = view.problem.shapes.capacity
    size = (capacity / np.maximum(1, capacity.max(axis=0, initial=0))).sum(axis=1) + 1e-9
    if vary and len(fleet):  # some rules want as many bins in each domain, others as much room
        size = size * vary.lognormal(0, 0.2, len(size)) + size[fleet].mean() * vary.lognormal(0, 2)
    domains = list(map(tuple, problem.domains.T.tolist()))
    dealt = dict.fromkeys(domains, 0.0)
    stock = problem.shapes.count.tolist()
    members: defaultdict[int, list[int]] = defaultdict(list)
    for shape, group in zip(view.members.tolist(), view.shape_group[view.members].tolist(), strict=True):
        members[group].append(shape)
    shapes = np.empty_like(fleet)
    for group, slots in groupby(np.lexsort((fleet, -size[fleet])).tolist(), key=fleet.tolist().__getitem__):
        queue = sorted((dealt[domains[shape]], shape) for shape in members[group] if stock[shape])
        for slot in slots:
            shapes[slot] = shape = heapq.heappop(queue)[1]
            stock[shape] -= 1
            dealt[domains[shape]] += size[group]
            if stock[shape]:
                heapq.heappush(queue, (dealt[domains[shape]], shape))
    return shapes

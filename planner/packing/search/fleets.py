"""Changes to the set of open bins, for the search to try."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from planner.packing.board import Candidate
from planner.packing.problem import LEFT_OUT, FloatArray, IntArray, Problem
from planner.packing.search.state import NONE
from planner.packing.search.workbench import Workshop

# Exchanges compared for one proposal, and the most bins on either side of one.
SAMPLES, MOST_BINS = 600, 3
# How full a resource is when it counts as scarce, and the most bins that merge into one.
SCARCE, MOST_MERGED = 0.9, 6


@dataclass(frozen=True)
class Layout:
    fleet: IntArray  # [slot]: a shape
    slot_of: IntArray  # [unit]

    @staticmethod
    def of(problem: Problem, candidate: Candidate) -> Layout:
        placed = candidate.packing != LEFT_OUT
        slot_of = candidate.packing.copy()
        bins, slot_of[placed] = np.unique(candidate.packing[placed], return_inverse=True)
        holding = problem.shape_of(bins)
        empty = np.maximum(0, candidate.counts - np.bincount(holding, minlength=len(candidate.counts)))
        return Layout(np.append(holding, np.repeat(np.arange(len(empty)), empty)), slot_of)

    def exchange(self, slots: IntArray, shapes: IntArray) -> Layout:
        """Close some slots, which leaves their units out, and open others."""
        kept = np.delete(np.arange(len(self.fleet)), slots)
        renumbered = np.full(len(self.fleet) + 1, LEFT_OUT)
        renumbered[kept] = np.arange(len(kept))
        return Layout(np.append(self.fleet[kept], shapes), renumbered[self.slot_of])

    def loads(self, problem: Problem) -> FloatArray:
        """[slot, resource]"""
        loads = np.zeros((len(self.fleet), problem.items.demand.shape[1]))
        for resource, demand in enumerate(problem.items.demand.T):
            loads[:, resource] = np.bincount(self.slot_of + 1, demand[problem.item_of_unit], len(loads) + 1)[
                1:
            ]
        return loads


def widened(shop: Workshop, layout: Layout, bins: int, rng: np.random.Generator) -> Layout:
    """With up to so many more bins, of any shapes that stock and quotas allow."""
    problem = shop.problem
    counts = np.bincount(layout.fleet, minlength=len(problem.shapes.count))
    stock = np.minimum(problem.shapes.count - counts, bins)
    shapes = np.repeat(
        np.arange(len(stock)), np.minimum(stock, 1 + 8 * bins // max(1, int(np.count_nonzero(stock))))
    )
    shapes = rng.permutation(shapes)[:bins]
    for weight, most in zip(problem.quota_weights, problem.quota_limits[1], strict=True):
        shapes = shapes[(weight[shapes] == 0) | (np.cumsum(weight[shapes]) <= most - weight @ counts)]
    return Layout(np.append(layout.fleet, shapes), layout.slot_of)


def thinned(shop: Workshop, layout: Layout, bins: int, rng: np.random.Generator) -> Layout:
    """Without up to so many of the bins that hold least for their cost."""
    problem = shop.problem
    slots = _worst_first(shop, layout, layout.loads(problem), rng)[:bins]
    for weight, least in zip(problem.quota_weights[:, layout.fleet], problem.quota_limits[0], strict=True):
        slots = slots[(weight[slots] == 0) | (np.cumsum(weight[slots]) <= weight.sum() - least)]
    return layout.exchange(slots, slots[:0])


def exchanged(
    shop: Workshop, layout: Layout, rng: np.random.Generator, *, saving: bool = True
) -> Layout | None:
    """With a few bins exchanged for others: of many random exchanges, the one that seems easiest."""
    problem, shapes = shop.problem, shop.problem.shapes
    loads = layout.loads(problem)
    closing, opening = _sample_exchanges(shop, layout, loads, rng, saving)
    closed = np.append(layout.fleet, NONE)[closing]

    def total(values: np.ndarray, rows: IntArray) -> np.ndarray:
        padded = np.concatenate([values, np.zeros((1, *values.shape[1:]), dtype=values.dtype)])
        return np.asarray(padded[rows].sum(axis=1))

    def change(values: np.ndarray) -> np.ndarray:
        return np.asarray(total(values, opening) - total(values, closed))

    counts = np.bincount(layout.fleet, minlength=len(shapes.count))
    weights = problem.quota_weights @ counts + change(problem.quota_weights.T)
    taken = (opening[:, :, None] == opening[:, None, :]).sum(axis=2) - (
        opening[:, :, None] == closed[:, None, :]
    ).sum(axis=2)
    free = shapes.capacity[layout.fleet] - loads
    saved = -change(shapes.cost)
    possible = (taken <= np.append(shapes.count - counts, MOST_BINS)[opening]).all(axis=1)
    possible &= ((weights >= problem.quota_limits[0]) & (weights <= problem.quota_limits[1])).all(axis=1)
    if saving:
        possible &= saved > 0
        if (layout.slot_of[shop.placeable] != LEFT_OUT).all():
            possible &= (free.sum(axis=0) + change(shapes.capacity) >= 0).all(axis=1)
    if not possible.any():
        return None
    # What the new bins cannot take must go to the free room elsewhere: the less of that it needs, the better.
    displaced = total(loads, closing) - total(shapes.capacity, opening)
    elsewhere = free.sum(axis=0) - total(free, closing)
    strain = (np.maximum(0, displaced) / (elsewhere + 0.1 / shop.tables.scale)).max(axis=1, initial=0)
    reward = np.maximum(saved, 1) ** (0.5 * rng.random())
    merit = reward / (0.05 + strain) * rng.lognormal(0, 0.3, len(saved))
    best = np.argmax(merit * possible)
    return layout.exchange(closing[best][closing[best] != NONE], opening[best][opening[best] != NONE])


def merged(shop: Workshop, layout: Layout, rng: np.random.Generator) -> Layout:
    """With groups of like bins each replaced by one that costs no more and has more of what is scarce.

    That saves nothing by itself, but gathers the room that the next exchange needs.
    """
    problem, shapes = shop.problem, shop.problem.shapes
    loads = layout.loads(problem)
    scarce = loads.sum(axis=0) > SCARCE * shapes.capacity[layout.fleet].sum(axis=0)
    fleet, leader = layout.fleet.copy(), np.arange(len(layout.fleet))
    stock = shapes.count - np.bincount(fleet, minlength=len(shapes.count))
    untouched = ~shapes.always_used[fleet]
    for shape in rng.choice(fleet, rng.integers(1, 2 * MOST_MERGED)):
        slots = rng.permutation(np.flatnonzero(untouched & (fleet == shape)))[
            : rng.integers(2, MOST_MERGED + 1)
        ]
        room = shapes.capacity[:, scarce] - len(slots) * shapes.capacity[shape, scarce]
        fitting = (stock > 0) & (shapes.cost <= len(slots) * shapes.cost[shape])
        fitting &= (room >= 0).all(axis=1) & room.any(axis=1)
        fitting &= (shapes.capacity >= loads[slots].sum(axis=0)).all(axis=1)
        fitting &= (problem.domains == problem.domains[:, [shape]]).all(axis=0)
        candidates = np.flatnonzero(fitting)
        candidates = candidates[problem.allowed[:, candidates][problem.allowed[:, shape]].all(axis=0)]
        if len(slots) > 1 and len(candidates):
            fleet[slots[0]] = rng.choice(candidates)
            stock[fleet[slots[0]]] -= 1
            leader[slots], untouched[slots] = slots[0], False
    kept, slot = np.unique(leader, return_inverse=True)
    return Layout(fleet[kept], np.append(slot, LEFT_OUT)[layout.slot_of])


def _worst_first(shop: Workshop, layout: Layout, loads: FloatArray, rng: np.random.Generator) -> IntArray:
    """The slots that cost something and may be closed, roughly by what they hold for their cost."""
    shapes = shop.problem.shapes
    slots = np.flatnonzero(~shapes.always_used[layout.fleet] & (shapes.cost[layout.fleet] > 0))
    tightness = loads.sum(axis=0) / np.maximum(1, shapes.capacity[layout.fleet].sum(axis=0))
    held = loads[slots] @ (tightness**4 / np.maximum(1, loads.sum(axis=0)))
    return slots[np.argsort(held / shapes.cost[layout.fleet[slots]] * rng.lognormal(0, 0.1, len(slots)))]


def _sample_exchanges(
    shop: Workshop, layout: Layout, loads: FloatArray, rng: np.random.Generator, saving: bool
) -> tuple[IntArray, IntArray]:
    """Slots to close and shapes to open, [sample, bin], padded with NONE."""
    shapes = shop.problem.shapes
    slots = (
        _worst_first(shop, layout, loads, rng)
        if saving
        else np.flatnonzero(~shapes.always_used[layout.fleet])
    )
    closing = np.append(slots, NONE)[(len(slots) * rng.random((SAMPLES, MOST_BINS)) ** 2).astype(np.int64)]
    closing[np.arange(MOST_BINS) > rng.integers(MOST_BINS, size=(SAMPLES, 1))] = NONE
    closing.sort(axis=1)
    closing[:, 1:][closing[:, 1:] == closing[:, :-1]] = NONE

    in_stock = np.bincount(layout.fleet, minlength=len(shapes.count)) < shapes.count
    offer = shop.by_cost[in_stock[shop.by_cost]]
    budget = (
        np.append(shapes.cost[layout.fleet], 0)[closing].sum(axis=1) - 1
        if saving
        else np.full(SAMPLES, 2**62)
    )
    wanted = rng.integers(MOST_BINS + 1, size=SAMPLES)
    opening = np.full((SAMPLES, MOST_BINS), NONE)
    for column in range(MOST_BINS):
        affordable = np.searchsorted(shapes.cost[offer], budget, side="right")
        # The last bin spends nearly all that is left.
        luck = rng.random(SAMPLES) ** np.where(saving & (wanted == column + 1), 0.15, 1)
        pick = np.where((affordable > 0) & (column < wanted), (affordable * luck).astype(np.int64), NONE)
        opening[:, column] = np.append(offer, NONE)[pick]
        budget = budget - np.append(shapes.cost, 0)[opening[:, column]]
    return closing, opening

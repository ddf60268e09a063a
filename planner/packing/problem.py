"""What the optimiser is asked and what it answers, as integer arrays.

Like things are counted, not listed: an *item* stands for `count` identical *units*, and a *shape* for `count`
identical *bins*. Units are numbered item by item and bins shape by shape. A *packing* is an array that gives
each unit its bin, or `LEFT_OUT`.

The objective is lexicographic: most units placed in tier 0, then in tier 1 and so on, then the lowest summed
cost of the bins in use.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

IntArray = NDArray[np.int64]
BoolArray = NDArray[np.bool_]
FloatArray = NDArray[np.float64]
# Units left out in each tier, then the cost. Lower is better, and each position is one *stage* of a solve.
Score = tuple[int, ...]

LEFT_OUT = -1
NO_DOMAIN = -1
# The topology in which each bin is a domain of its own. Where a rule names domains of it, it gives shapes,
# and means each bin of the shape.
EACH_BIN = -1


class Refused(ValueError):
    """The problem cannot be solved or written as asked; the message says why."""


@dataclass(frozen=True)
class Items:
    count: IntArray  # [item]
    demand: IntArray  # [item, resource]
    tier: IntArray  # [item], from 0 without gaps
    mask: IntArray  # [item], a row of Problem.allowed


@dataclass(frozen=True)
class Shapes:
    count: IntArray  # [shape]; may far exceed what any packing uses
    capacity: IntArray  # [shape, resource], never negative
    cost: IntArray  # [shape], of one bin in use
    always_used: BoolArray  # [shape]: each of its bins is in use, and paid for, even when empty


@dataclass(frozen=True)
class Cap:
    """A domain holds at most `limit` units of `items`, less what is `taken` there (never below zero)."""

    items: tuple[int, ...]
    topology: int
    limit: int
    taken: Mapping[int, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Conflict:
    """No domain holds units of both sets, which are disjoint."""

    items: tuple[int, ...]
    others: tuple[int, ...]
    topology: int


@dataclass(frozen=True)
class Spread:
    """A domain that receives a unit of `items` ends at most `max_skew` above the emptiest domain.

    `taken` has every domain that counts, with what it holds already; the masks keep the items out of all
    others. The topology is never `EACH_BIN`.
    """

    items: tuple[int, ...]
    topology: int
    max_skew: int
    taken: Mapping[int, int]


@dataclass(frozen=True)
class Need:
    """A domain that holds a unit of `items` is `served`, or holds a unit of `providers` (a disjoint set)."""

    items: tuple[int, ...]
    providers: tuple[int, ...]
    topology: int
    served: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Together:
    """All placed units of `items` share one domain."""

    items: tuple[int, ...]
    topology: int


# Bins outside a topology (`NO_DOMAIN`) escape Cap and Conflict; the masks keep other rules' items off them.
Rule = Cap | Conflict | Spread | Need | Together


def sides(rule: Rule) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The items that a rule binds, and those that it sets them against."""
    if isinstance(rule, Conflict):
        return rule.items, rule.others
    return rule.items, rule.providers if isinstance(rule, Need) else ()


def givens(rule: Rule) -> Mapping[int, int]:
    """What each domain has before anything is placed."""
    if isinstance(rule, Need):
        return dict.fromkeys(rule.served, 1)
    return rule.taken if isinstance(rule, Cap | Spread) else {}


@dataclass(frozen=True)
class Quota:
    """The summed `weight` of the bins in use is at most `most`; empty bins are bought to reach `least`."""

    weight: IntArray  # [shape]
    most: int
    least: int = 0


@dataclass(frozen=True)
class Problem:
    """Every acceptable packing keeps the masks, `rules`, `quotas` and capacities, so bounds rest on those.

    `search_rules` and `search_resources` are stricter than the truth: a search keeps them, because they lead
    to acceptable packings, but no bound or proof may use them.
    """

    items: Items
    shapes: Shapes
    allowed: BoolArray  # [mask, shape]
    domains: IntArray  # [topology, shape]: a domain numbered from 0, or NO_DOMAIN
    rules: tuple[Rule, ...] = ()
    quotas: tuple[Quota, ...] = ()
    search_rules: tuple[Rule, ...] = ()
    search_resources: tuple[int, ...] = ()

    @cached_property
    def item_of_unit(self) -> IntArray:
        return np.repeat(np.arange(len(self.items.count)), self.items.count)

    @cached_property
    def first_bin(self) -> IntArray:
        """Each shape's first bin, and after them the number of bins."""
        return np.concatenate([[0], np.cumsum(self.shapes.count)]).astype(np.int64)

    def shape_of(self, bins: IntArray) -> IntArray:
        return np.searchsorted(self.first_bin, bins, side="right") - 1

    @cached_property
    def first_unit(self) -> IntArray:
        """Each item's first unit, and after them the number of units."""
        return np.concatenate([[0], np.cumsum(self.items.count)]).astype(np.int64)

    @property
    def pairs(self) -> int:
        """Items times shapes, which is what makes most models large."""
        return len(self.items.count) * len(self.shapes.count)

    @cached_property
    def tier_sizes(self) -> IntArray:
        return np.bincount(self.items.tier, self.items.count).astype(np.int64)

    @cached_property
    def quota_weights(self) -> IntArray:
        """[quota, shape]"""
        weights = np.array([quota.weight for quota in self.quotas], dtype=np.int64)
        return weights.reshape(len(self.quotas), len(self.shapes.count))

    @cached_property
    def quota_limits(self) -> IntArray:
        """The least and the most, by quota."""
        limits = [[quota.least for quota in self.quotas], [quota.most for quota in self.quotas]]
        return np.array(limits, dtype=np.int64)

    @cached_property
    def fixed_bins(self) -> IntArray:
        """How many bins of each shape are in use whatever is placed."""
        return self.shapes.count * self.shapes.always_used

    @cached_property
    def relaxed(self) -> Problem:
        """The problem that bounds rest on."""
        true = np.setdiff1d(np.arange(self.items.demand.shape[1]), self.search_resources)
        items = replace(self.items, demand=self.items.demand[:, true])
        shapes = replace(self.shapes, capacity=self.shapes.capacity[:, true])
        return replace(self, items=items, shapes=shapes, search_rules=(), search_resources=())

    @cached_property
    def restricted(self) -> Problem:
        """The problem that searches solve."""
        return replace(self, rules=self.rules + self.search_rules, search_rules=(), search_resources=())

    @cached_property
    def placeable(self) -> BoolArray:
        """[item]: whether some empty bin takes a unit."""
        homeless = np.arange(len(self.items.count))
        shapes = np.flatnonzero(self.shapes.count)
        while len(homeless) and len(shapes):
            step = 8 + 200_000 // len(homeless)
            homeless, shapes = homeless[~self.fitting(homeless, shapes[:step]).any(axis=1)], shapes[step:]
        return ~np.isin(np.arange(len(self.items.count)), homeless)

    @cached_property
    def fits(self) -> IntArray:
        """[item, shape]: `fitting` for all; too large to ask of a huge problem."""
        return self.fitting(np.arange(len(self.items.count)), np.arange(len(self.shapes.count)))

    def fitting(self, items: IntArray, shapes: IntArray) -> IntArray:
        """How many units of each of the items an empty bin of each of the shapes takes, rules aside."""
        most: IntArray = self.allowed[np.ix_(self.items.mask[items], shapes)] * self.items.count[items, None]
        for demand, capacity in zip(self.items.demand[items].T, self.shapes.capacity[shapes].T, strict=True):
            asking = demand > 0
            most[asking] = np.minimum(most[asking], capacity // demand[asking, None])
        return most


def ranks(groups: IntArray) -> IntArray:
    """For each entry, how many earlier ones are in the same group."""
    order = np.argsort(groups, kind="stable")
    rank = np.empty(len(groups), dtype=np.int64)
    rank[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return rank


@dataclass(frozen=True)
class Solution:
    packing: IntArray  # [unit]
    bins: IntArray  # in use, ascending: those that hold a unit, are always used, or fill a quota
    placed: tuple[int, ...]  # [tier]
    placed_bound: tuple[int, ...]  # [tier]: no packing places more there and as many in every earlier tier
    cost: int
    cost_bound: int  # no packing that places as many in every tier costs less
    interrupted: bool = False

    @property
    def optimal(self) -> bool:
        return self.placed == self.placed_bound and self.cost <= self.cost_bound

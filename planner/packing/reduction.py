"""A smaller problem with the same optimum: like items and shapes merged, needless shapes and rules gone."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import replace

import numpy as np

from planner.packing.problem import (
    EACH_BIN,
    LEFT_OUT,
    BoolArray,
    Cap,
    Conflict,
    IntArray,
    Items,
    Need,
    Problem,
    Quota,
    Rule,
    Shapes,
    givens,
    ranks,
    sides,
)


class Reduction:
    """`item_group` and `shape_group` lead from `original` to `problem`. A shape that another beats in every
    way leads to that one, but is not among the `members` that lead back."""

    def __init__(self, original: Problem) -> None:
        self.original = original
        source = in_lowest_terms(_without_idle_rules(original))
        rules = source.rules + source.search_rules
        self.item_group, items = _group(_item_keys(source, rules))
        setting = _group(_settings(source, rules))[0]
        twin_group, twins = _group(_shape_keys(source, setting))
        enough = _enough_bins(source)
        count = np.zeros(len(twins), dtype=np.int64)
        np.add.at(count, twin_group, np.minimum(source.shapes.count, enough))
        count = np.where(source.shapes.always_used[twins], count, np.minimum(count, enough[twins]))

        better = _dominators(source, twins, setting[twins], unlimited=count >= enough[twins])
        kept, group_of_twins = np.unique(better, return_inverse=True)
        self.shape_group = group_of_twins[twin_group]
        self.members = np.flatnonzero(better[twin_group] == twin_group)
        self.members = self.members[np.argsort(self.shape_group[self.members], kind="stable")]
        self.problem = self._build(source, items, twins[kept], count[kept])
        self._member_bins = np.minimum(source.shapes.count, enough)[self.members]
        self._units = np.argsort(self.item_group[original.item_of_unit], kind="stable")

    def expand(self, packing: IntArray, shuffle: np.random.Generator | None = None) -> IntArray:
        """A packing of the original. `shuffle` varies which of the merged units and shapes are taken."""
        order, units = np.arange(len(self.members)), self._units
        if shuffle:
            order = np.lexsort((shuffle.random(len(order)), self.shape_group[self.members]))
            units = np.lexsort((shuffle.random(len(units)), self.item_group[self.original.item_of_unit]))
        members, starts = self.members[order], np.concatenate([[0], np.cumsum(self._member_bins[order])])
        placed = packing != LEFT_OUT
        group = self.problem.shape_of(packing[placed])
        position = starts[np.searchsorted(self.shape_group[members], group)]
        position += packing[placed] - self.problem.first_bin[group]
        member = np.searchsorted(starts, position, side="right") - 1
        expanded = np.full(len(packing), LEFT_OUT)
        expanded[units[placed]] = self.original.first_bin[members[member]] + position - starts[member]
        return expanded

    def contract(self, packing: IntArray) -> IntArray:
        """A packing of the reduced problem that is at least as good."""
        contracted = packing[self._units]
        placed = contracted != LEFT_OUT
        bins, index = np.unique(contracted[placed], return_inverse=True)
        group = self.shape_group[self.original.shape_of(bins)]
        contracted[placed] = (self.problem.first_bin[group] + ranks(group))[index]
        return contracted

    def _build(self, source: Problem, items: IntArray, shapes: IntArray, count: IntArray) -> Problem:
        item_group = self.item_group.tolist()
        index_of_shape = {shape: index for index, shape in enumerate(shapes.tolist())}
        allowed = source.allowed[:, shapes]
        mask_group, masks = _group(row.tobytes() for row in allowed)
        units = np.bincount(self.item_group, source.items.count).astype(np.int64)
        old = source.shapes
        return replace(
            source,
            items=Items(
                units,
                source.items.demand[items],
                source.items.tier[items],
                mask_group[source.items.mask[items]],
            ),
            shapes=Shapes(count, old.capacity[shapes], old.cost[shapes], old.always_used[shapes]),
            allowed=allowed[masks],
            domains=source.domains[:, shapes],
            rules=tuple(_renumbered(rule, item_group, index_of_shape) for rule in source.rules),
            search_rules=tuple(_renumbered(rule, item_group, index_of_shape) for rule in source.search_rules),
            quotas=tuple(replace(quota, weight=quota.weight[shapes]) for quota in source.quotas),
        )


def _group(keys: Iterable[Hashable]) -> tuple[IntArray, IntArray]:
    """Each key's group, numbered as they first appear, and each group's first key."""
    numbers: dict[Hashable, int] = {}
    groups = np.array([numbers.setdefault(key, len(numbers)) for key in keys], dtype=np.int64)
    return groups, np.unique(groups, return_index=True)[1]


def _without_idle_rules(problem: Problem) -> Problem:
    count = problem.items.count.tolist()

    def binds(rule: Rule) -> bool:
        units = sum(count[item] for item in rule.items)
        if isinstance(rule, Cap):
            return units > max(0, rule.limit - max(rule.taken.values(), default=0))
        return units > 0

    return replace(
        problem,
        rules=tuple(filter(binds, problem.rules)),
        search_rules=tuple(filter(binds, problem.search_rules)),
    )


def in_lowest_terms(problem: Problem) -> Problem:
    """Amounts in the largest unit that measures every demand, no capacity above all that is asked, and only
    the resources that can run out."""
    unit = np.maximum(1, np.gcd.reduce(problem.items.demand, axis=0))
    demand = problem.items.demand // unit
    # In floating point, since the sum may overflow; exact below 2**53, and not used above.
    asked = problem.items.count.astype(float) @ demand
    ceiling = np.where(asked < 2**53, asked, 2**62).astype(np.int64)
    capacity = np.minimum(problem.shapes.capacity // unit, ceiling)
    scarce = np.flatnonzero((capacity < ceiling).any(axis=0))
    return replace(
        problem,
        items=replace(problem.items, demand=demand[:, scarce]),
        shapes=replace(problem.shapes, capacity=capacity[:, scarce]),
        quotas=tuple(map(_in_largest_unit, problem.quotas)),
        search_resources=tuple(np.flatnonzero(np.isin(scarce, problem.search_resources)).tolist()),
    )


def _in_largest_unit(quota: Quota) -> Quota:
    unit = max(1, int(np.gcd.reduce(quota.weight)))
    return Quota(quota.weight // unit, quota.most // unit, -(-quota.least // unit))


def _item_keys(problem: Problem, rules: tuple[Rule, ...]) -> Iterable[Hashable]:
    items = problem.items
    roles: list[list[int]] = [[] for _ in items.count]
    for index, rule in enumerate(rules):
        for side, members in enumerate(sides(rule)):
            for item in members:
                roles[item].append(2 * index + side)
    mask_group = _group(row.tobytes() for row in problem.allowed)[0]
    traits = np.column_stack([items.demand, items.tier, mask_group[items.mask]]).tolist()
    return ((*own, *role) for own, role in zip(traits, roles, strict=True))


def _settings(problem: Problem, rules: tuple[Rule, ...]) -> Iterable[Hashable]:
    """For each shape, all that the rules and the quotas' minimums can tell about it."""
    topologies = sorted({rule.topology for rule in rules} - {EACH_BIN})
    filling = problem.quota_weights[problem.quota_limits[0] > 0]
    settings = np.vstack([problem.domains[topologies], filling]).T.tolist()
    for index, rule in enumerate(rules):
        if rule.topology == EACH_BIN:
            for shape, amount in givens(rule).items():
                settings[shape] += [index, amount] if amount else []
    return map(tuple, settings)


def _shape_keys(problem: Problem, setting: IntArray) -> Iterable[Hashable]:
    shapes = problem.shapes
    traits = np.column_stack(
        [shapes.capacity, shapes.cost, shapes.always_used, setting, problem.quota_weights.T]
    )
    allowed = np.packbits(problem.allowed, axis=0).T
    return (own.tobytes() + masks.tobytes() for own, masks in zip(traits, allowed, strict=True))


def _enough_bins(problem: Problem) -> IntArray:
    """How many bins of each shape no best packing needs to exceed."""
    weights, least = problem.quota_weights, problem.quota_limits[0]
    filling = np.where(weights > 0, -(-least[:, None] // np.maximum(weights, 1)), 0)
    enough: IntArray = np.maximum(filling.max(axis=0, initial=len(problem.item_of_unit)), problem.fixed_bins)
    return enough


def _dominators(problem: Problem, shapes: IntArray, setting: IntArray, unlimited: BoolArray) -> IntArray:
    """For each of `shapes`, the position of one that never runs out and is no worse, or else its own."""
    cost, optional = problem.shapes.cost[shapes], ~problem.shapes.always_used[shapes]
    merits = np.column_stack([-cost, problem.shapes.capacity[shapes], -problem.quota_weights.T[shapes]])
    allowed = np.packbits(problem.allowed[:, shapes], axis=0).T
    better = np.arange(len(shapes))
    for shape in np.lexsort(-merits.T[::-1]):
        if unlimited[shape] and optional[shape] and better[shape] == shape:
            rivals = np.flatnonzero(optional & (setting == setting[shape]))
            rivals = rivals[(merits[rivals] <= merits[shape]).all(axis=1)]
            beaten = rivals[~(allowed[rivals] & ~allowed[shape]).any(axis=1)]
            better[np.isin(better, beaten)] = shape
    return better


def _renumbered(rule: Rule, item_group: list[int], index_of_shape: dict[int, int]) -> Rule:
    items, others = (tuple(dict.fromkeys(item_group[item] for item in side)) for side in sides(rule))
    given = givens(rule)
    if rule.topology == EACH_BIN:
        given = {index_of_shape[shape]: amount for shape, amount in given.items() if shape in index_of_shape}
    match rule:
        case Cap():
            return Cap(items, rule.topology, rule.limit, given)
        case Conflict():
            return Conflict(items, others, rule.topology)
        case Need():
            return Need(items, others, rule.topology, frozenset(given))
        case _:
            return replace(rule, items=items)

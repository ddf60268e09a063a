"""A problem and a packing in flat arrays, and the one step that changes them: `move`.

A *slot* is a bin that is open. The packing may overload slots and break rules; each such slot or rule is a
*fault*, with a weight that the search raises while it persists.
"""

from __future__ import annotations

from itertools import chain
from typing import NamedTuple

import numpy as np

from planner.packing.problem import (
    EACH_BIN,
    LEFT_OUT,
    NO_DOMAIN,
    BoolArray,
    Cap,
    Conflict,
    FloatArray,
    IntArray,
    Need,
    Problem,
    Spread,
    Together,
    givens,
    sides,
)
from planner.packing.search.jit import helper, inlined

NONE = -1
KINDS = (Cap, Conflict, Spread, Need, Together)
CAP, CONFLICT, SPREAD, NEED, TOGETHER = range(5)
# Columns of Tables.rules; the last three are where the rule's entries begin in other arrays.
KIND, TOPOLOGY, LIMIT, CELLS, GIVENS, MEMBERS = range(6)
# Entries of State.counters.
FAULTS, BROKEN_RULES, SLOTS, OUTSIDERS, RANDOM, STALLS, RECOUNTS = range(7)
# How many bundles of units one step of the search compares, from its own slot and from others.
OWN_BUNDLES, OTHER_BUNDLES = 64, 512


class Tables(NamedTuple):
    item_of: IntArray  # [unit]
    first_unit: IntArray  # [item]
    demand: IntArray  # [item, resource]
    tier: IntArray  # [item]
    mask: IntArray  # [item]
    allowed: BoolArray  # [mask, shape]
    capacity: IntArray  # [shape, resource]
    cost: IntArray  # [shape]
    domains: IntArray  # [topology, shape]
    quota_weights: IntArray  # [quota, shape]
    scale: FloatArray  # [resource]: makes a typical demand 1
    rules: IntArray  # [rule, column], with a last row that ends the ranges
    givens: IntArray  # rows of (domain, amount), by rule and domain
    members: IntArray  # items, by rule
    first_role: IntArray  # [item]
    roles: IntArray  # twice the rule plus the side, by item


class State(NamedTuple):
    shape: IntArray  # [slot]
    free: IntArray  # [slot, resource]
    head: IntArray  # [slot]: the first of its units
    links: IntArray  # [unit]: the next and the previous in its slot
    slot_of: IntArray  # [unit]
    stock: IntArray  # [shape]: bins not open
    leeway: IntArray  # [quota]: how far its weight may fall, and rise
    tally: IntArray  # [cell, side]: a rule's units in one domain; its first cell sums them up
    broken: IntArray  # [rule]: by how much
    weight: FloatArray  # [slot, resource]
    rule_weight: FloatArray  # [rule]
    faults: IntArray  # slots, and rules numbered after them
    fault_index: IntArray  # [slot or rule]: where in `faults`
    outsiders: IntArray  # units left out that may trade places with one of their tier
    counters: IntArray
    lifted: IntArray  # scratch
    bundles: IntArray  # scratch: rows of (slot, unit, unit)
    figures: FloatArray  # scratch: [row, bundle]


def tabulate(problem: Problem) -> Tables:
    items, rules = problem.items, problem.rules
    roles: list[list[int]] = [[] for _ in items.count]
    domain_counts = (problem.domains.max(axis=1, initial=NO_DOMAIN) + 1).tolist()
    rows: list[list[int]] = []
    given: list[tuple[int, int]] = []
    members: list[int] = []
    cells = 0
    for index, rule in enumerate(rules):
        limit = rule.limit if isinstance(rule, Cap) else rule.max_skew if isinstance(rule, Spread) else 0
        rows.append([KINDS.index(type(rule)), rule.topology, limit, cells, len(given), len(members)])
        given += sorted(givens(rule).items())
        cells += 1
        if rule.topology != EACH_BIN:
            cells += max(domain_counts[rule.topology], max(givens(rule), default=NO_DOMAIN) + 1)
        for side, side_items in enumerate(sides(rule)):
            members += side_items
            for item in side_items:
                roles[item].append(2 * index + side)
    rows.append([0, 0, 0, cells, len(given), len(members)])
    count = items.count * problem.placeable.astype(float)

    def flat(values: object) -> IntArray:
        return np.array(values, dtype=np.int64, order="C")

    return Tables(
        item_of=flat(problem.item_of_unit),
        first_unit=flat(problem.first_unit),
        demand=flat(items.demand),
        tier=flat(items.tier),
        mask=flat(items.mask),
        allowed=np.array(problem.allowed, dtype=np.bool_, order="C"),
        capacity=flat(problem.shapes.capacity),
        cost=flat(problem.shapes.cost),
        domains=flat(problem.domains),
        quota_weights=flat(problem.quota_weights),
        scale=np.maximum(1, count @ (items.demand > 0)) / np.maximum(1, count @ items.demand),
        rules=flat(rows),
        givens=flat(given).reshape(-1, 2),
        members=flat(members),
        first_role=flat(np.cumsum([0, *map(len, roles)])),
        roles=flat(list(chain.from_iterable(roles))),
    )


def new_state(problem: Problem, tables: Tables, fleet: IntArray, *, spare: int, seed: int) -> State:
    """Empty slots of the fleet's shapes, and room to open `spare` more."""
    slots, units, rules = len(fleet) + spare, len(tables.item_of), len(problem.rules)
    resources = len(tables.scale)
    shape, free = np.full(slots, NONE), np.zeros((slots, resources), dtype=np.int64)
    shape[: len(fleet)], free[: len(fleet)] = fleet, tables.capacity[fleet]
    counts = np.bincount(fleet, minlength=len(tables.cost))
    weight, (least, most) = tables.quota_weights @ counts, problem.quota_limits
    counters = np.zeros(RECOUNTS + 1, dtype=np.int64)
    counters[SLOTS], counters[RANDOM] = len(fleet), seed
    return State(
        shape=shape,
        free=free,
        head=np.full(slots, NONE),
        links=np.full((units, 2), NONE),
        slot_of=np.full(units, LEFT_OUT),
        stock=problem.shapes.count - counts,
        leeway=np.column_stack([weight - least, most - weight]),
        tally=np.zeros((tables.rules[-1, CELLS], 2), dtype=np.int64),
        broken=np.zeros(rules, dtype=np.int64),
        weight=np.ones((slots, resources)),
        rule_weight=np.ones(rules),
        faults=np.empty(slots + rules, dtype=np.int64),
        fault_index=np.full(slots + rules, NONE),
        outsiders=np.empty(units, dtype=np.int64),
        counters=counters,
        lifted=np.empty(units, dtype=np.int64),
        bundles=np.empty((OWN_BUNDLES + OTHER_BUNDLES, 3), dtype=np.int64),
        figures=np.empty((3 * resources + 3, OWN_BUNDLES + OTHER_BUNDLES)),
    )


@inlined
def draw(s: State, below: int) -> int:
    """A random number, from Lehmer's generator: it never overflows, so Python and Numba agree."""
    s.counters[RANDOM] = s.counters[RANDOM] * 48271 % 2147483647
    return int(s.counters[RANDOM] * below >> 31)


@inlined
def recounts(s: State) -> int:
    """The steps that moves have spent on counting afresh, since this was last asked."""
    steps = s.counters[RECOUNTS]
    s.counters[RECOUNTS] = 0
    return int(steps)


@inlined
def allows(t: Tables, shape: int, unit: int) -> bool:
    return unit == NONE or bool(t.allowed[t.mask[t.item_of[unit]], shape])


@inlined
def is_ruled(t: Tables, unit: int) -> bool:
    return unit != NONE and bool(t.first_role[t.item_of[unit]] < t.first_role[t.item_of[unit] + 1])


@inlined
def _mark(s: State, fault: int, present: bool) -> None:
    index = s.fault_index[fault]
    if present and index == NONE:
        s.faults[s.counters[FAULTS]], s.fault_index[fault] = fault, s.counters[FAULTS]
        s.counters[FAULTS] += 1
    elif not present and index != NONE:
        s.counters[FAULTS] -= 1
        last = s.faults[s.counters[FAULTS]]
        s.faults[index], s.fault_index[last] = last, index
        s.fault_index[fault] = NONE


@inlined
def _given(t: Tables, rule: int, domain: int) -> int:
    low, high = t.rules[rule, GIVENS], t.rules[rule + 1, GIVENS]
    while low < high:
        middle = (low + high) // 2
        if t.givens[middle, 0] == domain:
            return int(t.givens[middle, 1])
        if t.givens[middle, 0] < domain:
            low = middle + 1
        else:
            high = middle
    return 0


@inlined
def _held_in_slot(t: Tables, s: State, rule: int, slot: int) -> tuple[int, int]:
    """A rule's units on both sides. Counted afresh, since a table of rules by slots would be huge."""
    ours = theirs = 0
    unit = s.head[slot]
    while unit != NONE:
        item = t.item_of[unit]
        for index in range(t.first_role[item], t.first_role[item + 1]):
            ours += int(t.roles[index] == 2 * rule)
            theirs += int(t.roles[index] == 2 * rule + 1)
        unit = s.links[unit, 0]
        s.counters[RECOUNTS] += 1
    return ours, theirs


@inlined
def _excess(kind: int, limit: int, given: int, ours: int, theirs: int) -> int:
    """How far one domain breaks a Cap, a Conflict or a Need."""
    if kind == CAP:
        return max(0, ours - max(0, limit - given))
    if kind == CONFLICT:
        return ours * theirs
    return ours if theirs == 0 and given == 0 else 0


@inlined
def _overhang(held: int, given: int, highest: int) -> int:
    return max(0, min(held, given + held - highest))


@inlined
def _skew(t: Tables, s: State, rule: int, domain: int, step: int) -> int:
    """The change in a Spread's breach after a step in one domain.

    Its first cell keeps the lowest total and how many domains have it, or 0 at first. Only when that level
    shifts must all domains be looked at, and each node may be one.
    """
    cells, skew = t.rules[rule, CELLS], t.rules[rule, LIMIT]
    held, given, lowest = s.tally[cells + 1 + domain, 0], _given(t, rule, domain), s.tally[cells, 0]
    at_lowest = s.tally[cells, 1] + int(given + held == lowest) - int(given + held - step == lowest)
    if s.tally[cells, 1] > 0 and at_lowest > 0 and given + held >= lowest:
        s.tally[cells, 1] = at_lowest
        return _overhang(held, given, lowest + skew) - _overhang(held - step, given, lowest + skew)
    first, end = t.rules[rule, GIVENS], t.rules[rule + 1, GIVENS]
    lowest, at_lowest, excess = 1 << 60, 0, 0
    for index in range(first, end):
        lowest = min(lowest, t.givens[index, 1] + s.tally[cells + 1 + t.givens[index, 0], 0])
    for index in range(first, end):
        held, given = s.tally[cells + 1 + t.givens[index, 0], 0], t.givens[index, 1]
        at_lowest += int(given + held == lowest)
        excess += _overhang(held, given, lowest + skew)
    s.tally[cells, 0], s.tally[cells, 1] = lowest, at_lowest
    s.counters[RECOUNTS] += end - first
    return int(excess - s.broken[rule])


@inlined
def _count(t: Tables, s: State, role: int, slot: int, step: int) -> int:
    """Count a unit into or out of a slot whose list lacks it; gives the change in its rule's breach."""
    rule, side = role >> 1, role & 1
    kind, topology, cells = t.rules[rule, KIND], t.rules[rule, TOPOLOGY], t.rules[rule, CELLS]
    if topology == EACH_BIN:
        domain = s.shape[slot]
        ours, theirs = _held_in_slot(t, s, rule, slot)
    else:
        domain = t.domains[topology, s.shape[slot]]
        if domain == NO_DOMAIN:
            return 0
        cell = cells + 1 + domain
        s.tally[cell, side] += min(step, 0)
        ours, theirs = s.tally[cell, 0], s.tally[cell, 1]
        s.tally[cell, side] += max(step, 0)
    if kind == SPREAD:
        return _skew(t, s, rule, domain, step)
    if kind == TOGETHER:  # broken by each pair of units that is apart
        elsewhere = s.tally[cells, 0] + min(step, 0) - ours
        s.tally[cells, 0] += step
        return int(step * elsewhere)
    limit, given = t.rules[rule, LIMIT], _given(t, rule, domain)
    with_it = _excess(kind, limit, given, ours + 1 - side, theirs + side)
    return step * (with_it - _excess(kind, limit, given, ours, theirs))


@inlined
def _link(s: State, unit: int, slot: int) -> None:
    s.links[unit, 0], s.links[unit, 1] = s.head[slot], NONE
    if s.head[slot] != NONE:
        s.links[s.head[slot], 1] = unit
    s.head[slot] = unit


@inlined
def _unlink(s: State, unit: int, slot: int) -> None:
    after, before = s.links[unit, 0], s.links[unit, 1]
    if after != NONE:
        s.links[after, 1] = before
    if before != NONE:
        s.links[before, 0] = after
    else:
        s.head[slot] = after


@helper
def move(t: Tables, s: State, unit: int, target: int) -> float:
    """Put a unit into a slot, or leave it out; gives the weighted change in broken rules."""
    if unit == NONE:
        return 0.0
    item, source, change = t.item_of[unit], s.slot_of[unit], 0.0
    if source != LEFT_OUT:
        _unlink(s, unit, source)
    for step in range(-1, 2, 2):
        slot = source if step < 0 else target
        if slot == LEFT_OUT:
            continue
        overloaded = False
        for resource in range(len(t.scale)):
            s.free[slot, resource] -= step * t.demand[item, resource]
            overloaded |= s.free[slot, resource] < 0
        _mark(s, slot, overloaded)
        for index in range(t.first_role[item], t.first_role[item + 1]):
            rule, worse = t.roles[index] >> 1, _count(t, s, t.roles[index], slot, step)
            if worse != 0:
                s.broken[rule] += worse
                s.counters[BROKEN_RULES] += worse
                change += worse * s.rule_weight[rule]
                _mark(s, len(s.shape) + rule, s.broken[rule] > 0)
    if target != LEFT_OUT:
        _link(s, unit, target)
    s.slot_of[unit] = target
    return change

"""Kernels that remove faults: by trading units between slots, or by leaving units out.

`repair` takes a faulty slot and makes the best trade of a *bundle* of its units (none, one or two) for a
bundle of another slot. Where no trade lowers the weighted faults, that fault's weight rises until one does.
"""

from __future__ import annotations

from planner.packing.problem import LEFT_OUT
from planner.packing.search.greedy import MOVE_STEPS
from planner.packing.search.jit import helper, inlined, kernel
from planner.packing.search.state import (
    BROKEN_RULES,
    FAULTS,
    MEMBERS,
    NONE,
    OTHER_BUNDLES,
    OUTSIDERS,
    OWN_BUNDLES,
    SLOTS,
    STALLS,
    State,
    Tables,
    allows,
    draw,
    is_ruled,
    move,
    recounts,
)

# Any overload counts as this much more, in typical demands, or the last bytes would never be worth a move.
THRESHOLD = 0.1
# A weight grows by this factor at each stall; after a stall for each slot, all are raised to this power.
GROWTH, FADING = 1.2, 0.9
# Pairs are bundled only in slots with at most this many units.
FEW_UNITS = 6
OUTSIDERS_SEEN = 48
TINY = 1e-9


@inlined
def _penalty(overload: float) -> float:
    return overload + THRESHOLD if overload > TINY else 0.0


@inlined
def _member(t: Tables, s: State, rule: int) -> int:
    first = t.rules[rule, MEMBERS]
    item = t.members[first + draw(s, t.rules[rule + 1, MEMBERS] - first)]
    count = t.first_unit[item + 1] - t.first_unit[item]
    return int(t.first_unit[item] + draw(s, count)) if count > 0 else NONE


@helper
def _culprit(t: Tables, s: State, rule: int) -> int:
    """A unit without which the rule would be less broken. There always is one."""
    first, members = t.rules[rule, MEMBERS], t.rules[rule + 1, MEMBERS] - t.rules[rule, MEMBERS]
    before, member_offset = s.broken[rule], draw(s, members)
    for member in range(members):
        item = t.members[first + (member + member_offset) % members]
        count = t.first_unit[item + 1] - t.first_unit[item]
        offset = draw(s, count)
        for index in range(count):
            unit = t.first_unit[item] + (index + offset) % count
            slot = s.slot_of[unit]
            move(t, s, unit, LEFT_OUT)
            relieved = s.broken[rule] < before
            move(t, s, unit, slot)
            if relieved:
                return int(unit)
    return NONE


@inlined
def _note(s: State, row: int, slot: int, unit: int, second: int) -> int:
    s.bundles[row, 0], s.bundles[row, 1], s.bundles[row, 2] = slot, unit, second
    return row + 1


@inlined
def _bundle_up(t: Tables, s: State, slot: int, row: int, end: int, pairs: bool) -> int:
    """List the slot's bundles from `row` on, while there is room."""
    first = row = _note(s, row, slot, NONE, NONE)
    unit, previous = s.head[slot], NONE
    while unit != NONE and row < end:
        if t.item_of[unit] != previous or pairs:
            row = _note(s, row, slot, unit, NONE)
        unit, previous = s.links[unit, 0], t.item_of[unit]
    singles = row
    if pairs and singles - first <= FEW_UNITS:
        for one in range(first, singles):
            for other in range(one + 1, min(singles, one + 1 + end - row)):
                row = _note(s, row, slot, s.bundles[one, 1], s.bundles[other, 1])
    return row


@inlined
def _gather(t: Tables, s: State, home: int, focus: int, slot: int, pairs: bool) -> int:
    """List some left-out units, then bundles of the slots from `slot` on that allow the focus unit."""
    row, end, slots = OWN_BUNDLES, OWN_BUNDLES + OTHER_BUNDLES, s.counters[SLOTS]
    for _ in range(min(OUTSIDERS_SEEN, s.counters[OUTSIDERS])):
        row = _note(s, row, LEFT_OUT, s.outsiders[draw(s, s.counters[OUTSIDERS])], NONE)
    for _ in range(slots):
        if slot != home and allows(t, s.shape[slot], focus):
            row = _bundle_up(t, s, slot, row, end, pairs)
            if row == end:
                break
        slot = slot + 1 if slot + 1 < slots else 0
    return row


@inlined
def _hope(t: Tables, s: State, unit: int) -> float:
    """The most that moving the unit could gain on broken rules."""
    hope = 0.0
    if unit != NONE:
        for index in range(t.first_role[t.item_of[unit]], t.first_role[t.item_of[unit] + 1]):
            hope += s.broken[t.roles[index] >> 1] * s.rule_weight[t.roles[index] >> 1]
    return hope


@helper
def _measure(t: Tables, s: State, start: int, end: int) -> None:
    """Fill `figures`: by resource a bundle's size, its slot's overload without it and the slot's weight; then
    the most that a trade could gain there."""
    resources = len(t.scale)
    for row in range(start, end):
        slot, unit, second = s.bundles[row, 0], s.bundles[row, 1], s.bundles[row, 2]
        gain = _hope(t, s, unit) + _hope(t, s, second) if s.counters[BROKEN_RULES] > 0 else 0.0
        for resource in range(resources):
            size = 0 if unit == NONE else t.demand[t.item_of[unit], resource]
            size += 0 if second == NONE else t.demand[t.item_of[second], resource]
            free = 0 if slot == LEFT_OUT else s.free[slot, resource]
            weight = 0.0 if slot == LEFT_OUT else s.weight[slot, resource]
            s.figures[3 * resource, row] = size * t.scale[resource]
            s.figures[3 * resource + 1, row] = -(free + size) * t.scale[resource]
            s.figures[3 * resource + 2, row] = weight
            if free < 0:
                gain += weight * (THRESHOLD - free * t.scale[resource])
        s.figures[3 * resources, row] = gain


@inlined
def _estimate(t: Tables, s: State, own: int, end: int) -> None:
    """For each trade of one bundle, a lower bound on the change, which is exact where no rule is involved."""
    figures, resources = s.figures, len(t.scale)
    change, gains = figures[3 * resources + 1, OWN_BUNDLES:end], figures[3 * resources, OWN_BUNDLES:end]
    own_gain = figures[3 * resources, own]
    for other in range(len(change)):
        change[other] = -own_gain - gains[other]
    for row in range(0, 3 * resources, 3):
        size, overload, weight = figures[row, own], figures[row + 1, own], figures[row + 2, own]
        sizes, overloads = figures[row, OWN_BUNDLES:end], figures[row + 1, OWN_BUNDLES:end]
        weights = figures[row + 2, OWN_BUNDLES:end]
        for other in range(len(change)):
            change[other] += weight * _penalty(overload + sizes[other]) + weights[other] * _penalty(
                overloads[other] + size
            )


@inlined
def _may_trade(t: Tables, s: State, own: int, other: int) -> bool:
    home, away = s.bundles[own, 0], s.bundles[other, 0]
    if not (allows(t, s.shape[home], s.bundles[other, 1]) and allows(t, s.shape[home], s.bundles[other, 2])):
        return False
    unit, second = s.bundles[own, 1], s.bundles[own, 2]
    if away != LEFT_OUT:
        return allows(t, s.shape[away], unit) and allows(t, s.shape[away], second)
    alone = unit != NONE and second == NONE
    return bool(alone and t.tier[t.item_of[unit]] == t.tier[t.item_of[s.bundles[other, 1]]])


@helper
def _send(t: Tables, s: State, own: int, own_target: int, other: int, other_target: int) -> float:
    change = 0.0
    for column in range(1, 3):
        change += move(t, s, s.bundles[own, column], own_target) + move(
            t, s, s.bundles[other, column], other_target
        )
    return change


@inlined
def _rule_correction(t: Tables, s: State, own: int, other: int) -> float:
    """What the estimate of a trade lacks: found by making the trade and taking it back."""
    hope, ruled = 0.0, False
    for column in range(1, 3):
        hope += _hope(t, s, s.bundles[own, column]) + _hope(t, s, s.bundles[other, column])
        ruled |= is_ruled(t, s.bundles[own, column]) or is_ruled(t, s.bundles[other, column])
    if not ruled:
        return 0.0
    home, away = s.bundles[own, 0], s.bundles[other, 0]
    change = _send(t, s, own, away, other, home)
    _send(t, s, own, home, other, away)
    return hope + change


@helper
def _trade(t: Tables, s: State, own_end: int, end: int) -> tuple[bool, int]:
    """Make the best of the listed trades if it gains; says whether, and how many steps it took."""
    best_own, best_other, best = NONE, NONE, -1e-6
    steps = (own_end + 12) * (end - OWN_BUNDLES) * (len(t.scale) + 1) // 8
    change = s.figures[3 * len(t.scale) + 1]
    for own in range(own_end):
        _estimate(t, s, own, end)
        for other in range(OWN_BUNDLES, end):
            if change[other] < best and _may_trade(t, s, own, other):
                correction = _rule_correction(t, s, own, other)
                steps += 8 * MOVE_STEPS if correction != 0 else 2
                if change[other] + correction < best:
                    best_own, best_other, best = own, other, change[other] + correction
    if best_own == NONE:
        return False, steps
    home, away = s.bundles[best_own, 0], s.bundles[best_other, 0]
    _send(t, s, best_own, away, best_other, home)
    for index in range(s.counters[OUTSIDERS] if away == LEFT_OUT else 0):
        if s.outsiders[index] == s.bundles[best_other, 1]:
            s.outsiders[index] = s.bundles[best_own, 1]
    return True, steps


@inlined
def _stall(t: Tables, s: State, fault: int) -> None:
    """Raise the fault's weight, and now and then let all weights fade, so that old faults are forgotten."""
    if fault >= len(s.shape):
        s.rule_weight[fault - len(s.shape)] = min(1e9, s.rule_weight[fault - len(s.shape)] * GROWTH)
    for resource in range(len(t.scale) if fault < len(s.shape) else 0):
        if s.free[fault, resource] < 0:
            s.weight[fault, resource] = min(1e9, s.weight[fault, resource] * GROWTH)
    s.counters[STALLS] += 1
    if s.counters[STALLS] >= s.counters[SLOTS] + 20:
        s.counters[STALLS] = 0
        for slot in range(s.counters[SLOTS]):
            for resource in range(len(t.scale)):
                s.weight[slot, resource] **= FADING
        for rule in range(len(s.broken)):
            s.rule_weight[rule] **= FADING


@kernel
def repair(t: Tables, s: State, effort: int) -> int:
    """Trade until no fault is left or the effort is spent; returns the steps taken."""
    steps = 0
    while s.counters[FAULTS] > 0 and steps < effort:
        fault = s.faults[draw(s, s.counters[FAULTS])]
        first_slot, pairs = draw(s, s.counters[SLOTS]), draw(s, 2) == 0
        if fault < len(s.shape):
            home, own_end = fault, _bundle_up(t, s, fault, 0, OWN_BUNDLES, pairs)
            focus = s.bundles[1 + draw(s, own_end - 1), 1]
        else:
            focus, fellow = _culprit(t, s, fault - len(s.shape)), _member(t, s, fault - len(s.shape))
            home = s.slot_of[focus]
            own_end = _note(s, _note(s, 0, home, NONE, NONE), home, focus, NONE)
            if fellow != NONE and s.slot_of[fellow] != LEFT_OUT and draw(s, 2) == 0:
                first_slot = s.slot_of[fellow]  # a Need or a Together is mended only next to another member
        end = _gather(t, s, home, focus, first_slot, pairs)
        _measure(t, s, 0, own_end)
        _measure(t, s, OWN_BUNDLES, end)
        traded, taken = _trade(t, s, own_end, end)
        steps += taken + 5 * MOVE_STEPS + recounts(s)
        if not traded:
            _stall(t, s, fault)
    return steps


@inlined
def _burden(t: Tables, s: State, slot: int) -> int:
    """The unit to take from an overloaded slot: of the last tier, and most relief for its size."""
    best, best_merit, unit = NONE, -1.0, s.head[slot]
    while unit != NONE:
        item, relief, size = t.item_of[unit], 0.0, 1.0
        for resource in range(len(t.scale)):
            relief += max(0, min(t.demand[item, resource], -s.free[slot, resource])) * t.scale[resource]
            size += t.demand[item, resource] * t.scale[resource]
        if relief > 0 and t.tier[item] + relief / size > best_merit:
            best, best_merit = unit, t.tier[item] + relief / size
        unit = s.links[unit, 0]
    return best


@kernel
def evict(t: Tables, s: State, effort: int) -> int:
    """Leave units out until no fault is left or the effort is spent; returns the steps taken."""
    steps = 0
    while s.counters[FAULTS] > 0 and steps < effort:
        fault = s.faults[0]
        move(
            t,
            s,
            _burden(t, s, fault) if fault < len(s.shape) else _culprit(t, s, fault - len(s.shape)),
            LEFT_OUT,
        )
        steps += 10 * MOVE_STEPS + recounts(s)
    return steps

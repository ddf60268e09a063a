"""Kernels that go once through a list of units or slots. Each starts at a position and returns the next."""

from __future__ import annotations

from planner.packing.problem import LEFT_OUT, IntArray
from planner.packing.search.jit import helper, inlined, kernel
from planner.packing.search.state import (
    FAULTS,
    NONE,
    SLOTS,
    State,
    Tables,
    allows,
    draw,
    is_ruled,
    move,
    recounts,
)

MOVE_STEPS = 20
# `scatter` compares up to this many slots that have room among this many in all, and tries harder for one.
CHOICES, LOOKS = 48, 400
FAULT_PRICE = 1e6


@kernel
def restore(t: Tables, s: State, units: IntArray, slot_of: IntArray, start: int, effort: int) -> int:
    for position in range(start, len(units)):
        move(t, s, units[position], slot_of[units[position]])
        effort -= MOVE_STEPS + recounts(s)
        if effort <= 0:
            return position + 1
    return len(units)


@inlined
def _has_room(t: Tables, room: IntArray, row: int, item: int) -> bool:
    enough = True
    for resource in range(len(t.scale)):  # no early exit: a branch here would be mispredicted
        enough &= room[row, resource] >= t.demand[item, resource]
    return enough


@inlined
def _try(t: Tables, s: State, unit: int, slot: int) -> bool:
    move(t, s, unit, slot)
    if s.counters[FAULTS] > 0:
        move(t, s, unit, LEFT_OUT)
    return bool(s.slot_of[unit] == slot)


@inlined
def _on_offer(t: Tables, s: State, old: int, new: int) -> bool:
    """Whether stock and quotas let a bin of a new shape stand in for one of the old, which may be NONE."""
    for quota in range(len(s.leeway)):
        rise = t.quota_weights[quota, new] - (0 if old == NONE else t.quota_weights[quota, old])
        if rise > s.leeway[quota, 1] or -rise > max(0, s.leeway[quota, 0]):
            return False
    return bool(s.stock[new] > 0)


@helper
def _reshape(t: Tables, s: State, slot: int, new: int) -> None:
    """Give an empty slot another shape, or NONE."""
    for step in range(-1, 2, 2):
        shape = s.shape[slot] if step < 0 else new
        if shape != NONE:
            s.stock[shape] -= step
            for resource in range(len(t.scale)):
                s.free[slot, resource] += step * t.capacity[shape, resource]
            for quota in range(len(s.leeway)):
                s.leeway[quota, 0] += step * t.quota_weights[quota, shape]
                s.leeway[quota, 1] -= step * t.quota_weights[quota, shape]
    s.shape[slot] = new


@inlined
def _open_for(t: Tables, s: State, unit: int, shapes: IntArray) -> None:
    slot = s.counters[SLOTS]
    for index in range(len(shapes) if slot < len(s.shape) else 0):
        shape = shapes[index]
        if (
            _on_offer(t, s, NONE, shape)
            and allows(t, shape, unit)
            and _has_room(t, t.capacity, shape, t.item_of[unit])
        ):
            _reshape(t, s, slot, shape)
            if _try(t, s, unit, slot):
                s.counters[SLOTS] += 1
                return
            _reshape(t, s, slot, NONE)


@kernel
def first_fit(t: Tables, s: State, units: IntArray, shapes: IntArray, start: int, effort: int) -> int:
    """Put each unit in the first slot where it causes no fault, else in a new one of the first shape."""
    for position in range(start, len(units)):
        unit, slots, slot = units[position], s.counters[SLOTS], 0
        item = t.item_of[unit]
        if position > 0 and t.item_of[units[position - 1]] == item:
            slot = s.slot_of[units[position - 1]]  # the earlier slots have just turned its twin down
            if slot == LEFT_OUT:
                continue
        for _ in range(slots if is_ruled(t, unit) else slots - slot):
            effort -= 1
            if _has_room(t, s.free, slot, item) and allows(t, s.shape[slot], unit):
                effort -= MOVE_STEPS + recounts(s)
                if _try(t, s, unit, slot):
                    break
            slot = slot + 1 if slot + 1 < slots else 0
        if s.slot_of[unit] == LEFT_OUT:
            effort -= len(shapes)
            _open_for(t, s, unit, shapes)
        if effort <= 0:
            return position + 1
    return len(units)


@kernel
def scatter(t: Tables, s: State, units: IntArray, start: int, effort: int) -> int:
    """Put each unit where most of what it needs is free, or else where the faults are least."""
    slots = s.counters[SLOTS]
    for position in range(start, len(units)):
        unit, offset = units[position], draw(s, slots)
        most_looks = (
            4 * LOOKS if 8 * s.counters[FAULTS] < slots else LOOKS // 2
        )  # else there is little to find
        # A rule may want it next to the unit before.
        previous = s.slot_of[units[position - 1]] if position > 0 and is_ruled(t, unit) else LEFT_OUT
        item, best, best_price, choices, looks = t.item_of[unit], LEFT_OUT, 1e300, 0, 0
        for look in range(0 if previous == LEFT_OUT else -1, slots):
            slot = previous if look < 0 else offset + look - (slots if offset + look >= slots else 0)
            effort -= 1
            if not allows(t, s.shape[slot], unit):
                continue
            price = 0.0
            for resource in range(len(t.scale)):
                asked, free = (
                    t.demand[item, resource] * t.scale[resource],
                    s.free[slot, resource] * t.scale[resource],
                )
                price += FAULT_PRICE * min(asked, max(0.0, asked - free)) - asked * free
            if price < best_price and is_ruled(t, unit):
                price += FAULT_PRICE * move(t, s, unit, slot)
                move(t, s, unit, LEFT_OUT)
                effort -= 2 * MOVE_STEPS + recounts(s)
            if price < best_price:
                best, best_price = slot, price
            choices += int(price <= 0)
            looks += 1
            effort -= 3
            if looks >= most_looks or (choices > 0 and choices / CHOICES + looks / LOOKS >= 1):
                break
        move(t, s, unit, best)
        if effort <= 0:
            return position + 1
    return len(units)


@inlined
def _suits(t: Tables, s: State, slot: int, shape: int) -> bool:
    for resource in range(len(t.scale)):
        if t.capacity[s.shape[slot], resource] - s.free[slot, resource] > t.capacity[shape, resource]:
            return False
    unit = s.head[slot]
    while unit != NONE and allows(t, shape, unit):
        unit = s.links[unit, 0]
    return bool(unit == NONE) and _on_offer(t, s, s.shape[slot], shape)


@helper
def _rehouse(t: Tables, s: State, slot: int, shape: int) -> None:
    count = 0
    while s.head[slot] != NONE:
        s.lifted[count] = s.head[slot]
        move(t, s, s.head[slot], LEFT_OUT)
        count += 1
    _reshape(t, s, slot, shape)
    for index in range(count):
        move(t, s, s.lifted[index], slot)


@kernel
def shrink(t: Tables, s: State, slots: IntArray, by_cost: IntArray, start: int, effort: int) -> int:
    """Give each slot the cheapest shape that holds its units without a fault."""
    for position in range(start, len(slots)):
        slot = slots[position]
        old = s.shape[slot]
        for index in range(len(by_cost)):
            effort -= 1
            if t.cost[by_cost[index]] >= t.cost[old]:
                break
            if _suits(t, s, slot, by_cost[index]):
                effort -= 20 * MOVE_STEPS + recounts(s)
                _rehouse(t, s, slot, by_cost[index])
                if s.counters[FAULTS] == 0:
                    break
                _rehouse(t, s, slot, old)
        if effort <= 0:
            return position + 1
    return len(slots)

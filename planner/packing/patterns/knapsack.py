"""The kernel that prices patterns: branch and bound for the most valuable contents of one bin.

Items come in order of value for their *weight*, a blend of the resources in which the bin's capacity is 1.
Filling that one capacity fractionally bounds what a branch can still gain.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from planner.packing.problem import FloatArray, IntArray
from planner.packing.search.jit import inlined, kernel
from planner.packing.search.state import CAP, KIND, LIMIT, Tables

DEEPEST = 256
# Entries of Knapsack.marks: the value to beat, the best found, and a bound on the branches left unexplored.
THRESHOLD, BEST, UNEXPLORED = range(3)
# Columns of Knapsack.stack.
NEXT, LENGTH, TAKEN = range(3)
ROOM = 1 + 1e-9


class Knapsack(NamedTuple):
    value: FloatArray  # [item]
    weight: FloatArray  # [item]
    supply: IntArray  # [item]: how many more the bin may take
    free: IntArray  # [resource]
    tally: IntArray  # [rule, side]
    options: IntArray  # [depth]: the items that still fit, best first
    stack: IntArray  # [depth, column]
    found: IntArray  # [position of its first item]: a pattern's length, then its items
    marks: FloatArray


def new_knapsack(tables: Tables) -> Knapsack:
    items, resources = tables.demand.shape

    def zeros(*shape: int) -> IntArray:
        return np.zeros(shape, dtype=np.int64)

    return Knapsack(
        value=np.zeros(items),
        weight=np.zeros(items),
        supply=zeros(items),
        free=zeros(resources),
        tally=zeros(len(tables.rules), 2),
        options=zeros(DEEPEST + 1, items),
        stack=zeros(DEEPEST + 1, 3),
        found=zeros(items, DEEPEST + 1),
        marks=np.zeros(3),
    )


@inlined
def _take(t: Tables, k: Knapsack, item: int, step: int) -> None:
    k.supply[item] -= step
    for resource in range(len(k.free)):
        k.free[resource] -= step * t.demand[item, resource]
    for index in range(t.first_role[item], t.first_role[item + 1]):
        k.tally[t.roles[index] >> 1, t.roles[index] & 1] += step


@inlined
def _fits(t: Tables, k: Knapsack, item: int) -> bool:
    fits = k.supply[item] > 0
    for resource in range(len(k.free)):
        fits &= t.demand[item, resource] <= k.free[resource]
    for index in range(t.first_role[item], t.first_role[item + 1]):
        rule, side = t.roles[index] >> 1, t.roles[index] & 1
        fits &= (
            k.tally[rule, 0] < t.rules[rule, LIMIT]
            if t.rules[rule, KIND] == CAP
            else k.tally[rule, 1 - side] == 0
        )
    return bool(fits)


@inlined
def _prospect(k: Knapsack, depth: int, start: int, room: float) -> float:
    gain = 0.0
    for position in range(start, k.stack[depth, LENGTH]):
        item = k.options[depth, position]
        if k.supply[item] * k.weight[item] > room:
            return float(gain + k.value[item] * room / k.weight[item])
        gain += k.supply[item] * k.value[item]
        room -= k.supply[item] * k.weight[item]
    return gain


@inlined
def _narrow(t: Tables, k: Knapsack, depth: int, start: int, room: float, needed: float) -> None:
    """List for the next depth the options that fit and could be part of a gain of `needed`."""
    length, rate = 0, 0.0
    for position in range(start, k.stack[depth, LENGTH]):
        item = k.options[depth, position]
        promising = length == 0 or k.value[item] + (room - k.weight[item]) * rate > needed
        if promising and k.weight[item] <= room and _fits(t, k, item):
            rate = k.value[item] / k.weight[item] if length == 0 else rate
            k.options[depth + 1, length] = item
            length += 1
    k.stack[depth + 1, NEXT], k.stack[depth + 1, LENGTH] = 0, length


@inlined
def _explore(t: Tables, k: Knapsack, first: int, patience: int) -> int:
    """Search the patterns whose best item is the one at `first`; returns the steps taken."""
    # Runners-up are welcome: several patterns a round save many rounds.
    cut = (k.marks[THRESHOLD] + k.marks[BEST]) / 2
    depth, steps, value, room = 0, 1, 0.0, ROOM
    k.stack[0, NEXT] = first
    while depth > 0 or k.stack[0, NEXT] == first:
        position = k.stack[depth, NEXT]
        k.stack[depth, NEXT] += 1
        reach = value + _prospect(k, depth, position, room)
        if reach > cut and (steps > patience or depth == DEEPEST):
            k.marks[UNEXPLORED] = max(k.marks[UNEXPLORED], reach)
        elif reach > cut and position < k.stack[depth, LENGTH]:
            item = k.stack[depth, TAKEN] = k.options[depth, position]
            _take(t, k, item, 1)
            value, room = value + k.value[item], room - k.weight[item]
            if value > cut:
                cut = value * (1 + 1e-12)
                k.marks[BEST], k.found[first, 0] = max(k.marks[BEST], value), depth + 1
                for level in range(depth + 1):
                    k.found[first, level + 1] = k.stack[level, TAKEN]
            _narrow(t, k, depth, position, room, cut - value)
            steps += 10 + k.stack[depth, LENGTH] - position
            depth += 1
            continue
        if depth > 0:
            depth -= 1
            item = k.stack[depth, TAKEN]
            _take(t, k, item, -1)
            value, room = value - k.value[item], room + k.weight[item]
    return steps


@kernel
def price(t: Tables, k: Knapsack, patience: int, start: int, effort: int) -> int:
    """Explore each first item from `start` on, for at most `patience` steps; returns the next position."""
    for first in range(start, k.stack[0, LENGTH]):
        effort -= _explore(t, k, first, patience)
        if effort <= 0:
            return first + 1
    return int(k.stack[0, LENGTH])

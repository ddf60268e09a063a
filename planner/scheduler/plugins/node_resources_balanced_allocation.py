from functools import cached_property
from typing import Any

import numpy as np

from planner.cluster import PodClass
from planner.cluster.nodes import Ints
from planner.scheduler.plugin import MAX_SCORE, Args, Plugin, Uniform
from planner.scheduler.plugins.resource_columns import Column, ResourceWeight, columns, counted


class NodeResourcesBalancedAllocationArgs(Args):
    resources: tuple[ResourceWeight, ...] = ()


class NodeResourcesBalancedAllocation(Plugin):
    """Favours nodes whose resources would be used in equal shares.

    The order of the floating-point steps is the scheduler's; any other changes some scores by one.
    """

    args_model = NodeResourcesBalancedAllocationArgs

    @cached_property
    def _columns(self) -> list[Column]:
        return columns(self.state, self.args.resources)

    def pre_score(self, pod: PodClass) -> list[tuple[Column, int]] | Uniform | None:
        asked = counted(self._columns, pod.demand.held)
        if not any(amount for _, amount in asked):
            return None
        return asked if len(asked) > 1 else Uniform(MAX_SCORE)

    def score(self, asked: list[tuple[Column, int]], nodes: Ints) -> Ints:
        shares, offers = [], []
        for (_, _, allocatable, offered, free), amount in asked:
            room = allocatable.take(nodes)
            used = room - free.take(nodes)
            used += amount
            shares.append(np.minimum(used, room, out=used) / room)
            offers.append(True if offered is None else offered.take(nodes))
        if len(asked) == 2 and offers[0] is offers[1]:
            deviation = _half_gap(*shares)
        else:
            deviation = _deviation(np.array(shares), np.array(np.broadcast_arrays(nodes, *offers)[1:]))
        balance: Ints = ((1.0 - deviation) * float(MAX_SCORE)).astype(np.int64)
        return balance


def _half_gap(one: Any, other: Any) -> Any:
    return np.abs((one - other) * 0.5)


def _deviation(shares: Any, offered: Any) -> Any:
    """For nodes that differ in how many of the resources they have."""
    count = offered.sum(axis=0)
    mean = (shares * offered).sum(axis=0) / np.maximum(count, 1)
    spread = np.sqrt(((shares - mean) ** 2 * offered).sum(axis=0) / np.maximum(count, 1))
    pair = _half_gap(np.where(offered, shares, 0).max(axis=0), np.where(offered, shares, 1).min(axis=0))
    return np.where(count == 2, pair, spread)

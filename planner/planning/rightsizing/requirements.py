"""What any fleet must have to hold its pods, as sums over its nodes."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from planner.cluster.nodes import Ints, Mask
from planner.packing.problem import EACH_BIN, Cap, Problem, Spread

Floats = NDArray[np.float64]

_MOST_SETS, _MOST_ITEMS, _SIZES_PER_RESOURCE = 100, 50, 4
# A scheduler gives each node about the average mix of pods, so a resource is of little use beyond this
# multiple of the node's scarcest.
_IMBALANCE = 1.3


class Requirement(NamedTuple):
    """The nodes' shares add up to at least one."""

    share: Floats  # [shape]
    after_loss: bool = True  # also on what is left of the fleet


class Slack(NamedTuple):
    """A resource whose spare part is of use only where a large pod finds enough of it on one node."""

    share: Floats  # [shape]
    hole: float  # the share that the largest pod takes beyond the smallest
    items: Mask  # that can go on no other shapes


class Requirements:
    def __init__(self, problem: Problem, counts: Ints) -> None:
        """`counts` are the units of each item that are to be placed."""
        self._problem, self._counts = problem, counts
        self._demand, self._room = problem.items.demand, problem.shapes.capacity
        masks = problem.allowed[problem.items.mask] & (counts > 0)[:, None]
        self._per_node = np.where(masks, counts[:, None], 0)
        self._suited = masks.copy()
        for demand, room in zip(self._demand.T, self._room.T, strict=True):
            asks = demand > 0
            self._per_node[asks] = np.minimum(self._per_node[asks], room // demand[asks, None])
            self._suited[asks] &= room > 0

    @cached_property
    def necessary(self) -> list[Requirement]:
        """Without those that others imply."""
        found = [*self._of_resources(), *self._of_large_items(), *self._of_rules()]
        kept: list[Requirement] = []
        shares = np.empty((len(found), len(self._room)))
        for share, after_loss in sorted(
            found, key=lambda row: (not row.after_loss, np.minimum(row.share, 1).sum())
        ):
            share = np.minimum(share, 1)
            if not (shares[: len(kept)] <= share).all(axis=1).any():
                shares[len(kept)] = share
                kept.append(Requirement(share, after_loss))
        return kept

    def slacks(self) -> Iterator[Slack]:
        for shapes, items in self._sets(self._suited):
            demand = self._demand[items]
            totals = self._counts[items] @ demand.astype(np.float64)
            shares = shapes[:, None] * self._room / np.maximum(totals, 1)
            scarcest = shares[:, (demand > 0).all(axis=0)].min(axis=1, initial=np.inf)
            for resource in np.flatnonzero(totals):
                asked = demand[:, resource][demand[:, resource] > 0]
                share = np.minimum(shares[:, resource], _IMBALANCE * scarcest + 1e-3 * shares[:, resource])
                hole = max(asked.max() - asked.min(), asked.min() / 20)
                yield Slack(share, float(hole / totals[resource]), items)

    def _sets(self, allowed: Mask) -> Iterator[tuple[Mask, Mask]]:
        """Sets of shapes, each with the items that can go nowhere else."""
        placed = allowed.any(axis=1)
        _, first, which = np.unique(
            np.packbits(allowed, axis=1), axis=0, return_index=True, return_inverse=True
        )
        distinct = allowed[first]
        heaviest = np.argsort(-np.bincount(which, self._counts), kind="stable")[:_MOST_SETS]
        for shapes in np.unique(np.vstack([distinct[heaviest], distinct.any(axis=0)]), axis=0):
            if shapes.any():
                yield shapes, placed & ~(distinct & ~shapes).any(axis=1)[which]

    def _of_resources(self) -> Iterator[Requirement]:
        for shapes, items in self._sets(self._per_node > 0):
            counts = self._counts[items].astype(np.float64)
            for demand, room in zip(self._demand[items].T, self._room.T, strict=True):
                # Counted in whole pieces of a large pod's size, what is left over on a node is lost.
                for piece in (1, *np.unique(demand[demand > 0])[-_SIZES_PER_RESOURCE:]):
                    if total := counts @ (demand // piece):
                        yield Requirement(shapes * (room // piece) / total)

    def _of_large_items(self) -> Iterator[Requirement]:
        placed = np.flatnonzero(self._per_node.any(axis=1))
        shares = self._per_node[placed] / self._counts[placed, None]
        yield from map(Requirement, shares[np.argsort(shares.sum(axis=1), kind="stable")[:_MOST_ITEMS]])

    def _of_rules(self) -> Iterator[Requirement]:
        caps: dict[tuple[int, ...], Ints] = {}
        rules = [rule for rule in self._problem.rules if isinstance(rule, Cap | Spread)]
        for rule in sorted(rules, key=lambda rule: rule.topology != EACH_BIN):
            if not (total := self._counts[list(rule.items)].sum()):
                continue
            per_node = self._per_node[list(rule.items)].sum(axis=0)
            if isinstance(rule, Spread):
                yield from self._of_spread(rule, total, caps.get(rule.items, per_node))
            elif rule.topology == EACH_BIN:
                caps[rule.items] = np.minimum(per_node, rule.limit)
                yield Requirement(caps[rule.items] / total)
            else:
                yield Requirement(np.minimum(per_node, rule.limit) / total, after_loss=False)

    def _of_spread(self, rule: Spread, total: int, per_node: Ints) -> Iterator[Requirement]:
        if any(rule.taken.values()):
            return
        domains = len(rule.taken)
        yield Requirement((per_node > 0) / min(domains, -(-total // rule.max_skew)), after_loss=False)
        # A domain that has one node is gone with that node, and no longer asks for its part.
        least = -(-(total - rule.max_skew * (domains - 1)) // domains)
        if least > per_node.max():
            for domain in rule.taken:
                yield Requirement((self._problem.domains[rule.topology] == domain) * per_node / least)

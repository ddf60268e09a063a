"""Guesses, without a replay, how likely a scheduler is to fill a mix of types.

A mix that lacks something necessary ranks by how much it lacks. The others rank by how much of the largest
pod a node could still take once all pods are in. Only a trial says whether a mix holds.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from planner.cluster import Pod
from planner.cluster.nodes import Ints
from planner.planning.rightsizing.market import Fleet
from planner.planning.rightsizing.model import Survive
from planner.planning.rightsizing.optimum import NO_OFFER, Purchase
from planner.planning.rightsizing.requirements import Floats, Requirements

# Pairs of a kind and its number of nodes, in the order of the kinds.
Mix = tuple[tuple[int, int], ...]

LACKING = -1000.0  # no mix that has all that is necessary ranks this low
_BLAME = 0.4  # for one round of failures, in largest pods to a node


class Variations(NamedTuple):
    """Many mixes at once: each rest, with each amount of each kind added."""

    kinds: Ints
    rests: Ints  # [rest, one of `kinds`]
    addable: Ints
    added: Floats  # [rest, one of `addable`, amount]

    def total(self, values: Floats) -> Floats:
        """[kind, column] summed over the nodes of each mix, as [rest, addable, amount, column]."""
        more = self.added[..., None] * values[self.addable, None]
        summed: Floats = (self.rests @ values[self.kinds])[:, None, None] + more
        return summed


class Sketch:
    """A kind is a type whose nodes are dealt across zones, or else one in a zone that some pods need."""

    def __init__(
        self, purchase: Purchase, requirements: Requirements, survive: Survive, max_types: int | None
    ) -> None:
        self.market = market = purchase.market
        self._purchase, self._survive, self.max_types = purchase, survive, max_types
        self.kinds = [*market.kinds, *self._pinned_kinds()]
        self.offers = [market.offers[kind[0]] for kind in self.kinds]
        self.price: Floats = np.array([offer.price for offer in self.offers])
        self.vcpu: Floats = np.array([offer.machine.vcpu for offer in self.offers])
        is_pinned = np.arange(len(self.kinds)) >= len(market.kinds)
        self._prices: Floats = np.column_stack([self.price, self.price * is_pinned])
        self._pool = np.unique([offer.pool_name for offer in self.offers], return_inverse=True)[1]
        self._type = np.unique([f"{o.pool_name} {o.machine.name}" for o in self.offers], return_inverse=True)[
            1
        ]
        self._kind_of_offer = {offer: number for number, kind in enumerate(market.kinds) for offer in kind}
        self._quotas = purchase.problem.quotas
        self.most_nodes = len(market.pods) + 3 + sum(quota.least for quota in self._quotas)
        shapes = [[purchase.shape_of_offer[offer] for offer in kind] for kind in self.kinds]
        self._weights = np.array([[quota.weight[own[0]] for quota in self._quotas] for own in shapes], float)
        self._tabulate(requirements, shapes)

    def _pinned_kinds(self) -> Iterator[tuple[int, ...]]:
        for kind in self.market.kinds:
            columns = self._purchase.problem.allowed[:, [self._purchase.shape_of_offer[n] for n in kind]]
            yield from ((kind[at],) for at in np.flatnonzero(columns[~columns.all(axis=1)].any(axis=0)))

    def _tabulate(self, requirements: Requirements, shapes: Sequence[list[int]]) -> None:
        """Into arrays of [kind, row], with the necessary rows first."""
        necessary, slacks = requirements.necessary, list(requirements.slacks())
        shares = np.array([row.share for row in necessary] + [row.share for row in slacks])
        self.rows, self._necessary = len(shares), len(necessary)
        self._holes = np.array([row.hole for row in slacks])
        self._items_of_slack = np.array([row.items for row in slacks])
        self._blame = np.zeros(len(slacks))
        zones = np.array([self._zones_with(share) for share in shares])
        loses = np.array([row.after_loss for row in necessary] + [True] * len(slacks))
        loses &= zones > 1 if self._survive == "zone" else self._survive == "node"
        self._zone_loss = loses / zones * (self._survive == "zone")
        self._share = np.array([shares[:, own].mean(axis=1) for own in shapes])
        self._loss = np.array([shares[:, own].max(axis=1) for own in shapes]) * loses
        self._present = (self._share[:, self._necessary :] > 0).astype(np.float64)
        standing = np.where(self._purchase.offer_of_shape == NO_OFFER, self._purchase.problem.shapes.count, 0)
        self._standing_share = shares @ standing
        self._standing_loss = (shares * (standing > 0)).max(axis=1) * loses

    def _zones_with(self, share: Floats) -> int:
        firsts = self._purchase.offer_of_shape[share > 0].tolist()
        offers = (offer for first in firsts for offer in self._purchase.choices.get(first, ()))
        return max(1, len({self.market.offers[offer].zone for offer in offers}))

    def mix(self, fleet: Fleet) -> Mix:
        return tuple(sorted(Counter(self._kind_of_offer[offer] for offer in fleet).items()))

    def fleet(self, mix: Mix) -> Fleet:
        return self.market.deal((self.kinds[kind], count) for kind, count in mix)

    def learn(self, left: Sequence[Pod]) -> None:
        """From now on, spend more on the nodes that these pods were short of, and so less on other pools."""
        sizes = self._items_of_slack.sum(axis=1)
        for pod in left:
            has_pod = self._items_of_slack[:, self._purchase.item_of(pod)]
            self._blame[has_pod & (sizes == sizes[has_pod].min())] += _BLAME / len(left)

    def rank(self, mixes: Variations, budget: float) -> Floats:
        have = self._left_after_loss(mixes)
        spent, pinned = np.moveaxis(mixes.total(self._prices) / budget, -1, 0)
        lacks = np.maximum(1 - 1e-9 - have[..., : self._necessary], 0).sum(axis=-1)
        lacks += 10 * np.maximum(spent - 1 - 1e-8, 0) + 0.3 * self._excess_types(mixes)
        for quota, used in zip(self._quotas, np.moveaxis(mixes.total(self._weights), -1, 0), strict=True):
            lacks += np.maximum(used / max(quota.most, 0.5) - 1, 0) + np.maximum(quota.least - used, 0) / 10
        holes = (have[..., self._necessary :] - 1) / (np.maximum(mixes.total(self._present), 1) * self._holes)
        safety = -np.log(np.exp(-3 * np.clip(holes - self._blame, -20, 20)).sum(axis=-1)) / 3
        ranks: Floats = np.where(lacks > 0, LACKING - lacks, safety - 0.01 * spent - 0.3 * pinned)
        return ranks

    def _left_after_loss(self, mixes: Variations) -> Floats:
        have: Floats = mixes.total(self._share) + self._standing_share
        if self._survive != "none":
            of_rest = (self._loss[mixes.kinds] * (mixes.rests > 0)[..., None]).max(axis=1, initial=0)
            of_added = (mixes.added > 0)[..., None] * self._loss[mixes.addable, None]
            largest = np.maximum(np.maximum(of_rest, self._standing_loss)[:, None, None], of_added)
            have -= np.maximum(largest, have * self._zone_loss)
        return have

    def _excess_types(self, mixes: Variations) -> Floats:
        if self.max_types is None:
            return np.zeros(1)
        has = np.zeros((len(mixes.rests), self._type.max() + 1), np.bool_)
        rest, column = np.nonzero(mixes.rests)
        has[rest, self._type[mixes.kinds[column]]] = True
        in_pool = np.zeros((has.shape[1], self._pool.max() + 1))
        in_pool[self._type, self._pool] = 1
        over = has @ in_pool - self.max_types
        one_too_many = (over[:, self._pool[mixes.addable]] >= 0) & ~has[:, self._type[mixes.addable]]
        excess: Floats = np.maximum(over, 0).sum(axis=1)[:, None, None] + one_too_many[..., None] * (
            mixes.added > 0
        )
        return excess

    def grown(self, mix: Mix, wanted: Sequence[bool], share: float) -> Mix | None:
        """With more nodes of a kind whose offers are `wanted`; None if the pools' limits allow none."""
        counts = dict(mix)
        used = sum((self._weights[kind] * n for kind, n in mix), np.zeros(len(self._quotas)))
        most = np.array([quota.most for quota in self._quotas])
        suited = [kind for kind, offers in enumerate(self.kinds) if all(wanted[offer] for offer in offers)]
        for kind in sorted(suited, key=lambda kind: (-counts.get(kind, 0), self.price[kind])):
            for more in (1 + int(share * counts.get(kind, 0)), 1):
                larger = tuple(sorted((counts | {kind: counts.get(kind, 0) + more}).items()))
                within = not self.market.excess_types((self.kinds[k][0] for k, _ in larger), self.max_types)
                if within and (used + more * self._weights[kind] <= most).all():
                    return larger
        return None

"""Guesses, without a replay, which mixes of types a scheduler is most likely to fill for a given budget.

A mix that lacks something necessary ranks by how much it lacks. The others rank by how much of the largest
pod a node could still take once all pods are in. Only a trial says whether a mix holds.
"""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from planner.cluster.nodes import Ints
from planner.planning.rightsizing.market import Fleet
from planner.planning.rightsizing.model import Survive
from planner.planning.rightsizing.optimum import NO_OFFER, Purchase
from planner.planning.rightsizing.requirements import Floats, Requirements

# Pairs of a kind and its number of nodes, in the order of the kinds.
Mix = tuple[tuple[int, int], ...]

_LACKING = -1000.0  # no mix that has all that is necessary ranks this low
_BEAM, _ROUNDS, _CELLS = 5, 60, 1_500_000
_KEPT_PER_STEP = 40


class Sketch:
    """A kind is a type whose nodes are dealt across zones, or else one in a zone that some pods need."""

    def __init__(self, purchase: Purchase, counts: Ints, survive: Survive, max_types: int | None) -> None:
        self.market = market = purchase.market
        self._survive, self.max_types = survive, max_types
        problem, offer_of_shape = purchase.problem, purchase.offer_of_shape
        self._zone_of_shape = [None if n == NO_OFFER else market.offers[n].zone for n in offer_of_shape]
        self.kinds = [*market.kinds, *self._pinned_kinds(purchase)]
        self._shapes = [[purchase.shape_of_offer[offer] for offer in kind] for kind in self.kinds]
        self._standing = np.where(offer_of_shape == NO_OFFER, problem.shapes.count, 0)
        self._is_dealt = len(purchase.choices) < len(market.offers)

        requirements = Requirements(problem, counts)
        necessary, slacks = requirements.necessary(), list(requirements.slacks())
        shares = np.array([row.share for row in necessary] + [row.share for row in slacks])
        self._necessary, self._holes = len(necessary), np.array([row.hole for row in slacks])
        after_loss = np.array([row.after_loss for row in necessary] + [True] * len(slacks))
        zones = np.array([self._zones_with(share) for share in shares])
        loses = after_loss & (zones > 1 if survive == "zone" else survive == "node")
        self._zone_loss = loses / zones * (survive == "zone")
        # All of these are [kind, row].
        self._share = np.array([shares[:, shapes].mean(axis=1) for shapes in self._shapes])
        self._loss = np.array([shares[:, shapes].max(axis=1) for shapes in self._shapes]) * loses
        self._present = (self._share > 0)[:, self._necessary :] * 1.0
        self._standing_share = shares @ self._standing
        self._standing_loss = (shares * (self._standing > 0)).max(axis=1) * loses

        self._quotas = problem.quotas
        self._weights = np.array(
            [[q.weight[shapes[0]] for q in self._quotas] for shapes in self._shapes], float
        )
        firsts = [market.offers[kind[0]] for kind in self.kinds]
        self.price: Floats = np.array([offer.price for offer in firsts])
        self._pool = np.unique([offer.pool_name for offer in firsts], return_inverse=True)[1]
        self._type = np.unique([f"{o.pool_name} {o.machine.name}" for o in firsts], return_inverse=True)[1]
        self._pinned = np.arange(len(self.kinds)) >= len(market.kinds)
        self._kind_of_offer = {offer: number for number, kind in enumerate(market.kinds) for offer in kind}

    def _pinned_kinds(self, purchase: Purchase) -> Iterator[tuple[int, ...]]:
        allowed = purchase.problem.allowed
        for kind in self.market.kinds:
            columns = allowed[:, [purchase.shape_of_offer[offer] for offer in kind]]
            yield from ((kind[at],) for at in np.flatnonzero(columns[~columns.all(axis=1)].any(axis=0)))

    def _zones_with(self, share: Floats) -> int:
        if self._is_dealt:
            return max(len(kind) for kind in self.kinds)
        return max(1, len({self._zone_of_shape[shape] for shape in np.flatnonzero(share)} - {None}))

    def mix(self, fleet: Fleet) -> Mix:
        return tuple(sorted(Counter(self._kind_of_offer[offer] for offer in fleet).items()))

    def fleet(self, mix: Mix) -> Fleet:
        return self.market.deal((self.kinds[kind], count) for kind, count in mix)

    def likeliest(self, budget: float, seeds: Iterable[Mix], deadline: float) -> list[Mix]:
        """Mixes within `budget` that lack nothing, best first, from a beam search that starts at `seeds`."""
        ranks: dict[Mix, float] = {}
        beam, expanded, best = list(dict.fromkeys([(), *seeds])), set(), -np.inf
        for _ in range(_ROUNDS):
            for mix in beam:
                ranks.update(self._neighbours(mix, budget))
            expanded.update(beam)
            ranked = sorted(ranks, key=ranks.__getitem__, reverse=True)
            if not ranked or ranks[ranked[0]] < best + 1e-4 or time.monotonic() > deadline:
                break
            best = ranks[ranked[0]]
            by_kinds: dict[object, Mix] = {}
            for mix in ranked:
                if mix not in expanded and len(by_kinds) < _BEAM:
                    by_kinds.setdefault(tuple(kind for kind, _ in mix), mix)
            beam = list(by_kinds.values())
        return [mix for mix in ranked if ranks[mix] > _LACKING]

    def _neighbours(self, mix: Mix, budget: float) -> Iterator[tuple[Mix, float]]:
        """The best of: take some nodes of a kind away, and spend some of what is free on any one kind."""
        kinds, counts = np.array(mix, np.int64).reshape(-1, 2).T
        rests = self._rests(counts)
        free = np.maximum(budget - rests @ self.price[kinds], 0)
        most = np.minimum(free[:, None] * (1 + 1e-9) // self.price, len(self.market.pods) + self._least_nodes)
        added = np.stack([most, np.ceil(most / 3), np.minimum(most, 1)], axis=2)  # [rest, kind, amount]
        added[0, 0, 2] = 0  # the mix itself
        ranks = self._rank(kinds, rests, added, budget)
        # The best few for each number of nodes, since rules that the sketch cannot see may need more.
        order = np.argsort(-ranks, axis=None, kind="stable")
        sizes = (rests.sum(axis=1)[:, None, None] + added).ravel()[order]
        firsts = np.sort(np.unique(sizes, return_index=True)[1])[:_KEPT_PER_STEP]
        for at in order[np.union1d(firsts, np.arange(min(_KEPT_PER_STEP, len(order))))].tolist():
            rest, kind, amount = np.unravel_index(at, ranks.shape)
            changed = dict(zip(kinds.tolist(), rests[rest].tolist(), strict=True))
            changed[int(kind)] = changed.get(int(kind), 0) + int(added[rest, kind, amount])
            yield tuple(sorted(pair for pair in changed.items() if pair[1])), float(ranks[rest, kind, amount])

    @property
    def _least_nodes(self) -> int:
        return 3 + sum(quota.least for quota in self._quotas)

    def _rests(self, counts: Ints) -> Ints:
        """[rest, kind of the mix]: what is left after each way to take nodes away; the first takes none."""
        rests = [counts]
        steps = [(n, -(-n // 2), 1, 2, -(-n // 5), -(-n // 20)) for n in counts.tolist()]
        for turn in range(6):
            for column, taken in enumerate(steps):
                if taken[turn] not in taken[:turn] and taken[turn] <= counts[column]:
                    rests.append(counts - taken[turn] * (np.arange(len(counts)) == column))
        if len(counts) > 1:
            rests += [counts - 1, counts * 19 // 20]
        return np.array(rests[: max(2 * len(counts) + 1, _CELLS // (3 * self._share.size or 1))])

    def _rank(self, kinds: Ints, rests: Ints, added: Floats, budget: float) -> Floats:
        def total(values: Floats) -> Floats:
            """[kind, column] summed over the nodes of each neighbour, as [rest, kind, amount, column]."""
            summed: Floats = (rests @ values[kinds])[:, None, None] + added[..., None] * values[:, None]
            return summed

        have = total(self._share) + self._standing_share
        if self._survive != "none":
            of_rest = (self._loss[kinds] * (rests > 0)[..., None]).max(axis=1, initial=0)
            of_rest = np.maximum(of_rest, self._standing_loss)[:, None, None]
            largest = np.maximum(of_rest, (added > 0)[..., None] * self._loss[:, None])
            have -= np.maximum(largest, have * self._zone_loss)
        spent = total(self.price[:, None])[..., 0] / budget
        lacks = np.maximum(1 - 1e-9 - have[..., : self._necessary], 0).sum(axis=-1)
        lacks += 10 * np.maximum(spent - 1 - 1e-8, 0) + 0.3 * self._excess_types(kinds, rests, added)
        for quota, used in zip(self._quotas, np.moveaxis(total(self._weights), -1, 0), strict=True):
            lacks += np.maximum(used / max(quota.most, 0.5) - 1, 0) + np.maximum(quota.least - used, 0) / 10
        holes = (have[..., self._necessary :] - 1) / (np.maximum(total(self._present), 1) * self._holes)
        risk = np.exp(-3 * np.clip(holes, -20, 20)).sum(axis=-1) + 1e-30
        pinned = total(np.where(self._pinned, self.price, 0)[:, None])[..., 0] / budget
        ranks: Floats = np.where(lacks > 0, _LACKING - lacks, -np.log(risk) / 3 - 0.01 * spent - 0.3 * pinned)
        return ranks

    def _excess_types(self, kinds: Ints, rests: Ints, added: Floats) -> Floats:
        excess = np.zeros(added.shape)
        for row, rest in enumerate(rests if self.max_types else ()):
            types, first = np.unique(self._type[kinds[rest > 0]], return_index=True)
            over = np.bincount(self._pool[kinds[rest > 0]][first], minlength=self._pool.max() + 1)
            over -= self.max_types or 0
            one_too_many = (over[self._pool] >= 0) & ~np.isin(self._type, types)
            excess[row] = np.maximum(over, 0).sum() + one_too_many[:, None] * (added[row] > 0)
        return excess

    def grown(self, mix: Mix, wanted: Sequence[bool], share: float) -> Mix | None:
        """With more nodes of a kind that has a `wanted` offer; None if the pools' limits allow none."""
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

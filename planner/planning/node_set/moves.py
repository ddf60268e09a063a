"""Small changes to a fleet: add, drop or swap a few nodes."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from random import Random

import numpy as np

from planner.planning.node_set.groups import Fleet
from planner.planning.node_set.mixes import PoolMixes
from planner.planning.node_set.options import CHANGE_PENALTY, NodeOptions
from planner.planning.node_set.parts import Part


class Moves:
    def __init__(self, options: NodeOptions, part: Part, pools: Mapping[str, PoolMixes]) -> None:
        self._options, self._part = options, part
        self._price = {kind: price for mixes in pools.values() for kind, price in mixes.price.items()}
        self._pool_of = {kind: mixes for mixes in pools.values() for kind in mixes.kinds}
        # Elsewhere nodes stay dealt evenly, even where one zone alone would pass the trials.
        wanted = options.wanted[part.shapes]
        self._zones_differ = {
            kind
            for kind, mixes in self._pool_of.items()
            if not mixes.can_buy
            or (wanted[:, options.kinds[kind]] != wanted[:, options.kinds[kind][:1]]).any()
        }

    def neighbour(self, parent: Fleet, most: float, failing: Sequence[int], rng: Random) -> Fleet:
        """Return a fleet near `parent` that costs at most `most`. `failing` are workloads that it failed."""
        options, fleet = self._options, dict(parent)
        counts = self._counts(fleet)
        if not counts:
            return fleet
        kind = rng.choices(list(counts), [math.sqrt(n * self._price[k]) + 1e-9 for k, n in counts.items()])[0]
        groups, step = options.kinds[kind], self._step(kind, counts[kind], rng)
        added, chance = None, rng.random()
        if chance < 0.1:
            options.remove(fleet, groups, step)
            return fleet
        if chance < 0.55:
            removed = options.remove(fleet, groups, counts[kind] if chance < 0.25 else step)
            added = self._other_kind(kind, fleet, rng)
            same_price = round(removed * self._price[kind] / max(self._price[added], 1e-9))
            options.add(fleet, options.kinds[added], removed if rng.random() < 0.4 else same_price)
        elif chance < 0.75:
            added = self._other_kind(kind, fleet, rng)
            options.add(fleet, options.kinds[added], self._step(added, counts.get(added, 1), rng))
        elif chance < 0.85 and kind in self._zones_differ:
            moved = options.remove(fleet, [rng.choice(groups)], 1)
            options.add(fleet, [rng.choice(groups)], moved)
        elif failing:
            added = self.add_for(fleet, rng.choice(failing), 0, rng)
        self._trim(fleet, most, added, rng)
        self._top_up(fleet, most, rng)
        return fleet

    def scaled(self, fleet: Fleet, mixes: PoolMixes, price: float) -> Fleet:
        """Return the fleet with each kind of one pool cut in proportion, to about `price` in all."""
        options, smaller, own = self._options, dict(fleet), mixes.own(fleet)
        share, owed = 1 - price / max(options.cost(own), 1e-9), 0.0
        # What rounding leaves of a dear kind's cut is taken from the next.
        for kind, count in sorted(self._counts(own).items(), key=lambda entry: -self._price[entry[0]]):
            if self._price[kind]:
                owed += share * count * self._price[kind]
                owed -= self._price[kind] * options.remove(
                    smaller, options.kinds[kind], round(owed / self._price[kind])
                )
        return smaller

    def enlarged(self, fleet: Fleet, share: float) -> Fleet:
        """Return the fleet with about this share more of each kind."""
        options, larger, owed = self._options, dict(fleet), 0.0
        for kind, count in sorted(self._counts(fleet).items(), key=lambda entry: -self._price[entry[0]]):
            if self._price[kind]:
                owed += share * count * self._price[kind]
                owed -= self._price[kind] * options.add(
                    larger, options.kinds[kind], round(owed / self._price[kind])
                )
        # Where the fleet's own kinds have run out, others make up for them.
        for kind in sorted(self._price, key=lambda kind: -self._pool_of[kind].suitability[kind]):
            if not self._pool_of[kind].can_buy and 0 < self._price[kind] <= owed:
                owed -= self._price[kind] * options.add(
                    larger, options.kinds[kind], int(owed / self._price[kind])
                )
        return larger

    def add_for(self, fleet: Fleet, workload: int, share: float, rng: Random) -> int | None:
        """Add nodes that take a workload's pods: one, or this share of such nodes. Return their kind."""
        options, shapes = self._options, self._options.demand.shapes_of(workload)
        # A DaemonSet has no shape. Any nodes help it, by taking pods off its own.
        wanted = options.wanted[shapes if len(shapes) else self._part.shapes]
        homeless = wanted[~wanted[:, list(fleet)].any(axis=1) & wanted.any(axis=1)]
        takers = np.flatnonzero(homeless[0] if len(homeless) else wanted.any(axis=0)).tolist()
        price = options.price({group: fleet[group] for group in takers if group in fleet})
        return self.add_among(fleet, takers, share * price, rng)

    def add_among(self, fleet: Fleet, groups: Sequence[int], price: float, rng: Random) -> int | None:
        """Spend `price` on one kind of these groups, but add one node at least. Prefer the fleet's kinds."""
        options, counts, among = self._options, self._counts(fleet), set(groups) & self._part.groups
        kinds = {options.kind_of[group] for group in among}

        def preference(kind: int) -> tuple[bool, float]:
            # The powers of random numbers draw an order in which each kind's chance follows its weight.
            weight = (
                counts[kind] * self._price[kind] if kind in counts else self._pool_of[kind].suitability[kind]
            )
            return kind in counts, math.log(1 - rng.random()) / (weight + 1e-12)

        for kind in sorted(sorted(kinds), key=preference, reverse=True):
            own = [group for group in options.kinds[kind] if group in among]
            if options.add(fleet, own, max(round(price / max(self._price[kind], 1e-9)), 1)):
                return kind
        return None

    def _counts(self, fleet: Fleet) -> Counter[int]:
        counts: Counter[int] = Counter()
        for group, count in fleet.items():
            counts[self._options.kind_of[group]] += count
        return counts

    def _step(self, kind: int, count: int, rng: Random) -> int:
        """Draw how many nodes to change: from one to a quarter of them, and often as many in each zone."""
        step: int = round(max(count / 4, 2) ** rng.random())
        zones = len(self._options.kinds[kind])
        return -(-step // zones) * zones if rng.random() < 0.35 else step

    def _other_kind(self, kind: int, fleet: Fleet, rng: Random) -> int:
        """Draw a kind of the fleet, or else one of the same pool that suits its pods and has a like price."""
        mixes = self._pool_of[kind]
        present = [other for other in self._counts(fleet) if other != kind]
        types = self._options.types_by_pool(fleet)[mixes.pool]
        if present and (rng.random() < 0.4 or types >= (self._options.restrictions.max_types or math.inf)):
            return rng.choice(present)
        own = max(self._price[kind], 1e-9)
        weights = [
            (mixes.suitability[other] ** 0.7 + 1e-12) * min(price / own, own / max(price, 1e-9)) ** 0.7
            + 1e-18
            for other, price in mixes.price.items()
        ]
        return rng.choices(mixes.kinds, weights)[0]

    def _trim(self, fleet: Fleet, most: float, spared: int | None, rng: Random) -> None:
        options = self._options
        for kind in sorted(self._counts(fleet), key=lambda kind: (kind == spared, rng.random())):
            if (excess := options.cost(fleet) - most) <= 0:
                return
            if self._price[kind]:
                options.remove(fleet, options.kinds[kind], math.ceil(excess / self._price[kind]))

    def _top_up(self, fleet: Fleet, most: float, rng: Random) -> None:
        options, left = self._options, most - self._options.cost(fleet)
        for kind in sorted(self._counts(fleet), key=lambda _: rng.random()):
            price = self._price[kind] * (1 + CHANGE_PENALTY * self._pool_of[kind].can_buy)
            if 0 < price <= left and self._pool_of[kind].suitability[kind]:
                left -= price * options.add(fleet, options.kinds[kind], int(left / price))

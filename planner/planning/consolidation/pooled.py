"""Pooled, the nodes that stay must hold all pods. That bounds the saving, and suggests nodes to drain."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from planner.cluster import PodClass
from planner.cluster.labels import HOSTNAME
from planner.cluster.nodes import Ints, Mask
from planner.cluster.quantity import PODS
from planner.cluster.selectors import matches
from planner.packing.linear import Model, Outcome, Sum
from planner.packing.solvers.highs import solve_highs
from planner.planning.consolidation.model import Survive
from planner.planning.consolidation.site import Site
from planner.scheduler.plugins.inter_pod_affinity import InterPodAffinity
from planner.scheduler.plugins.node_resources_fit import NodeResourcesFit

Floats = NDArray[np.float64]

_MOST_REGIONS, _MOST_LARGE_SHAPES = 24, 6
_MOST_INTEGERS = 60  # with more kinds of node than this, fractions of them are allowed
_GRAIN = 2**14  # what the largest node offers in a row
_SOLVER_SECONDS = 0.5


class Style(NamedTuple):
    """What a suggestion allows for, since the scheduler does not pack perfectly."""

    margin: float  # capacity to spare
    evenness: float  # the share of the pods that must fit if each node gets the average mix
    node_charge: float = 0.04  # on top of each node's cost, in mean costs: few large nodes are easier to fill


class _Row(NamedTuple):
    offered: Floats  # [node]
    needed: float
    takes_margin: bool = True
    proven: bool = True


class Pooled:
    def __init__(self, site: Site, costs: Ints, survive: Survive) -> None:
        self._site, self._costs, self._survive = site, costs, survive
        maker = _Rows(site)
        rows = [row for row in maker.all() if row.needed > 0 and row.offered.any()]
        rows += [_Row(np.ones(len(costs)), 1, takes_margin=False), maker.average_mix()]
        scale = np.array([_GRAIN / row.offered.max() for row in rows])
        self._offered: Ints = np.ceil([r.offered * s for r, s in zip(rows, scale, strict=True)]).astype(
            np.int64
        )
        self._needed = np.array([row.needed for row in rows]) * scale * (1 - 1e-9)
        self._takes_margin = np.array([row.takes_margin for row in rows])
        self._proven = np.array([row.proven for row in rows])
        zones = site.bare.state.table.column("topology.kubernetes.io/zone")
        self._zones = max(len(zones.values), 2)
        self.kinds: Ints = _number_columns(np.vstack([self._offered, costs, zones.codes]))
        tightness = (self._needed / self._offered.sum(axis=1)) ** 2 * (self._takes_margin & self._proven)
        # What each node gives of the resources that are scarce.
        self.worth: Floats = tightness / self._offered.sum(axis=1) @ self._offered + 1e-12

    def bound(self, max_moves: int | None) -> int:
        """No drain within the move budget frees more."""
        outcome, *_ = self._solve(self._needed * self._proven, self._costs, self._site.drainable, max_moves)
        return int(self._costs[self._site.drainable].sum() - max(outcome.bound, 0))

    def suggest(self, style: Style, drainable: Mask, max_moves: int | None, reluctance: Floats) -> Mask:
        """Which of the `drainable` nodes to drain; of like nodes, the least reluctant."""
        needed = self._needed * (1 + style.margin * self._takes_margin)
        needed[-1] *= style.evenness
        if self._survive == "node":
            needed = needed + _GRAIN * self._proven
        elif self._survive == "zone":
            needed = needed * np.where(self._takes_margin, self._zones / (self._zones - 1), 1)
        nudge = self._costs.mean() * (style.node_charge - 0.02 * self.worth / self.worth.max())
        prices = (self._costs + nudge) * 1000 / max(self._costs.mean(), 1e-9)
        outcome, kept, groups = self._solve(needed, np.ceil(prices).astype(np.int64), drainable, max_moves)
        drain: list[int] = []
        for nodes, stay in zip(groups, kept if outcome.values is not None else (), strict=False):
            going = len(nodes) - math.ceil(stay - 1e-6)
            drain += nodes[np.argsort(reluctance[nodes], kind="stable")][:going].tolist()
        return self._site.mask_of(drain)

    def slack(self, drain: Mask, changes: Ints) -> Floats:
        """For each row of `changes`, nodes that change sides (-1 for none), the tightest share to spare."""
        offered = self._offered[self._proven]
        signed = np.hstack([offered * np.where(drain, 1, -1), np.zeros((len(offered), 1), np.int64)])
        left = (offered @ ~drain)[:, None] + signed[:, changes].sum(axis=2)
        spare = left / self._needed[self._proven, None] - 1
        # Counts of nodes are either enough or not.
        spare = np.where(self._takes_margin[self._proven, None] | (spare < 0), spare, 1e3)
        tightest: Floats = spare.min(axis=0)
        return tightest

    def _solve(
        self, needed: Floats, prices: Ints, drainable: Mask, max_moves: int | None
    ) -> tuple[Outcome, Floats, list[Ints]]:
        site, free = self._site, np.flatnonzero(drainable)
        if not len(free):
            return Outcome(bound=0), np.zeros(0), []
        kind = _number_columns(np.vstack([self.kinds, site.moves * (max_moves is not None)])[:, free])
        sizes = np.bincount(kind)
        groups = np.split(free[np.argsort(kind, kind="stable")], np.cumsum(sizes)[:-1])
        first = np.array([nodes[0] for nodes in groups])
        model = Model()
        kept = model.variables("kept", sizes, integer=len(groups) <= _MOST_INTEGERS)
        short = np.minimum(needed, self._offered.sum(axis=1)) - self._offered @ ~drainable
        for offered, amount in zip(self._offered[short > 0], short[short > 0], strict=True):
            model.add(Sum(kept, offered[first]), low=math.floor(amount))
        if max_moves is not None:
            model.add(Sum(kept, site.moves[first]), low=max(int(site.moves[free].sum()) - max_moves, 0))
        outcome = solve_highs(model, Sum(kept, prices[first]), seconds=_SOLVER_SECONDS)
        return outcome, np.zeros(0) if outcome.values is None else outcome.values[kept], groups


def _number_columns(traits: Ints) -> Ints:
    return np.unique(traits, axis=1, return_inverse=True)[1].reshape(-1)


class _Rows:
    """What the pods that can only go to some set of nodes, a region, need of it."""

    def __init__(self, site: Site) -> None:
        self._site, self._size = site, len(site.nodes)
        running = [(pod.cls, node) for node, pods in enumerate(site.tenants) for pod in pods]
        running += [(pod.cls, node) for pod, node in site.arrivals.items() if not pod.cls.is_daemon]
        self._counts = Counter(cls for cls, _ in running)
        self._classes = list(self._counts)
        number = {cls: n for n, cls in enumerate(self._classes)}
        self._class_of = np.array([number[cls] for cls, _ in running], np.int64)
        self._homes = np.array([node for _, node in running], np.int64)
        self._sizes = np.array(list(self._counts.values()), np.int64)
        asked = [self._asked(cls) for cls in self._classes]
        resources = sorted({PODS}.union(*asked))
        shape = (len(asked), len(resources))
        self._demand = np.array([[each.get(r, 0) for r in resources] for each in asked], float).reshape(shape)
        self._room = np.array([np.maximum(site.bare.state.free(r), 0) for r in resources], float)

    def _asked(self, cls: PodClass) -> dict[str, int]:
        fit = self._site.bare.prepared(cls, NodeResourcesFit)
        return {resource: amount for resource, _, amount in fit[1].values()} if fit else {}

    def all(self) -> Iterator[_Row]:
        for region, inside in self._regions():
            for demand, room in zip(self._demand.T, self._room, strict=True):
                yield self._row(demand * inside, np.where(region, room, 0))
            yield from self._large_pods(region, inside)
            if loners := [n for n in np.flatnonzero(inside).tolist() if self._is_loner(self._classes[n])]:
                largest = max(loners, key=self._sizes.item)
                yield self._row(np.arange(len(inside)) == largest, region.astype(float))._replace(
                    takes_margin=False
                )
        yield from self._zones()

    def average_mix(self) -> _Row:
        """Of the resources that every node has."""
        totals = self._sizes @ self._demand
        common = (totals > 0) & self._room.all(axis=1)
        shares = (self._room[common] / totals[common, None]).min(axis=0, initial=1)
        return _Row(shares, 1, proven=False)

    def _row(self, weights: NDArray[np.generic], offered: Floats) -> _Row:
        """A node offers at least what it holds today, which may be against today's rules."""
        held = np.bincount(self._homes, weights.astype(float)[self._class_of], self._size)
        return _Row(np.maximum(offered, held), float(held.sum()))

    def _regions(self) -> Iterator[tuple[Mask, Mask]]:
        """The whole cluster and the tightest regions, each with the classes that are confined to it."""
        yield np.ones(self._size, np.bool_), np.ones(len(self._classes), np.bool_)
        by_bits: dict[bytes, list[int]] = {}
        for number, cls in enumerate(self._classes):
            by_bits.setdefault(np.packbits(self._site.usable(cls)).tobytes(), []).append(number)
        if not by_bits:
            return
        bits = np.array([np.frombuffer(each, np.uint8) for each in by_bits])
        members = list(by_bits.values())
        loads = [sum(self._site.bulk[self._classes[n]] * self._sizes[n] for n in each) for each in members]
        for number in np.argsort(loads)[::-1][:_MOST_REGIONS].tolist():
            inside = np.zeros(len(self._classes), np.bool_)
            for within in np.flatnonzero(~(bits & ~bits[number]).any(axis=1)).tolist():
                inside[members[within]] = True
            if not (region := self._site.usable(self._classes[members[number][0]])).all():
                yield region, inside

    def _large_pods(self, region: Mask, inside: Mask) -> Iterator[_Row]:
        """Where few pods fit a node, what is left over on it holds no more of them."""
        largest = np.maximum((self._room * region).max(axis=1), 1)
        shapes = np.unique(self._demand[inside], axis=0)
        shares = (shapes / largest).max(axis=1, initial=0)
        for number in np.argsort(-shares)[:_MOST_LARGE_SHAPES]:
            if shares[number] > 0.15:
                shape, asks = shapes[number], shapes[number] > 0
                slots = (self._room[asks] // shape[asks, None]).min(axis=0)
                yield self._row(inside & (self._demand >= shape).all(axis=1), slots * region)

    def _is_loner(self, cls: PodClass) -> bool:
        """Whether no two of these pods share a node."""
        if not cls.anti_affinity or not self._site.bare.prepared(cls, InterPodAffinity):
            return False
        index, hosts = self._site.cluster.index, self._site.bare.state.table.column(HOSTNAME)
        terms = (term for term in cls.anti_affinity if term.topology_key == HOSTNAME)
        return any(cls in index.matched_by(term) for term in terms) and bool(hosts.present.all())

    def _zones(self) -> Iterator[_Row]:
        """Pods that must spread return to their zone, where all others compete with them."""
        keys = [
            {r.topology_key for r in cls.spread if r.hard and matches(r.selector, cls.labels)} - {HOSTNAME}
            for cls in self._classes
        ]
        for key in sorted(set().union(*keys)):
            column = self._site.bare.state.table.column(key)
            spreading = np.array([key in each for each in keys])
            for demand, room in zip(self._demand.T, self._room, strict=True):
                whole, held = demand @ self._sizes, (demand * spreading)[self._class_of]
                by_zone = np.bincount(column.codes[self._homes], held, len(column.values))
                crowding = min(3, max(1, 0.9 * whole / max(held.sum(), 1)))
                for zone in range(len(column.values) if len(column.values) <= _MOST_REGIONS else 0):
                    yield _Row(room * (column.codes == zone), by_zone[zone] * crowding, proven=False)

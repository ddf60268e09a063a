"""What the pods ask of nodes, summed up for a search that chooses nodes."""

from collections import Counter
from collections.abc import Hashable, Mapping
from functools import cached_property

import numpy as np

from planner.cluster import PodClass
from planner.cluster.labels import HOSTNAME
from planner.cluster.nodes import Ints, Mask
from planner.cluster.pod_index import Group
from planner.simulation.cluster import NO_NODE
from planner.simulation.compiled.arrays import BY_NODE, Floats
from planner.simulation.simulator import Simulator


class Demand:
    """Pods that have the same requests and may use the same nodes have one shape."""

    def __init__(self, simulator: Simulator, traits: Mapping[PodClass, Hashable] | None = None) -> None:
        """Classes whose `traits` differ do not share a shape."""
        self.cluster, self._built = simulator.cluster, simulator.built
        tables, pods = self._built.tables, len(self.cluster.pods)
        requests, bounds = tables.requests.tolist(), tables.classes["requests"].tolist()
        masks = tables.classes["allowed"].tolist()
        shapes: dict[tuple[int, tuple[tuple[int, float], ...], Hashable], int] = {}
        shape_of_class = [0] * len(masks)
        self.samples: list[PodClass] = []  # a class of each shape
        for number, cls in dict(
            zip(tables.class_of[:pods].tolist(), self.cluster.classes, strict=False)
        ).items():
            key = (masks[number], tuple(requests[slice(*bounds[number])]), (traits or {}).get(cls))
            if key not in shapes:
                shapes[key] = len(shapes)
                self.samples.append(cls)
            shape_of_class[number] = shapes[key]
        self.shape_of: Ints = np.array(shape_of_class, np.int64)[tables.class_of[:pods]]
        self.counts: Ints = np.bincount(self.shape_of, minlength=len(shapes))
        self._masks = np.array([allowed for allowed, _, _ in shapes], np.int64)
        self._rows = sorted({row for _, asked, _ in shapes for row, _ in asked})
        column_of = {row: column for column, row in enumerate(self._rows)}
        self.requests: Floats = np.zeros((len(shapes), len(self._rows)))  # [shape, resource]
        for shape, (_, asked, _) in enumerate(shapes):
            for row, amount in asked:
                self.requests[shape, column_of[row]] = amount

    @cached_property
    def room(self) -> Floats:
        """[node, resource]: what a node's residents leave free."""
        tables = self._built.tables
        free, holdings = self._built.allocatable.copy(), tables.holdings.tolist()
        nodes = np.repeat(np.arange(len(self.cluster.nodes)), np.diff(tables.first_resident))
        order = np.argsort(tables.residents, kind="stable")
        classes, firsts = np.unique(tables.residents[order], return_index=True)
        for cls, hosts in zip(classes.tolist(), np.split(nodes[order], firsts[1:]), strict=False):
            start, end = tables.classes["holdings"][cls]
            for row, amount in holdings[start:end]:
                np.subtract.at(free[row], hosts, amount)
        room: Floats = np.maximum(free[self._rows].T, 0)
        return room

    def allowed_on(self, nodes: Ints) -> Mask:
        """[shape, node]: whether the filters that depend on no other pod accept the node."""
        return self._built.masks[:, nodes][self._masks]

    def fitting_on(self, nodes: Ints) -> Mask:
        """[shape, node]: whether the node would take the pod if it held only its residents."""
        fits = self.allowed_on(nodes)
        for requests, room in zip(self.requests.T, self.room[nodes].T, strict=True):
            asking = np.flatnonzero(requests)
            fits[asking] &= requests[asking, None] <= room
        return fits

    def is_overfull(self) -> Mask:
        """[node]: whether its pods ask for more than it has."""
        homes, asked = self.cluster.homes, np.zeros_like(self.room)
        np.add.at(asked, homes[homes != NO_NODE], self.requests[self.shape_of[homes != NO_NODE]])
        return np.asarray((asked > self.room).any(axis=1))

    def shapes_of(self, workload: int) -> Ints:
        _, first, end, *_ = self.cluster.workloads[workload]
        return np.unique(self.shape_of[first:end])

    @cached_property
    def moves(self) -> Ints:
        """[node]: the pods that need another node if it goes."""
        homes = self.cluster.homes
        return np.bincount(homes[homes != NO_NODE], minlength=len(self.cluster.nodes))

    @cached_property
    def drain_difficulty(self) -> Floats:
        """[node]: the sum of the squares of its pods' sizes, since one large pod is harder than two halves."""
        homes, largest = self.cluster.homes, np.maximum(self.room.max(axis=0, initial=0), 1)
        sizes = (self.requests / largest).max(axis=1, initial=0)[self.shape_of]
        is_bound = homes != NO_NODE
        return np.bincount(homes[is_bound], sizes[is_bound] ** 2, len(self.cluster.nodes)).astype(np.float64)

    @cached_property
    def nodes_needed(self) -> Ints:
        """[shape]: the fewest nodes on which its pods can keep apart from each other."""
        return self._by_host[0]

    @cached_property
    def nodes_enough(self) -> Ints:
        """[shape]: so many nodes always have one that no rule about hosts keeps the pod off."""
        return self._by_host[1]

    @cached_property
    def _by_host(self) -> tuple[Ints, Ints]:
        tables, pods = self._built.tables, len(self.cluster.pods)
        classes, counted_in = tables.classes, tables.counted_in["tally"]
        replicas = np.bincount(tables.class_of[:pods], minlength=len(classes))
        class_of_entry = np.repeat(np.arange(len(classes)), np.diff(classes["counted_in"]).ravel())
        sizes = np.bincount(counted_in, replicas[class_of_entry], len(tables.tallies))
        sizes *= tables.tallies["topology"] == BY_NODE
        needed, enough = np.ones(len(classes)), np.ones(len(classes))
        for name in ("avoided", "skews"):
            terms = getattr(tables, name)
            owners = np.repeat(np.arange(len(classes)), np.diff(classes[name]).ravel())
            nodes = sizes[terms["tally"]] / (terms["max_skew"] if name == "skews" else 1)
            np.add.at(enough, owners, nodes)
            if name == "avoided":
                width = len(tables.tallies)
                avoids_itself = np.isin(owners * width + terms["tally"], class_of_entry * width + counted_in)
                np.maximum.at(needed, owners, nodes * avoids_itself)
        by_shape = np.ones((2, len(self.counts)), np.int64)
        for row, by_class in zip(by_shape, (needed, np.minimum(enough, pods)), strict=True):
            np.maximum.at(row, self.shape_of, np.ceil(by_class[tables.class_of[:pods]]).astype(np.int64))
        return by_shape[0], by_shape[1]

    def pods_in(self, group: Group) -> int:
        if group not in self._group_sizes:
            self._group_sizes[group] = sum(self._replicas[cls] for cls in group)
        return self._group_sizes[group]

    @cached_property
    def _group_sizes(self) -> dict[Group, int]:
        return {}

    @cached_property
    def _replicas(self) -> Counter[PodClass]:
        return Counter(pod.cls for pod in self.cluster.pods)

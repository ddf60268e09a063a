"""The cluster that every job starts from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

from planner.cluster.budgets import DisruptionBudget
from planner.cluster.daemons import DaemonSet
from planner.cluster.errors import InputError
from planner.cluster.manifests import Manifest
from planner.cluster.nodes import Node
from planner.cluster.pod_index import PodIndex
from planner.cluster.pods import Pod
from planner.cluster.rollouts import Strategy
from planner.cluster.selectors import Selector
from planner.cluster.storage import Storage


class Sizing(NamedTuple):
    """How much to plan for where the input leaves it open."""

    stand_in: bool = False  # give containers without a CPU or memory request 100m and 200Mi
    autoscale: Literal["replicas", "min", "max"] = "replicas"  # at least this bound of an autoscaler


class Uncounted(NamedTuple):
    """An object that would create pods, which could not be worked out."""

    object: str
    reason: str


@dataclass(frozen=True, eq=False)
class Cluster:
    nodes: Sequence[Node]
    pods: Sequence[Pod]  # bound and pending, in input order; none has finished
    index: PodIndex  # of the classes of all pods and DaemonSets
    daemon_sets: Sequence[DaemonSet] = ()
    services: Sequence[tuple[str, Selector]] = ()  # namespace and selector
    budgets: Sequence[DisruptionBudget] = ()
    storage: Storage = field(default_factory=Storage)
    uncounted: Sequence[Uncounted] = ()
    notes: Sequence[str] = ()
    manifests: Sequence[Manifest] = ()  # what it was built from
    sizing: Sizing = field(default_factory=Sizing)
    strategies: Mapping[str, Strategy] = field(default_factory=dict)  # by namespace/Kind/name

    @cached_property
    def node_named(self) -> Mapping[str, Node]:
        return {node.name: node for node in self.nodes}

    @cached_property
    def pod_named(self) -> Mapping[str, Pod]:
        return {pod.key: pod for pod in self.pods}

    @cached_property
    def bound(self) -> Sequence[Pod]:
        """The pods on the cluster's nodes; a partial dump may also have pods on others."""
        return [pod for pod in self.pods if pod.node in self.node_named]

    @property
    def stand_in_pods(self) -> int:
        """The number of pods whose missing request was given the stand-in size."""
        return sum(pod.cls.demand.lacks_request for pod in self.pods) if self.sizing.stand_in else 0

    @cached_property
    def pending(self) -> Sequence[Pod]:
        return [pod for pod in self.pods if pod.node is None]

    def with_(self, *, nodes: Sequence[Node] | None = None, pods: Sequence[Pod] | None = None) -> "Cluster":
        """The same cluster with other nodes, or with other pods of the classes that it has. This is cheap."""
        return replace(
            self, nodes=self.nodes if nodes is None else nodes, pods=self.pods if pods is None else pods
        )

    def unbound(self) -> "Cluster":
        """From scratch: every pod is pending again but for those that belong to their node."""
        return self.with_(
            pods=[
                pod if pod.cls.is_overhead or pod.fixed else Pod(pod.key, pod.cls, created=pod.created)
                for pod in self.pods
                if not pod.cls.terminating or pod.cls.keeps_its_name
            ]
        )

    def require_nodes(self) -> None:
        if not self.nodes:
            raise InputError(
                "the input has no nodes; add `kubectl get nodes -o json`, "
                "or run `packplan rightsize` to choose some"
            )

    def require_pods(self) -> None:
        if not self.pods:
            skipped = "".join(f"; {each.object} is not counted: {each.reason}" for each in self.uncounted[:3])
            raise InputError(f"the input has no pods, and no workload that makes any{skipped}")

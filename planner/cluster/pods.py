"""Pods as the scheduler sees them. Replicas share a class, which holds all but their name and node."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from planner.cluster.demand import Demand
from planner.cluster.metadata import Owner
from planner.cluster.quantity import Amounts
from planner.cluster.selectors import ANY_NODE, NodeChoice, NodeTerm, Selector, Toleration
from planner.cluster.storage import Volume

DEFAULT_SCHEDULER = "default-scheduler"
ANY_IP = "0.0.0.0"


class HostPort(NamedTuple):
    protocol: str
    port: int
    ip: str


class AffinityTerm(NamedTuple):
    """Pods that match `selector`, in one of `namespaces` or in one that matches `namespace_selector`."""

    topology_key: str
    selector: Selector | None
    namespaces: tuple[str, ...]
    namespace_selector: Selector | None


class SpreadRule(NamedTuple):
    topology_key: str
    max_skew: int
    selector: Selector | None
    hard: bool = False
    min_domains: int = 1
    honors_affinity: bool = True
    honors_taints: bool = False


@dataclass(frozen=True, slots=True, eq=False)
class PodClass:
    """All that like pods share, after defaulting and admission. Classes compare by identity."""

    namespace: str
    labels: Mapping[str, str]
    demand: Demand
    owner: str | None = None  # its workload, as Kind/name
    controller: Owner | None = None  # the object that recreates it
    controller_selector: Selector = ()  # for the scheduler's default spreading
    annotations: Mapping[str, str] = field(default_factory=dict)  # only those about eviction
    priority: int = 0
    preempts: bool = True
    scheduler_name: str = DEFAULT_SCHEDULER
    node_choice: NodeChoice = ANY_NODE
    preferred_nodes: tuple[tuple[int, NodeTerm], ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    affinity: tuple[AffinityTerm, ...] = ()
    anti_affinity: tuple[AffinityTerm, ...] = ()
    preferred_pods: tuple[tuple[int, AffinityTerm], ...] = ()  # anti-affinity has a negative weight
    spread: tuple[SpreadRule, ...] = ()
    host_ports: tuple[HostPort, ...] = ()
    images: tuple[str, ...] = ()
    volumes: tuple[Volume, ...] = ()
    claims: tuple[str, ...] = ()  # as namespace/name
    volume_zone: Selector = ()  # stands in for the node affinity of volumes that the input lacks
    is_daemon: bool = False
    is_mirror: bool = False
    terminating: bool = False
    gated: bool = False
    unplannable: str | None = None  # why no plan can place it

    @property
    def requests(self) -> Amounts:
        return self.demand.requests

    @property
    def keeps_its_name(self) -> bool:
        return self.controller is not None and self.controller.kind == "StatefulSet"

    @property
    def is_overhead(self) -> bool:
        """Whether it comes and goes with its node, and so never makes a node count as in use."""
        return self.is_daemon or self.is_mirror


@dataclass(slots=True, eq=False)
class Pod:
    """Treat as immutable: clusters share pods. It is not frozen only because that slows loading."""

    key: str  # namespace/name
    cls: PodClass
    node: str | None = None  # where it is bound
    only_node: str | None = None  # the node that a DaemonSet made it for
    fixed: bool = False  # its template names its node, so it can run nowhere else
    nominated: str | None = None
    created: str = ""  # RFC 3339; empty if it does not exist yet
    started: str = ""

    @property
    def name(self) -> str:
        return self.key.partition("/")[2]

    @property
    def workload(self) -> str:
        """namespace/Kind/name of its owner, or else its own key."""
        return f"{self.cls.namespace}/{self.cls.owner}" if self.cls.owner else self.key

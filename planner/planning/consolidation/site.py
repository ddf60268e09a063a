"""The cluster as a drain sees it: which nodes can go, what each would move, and why the others stay."""

from collections.abc import Collection, Iterator, Mapping
from functools import cached_property

import numpy as np

from planner.cluster import Cluster, Pod, PodClass
from planner.cluster.nodes import Ints, Mask
from planner.cluster.selectors import Taint, untolerated
from planner.planning.consolidation.model import Blocked
from planner.planning.eviction import all_blockers, is_tenant, node_blocker
from planner.scheduler import Framework, Scheduler, SchedulerConfig, daemons_first
from planner.scheduler.plugins.node_resources_fit import NodeResourcesFit
from planner.scheduler.plugins.volume_binding import VolumeBinding
from planner.scheduler.state import ALL

CORDON = Taint(key="node.kubernetes.io/unschedulable", effect="NoSchedule")


class Site:
    """Nodes are numbered as in any scheduler State of the cluster."""

    def __init__(
        self, cluster: Cluster, config: SchedulerConfig, evict: Collection[str], prices: Mapping[str, float]
    ) -> None:
        self.cluster, self.config, self._prices = cluster, config, prices
        # Its state holds only what belongs to the nodes, so it tells where a pod could ever go.
        self.bare = Framework(cluster, config)
        self.nodes, self.index = self.bare.state.nodes, self.bare.state.table.index
        self.tenants: list[list[Pod]] = [[] for _ in self.nodes]
        for pod in cluster.bound:
            if is_tenant(pod):
                self.tenants[self.index[pod.node or ""]].append(pod)
            else:
                self.bare.state.place(pod, self.index[pod.node or ""])
        self.moves: Ints = np.array([len(pods) for pods in self.tenants], np.int64)
        self._usable: dict[PodClass, Mask] = {}
        self.blocked = list(self._blocked(evict))
        self.drainable = self.mask_of({self.index[each.node] for each in self.blocked}) ^ True
        # Pending pods that find a node today must find one after the cordon too; the others are left.
        self.arrivals: dict[Pod, int] = {}
        self.left: dict[Pod, str] = {}
        if cluster.pending:
            scheduler = Scheduler(cluster, config)
            outcome = scheduler.run(daemons_first(cluster.pending), preempt=False)
            self.arrivals = {step.pod: self.index[step.node] for step in outcome.steps}
            self.left = scheduler.reasons(outcome.pending)

    def mask_of(self, nodes: Collection[int]) -> Mask:
        mask = np.zeros(len(self.nodes), np.bool_)
        mask[list(nodes)] = True
        return mask

    def usable(self, cls: PodClass) -> Mask:
        """The nodes that would take the pod if no other tenant were in its way."""
        if (usable := self._usable.get(cls)) is None:
            route = self.bare.route(cls)
            usable = ~route.barred
            for plugin, prepared in route.filters:
                if type(plugin) in (NodeResourcesFit, VolumeBinding):
                    for failed, _ in plugin.filter(prepared, ALL):
                        usable &= ~np.asarray(failed)
            self._usable[cls] = usable
        return usable

    @cached_property
    def bulk(self) -> dict[PodClass, float]:
        """How hard a pod is to place: its largest share of a node that it can use, more if those are few."""
        state, bulk = self.bare.state, {}
        for cls in dict.fromkeys(pod.cls for pod in self.cluster.pods if not pod.cls.is_overhead):
            usable = self.usable(cls)
            asked = [(amount, state.allocatable(r) @ usable) for r, amount in cls.requests.items() if amount]
            bulk[cls] = max((amount / max(int(room), 1) for amount, room in asked), default=0.0)
        return bulk

    def _blocked(self, evict: Collection[str]) -> Iterator[Blocked]:
        def row(node: str, pod: Pod | None, reason: str, override: str | None = None) -> Blocked:
            price = self._prices.get(node)
            return Blocked(
                node=node, price_hourly=price, pod=pod and pod.key, reason=reason, override=override
            )

        for node in self.nodes:
            if blocker := node_blocker(node, evict):
                yield row(node.name, None, blocker.reason, blocker.override)
        pinned = set()
        for pod, (override, reason) in all_blockers(self.cluster, evict):
            if override or is_tenant(pod):
                pinned |= set() if override else {pod}
                yield row(pod.node or "", pod, reason, override)
        for number, pods in enumerate(self.tenants):
            for pod in pods:
                if pod not in pinned and (obstacle := self._obstacle(pod, number)):
                    yield row(pod.node or "", pod, obstacle)

    def _obstacle(self, pod: Pod, home: int) -> str | None:
        if pod.cls.tolerations and not untolerated([CORDON], pod.cls.tolerations):
            return "it tolerates a cordon, so the scheduler may put it back on a drained node"
        usable = self.usable(pod.cls)
        if np.count_nonzero(usable) > usable[home]:
            return None
        others = (node for node in range(len(self.nodes)) if node != home)
        reasons = self.bare.reasons_at(pod, next(others)) if len(self.nodes) > 1 else []
        return "no other node can take it" + (f" ({reasons[0]})" if reasons else "")

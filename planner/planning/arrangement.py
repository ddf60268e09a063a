"""A cluster with the pods that may move lifted off: what a packing may change, and how one becomes steps."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from planner.cluster import Cluster, Pod
from planner.cluster.nodes import Ints
from planner.planning.encoding import Encoding, Freedom, encode
from planner.planning.ordering import find_order
from planner.planning.stranding import content_pods, stranded
from planner.scheduler import Framework, SchedulerConfig, Step, queue_order
from planner.scheduler.plugins.pod_topology_spread import PodTopologySpread

# The node of each pod that is pending or may move; a pod that is absent is left out.
Targets = Mapping[Pod, int]


class Arrangement:
    def __init__(self, cluster: Cluster, config: SchedulerConfig, movable: Collection[Pod]) -> None:
        self.cluster = cluster
        self.framework = Framework(cluster, config)
        self.state = state = self.framework.state
        state.place_bound(cluster.bound)
        self._content = content_pods(self.framework)
        # Pending DaemonSet pods, by node: they are placed if their node ends in use.
        self.daemons: dict[int, list[Pod]] = defaultdict(list)
        self.stuck_daemons: dict[int, list[Pod]] = defaultdict(list)
        self.closed = np.zeros(len(state.nodes), np.bool_)
        self._place_daemons()
        self.homes = {pod: state.node_of[pod] for pod in movable if self._can_return(pod)}
        self.held = {pod for pod in self._content if pod not in self.homes and not pod.cls.is_overhead}
        self.homes |= {pod: state.node_of[pod] for pod in self._content if pod in self.held}
        self.fixed = {
            pod: state.table.index[pod.node or ""] for pod in cluster.bound if pod not in self.homes
        }
        self.pods = [*self.homes, *(pod for pod in queue_order(cluster.pending) if not pod.cls.is_daemon)]

    def _place_daemons(self) -> None:
        for pod in queue_order(pod for pod in self.cluster.pending if pod.cls.is_daemon):
            if (node := self.state.table.index.get(pod.only_node or "")) is None:
                continue
            if self.framework.fits(pod, node):
                self.framework.assign(pod, node)
                self.daemons[node].append(pod)
                continue
            self.stuck_daemons[node].append(pod)
            too_small = self.framework.reasons_at(pod, node)[0].startswith(("Insufficient", "Too many"))
            self.closed[node] |= too_small and all(
                other.cls.is_overhead for other in self.state.pods_on[node]
            )

    def _can_return(self, pod: Pod) -> bool:
        """False for a pod that breaks a rule today, so that no packing could describe its staying.

        Taints, cordons and selectors do not count, nor skew that moving can cure.
        """
        route, node = self.framework.route(pod.cls), self.state.lift(pod)
        broken = [
            plugin
            for plugin, prepared in route.filters
            if not plugin.static and any(failed for failed, _ in plugin.filter(prepared, node))
        ]
        self.state.place(pod, node)
        tied = bool(pod.cls.claims or pod.cls.volume_zone or route.barred[node])
        return not any(tied or type(plugin) is not PodTopologySpread for plugin in broken)

    def set_state(self, running: Targets, daemons_on: Collection[int] = ()) -> None:
        self.framework.reset()
        for pods in (self.fixed, running):
            for pod, node in pods.items():
                self.state.place(pod, node)
        for node in daemons_on:
            for pod in self.daemons.get(node, ()):
                self.framework.assign(pod, node)

    def encode(self, costs: Ints) -> Encoding:
        self.set_state({}, list(self.daemons))
        return encode(self.framework, self.pods, costs, Freedom(self.homes, self.held, self.closed))

    def in_use(self, targets: Targets) -> set[int]:
        return {*targets.values(), *(node for pod, node in self.fixed.items() if not pod.cls.is_overhead)}

    def steps(self, targets: Targets) -> list[Step] | None:
        """A valid order that reaches `targets`, or None. The state is left as the steps leave it."""
        staying = {pod: home for pod, home in self.homes.items() if targets.get(pod, home) == home}
        moving = {pod: node for pod, node in targets.items() if pod not in staying}
        victims = self._victims([pod for pod in staying if pod not in targets], moving)
        if victims is None:
            return None
        daemons = {pod: node for node in sorted(self.in_use(targets)) for pod in self.daemons.get(node, ())}
        self.set_state(staying)
        steps, stuck = find_order(self.framework, daemons | moving, victims)
        return None if stuck or stranded(self.framework, self._content) else steps

    def _victims(self, dropped: Sequence[Pod], moving: Targets) -> dict[Pod, list[Pod]] | None:
        """Who evicts each running pod that is left out; None if no pod has the right to."""
        victims = defaultdict(list)
        entitled = sorted(
            (pod for pod in moving if pod.cls.preempts and dropped), key=lambda p: p.cls.priority
        )
        top_on = {moving[pod]: pod for pod in entitled}
        for victim in dropped:
            claimants = [top_on.get(self.homes[victim]), *entitled[-1:]]
            by = next((pod for pod in claimants if pod and pod.cls.priority > victim.cls.priority), None)
            if by is None or victim in self.held:
                return None
            victims[by].append(victim)
        return victims

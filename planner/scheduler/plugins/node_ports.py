from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from planner.cluster import PodClass
from planner.cluster.pod_index import Group
from planner.cluster.pods import ANY_IP, HostPort
from planner.scheduler.plugin import Plugin, Veto
from planner.scheduler.state import Nodes, Tally


class NodePorts(Plugin):
    """A host port is used once on a node."""

    node_local = True

    @cached_property
    def _users(self) -> dict[tuple[str, int], list[tuple[str, PodClass]]]:
        users = defaultdict(list)
        for cls in self.state.cluster.index.classes:
            for protocol, port, ip in cls.host_ports:
                users[protocol, port].append((ip, cls))
        return users

    def clashing(self, port: HostPort) -> Group:
        users = self._users[port.protocol, port.port]
        return frozenset(cls for ip, cls in users if port.ip == ANY_IP or ip in (ANY_IP, port.ip))

    def pre_filter(self, pod: PodClass) -> Tally | None:
        if not pod.host_ports:
            return None
        return self.state.tally(frozenset().union(*map(self.clashing, pod.host_ports)), None)

    def filter(self, clashes: Tally, nodes: Nodes) -> Iterator[Veto]:
        yield clashes.at(nodes) > 0, "node(s) didn't have free ports for the requested pod ports"

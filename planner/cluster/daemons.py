"""DaemonSets: which nodes get a pod, also when only their pods are known."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from planner.cluster import labels as known
from planner.cluster.nodes import Mask, Node, NodeTable
from planner.cluster.pods import Pod, PodClass
from planner.cluster.selectors import Requirement, Selector

_UNTELLING_LABELS = {known.HOSTNAME, "k8s.io/cloud-provider-aws", "doks.digitalocean.com/node-id"}


def daemon_tolerations(host_network: bool) -> list[dict[str, str]]:
    """What the controller adds to each pod."""
    no_schedule = ["disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"]
    effects = {
        "NoExecute": ["not-ready", "unreachable"],
        "NoSchedule": no_schedule + ["network-unavailable"] * host_network,
    }
    return [
        {"key": f"node.kubernetes.io/{name}", "operator": "Exists", "effect": effect}
        for effect, names in effects.items()
        for name in names
    ]


@dataclass(frozen=True, slots=True)
class DaemonSet:
    name: str
    cls: PodClass
    only_node: str | None = None  # its template names a node
    # Known only from its pods, in which the controller has replaced the template's node affinity.
    inferred: bool = False
    inferred_selector: Selector = ()

    def eligible(self, table: NodeTable) -> Mask:
        mask = table.chosen(self.cls.node_choice) & table.tolerated(self.cls.tolerations)
        if self.only_node:
            mask = mask & (np.arange(len(mask)) == table.index.get(self.only_node))
        return mask & table.matching(self.inferred_selector)

    def pod_on(self, node: str) -> Pod:
        return Pod(f"{self.cls.namespace}/{self.name}-{node}", self.cls, only_node=node)


def daemon_pods(daemon_sets: Iterable[DaemonSet], nodes: Sequence[Node]) -> list[Pod]:
    """The pending pods that the controllers would make for new `nodes`."""
    table = NodeTable(nodes)
    return [each.pod_on(node.name) for each in daemon_sets for node in table.where(each.eligible(table))]


def infer_daemon_set(name: str, pods: Sequence[Pod], table: NodeTable) -> DaemonSet:
    """Stand in for the lost affinity with a label that tells the nodes that have a pod from those that don't.

    Without such a label the DaemonSet is taken to run wherever it may, which errs on the safe side.
    """
    newest = max(pods, key=lambda pod: (not pod.cls.terminating, pod.created))
    hosts = {pod.node or pod.only_node for pod in pods}
    eligible = table.where(DaemonSet(name, newest.cls).eligible(table))
    having = [node.labels for node in eligible if node.name in hosts]
    lacking = [node.labels for node in eligible if node.name not in hosts]
    telling: list[Requirement] = []
    if having and lacking:
        for key in sorted({key for labels in having + lacking for key in labels} - _UNTELLING_LABELS):
            with_pod, without = ({labels.get(key) for labels in side} for side in (having, lacking))
            if with_pod.isdisjoint(without):
                telling.append(_telling_apart(key, with_pod, without))
    # Names of single machines, types and zones are the least likely to be what the template asked for.
    telling.sort(key=lambda r: (any(word in r.key for word in ("instance", "zone")), len(r.values)))
    return DaemonSet(name, newest.cls, inferred=True, inferred_selector=tuple(telling[:1]))


def _telling_apart(key: str, with_pod: set[str | None], without: set[str | None]) -> Requirement:
    """Nodes unlike any seen so far get a pod."""
    if without == {None}:
        return Requirement(key, "Exists")
    if None in without:
        return Requirement(key, "In", tuple(sorted(map(str, with_pod))))
    return Requirement(key, "NotIn", tuple(sorted(map(str, without))))

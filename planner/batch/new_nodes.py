"""Nodes that a scenario brings: a saved fleet, copies of today's, or manifests."""

from collections.abc import Sequence
from itertools import cycle, islice

from planner.batch.draft import Draft, unbind
from planner.batch.study import NewNodes
from planner.cluster import Cluster, Node
from planner.cluster import labels as known
from planner.cluster.manifests import Manifest, read_manifests
from planner.cluster.nodes import NodeTable, read_node
from planner.fleet.catalog import provider_of
from planner.fleet.system_pods import has_system_pods, system_workloads
from planner.results.plan import Plan


def use_fleet(draft: Draft, plan: Plan) -> None:
    """The plan's nodes replace the input's, but for the control plane."""
    today, listed = draft.cluster, {node.name for node in plan.nodes}
    draft.drop_nodes({n.name for n in today.nodes if n.name not in listed and not n.is_control_plane})
    if plan.basis and plan.basis.from_scratch:
        for pod in today.bound:
            if not pod.cls.is_overhead and not pod.fixed:
                draft.requeue(pod)
    for manifest in read_manifests(n.manifest() for n in plan.nodes if n.name not in today.node_named):
        draft.add(manifest)
    if not has_system_pods(today) and (provider := provider_of(_new_nodes(today, draft.manifests))):
        # Those that `rightsize` assumed take their room here too.
        for manifest in read_manifests(system_workloads(provider)):
            if f"{manifest.namespace}/{manifest.kind}/{manifest.name}" in plan.workloads:
                draft.add(manifest)


def copy_nodes(draft: Draft, wanted: NewNodes) -> None:
    objects = {m.name: m for m in draft.cluster.manifests if m.kind == "Node" and m.is_core}
    for node in islice(cycle(wanted.like.pick(draft.cluster.nodes)), wanted.count):
        twin = draft.add_like(objects[node.name])
        # Drivers repeat the zone under labels of their own.
        zone = wanted.zone or node.zone
        labels = {key: zone if value == node.zone else value for key, value in node.labels.items()}
        labels |= {known.HOSTNAME: twin.name} | ({known.ZONE: zone} if zone else {})
        twin.body["metadata"]["labels"] = labels
        taints = [t.model_dump() for t in node.taints if not t.key.startswith("node.kubernetes.io/")]
        twin.body["spec"] = {"taints": taints, "providerID": node.provider_id}
        if attach_limits := draft.original("CSINode", node.name, group="storage.k8s.io"):
            draft.add_like(attach_limits, twin.name)


def add_daemon_pods(draft: Draft) -> None:
    """A DaemonSet that the input shows only by its pods has to run on the new nodes too."""
    today = draft.cluster
    inferred = [each for each in today.daemon_sets if each.inferred]
    table = NodeTable(_new_nodes(today, draft.manifests) if inferred else [])
    for daemon_set in inferred if table.nodes else ():
        model = next(pod for pod in today.pods if pod.cls is daemon_set.cls)
        if manifest := draft.object_of(model):
            for node in table.where(daemon_set.eligible(table)):
                unbind(draft.add_like(manifest, f"{daemon_set.name}-{node.name}").body, node.name)


def _new_nodes(today: Cluster, manifests: Sequence[Manifest]) -> list[Node]:
    return [
        read_node(m) for m in manifests if m.kind == "Node" and m.is_core and m.name not in today.node_named
    ]

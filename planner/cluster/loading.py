"""Manifests to a Cluster."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from pydantic import Field

from planner.cluster import limits
from planner.cluster.admission import Admission
from planner.cluster.budgets import read_budget
from planner.cluster.claims import read_storage
from planner.cluster.custom_resources import custom_workloads
from planner.cluster.daemons import DaemonSet, infer_daemon_set
from planner.cluster.documents import collector_paused
from planner.cluster.errors import InputError
from planner.cluster.expansion import Expander
from planner.cluster.kinds import is_built_in
from planner.cluster.labels import HOSTNAME
from planner.cluster.manifests import Manifest, Source, read_manifests
from planner.cluster.metadata import Owner, metadata_of
from planner.cluster.model import Cluster, Sizing, Uncounted
from planner.cluster.nodes import Node, NodeTable, read_node
from planner.cluster.ownership import Ownership
from planner.cluster.pod_classes import ClassMaker
from planner.cluster.pod_index import PodIndex
from planner.cluster.pod_objects import PodReader
from planner.cluster.pods import Pod
from planner.cluster.quantity import PODS
from planner.cluster.rollouts import read_strategy
from planner.cluster.schema import Labels, Schema, validate
from planner.cluster.selectors import equal_to
from planner.cluster.snapshot_listing import listing_notes
from planner.cluster.storage import Reference
from planner.cluster.workloads import WORKLOAD_KINDS, Workload, autoscaler_bounds, read_workload

Inputs = Cluster | Source | Iterable[Source]
Owned = Mapping[tuple[str, Owner], Sequence[Pod]]


class _ServiceSpec(Schema):
    selector: Labels = Field(default_factory=dict)


class _Binding(Schema):
    target: Reference


def load(inputs: Inputs, sizing: Sizing | None = None) -> Cluster:
    """Read files, folders, `-` for standard input, or Kubernetes objects as dicts.

    Every job takes the result in place of its inputs, which saves reading them again.
    """
    with collector_paused():
        if isinstance(inputs, Cluster):
            return inputs if sizing in (None, inputs.sizing) else _build(inputs.manifests, sizing or Sizing())
        one = isinstance(inputs, str | os.PathLike | dict | Manifest)
        return _build(read_manifests([inputs] if one else inputs), sizing or Sizing())  # type: ignore[list-item, arg-type]


def _build(manifests: Sequence[Manifest], sizing: Sizing) -> Cluster:
    by_kind: dict[str, list[Manifest]] = defaultdict(list)
    for manifest in manifests:
        by_kind[manifest.kind if manifest.is_core else ""].append(manifest)
    _check_count("nodes", len(by_kind["Node"]), limits.NODES)
    _check_count("pods", len(by_kind["Pod"]), limits.PODS)

    notes: list[str] = []
    nodes = [read_node(manifest) for manifest in by_kind["Node"]]
    table, storage = NodeTable(nodes), read_storage(by_kind)
    maker = ClassMaker(Admission(by_kind, notes), sizing.stand_in, notes)
    workloads = [read_workload(manifest) for kind in WORKLOAD_KINDS for manifest in by_kind[kind]]
    custom, uncounted = _custom_workloads(by_kind[""], manifests)
    workloads += custom
    if sizing.autoscale != "replicas":
        _raise_to_autoscalers(workloads, by_kind["HorizontalPodAutoscaler"], sizing.autoscale)

    reader = PodReader(maker, Ownership(workloads), storage, {node.name: node for node in nodes})
    bindings = {
        (m.namespace, m.name): validate(_Binding, m.body, m.where).target.name for m in by_kind["Binding"]
    }
    made: dict[int, list[Pod]] = defaultdict(list)  # by the manifest's identity
    for manifest in by_kind["Pod"]:
        if pod := reader.read(manifest, bindings.get((manifest.namespace, manifest.name))):
            made[id(manifest)] = [pod]
    expander = Expander(maker, storage, table, {pods[0].key for pods in made.values()})
    total = len(made)
    for workload, existing in _to_expand(workloads, reader.owned):
        _check_count(
            f"{workload.manifest.where}: pods", total + workload.replicas - len(existing), limits.PODS
        )
        new = expander.expand(workload, existing)
        for pod in new:
            pod.node = pod.node or bindings.get((pod.cls.namespace, pod.name))
        made[id(workload.manifest)] += new
        total += len(new)
    pods = [pod for manifest in manifests for pod in made.get(id(manifest), ())]
    _fix_pods_of_named_nodes(workloads, reader.owned)

    daemon_sets = _with_inferred(expander.daemon_sets, reader.owned, table)
    notes += _gaps(nodes, pods, by_kind[""], reader.with_unknown_volumes, expander.with_unknown_volumes)
    if unmatched := [m for m in by_kind["Binding"] if f"{m.namespace}/{m.name}" not in expander.taken]:
        notes.append(f"{unmatched[0].where}: the input has no such pod")
    services = [(m.namespace, equal_to(m.spec_as(_ServiceSpec).selector)) for m in by_kind["Service"]]
    return Cluster(
        nodes,
        pods,
        PodIndex(
            [pod.cls for pod in pods] + [each.cls for each in daemon_sets],
            {manifest.name: metadata_of(manifest).labels for manifest in by_kind["Namespace"]},
        ),
        daemon_sets,
        [service for service in services if service[1]],
        [read_budget(manifest) for manifest in by_kind["PodDisruptionBudget"]],
        storage,
        uncounted,
        list(dict.fromkeys(notes)),
        manifests,
        sizing,
        {f"{each.manifest.namespace}/{each.ref}": read_strategy(each.manifest) for each in workloads},
    )


def _check_count(what: str, count: int, limit: int) -> None:
    if count > limit:
        raise InputError(f"{what}: {count:,} in all is past the limit of {limit:,}")


def _custom_workloads(
    others: Sequence[Manifest], manifests: Sequence[Manifest]
) -> tuple[list[Workload], list[Uncounted]]:
    found = [(m, each) for m in others if not is_built_in(m.group) and (each := custom_workloads(m)) != []]
    if not found:
        return [], []
    makers = [m for m in manifests if m.is_core and m.kind in ("Pod", *WORKLOAD_KINDS)] + [
        m for m, _ in found
    ]
    parents = {(m.namespace, metadata_of(m).controller) for m in makers}
    workloads: list[Workload] = []
    uncounted: list[Uncounted] = []
    for manifest, templates in found:
        if (manifest.namespace, Owner(manifest.kind, manifest.name)) in parents:
            continue  # what its operator made of it is in the input, and is counted instead
        if templates is None:
            uncounted.append(Uncounted(manifest.title, "it shows no pod template with a number of replicas"))
        workloads += templates or []
    return workloads, uncounted


def _raise_to_autoscalers(workloads: Sequence[Workload], autoscalers: Sequence[Manifest], bound: str) -> None:
    wanted = {(space, target): bounds[bound] for space, target, bounds in autoscaler_bounds(autoscalers)}
    for workload in workloads:
        workload.replicas = max(workload.replicas, wanted.get((workload.manifest.namespace, workload.ref), 0))


def _to_expand(workloads: Sequence[Workload], owned: Owned) -> Iterable[tuple[Workload, Sequence[Pod]]]:
    """Each workload that speaks for its pods, with those that exist."""
    deployments = {(w.manifest.namespace, w.ref) for w in workloads if w.manifest.kind == "Deployment"}
    running_crons = {
        (w.manifest.namespace, w.parent) for w in workloads if w.manifest.kind == "Job" and w.replicas
    }
    for workload in workloads:
        key = (workload.manifest.namespace, workload.ref)
        if (key[0], workload.parent) not in deployments and key not in running_crons:
            yield workload, owned.get(key, ())


def _fix_pods_of_named_nodes(workloads: Sequence[Workload], owned: Owned) -> None:
    for workload in workloads:
        spec = workload.template.get("spec")
        if isinstance(spec, dict) and spec.get("nodeName"):
            for pod in owned.get((workload.manifest.namespace, workload.ref), ()):
                pod.fixed = True


def _with_inferred(daemon_sets: list[DaemonSet], owned: Owned, table: NodeTable) -> list[DaemonSet]:
    given = {(each.cls.namespace, each.name) for each in daemon_sets}
    return daemon_sets + [
        infer_daemon_set(owner.name, pods, table)
        for (namespace, owner), pods in owned.items()
        if owner.kind == "DaemonSet" and pods and (namespace, owner.name) not in given
    ]


def _gaps(
    nodes: Sequence[Node], pods: Sequence[Pod], others: Sequence[Manifest], running: int, planned: int
) -> Iterable[str]:
    """Notes on what the input leaves out."""
    names = {node.name for node in nodes}
    if nodes and (stray := [pod for pod in pods if pod.node and pod.node not in names]):
        yield f"Pods on nodes that the input lacks: {len(stray)}, such as {stray[0].key} on {stray[0].node}"
    if closed := [node.name for node in nodes if not node.allocatable.get(PODS)]:
        yield f"Nodes that take no pod, having no allocatable `pods`: {len(closed)}, such as {closed[0]}"
    if unnamed := [node.name for node in nodes if HOSTNAME not in node.labels]:
        rules = (
            each for cls in {p.cls for p in pods} for each in (cls.affinity, cls.anti_affinity, cls.spread)
        )
        if any(rule.topology_key == HOSTNAME for each in rules for rule in each):
            yield f"Nodes without {HOSTNAME}, which pods' rules use: {len(unnamed)}, such as {unnamed[0]}"
    if running:
        yield f"Pods whose claim or volume the input lacks: {running}; each is held to its zone, if any"
    if planned:
        yield f"Pods whose volumes the input does not show: {planned}; these are taken to attach anywhere"
    yield from listing_notes(others)
    for manifest in others:
        if manifest.kind == "Kustomization" and manifest.group.startswith("kustomize.config"):
            yield f"{manifest.source} is not applied; for its effect, pipe `kustomize build` into packplan"

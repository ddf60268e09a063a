"""Workloads to the pods that their controllers would still create."""

import zlib
from collections.abc import Iterator, Sequence
from itertools import count, islice

from planner.cluster import labels as known
from planner.cluster.claims import claims_of, shown_claims
from planner.cluster.daemons import DaemonSet, daemon_tolerations
from planner.cluster.metadata import Owner
from planner.cluster.nodes import NodeTable
from planner.cluster.ownership import SPREADING_KINDS
from planner.cluster.pod_classes import ClassMaker, Origin, ParsedSpec, fingerprint, make_class
from planner.cluster.pods import Pod, PodClass
from planner.cluster.podspec import without_idle_fields
from planner.cluster.schema import validate
from planner.cluster.selectors import equal_to
from planner.cluster.storage import Claim, Storage
from planner.cluster.workloads import Template, Workload


class Expander:
    def __init__(self, maker: ClassMaker, storage: Storage, table: NodeTable, taken: set[str]) -> None:
        self._maker, self._storage, self._table, self.taken = maker, storage, table, taken
        self.daemon_sets: list[DaemonSet] = []
        self.with_unknown_volumes = 0

    def expand(self, workload: Workload, existing: Sequence[Pod]) -> list[Pod]:
        """The pods that `workload` lacks beside its `existing` ones."""
        is_daemon = workload.manifest.is_core and workload.manifest.kind == "DaemonSet"
        if not is_daemon and workload.replicas <= len(existing):
            return []
        manifest = workload.manifest
        template = validate(Template, workload.template, manifest.where, workload.path)
        parsed = self._parse(workload, template, is_daemon)
        labels = template.metadata.labels | _revision_labels(workload, existing)
        node = str(template.spec.get("nodeName") or "") or None
        if is_daemon:
            cls = self._class_of(workload, template, parsed, labels, ())
            return self._daemon_pods(DaemonSet(manifest.name, cls, node), existing)
        pods: list[Pod] = []
        classes: dict[object, PodClass] = {}
        for key, ordinal in islice(self._free_names(workload), workload.replicas - len(existing)):
            own_labels = _own_labels(workload, key, ordinal)
            claims = self._claims(workload, parsed, key)
            if (traits := (claims, *own_labels.values())) not in classes:
                classes[traits] = self._class_of(workload, template, parsed, labels | own_labels, claims)
            pods.append(Pod(key, classes[traits], node, fixed=node is not None))
        self.taken.update(pod.key for pod in pods)
        return pods

    def _parse(self, workload: Workload, template: Template, is_daemon: bool) -> ParsedSpec:
        namespace, spec = workload.manifest.namespace, without_idle_fields(template.spec)
        origin = Origin(workload.manifest.where, f"{workload.path}.spec")
        parsed = self._maker.parse(spec, namespace, origin)
        if is_daemon:
            spec["tolerations"] = (spec.get("tolerations") or []) + daemon_tolerations(
                parsed.spec.host_network
            )
            return self._maker.parse(spec, namespace, origin)
        return parsed

    def _class_of(
        self,
        workload: Workload,
        template: Template,
        parsed: ParsedSpec,
        labels: dict[str, str],
        claims: tuple[str, ...],
    ) -> PodClass:
        controller, selector = workload.ref, workload.selector or equal_to(template.metadata.labels)
        if known.TEMPLATE_HASH in labels and controller.kind != "ReplicaSet":
            controller = Owner("ReplicaSet", f"{controller.name}-{labels[known.TEMPLATE_HASH]}")
            selector += equal_to({known.TEMPLATE_HASH: labels[known.TEMPLATE_HASH]})
        elif controller.kind == "CronJob":
            controller = Owner("Job", controller.name)
        spreads = controller.kind in SPREADING_KINDS
        return make_class(
            parsed,
            template.metadata,
            labels,
            owner=str(workload.ref),
            controller=controller,
            controller_selector=selector if spreads else (),
            claims=claims,
            is_daemon=controller.kind == "DaemonSet" and workload.manifest.is_core,
        )

    def _daemon_pods(self, daemon_set: DaemonSet, existing: Sequence[Pod]) -> list[Pod]:
        self.daemon_sets.append(daemon_set)
        served = {pod.node or pod.only_node for pod in existing}
        names = [node.name for node in self._table.where(daemon_set.eligible(self._table))]
        pods = [daemon_set.pod_on(name) for name in names if name not in served]
        for pod in pods:
            while pod.key in self.taken:
                pod.key += "-x"
            self.taken.add(pod.key)
        return pods

    def _free_names(self, workload: Workload) -> Iterator[tuple[str, int]]:
        manifest = workload.manifest
        stem = "-".join(filter(None, (f"{manifest.namespace}/{manifest.name}", workload.role)))
        for ordinal in count(workload.first_ordinal):
            if (key := f"{stem}-{ordinal}") not in self.taken:
                yield key, ordinal

    def _claims(self, workload: Workload, parsed: ParsedSpec, pod: str) -> tuple[str, ...]:
        if not parsed.spec.volumes and not workload.claim_templates:
            return ()
        where, (namespace, name) = workload.manifest.where, pod.split("/", 1)
        keys = claims_of(parsed.spec, pod, self._storage, where)
        for number, template in enumerate(workload.claim_templates):
            claim = validate(Claim, template, where, f"spec.volumeClaimTemplates[{number}]")
            keys.append(f"{namespace}/{(template.get('metadata') or {}).get('name')}-{name}")
            self._storage.claims.setdefault(keys[-1], claim)
        shown = shown_claims(keys, self._storage, running=False)
        self.with_unknown_volumes += len(shown) < len(keys)
        return shown


def _revision_labels(workload: Workload, existing: Sequence[Pod]) -> dict[str, str]:
    manifest = workload.manifest
    if manifest.is_core and manifest.kind in ("Job", "CronJob"):
        uid = f"{manifest.namespace}-{manifest.name}"
        own = {"job-name": manifest.name, "controller-uid": uid}
        return own | {f"batch.kubernetes.io/{key}": value for key, value in own.items()}
    if manifest.kind in ("ReplicaSet", "ReplicationController"):
        return {}
    key = known.REVISION_HASH if manifest.kind in ("StatefulSet", "DaemonSet") else known.TEMPLATE_HASH
    newest = max(existing, key=lambda pod: pod.created, default=None)
    if newest is not None:
        return {key: newest.cls.labels[key]} if key in newest.cls.labels else {}
    identity = fingerprint((manifest.title, workload.path), manifest.where)
    return {key: f"{zlib.crc32(identity):08x}"}


def _own_labels(workload: Workload, key: str, ordinal: int) -> dict[str, str]:
    if workload.manifest.kind == "StatefulSet":
        name = key.partition("/")[2]
        return {"statefulset.kubernetes.io/pod-name": name, "apps.kubernetes.io/pod-index": str(ordinal)}
    return {"batch.kubernetes.io/job-completion-index": str(ordinal)} if workload.indexed else {}

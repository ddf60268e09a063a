"""Edits to the manifests of a cluster. Scenarios share the originals, so these stay as they are."""

import json
from collections.abc import Iterable
from dataclasses import replace
from itertools import count
from typing import Any

from planner.cluster import Cluster, Pod
from planner.cluster.manifests import Manifest, Object
from planner.cluster.podspec import REQUIRED
from planner.cluster.workloads import WORKLOAD_KINDS, read_workload

_Key = tuple[str, str, str, str]


def _key(manifest: Manifest) -> _Key:
    return manifest.kind, manifest.group, manifest.namespace, manifest.name


def _copy(manifest: Manifest) -> Manifest:
    """Through JSON, which unlike a deep copy also separates the parts that YAML aliases share."""
    return replace(manifest, body=json.loads(json.dumps(manifest.body, default=str)))


class Draft:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self._originals = {_key(manifest): manifest for manifest in cluster.manifests}
        self._current = dict(self._originals)
        self._numbers = count(1)

    @property
    def manifests(self) -> list[Manifest]:
        return list(self._current.values())

    def original(self, kind: str, name: str, namespace: str = "", group: str = "") -> Manifest | None:
        return self._originals.get((kind, group, namespace, name))

    def object_of(self, pod: Pod) -> Manifest | None:
        """None for a pod that its controller has still to make."""
        return self.original("Pod", pod.name, pod.cls.namespace)

    def edit(self, manifest: Manifest) -> Object:
        """The body to change. Changing one that was dropped has no effect."""
        key = _key(manifest)
        if key not in self._current:
            return _copy(manifest).body
        if self._current[key] is manifest:
            self._current[key] = _copy(manifest)
        return self._current[key].body

    def drop(self, manifest: Manifest | None) -> None:
        if manifest:
            self._current.pop(_key(manifest), None)

    def add(self, manifest: Manifest) -> None:
        self._current[_key(manifest)] = manifest

    def add_like(self, manifest: Manifest, name: str | None = None) -> Manifest:
        """A copy, as it stands now, under a new name."""
        twin = _copy(self._current.get(_key(manifest), manifest))
        twin.name = name or f"{manifest.name}-new{next(self._numbers)}"
        while _key(twin) in self._originals:
            twin.name += "x"
        twin.body["metadata"] |= {"name": twin.name, "creationTimestamp": None, "deletionTimestamp": None}
        self.add(twin)
        return twin

    def drop_pod(self, pod: Pod) -> None:
        self.drop(self.object_of(pod))
        self.drop(self.original("Binding", pod.name, pod.cls.namespace))

    def requeue(self, pod: Pod) -> None:
        """Make it Pending again, as its replacement would be."""
        if pod.cls.terminating:
            self.drop_pod(pod)
            return
        self.drop(self.original("Binding", pod.name, pod.cls.namespace))
        if pod.node and (manifest := self.object_of(pod)):
            body = self.edit(manifest)
            unbind(body, pod.node if pod.cls.is_daemon or pod.fixed else None)
            # The loader holds a pod to the zone of a volume that the input lacks only while it is bound.
            keep_claims(body, {claim.partition("/")[2] for claim in pod.cls.claims})
            zone = {each.key: each.values[0] for each in pod.cls.volume_zone}
            body["spec"]["nodeSelector"] = (body["spec"].get("nodeSelector") or {}) | zone

    def drop_nodes(self, names: set[str]) -> None:
        """Their pods queue again, but for those that exist only for their node."""
        for name in names:
            self.drop(self.original("Node", name))
        for pod in self.cluster.pods:
            if (pod.node or pod.only_node) in names:
                (self.drop_pod if pod.cls.is_overhead else self.requeue)(pod)
        if any(pod.fixed and pod.node in names for pod in self.cluster.pods):
            self._unbind_templates(names)

    def _unbind_templates(self, nodes: set[str]) -> None:
        """Pods whose template names a lost node would otherwise pass for running there."""
        for manifest in self.cluster.manifests:
            if manifest.is_core and manifest.kind in WORKLOAD_KINDS and manifest.kind != "DaemonSet":
                workload = read_workload(manifest)
                if (node := (workload.template.get("spec") or {}).get("nodeName")) in nodes:
                    unbind(trail(self.edit(manifest), workload.path)[-1], node)


def trail(body: Object, path: str) -> list[Any]:
    """The values from `body` down to the one at a path such as spec.groups[0].template."""
    values: list[Any] = [body]
    for step in path.replace("[", ".").replace("]", "").split("."):
        values.append(values[-1][int(step) if isinstance(values[-1], list) else step])
    return values


def unbind(pod: Object, only_node: str | None = None) -> None:
    """`only_node` is the one node that it may go to, stated as the DaemonSet controller does."""
    pod.pop("status", None)
    spec = pod["spec"]
    spec.pop("nodeName", None)
    if only_node:
        term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [only_node]}]}
        affinity = spec["affinity"] = spec.get("affinity") or {}
        affinity["nodeAffinity"] = (affinity.get("nodeAffinity") or {}) | {
            REQUIRED: {"nodeSelectorTerms": [term]}
        }


def keep_claims(pod: Object, names: Iterable[str]) -> None:
    """Take out the volumes of all other claims."""
    kept = {None, *names}
    pod["spec"]["volumes"] = [
        volume
        for volume in pod["spec"].get("volumes") or ()
        if (volume.get("persistentVolumeClaim") or {}).get("claimName") in kept
    ]

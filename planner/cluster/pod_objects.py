"""Pod objects to pods. This runs once for each pod of a dump, so it leaves all that it can to their class."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

from planner.cluster import labels as known
from planner.cluster.claims import claims_of, shown_claims
from planner.cluster.errors import InputError
from planner.cluster.homes import HOMES
from planner.cluster.manifests import Manifest, Object
from planner.cluster.metadata import Metadata, Owner, WithMetadata
from planner.cluster.nodes import Node
from planner.cluster.ownership import Ownership
from planner.cluster.pod_classes import ClassMaker, Origin, Resize, fingerprint, make_class
from planner.cluster.pods import Pod, PodClass
from planner.cluster.podspec import REQUIRED, PodSpec, without_idle_fields
from planner.cluster.schema import validate
from planner.cluster.selectors import equal_to
from planner.cluster.storage import Storage

_NOTHING: Object = {}
_CLASS_ANNOTATIONS = (*known.EVICTION_ANNOTATIONS, known.MIRROR)


class _PodObject(WithMetadata):
    misplaced: ClassVar = HOMES
    spec: dict[str, Any]
    status: dict[str, Any] | None = None


class PodReader:
    def __init__(
        self, maker: ClassMaker, ownership: Ownership, storage: Storage, nodes: Mapping[str, Node]
    ) -> None:
        self._maker, self._ownership, self._storage, self._nodes = maker, ownership, storage, nodes
        self._input_has_claims = bool(storage.claims)
        self._classes: dict[bytes, tuple[PodClass, PodSpec, list[list[Pod]]]] = {}
        self._with_claims: dict[object, PodClass] = {}
        # (namespace, owner) -> its live pods
        self.owned: dict[tuple[str, Owner], list[Pod]] = defaultdict(list)
        self.with_unknown_volumes = 0

    def read(self, manifest: Manifest, binding: str | None) -> Pod | None:
        """None for a pod that has finished, or was deleted before it was bound."""
        try:
            return self._read(manifest, binding)
        except (AttributeError, TypeError, KeyError):
            pod = validate(_PodObject, manifest.body, manifest.where)
            validate(PodSpec, pod.spec, manifest.where, "spec")
            raise InputError(f"{manifest.where}: status: not as Kubernetes writes it") from None

    def _read(self, manifest: Manifest, binding: str | None) -> Pod | None:
        body = manifest.body
        metadata, spec, status = body["metadata"], body["spec"], body.get("status") or _NOTHING
        node = spec.get("nodeName") or binding
        terminating = bool(metadata.get("deletionTimestamp"))
        if status.get("phase") in ("Succeeded", "Failed") or (terminating and not node):
            return None
        slim = without_idle_fields(spec)
        owners = metadata.get("ownerReferences")
        only_node = _take_node_pin(slim) if owners and owners[0].get("kind") == "DaemonSet" else None
        annotations = metadata.get("annotations")
        stored = "uid" in metadata or "resourceVersion" in metadata
        resize = _resize(status) if "containerStatuses" in status else None
        traits = (
            [annotations.get(key) for key in _CLASS_ANNOTATIONS] if annotations else None,
            [manifest.namespace, metadata.get("labels"), owners, slim, stored, terminating, resize],
            len(metadata) + len(body),  # so that a misspelt key in one replica is still seen
        )
        key = fingerprint(traits, manifest.source)
        if (found := self._classes.get(key)) is None:
            found = self._classes[key] = self._make(manifest, slim, stored, resize)
        cls, parsed_spec, families = found
        pod = Pod(f"{manifest.namespace}/{manifest.name}", cls, str(node) if node else None, only_node)
        if created := metadata.get("creationTimestamp"):
            pod.created = str(created)
        if status:
            pod.nominated = str(status.get("nominatedNodeName") or "") or None
            pod.started = str(status.get("startTime") or "")
        if cls.is_daemon and not only_node:
            pod.only_node = pod.node
        if cls.volumes:
            self._add_claims(pod, parsed_spec, stored, manifest.where)
        # A StatefulSet replaces a pod under the same name, so only once it is gone.
        if not terminating or cls.keeps_its_name:
            for family in families:
                family.append(pod)
        return pod

    def _make(
        self, manifest: Manifest, slim: Object, stored: bool, resize: Resize | None
    ) -> tuple[PodClass, PodSpec, list[list[Pod]]]:
        where, namespace = manifest.where, manifest.namespace
        metadata: Metadata = validate(_PodObject, manifest.body, where).metadata
        parsed = self._maker.parse(slim, namespace, Origin(where, "spec"), stored, resize)
        controller, labels = metadata.controller, metadata.labels
        is_mirror = known.MIRROR in metadata.annotations or (
            controller is not None and controller.kind == "Node"
        )
        adopter = (
            None
            if controller or is_mirror or stored
            else self._ownership.adopter(namespace, labels, parsed.fields["images"])
        )
        chain = self._ownership.chain(namespace, controller or adopter, labels)
        cls = make_class(
            parsed,
            metadata,
            labels,
            owner=str(chain[-1]) if chain else None,
            controller=controller or adopter,
            controller_selector=self._ownership.spreading_selector(namespace, controller, labels),
            is_daemon=bool(chain) and chain[0].kind == "DaemonSet",
            is_mirror=is_mirror,
            terminating=bool(metadata.deletion_timestamp),
        )
        return cls, parsed.spec, [self.owned[namespace, owner] for owner in chain]

    def _add_claims(self, pod: Pod, spec: PodSpec, stored: bool, where: str) -> None:
        named = claims_of(spec, pod.key, self._storage, where)
        if not named:
            return
        claims, zone = tuple(named), {}
        if pod.node or (stored and not self._input_has_claims):
            claims = shown_claims(named, self._storage, running=bool(pod.node))
        if len(claims) < len(named):
            self.with_unknown_volumes += 1
            labels = self._nodes[pod.node].labels if pod.node and pod.node in self._nodes else {}
            zone = next(({key: labels[key]} for key in (known.ZONE, known.BETA_ZONE) if key in labels), {})
        key = (pod.cls, claims, equal_to(zone))
        if key not in self._with_claims:
            self._with_claims[key] = replace(pod.cls, claims=claims, volume_zone=key[2])
        pod.cls = self._with_claims[key]


def _take_node_pin(spec: Object) -> str | None:
    """Remove the affinity by which a DaemonSet sends its pod to one node, so that its pods are one class."""
    match spec.get("affinity"):
        case {"nodeAffinity": dict(node_affinity)}:
            match node_affinity.get(REQUIRED):
                case {"nodeSelectorTerms": [{"matchFields": [{"operator": "In", "values": [node]}]}]}:
                    spec["affinity"] = spec["affinity"] | {"nodeAffinity": node_affinity | {REQUIRED: None}}
                    return str(node)
    return None


def _resize(status: Object) -> Resize | None:
    resize: dict[str, Any] = {
        each["name"]: [each["resources"].get("requests") or {}, each.get("allocatedResources") or {}]
        for field in ("containerStatuses", "initContainerStatuses")
        for each in status.get(field) or ()
        if each.get("resources") is not None
    }
    if resize:
        resize[""] = any(
            each.get("type") == "PodResizePending" and each.get("reason") == "Infeasible"
            for each in status.get("conditions") or ()
        )
    return resize or None

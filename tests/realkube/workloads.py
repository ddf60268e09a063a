"""Turns manifests, or the dump of a running cluster, into workloads that the real controllers can run."""

import copy
from collections import defaultdict
from dataclasses import dataclass
from random import Random

from tests.realkube.control_plane import Obj, is_finished, key, namespace
from tests.realkube.pod_copies import replacement_spec
from tests.realkube.pod_view import WORKLOAD, is_terminating, node_of

CONTROLLED_KINDS = ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet")
TEMPLATE_HASH = "pod-template-hash"
STAND_IN = "packplan.test/stand-in"
# Controllers put these on pods, so they do not belong in a template.
CONTROLLER_LABELS = (
    TEMPLATE_HASH,
    "controller-revision-hash",
    "pod-template-generation",
    "statefulset.kubernetes.io/pod-name",
    "apps.kubernetes.io/pod-index",
)


@dataclass(eq=False)
class Workload:
    """`name` is "namespace/Kind/name", and `bound_pods` are the pods that `controller` is to adopt."""

    name: str
    controller: Obj
    bound_pods: list[Obj]
    # A StatefulSet's own strategy, which `controller` lacks until it is rolled out.
    update_strategy: Obj | None = None

    @property
    def kind(self) -> str:
        return self.controller["kind"]


def owner_of(obj: Obj) -> Obj | None:
    references = obj["metadata"].get("ownerReferences") or []
    return next((reference for reference in references if reference.get("controller")), None)


def belongs_to_node(pod: Obj) -> bool:
    """Return whether this is a DaemonSet's pod or a static pod, which never moves to another node."""
    owner = owner_of(pod)
    return owner is not None and owner["kind"] in ("DaemonSet", "Node")


def movable_pods(pods: list[Obj], node_names: list[str], rng: Random) -> list[Obj]:
    """Return the pods that need another node when these nodes go, in a shuffled order."""
    movable = [pod for pod in pods if node_of(pod) in node_names and not belongs_to_node(pod)]
    return rng.sample(sorted(movable, key=key), len(movable))


def find_workloads(objects: list[Obj]) -> tuple[list[Workload], list[Obj]]:
    """Return the workloads, and the pods that belong to a node but to none of the workloads.

    Pods that none of the running controllers would replace, such as a Job's, get a ReplicaSet each.
    """
    by_name = {_name_of(obj): obj for obj in objects}
    pods_of = defaultdict(list)
    for obj in objects:
        if obj["kind"] == "Pod" and not is_finished(obj) and not is_terminating(obj):
            pods_of[_workload_name(obj, by_name)].append(copy.deepcopy(obj))

    workloads = [
        _workload(name, copy.deepcopy(obj), pods_of.pop(name, []))
        for name, obj in by_name.items()
        if obj["kind"] in CONTROLLED_KINDS and _workload_name(obj, by_name) == name
    ]
    node_pods = []
    for name, pods in pods_of.items():
        for pod in pods:
            if not belongs_to_node(pod):
                workloads.append(_workload(name, _stand_in(pod, len(workloads)), [pod]))
            elif node_of(pod):
                node_pods.append(pod)
    return workloads, node_pods


def _name_of(obj: Obj) -> str:
    return f"{namespace(obj)}/{obj['kind']}/{obj['metadata']['name']}"


def _workload_name(obj: Obj, by_name: dict[str, Obj]) -> str:
    """Follow the owners up to a Deployment, a StatefulSet, a DaemonSet, or the last owner that is known."""
    owner = owner_of(obj)
    if owner is None or obj["kind"] in ("Deployment", "StatefulSet", "DaemonSet"):
        return _name_of(obj)
    name = f"{namespace(obj)}/{owner['kind']}/{owner['name']}"
    if name in by_name:
        return _workload_name(by_name[name], by_name)
    template_hash = (obj["metadata"].get("labels") or {}).get(TEMPLATE_HASH)
    if owner["kind"] == "ReplicaSet" and template_hash:
        return f"{namespace(obj)}/Deployment/{owner['name'].removesuffix(f'-{template_hash}')}"
    return name


def _stand_in(pod: Obj, number: int) -> Obj:
    """Label the pod, and return a ReplicaSet of one that selects it alone."""
    selector = {STAND_IN: str(number)}
    pod["metadata"]["labels"] = (pod["metadata"].get("labels") or {}) | selector
    return {
        "apiVersion": "apps/v1",
        "kind": "ReplicaSet",
        "metadata": {"name": f"stand-in-{number}", "namespace": namespace(pod)},
        "spec": {"selector": {"matchLabels": selector}, "template": {"metadata": {}, "spec": {}}},
    }


def _workload(name: str, controller: Obj, pods: list[Obj]) -> Workload:
    workload = Workload(name, controller, [pod for pod in pods if node_of(pod)])
    controller["metadata"].pop("ownerReferences", None)
    spec = controller["spec"]
    for delay in ("minReadySeconds", "paused"):
        spec.pop(delay, None)
    if pods:
        _copy_into_template(pods[0], controller)
    for obj in (spec["template"], *workload.bound_pods):
        obj["metadata"]["annotations"] = (obj["metadata"].get("annotations") or {}) | {WORKLOAD: name}

    if workload.kind != "DaemonSet" and spec.get("replicas") is None:
        spec["replicas"] = len(pods) or 1
    if workload.kind == "StatefulSet":
        workload.update_strategy = spec.get("updateStrategy") or {}
    if workload.kind in ("StatefulSet", "DaemonSet"):
        # The revision hashes of a dump's pods match no revision here, which would start a rollout.
        spec["updateStrategy"] = {"type": "OnDelete"}
    return workload


def _copy_into_template(pod: Obj, controller: Obj) -> None:
    """Give the template what webhooks have added to its pod, since no webhook runs here."""
    template = controller["spec"]["template"]
    spec = replacement_spec(pod) | {"restartPolicy": "Always"}
    spec.pop("activeDeadlineSeconds", None)
    # In a pod, these fields may be narrowed to its own revision or, for a DaemonSet, to its own node.
    if controller["kind"] == "DaemonSet":
        spec.pop("affinity", None)
    for field in ("affinity", "topologySpreadConstraints"):
        if field in template["spec"]:
            spec[field] = template["spec"][field]
    template["spec"] = spec
    labels = pod["metadata"].get("labels") or {}
    pod_labels = {name: value for name, value in labels.items() if name not in CONTROLLER_LABELS}
    template["metadata"]["labels"] = pod_labels | (template["metadata"].get("labels") or {})

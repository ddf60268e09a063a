"""Creates a trial's objects on the control plane, so that the controllers adopt the bound pods."""

import copy

from tests.realkube.control_plane import ControlPlane, Obj
from tests.realkube.pod_copies import bound_copy
from tests.realkube.pod_view import uid
from tests.realkube.workloads import TEMPLATE_HASH, Workload

# These kinds are loaded as they are. Autoscalers, CronJobs and disruption budgets play no part in a trial.
SUPPORTING_KINDS = (
    "Namespace", "PriorityClass", "RuntimeClass", "LimitRange", "StorageClass", "CSIDriver", "CSINode",
    "PersistentVolume", "PersistentVolumeClaim",
)  # fmt: skip


def load_supporting_objects(plane: ControlPlane, objects: list[Obj], added_nodes: list[Obj]) -> None:
    """Create everything that bears on scheduling other than nodes, workloads and pods."""
    supporting = [obj for obj in objects if obj["kind"] in SUPPORTING_KINDS]
    for obj in objects:
        if obj["kind"] == "Service" and obj["spec"].get("selector"):
            # The scheduler reads only the selector, and a dump's addresses are not in this cluster's range.
            supporting.append({**obj, "spec": {"selector": obj["spec"]["selector"], "clusterIP": "None"}})
    csi_nodes = [obj for obj in objects if obj["kind"] == "CSINode"]
    if csi_nodes:
        supporting += [
            {**csi_nodes[0], "metadata": {"name": node["metadata"]["name"]}} for node in added_nodes
        ]
    plane.load(supporting)


def create_with_pods(plane: ControlPlane, workload: Workload) -> None:
    """Create the workload and its bound pods. No controller may run yet, or it would add pods of its own."""
    owner = plane.create(workload.controller)
    labels = {}
    if workload.kind == "Deployment":
        # All pods join one ReplicaSet, even if the dump was taken during a rollout.
        labels = {TEMPLATE_HASH: workload.bound_pods[0]["metadata"]["labels"].get(TEMPLATE_HASH, "adopted")}
        owner = plane.create(_replica_set(owner, labels[TEMPLATE_HASH]))
    for pod in workload.bound_pods:
        metadata = pod["metadata"] | {
            "labels": pod["metadata"]["labels"] | labels,
            "ownerReferences": [_reference_to(owner)],
        }
        plane.create(bound_copy(pod) | {"metadata": metadata})


def _replica_set(deployment: Obj, template_hash: str) -> Obj:
    """Return a ReplicaSet that the Deployment takes for its current one, because their templates match."""
    spec = {field: copy.deepcopy(deployment["spec"][field]) for field in ("replicas", "selector", "template")}
    spec["selector"].setdefault("matchLabels", {})[TEMPLATE_HASH] = template_hash
    spec["template"]["metadata"]["labels"][TEMPLATE_HASH] = template_hash
    metadata = {
        "name": f"{deployment['metadata']['name']}-{template_hash}",
        "namespace": deployment["metadata"]["namespace"],
        "labels": spec["template"]["metadata"]["labels"],
        "ownerReferences": [_reference_to(deployment)],
    }
    return {"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": metadata, "spec": spec}


def _reference_to(owner: Obj) -> Obj:
    return {
        "apiVersion": owner["apiVersion"],
        "kind": owner["kind"],
        "name": owner["metadata"]["name"],
        "uid": uid(owner),
        "controller": True,
    }

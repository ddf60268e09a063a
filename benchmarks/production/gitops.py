"""The manifests that a GitOps repository would hold for the cluster."""

import copy

from benchmarks.cases import Obj

# Controllers and the cloud provider make these, so nobody commits them.
GENERATED_KINDS = ("Node", "CSINode", "Pod", "ReplicaSet", "Job", "PersistentVolume", "PersistentVolumeClaim")


def gitops_files(objects: list[Obj]) -> dict[str, list[Obj]]:
    """Return the manifests of each namespace, with the cluster-scoped ones under "cluster"."""
    autoscaled = {
        (obj["metadata"]["namespace"], obj["spec"]["scaleTargetRef"]["name"])
        for obj in objects
        if obj["kind"] == "HorizontalPodAutoscaler"
    }
    files: dict[str, list[Obj]] = {}
    for obj in objects:
        if obj["kind"] in GENERATED_KINDS:
            continue
        manifest = _without_server_fields(obj)
        namespace = obj["metadata"].get("namespace", "cluster")
        if obj["kind"] == "Deployment" and (namespace, obj["metadata"]["name"]) in autoscaled:
            del manifest["spec"]["replicas"]
        files.setdefault(namespace, []).append(manifest)
    return files


def _without_server_fields(obj: Obj) -> Obj:
    manifest = copy.deepcopy(obj)
    manifest.pop("status", None)
    manifest["metadata"] = {
        field: value
        for field, value in manifest["metadata"].items()
        if field in ("name", "namespace", "labels")
    }
    return manifest

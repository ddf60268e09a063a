"""The PriorityClasses, the StorageClass and the Namespaces."""

from benchmarks.production.dump import Dump
from benchmarks.production.nodes import EBS_DRIVER

PRIORITIES = {
    "system-node-critical": 2000001000,
    "system-cluster-critical": 2000000000,
    "business-critical": 100000,
    "batch-low": -10,
}
STORAGE_CLASS = "gp3"
MESH_NAMESPACES = ("checkout", "catalog", "search", "payments", "identity", "growth", "logistics")
SERVICE_NAMESPACES = (*MESH_NAMESPACES, "data")
PLATFORM_NAMESPACES = ("kube-system", "monitoring", "logging", "istio-system", "argocd")


def team_of(namespace: str) -> str:
    return "platform" if namespace in PLATFORM_NAMESPACES else namespace


def add_cluster_scoped_objects(dump: Dump) -> None:
    for name in ("business-critical", "batch-low"):
        dump.add("PriorityClass", name, value=PRIORITIES[name], preemptionPolicy="PreemptLowerPriority")
    dump.add(
        "StorageClass",
        STORAGE_CLASS,
        annotations={"storageclass.kubernetes.io/is-default-class": "true"},
        provisioner=EBS_DRIVER,
        volumeBindingMode="WaitForFirstConsumer",
        reclaimPolicy="Delete",
        parameters={"type": "gp3"},
    )
    for name in (*SERVICE_NAMESPACES, "ml", *PLATFORM_NAMESPACES):
        labels = {"kubernetes.io/metadata.name": name, "team": team_of(name)}
        if name in MESH_NAMESPACES:
            labels["istio-injection"] = "enabled"
        dump.add("Namespace", name, labels=labels, status={"phase": "Active"})

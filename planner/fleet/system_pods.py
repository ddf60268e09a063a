"""The pods that a new cluster runs before its user adds any, at about their usual requests."""

from typing import Any, NamedTuple

from planner.cluster import Cluster
from planner.fleet.machines import Provider

SYSTEM_NAMESPACE = "kube-system"
SYSTEM_LABEL = "packplan/assumed"
EACH_NODE = 0


class SystemPod(NamedTuple):
    name: str
    replicas: int
    millicores: int
    mebibytes: int


# Where a pod requests no memory, the figure is an allowance for what it uses.
SYSTEM_PODS: dict[Provider, tuple[SystemPod, ...]] = {
    "aws": (
        SystemPod("aws-node", EACH_NODE, 50, 100),
        SystemPod("kube-proxy", EACH_NODE, 100, 50),
        SystemPod("coredns", 2, 100, 70),
    ),
    "gcp": (
        SystemPod("fluentbit-gke", EACH_NODE, 105, 230),
        SystemPod("gke-metrics-agent", EACH_NODE, 20, 130),
        SystemPod("kube-proxy", EACH_NODE, 100, 50),
        SystemPod("pdcsi-node", EACH_NODE, 15, 30),
        SystemPod("kube-dns", 2, 270, 155),
        SystemPod("konnectivity-agent", 2, 15, 60),
        SystemPod("metrics-server", 1, 50, 110),
    ),
    "azure": (
        SystemPod("azure-ip-masq-agent", EACH_NODE, 100, 50),
        SystemPod("cloud-node-manager", EACH_NODE, 50, 50),
        SystemPod("csi-azuredisk-node", EACH_NODE, 30, 60),
        SystemPod("csi-azurefile-node", EACH_NODE, 30, 60),
        SystemPod("kube-proxy", EACH_NODE, 100, 50),
        SystemPod("coredns", 2, 100, 70),
        SystemPod("konnectivity-agent", 2, 20, 20),
        SystemPod("metrics-server", 2, 160, 140),
    ),
}
_TELLTALES = ("kube-proxy", "aws-node", "coredns", "kube-dns", "dns-default")


def has_system_pods(cluster: Cluster) -> bool:
    """Whether the input covers the system namespace; a chart that installs there does not."""
    for pod in cluster.pods:
        if pod.cls.namespace.startswith((SYSTEM_NAMESPACE, "openshift-")) and (
            pod.name.startswith(_TELLTALES) or (pod.node and pod.cls.is_overhead)
        ):
            return True
    return any(each.name.startswith(_TELLTALES) for each in cluster.daemon_sets)


def system_workloads(provider: Provider) -> list[dict[str, Any]]:
    return [_workload(pod) for pod in SYSTEM_PODS[provider]]


def _workload(pod: SystemPod) -> dict[str, Any]:
    labels = {SYSTEM_LABEL: pod.name}
    requests = {"cpu": f"{pod.millicores}m", "memory": f"{pod.mebibytes}Mi"}
    tolerated = {} if pod.replicas == EACH_NODE else {"key": "CriticalAddonsOnly"}
    spec = {
        "containers": [{"name": pod.name, "resources": {"requests": requests}}],
        "tolerations": [{"operator": "Exists", **tolerated}],
    }
    return {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet" if pod.replicas == EACH_NODE else "Deployment",
        "metadata": {"name": f"assumed-{pod.name}", "namespace": SYSTEM_NAMESPACE},
        "spec": {
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": spec},
            **({"replicas": pod.replicas} if pod.replicas else {}),
        },
    }

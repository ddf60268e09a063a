"""Pods as admission, the Istio webhook and the kubelet leave them."""

import json
from typing import Literal

from benchmarks.cases import Obj
from benchmarks.production.cluster_scoped import PRIORITIES
from benchmarks.production.dump import Dump
from benchmarks.production.identifiers import name_suffix, timestamp
from benchmarks.production.metrics import draw_pod_metrics
from benchmarks.production.nodes import Node
from benchmarks.production.templates import pod_template
from benchmarks.production.workload import SIDECAR_REQUESTS, Workload

MeshEmptyDir = Literal["disk", "memory"]


class PodFactory:
    """Adds Pods to the dump, and collects the PodMetrics of those that run."""

    def __init__(self, dump: Dump, mesh_empty_dir: MeshEmptyDir) -> None:
        self.metrics: list[Obj] = []
        self._dump = dump
        self._names: set[tuple[str, str]] = set()
        self._mesh_empty_dir = mesh_empty_dir

    def add(
        self,
        workload: Workload,
        owner: Obj,
        node: Node | None,
        controller_labels: dict[str, str],
        name: str | None = None,
        claim: str | None = None,
        phase: str = "Running",
    ) -> None:
        """Add a Pod, which is Pending if it has no node. Its name is generated unless one is given."""
        rng = self._dump.rng
        name = name or f"{owner['metadata']['name']}-{name_suffix(rng, 5)}"
        # Thousands of pods of one owner can draw the same suffix, which an API server would refuse.
        while (workload.namespace, name) in self._names:
            name += "x"
        self._names.add((workload.namespace, name))
        template = pod_template(workload)
        spec = template["spec"]
        labels = template["metadata"]["labels"] | controller_labels
        annotations = template["metadata"].get("annotations", {})

        token = {"serviceAccountToken": {"path": "token", "expirationSeconds": 3607}}
        token_volume = {"name": f"kube-api-access-{name_suffix(rng, 5)}", "projected": {"sources": [token]}}
        spec.setdefault("volumes", []).append(token_volume)
        spec["serviceAccountName"] = "default"
        spec["priority"] = PRIORITIES[workload.priority_class] if workload.priority_class else 0
        spec["preemptionPolicy"] = "PreemptLowerPriority"
        if claim:
            spec["volumes"].append({"name": "data", "persistentVolumeClaim": {"claimName": claim}})
            spec["hostname"] = name
            spec["subdomain"] = workload.name
        if workload.in_mesh:
            self._inject_sidecar(spec, labels, annotations)
        if workload.kind == "DaemonSet" and node:
            spec["affinity"] = _affinity_to(node)
        else:
            spec["tolerations"] = spec.get("tolerations", []) + _default_tolerations()

        status: Obj = {
            "phase": phase if node else "Pending",
            "qosClass": "Burstable" if any(workload.pod_requests) else "BestEffort",
        }
        if node:
            spec["nodeName"] = node.name
            status["hostIP"] = node.address
            status["startTime"] = timestamp(rng)
            status["conditions"] = [
                {"type": "Ready", "status": str(phase == "Running")},
                {"type": "PodScheduled", "status": "True"},
            ]
        self._dump.add("Pod", name, workload.namespace, labels, owner, annotations, spec=spec, status=status)
        if status["phase"] == "Running":
            self.metrics.append(draw_pod_metrics(rng, workload, name, labels))

    def _inject_sidecar(self, spec: Obj, labels: dict[str, str], annotations: dict[str, str]) -> None:
        spec["initContainers"] = [_istio_container("istio-init")]
        spec["containers"].append(_istio_container("istio-proxy"))
        for name in ("workload-socket", "credential-socket", "workload-certs", "istio-data"):
            empty_dir = {} if self._mesh_empty_dir == "disk" else {"medium": "Memory"}
            spec["volumes"].append({"name": name, "emptyDir": empty_dir})
        spec["volumes"].append({"name": "istio-envoy", "emptyDir": {"medium": "Memory"}})
        labels["security.istio.io/tlsMode"] = "istio"
        injected = {
            "initContainers": ["istio-init"],
            "containers": ["istio-proxy"],
            "volumes": [
                "workload-socket",
                "credential-socket",
                "workload-certs",
                "istio-envoy",
                "istio-data",
            ],
        }
        annotations["sidecar.istio.io/status"] = json.dumps(injected)


def _istio_container(name: str) -> Obj:
    resources = {
        "requests": {"cpu": f"{SIDECAR_REQUESTS.millicores}m", "memory": f"{SIDECAR_REQUESTS.mebibytes}Mi"},
        "limits": {"cpu": "2", "memory": "1Gi"},
    }
    return {"name": name, "image": "images.example/istio/proxyv2:1.27.1", "resources": resources}


def _affinity_to(node: Node) -> Obj:
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node.name]}]}
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}


def _default_tolerations() -> list[Obj]:
    return [
        {"key": taint, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
        for taint in ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
    ]

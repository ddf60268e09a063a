"""Benchmark cases as Kubernetes objects.

openb     Alibaba's 2023 GPU cluster: 1,523 nodes and the 5,193 pods that ran, or all 8,152 with priorities
dlrm      the CPU-only part of Alibaba's 2025 inference trace, as Deployments
services  synthetic microservices with anti-affinity and zone spread, on an optional mixed fleet
vbp       a vector bin packing instance, each dimension an extended resource

A shared GPU counts as a whole one, as it does for the stock scheduler.
"""

import csv
import os
import random
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Obj = dict[str, Any]
HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
ZONES = ["us-east-1a", "us-east-1b", "us-east-1c"]
# name, allocatable CPU, allocatable memory, pods
FLEET = [("m6i.2xlarge", "7910m", "29317Mi", 58), ("c6i.4xlarge", "15890m", "27381Mi", 110),
         ("r6i.2xlarge", "7910m", "59627Mi", 58), ("m6i.4xlarge", "15890m", "57691Mi", 110)]  # fmt: skip


def data_folder() -> Path:
    if "PACKPLAN_DATA" not in os.environ:
        raise SystemExit("set PACKPLAN_DATA to the folder of public data; see docs/benchmarks.md")
    return Path(os.environ["PACKPLAN_DATA"])


def rows(path: str) -> list[dict[str, str]]:
    with (data_folder() / path).open(newline="") as file:
        return list(csv.DictReader(file))


def node(name: str, allocatable: dict[str, str], labels: dict[str, str]) -> Obj:
    labels = {HOST: name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64", **labels}
    return {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels},
            "status": {"capacity": allocatable, "allocatable": allocatable}}  # fmt: skip


def pod_spec(requests: dict[str, str], **more: Any) -> Obj:
    limits = {name: amount for name, amount in requests.items() if "/" in name}
    return {
        "containers": [
            {"name": "main", "image": "app:1", "resources": {"requests": requests, "limits": limits}}
        ],
        **more,
    }


def pod(name: str, spec: Obj, **meta: Any) -> Obj:
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": "default", **meta},
        "spec": spec,
    }


def workload(kind: str, name: str, spec: Obj, app: str | None = None, **more: Any) -> Obj:
    labels = {"app": app or name, "workload": name}
    template = {"metadata": {"labels": labels}, "spec": spec}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name, "namespace": "default"},
            "spec": {"selector": {"matchLabels": labels}, "template": template, **more}}  # fmt: skip


def spread(app: str, topology: str, skew: int, **more: Any) -> Obj:
    return {"maxSkew": skew, "topologyKey": topology, "whenUnsatisfiable": "DoNotSchedule",
            "labelSelector": {"matchLabels": {"app": app}}, **more}  # fmt: skip


def openb(everything: bool = False) -> Iterator[Obj]:
    for row in rows("openb/openb_node_list_all_node.csv"):
        room = {"cpu": f"{row['cpu_milli']}m", "memory": f"{row['memory_mib']}Mi", "pods": "110"}
        yield node(row["sn"], room | ({"nvidia.com/gpu": row["gpu"]} if row["gpu"] != "0" else {}), {})
    priorities = {"Guaranteed": 3000, "LS": 2000, "Burstable": 1000, "BE": 0} if everything else {}
    for name, value in priorities.items():
        yield {
            "apiVersion": "scheduling.k8s.io/v1",
            "kind": "PriorityClass",
            "metadata": {"name": name.lower()},
            "value": value,
        }
    for row in rows("openb/openb_pod_list_default.csv"):
        if everything or row["pod_phase"] == "Running":
            wants = {"cpu": f"{row['cpu_milli']}m", "memory": f"{row['memory_mib']}Mi"}
            wants |= {"nvidia.com/gpu": row["num_gpu"]} if row["num_gpu"] != "0" else {}
            yield pod(
                row["name"],
                pod_spec(wants, **({"priorityClassName": row["qos"].lower()} if everything else {})),
            )


def dlrm() -> Iterator[Obj]:
    """The CPU instances under 192 cores alive at the start. An unreachable minDomains is a cap per node."""
    trace = rows("dlrm2025/disaggregated_DLRM_trace.csv")
    alive = [
        r for r in trace if not r["creation_time"] and r["gpu_request"] == "0" and int(r["cpu_request"]) < 192
    ]
    caps: dict[str, int] = {}
    for row in alive:
        if (cap := int(row["max_instance_per_node"])) > 0:
            caps[row["app_name"]] = min(cap, caps.get(row["app_name"], cap))
    shapes = Counter(
        (r["app_name"], int(r["cpu_request"]), round(float(r["memory_request"]) * 1024)) for r in alive
    )
    for i, ((name, cpu, memory), replicas) in enumerate(sorted(shapes.items())):
        app = name.replace("_", "-")
        rules = (
            {"topologySpreadConstraints": [spread(app, HOST, caps[name], minDomains=100_000)]}
            if name in caps
            else {}
        )
        yield workload(
            "Deployment",
            f"{app}-{i}",
            pod_spec({"cpu": str(cpu), "memory": f"{memory}Mi"}, **rules),
            app,
            replicas=replicas,
        )


def services(apps: int, nodes: int = 0, as_pods: bool = False, seed: int = 0) -> Iterator[Obj]:
    rng = random.Random(seed)
    for i in range(nodes):
        name, cpu, memory, slots = rng.choice(FLEET)
        labels = {ZONE: ZONES[i % 3], "node.kubernetes.io/instance-type": name}
        yield node(f"node-{i:05}", {"cpu": cpu, "memory": memory, "pods": str(slots)}, labels)
    if not as_pods:
        for name, cpu, memory in [
            ("cni", "50m", "64Mi"),
            ("logs", "100m", "256Mi"),
            ("metrics", "100m", "128Mi"),
        ]:
            yield workload(
                "DaemonSet",
                name,
                pod_spec({"cpu": cpu, "memory": memory}, tolerations=[{"operator": "Exists"}]),
            )
    for i in range(apps):
        app = f"app-{i:05}"
        millicores = rng.choices(
            [50, 100, 200, 250, 500, 750, 1000, 1500, 2000, 3000, 4000],
            [8, 18, 12, 14, 18, 5, 12, 4, 5, 2, 2],
        )[0]
        mebibytes = max(
            64, round(millicores * rng.choice([0.5, 1, 2, 2, 4, 4, 8]) * rng.uniform(0.8, 1.25) / 64) * 64
        )
        replicas = min(60, int(rng.paretovariate(1.3) * 2))
        rules: Obj = {}
        if rng.random() < 0.25:
            replicas = min(replicas, 9)
            apart = {"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": app}}}
            rules["affinity"] = {
                "podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}
            }
        if rng.random() < 0.3:
            rules["topologySpreadConstraints"] = [spread(app, ZONE, 1)]
        spec = pod_spec({"cpu": f"{millicores}m", "memory": f"{mebibytes}Mi"}, **rules)
        owner = workload("ReplicaSet" if as_pods else "Deployment", app, spec, replicas=replicas)
        yield owner
        ref = {
            "apiVersion": "apps/v1",
            "kind": "ReplicaSet",
            "name": app,
            "uid": f"uid-{app}",
            "controller": True,
        }
        for j in range(replicas if as_pods else 0):
            yield pod(
                f"{app}-{j:02}", spec, labels=owner["spec"]["selector"]["matchLabels"], ownerReferences=[ref]
            )


def vbp(path: Path) -> Iterator[Obj]:
    numbers = [int(word) for word in path.read_text().split()]
    dims = numbers[0]
    names = [f"example.com/r{d}" for d in range(dims)]
    items = [numbers[i : i + dims + 1] for i in range(dims + 2, len(numbers), dims + 1)]
    count = sum(item[-1] for item in items)
    for i in range(count):
        room = dict(zip(names, map(str, numbers[1 : dims + 1]), strict=True))
        yield node(f"bin-{i:03}", {"cpu": "1", "memory": "1Gi", "pods": str(count), **room}, {})
    for i, (*sizes, demand) in enumerate(items):
        for j in range(demand):
            yield pod(f"item-{i:03}-{j}", pod_spec(dict(zip(names, map(str, sizes), strict=True))))

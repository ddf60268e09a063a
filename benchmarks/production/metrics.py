"""What metrics-server reports for a running pod."""

from random import Random

from benchmarks.cases import Obj
from benchmarks.production.workload import SIDECAR_REQUESTS, Requests, Usage, Workload

SAMPLE_TIME = "2027-01-02T09:00:00Z"
SIDECAR_USAGE = Usage(cpu=0.08, memory=0.5)
# A container without requests uses as much as one with these.
ASSUMED_REQUESTS = Requests(150, 160)


def draw_pod_metrics(rng: Random, workload: Workload, name: str, labels: dict[str, str]) -> Obj:
    containers = [
        _draw_container_metrics(rng, container.name, container.requests, workload.usage)
        for container in workload.containers
    ]
    if workload.in_mesh:
        containers.append(_draw_container_metrics(rng, "istio-proxy", SIDECAR_REQUESTS, SIDECAR_USAGE))
    metadata = {
        "name": name,
        "namespace": workload.namespace,
        "creationTimestamp": SAMPLE_TIME,
        "labels": labels,
    }
    return {"metadata": metadata, "timestamp": SAMPLE_TIME, "window": "15s", "containers": containers}


def _draw_container_metrics(rng: Random, name: str, requests: Requests, usage: Usage) -> Obj:
    mean_millicores = (requests.millicores or ASSUMED_REQUESTS.millicores) * usage.cpu
    mean_mebibytes = (requests.mebibytes or ASSUMED_REQUESTS.mebibytes) * usage.memory
    millicores = max(1, int(mean_millicores * rng.uniform(0.7, 1.3)))
    mebibytes = max(4, int(mean_mebibytes * rng.uniform(0.9, 1.1)))
    nanocores = millicores * 10**6 + rng.randrange(10**6)
    return {"name": name, "usage": {"cpu": f"{nanocores}n", "memory": f"{mebibytes * 1024}Ki"}}

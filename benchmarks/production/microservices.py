"""Random Deployments that bring the cluster up to its number of pods and its share of requested CPU."""

from collections.abc import Sequence
from random import Random
from typing import Any, NamedTuple

from benchmarks.production.cluster_scoped import MESH_NAMESPACES, SERVICE_NAMESPACES
from benchmarks.production.nodes import Node, in_group
from benchmarks.production.workload import SIDECAR_REQUESTS, Requests, Workload, draw_workload

PODS_PER_NODE = 20
MIN_PODS = 20
NOUNS = (
    "cart", "order", "price", "stock", "user", "session", "review", "coupon", "mail", "notify", "ship",
    "route", "tax", "fraud", "wallet", "feed", "media", "quote", "refund", "audit", "geo", "promo",
)  # fmt: skip
ROLES = ("api", "worker", "svc", "bff", "consumer", "grpc")
# Requests are rounded to the values that people write.
USUAL_MILLICORES = (10, 25, 50, 100, 150, 200, 250, 300, 400, 500, 750, 1000, 1500, 2000, 3000, 4000)
USUAL_MEBIBYTES = (64, 128, 192, 256, 384, 512, 768, 1024, 1536, 2048, 3072, 4096, 6144, 8192, 12288)


class UnsizedService(NamedTuple):
    namespace: str
    name: str
    replicas: int
    node_group: str
    cpu_weight: float  # the size of a pod, relative to the other services' pods

    @property
    def budget_group(self) -> str:
        """The node group whose CPU this service is counted against."""
        return "spot" if self.node_group == "spot" else "general"


def microservices(
    rng: Random, fleet: list[Node], existing: list[Workload], cpu_share: float
) -> list[Workload]:
    pods = PODS_PER_NODE * len(fleet)
    for workload in existing:
        if workload.kind != "DaemonSet":
            pods -= workload.replicas
        elif workload.node_group == "gpu":
            pods -= len(in_group(fleet, "gpu"))
        else:
            pods -= len(fleet)
    services = _draw_services(rng, max(MIN_PODS, pods))
    millicores_per_weight = {
        group: _millicores_per_weight(
            [service for service in services if service.budget_group == group],
            _cpu_budget(group, fleet, existing, cpu_share),
        )
        for group in ("general", "spot")
    }
    general_nodes = len(in_group(fleet, "general"))
    return [
        _draw_deployment(rng, service, millicores_per_weight[service.budget_group], general_nodes)
        for service in services
    ]


def _draw_services(rng: Random, pods: int) -> list[UnsizedService]:
    services: list[UnsizedService] = []
    names = set()
    while pods > 0:
        namespace = _weighted_choice(rng, SERVICE_NAMESPACES, [5, 4, 3, 3, 2, 3, 2, 2])
        name = f"{rng.choice(NOUNS)}-{rng.choice(ROLES)}"
        if (namespace, name) in names:
            name += f"-{len(services)}"
        names.add((namespace, name))
        replicas = min(pods, _weighted_choice(rng, [1, 2, 3, 4, 6, 9, 12, 20], [10, 24, 26, 10, 13, 8, 6, 3]))
        pods -= replicas
        node_group = _weighted_choice(rng, ["general", "spot", "either"], [72, 22, 6])
        cpu_weight = min(12, rng.lognormvariate(0, 1.05))
        if replicas > 8:
            cpu_weight /= 1.6  # Services with many replicas have smaller pods.
        services.append(UnsizedService(namespace, name, replicas, node_group, cpu_weight))
    return services


def _cpu_budget(group: str, fleet: list[Node], existing: list[Workload], cpu_share: float) -> float:
    """Return the millicores that may still be requested in a node group."""
    daemon_overhead = sum(
        workload.pod_requests.millicores
        for workload in existing
        if workload.kind == "DaemonSet" and workload.node_group != "gpu"
    )
    available = sum(
        node.instance_type.allocatable_millicores - daemon_overhead for node in in_group(fleet, group)
    )
    requested = sum(
        workload.pod_requests.millicores * workload.replicas
        for workload in existing
        if workload.node_group == group
    )
    return cpu_share * available - requested


def _millicores_per_weight(services: list[UnsizedService], budget: float) -> float:
    sidecars = sum(service.replicas for service in services if service.namespace in MESH_NAMESPACES)
    total_weight = sum(service.replicas * service.cpu_weight for service in services)
    return max(20, (budget - sidecars * SIDECAR_REQUESTS.millicores) / max(1e-9, total_weight))


def _draw_deployment(
    rng: Random, service: UnsizedService, millicores_per_weight: float, general_nodes: int
) -> Workload:
    millicores = _nearest(service.cpu_weight * millicores_per_weight, USUAL_MILLICORES)
    mebibytes = _nearest(millicores * rng.choice([1, 2, 2, 3, 4, 4, 6]) + 96, USUAL_MEBIBYTES)
    if rng.random() < 0.02:
        millicores = mebibytes = 0  # A few teams set no requests.

    replicated = service.replicas > 1
    options: dict[str, Any] = {"node_group": service.node_group}
    if replicated:
        strictness = [None, "soft", "hard"]
        hard_spread = 0 if service.node_group == "either" else 18
        options["zone_spread"] = _weighted_choice(rng, strictness, [40, 42, hard_spread])
        has_enough_nodes = service.node_group == "general" and service.replicas <= min(6, general_nodes // 2)
        options["anti_affinity"] = _weighted_choice(rng, strictness, [55, 35, 12 if has_enough_nodes else 0])
    options["has_empty_dir"] = rng.random() < 0.15
    if replicated and rng.random() < 0.65:
        budgets = [("maxUnavailable", 1), ("minAvailable", 1), ("maxUnavailable", "25%")]
        options["disruption_budget"] = rng.choice(budgets)
    if replicated and millicores and rng.random() < 0.45:
        factor = rng.choice([2, 2, 3, 4])
        # With a node for each pod, there are nodes for no more than twice the replicas.
        options["autoscale_factor"] = 2 if options["anti_affinity"] == "hard" else factor
    requests = Requests(millicores, mebibytes)
    return draw_workload(
        rng, "Deployment", service.namespace, service.name, service.replicas, requests, **options
    )


def _weighted_choice(rng: Random, values: Sequence[Any], weights: Sequence[int]) -> Any:
    return rng.choices(values, weights)[0]


def _nearest(amount: float, values: Sequence[int]) -> int:
    return min(values, key=lambda value: abs(value - amount))

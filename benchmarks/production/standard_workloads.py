"""The workloads that every generated cluster has: add-ons, large services, databases and CronJobs."""

from collections.abc import Iterator
from functools import partial
from random import Random

from benchmarks.production.cluster_scoped import SERVICE_NAMESPACES
from benchmarks.production.nodes import REFERENCE_NODES, Node, in_group, scaled
from benchmarks.production.workload import Requests, Workload, draw_workload

ONE_AT_A_TIME = ("maxUnavailable", 1)
# namespace, name, replicas, requests
ADD_ONS = (
    ("kube-system", "coredns", 3, Requests(200, 170)),
    ("kube-system", "ebs-csi-controller", 2, Requests(60, 240)),
    ("kube-system", "metrics-server", 2, Requests(100, 400)),
    ("kube-system", "aws-load-balancer-controller", 2, Requests(100, 256)),
    ("kube-system", "cluster-autoscaler", 1, Requests(200, 600)),
    ("istio-system", "istiod", 3, Requests(500, 2048)),
    ("argocd", "argocd-repo-server", 2, Requests(500, 1024)),
    ("argocd", "argocd-server", 2, Requests(250, 256)),
    ("monitoring", "kube-state-metrics", 1, Requests(100, 512)),
)
# namespace, name, replicas, requests, volume in GiB
DATABASES = (
    ("data", "kafka", 6, Requests(2000, 12288), 1000),
    ("search", "opensearch", 3, Requests(4000, 32768), 500),
    ("monitoring", "prometheus", 2, Requests(3000, 24576), 400),
    ("payments", "ledger-db", 3, Requests(2000, 8192), 200),
    ("checkout", "redis", 6, Requests(500, 4096), 20),
    ("logistics", "rabbitmq", 3, Requests(1000, 2048), 50),
)


def standard_workloads(rng: Random, fleet: list[Node]) -> list[Workload]:
    return [
        *_daemon_sets(rng),
        *_add_ons(rng),
        *_large_services(rng, fleet),
        *_databases(rng, fleet),
        *_cron_jobs(rng, fleet),
    ]


def _cap_for_anti_affinity(replicas: int, fleet: list[Node]) -> int:
    """Limit a workload that needs a node for each pod to two thirds of the general nodes."""
    return max(1, min(replicas, len(in_group(fleet, "general")) * 2 // 3))


def _daemon_sets(rng: Random) -> Iterator[Workload]:
    daemon_set = partial(draw_workload, rng, "DaemonSet", priority_class="system-node-critical")
    yield daemon_set("kube-system", "aws-node", 0, Requests(25, 0), [("aws-eks-nodeagent", Requests(25, 0))])
    yield daemon_set("kube-system", "kube-proxy", 0, Requests(100, 0))
    csi_sidecars = [("node-driver-registrar", Requests(10, 40)), ("liveness-probe", Requests(10, 40))]
    yield daemon_set("kube-system", "ebs-csi-node", 0, Requests(10, 40), csi_sidecars)
    yield daemon_set("logging", "fluent-bit", 0, Requests(100, 192))
    yield daemon_set("monitoring", "node-exporter", 0, Requests(100, 64))
    yield daemon_set("kube-system", "nvidia-device-plugin", 0, Requests(0, 0), node_group="gpu")


def _add_ons(rng: Random) -> Iterator[Workload]:
    for namespace, name, replicas, requests in ADD_ONS:
        yield draw_workload(
            rng, "Deployment", namespace, name, replicas, requests,
            node_group="system",
            anti_affinity="soft",
            disruption_budget=ONE_AT_A_TIME if replicas > 1 else None,
            priority_class="system-cluster-critical" if namespace == "kube-system" else None,
            has_empty_dir=name in ("metrics-server", "argocd-repo-server", "ebs-csi-controller"),
            safe_to_evict=name != "cluster-autoscaler",
        )  # fmt: skip


def _large_services(rng: Random, fleet: list[Node]) -> Iterator[Workload]:
    nodes = len(fleet)
    deployment = partial(draw_workload, rng, "Deployment")
    critical = partial(deployment, zone_spread="hard", priority_class="business-critical")
    gateways = _cap_for_anti_affinity(scaled(6, nodes), fleet)
    yield critical(
        "istio-system", "istio-ingressgateway", gateways, Requests(1000, 1024),
        anti_affinity="hard", disruption_budget=ONE_AT_A_TIME, autoscale_factor=2, has_empty_dir=True,
    )  # fmt: skip
    yield critical(
        "checkout", "storefront", scaled(45, nodes), Requests(1000, 2048),
        anti_affinity="soft", disruption_budget=("maxUnavailable", "10%"), autoscale_factor=3,
    )  # fmt: skip
    yield critical(
        "payments", "payments-api", _cap_for_anti_affinity(scaled(18, nodes), fleet), Requests(500, 1024),
        anti_affinity="hard", disruption_budget=("minAvailable", "80%"), autoscale_factor=1.5,
    )  # fmt: skip
    yield deployment(
        "search", "ranker", scaled(3, nodes), Requests(8000, 24576),
        zone_spread="soft", disruption_budget=ONE_AT_A_TIME,
    )  # fmt: skip
    yield deployment("data", "feature-builder", scaled(1, nodes), Requests(10000, 40960), has_empty_dir=True)
    # This budget allows no eviction at all.
    yield deployment(
        "logistics", "legacy-scheduler", 1, Requests(500, 2048), disruption_budget=("minAvailable", 1)
    )
    yield deployment("growth", "report-runner", scaled(2, nodes), Requests(1000, 4096), safe_to_evict=False)
    yield deployment(
        "ml", "embedder", len(in_group(fleet, "gpu")) - 1, Requests(4000, 16384, gpus=1),
        node_group="gpu", zone_spread="soft", disruption_budget=ONE_AT_A_TIME,
    )  # fmt: skip


def _databases(rng: Random, fleet: list[Node]) -> Iterator[Workload]:
    """Yield the StatefulSets. A large cluster has several copies, and a small one has them at half size."""
    divisor = 1 if len(fleet) >= REFERENCE_NODES / 2 else 2
    for copy in range(scaled(1, len(fleet))):
        suffix = f"-{copy}" if copy else ""
        for namespace, name, replicas, requests, volume_gibibytes in DATABASES:
            yield draw_workload(
                rng, "StatefulSet", namespace, name + suffix,
                replicas=_cap_for_anti_affinity(replicas // divisor, fleet),
                requests=Requests(requests.millicores // divisor, requests.mebibytes // divisor),
                more_containers=[("exporter", Requests(50, 64))],
                zone_spread="hard",
                anti_affinity="hard",
                disruption_budget=ONE_AT_A_TIME,
                volume_gibibytes=volume_gibibytes,
            )  # fmt: skip


def _cron_jobs(rng: Random, fleet: list[Node]) -> Iterator[Workload]:
    for index in range(scaled(8, len(fleet))):
        namespace = rng.choice(SERVICE_NAMESPACES)
        task = rng.choice(["nightly-export", "reindex", "cleanup", "billing-run", "sync"])
        requests = Requests(rng.choice([250, 500, 1000, 2000, 4000]), rng.choice([512, 1024, 4096, 8192]))
        running_jobs = 1 if index % 4 == 0 else 0
        yield draw_workload(
            rng, "CronJob", namespace, f"{task}-{index}", running_jobs, requests,
            node_group=rng.choice(["spot", "general"]), priority_class="batch-low",
        )  # fmt: skip

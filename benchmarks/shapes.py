"""Workloads of shapes that the services generator does not have."""

from collections.abc import Iterator
from random import Random

from benchmarks.cases import HOST, ZONE, Obj, pod_spec, workload

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def _requests(millicores: int, mebibytes_per_millicore: float) -> dict[str, str]:
    return {"cpu": f"{millicores}m", "memory": f"{max(round(millicores * mebibytes_per_millicore), 32)}Mi"}


def _apart_from(apps: list[str], key: str = HOST) -> Obj:
    selector = {"matchExpressions": [{"key": "app", "operator": "In", "values": apps}]}
    return {"podAntiAffinity": {_REQUIRED: [{"topologyKey": key, "labelSelector": selector}]}}


def heavy_tails(apps: int = 150, seed: int = 0) -> Iterator[Obj]:
    """Most pods are small, and a few ask for up to 24 CPUs."""
    rng = Random(seed)
    for number in range(apps):
        millicores = min(round(120 * rng.paretovariate(0.85)), 24_000)
        spec = pod_spec(_requests(millicores, rng.choice([1, 2, 4, 8])))
        yield workload(
            "Deployment", f"app-{number}", spec, replicas=rng.randint(1, 2 if millicores > 4000 else 8)
        )


def dense_anti_affinity(apps: int = 80, seed: int = 0) -> Iterator[Obj]:
    """Every workload keeps its pods off the hosts of its own and of three others."""
    rng, names = Random(seed), [f"app-{number}" for number in range(apps)]
    for name in names:
        requests = _requests(rng.choice([100, 250, 500, 1000]), rng.choice([1, 2, 4]))
        spec = pod_spec(requests, affinity=_apart_from([name, *rng.sample(names, 3)]))
        yield workload("Deployment", name, spec, replicas=rng.randint(2, 8))


def many_pools(pools: int = 12, seed: int = 0) -> tuple[list[Obj], list[Obj]]:
    """Return the workloads of teams that each have a tainted pool, and those pools."""
    rng, teams = Random(seed), [f"team-{number}" for number in range(pools)]
    objects = []
    for team in teams:
        placement = {"nodeSelector": {"team": team}, "tolerations": [{"key": "team", "value": team}]}
        for number in range(rng.randint(3, 25)):
            requests = _requests(rng.choice([100, 250, 500, 1000, 2000]), rng.choice([1, 2, 4]))
            spec = pod_spec(requests, **placement)
            objects.append(workload("Deployment", f"{team}-{number}", spec, replicas=rng.randint(1, 8)))
    return objects, [
        {"name": team, "labels": {"team": team}, "taints": [f"team={team}:NoSchedule"]} for team in teams
    ]


def many_volumes(databases: int = 60, seed: int = 0) -> Iterator[Obj]:
    """StatefulSets of three over all zones, whose volumes are made in the zone where a pod first lands."""
    rng = Random(seed)
    yield {
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": {"name": "zonal"},
        "provisioner": "ebs.csi.aws.com",
        "volumeBindingMode": "WaitForFirstConsumer",
    }
    claim = {
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": "zonal",
        "resources": {"requests": {"storage": "10Gi"}},
    }
    for number in range(databases):
        name, requests = f"db-{number}", _requests(rng.choice([250, 500, 1000, 4000]), rng.choice([4, 8]))
        spec = pod_spec(requests, affinity=_apart_from([name], ZONE))
        templates = [{"metadata": {"name": "data"}, "spec": claim}]
        yield workload("StatefulSet", name, spec, replicas=3, volumeClaimTemplates=templates)

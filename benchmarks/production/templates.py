"""A workload's labels, selector and pod template. Each call returns new objects, which may be changed."""

from benchmarks.cases import HOST, ZONE, Obj
from benchmarks.production.cluster_scoped import team_of
from benchmarks.production.nodes import CAPACITY_TYPE, GPU
from benchmarks.production.workload import Container, Workload


def labels_of(workload: Workload) -> dict[str, str]:
    return {"app": workload.name, "team": team_of(workload.namespace)}


def selector_of(workload: Workload) -> Obj:
    return {"matchLabels": {"app": workload.name}}


def pod_template(workload: Workload) -> Obj:
    metadata = {"labels": labels_of(workload)}
    if not workload.safe_to_evict:
        metadata["annotations"] = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}
    spec = {
        "containers": [_container(container) for container in workload.containers],
        "schedulerName": "default-scheduler",
        "terminationGracePeriodSeconds": 30,
        "restartPolicy": "Never" if workload.kind == "CronJob" else "Always",
    }
    if workload.kind == "DaemonSet":
        spec["tolerations"] = [{"operator": "Exists"}]
        spec["volumes"] = [{"name": "host", "hostPath": {"path": "/var/log"}}]
        if workload.node_group == "gpu":
            spec["nodeSelector"] = {"role": "gpu"}
    else:
        spec |= _node_group_fields(workload.node_group)
    if workload.zone_spread:
        spec["topologySpreadConstraints"] = [_zone_spread(workload)]
    if workload.anti_affinity:
        spec["affinity"] = {"podAntiAffinity": _anti_affinity(workload)}
    if workload.priority_class:
        spec["priorityClassName"] = workload.priority_class
    if workload.has_empty_dir:
        spec["volumes"] = [{"name": "tmp", "emptyDir": {}}]
    return {"metadata": metadata, "spec": spec}


def _container(container: Container) -> Obj:
    millicores, mebibytes, gpus = container.requests
    requests, limits = {}, {}
    if millicores:
        requests["cpu"] = f"{millicores}m" if millicores % 1000 else str(millicores // 1000)
    if mebibytes:
        requests["memory"] = f"{mebibytes}Mi" if mebibytes % 1024 else f"{mebibytes // 1024}Gi"
        limits["memory"] = f"{container.limit_mebibytes}Mi"
    if gpus:
        requests[GPU] = limits[GPU] = str(gpus)
    resources = {}
    if requests:
        resources["requests"] = requests
    if limits:
        resources["limits"] = limits
    return {"name": container.name, "image": container.image, "resources": resources}


def _node_group_fields(node_group: str) -> Obj:
    """Return the tolerations and the node selector that send a pod to its node group."""
    spot = {"key": "spot", "operator": "Equal", "value": "true", "effect": "NoSchedule"}
    match node_group:
        case "system":
            add_on = {"key": "CriticalAddonsOnly", "operator": "Exists"}
            return {"tolerations": [add_on], "nodeSelector": {"role": "system"}}
        case "gpu":
            gpu = {"key": GPU, "operator": "Exists", "effect": "NoSchedule"}
            return {"tolerations": [gpu], "nodeSelector": {"role": "gpu"}}
        case "spot":
            return {"tolerations": [spot], "nodeSelector": {CAPACITY_TYPE: "SPOT"}}
        case "either":
            return {"tolerations": [spot]}
        case _:
            return {}


def _zone_spread(workload: Workload) -> Obj:
    return {
        "maxSkew": 1,
        "topologyKey": ZONE,
        "labelSelector": selector_of(workload),
        "whenUnsatisfiable": "DoNotSchedule" if workload.zone_spread == "hard" else "ScheduleAnyway",
    }


def _anti_affinity(workload: Workload) -> Obj:
    term = {"labelSelector": selector_of(workload), "topologyKey": HOST}
    if workload.anti_affinity == "hard":
        return {"requiredDuringSchedulingIgnoredDuringExecution": [term]}
    return {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "podAffinityTerm": term}]}

"""The Service, HorizontalPodAutoscaler and PodDisruptionBudget that are deployed with a workload."""

import math

from benchmarks.production.dump import Dump
from benchmarks.production.templates import labels_of, selector_of
from benchmarks.production.workload import Workload


def add_companions(dump: Dump, workload: Workload) -> None:
    if workload.kind in ("Deployment", "StatefulSet"):
        spec = {"selector": {"app": workload.name}, "ports": [{"port": 80, "targetPort": 8080}]}
        dump.add("Service", workload.name, workload.namespace, labels_of(workload), spec=spec)
    if workload.autoscale_factor:
        _add_autoscaler(dump, workload, workload.autoscale_factor)
    if workload.disruption_budget:
        _add_disruption_budget(dump, workload, *workload.disruption_budget)


def _add_autoscaler(dump: Dump, workload: Workload, factor: float) -> None:
    replicas = workload.replicas
    target = {"type": "Utilization", "averageUtilization": 60}
    spec = {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": workload.name},
        "minReplicas": max(min(2, replicas), replicas * 2 // 3),
        "maxReplicas": math.ceil(replicas * factor),
        "metrics": [{"type": "Resource", "resource": {"name": "cpu", "target": target}}],
    }
    status = {"currentReplicas": replicas, "desiredReplicas": replicas}
    dump.add("HorizontalPodAutoscaler", workload.name, workload.namespace, spec=spec, status=status)


def _add_disruption_budget(dump: Dump, workload: Workload, field: str, value: int | str) -> None:
    pods = value if isinstance(value, int) else math.ceil(workload.replicas * int(value.rstrip("%")) / 100)
    desired_healthy = workload.replicas - pods if field == "maxUnavailable" else pods
    spec = {field: value, "selector": selector_of(workload)}
    status = {
        "currentHealthy": workload.ready_replicas,
        "desiredHealthy": desired_healthy,
        "expectedPods": workload.replicas,
        "disruptionsAllowed": max(0, workload.ready_replicas - desired_healthy),
        "observedGeneration": 1,
    }
    dump.add("PodDisruptionBudget", workload.name, workload.namespace, spec=spec, status=status)

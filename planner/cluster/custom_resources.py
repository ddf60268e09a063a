"""Custom resources that make pods: expanded where they show a template and a count, else listed."""

from collections.abc import Iterator
from typing import Any

from planner.cluster.manifests import Manifest
from planner.cluster.schema import Count, Schema, validate
from planner.cluster.workloads import Workload

# Operators that make pods from a spec in which nothing else gives that away.
_POD_MAKERS = frozenset(
    "Alertmanager Application ApplicationSet CronWorkflow Elasticsearch FlinkDeployment HelmChart "  # noqa: SIM905
    "HelmRelease InferenceService IstioOperator Kafka Kibana PipelineRun Prometheus PrometheusAgent "
    "RabbitmqCluster ScheduledSparkApplication SparkApplication TaskRun ThanosRuler VirtualMachine "
    "Workflow postgresql".split()
)
_SIGNS_OF_PODS = frozenset({"containers", "image", "instances", "podTemplate", "replicas"})
# These describe machines, policies or other objects' pods.
_OTHER_GROUPS = (
    "cluster.x-k8s.io",
    "machine.openshift.io",
    "karpenter.sh",
    "eksctl.io",
    "kyverno.io",
    "gatekeeper.sh",
    "kustomize.config.k8s.io",
    "metrics.k8s.io",
    "kueue.x-k8s.io",
    "longhorn.io",
    "troubleshoot.sh",
)
_ENDS = ("Complete", "Completed", "Succeeded", "Failed")
_DEEPEST = 8


class _Counts(Schema):
    likeness = 1.1  # another project's fields are not ours to correct
    replicas: Count | None = None
    parallelism: Count | None = None
    num_of_hosts: Count | None = None


def custom_workloads(manifest: Manifest) -> list[Workload] | None:
    """A workload for each pod template; empty if it makes no pods, None if it does but cannot be counted."""
    spec = manifest.body.get("spec")
    if not isinstance(spec, dict) or manifest.group.endswith(_OTHER_GROUPS) or _has_ended(manifest):
        return []
    found = list(_templates(manifest, spec, "spec", "", None))
    if any(counted for _, counted in found):
        return [workload for workload, _ in found]
    return None if found or manifest.kind in _POD_MAKERS or _shows_pods(spec, 3) else []


def _has_ended(manifest: Manifest) -> bool:
    match manifest.body.get("status"):
        case {"conditions": list(conditions)} if "Job" in manifest.kind:
            return any(
                isinstance(each, dict) and each.get("type") in _ENDS and str(each.get("status")) == "True"
                for each in conditions
            )
    return False


def _templates(
    manifest: Manifest, value: Any, path: str, role: str, count: int | None
) -> Iterator[tuple[Workload, bool]]:
    if path.count(".") + path.count("[") > _DEEPEST:
        return
    if isinstance(value, list):
        for number, entry in enumerate(value):
            if isinstance(entry, dict):
                name = entry.get("name") or entry.get("groupName") or f"{role}{number}"
                yield from _templates(manifest, entry, f"{path}[{number}]", str(name), count)
    elif isinstance(value, dict):
        if isinstance(value.get("spec"), dict) and value["spec"].get("containers"):
            yield Workload(manifest, value, path, 1 if count is None else count, role=role), count is not None
            return
        if "template" in value:
            counts = validate(_Counts, value, manifest.where, path)
            for factor in (counts.replicas, counts.parallelism, counts.num_of_hosts):
                if factor is not None:
                    count = factor * (1 if count is None else count)
        for key, entry in value.items():
            inner = role if key in ("spec", "template") else key.lower().removesuffix("groupspec")
            yield from _templates(manifest, entry, f"{path}.{key}", inner, count)


def _shows_pods(value: Any, depth: int) -> bool:
    if not depth or not isinstance(value, dict | list):
        return False
    if isinstance(value, dict) and not _SIGNS_OF_PODS.isdisjoint(value):
        return True
    return any(
        _shows_pods(each, depth - 1) for each in (value.values() if isinstance(value, dict) else value)
    )

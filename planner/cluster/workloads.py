"""Workload objects: their templates, and how many pods each wants."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from pydantic import Field

from planner.cluster.homes import HOMES
from planner.cluster.manifests import Manifest, Object
from planner.cluster.metadata import Owner, WithMetadata
from planner.cluster.schema import Count, Labels, Schema, Text, validate
from planner.cluster.selectors import LabelSelector, Selector, equal_to

WORKLOAD_KINDS = (
    "StatefulSet",
    "Deployment",
    "ReplicaSet",
    "ReplicationController",
    "DaemonSet",
    "Job",
    "CronJob",
)


class Template(WithMetadata):
    misplaced: ClassVar = HOMES
    spec: dict[str, Any]


class _Object(WithMetadata):
    misplaced: ClassVar = HOMES


class _Ordinals(Schema):
    start: Count = 0


class _Spec(Schema):
    misplaced: ClassVar = HOMES
    replicas: Count = 1
    selector: LabelSelector | None = None
    template: dict[str, Any]
    ordinals: _Ordinals | None = None
    volume_claim_templates: tuple[dict[str, Any], ...] = ()


class _ControllerSpec(Schema):
    misplaced: ClassVar = HOMES
    replicas: Count = 1
    selector: Labels = Field(default_factory=dict)
    template: dict[str, Any]


class _JobSpec(Schema):
    misplaced: ClassVar = HOMES | {"replicas": "to Deployments; a Job has parallelism"}
    parallelism: Count = 1
    completions: Count | None = None
    completion_mode: str = ""
    suspend: bool = False
    template: dict[str, Any]


class _JobTemplate(Schema):
    spec: _JobSpec


class _CronJobSpec(Schema):
    suspend: bool = False
    job_template: _JobTemplate


class Condition(Schema):
    type: str = ""
    status: Text = ""


class _JobStatus(Schema):
    succeeded: Count = 0
    conditions: tuple[Condition, ...] = ()


class _Target(Schema):
    kind: str
    name: Text


class _AutoscalerSpec(Schema):
    scale_target_ref: _Target
    min_replicas: Count = 1
    max_replicas: Count


@dataclass(slots=True)
class Workload:
    manifest: Manifest
    template: Object
    path: str  # of the template in the manifest
    replicas: int
    parent: Owner | None = None
    selector: Selector = ()
    role: str = ""  # which of a custom resource's templates this is
    first_ordinal: int = 0
    claim_templates: tuple[Object, ...] = ()
    indexed: bool = False

    @property
    def ref(self) -> Owner:
        return Owner(self.manifest.kind, self.manifest.name)


def read_workload(manifest: Manifest) -> Workload:
    metadata = validate(_Object, manifest.body, manifest.where).metadata
    if manifest.kind in ("Job", "CronJob"):
        workload = _read_job(manifest)
    elif manifest.kind == "ReplicationController":
        old = manifest.spec_as(_ControllerSpec)
        workload = Workload(
            manifest, old.template, "spec.template", old.replicas, selector=equal_to(old.selector)
        )
    else:
        spec = manifest.spec_as(_Spec)
        workload = Workload(
            manifest,
            spec.template,
            "spec.template",
            spec.replicas,
            selector=spec.selector.selector if spec.selector else (),
            first_ordinal=spec.ordinals.start if spec.ordinals else 0,
            claim_templates=spec.volume_claim_templates,
        )
    workload.parent = metadata.controller
    if metadata.deletion_timestamp:
        workload.replicas = 0
    return workload


def _read_job(manifest: Manifest) -> Workload:
    if manifest.kind == "CronJob":
        cron = manifest.spec_as(_CronJobSpec)
        spec, path, idle, succeeded = (
            cron.job_template.spec,
            "spec.jobTemplate.spec.template",
            cron.suspend,
            0,
        )
    else:
        spec, path = manifest.spec_as(_JobSpec), "spec.template"
        status = validate(_JobStatus, manifest.body.get("status") or {}, manifest.where, "status")
        ends = ("Complete", "Failed", "FailureTarget", "SuccessCriteriaMet")
        idle = any(each.type in ends and each.status.lower() == "true" for each in status.conditions)
        succeeded = status.succeeded
    if spec.completions is None:
        wanted = 0 if succeeded else spec.parallelism
    else:
        wanted = max(0, min(spec.parallelism, spec.completions - succeeded))
    replicas = 0 if idle or spec.suspend else wanted
    return Workload(manifest, spec.template, path, replicas, indexed=spec.completion_mode == "Indexed")


def autoscaler_bounds(manifests: Sequence[Manifest]) -> Iterator[tuple[str, Owner, Mapping[str, int]]]:
    """Each autoscaler's namespace, target and bounds."""
    for manifest in manifests:
        spec = manifest.spec_as(_AutoscalerSpec)
        target = Owner(spec.scale_target_ref.kind, spec.scale_target_ref.name)
        yield manifest.namespace, target, {"min": spec.min_replicas, "max": spec.max_replicas}

"""The part of a PodSpec that bears on placement."""

from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from planner.cluster.errors import suggest
from planner.cluster.homes import HOMES
from planner.cluster.quantity import CPU, MEMORY, STORAGE, is_extended, is_scalar, parse_milli
from planner.cluster.schema import Int32, Labels, Schema, Text, as_amounts, field_error
from planner.cluster.selectors import LabelSelector, NodeSelector, NodeSelectorTerm, Toleration
from planner.cluster.storage import Volume

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
Weight = Annotated[int, Field(ge=1, le=100)]
Policy = Literal["Honor", "Ignore"]
PreemptionPolicy = Literal["PreemptLowerPriority", "Never"]


def _as_milli(value: object) -> object:
    if not isinstance(value, dict):
        return value
    as_amounts(value)
    milli = {resource: parse_milli(quantity) for resource, quantity in value.items()}
    for resource, amount in milli.items():
        if resource not in (CPU, MEMORY, STORAGE) and not is_scalar(resource):
            hint = suggest(resource, (CPU, MEMORY, STORAGE)) if "gpu" not in resource.lower() else ""
            raise field_error(resource, f"not a resource{hint or '; devices are named like nvidia.com/gpu'}")
        if amount % 1000 and is_extended(resource):
            raise field_error(resource, "must be a whole number", value[resource])
    return milli


# In thousandths of a core, byte or piece.
MilliList = Annotated[dict[str, int], BeforeValidator(_as_milli)]


class PodSchema(Schema):
    """A part of a pod or workload, in which no other part's field has an effect."""

    misplaced: ClassVar = HOMES


class Resources(PodSchema):
    likeness = 0.7
    lookalikes = frozenset({"claims"})
    misplaced: ClassVar = HOMES | dict.fromkeys(
        (CPU, MEMORY, STORAGE, "nvidia.com/gpu"), "under requests or limits"
    )
    requests: MilliList = Field(default_factory=dict)
    limits: MilliList = Field(default_factory=dict)

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        for resource, limit in self.limits.items():
            if self.requests.get(resource, 0) > limit:
                raise field_error(f"requests.{resource}", "above its limit, which Kubernetes refuses")
        return self


class Port(PodSchema):
    container_port: int = 0
    host_port: int = 0
    host_ip: str = Field("", alias="hostIP")
    protocol: str = ""


class Container(PodSchema):
    lookalikes = frozenset({"restartPolicyRules"})
    name: Text = ""
    image: Text = ""
    resources: Resources | None = None
    ports: tuple[Port, ...] = ()
    restart_policy: str = ""


class PreferredNodeTerm(PodSchema):
    likeness = 0.7
    weight: Weight
    preference: NodeSelectorTerm


class NodeAffinity(PodSchema):
    likeness = 0.6
    required: NodeSelector | None = Field(None, alias=REQUIRED)
    preferred: tuple[PreferredNodeTerm, ...] = Field((), alias=PREFERRED)


class PodAffinityTerm(PodSchema):
    likeness = 0.7
    topology_key: str
    label_selector: LabelSelector | None = None
    namespaces: tuple[Text, ...] = ()
    namespace_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    mismatch_label_keys: tuple[str, ...] = ()


class WeightedPodAffinityTerm(PodSchema):
    likeness = 0.7
    weight: Weight
    pod_affinity_term: PodAffinityTerm


class PodAffinity(PodSchema):
    likeness = 0.6
    required: tuple[PodAffinityTerm, ...] = Field((), alias=REQUIRED)
    preferred: tuple[WeightedPodAffinityTerm, ...] = Field((), alias=PREFERRED)


class Affinity(PodSchema):
    likeness = 0.6
    node_affinity: NodeAffinity | None = None
    pod_affinity: PodAffinity | None = None
    pod_anti_affinity: PodAffinity | None = None


class SpreadConstraint(PodSchema):
    likeness = 0.7
    max_skew: Int32 = Field(ge=1)
    topology_key: str
    when_unsatisfiable: Literal["DoNotSchedule", "ScheduleAnyway"]
    label_selector: LabelSelector | None = None
    min_domains: Int32 = Field(1, ge=1)
    node_affinity_policy: Policy = "Honor"
    node_taints_policy: Policy = "Ignore"
    match_label_keys: tuple[str, ...] = ()


class PodSpec(PodSchema):
    containers: tuple[Container, ...] = Field(min_length=1)
    init_containers: tuple[Container, ...] = ()
    resources: Resources | None = None
    overhead: MilliList = Field(default_factory=dict)
    node_name: Text = ""
    node_selector: Labels = Field(default_factory=dict)
    affinity: Affinity | None = None
    tolerations: tuple[Toleration, ...] = ()
    topology_spread_constraints: tuple[SpreadConstraint, ...] = ()
    priority: Int32 | None = None
    priority_class_name: Text = ""
    preemption_policy: PreemptionPolicy | None = None
    runtime_class_name: Text = ""
    scheduler_name: Text = ""
    scheduling_gates: tuple[Any, ...] = ()
    resource_claims: tuple[Any, ...] = ()
    host_network: bool = False
    volumes: tuple[Volume, ...] = ()


_IDLE_POD_FIELDS = frozenset(
    "activeDeadlineSeconds automountServiceAccountToken dnsConfig dnsPolicy enableServiceLinks "  # noqa: SIM905
    "ephemeralContainers hostAliases hostIPC hostPID hostname imagePullSecrets nodeName readinessGates "
    "restartPolicy securityContext serviceAccount serviceAccountName subdomain "
    "terminationGracePeriodSeconds".split()
)
_IDLE_CONTAINER_FIELDS = frozenset(
    "args command env envFrom imagePullPolicy lifecycle livenessProbe readinessProbe securityContext "  # noqa: SIM905
    "startupProbe terminationMessagePath terminationMessagePolicy volumeMounts workingDir".split()
)
_IDLE_VOLUMES = frozenset({"configMap", "downwardAPI", "projected", "secret"})


def without_idle_fields(spec: dict[str, Any]) -> dict[str, Any]:
    """Drop what is bulky or differs between replicas, so that replicas compare equal and parse once.

    Unknown fields stay, for the models to check their spelling.
    """
    slim = _without(spec, _IDLE_POD_FIELDS)
    for field in ("containers", "initContainers"):
        if type(containers := slim.get(field)) is list:
            slim[field] = [_without(c, _IDLE_CONTAINER_FIELDS) if type(c) is dict else c for c in containers]
    if type(volumes := slim.get("volumes")) is list:
        slim["volumes"] = [v for v in volumes if type(v) is not dict or _IDLE_VOLUMES.isdisjoint(v)]
    return slim


def _without(mapping: dict[str, Any], keys: frozenset[str]) -> dict[str, Any]:
    return mapping.copy() if keys.isdisjoint(mapping) else {k: v for k, v in mapping.items() if k not in keys}


def written_quantities(spec: dict[str, Any]) -> Iterator[tuple[str, str, object]]:
    """(field, resource, quantity as typed) for each container of a valid spec."""
    for field in ("containers", "initContainers"):
        for number, container in enumerate(spec.get(field) or ()):
            for side in ("requests", "limits"):
                for resource, quantity in ((container.get("resources") or {}).get(side) or {}).items():
                    yield f"{field}[{number}].resources.{side}.{resource}", resource, quantity

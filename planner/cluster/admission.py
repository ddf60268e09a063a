"""What the API server does to a pod before the scheduler sees it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from pydantic import Field

from planner.cluster.demand import Part, is_pod_level, total
from planner.cluster.errors import InputError, suggest
from planner.cluster.manifests import Manifest
from planner.cluster.podspec import Container, MilliList, PodSpec, PreemptionPolicy
from planner.cluster.quantity import CPU, MEMORY, Amounts, format_amount, to_units
from planner.cluster.schema import Int32, Labels, Milli, Schema, validate
from planner.cluster.selectors import Toleration

_GRACE_TAINTS = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")


class PriorityClass(Schema):
    value: Int32
    global_default: bool = False
    preemption_policy: PreemptionPolicy = "PreemptLowerPriority"


class _Overhead(Schema):
    pod_fixed: MilliList = Field(default_factory=dict)


class _Scheduling(Schema):
    node_selector: Labels = Field(default_factory=dict)
    tolerations: tuple[Toleration, ...] = ()


class RuntimeClass(Schema):
    overhead: _Overhead | None = None
    scheduling: _Scheduling | None = None


class _Limit(Schema):
    type: str
    min: dict[str, Milli] = Field(default_factory=dict)
    max: dict[str, Milli] = Field(default_factory=dict)
    default: MilliList = Field(default_factory=dict)
    default_request: MilliList = Field(default_factory=dict)
    max_limit_request_ratio: dict[str, Milli] = Field(default_factory=dict)


class _LimitRangeSpec(Schema):
    limits: tuple[_Limit, ...] = ()


class Admitted(NamedTuple):
    parts: list[Part]  # init containers, then the others
    pod_level: Part | None
    overhead: Amounts
    node_selector: Mapping[str, str]
    tolerations: tuple[Toleration, ...]
    priority: int
    preempts: bool
    refusal: str | None


class Admission:
    def __init__(self, by_kind: Mapping[str, Sequence[Manifest]], notes: list[str]) -> None:
        self._notes = notes
        self._priorities = {"system-node-critical": (2_000_001_000, True)}
        self._priorities["system-cluster-critical"] = (2_000_000_000, True)
        defaults = []
        for manifest in by_kind["PriorityClass"]:
            found = validate(PriorityClass, manifest.body, manifest.where)
            self._priorities[manifest.name] = (found.value, found.preemption_policy != "Never")
            if found.global_default:
                defaults.append(self._priorities[manifest.name])
        self._priorities[""] = min(defaults, default=(0, True))
        self._runtimes = {m.name: validate(RuntimeClass, m.body, m.where) for m in by_kind["RuntimeClass"]}
        self._ranges: dict[str, list[tuple[_Limit, ...]]] = defaultdict(list)
        for manifest in by_kind["LimitRange"]:
            self._ranges[manifest.namespace].append(manifest.spec_as(_LimitRangeSpec).limits)
        self._grace = tuple(
            Toleration.model_construct(key=key, operator="Exists", effect="NoExecute")
            for key in _GRACE_TAINTS
        )

    def admit(self, spec: PodSpec, namespace: str, stored: bool, where: str) -> Admitted:
        """A `stored` pod came from an API server, so today's policies are not applied to it again."""
        parts = [_defaulted(each, each.restart_policy != "Always") for each in spec.init_containers]
        parts += [_defaulted(each, False) for each in spec.containers]
        pod_level = _pod_level(spec, parts)
        overhead, selector, tolerations, refusal = spec.overhead, spec.node_selector, spec.tolerations, None
        if not stored:
            for limits in self._ranges.get(namespace, ()):
                parts = [_with_defaults(part, limits) for part in parts]
            if namespace in self._ranges:
                refusal = _outside_ranges(parts, self._ranges[namespace])
            tolerations += self._grace_for(tolerations)
            if runtime := self._runtimes.get(spec.runtime_class_name):
                overhead = runtime.overhead.pod_fixed if runtime.overhead else overhead
                if added := runtime.scheduling:
                    if any(selector.get(key, value) != value for key, value in added.node_selector.items()):
                        refusal = "its nodeSelector conflicts with that of its RuntimeClass"
                    selector, tolerations = selector | added.node_selector, tolerations + added.tolerations
            elif spec.runtime_class_name:
                self._notes.append(
                    f"RuntimeClass {spec.runtime_class_name} is not in the input, "
                    "so any overhead or node selector that it has is not counted"
                )
        priority, preempts = self._priority(spec, where)
        return Admitted(parts, pod_level, overhead, selector, tolerations, priority, preempts, refusal)

    def _grace_for(self, tolerations: tuple[Toleration, ...]) -> tuple[Toleration, ...]:
        if not tolerations:
            return self._grace
        keys = {each.key for each in tolerations if each.effect in ("", "NoExecute")}
        return tuple(each for each in self._grace if keys.isdisjoint(("", each.key)))

    def _priority(self, spec: PodSpec, where: str) -> tuple[int, bool]:
        name = spec.priority_class_name
        if name not in self._priorities and spec.priority is None:
            raise InputError(
                f"{where}.priorityClassName: {name!r}: no such PriorityClass"
                f"{suggest(name, self._priorities)}; add `kubectl get priorityclasses -o yaml` to the input"
            )
        value, preempts = self._priorities.get(name, (0, True))
        if spec.preemption_policy:
            preempts = spec.preemption_policy != "Never"
        return value if spec.priority is None else spec.priority, preempts


def _defaulted(container: Container, runs_to_end: bool) -> Part:
    if (resources := container.resources) is None:
        return Part({}, {}, runs_to_end)
    return Part(resources.limits | resources.requests, resources.limits, runs_to_end)


def _pod_level(spec: PodSpec, parts: Sequence[Part]) -> Part | None:
    resources = spec.resources
    if resources is None or not (resources.requests or resources.limits):
        return None
    limits = {
        resource: amount
        for resource, amount in total(parts, [part.limits for part in parts]).items()
        if resource.startswith("hugepages-") and resource not in resources.requests
    } | resources.limits
    if not limits:
        return Part(resources.requests, limits)
    summed = {r: n for r, n in total(parts, [part.requests for part in parts]).items() if r in (CPU, MEMORY)}
    return Part({r: n for r, n in limits.items() if is_pod_level(r)} | summed | resources.requests, limits)


def _with_defaults(part: Part, limits: Iterable[_Limit]) -> Part:
    default_limits: dict[str, int] = {}
    default_requests: dict[str, int] = {}
    for limit in limits:
        if limit.type == "Container":
            default_limits |= limit.max | limit.default
            default_requests |= limit.min | limit.max | limit.default | limit.default_request
    return part._replace(
        requests={**default_requests, **part.requests}, limits={**default_limits, **part.limits}
    )


def _outside_ranges(parts: Sequence[Part], ranges: Iterable[tuple[_Limit, ...]]) -> str | None:
    def shown(resource: str, milli: int) -> str:
        return f"{resource} {format_amount(resource, to_units(resource, milli))}"

    for part in parts:
        for resource, most in part.limits.items():
            if part.requests.get(resource, 0) > most:
                return f"a request is above the LimitRange's default limit of {shown(resource, most)}"
    whole = Part(total(parts, [p.requests for p in parts]), total(parts, [p.limits for p in parts]))
    for limit in (limit for limits in ranges for limit in limits):
        for part in {"Container": parts, "Pod": [whole]}.get(limit.type, ()):
            for resource, least in limit.min.items():
                if part.requests.get(resource, 0) < least:
                    return f"a LimitRange asks for at least {shown(resource, least)} per {limit.type}"
            for resource, most in limit.max.items():
                if part.limits.get(resource, most + 1) > most:
                    return f"a LimitRange allows a limit of at most {shown(resource, most)} per {limit.type}"
            for resource, ratio in limit.max_limit_request_ratio.items():
                if not 0 < part.limits.get(resource, 0) * 1000 <= ratio * part.requests.get(resource, 0):
                    return f"a LimitRange allows a {resource} limit of at most {ratio / 1000:g} x request"
    return None

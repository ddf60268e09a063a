"""A pod's metadata and spec to its PodClass, parsing each distinct spec once."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import orjson

from planner.cluster import labels as known
from planner.cluster.admission import Admission
from planner.cluster.demand import Part, demand_of
from planner.cluster.errors import InputError
from planner.cluster.metadata import Metadata
from planner.cluster.pods import ANY_IP, DEFAULT_SCHEDULER, AffinityTerm, HostPort, PodClass, SpreadRule
from planner.cluster.podspec import (
    PodAffinityTerm,
    PodSpec,
    Resources,
    SpreadConstraint,
    written_quantities,
)
from planner.cluster.quantity import likely_slip
from planner.cluster.schema import validate
from planner.cluster.selectors import LabelSelector, NodeChoice, Requirement, Selector, equal_to, selector_of

NOT_MODELLED = "not modelled: the pod has dynamic resource claims, whose devices packplan cannot allocate"

# Container name -> the requests that its status reports; under "", whether a resize is infeasible.
Resize = Mapping[str, Any]


class Origin(NamedTuple):
    """Where a spec stands, for messages."""

    where: str
    path: str


class ParsedSpec(NamedTuple):
    spec: PodSpec
    fields: dict[str, Any]  # those of PodClass that do not depend on the pod's labels


def fingerprint(value: object, where: str) -> bytes:
    try:
        return orjson.dumps(value, default=str)
    except orjson.JSONEncodeError as error:
        raise InputError(f"{where}: cannot be read: {error}") from None


class ClassMaker:
    def __init__(self, admission: Admission, stand_in: bool, notes: list[str]) -> None:
        self._admission = admission
        self._stand_in = stand_in
        self._notes = notes
        self._parsed: dict[bytes, ParsedSpec] = {}

    def parse(
        self, raw: Any, namespace: str, origin: Origin, stored: bool = False, resize: Resize | None = None
    ) -> ParsedSpec:
        key = fingerprint((raw, namespace, stored, resize), origin.where)
        if (parsed := self._parsed.get(key)) is None:
            spec = validate(PodSpec, raw, *origin)
            for field, resource, quantity in written_quantities(raw):
                if slip := likely_slip(resource, quantity):
                    self._notes.append(f"{origin.where}: {origin.path}.{field}: {quantity} {slip}")
            parsed = self._parsed[key] = ParsedSpec(
                spec, self._fields(spec, namespace, origin, stored, resize)
            )
        return parsed

    def _fields(
        self, spec: PodSpec, namespace: str, origin: Origin, stored: bool, resize: Resize | None
    ) -> dict[str, Any]:
        admitted = self._admission.admit(spec, namespace, stored, ": ".join(origin))
        containers = spec.init_containers + spec.containers
        parts = admitted.parts
        if resize:
            parts = [_resized(p, c.name, resize, origin) for p, c in zip(parts, containers, strict=True)]
        node_affinity = spec.affinity.node_affinity if spec.affinity else None
        required = node_affinity.required if node_affinity else None
        refusal = admitted.refusal and f"the API server would refuse the pod: {admitted.refusal}"
        return {
            "namespace": namespace,
            "demand": demand_of(parts, admitted.pod_level, admitted.overhead, self._stand_in),
            "priority": admitted.priority,
            "preempts": admitted.preempts,
            "scheduler_name": spec.scheduler_name or DEFAULT_SCHEDULER,
            "node_choice": NodeChoice(equal_to(admitted.node_selector), required.terms if required else None),
            "preferred_nodes": tuple([(p.weight, p.preference.term) for p in node_affinity.preferred])
            if node_affinity
            else (),
            "tolerations": admitted.tolerations,
            "host_ports": tuple(
                [
                    HostPort(port.protocol or "TCP", number, port.host_ip or ANY_IP)
                    for container, part in zip(containers, parts, strict=True)
                    for port in container.ports
                    if (number := port.host_port or port.container_port * spec.host_network)
                    and not part.runs_to_end
                ]
            ),
            "images": tuple([container.image for container in containers]),
            "volumes": spec.volumes,
            "gated": bool(spec.scheduling_gates),
            "unplannable": NOT_MODELLED if spec.resource_claims else refusal,
        }


def make_class(parsed: ParsedSpec, metadata: Metadata, labels: Mapping[str, str], **more: Any) -> PodClass:
    spec, namespace = parsed.spec, parsed.fields["namespace"]
    if (affinity := spec.affinity) is not None:
        preferred = []
        for field, rules, sign in (
            ("affinity", affinity.pod_affinity, 1),
            ("anti_affinity", affinity.pod_anti_affinity, -1),
        ):
            if rules:
                more[field] = tuple([_affinity_term(term, namespace, labels) for term in rules.required])
                preferred += [
                    (sign * each.weight, _affinity_term(each.pod_affinity_term, namespace, labels))
                    for each in rules.preferred
                ]
        more["preferred_pods"] = tuple(preferred)
    annotations = metadata.annotations
    return PodClass(
        labels=labels,
        annotations={key: annotations[key] for key in known.EVICTION_ANNOTATIONS if key in annotations},
        spread=tuple([spread_rule(each, labels) for each in spec.topology_spread_constraints]),
        **parsed.fields,
        **more,
    )


def spread_rule(constraint: SpreadConstraint, labels: Mapping[str, str]) -> SpreadRule:
    return SpreadRule(
        constraint.topology_key,
        constraint.max_skew,
        _merged(constraint.label_selector, labels, constraint.match_label_keys),
        constraint.when_unsatisfiable == "DoNotSchedule",
        constraint.min_domains,
        constraint.node_affinity_policy == "Honor",
        constraint.node_taints_policy == "Honor",
    )


def _affinity_term(term: PodAffinityTerm, namespace: str, labels: Mapping[str, str]) -> AffinityTerm:
    return AffinityTerm(
        term.topology_key,
        _merged(term.label_selector, labels, term.match_label_keys, term.mismatch_label_keys),
        term.namespaces if term.namespaces or term.namespace_selector else (namespace,),
        selector_of(term.namespace_selector),
    )


def _merged(
    selector: LabelSelector | None, labels: Mapping[str, str], same: Iterable[str], other: Iterable[str] = ()
) -> Selector | None:
    """The selector with the pod's own values of matchLabelKeys and mismatchLabelKeys."""
    if selector is None:
        return None
    added = [Requirement(key, "In", (labels[key],)) for key in same if key in labels]
    added += [Requirement(key, "NotIn", (labels[key],)) for key in other if key in labels]
    return tuple(dict.fromkeys((*selector.selector, *added)))


def _resized(part: Part, name: str, resize: Resize, origin: Origin) -> Part:
    if part.runs_to_end or name not in resize:
        return part
    reported = [
        validate(Resources, {"requests": each}, origin.where, "status.containerStatuses").requests
        for each in resize[name]
    ]
    if not resize.get(""):
        reported.append(dict(part.requests))
    held = {r: max(each.get(r, 0) for each in reported) for r in set(part.requests).union(*reported)}
    return part if held == part.requests else part._replace(resized=held)

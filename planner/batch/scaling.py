"""More or fewer replicas, and larger or smaller requests, in manifests and dumps alike."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from itertools import cycle, islice

from planner.batch.draft import Draft, keep_claims, trail, unbind
from planner.batch.families import Family
from planner.batch.study import Scale
from planner.cluster import InputError, Pod, limits
from planner.cluster.manifests import Object
from planner.cluster.quantity import CPU, MEMORY, format_amount, parse_amount
from planner.cluster.workloads import Workload, autoscaler_bounds

# The entries of `scale` that select each family, in order.
Scaled = Mapping[Family, Sequence[Scale]]


def scale(draft: Draft, scaled: Scaled) -> None:
    loose: dict[object, tuple[list[Pod], Sequence[Scale]]] = {}
    for family, scales in scaled.items():
        _resize(draft, family, scales)
        if family.is_daemon or not any(each.replicas for each in scales):
            continue
        for workload, pods in _parts(draft, family):
            if workload:
                _set_replicas(draft, workload, pods, scales)
            else:
                # Like pods without an owner count as one workload, or 1.1x would round each up to two.
                key = family if pods[0].cls.owner else (pods[0].cls, *map(id, scales))
                loose.setdefault(key, ([], scales))[0].extend(pods)
                for operator in (each for each in family.manifests if not each.is_core):
                    draft.drop(operator)  # which would make its pods anew once none is left
    for pods, scales in loose.values():
        _copy_or_drop(draft, pods, _wanted(len(pods), scales))
    _scale_autoscalers(draft, scaled)


def check_size(scaled: Scaled) -> None:
    alike: dict[object, list[Family]] = defaultdict(list)
    for family, scales in scaled.items():
        if not family.is_daemon:
            alike[len(family.pods), *map(id, scales)].append(family)
    total = sum(len(each) * _wanted(len(each[0].pods), scaled[each[0]]) for each in alike.values())
    if total > limits.PODS:
        raise InputError(f"scale: {total:,} pods are past the limit of {limits.PODS:,}")


def _wanted(replicas: int, scales: Iterable[Scale]) -> int:
    """Rounded once, at the end."""
    exact = Fraction(replicas)
    for amount in (each.replicas for each in scales if each.replicas):
        exact = amount.value * (exact if amount.relative else 1)
    return math.ceil(exact)


def _parts(draft: Draft, family: Family) -> list[tuple[Workload | None, list[Pod]]]:
    """Each workload with its pods that exist, then the pods for which the input has no workload."""
    existing = [pod for pod in family.pods if draft.object_of(pod) and not pod.cls.terminating]
    workloads = [each for each in family.workloads if each.manifest.is_core or not existing]
    refs = {str(each.ref) for each in workloads}
    owned: dict[str | None, list[Pod]] = defaultdict(list)
    for pod in existing:
        owned[next((ref for ref in (str(pod.cls.controller), pod.cls.owner) if ref in refs), None)].append(
            pod
        )
    # Old revisions and finished jobs stay at zero.
    active = [each for each in workloads if each.replicas] or workloads[:1]
    parts: list[tuple[Workload | None, list[Pod]]] = [(each, owned[str(each.ref)]) for each in active]
    return [*parts, (None, owned[None])] if owned[None] else parts


def _set_replicas(draft: Draft, workload: Workload, pods: Sequence[Pod], scales: Sequence[Scale]) -> None:
    wanted = _wanted(workload.replicas, scales)
    if wanted == workload.replicas:
        return
    above = trail(draft.edit(workload.manifest), workload.path)[:-1]
    holder = next((each for each in reversed(above) if "template" in each), above[-1])
    if workload.manifest.is_core and workload.manifest.kind in ("Job", "CronJob"):
        holder |= {"parallelism": wanted, "completions": 2**31 - 1}
    elif workload.manifest.is_core:
        holder["replicas"] = wanted
    else:  # a custom resource's pods are the product of several counts
        field = "parallelism" if "parallelism" in holder else "replicas"
        each_makes = workload.replicas // int(holder.get(field) or 1) or 1
        holder[field] = -(-wanted // each_makes)
    _drop_surplus(draft, pods, wanted)


def _drop_surplus(draft: Draft, pods: Sequence[Pod], wanted: int) -> None:
    """A StatefulSet gives up its highest ordinals, other controllers their Pending and newest pods."""

    def seniority(pod: Pod) -> tuple[bool, str, int, str]:
        if _is_stateful(pod):
            return False, "", len(pod.key), pod.key
        return pod.node is None, pod.created, len(pod.key), pod.key

    for pod in sorted(pods, key=seniority)[wanted:]:
        draft.drop_pod(pod)


def _is_stateful(pod: Pod) -> bool:
    return pod.cls.controller is not None and pod.cls.controller.kind == "StatefulSet"


def _copy_or_drop(draft: Draft, pods: Sequence[Pod], wanted: int) -> None:
    _drop_surplus(draft, pods, wanted)
    for pod in islice(cycle(pods), max(0, wanted - len(pods))):
        if manifest := draft.object_of(pod):
            twin = draft.add_like(manifest).body
            unbind(twin)
            # A new replica of a StatefulSet gets volumes of its own, wherever it lands.
            keep_claims(twin, () if _is_stateful(pod) else (key.partition("/")[2] for key in pod.cls.claims))


def _scale_autoscalers(draft: Draft, scaled: Scaled) -> None:
    """Jobs that size a workload by its autoscaler's bounds are to see the change too."""
    autoscalers = [m for m in draft.cluster.manifests if m.kind == "HorizontalPodAutoscaler" and m.is_core]
    if not autoscalers:
        return
    by_owner = {(f.namespace, owner): scales for f, scales in scaled.items() for owner in f.owners}
    for manifest, (namespace, target, bounds) in zip(
        autoscalers, autoscaler_bounds(autoscalers), strict=True
    ):
        if scales := by_owner.get((namespace, target)):
            draft.edit(manifest)["spec"] |= {
                f"{end}Replicas": _wanted(n, scales) for end, n in bounds.items()
            }


def _resize(draft: Draft, family: Family, scales: Sequence[Scale]) -> None:
    """Its pods queue again, as in a rollout: where they are, they might no longer fit."""
    factors = {
        resource: math.prod(f.value for each in scales for f in (each.requests, getattr(each, resource)) if f)
        for resource in (CPU, MEMORY)
    }
    if not (factors := {resource: factor for resource, factor in factors.items() if factor != 1}):
        return
    for workload in family.workloads:
        _multiply(trail(draft.edit(workload.manifest), workload.path)[-1], factors)
    for pod in family.pods:
        draft.requeue(pod)
        if manifest := draft.object_of(pod):
            _multiply(draft.edit(manifest), factors)


def _multiply(pod: Object, factors: Mapping[str, Fraction | int]) -> None:
    """Limits too, which stand in for missing requests and may not be below them."""
    spec = pod.get("spec") or {}
    for part in (spec, *(spec.get("initContainers") or ()), *(spec.get("containers") or ())):
        resources = part.get("resources") or {}
        for amounts in (resources.get("requests") or {}, resources.get("limits") or {}):
            for resource in factors.keys() & amounts.keys():
                amount = math.ceil(parse_amount(resource, amounts[resource]) * factors[resource])
                amounts[resource] = format_amount(resource, amount)

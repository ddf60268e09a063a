"""What a pod asks of a node: its containers' resources, added up as Kubernetes does."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from planner.cluster.quantity import CPU, MEMORY, Amounts, to_units

# What the scheduler's scores assume of a container that has no such request, in thousandths.
NON_ZERO = {CPU: 100, MEMORY: 200 * 2**20 * 1000}

QoS = Literal["Guaranteed", "Burstable", "BestEffort"]


class Part(NamedTuple):
    """A container, or the pod level, in thousandths and after defaulting."""

    requests: Amounts
    limits: Amounts
    runs_to_end: bool = False  # an init container that is no sidecar
    resized: Amounts | None = None  # what its status says that it holds, if that differs


@dataclass(frozen=True, slots=True, eq=False)
class Demand:
    requests: Amounts  # what must be free on a node
    held: Amounts  # what it takes once there; differs only during a resize
    scored: Amounts  # what NodeResourcesFit scores it by
    scored_held: Amounts  # what it adds to its node's total for that score
    limits: Amounts
    qos: QoS
    lacks_request: bool  # some lasting container has no CPU or no memory request
    caps_memory: bool  # the pod, or each of its lasting containers, has a memory limit


def total(parts: Sequence[Part], amounts: Iterable[Amounts]) -> dict[str, int]:
    """The larger of the lasting containers' sum and each init container with the sidecars before it."""
    steady: dict[str, int] = {}
    peak: dict[str, int] = {}
    for part, own in zip(parts, amounts, strict=True):
        for resource, amount in own.items():
            if part.runs_to_end:
                peak[resource] = max(peak.get(resource, 0), amount)
            else:
                steady[resource] = steady.get(resource, 0) + amount
        if part.runs_to_end:
            for resource, sidecars in steady.items():
                peak[resource] = max(peak.get(resource, 0), sidecars + own.get(resource, 0))
    for resource, amount in peak.items():
        steady[resource] = max(steady.get(resource, 0), amount)
    return steady


def is_pod_level(resource: str) -> bool:
    return resource in (CPU, MEMORY) or resource.startswith("hugepages-")


def demand_of(parts: Sequence[Part], pod_level: Part | None, overhead: Amounts, stand_in: bool) -> Demand:
    """`parts` are the init containers, then the others. `stand_in` fills in missing lasting requests."""
    own = {r: n for r, n in pod_level.requests.items() if is_pod_level(r)} if pod_level else {}
    missing = NON_ZERO.keys() - own.keys()
    lacks_request = any(not part.runs_to_end and not missing <= part.requests.keys() for part in parts)
    limited = [bool(part.limits.get(MEMORY)) for part in parts if not part.runs_to_end]
    caps_memory = all(limited) or bool(pod_level and pod_level.limits.get(MEMORY))
    qos = _qos([pod_level] if pod_level else parts)
    if stand_in and lacks_request:
        parts = [p if p.runs_to_end else p._replace(requests={**NON_ZERO, **p.requests}) for p in parts]

    def add_up(amounts: Iterable[Amounts], override: Amounts) -> dict[str, int]:
        milli = total(parts, amounts) | dict(override)
        for resource, amount in overhead.items():
            milli[resource] = milli.get(resource, 0) + amount
        return {resource: to_units(resource, amount) for resource, amount in milli.items()}

    asked = [part.requests for part in parts]
    held = scored = scored_held = requests = add_up(asked, own)
    resizing = any(part.resized is not None for part in parts)
    if resizing or own or not all(CPU in each and MEMORY in each for each in asked):
        holding = [
            part.requests if part.resized is None else {**part.requests, **part.resized} for part in parts
        ]
        held = add_up(holding, own)
        defaults = {r: n for r, n in NON_ZERO.items() if not own or r not in held}
        scored = add_up([{**NON_ZERO, **each} for each in asked], {})
        scored_held = add_up([{**defaults, **each} for each in holding], own)
    return Demand(
        requests,
        held,
        scored,
        scored_held,
        _limits(parts, pod_level, overhead),
        qos,
        lacks_request,
        caps_memory,
    )


def _limits(parts: Sequence[Part], pod_level: Part | None, overhead: Mapping[str, int]) -> Amounts:
    milli = total(parts, [part.limits for part in parts]) | dict(pod_level.limits if pod_level else {})
    return {r: to_units(r, n + overhead.get(r, 0) if n else 0) for r, n in milli.items()}


def _qos(parts: Sequence[Part]) -> QoS:
    pairs = [(part.requests.get(r, 0), part.limits.get(r, 0)) for part in parts for r in (CPU, MEMORY)]
    if not any(request or limit for request, limit in pairs):
        return "BestEffort"
    return "Guaranteed" if all(request == limit > 0 for request, limit in pairs) else "Burstable"

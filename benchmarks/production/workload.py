"""The description of a workload, from which its objects are made."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from random import Random
from typing import Any, Literal, NamedTuple

from benchmarks.production.cluster_scoped import MESH_NAMESPACES
from benchmarks.production.identifiers import hex_digits
from benchmarks.production.nodes import Node

Strictness = Literal["soft", "hard"] | None


class Requests(NamedTuple):
    """Resource requests, in which zero means that there is no request."""

    millicores: int
    mebibytes: int
    gpus: int = 0


class Usage(NamedTuple):
    """The shares of its requests that a container uses."""

    cpu: float
    memory: float


class Container(NamedTuple):
    name: str
    image: str
    requests: Requests
    limit_mebibytes: int


SIDECAR_REQUESTS = Requests(100, 128)


@dataclass(eq=False)
class Workload:
    kind: str
    namespace: str
    name: str
    replicas: int  # This is 0 for a DaemonSet, and the number of running Jobs for a CronJob.
    containers: list[Container]
    usage: Usage
    node_group: str = "general"  # "either" allows both general and spot nodes.
    zone_spread: Strictness = None
    anti_affinity: Strictness = None
    disruption_budget: tuple[str, int | str] | None = None  # a PodDisruptionBudget's field and its value
    autoscale_factor: float | None = None  # an autoscaler's maxReplicas, as a multiple of `replicas`
    priority_class: str | None = None
    has_empty_dir: bool = False
    safe_to_evict: bool = True
    volume_gibibytes: int = 0
    placement: list[Node | None] = field(default_factory=list)  # each pod's node, or None if it is Pending

    @property
    def in_mesh(self) -> bool:
        return self.kind == "Deployment" and self.namespace in MESH_NAMESPACES

    @property
    def ready_replicas(self) -> int:
        return sum(node is not None for node in self.placement)

    @cached_property
    def pod_requests(self) -> Requests:
        """The requests of one pod, including its injected sidecar."""
        parts = [container.requests for container in self.containers]
        if self.in_mesh:
            parts.append(SIDECAR_REQUESTS)
        return Requests(*map(sum, zip(*parts, strict=True)))


def draw_workload(
    rng: Random,
    kind: str,
    namespace: str,
    name: str,
    replicas: int,
    requests: Requests,
    more_containers: Sequence[tuple[str, Requests]] = (),
    **options: Any,
) -> Workload:
    """Return a Workload with random image tags, memory limits and usage. `options` are its other fields."""
    containers = [_draw_container(rng, *each) for each in [(name, requests), *more_containers]]
    usage = Usage(cpu=min(0.9, rng.lognormvariate(math.log(0.2), 0.6)), memory=rng.uniform(0.3, 0.8))
    return Workload(kind, namespace, name, replicas, containers, usage, **options)


def _draw_container(rng: Random, name: str, requests: Requests) -> Container:
    image = f"images.example/{name}:{hex_digits(rng, 7)}"
    limit = int(requests.mebibytes * rng.choice([1, 1, 1.5, 2])) if requests.mebibytes else 0
    return Container(name, image, requests, limit)

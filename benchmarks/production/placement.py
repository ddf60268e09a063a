"""A small LeastAllocated scheduler that keeps every hard rule, independent of the planner's own."""

from collections import defaultdict
from random import Random

import numpy as np

from benchmarks.cases import ZONES
from benchmarks.production.nodes import Node
from benchmarks.production.noise import GaussianNoise
from benchmarks.production.workload import Workload

# The standard deviation of a node's score, which makes nodes as uneven as in a long-lived cluster.
SCORE_NOISE = 9


def place_pods(rng: Random, fleet: list[Node], workloads: list[Workload]) -> None:
    """Fill in the `placement` of each workload. Large pods go first, so that nearly all find a node."""
    noise = GaussianNoise(rng)
    scheduler = _Scheduler(fleet, noise)
    with noise:
        for workload in workloads:
            if workload.kind == "DaemonSet":
                scheduler.place_daemon_pods(workload)
    queue = [workload for workload in workloads for _ in range(workload.replicas)]
    rng.shuffle(queue)
    queue.sort(key=_size_class, reverse=True)
    with noise:
        for workload in queue:
            scheduler.place_pod(workload)


def _size_class(workload: Workload) -> int:
    return workload.pod_requests.millicores // 2000 + workload.pod_requests.mebibytes // 8192


class _Scheduler:
    """Arrays have a column for each node. Resources are in the rows: millicores, MiB, GPUs and pods."""

    def __init__(self, fleet: list[Node], noise: GaussianNoise) -> None:
        self._fleet = fleet
        self._noise = noise
        machines = [node.instance_type for node in fleet]
        self._allocatable = np.array(
            [
                [machine.allocatable_millicores for machine in machines],
                [machine.allocatable_kib // 1024 for machine in machines],
                [machine.gpus for machine in machines],
                [machine.max_pods for machine in machines],
            ]
        )
        self._requested = np.zeros_like(self._allocatable)
        self._zone = np.array([ZONES.index(node.zone) for node in fleet])
        groups = np.array([node.group for node in fleet])
        self._in_group = {group: groups == group for group in set(groups)}
        self._in_group["either"] = self._in_group["general"] | self._in_group["spot"]
        self._nodes_of: dict[Workload, list[int]] = defaultdict(list)

    def place_daemon_pods(self, workload: Workload) -> None:
        for index, node in enumerate(self._fleet):
            if workload.node_group != "gpu" or node.group == "gpu":
                self._noise.draw(1)  # Every candidate takes a draw, even if it is the only one.
                self._bind(workload, index)

    def place_pod(self, workload: Workload) -> None:
        taken = np.array(self._nodes_of[workload], dtype=int)
        replicas_on_node = np.bincount(taken, minlength=len(self._fleet))
        replicas_in_zone = np.bincount(self._zone[taken], minlength=len(ZONES))[self._zone]
        requested = self._requested + np.array([*workload.pod_requests, 1])[:, np.newaxis]

        eligible = self._in_group[workload.node_group]
        feasible = eligible & (requested <= self._allocatable).all(axis=0)
        if workload.anti_affinity == "hard":
            feasible &= replicas_on_node == 0
        if workload.zone_spread == "hard":
            feasible &= replicas_in_zone == replicas_in_zone[eligible].min()
        candidates = np.flatnonzero(feasible)
        if len(candidates) == 0:
            workload.placement.append(None)
            return

        scores = (
            100
            - 50 * requested[0] / self._allocatable[0]
            - 50 * requested[1] / self._allocatable[1]
            - replicas_on_node * (60 if workload.anti_affinity else 15)
            - replicas_in_zone * (25 if workload.zone_spread else 5)
        )
        noisy_scores = scores[candidates] + SCORE_NOISE * self._noise.draw(len(candidates))
        self._bind(workload, int(candidates[noisy_scores.argmax()]))

    def _bind(self, workload: Workload, index: int) -> None:
        self._requested[:, index] += [*workload.pod_requests, 1]
        self._nodes_of[workload].append(index)
        workload.placement.append(self._fleet[index])

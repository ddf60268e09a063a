"""Loses nodes and brings them back. The controllers must be stopped, as pods are replaced by hand."""

import itertools
from random import Random

from tests.realkube.control_plane import ControlPlane, Obj
from tests.realkube.convergence import QUIET_SECONDS
from tests.realkube.nodes import Nodes
from tests.realkube.pod_copies import bound_copy, replacement_spec
from tests.realkube.pod_view import PodView, node_of
from tests.realkube.workloads import movable_pods


class Losses:
    def __init__(self, plane: ControlPlane, view: PodView, nodes: Nodes, rng: Random) -> None:
        self._plane = plane
        self._view = view
        self._nodes = nodes
        self._rng = rng
        self._pod_numbers = itertools.count()

    def lose(self, node_names: list[str]) -> list[Obj]:
        """Delete the nodes, and return the replacement pods that stay Pending. Then put everything back."""
        lost_pods = movable_pods(self._view.pods(), node_names, self._rng)
        if not lost_pods:
            return []
        lost_nodes = [self._nodes.delete(name) for name in node_names]
        self._view.delete(lost_pods)
        self._nodes.wait_for_scheduler()

        replacements = self._schedule_replacements(lost_pods)

        self._view.delete(replacements)
        for node in lost_nodes:
            self._nodes.add(node)
        for restored in [self._plane.create(bound_copy(pod)) for pod in lost_pods]:
            self._view.wait_for_outcome(restored)
        self._nodes.wait_for_scheduler()
        return [pod for pod in replacements if not node_of(pod)]

    def _schedule_replacements(self, lost_pods: list[Obj]) -> list[Obj]:
        """Return the replacements, once those that are Pending have all failed in the final state."""
        bound: list[Obj] = []
        queue = lost_pods
        while True:
            created = [self._create_replacement(pod) for pod in queue]
            attempts = [self._view.wait_for_outcome(pod) for pod in created]
            if not all(map(node_of, attempts)):
                # The scheduler may be retrying a pod that a later pod has made room for.
                self._view.wait_until_unchanged(QUIET_SECONDS)
                attempts = [self._view.wait_for_outcome(pod) for pod in created]
            pending = [pod for pod in attempts if not node_of(pod)]
            bound += [pod for pod in attempts if node_of(pod)]
            if len(pending) in (0, len(queue)):
                return bound + pending
            self._view.delete(pending)
            queue = pending

    def _create_replacement(self, pod: Obj) -> Obj:
        # With a new name, a late status update for an earlier pod cannot be mistaken for this pod's.
        metadata = pod["metadata"] | {"name": f"replacement-{next(self._pod_numbers)}"}
        return self._plane.create({**pod, "metadata": metadata, "spec": replacement_spec(pod), "status": {}})

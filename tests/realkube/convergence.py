"""Decides when the controllers and the scheduler have finished with some workloads, or are stuck."""

from collections import Counter
from functools import partial

from tests.realkube.control_plane import ControlPlane, Obj, namespace, object_path, until
from tests.realkube.pod_view import WORKLOAD, PodView, annotation, is_running, is_unschedulable, node_of, uid
from tests.realkube.workloads import Workload, owner_of

# A rollout adds this annotation to the pod template.
ROLLED_OUT = "packplan.test/rolled-out"
# Pending pods are retried once no pod has changed for this long, so that bindings in flight can finish.
QUIET_SECONDS = 0.15


class Convergence:
    """Follows the workloads that still have a controller."""

    def __init__(self, plane: ControlPlane, view: PodView, workloads: list[Workload]) -> None:
        self.workloads = list(workloads)
        self._plane = plane
        self._view = view
        self._replicas: Counter[str] = Counter()

    def expect(self, workload: Workload) -> None:
        """Count on the pods of a workload that has been created. Stand-ins for one Job share a name."""
        if workload.kind == "DaemonSet":
            status = until(partial(self._current_status, workload), workload.name, pause=0.02)
            self._replicas[workload.name] = status["desiredNumberScheduled"]
        else:
            self._replicas[workload.name] += workload.controller["spec"]["replicas"]

    def wait(self, workloads: list[Workload], updated_pods: int = 0) -> list[Obj]:
        """Wait until each workload has an unschedulable pod or runs all its pods, and return the pods.

        In a rollout, a workload must also have `updated_pods` pods of the new template.
        """
        pods_at_rest: dict[str, list[Obj]] = {}

        def is_at_rest(name: str) -> bool:
            pods = pods_at_rest[name] = self._view.pods_of(name)
            if not all(is_running(pod) or is_unschedulable(pod) for pod in pods):
                return False
            if any(map(is_unschedulable, pods)):
                return True
            updated = [pod for pod in pods if annotation(pod, ROLLED_OUT)]
            return len(pods) == self._replicas[name] and len(updated) >= updated_pods

        for workload in workloads:
            self._view.wait(partial(is_at_rest, workload.name), workload.name)
        return [pod for pods in pods_at_rest.values() for pod in pods]

    def stuck_pods(self, workloads: list[Workload], updated_pods: int = 0) -> list[Obj]:
        """Wait as `wait` does, and return the pods that stay Pending for good.

        A pod's condition may date from an earlier state of the cluster, and the scheduler cannot be asked
        to try again. So Pending pods are deleted, and are stuck only if their replacements fail as well
        while no other pod changes.
        """
        state_before_retry = None
        while True:
            pods = self.wait(workloads, updated_pods)
            pending = [pod for pod in pods if not node_of(pod)]
            if not pending:
                return []
            self._view.wait_until_unchanged(QUIET_SECONDS)
            self._wait_for_controllers(workloads)
            if pods != self._pods_of(workloads):
                continue
            state = ({uid(pod) for pod in pods if node_of(pod)}, len(pending))
            if state == state_before_retry:
                return pending
            state_before_retry = state
            self._view.delete(pending)

    def abandon(self, stuck: list[Obj]) -> None:
        """Remove stuck pods for good by deleting their controllers. The bound pods stay where they are."""
        names = {annotation(pod, WORKLOAD) for pod in stuck}
        abandoned = [workload for workload in self.workloads if workload.name in names]
        for workload in abandoned:
            self.workloads.remove(workload)
            self._plane.call("DELETE", object_path(workload.controller))
            if workload.kind == "Deployment":
                for path in {_replica_set_path(pod) for pod in self._view.pods_of(workload.name)}:
                    self._plane.call("DELETE", path)
        # A controller that has not yet seen its own deletion replaces the pods once more.
        while pending := [pod for pod in self._pods_of(abandoned) if not node_of(pod)]:
            self._view.delete(pending)
            self._view.wait_until_unchanged(QUIET_SECONDS)

    def _pods_of(self, workloads: list[Workload]) -> list[Obj]:
        names = dict.fromkeys(workload.name for workload in workloads)
        return [pod for name in names for pod in self._view.pods_of(name)]

    def _current_status(self, workload: Workload) -> Obj | None:
        """Return the workload's status, or None if its controller has not yet seen the latest spec."""
        stored = self._plane.call("GET", object_path(workload.controller))
        if stored["status"].get("observedGeneration") != stored["metadata"]["generation"]:
            return None
        return stored["status"]

    def _wait_for_controllers(self, workloads: list[Workload]) -> None:
        """Wait until the controllers of the workloads with Pending pods have nothing left to do."""
        for workload in workloads:
            if not all(map(node_of, self._view.pods_of(workload.name))):
                until(partial(self._has_caught_up, workload), f"the controller of {workload.name}")

    def _has_caught_up(self, workload: Workload) -> bool:
        """Return whether the status agrees with the pods. A controller acts before it writes the status."""
        status = self._current_status(workload)
        if status is None:
            return False
        pods = self._view.pods_of(workload.name)
        ready = sum(map(is_running, pods))
        if workload.kind in ("DaemonSet", "ReplicaSet"):
            return len(pods) == self._replicas[workload.name]
        if workload.kind == "Deployment" and status.get("unavailableReplicas", 0) != len(pods) - ready:
            return False  # Its ReplicaSets have yet to create or delete pods.
        return status.get("replicas", 0) == len(pods) and status.get("availableReplicas", 0) == ready


def _replica_set_path(pod: Obj) -> str:
    return f"apis/apps/v1/namespaces/{namespace(pod)}/replicasets/{owner_of(pod)['name']}"

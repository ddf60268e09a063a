"""A stand-in for the kubelets of all nodes, in which containers start and stop at once."""

import threading
from http import HTTPStatus
from queue import SimpleQueue

from tests.realkube.control_plane import ApiError, ControlPlane, Obj, object_path
from tests.realkube.pod_view import is_running, is_terminating, node_of, uid

RUNNING = {
    "phase": "Running",
    "conditions": [{"type": "PodScheduled", "status": "True"}, {"type": "Ready", "status": "True"}],
}
# The answers to a request for a pod that is gone, or whose name has passed to a pod with another UID.
POD_IS_GONE = (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT, HTTPStatus.UNPROCESSABLE_ENTITY)


class Kubelet:
    """A thread that marks bound pods Running and Ready, and finishes the deletion of terminating pods."""

    def __init__(self, plane: ControlPlane) -> None:
        self._plane = plane
        self._queue: SimpleQueue[Obj | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def notice(self, pod: Obj) -> None:
        """Take a new or changed pod from a watch."""
        if self._thread.is_alive() and node_of(pod) and not is_running(pod):
            self._queue.put(pod)

    def stop(self) -> None:
        self._queue.put(None)
        self._thread.join()

    def _run(self) -> None:
        while pod := self._queue.get():
            try:
                self._sync(pod)
            except ApiError as error:
                if error.status not in POD_IS_GONE:
                    raise

    def _sync(self, pod: Obj) -> None:
        # Requests name the UID, because a StatefulSet gives a new pod the name of the old one.
        same_pod = {"uid": uid(pod)}
        if not is_terminating(pod):
            self._plane.call("PATCH", f"{object_path(pod)}/status", {"metadata": same_pod, "status": RUNNING})
        elif pod["metadata"].get("deletionGracePeriodSeconds"):
            self._plane.call("DELETE", object_path(pod), {"gracePeriodSeconds": 0, "preconditions": same_pod})

"""An in-memory view of a control plane's pods, which a watch keeps up to date."""

import threading
from collections import defaultdict
from collections.abc import Callable

from tests.realkube.control_plane import ControlPlane, Obj, key, outcome

# The annotation that holds a pod's workload, as "namespace/Kind/name".
WORKLOAD = "packplan.test/workload"
# A wait fails if no pod changes for this long.
TIMEOUT_SECONDS = 60


def uid(obj: Obj) -> str:
    return obj["metadata"]["uid"]


def annotation(obj: Obj, name: str) -> str | None:
    return (obj["metadata"].get("annotations") or {}).get(name)


def node_of(pod: Obj) -> str | None:
    return pod["spec"].get("nodeName")


def is_terminating(pod: Obj) -> bool:
    return bool(pod["metadata"].get("deletionTimestamp"))


def is_running(pod: Obj) -> bool:
    return pod["status"].get("phase") == "Running" and not is_terminating(pod)


def is_unschedulable(pod: Obj) -> bool:
    return not node_of(pod) and outcome(pod) is not None


class PodView:
    """Its thread ends when the control plane stops. `on_change` is called with each new or changed pod."""

    def __init__(self, plane: ControlPlane, on_change: Callable[[Obj], None]) -> None:
        self._plane = plane
        self._pods: dict[str, Obj] = {}
        self._by_workload: dict[str | None, dict[str, Obj]] = defaultdict(dict)
        self._deleted: set[str] = set()
        self._changed = threading.Condition()
        self._error: Exception | None = None
        threading.Thread(target=self._follow, args=(on_change,), daemon=True).start()

    def _follow(self, on_change: Callable[[Obj], None]) -> None:
        try:
            for event in self._plane.watch("api/v1/pods"):
                pod = event["object"]
                with self._changed:
                    siblings = self._by_workload[annotation(pod, WORKLOAD)]
                    if event["type"] == "DELETED":
                        del self._pods[uid(pod)], siblings[uid(pod)]
                        self._deleted.add(uid(pod))
                    else:
                        self._pods[uid(pod)] = siblings[uid(pod)] = pod
                        on_change(pod)
                    self._changed.notify_all()
        except Exception as error:  # The next wait raises it, unless the control plane has just stopped.
            with self._changed:
                self._error = error
                self._changed.notify_all()

    def pods(self) -> list[Obj]:
        with self._changed:
            return list(self._pods.values())

    def pods_of(self, workload: str) -> list[Obj]:
        with self._changed:
            return list(self._by_workload[workload].values())

    def wait(self, condition: Callable[[], bool], what: str) -> None:
        """Wait until `condition` holds. The view does not change while it is evaluated."""
        with self._changed:
            while not condition():
                if self._error:
                    raise RuntimeError("The watch on pods has failed.") from self._error
                if not self._changed.wait(TIMEOUT_SECONDS):
                    raise TimeoutError(f"No pod changed in {TIMEOUT_SECONDS} s of waiting for {what}.")

    def wait_for_outcome(self, pod: Obj) -> Obj:
        """Wait until the pod is bound or unschedulable, and return it in that state."""
        self.wait(lambda: uid(pod) in self._pods and bool(outcome(self._pods[uid(pod)])), "the scheduler")
        return self._pods[uid(pod)]

    def delete(self, pods: list[Obj]) -> None:
        """Delete the pods without a grace period, and wait until they have left the view."""
        for pod in pods:
            self._plane.delete_pod(key(pod))
        uids = {uid(pod) for pod in pods}
        self.wait(lambda: uids <= self._deleted, "the deletion of pods")

    def wait_until_unchanged(self, seconds: float) -> None:
        """Wait until no pod has changed for `seconds`."""
        with self._changed:
            while self._changed.wait(seconds):
                pass

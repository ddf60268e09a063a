"""Plays a whole trial on the real scheduler and the real workload controllers, without preemption.

A trial reaches a fleet, rolls out every workload, and loses each node or zone in turn. It uses nothing of
the planner's simulation, so it can serve as a check on it. The seed fixes the orders of workloads and
pods. It does not fix the result, as the scheduler breaks ties at random and races with the controllers.
"""

import copy
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from random import Random
from typing import Literal, NamedTuple, get_args

from tests.realkube.claims import require_bound_claims
from tests.realkube.control_plane import ControlPlane, Obj, key, object_path, outcome
from tests.realkube.convergence import ROLLED_OUT, Convergence
from tests.realkube.kubelet import Kubelet
from tests.realkube.loading import create_with_pods, load_supporting_objects
from tests.realkube.losses import Losses
from tests.realkube.nodes import Nodes, with_cordon
from tests.realkube.pod_copies import bound_copy
from tests.realkube.pod_view import WORKLOAD, PodView, annotation, node_of
from tests.realkube.workloads import Workload, find_workloads, movable_pods

Survive = Literal["none", "rollout", "node", "zone"]
Event = Literal["reach", "rollout", "loss", "zoneLoss"]


class Failure(NamedTuple):
    """The pods of one workload that one event left Pending. Each lost node or zone is its own event."""

    workload: str  # "namespace/Kind/name"
    event: Event
    pods: int
    reason: str  # the scheduler's message for one of the pods


def play_trial(
    objects: Iterable[Obj],
    *,
    add: Sequence[Obj] = (),
    drain: Sequence[str] = (),
    survive: Survive = "node",
    seed: int = 0,
    config: Obj | None = None,
) -> list[Failure]:
    """Play one trial on a new control plane. It holds if there are no failures.

    `objects` are manifests or the dump of a running cluster. The Nodes in `add` join, and the nodes named
    in `drain` leave in that order. `config` is a KubeSchedulerConfiguration.
    """
    if survive not in get_args(Survive):
        raise ValueError(f"survive must be one of {', '.join(get_args(Survive))}, not {survive!r}.")
    with start_trial(objects, seed, config) as trial:
        failures = trial.reach(add, drain)
        if survive != "none":
            failures += trial.roll_out()
        if survive in ("node", "zone"):
            failures += trial.lose_nodes()
        if survive == "zone":
            failures += trial.lose_zones()
        return failures


@contextmanager
def start_trial(objects: Iterable[Obj], seed: int = 0, config: Obj | None = None) -> Iterator["Trial"]:
    """Yield a Trial on a new control plane, for a caller that looks at the cluster between the steps."""
    with ControlPlane() as plane:
        kubelet = Kubelet(plane)
        try:
            yield Trial(plane, kubelet, list(objects), Random(seed), config or {})
        finally:
            kubelet.stop()


class Trial:
    """The steps of a trial. `reach` comes first, and `roll_out` cannot follow a loss.

    A workload that fails to reach the fleet or to roll out loses its Pending pods and its controller. Its
    bound pods stay, and take part in the losses.
    """

    def __init__(
        self, plane: ControlPlane, kubelet: Kubelet, objects: list[Obj], rng: Random, config: Obj
    ) -> None:
        workloads, self._node_pods = find_workloads(objects)
        require_bound_claims(workloads, objects)
        self._plane = plane
        self._kubelet = kubelet
        self._objects = objects
        self._rng = rng
        self._config = config
        self._view = PodView(plane, on_change=kubelet.notice)
        self._nodes = Nodes(plane, self._view)
        self._convergence = Convergence(plane, self._view, workloads)
        self._losses = Losses(plane, self._view, self._nodes, rng)

    def placement(self) -> dict[str, str]:
        """Return the node of each pod, by "namespace/name"."""
        return {key(pod): node_of(pod) for pod in self._view.pods() if node_of(pod) in self._nodes.by_name}

    def reach(self, add: Sequence[Obj] = (), drain: Sequence[str] = ()) -> list[Failure]:
        """Bring the cluster to its new nodes. Only pods that are Pending at the very end are failures."""
        self._load(add, drain)
        self._plane.start_controllers()
        self._plane.start_scheduler(_trial_config(self._config))

        daemon_sets = [each for each in self._convergence.workloads if each.kind == "DaemonSet"]
        others = self._shuffled([each for each in self._convergence.workloads if each.kind != "DaemonSet"])
        for workload in daemon_sets:
            self._convergence.expect(workload)
        stuck_daemons = [pod for pod in self._settle(daemon_sets) if _daemon_node(pod) not in drain]
        for node in add:
            self._nodes.uncordon(node["metadata"]["name"])
        self._nodes.wait_for_scheduler()

        for workload in others:
            if not workload.bound_pods:
                self._plane.create(workload.controller)
            self._convergence.expect(workload)
        self._convergence.wait(others)
        for name in drain:
            self._view.delete(movable_pods(self._view.pods(), [name], self._rng))
            self._convergence.wait(others)
        for name in drain:
            self._nodes.delete(name)
        self._nodes.wait_for_scheduler()
        return _failures("reach", stuck_daemons + self._settle(others))

    def roll_out(self) -> list[Failure]:
        """Roll out each Deployment and StatefulSet by its own strategy, one after another."""
        failures = []
        for workload in self._shuffled(self._convergence.workloads):
            if updated_pods := _pods_to_update(workload):
                change = {"template": {"metadata": {"annotations": {ROLLED_OUT: "true"}}}}
                if workload.kind == "StatefulSet":
                    change["updateStrategy"] = workload.update_strategy | {"type": "RollingUpdate"}
                self._plane.call("PATCH", object_path(workload.controller), {"spec": change})
                failures += _failures("rollout", self._settle([workload], updated_pods))
        return failures

    def lose_nodes(self) -> list[Failure]:
        return self._lose_each("loss", [[name] for name in self._nodes.by_name])

    def lose_zones(self) -> list[Failure]:
        return self._lose_each("zoneLoss", list(self._nodes.by_zone().values()))

    def _load(self, add: Sequence[Obj], drain: Sequence[str]) -> None:
        """Create everything but the workloads that have yet to arrive."""
        nodes = {obj["metadata"]["name"]: obj for obj in self._objects if obj["kind"] == "Node"}
        if unknown := [name for name in drain if name not in nodes]:
            raise ValueError(
                f"These nodes are to be drained, but are not in the input: {', '.join(unknown)}."
            )
        load_supporting_objects(self._plane, self._objects, list(add))
        for name, node in nodes.items():
            self._nodes.add(with_cordon(node) if name in drain else node)
        for node in add:
            # DaemonSets tolerate the cordon, so their pods get onto a new node before any others.
            self._nodes.add(with_cordon(node))
        workloads = self._convergence.workloads
        self._plane.ensure_namespaces([*self._node_pods, *(workload.controller for workload in workloads)])
        for pod in self._node_pods:
            self._plane.create(bound_copy(pod))
        for workload in workloads:
            if workload.bound_pods or workload.kind == "DaemonSet":
                create_with_pods(self._plane, workload)

    def _settle(self, workloads: list[Workload], updated_pods: int = 0) -> list[Obj]:
        """Wait for the workloads, then remove the pods that are stuck and return them."""
        stuck = self._convergence.stuck_pods(workloads, updated_pods)
        self._convergence.abandon(stuck)
        return stuck

    def _lose_each(self, event: Event, node_sets: list[list[str]]) -> list[Failure]:
        self._plane.stop_controllers()
        self._kubelet.stop()
        before = self.placement()
        failures = []
        for names in node_sets:
            failures += _failures(event, self._losses.lose(names))
            if self.placement() != before:
                raise RuntimeError(f"The placement was not restored after the loss of {', '.join(names)}.")
        return failures

    def _shuffled(self, workloads: list[Workload]) -> list[Workload]:
        return self._rng.sample(workloads, len(workloads))


def _trial_config(config: Obj) -> Obj:
    """Return the scheduler's configuration with preemption off and the shortest back-off it allows."""
    config = copy.deepcopy(config) | {"podInitialBackoffSeconds": 1, "podMaxBackoffSeconds": 1}
    for profile in config.setdefault("profiles", [{}]):
        profile.setdefault("plugins", {})["postFilter"] = {"disabled": [{"name": "*"}]}
    return config


def _pods_to_update(workload: Workload) -> int:
    """Return how many pods the controller replaces when the template changes."""
    if workload.kind == "Deployment":
        return workload.controller["spec"]["replicas"]
    if workload.kind == "StatefulSet" and workload.update_strategy.get("type") != "OnDelete":
        partition = (workload.update_strategy.get("rollingUpdate") or {}).get("partition", 0)
        return max(0, workload.controller["spec"]["replicas"] - partition)
    return 0


def _daemon_node(pod: Obj) -> str:
    """Return the node that the DaemonSet controller has made this pod for."""
    required = pod["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
    return required["nodeSelectorTerms"][0]["matchFields"][0]["values"][0]


def _failures(event: Event, pending: list[Obj]) -> list[Failure]:
    by_workload = defaultdict(list)
    for pod in pending:
        by_workload[annotation(pod, WORKLOAD)].append(pod)
    return [
        Failure(workload, event, len(pods), outcome(pods[0])["reason"])
        for workload, pods in sorted(by_workload.items())
    ]

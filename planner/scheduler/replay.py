"""The scheduling queue: pods take their cycles in order, and failures are retried until nothing changes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from planner.cluster import Cluster, Pod
from planner.scheduler.config import SchedulerConfig
from planner.scheduler.cycle import Cycle, Explanation
from planner.scheduler.framework import Framework


class Step(NamedTuple):
    pod: Pod
    node: str
    victims: Sequence[Pod] = ()  # evicted just before


class Event(NamedTuple):
    reason: Literal["Scheduled", "FailedScheduling", "Preempted"]
    pod: Pod
    message: str


@dataclass
class Outcome:
    steps: list[Step] = field(default_factory=list)
    pending: list[Pod] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    explanations: dict[Pod, Explanation] = field(default_factory=dict)  # of each pod's last attempt


def queue_order(pods: Iterable[Pod]) -> list[Pod]:
    """By priority, creation time and input order. A pod that was promised a node precedes its equals."""
    return sorted(pods, key=lambda pod: (-pod.cls.priority, not pod.nominated, pod.created or "~"))


def daemons_first(pods: Iterable[Pod]) -> list[Pod]:
    """Queue order for nodes that already run their DaemonSets when the other pods arrive."""
    return sorted(queue_order(pods), key=lambda pod: not pod.cls.is_daemon)


class Scheduler:
    """A replica of kube-scheduler 1.34 on a cluster whose bound pods are in place."""

    def __init__(
        self, cluster: Cluster, config: SchedulerConfig, seed: int = 0, any_scheduler: bool = True
    ) -> None:
        self.framework = Framework(cluster, config, any_scheduler)
        self.state = self.framework.state
        self.cycle = Cycle(self.framework, seed)
        self.state.place_bound(cluster.bound)

    def reset(self, seed: int = 0) -> None:
        """Go back to the start; much cheaper than a new Scheduler."""
        self.framework.reset()
        self.state.place_bound(self.state.cluster.bound)
        self.cycle.restart(seed)

    def run(
        self,
        queue: Iterable[Pod],
        *,
        preempt: bool = True,
        events: bool = False,
        explain: Callable[[Pod], bool] | None = None,
    ) -> Outcome:
        """Schedule `queue` in its order, on top of what earlier runs placed."""
        outcome = Outcome()
        choose, assign, nodes = self.cycle.choose, self.framework.assign, self.state.nodes
        steps = outcome.steps
        while True:
            placed_before = len(steps)
            failed: list[Pod] = []
            for pod in queue:
                scores: dict[str, dict[str, int]] | None = None
                if explain and explain(pod):
                    outcome.explanations[pod] = Explanation(scores := {}, self.cycle.rejected(pod))
                victims: Sequence[Pod] = ()
                if (node := choose(pod, scores)) is None:
                    if events and not self.framework.route(pod.cls).held_back:
                        outcome.events.append(Event("FailedScheduling", pod, self.cycle.message(pod)))
                    if not preempt or (cleared := self._preempt(pod)) is None:
                        failed.append(pod)
                        continue
                    node, victims = cleared
                    failed += filter(_comes_back, victims)
                assign(pod, node)
                steps.append(Step(pod, nodes[node].name, victims))
                if events:
                    outcome.events += _binding_events(steps[-1])
            queue = outcome.pending = sorted(failed, key=lambda pod: -pod.cls.priority)
            if not failed or len(steps) == placed_before:
                return outcome

    def reasons(self, pods: Sequence[Pod]) -> dict[Pod, str]:
        """The message of each of these Pending pods."""
        said: dict[object, str] = {}
        for pod in pods:
            if (pod.cls, pod.only_node, pod.nominated) not in said:
                said[pod.cls, pod.only_node, pod.nominated] = self.cycle.message(pod)
        return {pod: said[pod.cls, pod.only_node, pod.nominated] for pod in pods}

    def _preempt(self, pod: Pod) -> tuple[int, list[Pod]] | None:
        preemption, rng = self.cycle.preemption, self.cycle.rng
        if not preemption.might_help(pod) or self.framework.route(pod.cls).held_back:
            return None
        if not (candidates := preemption.best(pod, rng)):
            return None
        node, victims, _ = rng.choice(candidates)
        for victim in victims:
            self.state.lift(victim)
        return node, victims


def _comes_back(victim: Pod) -> bool:
    """Whether a controller replaces it with a pod that the scheduler gets to place."""
    cls = victim.cls
    return cls.controller is not None and not (cls.terminating or cls.is_mirror or victim.fixed)


def _binding_events(step: Step) -> list[Event]:
    events = [
        Event("Preempted", v, f"Preempted by pod {step.pod.key} on node {step.node}") for v in step.victims
    ]
    return [*events, Event("Scheduled", step.pod, f"Successfully assigned {step.pod.key} to {step.node}")]

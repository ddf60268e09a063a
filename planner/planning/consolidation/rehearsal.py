"""Plays a drain out on the scheduler's replica, as kubectl would: cordon all, then empty each in turn."""

import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from random import Random

import numpy as np

from planner.cluster import Cluster, Pod, PodClass
from planner.cluster.nodes import Ints, Mask
from planner.cluster.quantity import PODS
from planner.planning.consolidation.model import Survive
from planner.planning.consolidation.site import CORDON, Site
from planner.planning.eviction import is_tenant
from planner.planning.stranding import content_pods, has_company
from planner.scheduler import Framework, SchedulerConfig
from planner.scheduler.cycle import Cycle
from planner.scheduler.framework import Route

_TODAYS_ORDERS = 3
_SMALL = 4  # a pod is small for a node that holds this many


@dataclass
class Trial:
    passed: bool = True
    drained: bool = False  # the drain itself went well, whatever the losses after it did
    targets: dict[Pod, int] = field(default_factory=dict)  # in the order of placing
    troubled: list[Pod] = field(default_factory=list)  # the pods on which it failed
    needed: list[int] = field(default_factory=list)  # drained nodes that would have helped by staying
    losses: set[int] = field(default_factory=set)  # the failure domains that were lost in turn
    fragile: set[PodClass] = field(default_factory=set)


class _Stage(Framework):
    """A framework whose nodes can be closed and opened without working out each class again."""

    def __init__(self, cluster: Cluster, config: SchedulerConfig) -> None:
        super().__init__(cluster, config)
        self.closed = np.zeros(len(cluster.nodes), np.bool_)
        self.cycle = Cycle(self, 0)

    def failing(self, route: Route) -> Mask:
        return super().failing(route) | self.closed

    def fits(self, pod: Pod, node: int) -> bool:
        return not self.closed[node] and super().fits(pod, node)

    def takers(self, pod: Pod) -> Mask:
        """The nodes that would take the pod if all were open."""
        return ~super().failing(self.route(pod.cls))

    def restart(self, seed: int) -> None:
        self.reset()
        self.state.place_bound(self.state.cluster.bound)
        self.cycle.restart(seed)

    def place(self, pod: Pod) -> bool:
        if (node := self.cycle.choose(pod)) is not None:
            self.assign(pod, node)
        return node is not None

    def place_all(self, pods: Sequence[Pod]) -> list[Pod]:
        """Returns those that stay Pending. Preemption would only pass the trouble on, so it is off."""
        while len(left := [pod for pod in pods if not self.place(pod)]) < len(pods):
            pods = left
        return left

    def lose(self, nodes: Sequence[int], rng: Random) -> list[Pod]:
        """The pods that stay Pending when these nodes fail. The state is left as it was."""
        state, was_closed = self.state, self.closed[nodes]
        homes = {pod: node for node in nodes for pod in state.pods_on[node] if is_tenant(pod)}
        self.closed[nodes] = True
        for pod in homes:
            state.lift(pod)
        left = self.place_all(rng.sample(list(homes), len(homes)))
        for pod, home in homes.items():
            if pod in state.node_of:
                state.lift(pod)
            state.place(pod, home)
        self.closed[nodes] = was_closed
        return left


class Rehearsal:
    def __init__(self, site: Site, costs: Ints, survive: Survive) -> None:
        self._site, self._costs = site, costs
        self._stage = _Stage(site.cluster, site.config)
        self._stage.restart(0)
        self._content = set(content_pods(self._stage))
        self._sees_taints = any(
            rule.honors_taints for cls in site.cluster.index.classes for rule in cls.spread
        )
        self._tainted: set[int] = set()
        self._outages = _Outages(site, survive)

    def domains(self, drain: Sequence[int]) -> set[int]:
        """The nodes or zones that could fail after the drain."""
        return set(self._outages.domain_of[~self._site.mask_of(drain)].tolist()) - {-1}

    def run(self, drain: Sequence[int], seed: int, mend: bool, loss_seconds: float) -> Trial:
        """One arrival order. Seed 0 is the hardest known: on each node, the smallest pods first.

        With `mend` it goes on after a failure, opening nodes as they are needed. Losses are replayed, the
        riskiest first, for a third as long as the drain took or `loss_seconds`, whichever is longer.
        """
        started, site, rng, trial = time.monotonic(), self._site, Random(seed), Trial()
        stage = self._cordon(drain, seed)
        arrivals = [p for p, node in site.arrivals.items() if not (p.cls.is_daemon and stage.closed[node])]
        self._settle(arrivals, trial)
        for node in drain:
            if not (trial.passed or mend):
                return trial
            if stage.closed[node]:
                pods = rng.sample(site.tenants[node], len(site.tenants[node]))
                self._empty(pods if seed else sorted(pods, key=lambda pod: site.bulk[pod.cls]), rng, trial)
        self._check_company(trial)
        trial.drained = trial.passed
        if trial.passed or mend:
            now = time.monotonic()
            self._check_losses(drain, rng, trial, mend, now + max((now - started) / 3, loss_seconds))
        return trial

    def _cordon(self, drain: Sequence[int], seed: int) -> _Stage:
        site = self._site
        if self._sees_taints and self._tainted != set(drain):
            # Such spread constraints stop counting a cordoned node, which closing it does not show.
            self._tainted = set(drain)
            nodes = [
                replace(node, taints=(*node.taints, CORDON)) if number in self._tainted else node
                for number, node in enumerate(site.nodes)
            ]
            by_name = {node.name: node for node in nodes}
            cordoned = site.cluster.with_(nodes=[by_name[node.name] for node in site.cluster.nodes])
            self._stage = _Stage(cordoned, site.config)
        self._stage.closed = site.mask_of(drain)
        self._stage.restart(seed)
        return self._stage

    def _empty(self, pods: Sequence[Pod], rng: Random, trial: Trial) -> None:
        """Evictions come all at once, or each after its predecessor's replacement, as under a budget."""
        stage, at_once, waiting = self._stage, rng.random() < 0.5, []
        for pod in pods:
            stage.state.lift(pod)
            if at_once or not stage.place(pod):
                waiting.append(pod)
            else:
                trial.targets[pod] = stage.state.node_of[pod]
        self._settle(waiting, trial)

    def _settle(self, pods: Sequence[Pod], trial: Trial) -> None:
        stage = self._stage
        for pod in stage.place_all(pods):
            if not stage.place(pod):
                self._open_for(pod, stage.takers(pod), trial)
                stage.place(pod)
        node_of = stage.state.node_of
        trial.targets.update((pod, node_of[pod]) for pod in pods if pod in node_of)

    def _open_for(self, pod: Pod, takers: Mask, trial: Trial) -> None:
        """Fail the trial, and open the drained node that holds such pods most cheaply.

        A large pod keeps its own node instead: room for it elsewhere would be taken before its turn.
        """
        site, closed = self._site, self._stage.closed
        trial.passed = False
        trial.troubled.append(pod)
        asked = [(r, amount) for r, amount in pod.cls.requests.items() if amount] or [(PODS, 1)]
        copies = np.min([site.bare.state.free(r) / amount for r, amount in asked], axis=0)
        home = site.mask_of([site.index[pod.node]] if pod.node else [])
        options = (
            closed & each
            for each in (takers & (copies >= _SMALL), home, takers, site.usable(pod.cls), closed)
        )
        if (nodes := next((np.flatnonzero(each) for each in options if each.any()), None)) is not None:
            value = copies[nodes] / (self._costs[nodes] + 1e-9)
            closed[node := int(nodes[np.lexsort((site.moves[nodes], value))[-1]])] = False
            trial.needed.append(node)

    def _check_company(self, trial: Trial) -> None:
        """Affinity is checked only on arrival, so a later drain can take away the pod that was required."""
        site, stage = self._site, self._stage
        for pod in [*self._content, *(pod for pod in trial.targets if pod.cls.affinity)]:
            stays = pod in stage.state.node_of and not stage.closed[stage.state.node_of[pod]]
            group = site.cluster.index.required_by(pod.cls)
            if stays and (pod in self._content or pod.cls not in group) and not has_company(stage, pod):
                moved = [other for other in trial.targets if other.cls in group and other.node]
                self._open_for(moved[-1] if moved else pod, site.mask_of([]), trial)

    def _check_losses(
        self, drain: Sequence[int], rng: Random, trial: Trial, mend: bool, until: float
    ) -> None:
        site, stage, outages = self._site, self._stage, self._outages
        touched = site.mask_of([*drain, *trial.targets.values()])
        for domain in self._by_risk(self.domains(drain)):
            if (trial.losses and time.monotonic() > until) or not (trial.passed or mend):
                return
            trial.losses.add(domain)
            left = stage.lose(outages.members[domain], rng)
            counts = Counter(pod.cls for pod in left)
            for pod in {pod.cls: pod for pod in left}.values():
                usable = site.usable(pod.cls)
                if (usable & touched).any() and not outages.is_as_bad_today(pod.cls, counts[pod.cls]):
                    self._open_for(pod, usable & stage.takers(pod) & (outages.domain_of != domain), trial)
                    break
                trial.fragile.add(pod.cls)

    def _by_risk(self, domains: Iterable[int]) -> list[int]:
        bulk, pods_on, members = self._site.bulk, self._stage.state.pods_on, self._outages.members

        def risk(domain: int) -> float:
            return sum(bulk.get(pod.cls, 0) ** 2 for node in members[domain] for pod in pods_on[node])

        return sorted(domains, key=risk, reverse=True)


class _Outages:
    """What can fail at once, and what that does to the cluster as it is today."""

    def __init__(self, site: Site, survive: Survive) -> None:
        self._site = site
        by_key: dict[str | None, list[int]] = {}
        for number, node in enumerate(site.nodes if survive != "none" else ()):
            by_key.setdefault(node.zone if survive == "zone" else node.name, []).append(number)
        self.members = [nodes for key, nodes in by_key.items() if key is not None]
        self.domain_of: Ints = np.full(len(site.nodes), -1)
        for domain, nodes in enumerate(self.members):
            self.domain_of[nodes] = domain
        self._today: _Stage | None = None
        self._hosts: dict[PodClass, set[int]] = {}
        self._left: dict[int, Counter[PodClass]] = {}

    def is_as_bad_today(self, cls: PodClass, pods: int) -> bool:
        """Whether some loss leaves as many of these pods Pending without any drain."""
        if self._today is None:
            self._today = _Stage(self._site.cluster, self._site.config)
            self._today.restart(0)
            for pod, node in self._site.arrivals.items():
                self._today.assign(pod, node)
            for pod, node in self._today.state.node_of.items():
                self._hosts.setdefault(pod.cls, set()).add(int(self.domain_of[node]))
        for domain in sorted(self._hosts.get(cls, set()) - {-1}):
            if domain not in self._left:
                self._left[domain] = Counter()
                for seed in range(_TODAYS_ORDERS):
                    left = self._today.lose(self.members[domain], Random(seed))
                    self._left[domain] |= Counter(pod.cls for pod in left)
            if self._left[domain][cls] >= pods:
                return True
        return False

"""Puts a fleet to the test: the scheduler replica fills it in many arrival orders, whole and after losses."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from random import Random
from typing import NamedTuple

from planner.cluster import Node, Pod, PodClass
from planner.cluster.quantity import CPU, MEMORY, PODS
from planner.planning.rightsizing.admissible import ThinSpread, thin_spreads
from planner.planning.rightsizing.market import Fleet, Layout, Market, node_name, position_of
from planner.planning.rightsizing.model import Survive
from planner.planning.rightsizing.shortlist import kind_of
from planner.scheduler import Outcome, Scheduler, queue_order

# Any other order is a seed from which to shuffle.
AS_GIVEN, LARGEST_FIRST = -1, -2
_PROBES, _APART = 5, 2**40


class Case(NamedTuple):
    """The nodes that are lost."""

    nodes: tuple[str, ...] = ()
    place: str | None = None  # the zone or held node that they are, if no bought node could stand in for it


class Miss(NamedTuple):
    order: int
    pod: int  # in the list of pods; one of those that were left
    recurs: bool  # the same case fails in other orders too


class Task(NamedTuple):
    fleet: Fleet
    orders: Sequence[int]
    cases_per_order: int
    most_misses: int = 0  # it stops after one more
    probes: bool = False  # a case that has few turns must not pass for a rare miss


class Replayer:
    """`excused` counts, by the place that is lost, the pods that are left however large the fleet."""

    def __init__(self, market: Market, pods: Sequence[Pod], survive: Survive, enforced: bool = False) -> None:
        self.market, self.pods, self.survive, self.enforced = market, pods, survive, enforced
        self.excused: dict[str | None, Counter[PodClass]] = defaultdict(Counter)
        self._numbers = {pod: number for number, pod in enumerate(pods)}
        self._classes = list(dict.fromkeys(pod.cls for pod in pods))
        workloads = defaultdict(list)
        for pod in pods:
            workloads[pod.cls.namespace, pod.cls.owner or pod.key].append(pod)
        self._workloads = list(workloads.values())
        self._zones: dict[str, set[str]] = defaultdict(set)
        for offer in market.offers:
            self._zones[offer.pool_name].update(filter(None, [offer.zone]))
        self._fleet: Fleet | None = None
        self._schedulers: dict[Case, tuple[Scheduler, list[ThinSpread]]] = {}

    def cases(self, fleet: Fleet) -> list[Case]:
        """Each distinct loss, the gravest first, and then the whole fleet."""
        offers, held = self.market.offers, self.market.standing.held
        nodes: dict[str, Node] = {node_name(at): offers[offer].node for at, offer in enumerate(fleet)}
        nodes |= {node.name: node for node in held}
        losses: Iterable[Case] = ()
        if self.survive == "node":
            traits = fleet if self.market.zones_matter else [kind_of(offers[offer]) for offer in fleet]
            names = [*{own: node_name(at) for at, own in enumerate(traits)}.values(), *(n.name for n in held)]
            losses = [Case((name,), name if position_of(name) is None else None) for name in names]
        elif self.survive == "zone":
            zones = dict.fromkeys(node.zone for node in nodes.values())
            losses = [Case(tuple(name for name in nodes if nodes[name].zone == zone), zone) for zone in zones]
        return [
            *sorted(losses, key=lambda case: -sum(nodes[n].allocatable.get(CPU, 0) for n in case.nodes)),
            Case(),
        ]

    def misses(self, task: Task) -> list[Miss]:
        cases = self.cases(task.fleet)
        found: list[Miss] = []
        for order in task.orders:
            queue = self._queue(order)
            for case in _turn(cases, task.cases_per_order, order):
                if left := self._left(task.fleet, case, queue, order):
                    probes = range(order + _APART, order + _APART + _PROBES)
                    is_doubtful = (
                        task.probes and task.cases_per_order < len(cases) and len(found) < task.most_misses
                    )
                    recurs = is_doubtful and any(
                        self._left(task.fleet, case, self._queue(n), n) for n in probes
                    )
                    found.append(Miss(order, self._numbers[left], recurs))
                    break
            if len(found) > task.most_misses:
                break
        return found

    def layout(self, fleet: Fleet, orders: Iterable[int]) -> Layout | None:
        """The whole fleet as the first of `orders` that fits fills it."""
        for order in orders:
            outcome = self.replay(fleet, Case(), self._queue(order), order)
            if not outcome.pending and not self._crowded(Case()):
                return Layout(fleet, outcome.steps)
        return None

    def excuse(self, ample: Fleet, orders: int) -> None:
        """Find out, on a fleet that is sure to be large enough, which pods more nodes would not help."""
        counts = Counter(pod.cls for pod in self.pods)
        for case in self.cases(ample):
            if case.nodes and case.place is None:
                continue
            tried = [LARGEST_FIRST, *range(0 if self.enforced else orders)]
            left = [
                Counter(p.cls for p in self.replay(ample, case, self._queue(n), n).pending) for n in tried
            ]
            # Where it depends on the order, there is no telling how many.
            self.excused[case.place] = Counter(
                {
                    cls: left[0][cls] if all(each[cls] == left[0][cls] for each in left) else counts[cls]
                    for cls in set().union(*left)
                }
            )

    @property
    def excused_pods(self) -> list[Pod]:
        classes = set().union(*self.excused.values())
        return [pod for pod in self.pods if pod.cls in classes]

    def replay(self, fleet: Fleet, case: Case, queue: Sequence[Pod], order: int) -> Outcome:
        if fleet != self._fleet:
            self._fleet, self._schedulers = fleet, {}
        if case not in self._schedulers:
            self._schedulers[case] = self._prepare(fleet, case)
        scheduler = self._schedulers[case][0]
        scheduler.reset(order)
        # A fleet that holds only by evicting pods does not hold.
        return scheduler.run(queue, preempt=False)

    def _prepare(self, fleet: Fleet, case: Case) -> tuple[Scheduler, list[ThinSpread]]:
        scheduler = Scheduler(self.market.cluster(fleet, case.nodes), self.market.config)
        if self.enforced:
            self.market.keep_to_accepted(scheduler.framework, fleet)

        def zones_of(node: Node) -> set[str]:
            at = position_of(node.name)
            return set() if at is None else self._zones[self.market.offers[fleet[at]].pool_name]

        return scheduler, [] if case.nodes else thin_spreads(scheduler.framework, self._classes, zones_of)

    def _left(self, fleet: Fleet, case: Case, queue: Sequence[Pod], order: int) -> Pod | None:
        pending = self.replay(fleet, case, queue, order).pending
        left = Counter(pod.cls for pod in pending) - (self.excused[case.place] | self.excused[None])
        classes = left.keys() or self._crowded(case)
        return next(pod for pod in (*pending, *self.pods) if pod.cls in classes) if classes else None

    def _crowded(self, case: Case) -> set[PodClass]:
        scheduler, spreads = self._schedulers[case]
        return next((thin.carriers for thin in spreads if thin.crowded(scheduler.framework)), set())

    def _queue(self, order: int) -> Sequence[Pod]:
        if order == AS_GIVEN:
            return queue_order(self.pods)
        if order == LARGEST_FIRST:
            sizes = _sizes(self.pods)
            return sorted(self.pods, key=lambda pod: sizes[pod.cls], reverse=True)
        rng = Random(order)
        if rng.random() < 0.5:
            return rng.sample(self.pods, len(self.pods))
        return [pod for workload in rng.sample(self._workloads, len(self._workloads)) for pod in workload]


def _turn(cases: Sequence[Case], count: int, order: int) -> Sequence[Case]:
    """The cases of one order: the gravest for at least every second order, and the others in turn."""
    if count >= len(cases):
        return cases
    gravest, *others = cases
    if count == 1:
        return [others[order // 2 % len(others)] if order % 2 else gravest]
    return [gravest, *(others[(order * (count - 1) + n) % len(others)] for n in range(count - 1))]


def _sizes(pods: Sequence[Pod]) -> Mapping[PodClass, tuple[bool, float]]:
    """Whether a class is choosy about its node, and the largest share that it takes of all requests."""
    counts = Counter(pod.cls for pod in pods)
    totals: Counter[str] = Counter()
    for cls, count in counts.items():
        totals.update({resource: amount * count for resource, amount in cls.requests.items()})
    return {
        cls: (
            bool(
                cls.node_choice.selector or cls.node_choice.terms or cls.requests.keys() - {CPU, MEMORY, PODS}
            ),
            max(
                (amount / totals[resource] for resource, amount in cls.requests.items() if amount), default=0
            ),
        )
        for cls in counts
    }

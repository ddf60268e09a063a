"""Shares the time between the solver, the baselines and the replays, and picks the fleet to recommend."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from math import inf

from planner.cluster import Pod
from planner.packing.problem import Solution
from planner.planning.encoding import MICRO
from planner.planning.rightsizing.examiner import Examiner
from planner.planning.rightsizing.hunt import Hunt
from planner.planning.rightsizing.karpenter import Provisioned, provision
from planner.planning.rightsizing.market import Fleet, Layout, Market
from planner.planning.rightsizing.model import Packing, Survive, Trial
from planner.planning.rightsizing.optimum import Purchase, kinds_of_types
from planner.planning.rightsizing.requirements import Requirements
from planner.planning.rightsizing.sketch import Sketch
from planner.planning.rightsizing.trials import AS_GIVEN, LARGEST_FIRST, Replayer
from planner.planning.search import Progress, Search

# Shares of the time limit.
_BASELINE, _SOLVER_BESIDE_REPLAYS, _YARDSTICKS = 0.06, 0.2, 0.3
# Kept back for naming, ordering and checking the plan.
_SECONDS_PER_POD = 80e-6
_FEWEST_REPLAYS = 6  # to a trial; with fewer, none can be spared for a yardstick
_MANY_NODES = 30  # among which one spare is no reason for a dear margin
_AMPLE = 2  # times the tightest fleet, in every zone


@dataclass
class Choice:
    tightest: Layout
    recommended: Layout | None = None  # None: the tightest
    bound: float = 0
    places_most: bool = True  # proven
    trial: Trial | None = None
    single_type: Fleet | None = None
    karpenter: Provisioned | None = None
    interrupted: bool = False
    notes: list[str] = field(default_factory=list)

    @property
    def layout(self) -> Layout:
        return self.recommended or self.tightest


class Chooser:
    def __init__(
        self, market: Market, search: Search, packing: Packing, survive: Survive, max_types: int | None
    ) -> None:
        self._market, self._search = market, search
        self._packing, self._survive, self._max_types = packing, survive, max_types
        self._has_margin = packing == "scheduler" or survive != "none"
        self._end = search.started + search.time_limit - _SECONDS_PER_POD * len(market.pods)
        # Beside replays the other fleets are only yardsticks, for which a small input need not wait.
        self._scale = min(search.time_limit, 5 + len(market.pods) / 16 if self._has_margin else inf)
        self._purchase = Purchase(market, market.kinds)
        self._choice = Choice(Layout((), ()))
        self._aim_at(market.pods)

    def _aim_at(self, pods: Sequence[Pod]) -> None:
        self._pods = pods
        self._requirements = Requirements(self._purchase.problem, self._purchase.counts(pods))

    def choose(self) -> Choice:
        choice = self._choice
        try:
            self._solve()
            if self._pods and not choice.interrupted:
                self._tighten()
                if self._has_margin and not choice.interrupted:
                    self._add_margin()
        except KeyboardInterrupt:
            choice.interrupted = True
        if choice.recommended and self._is_allowed(choice.recommended):
            self._offer(choice.recommended)
        choice.notes += self._notes()
        return choice

    def _notes(self) -> Iterator[str]:
        market, layout, tightest = self._market, self._choice.layout, self._choice.tightest.fleet
        if not self._is_allowed(layout) and not self._is_today(layout):
            yield f"No fleet with at most {self._max_types} types to a pool was found; this one has more"
        if len(tightest) >= _MANY_NODES and market.cost(layout.fleet) > 1.7 * market.cost(tightest):
            yield (
                "The margin is dear, as when small pods are spread over the nodes that large ones need; "
                "try a --scheduler-config with MostAllocated, or a tainted pool for the large ones"
            )

    def _after(self, share: float) -> float:
        """A deadline; a limit of a second or two still leaves each step a moment."""
        return time.monotonic() + max(share * self._scale, min(self._search.time_limit / 10, 1.5), 0.3)

    def _solver_seconds(self, share: float) -> float:
        if not self._has_margin:
            return share * (self._end - time.monotonic() - 2 * _BASELINE * self._search.time_limit)
        return share * _SOLVER_BESIDE_REPLAYS * self._scale

    def _solve(self) -> None:
        choice, market = self._choice, self._market
        may_exceed = market.excess_types(range(len(market.offers)), self._max_types)
        layout, solution = self._purchase.solve(self._search, self._solver_seconds(0.55 if may_exceed else 1))
        choice.tightest, choice.interrupted = layout, solution.interrupted
        choice.bound = solution.cost_bound / MICRO
        most = sum(solution.placed_bound)
        choice.places_most = solution.placed == solution.placed_bound and len(layout.steps) == most
        if len(layout.steps) < len(market.pods) == most and not choice.interrupted:
            # The solver keeps stricter rules than the scheduler, which may still place them all.
            self._offer(self._enforced(None))
            choice.places_most = len(choice.tightest.steps) == most
        placed = {step.pod for step in choice.tightest.steps}
        if len(placed) < len(market.pods):
            self._aim_at([pod for pod in market.pods if pod in placed])

    def _tighten(self) -> None:
        """Keep to the limit on types, and let the baselines find what the solver's stricter rules hide."""
        choice, market, problem = self._choice, self._market, self._purchase.problem
        free = choice.tightest
        if single := self._enforced(1):
            choice.single_type = single.fleet
        self._offer(single)
        choice.karpenter = provision(market, self._pods, self._after(_BASELINE))
        if choice.karpenter and market.cost(choice.karpenter.fleet) < market.cost(choice.tightest.fleet):
            self._offer_provisioned(choice.karpenter)
        if (
            problem.search_rules or problem.search_resources or not self._is_allowed(free)
        ) and self._may_go_on:
            self._offer(self._enforced(self._max_types))
        subsets = [] if self._is_allowed(free) else self._type_subsets(free.fleet, choice.tightest.fleet)
        quiet = replace(self._search, on_progress=None)  # its bounds hold for these types only
        for number, types in enumerate(subsets):
            if self._may_go_on:
                share = 0.45 / len(subsets) if self._has_margin else 1 / (len(subsets) - number)
                restricted = Purchase(market, kinds_of_types(market, types))
                self._offer_solved(*restricted.solve(quiet, self._solver_seconds(share)))

    @property
    def _may_go_on(self) -> bool:
        """Whether a tighter fleet may exist, and there is time to look for it."""
        choice = self._choice
        is_proven = (
            self._is_allowed(choice.tightest) and self._market.cost(choice.tightest.fleet) <= choice.bound
        )
        share = _YARDSTICKS if self._has_margin else 1
        return (
            not (choice.interrupted or is_proven) and self._search.elapsed < share * self._search.time_limit
        )

    def _offer_provisioned(self, provisioned: Provisioned) -> None:
        if len(provisioned.nodes) == len(self._pods) and self._purchase.keeps_quotas(provisioned.fleet):
            self._offer(self._market.in_order(*provisioned))

    def _offer_solved(self, layout: Layout, solution: Solution) -> None:
        self._choice.interrupted = solution.interrupted
        if {step.pod for step in layout.steps} >= set(self._pods):
            self._offer(layout)

    def _type_subsets(self, free: Fleet, allowed: Fleet) -> list[frozenset[tuple[str, str]]]:
        """The types on which `free` spends most, alone and after those of `allowed`."""
        offers, spent = self._market.offers, Counter[tuple[str, str]]()
        for offer in (offers[number] for number in free):
            spent[offer.pool_name, offer.machine.name] += round(offer.price * MICRO)
        subsets = []
        for first in ((), () if allowed is free else allowed):
            types = {(offers[number].pool_name, offers[number].machine.name) for number in first}
            for (pool, name), _ in spent.most_common():
                if sum(pool == other for other, _ in types) < (self._max_types or 0):
                    types.add((pool, name))
            subsets.append(frozenset(types))
        return list(dict.fromkeys(subsets))

    def _is_allowed(self, layout: Layout) -> bool:
        return not self._market.excess_types(layout.fleet, self._max_types)

    def _offer(self, layout: Layout | None) -> None:
        """As the tightest."""

        def demerit(each: Layout) -> tuple[int, bool, float]:
            return -len(each.steps), not self._is_allowed(each), round(self._market.cost(each.fleet), 9)

        if layout is not None:
            self._choice.tightest = min(self._choice.tightest, layout, key=demerit)

    def _enforced(self, max_types: int | None) -> Layout | None:
        """The cheapest fleet found that the replay fills when the largest pods come first."""
        examiner = self._examiner("none", enforced=True)
        if self._has_margin and examiner.replays < _FEWEST_REPLAYS:
            return None
        return self._run(self._hunt(examiner, max_types, self._after(_BASELINE)), with_today=False)

    def _examiner(self, survive: Survive, enforced: bool) -> Examiner:
        replayer = Replayer(self._market, self._pods, survive, enforced)
        examiner = Examiner(replayer, self._search.time_limit, self._search.seed)
        loses_place = survive == "zone" or (survive == "node" and self._market.standing.held)
        if loses_place or (not enforced and self._purchase.depends_on_order):
            kind_of = {offer: kind for kind in self._market.kinds for offer in kind}
            tightest = self._choice.tightest.fleet or tuple(kind[0] for kind in self._market.kinds)
            ample = (offer for number in tightest * _AMPLE for offer in kind_of[number])
            replayer.excuse(tuple(ample), examiner.orders // 8)
        return examiner

    def _hunt(self, examiner: Examiner, max_types: int | None, deadline: float) -> Hunt:
        sketch = Sketch(self._purchase, self._requirements, examiner.replayer.survive, max_types)
        is_yardstick = examiner.replayer.enforced and examiner.replayer.survive == "none"
        report = (lambda _: None) if is_yardstick else self._report
        return Hunt(sketch, examiner, self._purchase.takers, deadline, report)

    def _run(self, hunt: Hunt, with_today: bool) -> Layout | None:
        hunt.run(self._choice.tightest.fleet, self._choice.bound, self._today if with_today else None)
        return hunt.best and hunt.best.layout

    def _add_margin(self) -> None:
        choice = self._choice
        examiner = self._examiner(self._survive, enforced=self._packing == "optimal")
        deadline = max(self._end, time.monotonic() + 0.2 * self._search.time_limit)
        with examiner.on_cores(self._search.workers):
            # The limit on types gives way where the pods select more.
            for limit in (self._max_types, *([] if self._is_allowed(choice.tightest) else [None])):
                hunt = self._hunt(examiner, limit, deadline)
                try:
                    self._run(hunt, with_today=True)
                finally:
                    if hunt.best:
                        choice.recommended, choice.trial, _ = hunt.best
                if hunt.best or hunt.boldest:
                    break
            if hunt.best is None:
                self._settle_for(hunt.boldest, examiner)

    def _settle_for(self, boldest: Fleet | None, examiner: Examiner) -> None:
        """No fleet passed: give the nearest, with how it really fares."""
        choice, is_late = self._choice, time.monotonic() > self._end
        if boldest and is_late:
            choice.recommended = examiner.replayer.layout(boldest, (AS_GIVEN, LARGEST_FIRST))
        elif self._survive != "none" and self._packing == "scheduler":
            hunt = self._hunt(self._examiner("none", enforced=False), self._max_types, self._end)
            choice.recommended = self._run(hunt, with_today=True)
        choice.trial = examiner.measure(choice.layout.fleet, self._after(_BASELINE))
        cause = "in time; raise --time-limit" if is_late else "within the pools' limits and the pods' rules"
        choice.notes.append(f"No fleet that passes the trial was found {cause}")

    @property
    def _today(self) -> Fleet | None:
        """If every node of today is still on offer, and they keep to their pools' limits."""
        market = self._market
        fleet = tuple(sorted(market.offer_of_node.values()))
        complete = len(fleet) + len(market.standing.held) == len(market.terms.nodes)
        return fleet if fleet and complete and self._purchase.keeps_quotas(fleet) else None

    def _is_today(self, layout: Layout) -> bool:
        return tuple(sorted(layout.fleet)) == self._today

    def _report(self, cost: float) -> None:
        if self._search.on_progress:
            left = len(self._market.pods) - len(self._pods)
            self._search.on_progress(Progress("cost", cost, self._choice.bound, left))

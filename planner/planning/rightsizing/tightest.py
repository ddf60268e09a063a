"""The tightest fleet, a bound on any, and the simple fleets that it is compared with."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from planner.cluster import Pod, PodClass
from planner.planning.encoding import MICRO
from planner.planning.rightsizing.karpenter import Provisioned, provision
from planner.planning.rightsizing.largest_first import LargestFirst
from planner.planning.rightsizing.market import Layout, Market, Purchases
from planner.planning.rightsizing.optimum import Optimum, Purchase, kinds_of_types
from planner.planning.search import Search
from planner.runtime.budget import Budget

# Each baseline gets this share of the time, and the solver's first run this share of the rest if the limit on
# types may call for more runs.
_BASELINE_SHARE, _FIRST_RUN_SHARE = 0.12, 0.55
_MOST_BASELINE_SECONDS = 2.0


@dataclass
class Tightest:
    layout: Layout
    bound: float = 0  # on the price of the nodes to buy for the pods below
    bounded: Counter[PodClass] = field(default_factory=Counter)
    places_most: bool = True  # whether no fleet is proven to place more pods
    single_type: Purchases | None = None
    karpenter: Provisioned | None = None
    interrupted: bool = False


class TightestFinder:
    def __init__(self, market: Market, search: Search, max_types: int | None, budget: Budget) -> None:
        self._market, self._search, self._max_types, self._budget = market, search, max_types, budget
        self._baseline_seconds = min(_BASELINE_SHARE * budget.remaining, _MOST_BASELINE_SECONDS)
        self._purchase = Purchase(market, market.kinds)
        self._found = Tightest(Layout((), ()))
        self._pods: Sequence[Pod] = market.pods  # those that some fleet is known to place

    def find(self) -> Tightest:
        found = self._found
        try:
            self._solve()
            if self._pods and not found.interrupted and not self._budget.expired:
                self._add_baselines()
                self._keep_to_types()
        except KeyboardInterrupt:
            found.interrupted = True
        return found

    def _solve(self) -> None:
        found, market = self._found, self._market
        seconds = self._budget.remaining - 2 * self._baseline_seconds
        if market.excess_types(range(len(market.offers)), self._max_types):
            seconds *= _FIRST_RUN_SHARE
        layout, solution, found.bounded = self._purchase.solve(self._search, seconds)
        found.layout, found.interrupted, found.bound = (
            layout,
            solution.interrupted,
            solution.cost_bound / MICRO,
        )
        self._unlimited, most = layout, sum(solution.placed_bound)
        found.places_most = solution.placed == solution.placed_bound and len(layout.steps) == most
        if len(layout.steps) < len(market.pods) == most and not found.interrupted:
            # The solver keeps stricter rules than the scheduler, which may still place them all.
            largest_first = LargestFirst(market, market.pods, self._search.seed)
            self._keep_if_better(largest_first.search(None, layout.fleet, Budget(self._baseline_seconds)))
            found.places_most = len(found.layout.steps) == most
        placed = {step.pod for step in found.layout.steps}
        self._pods = [pod for pod in market.pods if pod in placed]

    @cached_property
    def _largest_first(self) -> LargestFirst:
        return LargestFirst(self._market, self._pods, self._search.seed)

    def _add_baselines(self) -> None:
        """The baselines can also find fleets that the solver's stricter rules hide."""
        found, market, problem = self._found, self._market, self._purchase.problem
        single = self._largest_first.search(1, (), Budget(self._baseline_seconds))
        if single and not market.excess_types(single.fleet, 1):
            found.single_type = single.fleet
        self._keep_if_better(single)
        found.karpenter = provisioned = provision(market, self._pods, Budget(self._baseline_seconds))
        if (
            provisioned
            and market.cost(provisioned.fleet) < market.cost(found.layout.fleet)
            and len(provisioned.nodes) == len(self._pods)
            and self._purchase.keeps_quotas(provisioned.fleet)
        ):
            self._keep_if_better(market.in_order(*provisioned))
        is_restricted = (
            problem.search_rules or problem.search_resources or not self._is_allowed(self._unlimited)
        )
        if is_restricted and self._may_go_on:
            budget = Budget(min(self._baseline_seconds, self._budget.remaining))
            self._keep_if_better(self._largest_first.search(self._max_types, found.layout.fleet, budget))

    def _keep_to_types(self) -> None:
        """Solve again on a few types, if the solver's fleet has more than the limit."""
        subsets = [] if self._is_allowed(self._unlimited) else self._type_subsets()
        quiet = replace(self._search, on_progress=None)  # Its bounds hold for these types only.
        for number, types in enumerate(subsets):
            if self._may_go_on:
                restricted = Purchase(self._market, kinds_of_types(self._market, types))
                self._keep_solved(restricted.solve(quiet, self._budget.remaining / (len(subsets) - number)))

    @property
    def _may_go_on(self) -> bool:
        """Whether a tighter fleet may exist, and there is time to look for it."""
        found = self._found
        is_proven = (
            self._is_allowed(found.layout) and self._market.cost(found.layout.fleet) <= found.bound + 1e-9
        )
        return not (found.interrupted or is_proven or self._budget.expired)

    def _keep_solved(self, solved: Optimum) -> None:
        self._found.interrupted = solved.solution.interrupted
        if {step.pod for step in solved.layout.steps} >= set(self._pods):
            self._keep_if_better(solved.layout)

    def _type_subsets(self) -> list[frozenset[tuple[str, str]]]:
        """Return the types on which the solver spends most, alone and after those of the best so far."""
        offers, spent = self._market.offers, Counter[tuple[str, str]]()
        for offer in (offers[number] for number in self._unlimited.fleet):
            spent[offer.pool_name, offer.machine.name] += round(offer.price * MICRO)
        best = self._found.layout
        subsets = []
        for first in ((), best.fleet if self._is_allowed(best) else ()):
            types = {(offers[number].pool_name, offers[number].machine.name) for number in first}
            for (pool, name), _ in spent.most_common():
                if sum(pool == other for other, _ in types) < (self._max_types or 0):
                    types.add((pool, name))
            subsets.append(frozenset(types))
        return list(dict.fromkeys(subsets))

    def _is_allowed(self, layout: Layout) -> bool:
        return not self._market.excess_types(layout.fleet, self._max_types)

    def _keep_if_better(self, layout: Layout | None) -> None:
        """Keep this layout if it places more pods, keeps to the limit on types, or else is cheaper."""

        def rank(each: Layout) -> tuple[int, bool, float]:
            return -len(each.steps), not self._is_allowed(each), round(self._market.cost(each.fleet), 9)

        if layout is not None:
            self._found.layout = min(self._found.layout, layout, key=rank)

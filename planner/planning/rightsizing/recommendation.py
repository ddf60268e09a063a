"""The cheapest fleet found that passes its trials, as a plan."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from planner.cluster import Node, Pod
from planner.fleet.offers import Offer
from planner.planning.node_set.choice import Choice, FleetChooser
from planner.planning.node_set.evidence import Goal
from planner.planning.node_set.groups import Fleet
from planner.planning.node_set.margin import margins
from planner.planning.node_set.placements import best_reach
from planner.planning.rightsizing.delivery import Delivery, NodeNamer, deliver_outcome
from planner.planning.rightsizing.market import Market
from planner.planning.rightsizing.offered_groups import OfferedGroups, planned_cluster, simulated
from planner.planning.rightsizing.tightest import Tightest
from planner.planning.search import Progress, Search
from planner.planning.trial_summary import summarise
from planner.results.rightsizing import Migration, Wave
from planner.results.trial import Margin, Trial
from planner.runtime.budget import Budget
from planner.simulation.cluster import NO_NODE
from planner.simulation.simulator import Simulator

# Shares of the time that is left when each step starts.
_SEARCH_SHARE, _PLACING_SHARE, _REASONS_SHARE = 0.9, 0.2, 0.25


@dataclass
class Recommendation:
    delivery: Delivery
    trial: Trial
    margins: list[Margin]
    migration: Migration | None
    choice: Choice


class Recommender:
    def __init__(self, market: Market, search: Search, goal: Goal, max_types: int | None) -> None:
        self._market, self._search, self._goal = market, search, goal
        self.simulator = self._simulator(market.headroom)
        self._groups = OfferedGroups(market, self.simulator, max_types)
        self._options = self._groups.options
        self._chooser = FleetChooser(
            self.simulator, self._options, goal, search.seed, search.threads, places_all=True
        )

    def _simulator(self, headroom: float) -> Simulator:
        cluster = planned_cluster(self._market, headroom)
        return Simulator(
            simulated(self._market, cluster, [node for node in cluster.nodes if node.is_control_plane])
        )

    def recommend(self, tightest: Tightest | None, budget: Budget, reports_progress: bool) -> Recommendation:
        market, chooser = self._market, self._chooser

        def report(fleet: Fleet) -> None:
            if reports_progress and self._search.on_progress:
                bound, left = tightest.bound if tightest else 0, len(market.standing.unplaced)
                self._search.on_progress(Progress("cost", self._options.price(fleet), bound, left))

        searching = budget.share(_SEARCH_SHARE)
        # Headroom is a wish for the new fleet. It does not put a workload at risk today.
        chooser.measure_today(
            searching, self._simulator(0) if market.headroom and market.today.nodes else None
        )
        choice = chooser.choose(
            [self._groups.fleet_of(tightest.layout.fleet)] if tightest else [], searching, budget, report
        )
        if choice.interrupted:
            budget = Budget(0)
        nodes, offers, homes = self._outcome(choice, budget.share(_PLACING_SHARE))
        trial = summarise(
            self.simulator,
            choice.transition,
            self._goal.survive,
            choice.report,
            choice.exemptions,
            budget.share(_REASONS_SHARE),
        )
        trial.shortfall = choice.shortfall
        found = (
            []
            if choice.shortfall
            else list(margins(chooser, choice, lambda fleet: -self._options.price(fleet), budget))
        )
        delivery = deliver_outcome(market, nodes, offers, homes, choice.shortfall)
        return Recommendation(delivery, trial, found, self._migration(choice, delivery), choice)

    def _outcome(
        self, choice: Choice, budget: Budget
    ) -> tuple[list[Node], Mapping[Node, Offer], dict[str, str]]:
        """Return the fleet's nodes under their names, their offers, and where a trial put each pod."""
        market, cluster = self._market, self.simulator.cluster
        runner = best_reach(self.simulator, choice.transition, self._chooser.seeds, budget)
        if not runner.has_placed_all():
            ordered = replace(choice.transition, largest_first=True)
            other = best_reach(self.simulator, ordered, self._chooser.seeds, budget)
            runner = other if other.has_placed_all() else runner
        namer, nodes, offers = NodeNamer(market.today), [], {}
        for number in runner.nodes[: len(choice.transition.fleet)].tolist():
            if number < cluster.today_size:
                node = market.today.node_named[cluster.nodes[number].name]
                if node.name in market.offer_of_node:
                    offers[node] = market.offers[market.offer_of_node[node.name]]
            else:
                offer = market.offers[number - cluster.today_size]
                node = namer.new_node(offer)
                offers[node] = offer
            nodes.append(node)
        placed: Iterator[tuple[Pod, int]] = zip(cluster.pods, runner.scheduler.node_of.tolist(), strict=False)
        return nodes, offers, {pod.key: nodes[node].name for pod, node in placed if node != NO_NODE}

    def _migration(self, choice: Choice, delivery: Delivery) -> Migration | None:
        """Return the change as the trials played it: the new nodes join, and the old ones are drained."""
        market, cluster = self._market, self.simulator.cluster
        if not market.terms.nodes:
            return None
        drained = self._options.drained(choice.transition.fleet)
        bought = {
            node.name: offer
            for node, offer in delivery.offers.items()
            if node.name not in market.today.node_named
        }
        wave = Wave(add=sorted(bought), drain=[cluster.nodes[node].name for node in drained.tolist()])
        prices = [market.prices_today.get(node.name) for node in market.terms.nodes]
        peak = sum(filter(None, prices)) + sum(offer.price for offer in bought.values())
        return Migration(
            waves=[wave] if wave.add or wave.drain else [],
            moves=int(self._options.demand.moves[drained].sum()),
            peak_cost_hourly=None if None in prices else round(peak, 6),
        )

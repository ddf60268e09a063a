"""Which running nodes can be drained, and in what order?"""

import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import get_args

from planner.cluster import Cluster, InputError, Inputs, PodClass, Sizing, load
from planner.cluster.documents import collector_paused
from planner.cluster.errors import one_of
from planner.cluster.snapshot_listing import COLLECT_BUDGETS, shows_all
from planner.fleet import CatalogSource, node_prices
from planner.planning.assembly import assemble, final_nodes, nodes_in_use, risks, scheduler_notes, total_price
from planner.planning.consolidation.model import Consolidation, Drained, Safety, Saving, Survive
from planner.planning.consolidation.search import Drain, DrainSearch
from planner.planning.consolidation.site import Site
from planner.planning.eviction import is_tenant
from planner.planning.plan import Basis, Objective
from planner.planning.search import OnProgress, Progress, Search, choose_objective, in_user_units, node_costs
from planner.planning.verify import ensure_admissible
from planner.scheduler import ConfigSource, Plugin, Step, load_config

# When each stage ends, as a share of the time that is left after reading.
_SEARCH_ENDS, _CONFIRMING_ENDS, _GRACE = 0.4, 0.78, 0.14
_SMALLER_BUDGETS = (0.1, 0.25, 0.5)  # shares of the plan's moves
_SECONDS_PER_POD = 40e-6  # to write and check the plan
_SECONDS_AFTER_INTERRUPT = 1.0


def consolidate(
    inputs: Inputs,
    *,
    objective: Objective | None = None,
    max_moves: int | None = None,
    survive: Survive = "node",
    evict: Collection[str] = (),
    stand_in: bool = True,
    scheduler_config: ConfigSource = None,
    plugins: Sequence[type[Plugin]] = (),
    catalog: CatalogSource = None,
    time_limit: float = 30,
    seed: int = 0,
    workers: int | None = None,
    on_progress: OnProgress = None,
) -> Consolidation:
    """The nodes to cordon and then drain in order, so that the scheduler finds each of their pods a place.

    `evict` names the blockers to override. With `stand_in`, a missing request counts as 100m or 200Mi. The
    search uses one core, whatever `workers` allows.
    """
    search = Search(time_limit, seed, workers=workers, on_progress=on_progress)
    one_of("--survive", survive, get_args(Survive))
    if max_moves is not None and max_moves < 0:
        raise InputError(f"--max-moves {max_moves}: must be 0 or more")
    cluster = load(inputs, Sizing(stand_in=stand_in))
    cluster.require_nodes()
    cluster.require_pods()
    if survive == "zone" and len({node.zone for node in cluster.nodes} - {None}) < 2:
        raise InputError("--survive zone: the nodes' topology.kubernetes.io/zone labels name no two zones")
    config, prices = load_config(scheduler_config, plugins), node_prices(cluster.nodes, catalog)
    basis = Basis(job="consolidate", evict=sorted(evict), max_moves=max_moves)
    with collector_paused():
        plan = _Job(Site(cluster, config, evict, prices), basis, prices, objective, survive, search).run()
        ensure_admissible(plan, cluster, config)
    plan.summary.seconds = round(search.elapsed, 3)
    return plan


class _Job:
    def __init__(
        self,
        site: Site,
        basis: Basis,
        prices: Mapping[str, float],
        objective: Objective | None,
        survive: Survive,
        search: Search,
    ) -> None:
        self._site, self._basis, self._prices, self._search = site, basis, prices, search
        self._survive: Survive = survive
        self._objective, self._notes = choose_objective(objective, site.nodes, prices)
        self._costs = node_costs(self._objective, site.nodes, prices)
        self._finder = DrainSearch(site, self._costs, survive, search.seed)
        self._bound = self._finder.pooled.bound(basis.max_moves)

    def run(self) -> Consolidation:
        finder, now = self._finder, time.monotonic()
        seconds = self._search.remaining - _SECONDS_PER_POD * len(self._site.cluster.pods)
        drain, savings, interrupted = None, [], False
        try:
            finder.improve(self._basis.max_moves, self._bound, now + _SEARCH_ENDS * seconds, self._report)
            drain = finder.confirm(now + _CONFIRMING_ENDS * seconds, _GRACE * seconds)
            moves = int(self._site.moves[drain.order].sum())
            budgets = sorted({int(share * moves) for share in _SMALLER_BUDGETS} - {moves})
            for number, budget in enumerate(budgets):
                if (left := now + seconds - time.monotonic()) > 0:
                    smaller = finder.within(drain, budget, time.monotonic() + left / (len(budgets) - number))
                    savings.append(self._saving(smaller, budget, finder.pooled.bound(budget)))
        except KeyboardInterrupt:
            interrupted = True
            drain = drain or finder.confirm(time.monotonic() + _SECONDS_AFTER_INTERRUPT, 0, interrupted=True)
        return self._plan(drain, [each for each in savings if each.nodes], interrupted)

    def _report(self) -> None:
        if self._search.on_progress:
            whole, saved = int(self._costs.sum()), self._finder.saving(self._finder.best)
            best, bound = (in_user_units(self._objective, whole - less) for less in (saved, self._bound))
            self._search.on_progress(Progress(self._objective, best, bound, len(self._site.left)))

    def _saving(self, drain: Drain, max_moves: int | None, bound: int) -> Saving:
        return Saving(
            max_moves=max_moves,
            moves=int(self._site.moves[drain.order].sum()),
            nodes=len(drain.order),
            hourly=total_price([self._site.nodes[node] for node in drain.order], self._prices),
            bound=in_user_units(self._objective, bound),
            orders=drain.passes,
        )

    def _plan(self, drain: Drain, savings: list[Saving], interrupted: bool) -> Consolidation:
        site, cluster = self._site, self._site.cluster
        names = [site.nodes[node].name for node in drain.order]
        steps = drain.steps if names else [Step(p, site.nodes[n].name) for p, n in site.arrivals.items()]
        gone, where = set(names), final_nodes(cluster, steps)
        in_use = nodes_in_use(where) - gone
        # The bound is on all nodes that stay, of which those that are blocked and empty may not be in use.
        idle = ~site.drainable & (site.moves == 0)
        lowest = max(int(self._costs[~idle].sum()) - self._bound, 0) if in_use else 0
        saving = self._saving(drain, self._basis.max_moves, self._bound)
        cost = int(self._costs[[site.index[name] for name in in_use]].sum())
        optimal = self._finder.saving(drain) >= self._bound and cost <= lowest and not site.left
        safety = self._safety(drain)
        notes = self._notes + scheduler_notes([step.pod for step in steps], site.config)
        notes += _warnings(cluster, gone, safety)
        if self._finder.cut_short:
            notes.append("The drain was cut down to what could be replayed in time; raise --time-limit")
        plan = assemble(
            cluster,
            steps,
            {pod: why for pod, why in site.left.items() if pod.only_node not in gone},
            basis=self._basis,
            prices=self._prices,
            fleet=[node for node in cluster.nodes if node.name in in_use],
            notes=notes,
            status="optimal" if optimal else "feasible",
            objective=self._objective,
            lower_bound=in_user_units(self._objective, lowest),
            interrupted=interrupted,
        )
        plan.drain = names
        after = {pod: node for pod, node in where.items() if node not in gone}
        plan.risks = {"today": risks(cluster, final_nodes(cluster, ())), "plan": risks(cluster, after)}
        return Consolidation(
            **dict(plan),
            saving=saving,
            safety=safety,
            limited_by=[] if optimal else _workloads(cluster, dict(self._finder.troubles.most_common(3))),
            drained=[self._drained(node) for node in drain.order],
            blocked=sorted(site.blocked, key=lambda each: (-(each.price_hourly or 0), each.node)),
            savings_by_budget=[*savings, saving],
        )

    def _drained(self, number: int) -> Drained:
        node = self._site.nodes[number]
        return Drained(
            node=node.name,
            instance_type=node.instance_type,
            zone=node.zone,
            provider_id=node.provider_id or None,
            price_hourly=self._prices.get(node.name),
            moves=len(self._site.tenants[number]),
        )

    def _safety(self, drain: Drain) -> Safety:
        cluster = self._site.cluster
        return Safety(
            survive=self._survive,
            orders=drain.passes,
            survived=drain.survived,
            losses=len(drain.losses),
            losses_possible=len(self._finder.rehearsal.domains(drain.order)),
            fragile=sorted(_workloads(cluster, drain.fragile)),
            stand_in_pods=sum(pod.cls.demand.lacks_request for pod in cluster.pods) * cluster.sizing.stand_in,
            budgets_seen=shows_all(cluster.manifests, "PodDisruptionBudget"),
        )


def _workloads(cluster: Cluster, classes: Iterable[PodClass]) -> list[str]:
    samples = {pod.cls: pod for pod in cluster.pods}
    return list(dict.fromkeys(samples[cls].workload for cls in classes))


def _warnings(cluster: Cluster, drained: Collection[str], safety: Safety) -> list[str]:
    notes = []
    if not safety.budgets_seen:
        notes.append(
            "No PodDisruptionBudgets could be seen, and one may stop a drain; "
            f"add to the input what this saves: {COLLECT_BUDGETS}"
        )
    leaving = [pod for pod in cluster.bound if pod.node in drained and not pod.cls.is_overhead]
    if agents := [pod for pod in leaving if not is_tenant(pod) and not pod.cls.terminating]:
        notes.append(
            f"Pods that go with their drained node, for which their controller made them: {len(agents):,}, "
            f"such as {agents[0].key}"
        )
    if unowned := [pod for pod in leaving if pod.cls.controller is None]:
        notes.append(
            f"Drained pods that no controller will recreate: {len(unowned):,}, such as {unowned[0].key}; "
            "the plan keeps room for them"
        )
    return notes

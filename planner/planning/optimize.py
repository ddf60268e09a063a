"""What is the best placement on these nodes, and how sure is that?"""

import os
import time
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from planner import packing
from planner.cluster import Cluster, InputError, Inputs, Pod, load
from planner.cluster.nodes import Ints
from planner.fleet import CatalogSource, node_prices
from planner.planning.arrangement import Arrangement
from planner.planning.assembly import assemble, final_nodes, risks, scheduler_notes
from planner.planning.encoding import Encoding
from planner.planning.eviction import blockers
from planner.planning.leftovers import explain_leftovers, place_leftovers
from planner.planning.moves import count_moves, relabel, with_fewer_moves
from planner.planning.plan import Basis, Objective, Plan
from planner.planning.polish import Polisher
from planner.planning.rivals import Rivals
from planner.planning.search import Engine, OnProgress, Search, choose_objective, in_user_units, node_costs
from planner.planning.verify import ensure_admissible
from planner.scheduler import (
    ConfigSource,
    Plugin,
    SchedulerConfig,
    Step,
    load_config,
)

# What is kept back from the search for the polish, and for ordering and checking the plan.
_POLISH_SHARE, _POLISH_SECONDS = 0.05, 2.0
_SECONDS_PER_POD = 50e-6


def optimize(
    inputs: Inputs,
    *,
    objective: Objective | None = None,
    engine: Engine = "auto",
    solver: str | None = None,
    from_scratch: bool = False,
    evict: Collection[str] = (),
    scheduler_config: ConfigSource = None,
    plugins: Sequence[type[Plugin]] = (),
    catalog: CatalogSource = None,
    time_limit: float = 30,
    seed: int = 0,
    workers: int | None = None,
    write_model: str | os.PathLike[str] | None = None,
    on_progress: OnProgress = None,
) -> Plan:
    """Place the most pods of each priority, highest first, on the cheapest or fewest of the input's nodes.

    `evict` names the eviction blockers to override. `write_model` also saves the textbook MILP.
    """
    search = Search(time_limit, seed, engine, solver, workers, on_progress)
    today = load(inputs)
    today.require_nodes()
    today.require_pods()
    basis = Basis(
        job="optimize", from_scratch=from_scratch, evict=sorted(evict), autoscale=today.sizing.autoscale
    )
    config, prices = load_config(scheduler_config, plugins), node_prices(today.nodes, catalog)
    optimizer = Optimizer(today, basis, config, prices, objective)
    if write_model:
        optimizer.write_model(write_model)
    return optimizer.run(search)


class Optimizer:
    """One search for the best placement. The `basis` says which pods may move: none for the job `bind`."""

    def __init__(
        self,
        today: Cluster,
        basis: Basis,
        config: SchedulerConfig,
        prices: Mapping[str, float],
        objective: Objective | None,
    ) -> None:
        self._today, self._basis, self._config, self._prices = today, basis, config, prices
        self.cluster = cluster = today.unbound() if basis.from_scratch else today
        self._objective, self._notes = choose_objective(objective, cluster.nodes, prices)
        pinned = blockers(cluster, basis.evict)
        movable = [
            p for p in cluster.bound if p not in pinned and not p.cls.is_overhead and basis.job != "bind"
        ]
        self._arrangement = arrangement = Arrangement(cluster, config, movable)
        self._notes += scheduler_notes(arrangement.pods, config)
        if basis.job != "bind":
            self._notes += _pinning_notes([each.override for each in pinned.values()], movable, arrangement)
        if closed := arrangement.state.table.where(arrangement.closed):
            self._notes.append(
                f"Nodes too small for their DaemonSets, so left unused: {len(closed):,}, "
                f"such as {closed[0].name}"
            )
        self._costs = node_costs(self._objective, arrangement.state.nodes, prices)
        self._encoding: Encoding = arrangement.encode(self._costs)
        self._known_steps: dict[bytes, Sequence[Step]] = {}

    def write_model(self, path: str | os.PathLike[str]) -> None:
        try:
            packing.write_model(self._encoding.problem, os.fspath(path))
        except (packing.Refused, OSError) as refusal:
            raise InputError(f"--write-model: {refusal}") from None

    def run(self, search: Search, replays: Iterable[Sequence[Step]] | None = None) -> Plan:
        """The plan is no worse than `replays`, which are made here if they are needed and not given."""
        arrangement, encoding = self._arrangement, self._encoding
        polish_seconds = min(_POLISH_SHARE * search.time_limit, _POLISH_SECONDS)
        moves_seconds = 2 * polish_seconds * bool(arrangement.homes)
        reserve = min(
            polish_seconds + moves_seconds + _SECONDS_PER_POD * len(encoding.pods), search.remaining / 2
        )
        # Dropping a running pod takes a pod with the right to preempt it.
        needs_trying = not encoding.exact or bool(arrangement.homes and self.cluster.pending)
        # A small search can also afford to try packings that break the stricter rules.
        stricter = encoding.problem.search_rules or encoding.problem.search_resources
        needs_trying |= bool(stricter) and len(encoding.pods) < 500
        rivals = Rivals(self.cluster, self._config, self._costs, self._objective, search)
        solution = replace(search, on_progress=rivals.note_progress).solve(
            encoding.problem,
            self._objective,
            search.remaining - reserve,
            self._starts(rivals.replays() if replays is None else replays),
            self._accepts if needs_trying else None,
        )
        targets, steps = self._carry_out(solution.packing)
        steps += place_leftovers(arrangement, targets, self._costs)
        packed_risks = risks(self.cluster, final_nodes(self.cluster, steps))
        try:
            if not solution.interrupted:
                if count_moves(targets, arrangement.homes):
                    targets, steps = self._move_fewer(targets, steps, search, moves_seconds)
                targets, steps = self._polish(targets, steps, search, polish_seconds)
        except KeyboardInterrupt:
            # The state may have been caught half-way through a change.
            self._arrangement = Arrangement(
                self.cluster, self._config, arrangement.homes.keys() - arrangement.held
            )
            self._play(steps)
        plan = self._plan(solution, targets, steps, search)
        plan.risks = {"packed": packed_risks, "plan": risks(self.cluster, final_nodes(self.cluster, steps))}
        if self._today.bound:
            plan.risks = {"today": risks(self._today, final_nodes(self._today, ())), **plan.risks}
        ensure_admissible(plan, self._today, self._config)
        plan.summary.seconds = round(search.elapsed, 3)
        return plan

    def _starts(self, replays: Iterable[Sequence[Step]]) -> Iterator[Ints]:
        arrangement = self._arrangement
        index = arrangement.state.table.index
        for steps in replays:
            targets = arrangement.homes | {
                pod: index[node] for pod, node, _ in steps if not pod.cls.is_daemon
            }
            in_use = arrangement.in_use(targets)
            daemons = {step.pod for step in steps if step.pod.cls.is_daemon and index[step.node] in in_use}
            wanted = {pod for node in in_use for pod in arrangement.daemons.get(node, ())}
            if daemons == wanted and not arrangement.closed[list(in_use)].any():
                start = self._encoding.packing(targets)
                self._known_steps[start.tobytes()] = [
                    s for s in steps if s.pod in targets or s.pod in daemons
                ]
                yield start

    def _accepts(self, candidate: Ints) -> bool:
        return self._arrangement.steps(self._encoding.targets(candidate)) is not None

    def _carry_out(self, best: Ints) -> tuple[dict[Pod, int], list[Step]]:
        """Leaves the arrangement's state as the steps do."""
        arrangement, encoding = self._arrangement, self._encoding
        for targets in (relabel(encoding, best, arrangement.homes), encoding.targets(best)):
            if (steps := arrangement.steps(targets)) is not None:
                return targets, steps
        # A replay has its own order. Without one, what runs today is still a plan.
        steps = list(self._known_steps.get(best.tobytes(), ()))
        if not steps:
            targets = dict(arrangement.homes)
            return targets, arrangement.steps(targets) or []
        self._play(steps)
        return targets, steps

    def _play(self, steps: Sequence[Step]) -> None:
        arrangement = self._arrangement
        moved = {step.pod for step in steps}
        arrangement.set_state({pod: home for pod, home in arrangement.homes.items() if pod not in moved})
        for pod, node, victims in steps:
            for victim in victims:
                arrangement.state.lift(victim)
            arrangement.framework.assign(pod, arrangement.state.table.index[node])

    def _move_fewer(
        self, packed: dict[Pod, int], steps: list[Step], search: Search, seconds: float
    ) -> tuple[dict[Pod, int], list[Step]]:
        arrangement = self._arrangement
        moves = count_moves(packed, arrangement.homes)
        for targets in with_fewer_moves(arrangement, self._encoding, packed, self._costs, search, seconds):
            if (
                count_moves(targets, arrangement.homes) < moves
                and (found := arrangement.steps(targets)) is not None
            ):
                return targets, found
        self._play(steps)
        return packed, steps

    def _polish(
        self, packed: dict[Pod, int], steps: list[Step], search: Search, seconds: float
    ) -> tuple[dict[Pod, int], list[Step]]:
        arrangement = self._arrangement
        polisher = Polisher(arrangement, self._encoding, packed, search.seed)
        polished = polisher.run(packed, time.monotonic() + seconds)
        if polished != packed:
            if (reordered := arrangement.steps(polished)) is not None:
                return polished, reordered
            self._play(steps)
        return packed, steps

    def _plan(
        self, solution: packing.Solution, targets: dict[Pod, int], steps: list[Step], search: Search
    ) -> Plan:
        problem, encoding = self._encoding.problem, self._encoding
        tiers = problem.items.tier[problem.item_of_unit].tolist()
        counted = Counter(tier for pod, tier in zip(encoding.pods, tiers, strict=True) if pod in targets)
        placed = tuple(counted[tier] for tier in range(len(solution.placed)))
        cost = int(self._costs[list(self._arrangement.in_use(targets))].sum())
        # The solution's bounds speak of plans that place at least as many as it does.
        covered = all(mine >= its for mine, its in zip(placed, solution.placed, strict=True))
        optimal = covered and placed == solution.placed_bound and cost <= solution.cost_bound
        plan = assemble(
            self.cluster,
            steps,
            explain_leftovers(self._arrangement, targets),
            basis=self._basis,
            prices=self._prices,
            today=self._today,
            notes=self._notes,
            status="optimal" if optimal else "feasible",
            objective=self._objective,
            lower_bound=in_user_units(self._objective, solution.cost_bound if covered else 0),
            interrupted=solution.interrupted,
        )
        slack: Counter[int] = Counter()
        for priority, bound, count in zip(encoding.tier_priority, solution.placed_bound, placed, strict=True):
            slack[priority] += bound - count
        for row in plan.summary.by_priority if covered else ():
            row.running_bound = row.running + slack[row.priority]
        return plan


def _pinning_notes(
    overrides: Sequence[str | None], movable: Sequence[Pod], arrangement: Arrangement
) -> list[str]:
    notes = []
    if lifts := Counter(filter(None, overrides)):
        kinds = ", ".join(f"{count:,} {name}" for name, count in lifts.most_common())
        notes.append(f"Pods that stay because they are not safe to evict: {kinds}; --evict NAME overrides")
    if broken := [pod for pod in movable if pod in arrangement.fixed]:
        notes.append(
            f"Pods that stay because they break a scheduling rule today: {len(broken):,}, "
            f"such as {broken[0].key}"
        )
    return notes

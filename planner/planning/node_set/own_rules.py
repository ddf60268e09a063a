"""Finds the workloads that no fleet on offer could help, by trials on a fleet that lacks nothing."""

import numpy as np

from planner.planning.node_set.evidence import Goal
from planner.planning.node_set.options import NodeOptions
from planner.runtime.budget import Budget
from planner.simulation.acceptance import Exemptions
from planner.simulation.report import TrialReport
from planner.simulation.seeds import Seeds
from planner.simulation.simulator import Simulator
from planner.simulation.transition import Transition

_TRIALS = 60
# A workload that fails less often than this could still be part of a safe fleet.
_LEAST_SHARE = 0.04


def set_aside_for_own_rules(
    simulator: Simulator,
    options: NodeOptions,
    goal: Goal,
    exemptions: Exemptions,
    first_event: int,
    seeds: Seeds,
    budget: Budget,
    threads: int,
) -> TrialReport:
    """Add those workloads to `exemptions`, for the events from `first_event` on."""
    rules = Exemptions(simulator.nothing_allowed()).rules(stops_at_failure=False)
    report = simulator.run(
        ample_fleet(simulator, options, goal), goal.survive, rules, seeds.fresh(_TRIALS), budget, threads
    )
    for risk, failures in report.failures.items():
        if risk[1] >= first_event and failures.trials >= _LEAST_SHARE * report.trials:
            exemptions.allow_for_own_rules(risk, failures)
    return report


def ample_fleet(simulator: Simulator, options: NodeOptions, goal: Goal) -> Transition:
    """Return today's nodes and plenty of every sort on offer, all without a limit on any resource."""
    built, demand = simulator.built, options.demand
    templates = [group.template for group in options.groups if group.template is not None]
    # Without limits, nodes differ only in which pods they accept, their domains and their DaemonSets.
    sorts = {
        (
            built.masks[:, node].tobytes(),
            built.domains[:, node].tobytes(),
            *simulator.cluster.residents[node],
        ): node
        for node in templates
    }
    samples = np.array(list(sorts.values()), np.int64)
    allowed = demand.allowed_on(samples)
    # Twice the nodes leave room for a full surge, or for the loss of a zone.
    shares = np.ceil((2 * demand.nodes_enough + 2) / np.maximum(allowed.sum(axis=1), 1))
    copies = (allowed * np.maximum(shares, 2)[:, None]).max(axis=0, initial=0).astype(np.int64)
    nodes = np.concatenate([options.nodes(options.today), np.repeat(samples, copies)])
    return Transition(nodes, reach=goal.reach, largest_first=goal.largest_first, unlimited=True)

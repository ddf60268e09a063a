"""Which workloads keep a fleet from being smaller, and by how much."""

from collections.abc import Callable, Iterator

from planner.planning.node_set.choice import FAILURE_SHARE, Choice, FleetChooser
from planner.planning.node_set.evidence import Criterion
from planner.planning.node_set.groups import Fleet
from planner.planning.node_set.options import NodeOptions
from planner.planning.node_set.parts import whole
from planner.planning.trial_summary import at_risk
from planner.results.trial import Margin
from planner.runtime.budget import Budget
from planner.simulation.acceptance import Exemptions
from planner.simulation.report import TrialReport
from planner.simulation.transition import EVENTS, REACH, ROLLOUT, Transition

_MOST_WORKLOADS = 3
_TRIALS_TO_NAME = 48
_LEAST_TRIALS, _MOST_TRIALS = 20, 200
_PASSES = 4  # fleets that pass during one bisection
# This is stricter than the search, so that the luck of fewer trials does not pass for a saving.
_FAILURE_SHARE = FAILURE_SHARE / 2
# A smaller fleet lacks one node, or this share of a large fleet.
_CUT = 0.03


def margins(
    chooser: FleetChooser, choice: Choice, saved: Callable[[Fleet], float | None], budget: Budget
) -> Iterator[Margin]:
    """Name the workload that fails most on a smaller fleet, set it aside, shrink the fleet, and repeat.

    `saved` gives what a fleet saves in an hour, against any fixed amount.
    """
    options, exemptions, fleet = chooser.options, choice.exemptions_for_smaller_fleets(), choice.fleet
    pace = choice.report.seconds / choice.report.trials
    for done in range(_MOST_WORKLOADS):
        step = budget.share(1 / (_MOST_WORKLOADS - done))
        if step.remaining < 2 * pace or not (failing := _first_failing(chooser, fleet, exemptions, step)):
            return
        transition, report = failing
        violations, survive = exemptions.violations(report), chooser.goal.survive
        # Pods that get no node at all explain more than the later events in which they are missed.
        risk = max(
            violations, key=lambda risk: (violations[risk].trials, risk[1] == REACH, violations[risk].pods)
        )
        found = at_risk(chooser.simulator.runner(transition, survive), risk, violations[risk], report.trials)
        margin = Margin(**found.model_dump(by_alias=False, exclude={"fix"}))
        trials = trials_for_shrinking(choice, step)
        if risk[1] == REACH or not trials:
            yield margin
            return
        exemptions.waive([risk[0]], range(ROLLOUT, len(EVENTS)))
        fleet = shrunk(chooser, options, fleet, exemptions, trials, step)
        before, after = saved(choice.fleet), saved(fleet)
        margin.saving_hourly = None if before is None or after is None else round(after - before, 6)
        margin.nodes = sum(choice.fleet.values()) - sum(fleet.values())
        yield margin


def trials_for_shrinking(choice: Choice, budget: Budget) -> int:
    """Return how many trials each smaller fleet can have in the time, or 0 if too few to show anything."""
    trials = min(int(budget.remaining * choice.report.trials / choice.report.seconds / _PASSES), _MOST_TRIALS)
    return trials if trials >= _LEAST_TRIALS else 0


def shrunk(
    chooser: FleetChooser,
    options: NodeOptions,
    fleet: Fleet,
    exemptions: Exemptions,
    trials: int,
    budget: Budget,
) -> Fleet:
    """Return the least that passes of a fleet that does."""
    search = chooser.new_search(options, whole(options), exemptions, FAILURE_SHARE)
    search.start_from(fleet)
    search.shrink(Criterion(trials, _FAILURE_SHARE), budget)
    return search.best.fleet


def _first_failing(
    chooser: FleetChooser, fleet: Fleet, exemptions: Exemptions, budget: Budget
) -> tuple[Transition, TrialReport] | None:
    """Take nodes away until some trial fails."""
    rules = exemptions.rules(stops_at_failure=False)
    while smaller := _smaller(chooser, fleet):
        transition, seeds = (
            chooser.goal.transition(chooser.options, smaller),
            chooser.seeds.fresh(_TRIALS_TO_NAME),
        )
        report = chooser.simulator.run(
            transition, chooser.goal.survive, rules, seeds, budget.share(0.2), chooser.threads
        )
        if exemptions.violations(report):
            return transition, report
        if budget.remaining < report.seconds:
            break
        fleet = smaller
    return None


def _smaller(chooser: FleetChooser, fleet: Fleet) -> Fleet | None:
    """Return the fleet with a little less of the kind that it spends most on, of those that it could cut."""
    options, everything = chooser.options, whole(chooser.options).groups
    spare = {group: count - options.groups[group].least for group, count in fleet.items()}
    by_kind = {options.kind_of[group] for group in fleet}
    spent = {
        kind: options.price({group: spare.get(group, 0) for group in options.kinds[kind]}) for kind in by_kind
    }
    for kind in sorted(spent, key=spent.__getitem__, reverse=True):
        smaller, groups = dict(fleet), options.kinds[kind]
        nodes = max(round(_CUT * sum(spare.get(group, 0) for group in groups)), 1)
        if options.remove(smaller, groups, nodes) and smaller and options.keeps_limits(smaller, everything):
            return smaller
    return None

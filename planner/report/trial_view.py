"""The words and tables for a fleet's trials, which `check`, `rightsize` and `consolidate` share."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from rich.console import RenderableType

from planner.report.terminal import table
from planner.report.words import count, listing, monthly, percent
from planner.results.node_plan import NodePlan
from planner.results.trial import AtRisk, Failure, Margin, SetAside, Trial

_STEPS = {
    "none": "places every pod",
    "rollout": "places every pod and rolls out every workload",
    "node": "places every pod, rolls out every workload and loses each node in turn",
    "zone": "places every pod, rolls out every workload and loses each node and each zone in turn",
}
_CAUSES = {"today": "At risk today, and no worse off", "ownRules": "No fleet on offer could help it"}
# With fewer trials than this, a fleet that fails one in twenty can easily pass them all.
FEW_TRIALS = 60
_MOST_ROWS = 12


def outcome(trial: Trial) -> str:
    """Say what was tested, and how often it held."""
    held = f"{trial.fitted:,} of {count(trial.orders, 'trial')} held"
    if trial.cases is not None:
        return f"{held}, by the weaker test of packplan 0.1.0; plan again to test losses in place."
    text = f"{held}. In each, a replica of your scheduler {_STEPS[trial.survive]}."
    if trial.excused:
        text += f" That leaves out {count(len(trial.excused), 'workload')}, set aside below."
    if trial.passed and trial.orders < FEW_TRIALS:
        text += " So few trials cannot show that it is safe."
    return text


def caveats(plan: NodePlan) -> Iterator[str]:
    if plan.trial and plan.trial.shortfall == "time":
        yield "The time ran out before a safe fleet was found; raise --time-limit."
    elif plan.trial and plan.trial.shortfall == "limits":
        yield "No fleet that was tried within the pools' limits and the pods' rules was safe."
    elif plan.cut_short:
        yield "The time allowed few trials, so this keeps more margin than it may need; raise --time-limit."
    if plan.summary.interrupted:
        yield "The search was interrupted."
    if plan.restarts:
        yield f"It restarts StatefulSets or single replicas: {listing(plan.restarts)}."


def event_name(failure: Failure) -> str:
    if failure.event == "loss":
        return f"{failure.lost} loss"
    return "placement" if failure.event == "reach" else "rollout"


def _share(failure: Failure) -> str:
    return percent(failure.share, 1 if failure.share < 0.1 else 0)


def risk_tables(trial: Trial, currency: str = "$") -> Iterator[RenderableType]:
    if trial.at_risk:
        rows = [
            (each.workload, event_name(each), _share(each), _why(each, currency)) for each in trial.at_risk
        ]
        yield table(
            "At risk", ("Workload", "Event", ">Trials", "Why"), rows, most=_MOST_ROWS, lists="-o json"
        )
    if trial.set_aside:
        yield _set_aside_table(trial.set_aside)


def _why(risk: AtRisk, currency: str) -> str:
    if risk.fix is None:
        return risk.reason
    cost = f", for {monthly(risk.fix.cost_hourly, currency)} a month" if risk.fix.cost_hourly else ""
    return f"{risk.reason}\nFix: {risk.fix.text}{cost}.".strip()


def _set_aside_table(set_aside: Sequence[SetAside]) -> RenderableType:
    groups: dict[tuple[str, str], list[SetAside]] = defaultdict(list)
    for each in set_aside:
        groups[each.cause, event_name(each)].append(each)
    rows = []
    for (cause, event), found in groups.items():
        names = [f"{each.workload} ({_share(each)})" for each in found]
        rows.append((listing(names, separator="\n"), event, f"{_CAUSES[cause]}.\n{found[0].reason}".strip()))
    return table("Set aside, and not counted against the fleet", ("Workloads", "Event", "Why"), rows)


def margin_table(margins: Sequence[Margin], currency: str = "$") -> Iterator[RenderableType]:
    if margins:
        rows = [(each.workload, event_name(each), _saving(each, currency), each.reason) for each in margins]
        columns = ("Workload", "Event", ">Saved a month if waived (cumulative)", "Why it fails")
        yield table("Workloads that prevent a smaller fleet", columns, rows)


def _saving(margin: Margin, currency: str) -> str:
    if margin.saving_hourly is not None:
        return monthly(margin.saving_hourly, currency)
    return "" if margin.nodes is None else count(margin.nodes, "node")

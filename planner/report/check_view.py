"""A Check in the terminal and as rows."""

from collections.abc import Iterator
from typing import Any

from rich.console import RenderableType

from planner.report import trial_view
from planner.report.terminal import line
from planner.report.words import count
from planner.results.check import Check


def rows(check: Check) -> list[dict[str, Any]]:
    blank = dict.fromkeys(("workload", "event", "lost", "share", "pods", "reason", "cause", "fix"))
    at_risk = [
        each.model_dump() | {"fix": each.fix.text if each.fix else None} for each in check.trial.at_risk
    ]
    return [blank | row for row in (*at_risk, *(each.model_dump() for each in check.trial.set_aside))]


def blocks(check: Check) -> Iterator[RenderableType]:
    yield line(f"{headline(check)}\n{trial_view.outcome(check.trial)}", "bold")
    yield from trial_view.risk_tables(check.trial, check.currency)
    if check.stand_in_pods:
        yield line(f"Pods with a missing request, sized at 100m or 200Mi: {check.stand_in_pods:,}.")


def headline(check: Check) -> str:
    cluster = f"{count(check.pods, 'pod')} on {count(check.nodes, 'node')}"
    at_risk = len({each.workload for each in check.trial.at_risk})
    if not check.ok:
        return f"NOT SAFE: {count(at_risk, 'workload')} at risk, among {cluster}."
    if check.trial.orders < trial_view.FEW_TRIALS:
        return f"Inconclusive: no risk was seen among {cluster}; raise --trials or --time-limit."
    if at_risk:
        return f"Safe: {cluster}, with {count(at_risk, 'workload')} at slight risk."
    return f"Safe: {cluster}."

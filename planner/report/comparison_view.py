"""A Comparison in the terminal and as rows."""

from collections.abc import Callable, Iterator
from typing import Any

from rich.console import RenderableType

from planner.planning.compare import Comparison
from planner.report.plan_view import bound_text, certainty, unplaced_table
from planner.report.terminal import line, table
from planner.report.words import amount, count, main_resources, money, monthly, percent, resource_title
from planner.results.plan import Summary

TITLES = {
    "current": "Today",
    "default": "Default scheduler",
    "mostAllocated": "MostAllocated",
    "configured": "Your scheduler",
    "optimal": "Optimal",
}


def plan_title(name: str, summary: Summary) -> str:
    return "Best found" if summary.status == "feasible" else TITLES[name]


def rows(comparison: Comparison) -> list[dict[str, Any]]:
    found = []
    for name, plan in comparison.plans.items():
        summary = plan.summary
        fields = {
            "status",
            "objective",
            "nodes_used",
            "cost_hourly",
            "lower_bound",
            "pods_unplaced",
            "seconds",
        }
        row = {"plan": name, "podsRunning": _running(summary), **summary.model_dump(include=fields)}
        for resource in main_resources(summary.allocatable, summary.requested):
            row[f"{resource} allocatable"] = summary.allocatable.get(resource, 0)
            row[f"{resource} requested"] = summary.requested.get(resource, 0)
        found.append(row)
    return found


def blocks(comparison: Comparison) -> Iterator[RenderableType]:
    plans = comparison.plans
    header = ("", *(f">{plan_title(name, plan.summary)}" for name, plan in plans.items()))
    yield table("", header, figures(comparison))
    yield from unplaced_table(plans["optimal"], "Pending even in the best plan")
    yield line(f"{gain(comparison)}\n{certainty(plans['optimal'].summary)}", "bold")


def figures(comparison: Comparison) -> list[list[str]]:
    """A row for each measure: its name, then its value in each plan."""
    summaries = [plan.summary for plan in comparison.plans.values()]
    best, found = summaries[-1], []

    def add(title: str, cell: Callable[[Summary], str]) -> None:
        found.append([title, *map(cell, summaries)])

    add("Pods placed", lambda s: f"{_running(s):,}")
    add("Pods Pending", lambda s: f"{s.pods_unplaced:,}")
    if len(best.by_priority) > 1 and any(summary.pods_unplaced for summary in summaries):
        for priority in (row.priority for row in best.by_priority):
            cells = [[r for r in s.by_priority if r.priority == priority] for s in summaries]
            texts = [
                f"{each[0].unplaced:,} of {each[0].running + each[0].unplaced:,}" if each else ""
                for each in cells
            ]
            found.append([f"  Pending at priority {priority}", *texts])
    add("Nodes used", lambda s: f"{s.nodes_used:,}")
    if any(summary.cost_hourly is not None for summary in summaries):
        add("Cost an hour", lambda s: money(s.cost_hourly))
        add("Cost a month", lambda s: monthly(s.cost_hourly))
    everything = {r: n for s in summaries for r, n in s.allocatable.items() if n}
    for resource in main_resources(everything, best.requested):
        found.append([f"{resource_title(resource)} (requested)", *(_usage(s, resource) for s in summaries)])
    add("Lower bound", lambda s: bound_text(s) if s is best else "")
    add("Gap to bound", lambda s: _gap(s, best))
    add("Time", lambda s: "" if s.status == "current" else f"{s.seconds:.2f} s")
    return found


def _running(summary: Summary) -> int:
    return sum(row.running for row in summary.by_priority)


def _usage(summary: Summary, resource: str) -> str:
    room = summary.allocatable.get(resource, 0)
    return f"{amount(resource, room)} ({percent(summary.requested.get(resource, 0) / room)})" if room else "0"


def _gap(summary: Summary, best: Summary) -> str:
    """The bound says nothing of a plan that places fewer pods of some priority."""
    running = {row.priority: row.running for row in summary.by_priority}
    if any(running.get(row.priority, 0) < row.running for row in best.by_priority):
        return "n/a"
    measured = summary.model_copy(update={"objective": best.objective, "lower_bound": best.lower_bound})
    return percent(measured.gap, 1)


def gain(comparison: Comparison) -> str:
    """What the best plan gains over today or, without bound pods, over the default scheduler."""
    best = comparison.plans["optimal"].summary
    is_today = "current" in comparison.plans
    base = comparison.plans["current" if is_today else "default"].summary
    subject = "The optimum" if best.status == "optimal" else "The best plan found"
    rival = "today's placement" if is_today else "the default scheduler"
    gains = []
    if more := _running(best) - _running(base):
        gains.append(f"places {count(abs(more), 'more pod' if more > 0 else 'fewer pod')}")
    if fewer := base.nodes_used - best.nodes_used:
        change = count(abs(fewer), "fewer node" if fewer > 0 else "more node")
        gains.append(f"uses {change} ({best.nodes_used:,} against {base.nodes_used:,})")
    if base.cost_hourly and best.cost_hourly is not None and (saved := base.cost_hourly - best.cost_hourly):
        share = percent(abs(saved) / base.cost_hourly)
        gains.append(f"costs {monthly(abs(saved))} a month {'less' if saved > 0 else 'more'} ({share})")
    ranks = [
        (mine, its)
        for mine, its in zip(best.by_priority, base.by_priority, strict=False)
        if mine.running != its.running
    ]
    if more <= 0 and ranks and ranks[0][0].running > ranks[0][1].running:
        gains.insert(
            0, f"places {ranks[0][0].running - ranks[0][1].running:,} more at priority {ranks[0][0].priority}"
        )
    if not gains:
        return f"{subject} gains nothing over {rival}."
    listed = " and ".join(filter(None, (", ".join(gains[:-1]), gains[-1])))
    sentence = f"Against {rival}, {subject.lower()} {listed}"
    if is_today and (idle := base.nodes_today - base.nodes_used):
        sentence += f", beside {count(idle, 'node')} that today's bill includes although unused"
    return f"{sentence}."

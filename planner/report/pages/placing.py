"""The pages of `schedule`, `optimize` and `compare`."""

from collections.abc import Iterator

from planner.planning.compare import Comparison, PlanName
from planner.report import plan_view
from planner.report.comparison_view import gain, plan_title
from planner.report.pages import common
from planner.report.pages.packing import Layout
from planner.report.pages.parts import Bar, Bars, Page, Section, Tile, Tone
from planner.report.words import count, monthly, percent
from planner.results.plan import Plan, Summary

_CAVEAT = "This packing has to be enforced, and keeps no room for the loss of a node."


def plan_page(plan: Plan) -> Page:
    summary, answer = plan.summary, plan_view.headline(plan).splitlines()
    tiles = [Tile("Nodes in use", f"{summary.nodes_used:,}", f"of {summary.nodes_today:,}")]
    if summary.cost_hourly is not None:
        tiles.append(Tile("Cost a month", monthly(summary.cost_hourly), "of the nodes in use"))
    tiles += [*common.usage_tiles(summary.requested, summary.allocatable)]
    tiles.append(common.pending_tile(summary.pods_unplaced))
    sections = [
        common.packing_section(common.layout_of("This plan", plan)),
        common.pending_section({"": plan}),
        common.details(plan, answer),
    ]
    return Page("Placement", answer, tiles, sections)


def comparison_page(comparison: Comparison) -> Page:
    plans, best = comparison.plans, comparison.plans["optimal"]
    titled = {plan_title(name, plan.summary): plan for name, plan in plans.items()}
    base, rival = (plans["current"], "today") if "current" in plans else (plans["default"], "the scheduler")
    answer = [gain(comparison), f"{plan_view.certainty(best.summary)} {_CAVEAT}"]
    sections = [
        common.packing_section(*_layouts(comparison, base)),
        _standing(titled, best.summary),
        common.pending_section(titled),
        common.details(comparison, [gain(comparison), plan_view.certainty(best.summary)]),
    ]
    return Page(
        "Scheduler against optimum", answer, list(_tiles(best.summary, base.summary, rival)), sections
    )


def _layouts(comparison: Comparison, base: Plan) -> list[Layout]:
    """In pairs: the best plan beside what it is measured against, then the others if they add anything."""
    plans = comparison.plans
    names: list[PlanName] = ["current" if "current" in plans else "default", "optimal"]
    if len(plans) > 3:
        names += [name for name in plans if name not in names]
    freed = base.summary.nodes_used - plans["optimal"].summary.nodes_used
    footers = {"optimal": count(freed, "fewer node")} if freed > 0 else {}
    return [
        common.layout_of(plan_title(name, plans[name].summary), plans[name], footers.get(name, ""))
        for name in names
    ]


def _tiles(best: Summary, base: Summary, rival: str) -> Iterator[Tile]:
    if best.cost_hourly is not None and base.cost_hourly is not None:
        yield common.saving_tile(base.cost_hourly - best.cost_hourly, base.cost_hourly, rival)
        yield Tile("Cost a month", monthly(best.cost_hourly), f"against {monthly(base.cost_hourly)}")
    elif (freed := base.nodes_used - best.nodes_used) > 0:
        yield Tile(
            "Nodes freed", f"{freed:,}", f"{percent(freed / base.nodes_used)} fewer than {rival}", "good"
        )
    yield Tile("Nodes", f"{best.nodes_used:,}", f"against {base.nodes_used:,}")
    yield common.pending_tile(best.pods_unplaced, f"against {base.pods_unplaced:,}")


def _standing(plans: dict[str, Plan], best: Summary) -> Section:
    """In the measure of the objective, since the bound holds for that alone."""
    by_cost = best.objective == "cost"

    def bar(label: str, value: float, tone: Tone, detail: str, pending: int = 0) -> Bar:
        text = monthly(value) if by_cost else f"{value:,.0f}"
        return Bar(label, value, text, tone, detail, f"{pending:,} Pending" if pending else "")

    bars = []
    for title, plan in plans.items():
        summary = plan.summary
        value = (summary.cost_hourly or 0) if by_cost else summary.nodes_used
        price = "" if summary.cost_hourly is None else f"{monthly(summary.cost_hourly)} a month"
        detail = count(summary.nodes_used, "node") if by_cost else price
        bars.append(bar(title, value, "good" if summary is best else "muted", detail, summary.pods_unplaced))
    bound = bar("Lower bound", best.lower_bound, "", "no plan does better") if best.lower_bound else None
    intro = (
        "Only nodes in use are counted. The scheduler's figures are replays by a replica of kube-scheduler."
    )
    return Section("Cost a month" if by_cost else "Nodes needed", [Bars(bars, bound)], intro)

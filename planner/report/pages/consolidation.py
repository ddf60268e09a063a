"""The page of `consolidate`."""

from collections.abc import Iterator

from planner.report.consolidation_view import assurances, headline
from planner.report.pages import common
from planner.report.pages.parts import Bar, Bars, Page, Section, Tile, Tone
from planner.report.words import count, monthly
from planner.results.consolidation import Consolidation, Saving


def consolidation_page(plan: Consolidation) -> Page:
    answer = [headline(plan), *assurances(plan)]
    freed = f"{count(len(plan.drain), 'node')} drained" if plan.drain else ""
    sections = [
        common.packing_section(common.layout_of("In use after the drain", plan, freed)),
        _savings(plan),
        common.pending_section({"": plan}),
        common.details(plan, answer),
    ]
    return Page("Nodes to drain", answer, list(_tiles(plan)), sections)


def _tiles(plan: Consolidation) -> Iterator[Tile]:
    saving, today = plan.saving, plan.summary.cost_today_hourly
    if saving.hourly is not None and today is not None:
        yield common.saving_tile(saving.hourly, today, "today")
        yield Tile("Cost a month", monthly(today - saving.hourly), f"against {monthly(today)}")
    yield Tile("Nodes to drain", f"{saving.nodes:,}", f"of {plan.summary.nodes_today:,}")
    yield Tile("Pods to move", f"{saving.moves:,}", "once each")


def _savings(plan: Consolidation) -> Section:
    by_cost = plan.summary.objective == "cost"

    def text(value: float) -> str:
        return monthly(value) if by_cost else f"{value:,.0f}"

    def bar(saving: Saving) -> Bar:
        value = (saving.hourly or 0) if by_cost else saving.nodes
        tone: Tone = "good" if saving == plan.saving else "muted"
        return Bar(
            count(saving.moves, "move"), value, text(value), tone, count(saving.nodes, "node") * by_cost
        )

    bars = {saving.moves: bar(saving) for saving in (*plan.savings_by_budget, plan.saving)}
    bound = Bar("Upper bound", plan.saving.bound, text(plan.saving.bound), detail="no drain frees more")
    title = "Saving a month, by pods moved" if by_cost else "Nodes freed, by pods moved"
    return Section(title, [Bars(list(bars.values()), bound)] if plan.drain else [])

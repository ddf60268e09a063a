"""The page of `rightsize`."""

from collections.abc import Iterator

from planner.report.pages import common
from planner.report.pages.parts import Bar, Bars, Page, Section, Tile, Tone
from planner.report.rightsize_view import TITLES, headline, in_currency
from planner.report.words import count, monthly
from planner.results.rightsizing import Alternative, Approach, Rightsizing

_ONLY_ONE_IS_SAFE = (
    "The recommendation pays for a margin. The other new fleets have none, and were not tested."
)


def rightsizing_page(result: Rightsizing) -> Page:
    answer = headline(result).splitlines()
    title = "Recommended" if result.is_safe else "Nearest found, not safe"
    sections = [
        common.packing_section(common.layout_of(title, result, currency=result.currency)),
        Section(
            "Cost a month",
            list(_standing(result)),
            _ONLY_ONE_IS_SAFE if result.trial and result.is_safe else "",
        ),
        common.pending_section({"": result}),
        common.details(result, answer),
    ]
    return Page("Node pools to buy", answer, list(_tiles(result)), sections)


def _tiles(result: Rightsizing) -> Iterator[Tile]:
    def month(hourly: float | None) -> str:
        return in_currency(result, monthly(hourly))

    summary, today = result.summary, result.cost("today")
    if result.saving_hourly is not None:
        yield common.saving_tile(result.saving_hourly, today, "today", result.currency)
    yield Tile("Cost a month", month(result.cost("recommended")), f"against {month(today)}" if today else "")
    yield Tile("Nodes", f"{summary.nodes_used:,}", f"against {summary.nodes_today:,}" if today else "")
    if (result.margin_hourly or 0) > 0:
        yield Tile("Of which safety margin", month(result.margin_hourly), "a month above the tightest fleet")
    if result.unplaced:
        yield common.pending_tile(len(result.unplaced))


def _standing(result: Rightsizing) -> Iterator[Bars]:
    def bar(approach: Approach, fleet: Alternative) -> Bar:
        is_answer = approach == "recommended"
        tone: Tone = "good" if result.is_safe else "bad"
        return Bar(
            "Nearest found, not safe" if is_answer and not result.is_safe else TITLES[approach],
            fleet.cost_hourly or 0,
            in_currency(result, monthly(fleet.cost_hourly)),
            tone if is_answer else "muted",
            "no fleet costs less" if fleet.nodes is None else count(fleet.nodes, "node"),
            f"{fleet.unplaced:,} left out" if fleet.unplaced else "",
        )

    bars = {approach: bar(approach, fleet) for approach, fleet in result.alternatives.items()}
    bound = bars.pop("bound", None)
    if bars:
        yield Bars(list(bars.values()), bound)

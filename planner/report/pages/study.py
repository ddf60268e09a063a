"""The page of a study."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from planner.report import study_view
from planner.report.pages.common import brief
from planner.report.pages.lines import Lines, Series, Spot, lines_of
from planner.report.pages.parts import Bar, Bars, Cell, Page, Section, Table, Tile
from planner.report.pages.tables import parts_of
from planner.report.study_view import cost_text
from planner.report.words import HOURS_PER_MONTH, count, listing
from planner.results.study import Figures, ScenarioResult, StudyResult

_MOST_SERIES, _MOST_COLUMNS, _MOST_ROWS, _MOST_LISTED = 8, 12, 60, 500

# The values of the other axes -> the scenarios along the first.
_Rows = dict[tuple[str, ...], list[ScenarioResult]]


class Square(NamedTuple):
    value: str
    detail: str
    warning: str
    heat: float  # from 0 for the least of all to 1 for the most


class Grid(NamedTuple):
    across: str
    columns: Sequence[str]
    down: Sequence[str]
    rows: Sequence[tuple[Sequence[str], Sequence[Square]]]
    caption: str


class Charts(NamedTuple):
    charts: Sequence[Lines]
    legend: dict[int, str]


def study_page(result: StudyResult) -> Page:
    named = [each for each in result.scenarios if not each.axes]
    every = parts_of([study_view.scenario_table(result, _MOST_LISTED)])
    return Page(
        f"Study · {result.name}",
        [*study_view.headline(result), result.description],
        list(_tiles(result)),
        [
            Section("", parts_of(study_view.change_table(result, _MOST_LISTED))),
            Section("Across the matrix", list(_matrix(result))),
            Section("Named scenarios", _bars(named[:_MOST_ROWS], _is_priced(result))),
            Section("What went wrong", list(_problems(result)), detail=True),
            Section("Every scenario", every, "CPU and memory are the shares that pods request.", detail=True),
        ],
    )


def _is_priced(result: StudyResult) -> bool:
    return all(each.figures.cost_hourly is not None for each in result.scenarios if each.figures)


def _tiles(result: StudyResult) -> Iterator[Tile]:
    total, met = len(result.scenarios), sum(each.ok for each in result.scenarios)
    yield Tile("Expectations met", f"{met:,} of {total:,}", "scenarios", "good" if result.ok else "bad")
    if cost := study_view.cost_span(result):
        yield Tile("Cost a month", cost, "from the cheapest plan to the dearest")
    if nodes := study_view.node_span(result):
        yield Tile("Nodes", nodes, "that the plans use")
        pending, name = max((s.figures.pods_pending, s.name) for s in result.scenarios if s.figures)
        yield Tile(
            "Most pods Pending",
            f"{pending:,}",
            name if pending else "in any scenario",
            "bad" if pending else "",
        )


def _warning(scenario: ScenarioResult) -> str:
    if scenario.figures is None:
        return "failed"
    if scenario.figures.pods_pending:
        return f"{scenario.figures.pods_pending:,} Pending"
    return "missed" if scenario.missed else ""


def _size(scenario: ScenarioResult, priced: bool) -> float:
    figures = scenario.figures
    return 0 if figures is None else (figures.cost_hourly or 0) if priced else figures.nodes


def _texts(scenario: ScenarioResult, priced: bool) -> tuple[str, str]:
    if (figures := scenario.figures) is None:
        return "", ""
    return (
        (cost_text(figures), count(figures.nodes, "node")) if priced else (count(figures.nodes, "node"), "")
    )


def _bars(scenarios: Sequence[ScenarioResult], priced: bool) -> list[Bars]:
    bars = []
    for each in scenarios:
        text, detail = _texts(each, priced)
        text += " a month" if detail else ""
        bars.append(
            Bar(each.name, _size(each, priced), text, "" if each.ok else "bad", detail, _warning(each))
        )
    return [Bars(bars)] if bars else []


def _matrix(result: StudyResult) -> Iterator[Charts | Grid]:
    """The first axis runs across, unless it is too long for that."""
    across = next((axis for axis, values in result.axes.items() if 1 < len(values) <= _MOST_COLUMNS), None)
    across = across or next(iter(result.axes), None)
    if across is None:
        return
    down = [axis for axis in result.axes if axis != across]
    rows: _Rows = {}
    for scenario in result.scenarios:
        if scenario.axes:
            rows.setdefault(tuple(scenario.axes[axis] for axis in down), []).append(scenario)
    priced, columns = _is_priced(result), result.axes[across]
    if len(rows) <= _MOST_SERIES and len(columns) > 1:
        legend = [", ".join(map(": ".join, zip(down, key, strict=True))) for key in rows] if down else []
        yield Charts(list(_charts(rows, across, columns, priced)), dict(enumerate(legend)))
    if len(columns) <= _MOST_COLUMNS:
        yield _grid(rows, across, columns, down, priced)


def _charts(rows: _Rows, across: str, columns: Sequence[str], priced: bool) -> Iterator[Lines]:
    def chart(title: str, measure: Callable[[Figures], float], unit: str = "") -> Lines:
        series: list[Series] = [
            [Spot(measure(s.figures), s.name, bool(s.missed)) if s.figures else None for s in row]
            for row in rows.values()
        ]
        return lines_of(title, across, columns, series, unit)

    figures = [scenario.figures for row in rows.values() for scenario in row if scenario.figures]
    if priced and figures:
        yield chart("Cost a month", lambda f: (f.cost_hourly or 0) * HOURS_PER_MONTH, figures[0].currency)
    yield chart("Nodes", lambda f: f.nodes)
    if any(each.pods_pending for each in figures):
        yield chart("Pods Pending", lambda f: f.pods_pending)


def _grid(rows: _Rows, across: str, columns: Sequence[str], down: Sequence[str], priced: bool) -> Grid:
    sizes = [_size(scenario, priced) for row in rows.values() for scenario in row if scenario.figures]
    least, most = min(sizes, default=0), max(sizes, default=0)

    def square(scenario: ScenarioResult) -> Square:
        heat = max(0, _size(scenario, priced) - least) / (most - least or 1)
        return Square(*_texts(scenario, priced), _warning(scenario), heat)

    shown = [(key, [square(each) for each in row]) for key, row in list(rows.items())[:_MOST_ROWS]]
    hidden = f" The CSV has {len(rows) - len(shown):,} more rows." if len(rows) > len(shown) else ""
    caption = "Cost a month; darker is dearer." if priced else "Darker is more nodes."
    return Grid(across, columns, down, shown, caption + hidden)


def _problems(result: StudyResult) -> Iterator[object]:
    yield from parts_of(study_view.problem_table(result, _MOST_ROWS))
    rows = [
        [Cell(text) for text in (name, f"{each.count:,}", listing(each.examples), brief(each.reason))]
        for scenario in result.scenarios
        for number, each in enumerate(scenario.figures.pending if scenario.figures else ())
        for name in ["" if number else scenario.name]
    ]
    if rows:
        columns = [("Scenario", False), ("Pods", True), ("Such as", False), ("Why", False)]
        caption = "Each scenario's file under plans/ lists every pod."
        yield Table("Pending pods", columns, rows[:_MOST_ROWS], caption)

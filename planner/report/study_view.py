"""A StudyResult in the terminal and as rows."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from rich.console import RenderableType

from planner.report.terminal import line, table
from planner.report.words import HOURS_PER_MONTH, count, listing, monthly, percent
from planner.results.study import Figures, ScenarioResult, StudyResult

_NESTED = {"types", "pending"}
_COMPARED = ("nodes", "costHourly", "podsPending")
_STATUS = {"optimal": "proven optimal", "feasible": "best found", "replayed": "replay", "current": "as it is"}


def rows(result: StudyResult) -> list[dict[str, Any]]:
    blank: dict[Any, Any] = {
        field.alias: None for name, field in Figures.model_fields.items() if name not in _NESTED
    }
    found = []
    for scenario in result.scenarios:
        figures = scenario.figures.model_dump(exclude=_NESTED) if scenario.figures else blank
        hourly = figures["costHourly"]
        row = {"job": scenario.job, "ok": scenario.ok, **figures}
        row["costMonthly"] = None if hourly is None else round(hourly * HOURS_PER_MONTH, 2)
        if result.baseline:
            before = scenario.before.model_dump() if scenario.before else blank
            row |= {f"{name}Before": before[name] for name in _COMPARED}
        row |= {"missed": "; ".join(scenario.missed), "error": scenario.error, "file": scenario.file}
        axes = {
            f"matrix.{axis}" if axis in row or axis == "scenario" else axis: scenario.axes.get(axis)
            for axis in result.axes
        }
        found.append({"scenario": scenario.name, **axes, **row})
    return found


def blocks(result: StudyResult) -> Iterator[RenderableType]:
    yield scenario_table(result)
    yield from problem_table(result)
    yield from change_table(result)
    reused = sum(scenario.reused for scenario in result.scenarios)
    kept = f", and {reused:,} unchanged since the last run" if reused else ""
    ran = f"{count(len(result.scenarios) - reused, 'scenario')} run{kept}"
    yield line(f"{ran}. The report is {Path(result.folder) / 'report.html'}")
    yield line("\n".join(headline(result)), "bold green" if result.ok else "bold red")


def cost_text(figures: Figures, hourly: float | None = None) -> str:
    """A month of `hourly`, by default of the scenario's own cost, in its currency."""
    return monthly(figures.cost_hourly if hourly is None else hourly).replace("$", figures.currency)


def scenario_table(result: StudyResult, most: int | None = 40) -> RenderableType:
    def cells(scenario: ScenarioResult) -> tuple[Any, ...]:
        verdict = line("met", "green") if scenario.ok else line("missed", "red")
        if (figures := scenario.figures) is None:
            return scenario.name, *[""] * 5, line("failed", "red"), ""
        return (
            scenario.name,
            f"{figures.nodes:,}",
            cost_text(figures),
            f"{figures.pods_pending:,}",
            percent(figures.cpu_share),
            percent(figures.memory_share),
            _outcome(scenario.job, figures),
            verdict,
        )

    header = ("Scenario", ">Nodes", ">A month", ">Pending", ">CPU", ">Memory", "Result", "Expectations")
    return table("", header, map(cells, result.scenarios), most)


def _outcome(job: str, figures: Figures) -> str:
    if figures.trial_passed is False:
        return "not safe"
    return "safe" if job == "check" else _STATUS[figures.status]


def problem_table(result: StudyResult, most: int = 20) -> Iterator[RenderableType]:
    failed = [(each.name, f"failed: {each.error}") for each in result.scenarios if each.error]
    missed = [(each.name, "; ".join(each.missed)) for each in result.scenarios if each.missed]
    if failed or missed:
        yield table("Not as expected", ("Scenario", "Why"), failed + missed, most)


def change_table(result: StudyResult, most: int = 20) -> Iterator[RenderableType]:
    if result.baseline is None:
        return
    changed = [cells for each in result.scenarios if any((cells := _changes(each))[1:])]
    title = f"Changes since {result.baseline.folder}"
    if changed:
        yield table(title, ("Scenario", ">Nodes", ">A month", ">Pending", ""), changed, most)
    else:
        yield line(f"{title}: none in nodes, cost or Pending pods.")
    if result.baseline.dropped:
        yield line(f"No longer in the study: {listing([repr(name) for name in result.baseline.dropped])}")


def _changes(scenario: ScenarioResult) -> tuple[str, ...]:
    now, before = scenario.figures, scenario.before
    if now is None or before is None:
        return scenario.name, "", "", "", "no result before" if now else "fails now" if before else ""

    def change(text: Callable[[Figures], str]) -> str:
        return "" if text(before) == text(now) else f"{text(before)} → {text(now)}"

    cost = change(cost_text)
    if cost and before.cost_hourly and now.cost_hourly is not None:
        cost += f" ({now.cost_hourly / before.cost_hourly - 1:+.0%})"
    return scenario.name, change(lambda f: f"{f.nodes:,}"), cost, change(lambda f: f"{f.pods_pending:,}"), ""


def span(result: StudyResult, key: Callable[[Figures], float | None], text: Callable[[Figures], str]) -> str:
    """From the least to the most of a figure; empty if no scenario has it."""
    having = [each.figures for each in result.scenarios if each.figures and key(each.figures) is not None]
    having.sort(key=lambda figures: key(figures) or 0)
    return " to ".join(dict.fromkeys(map(text, having[:1] + having[-1:])))


def cost_span(result: StudyResult) -> str:
    return span(result, lambda figures: figures.cost_hourly, cost_text)


def node_span(result: StudyResult) -> str:
    return span(result, lambda figures: figures.nodes, lambda figures: f"{figures.nodes:,}")


def headline(result: StudyResult) -> list[str]:
    """The verdict, then the range of the figures."""
    total, met = len(result.scenarios), sum(scenario.ok for scenario in result.scenarios)
    failed = sum(scenario.error is not None for scenario in result.scenarios)
    if met == total:
        verdict = f"All {total:,} scenarios meet expectations" if total > 1 else "Expectations are met"
    else:
        verdict = f"{met:,} of {count(total, 'scenario')} {'meets' if met == 1 else 'meet'} expectations"
    verdict += f"; {failed:,} failed to run." if failed else "."
    if not (nodes := node_span(result)):
        return [verdict]
    cost = f", at {cost_span(result)} a month" if cost_span(result) else ""
    return [verdict, f"The plans use {nodes} node{'' if nodes == '1' else 's'}{cost}."]

"""A right-sizing in the terminal and as rows."""

from collections.abc import Iterator
from typing import Any

from rich.console import RenderableType

from planner.cluster.quantity import MEMORY, PODS
from planner.planning.rightsizing.model import Alternative, Approach, Rightsizing, Trial
from planner.report.plan_view import unplaced_table
from planner.report.terminal import line, table
from planner.report.words import amount, count, listing, money, monthly, percent, resource_title

TITLES: dict[Approach, str] = {
    "today": "Today",
    "singleType": "Best single type",
    "karpenter": "Karpenter-style replica",
    "recommended": "Recommended",
    "optimum": "Tightest found",
    "bound": "Lower bound",
}
ALTERNATIVE_COLUMNS = ("Fleet", ">An hour", ">A month", ">Nodes", "Types")
FLEET_COLUMNS = ("Pool", "Type", "Zone", ">Nodes", ">Keep", ">Add", ">Remove", ">Each/h", "Limited by")
_LOSSES = {"none": "", "node": ", also after losing any one node", "zone": ", also after losing any one zone"}


def rows(result: Rightsizing) -> list[dict[str, Any]]:
    return [row.model_dump(exclude={"labels", "nodes", "removed"}) for row in result.fleet]


def blocks(result: Rightsizing) -> Iterator[RenderableType]:
    yield table("Assumed", ("", "", "To change"), [(a.topic, a.text, a.option) for a in result.assumptions])
    costs = [
        [line(cell, "bold" * (row[0] == "Recommended")) for cell in row] for row in alternative_rows(result)
    ]
    yield table("Cost", ALTERNATIVE_COLUMNS, costs)
    if result.fleet:
        yield table("Fleet", FLEET_COLUMNS, fleet_rows(result))
    if result.over_limit:
        over = [(p.pod, amount(MEMORY, p.limit), amount(MEMORY, p.allocatable)) for p in result.over_limit]
        yield table("Memory limits that exceed the node", ("Pod", ">Limit", ">Node has"), over, most=8)
    yield from unplaced_table(result, "Not placed")
    yield line(headline(result), "bold")


def in_currency(result: Rightsizing, text: str) -> str:
    return text.replace("$", result.currency)


def alternative_rows(result: Rightsizing) -> list[tuple[str, ...]]:
    """Cells under ALTERNATIVE_COLUMNS."""

    def costs(hourly: float | None) -> tuple[str, str]:
        return in_currency(result, money(hourly)), in_currency(result, monthly(hourly))

    found: list[tuple[str, ...]] = []
    for approach, each in result.alternatives.items():
        nodes = "" if each.nodes is None else f"{each.nodes:,}"
        title = TITLES[approach] + " per pool" * (approach == "singleType" and len(each.types) > 1)
        bare = "; no margin" * (approach in ("singleType", "karpenter", "optimum"))
        found.append((title, *costs(each.cost_hourly), nodes, _types(each) + bare))
        if approach == "recommended" and (result.packing == "scheduler" or result.survive != "none"):
            found.append(("  of which its margin", *costs(max(result.margin_hourly or 0, 0)), "", ""))
    return found


def _types(alternative: Alternative) -> str:
    types = listing([f"{nodes:,} {name}" for name, nodes in alternative.types.items()])
    return types + (f"; leaves {count(alternative.unplaced, 'pod')} out" if alternative.unplaced else "")


def fleet_rows(result: Rightsizing) -> list[tuple[str, ...]]:
    """Cells under FLEET_COLUMNS."""
    return [
        (
            row.pool,
            (row.instance_type or "unknown") + " spot" * row.spot,
            row.zone or "",
            f"{row.count:,}",
            *(f"{n:,}" if n else "" for n in (row.keep, row.add, row.remove)),
            in_currency(result, money(row.price_hourly)),
            f"{_resource(row.limiting)} {percent(row.utilisation)}" if row.limiting else "",
        )
        for row in result.fleet
    ]


def _resource(name: str) -> str:
    return "Pod slots" if name == PODS else resource_title(name)


def headline(result: Rightsizing) -> str:
    return in_currency(
        result, "\n".join(filter(None, (_advice(result), _promise(result), *_caveats(result))))
    )


def _advice(result: Rightsizing) -> str:
    cost, saving = result.cost("recommended"), result.saving_hourly
    verb = "Keep what you have:" if result.keep_today else "Run"
    text = f"{verb} {count(result.summary.nodes_used, 'node')} for {money(cost)}/h ({monthly(cost)} a month)"
    if saving and not result.keep_today:
        share = percent(abs(saving) / (result.cost("today") or 1))
        text += f", {monthly(abs(saving))} a month ({share}) {'less' if saving > 0 else 'more'} than today"
    if result.stand_in_pods:
        text += (
            f"; the requests of {count(result.stand_in_pods, 'pod')} are missing, so their size is a guess"
        )
    return f"{'Incomplete: ' * bool(result.not_counted or result.unplaced)}{text}."


def _promise(result: Rightsizing) -> str:
    if not result.nodes:
        return ""
    if result.trial:
        return _trial(result.trial)
    summary = result.summary
    certainty = "Proven optimal" if summary.status == "optimal" else "Not proven optimal"
    if summary.status != "optimal" and summary.gap is not None:
        certainty = f"Within {percent(summary.gap, 2)} of the bound"
    if result.packing == "scheduler":
        return f"{certainty}, but NOT TESTED: the scheduler may leave pods Pending on it."
    margin = "no margin" if result.survive == "none" else f"room to lose a {result.survive}"
    return f"{certainty}, with {margin}. The placement must be enforced; a scheduler may not find it."


def _trial(trial: Trial) -> str:
    in_turn = f" ({trial.cases} cases, {trial.cases_per_order} to an order)" * (
        trial.cases_per_order < trial.cases
    )
    orders = f"{trial.fitted} of {count(trial.orders, 'fresh arrival order')}"
    text = f"A replica of your scheduler placed every pod in {orders}{_LOSSES[trial.survive]}{in_turn}."
    return text if trial.passed else f"NOT SAFE: {text}"


def _caveats(result: Rightsizing) -> Iterator[str]:
    if result.trial and result.trial.excused:
        excused = listing(result.trial.excused)
        yield f"That leaves aside {excused}, whose own rules can keep pods Pending on a fleet of any size."
    if result.summary.interrupted:
        yield "The search was interrupted."
    if result.unplaced:
        yield f"Not placed, and not paid for: {count(len(result.unplaced), 'pod')}."
    if result.not_counted:
        yield f"Not counted: {count(len(result.not_counted), 'workload')}."
    if unpriced := result.unpriced_nodes:
        kept = len({node.name for node in result.nodes if node.price_hourly is None})
        yield (
            f"Today's bill is unknown: no price for {listing(unpriced)}."
            + f" The costs leave out {count(kept, 'such node')} that must stay." * bool(kept)
        )

"""A Consolidation in the terminal and as rows."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from rich.console import RenderableType

from planner.planning.consolidation.model import Blocked, Consolidation, Saving
from planner.report import plan_view
from planner.report.terminal import line, table
from planner.report.words import count, listing, money, monthly, percent


def rows(plan: Consolidation) -> list[dict[str, Any]]:
    """The nodes to drain and the blockers, then the pods as for any plan."""
    drains = [{"action": "drain", "node": d.node, "price_hourly": d.price_hourly} for d in plan.drained]
    blockers = [{"action": "blocked", **each.model_dump(by_alias=False)} for each in plan.blocked]
    pods = [
        {"action": "move" if row["from"] else "place" if row["node"] else "pending", **row}
        for row in plan_view.rows(plan)
    ]
    blank = dict.fromkeys(("action", "pod", "owner", "node", "from", "reason", "override", "price_hourly"))
    return [blank | row for row in (*drains, *blockers, *pods)]


def blocks(plan: Consolidation) -> Iterator[RenderableType]:
    if plan.drained:
        steps = [
            (
                str(number),
                d.node,
                d.instance_type or "",
                d.zone or "",
                f"{d.moves:,}",
                monthly(d.price_hourly),
            )
            for number, d in enumerate(plan.drained, 1)
        ]
        columns = (">", "Node", "Type", "Zone", ">Pods moved", ">A month")
        yield table("Cordon all of these, then drain them in order", columns, steps, most=20)
    if plan.blocked:
        yield _blocked(plan)
    if plan.drained:
        budgets = [_budget_row(plan, each) for each in plan.savings_by_budget]
        header = (">Move budget", ">Moves", ">Nodes freed", ">Saved a month", ">Bound")
        yield table("Saving by move budget", header, budgets)
    yield from plan_view.unplaced_table(plan, "Pending, with or without the drain")
    yield line(headline(plan), "bold")
    yield line("\n".join(assurances(plan)))


def _blocked(plan: Consolidation) -> RenderableType:
    by_node: dict[str, list[Blocked]] = defaultdict(list)
    for each in plan.blocked:
        by_node[each.node].append(each)
    stays = []
    for node, found in by_node.items():
        first = next((each for each in found if not each.override), found[0])
        why = f"{first.pod}: {first.reason}" if first.pod else first.reason
        more = f" (and {len(found) - 1:,} more)" if found[1:] else ""
        lifts = ", ".join(sorted({each.override or "" for each in found})) if first.override else ""
        stays.append((node, monthly(first.price_hourly), why + more, lifts))
    return table("Nodes that a blocker keeps", ("Node", ">A month", "Blocker", "--evict"), stays, most=20)


def _budget_row(plan: Consolidation, saving: Saving) -> tuple[str, ...]:
    budget = "any" if saving.max_moves is None else f"{saving.max_moves:,}"
    return budget, f"{saving.moves:,}", f"{saving.nodes:,}", monthly(saving.hourly), _bound(plan, saving)


def _bound(plan: Consolidation, saving: Saving) -> str:
    return monthly(saving.bound) if plan.summary.objective == "cost" else count(int(saving.bound), "node")


def headline(plan: Consolidation) -> str:
    saving, today = plan.saving, plan.summary.cost_today_hourly
    if not saving.nodes:
        return f"Keep all {count(plan.summary.nodes_today, 'node')}: no safe drain was found."
    text = f"Drain {saving.nodes:,} of {count(plan.summary.nodes_today, 'node')}"
    text += f", moving {count(saving.moves, 'pod')}"
    if saving.hourly is None:
        return f"{text}."
    share = f", {percent(saving.hourly / today)} of today's {monthly(today)}" if today else ""
    return f"{text}, to save {money(saving.hourly)}/h ({monthly(saving.hourly)} a month{share})."


def assurances(plan: Consolidation) -> Iterator[str]:
    """What was checked and what was assumed, a sentence each."""
    saving, safety = plan.saving, plan.safety
    freed = (saving.hourly or 0) if plan.summary.objective == "cost" else saving.nodes
    if plan.summary.interrupted:
        yield "The search was interrupted."
    if freed >= saving.bound - 1e-9:
        yield "Proven: no drain within the blockers and the move budget frees more."
    else:
        unit = " a month" * (plan.summary.objective == "cost")
        margin = "" if safety.survive == "none" else f", with nothing spare for a lost {safety.survive}"
        yield f"No drain frees more than {_bound(plan, saving)}{unit}, even packed perfectly{margin}."
        if plan.limited_by:
            hint = "" if safety.survive == "none" else "; --survive none asks for less room"
            yield f"Larger drains most often left no room for {listing(plan.limited_by)}{hint}."
    if saving.nodes:
        orders = f"{safety.orders:,} of {count(safety.orders, 'fresh order')}"
        yield f"On a replica of kube-scheduler 1.34, every moved pod found a node in {orders}."
    if saving.nodes and safety.survive != "none":
        every = safety.losses >= safety.losses_possible
        lost = "any one" if every else f"any of the {safety.losses:,} riskiest of {safety.losses_possible:,}"
        but = f", but for {listing(safety.fragile)}, which that hits today too" if safety.fragile else ""
        what = f"{lost} {safety.survive}{'s' * (not every)}"
        yield f"In {safety.survived:,} of them, pods also fit after losing {what}{but}."
    if safety.stand_in_pods:
        yield f"Pods with a missing request, sized at 100m or 200Mi: {safety.stand_in_pods:,}."
    if saving.nodes:
        yield "A drained node is billed until it is deleted; `packplan export --as drain` writes the steps."

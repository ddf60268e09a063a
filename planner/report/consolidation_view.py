"""A Consolidation in the terminal and as rows."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from rich.console import RenderableType

from planner.report import plan_view, trial_view
from planner.report.terminal import line, table
from planner.report.words import count, money, monthly, percent
from planner.results.consolidation import Blocked, BlockerCause, Consolidation, Saving

_CAUSES = {
    "all": "All of those at once",
    "kept": "--keep",
    "control-plane": "Control plane",
    "pinned": "Pods that cannot move",
}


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
    yield line("\n".join([headline(plan), *assurances(plan)]), "bold")
    if plan.blockers:
        yield _blocker_causes(plan)
    if plan.trial:
        yield from trial_view.risk_tables(plan.trial)
    yield from trial_view.margin_table(plan.margins)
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
    if plan.blocked and not plan.blockers:
        yield _blocked(plan)
    if plan.drained:
        budgets = [_budget_row(plan, each) for each in plan.savings_by_budget]
        header = (">Move budget", ">Moves", ">Nodes freed", ">Saved a month", ">Bound")
        yield table("Saving by move budget", header, budgets)
    yield from plan_view.unplaced_table(plan, "Pending, with or without the drain")


def _blocker_causes(plan: Consolidation) -> RenderableType:
    rows = []
    for each in plan.blockers:
        if each.nodes_freed is None:
            saves = "not tried" if each.override or each.cause == "all" else ""
        else:
            saves = (
                count(each.nodes_freed, "node") if each.saving_hourly is None else monthly(each.saving_hourly)
            )
        name = f"--evict {each.override}" if each.override else _CAUSES.get(each.cause, each.cause)
        rows.append((name, f"{each.nodes:,}", saves, each.example))
    return table("Nodes that blockers keep", ("Blocker", ">Nodes", ">Lifting it saves", "Such as"), rows)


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
        why = _what_blockers_hold(plan) or "no safe drain was found"
        return f"Keep all {count(plan.summary.nodes_today, 'node')}: {why}."
    text = "" if plan.is_safe else "NOT SAFE: "
    text += f"Drain {saving.nodes:,} of {count(plan.summary.nodes_today, 'node')}"
    text += f", moving {count(saving.moves, 'pod')}"
    if saving.hourly is None:
        return f"{text}."
    share = f", {percent(saving.hourly / today)} of today's {monthly(today)}" if today else ""
    return f"{text}, to save {money(saving.hourly)}/h ({monthly(saving.hourly)} a month{share})."


def _what_blockers_hold(plan: Consolidation) -> str:
    """Say how many nodes the blockers keep, if that is what limits the saving."""
    blocked, best = len({each.node for each in plan.blocked}), max(plan.blockers, key=_gain, default=None)
    if best is None or not (best.nodes_freed or blocked + plan.saving.nodes == plan.summary.nodes_today):
        return ""
    text = f"blockers keep {count(blocked, 'node')}"
    if not best.nodes_freed:
        return text
    gain = (
        f"save {monthly(best.saving_hourly)} a month"
        if best.saving_hourly
        else f"free {count(best.nodes_freed, 'node')}"
    )
    lifting = f"--evict {best.override}" if best.override else "lifting them all"
    return f"{text}, and {lifting} would {gain}{' more' if plan.saving.nodes else ''}"


def _gain(cause: BlockerCause) -> float:
    return cause.saving_hourly or cause.nodes_freed or 0


def assurances(plan: Consolidation) -> Iterator[str]:
    """What was checked and what was assumed, a sentence each."""
    saving, safety = plan.saving, plan.safety
    freed = (saving.hourly or 0) if plan.summary.objective == "cost" else saving.nodes
    if saving.nodes and (blockers := _what_blockers_hold(plan)):
        yield f"{blockers[0].upper()}{blockers[1:]}."
    if saving.nodes and plan.trial:
        yield trial_view.outcome(plan.trial)
    if plan.unplaced:
        yield f"Pending today, and left out of the trials: {count(len(plan.unplaced), 'pod')}."
    yield from trial_view.caveats(plan)
    if freed >= saving.bound - 1e-9:
        yield "Proven: no drain within the blockers and the move budget frees more."
    else:
        unit = " a month" * (plan.summary.objective == "cost")
        yield f"No drain frees more than {_bound(plan, saving)}{unit}, even packed with nothing spare."
    if safety.stand_in_pods:
        yield f"Pods with a missing request, sized at 100m or 200Mi: {safety.stand_in_pods:,}."
    if saving.nodes:
        yield "A drained node is billed until it is deleted; `packplan export --as drain` writes the steps."

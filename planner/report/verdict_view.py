"""A Verdict in the terminal and as rows."""

from collections.abc import Iterator
from typing import Any

from rich.console import RenderableType

from planner.planning.verify import Verdict
from planner.report.terminal import line, table
from planner.report.words import count


def rows(verdict: Verdict) -> list[dict[str, Any]]:
    return [violation.model_dump() for violation in verdict.violations]


def blocks(verdict: Verdict) -> Iterator[RenderableType]:
    placements = count(verdict.placements, "placement")
    if verdict.valid:
        yield line(
            f"Valid: the scheduler's filters accept {placements} in order, and the job's rules hold.",
            "bold green",
        )
        return
    found = [(each.rule, each.pod or "", each.node or "", each.message) for each in verdict.violations]
    yield table("", ("Rule", "Pod", "Node", "Why"), found)
    yield line(f"Invalid: {count(len(found), 'violation')} in {placements}.", "bold red")

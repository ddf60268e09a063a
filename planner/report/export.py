"""A plan as something to carry out."""

import html
import os
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any, Literal

from planner.cluster import Cluster, InputError, Inputs, Sizing, load
from planner.cluster.documents import read_documents, source_name
from planner.cluster.errors import suggest
from planner.planning.plan import Plan, PlanSource, read_plan
from planner.planning.result import Result
from planner.planning.verify import Violation, verify
from planner.scheduler import ConfigSource, Plugin

# Format -> the module of this package with a function of that name, from a saved plan and its input to text.
FORMATS = {
    "drain": "drain_export",
    "bindings": "bindings_export",
    "eksctl": "fleet_export",
    "karpenter": "fleet_export",
    "nodes": "fleet_export",
}


class Export(Result):
    kind: Literal["Export"] = "Export"
    format: str
    text: str  # empty if there are violations
    violations: list[Violation]

    @property
    def ok(self) -> bool:
        return not self.violations

    def render(self, output: str = "table") -> str:
        return super().render(output) if output in ("json", "yaml") else self.text

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self.text)}</pre>"


def export(
    plan: PlanSource,
    inputs: Inputs,
    format: str,
    *,
    scheduler_config: ConfigSource = None,
    plugins: Sequence[type[Plugin]] = (),
) -> Export:
    """Verify `plan` against `inputs` and, if it holds, write it in one of `FORMATS`."""
    if format not in FORMATS:
        raise InputError(f"--as {format}{suggest(format, FORMATS)}: one of {', '.join(FORMATS)}")
    document = _document(plan)
    parsed = read_plan(document)
    cluster = load(inputs, Sizing(autoscale=parsed.basis.autoscale if parsed.basis else "replicas"))
    verdict = verify(parsed, cluster, scheduler_config=scheduler_config, plugins=plugins)
    module = import_module(f"planner.report.{FORMATS[format]}")
    write: Callable[[dict[str, Any], Cluster], str] = getattr(module, format)
    text = write(document, cluster) if verdict.valid else ""
    # The comments that head a text may go straight into a pipe, unseen.
    cautions = [
        line.removeprefix("# Caution: ") for line in text.splitlines() if line.startswith("# Caution: ")
    ]
    return Export(format=format, text=text, violations=verdict.violations, notes=[*verdict.notes, *cautions])


def _document(plan: PlanSource) -> dict[str, Any]:
    """With the fields that a Plan's subclass adds. A path is read once only, as it may be a pipe."""
    if isinstance(plan, Plan):
        return plan.model_dump(mode="json")
    if isinstance(plan, dict):
        return plan
    match read_documents(os.fspath(plan)):
        case [{"placements": _} as document]:
            return dict(document)
    raise InputError(
        f"{source_name(os.fspath(plan))}: not a Plan; the plan comes first, and `-o json` saves one"
    )

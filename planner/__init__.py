"""packplan: an offline Kubernetes packing planner. Each command is one of these functions."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from planner.version import __version__

if TYPE_CHECKING:
    from planner.batch.running import run_study
    from planner.cluster import Cluster, InputError, load
    from planner.cluster.snapshot import Snapshot, snapshot
    from planner.planning.bind import bind
    from planner.planning.compare import Comparison, compare
    from planner.planning.consolidation.job import consolidate
    from planner.planning.consolidation.model import Consolidation
    from planner.planning.inspection import inspect
    from planner.planning.inspection_model import Inspection
    from planner.planning.optimize import optimize
    from planner.planning.plan import Plan, read_plan
    from planner.planning.rightsizing.job import rightsize
    from planner.planning.rightsizing.lookups import allocatable, catalog
    from planner.planning.rightsizing.model import Rightsizing
    from planner.planning.schedule import schedule
    from planner.planning.study_result import StudyResult
    from planner.planning.verify import Verdict, verify
    from planner.report.export import Export, export
    from planner.scheduler import Plugin

__all__ = [
    "Cluster",
    "Comparison",
    "Consolidation",
    "Export",
    "InputError",
    "Inspection",
    "Plan",
    "Plugin",
    "Rightsizing",
    "Snapshot",
    "StudyResult",
    "Verdict",
    "__version__",
    "allocatable",
    "bind",
    "catalog",
    "compare",
    "consolidate",
    "export",
    "inspect",
    "load",
    "optimize",
    "read_plan",
    "rightsize",
    "run_study",
    "schedule",
    "snapshot",
    "verify",
]

# Each name is imported on first use, so that a command pays only for what it runs.
_EXPORTS = {
    "cluster": ("Cluster", "InputError", "load"),
    "cluster.snapshot": ("Snapshot", "snapshot"),
    "scheduler": ("Plugin",),
    "planning.bind": ("bind",),
    "planning.compare": ("Comparison", "compare"),
    "planning.consolidation.job": ("consolidate",),
    "planning.consolidation.model": ("Consolidation",),
    "planning.inspection": ("inspect",),
    "planning.inspection_model": ("Inspection",),
    "planning.optimize": ("optimize",),
    "planning.plan": ("Plan", "read_plan"),
    "planning.rightsizing.job": ("rightsize",),
    "planning.rightsizing.lookups": ("allocatable", "catalog"),
    "planning.rightsizing.model": ("Rightsizing",),
    "planning.schedule": ("schedule",),
    "planning.study_result": ("StudyResult",),
    "planning.verify": ("Verdict", "verify"),
    "report.export": ("Export", "export"),
    "batch.running": ("run_study",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for module, names in _EXPORTS.items():
            if name in names:
                return getattr(import_module(f"planner.{module}"), name)
        raise AttributeError(f"module 'planner' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

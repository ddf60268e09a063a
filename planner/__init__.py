"""packplan: an offline Kubernetes packing planner. Each command is one of these functions."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from planner.version import __version__

if TYPE_CHECKING:
    from planner.cluster import Cluster, InputError, load
    from planner.planning.compare import Comparison, compare
    from planner.planning.optimize import optimize
    from planner.planning.plan import Plan, read_plan
    from planner.planning.schedule import schedule
    from planner.planning.verify import Verdict, verify
    from planner.scheduler import Plugin

__all__ = [
    "Cluster",
    "Comparison",
    "InputError",
    "Plan",
    "Plugin",
    "Verdict",
    "__version__",
    "compare",
    "load",
    "optimize",
    "read_plan",
    "schedule",
    "verify",
]

# Each name is imported on first use, so that a command pays only for what it runs.
_EXPORTS = {
    "cluster": ("Cluster", "InputError", "load"),
    "scheduler": ("Plugin",),
    "planning.compare": ("Comparison", "compare"),
    "planning.optimize": ("optimize",),
    "planning.plan": ("Plan", "read_plan"),
    "planning.schedule": ("schedule",),
    "planning.verify": ("Verdict", "verify"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for module, names in _EXPORTS.items():
            if name in names:
                return getattr(import_module(f"planner.{module}"), name)
        raise AttributeError(f"module 'planner' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

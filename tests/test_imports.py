"""Imports run one way."""

import ast
from pathlib import Path

import planner

PACKAGE = Path(planner.__file__).parent
BELOW = {
    "runtime": set(),
    "cluster": {"runtime"},
    "packing": {"runtime"},
    "scheduler": {"runtime", "cluster"},
    "fleet": {"runtime", "cluster"},
    "results": {"runtime", "cluster"},
    "simulation": {"runtime", "cluster", "scheduler", "results"},
    "planning": {"runtime", "cluster", "scheduler", "fleet", "packing", "simulation", "results"},
    "commands": {"runtime", "cluster", "scheduler", "fleet", "simulation", "results", "planning"},
    "report": {"runtime", "cluster", "scheduler", "fleet", "results", "planning"},
    "batch": {"runtime", "cluster", "scheduler", "fleet", "results", "planning", "report"},
    "cli": {"runtime", "cluster", "scheduler", "fleet", "results", "planning", "report", "batch"},
}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path}: relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_each_layer_imports_only_those_below():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == BELOW.keys()
    against = [
        f"{path.relative_to(PACKAGE)} imports {name}"
        for layer, below in BELOW.items()
        for path in (PACKAGE / layer).rglob("*.py")
        for name in imported(path)
        if name.startswith("planner.") and name.split(".")[1] in BELOW.keys() - below - {layer}
    ]
    assert against == []


def test_every_exported_name_exists():
    assert [name for name in planner.__all__ if not hasattr(planner, name)] == []

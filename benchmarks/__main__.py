"""Runs the benchmarks that are named, or all: `python -m benchmarks [NAME...]`."""

import compileall
import sys
from importlib import import_module

import planner
from planner.packing.search.jit import compile_all

NAMES = (
    "conformance",
    "schedule",
    "optimize",
    "vbp",
    "trials",
    "search",
    "rightsize",
    "consolidate",
    "batch",
    "commands",
)

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(NAMES):
        sys.exit(f"no benchmark {', '.join(unknown)}; there are {', '.join(NAMES)}")
    compileall.compile_dir(planner.__path__[0], quiet=1)  # as installing does
    compile_all()
    planner.check("instances/running.yaml", trials=1)  # This compiles the trial.
    for name in sys.argv[1:] or NAMES:
        import_module(f"benchmarks.{name}").main()

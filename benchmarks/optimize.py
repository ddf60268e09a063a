"""The default engine beside the textbook model on CP-SAT and HiGHS."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks import cases
from benchmarks.harness import Run, packplan, save, table

TEXTBOOK_SECONDS = 60


def main() -> None:
    header = ("Case", "Seed", "Limit", "Default engine", "Peak memory", "Textbook, CP-SAT", "Textbook, HiGHS")
    table("Fewest nodes", header, _fewest_nodes())
    run = packplan("optimize", save("case", cases.openb(everything=True)))
    rows = [
        (
            row["priority"],
            f"{row['running']:,}",
            f"{row['unplaced']:,}",
            f"{row['running'] + row['unplaced'] - row['runningBound']:,}",
        )
        for row in run.result["summary"]["byPriority"]
    ]
    table(f"openb-all, {run.seconds:.1f} s", ("Priority", "Placed", "Left", "Bound on those left"), rows)


def _fewest_nodes() -> Iterator[tuple[object, ...]]:
    for apps, nodes, limit, seeds in ((200, 120, 30, 4), (2000, 1000, 30, 2), (14000, 5000, 60, 2)):
        for seed in range(seeds):
            path = save("case", cases.services(apps, nodes, as_pods=True, seed=seed))
            run = packplan("optimize", path, "--objective", "nodes", "--time-limit", limit)
            # The small case takes its whole limit on each textbook solver, so only some seeds get them.
            textbook = [_textbook(path, engine) if seed < 2 else "not run" for engine in ("cpsat", "milp")]
            yield f"S({apps}, {nodes})", seed, f"{limit} s", _cell(run), f"{run.megabytes:,.0f} MB", *textbook


def _textbook(path: Path, engine: str) -> str:
    try:
        return _cell(
            packplan(
                "optimize", path, "--objective", "nodes", "--engine", engine, "--time-limit", TEXTBOOK_SECONDS
            )
        )
    except RuntimeError as error:
        if "--engine auto" not in str(error):
            raise
        return "too large"


def _cell(run: Run) -> str:
    summary = run.result["summary"]
    bound = "proven" if summary["status"] == "optimal" else f"bound {summary['lowerBound']:,}"
    left = f", {summary['podsUnplaced']} pods left" if summary["podsUnplaced"] else ""
    return f"{summary['nodesUsed']:,} ({bound}){left}, {run.seconds:.1f} s"

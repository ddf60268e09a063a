"""How a study of 200 small scenarios scales from one core to two, and what a rerun costs."""

import json
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import planner
from benchmarks.cases import services
from benchmarks.harness import SCRATCH, Run, packplan, save, table

# Name, job, applications and nodes.
STUDIES = [("S(40, 24)", "schedule", 40, 24), ("S(100, 60)", "schedule", 100, 60)]
REPEATS = 3


def write_study(job: str, apps: int, nodes: int) -> Path:
    inputs = save(f"batch-{apps}", services(apps, nodes))
    matrix = {
        "replicas": ["0.6x", "0.8x", "1x", "1.2x", "1.4x"],
        "loseZone": ["none", "us-east-1a", "us-east-1b", "us-east-1c"],
        "seed": list(range(10)),
    }
    path = SCRATCH / f"study-{apps}.json"
    path.write_text(json.dumps({"kind": "Study", "inputs": [inputs.name], "job": job, "matrix": matrix}))
    return path


def on_cores(cores: int, study: Path, fresh: bool = True) -> Run:
    """The whole command is held to so many cores, and chooses its own number of workers."""
    if fresh:
        shutil.rmtree(SCRATCH / "out", ignore_errors=True)
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:cores])
    try:
        run = packplan("batch", study, "--out", SCRATCH / "out")
    finally:
        os.sched_setaffinity(0, allowed)
    if failed := [each["error"] for each in run.result["scenarios"] if "error" in each]:
        raise RuntimeError(failed[0])
    return run


def times_read(study: Path) -> int:
    """How often the input is opened. It is gone by the time that workers start, so none of them reads it."""
    inputs, opened = SCRATCH / json.loads(study.read_text())["inputs"][0], []
    sys.addaudithook(lambda event, given: event == "open" and opened.append(Path(str(given[0])).name))
    result = planner.run_study(
        study, SCRATCH / study.stem, on_progress=lambda *_: inputs.unlink(missing_ok=True)
    )
    assert all(each.figures for each in result.scenarios)
    return opened.count(inputs.name)


def rows() -> Iterator[tuple[object, ...]]:
    for name, job, apps, nodes in STUDIES:
        study = write_study(job, apps, nodes)
        pairs = [(on_cores(1, study), on_cores(2, study)) for _ in range(REPEATS)]
        one, two = (sorted(runs)[REPEATS // 2] for runs in zip(*pairs, strict=True))
        again = on_cores(2, study, fresh=False)
        seconds = [f"{run.seconds:.1f} s" for run in (one, two, again)]
        yield (
            f"`{job}` on {name}",
            *seconds[:2],
            f"{one.seconds / two.seconds:.2f}",
            seconds[2],
            times_read(study),
        )


def main() -> None:
    header = (
        "200 scenarios of",
        "One core",
        "Two cores",
        "Speed-up",
        "Unchanged rerun",
        "Reads of the input",
    )
    table("`packplan batch`, from start to report; medians", header, rows())

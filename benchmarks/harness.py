"""Runs commands as whole processes, and prints results as Markdown tables."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

_SCRATCH = tempfile.TemporaryDirectory(prefix="packplan-bench-")
SCRATCH = Path(_SCRATCH.name)


class Run(NamedTuple):
    seconds: float
    megabytes: float  # peak resident memory
    status: int
    stdout: bytes

    @property
    def result(self) -> Any:
        return json.loads(self.stdout)


def save(name: str, objects: Iterable[dict[str, Any]]) -> Path:
    path = SCRATCH / f"{name}.json"
    path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": list(objects)}))
    return path


def packplan(*arguments: object, output: str | None = "json", repeat: int = 1) -> Run:
    """The run of median time. Bad input is an error; pods that are left over are not."""
    command = [sys.executable, "-m", "planner", *map(str, arguments), *(["-o", output] if output else [])]
    return sorted(_timed(command) for _ in range(repeat))[repeat // 2]


def _timed(command: list[str]) -> Run:
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as errors:
        # A forked child starts with its parent's memory on its account; a small go-between does not.
        process = subprocess.run([sys.executable, "-S", "-c", _MEASURE, *command], stdout=out, stderr=errors)
        out.seek(0)
        errors.seek(0)
        *said, figures = errors.read().decode().splitlines()
        if process.returncode > 1 or any(line.startswith("Traceback") for line in said):
            raise RuntimeError(f"{command}: " + os.linesep.join(said))
        seconds, kilobytes = map(float, figures.split())
        return Run(seconds, kilobytes / 1024, process.returncode, out.read())


_MEASURE = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(time.perf_counter() - started, usage.ru_maxrss, file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))
"""


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Rows are printed as they come."""
    print(f"\n{title}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)

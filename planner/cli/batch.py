"""The command that runs a study."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import planner
from planner.cli import options as o
from planner.cli.io import finish, note


def batch(
    study: Annotated[str, Argument(metavar="STUDY", help="A YAML file with `kind: Study`.")],
    out: Annotated[
        Path, Option(metavar="DIR", help="For the plans, CSV and report; a rerun keeps what is unchanged.")
    ],
    jobs: Annotated[int | None, Option(metavar="N", help="Local processes; by default one a core.")] = None,
    dask: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster instead.")] = None,
    baseline: Annotated[
        Path | None, Option(metavar="DIR", help="Show what changed since the run that is in this folder.")
    ] = None,
    output: o.Output = "table",
) -> None:
    """What if traffic doubles, or a zone fails?"""
    try:
        with _progress_bar() as on_progress:
            result = planner.run_study(
                study, out, jobs=jobs, dask=dask, baseline=baseline, on_progress=on_progress
            )
    except KeyboardInterrupt:
        note("interrupted; the same command resumes after the scenarios that have finished")
        raise typer.Exit(130) from None
    finish(result, output)


@contextmanager
def _progress_bar() -> Iterator[Callable[[int, int], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress as bars

    from planner.report.terminal import console

    columns = (bars.BarColumn(), bars.MofNCompleteColumn(), "scenarios", bars.TimeElapsedColumn())
    with bars.Progress(*columns, console=console(sys.stderr), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=None)
        yield lambda ended, total: bar.update(task, completed=ended, total=total)


COMMANDS = (batch,)

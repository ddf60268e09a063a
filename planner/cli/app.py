"""The program: its commands, and how it ends."""

import gc
import os
import sys
from typing import Annotated

import typer

from planner.cli import batch, examples, fleet, placing, running
from planner.version import __version__

app = typer.Typer(
    name="packplan",
    help="Plan Kubernetes capacity offline: a kube-scheduler replica beside a proven optimum.",
    epilog="Exit status: 0 all is well; 1 pods are left over, or the fleet is not safe, "
    "or the plan is invalid; 2 bad input.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for module in (placing, fleet, running, batch, examples):
    for command in module.COMMANDS:
        app.command(short_help=command.__doc__)(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"packplan {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # BLAS threads are of no use here, and starting them takes longer than a small job.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Nor are pydantic's plugins, for which it would read the metadata of every installed package.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    # Inputs are millions of objects that live to the end; collecting at the usual pace would dominate.
    gc.set_threshold(200_000, 50, 1000)
    try:
        app()
    except ValueError as error:
        from planner.cluster import InputError
        from planner.report.escaping import printable

        if not isinstance(error, InputError):
            raise
        print(f"error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)
    finally:
        gc.freeze()

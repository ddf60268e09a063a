"""The command line: each command is a thin call of one function of `planner`."""

from planner.cli.app import main

__all__ = ["main"]

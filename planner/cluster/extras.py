"""Optional dependencies."""

from importlib import import_module
from typing import Any

from planner.cluster.errors import InputError

_REQUIREMENT = {"live": "kubernetes", "dask": "'dask[distributed]'", "notebook": "pandas ipykernel"}


def import_extra(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ModuleNotFoundError:
        raise InputError(
            f"this needs the extra `{extra}`; install it with: pip install {_REQUIREMENT[extra]}"
        ) from None

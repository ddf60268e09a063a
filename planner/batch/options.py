"""The jobs that a study can run, and their options."""

from typing import Annotated, Any, Literal

from pydantic import Field, PlainValidator

from planner.batch.fields import Strict, one_or_more
from planner.cluster.schema import Count, Text
from planner.planning.plan import Objective

Job = Literal["inspect", "schedule", "optimize", "compare", "rightsize", "consolidate"]

_REPLAY = {"scheduler_config", "catalog", "seed"}
_SEARCH = {*_REPLAY, "time_limit"}
_SOLVE = {*_SEARCH, "objective", "engine", "solver"}
_BUY = {"pools", "packing", "survive", "max_types", "types", "zones", "allow", "headroom", "max_vcpu"}
# Stated here so that checking a study imports no job. A test holds this to their signatures.
OPTIONS_OF: dict[Job, set[str]] = {
    "inspect": {"scheduler_config", "catalog"},
    "schedule": {*_REPLAY, "from_scratch"},
    "optimize": {*_SOLVE, "from_scratch", "evict"},
    "compare": _SOLVE,
    "rightsize": {*_SEARCH, *_BUY, "autoscale"},
    "consolidate": {*_SEARCH, "objective", "survive", "max_moves", "evict"},
}


def _path_or_content(value: object) -> object:
    if not isinstance(value, str | dict | list):
        raise ValueError("should be a path, or what the file would hold")
    return value


def _most_types(value: object) -> object:
    if value != "any" and not (str(value).isdecimal() and int(str(value))):
        raise ValueError("should be a number from 1, or `any`")
    return value if value == "any" else int(str(value))


_File = Annotated[
    Any, PlainValidator(_path_or_content, json_schema_input_type=str | dict[str, Any] | list[dict[str, Any]])
]
_MostTypes = Annotated[Any, PlainValidator(_most_types, json_schema_input_type=int | Literal["any"])]
_Words = Annotated[tuple[Text, ...], one_or_more(str)]


class Options(Strict):
    """The options of the job's command, in camelCase. What is left out has the command's default."""

    scheduler_config: _File = None
    """A path, or the configuration itself."""
    catalog: str | None = None
    """aws, gcp, azure, or a path."""
    seed: Count | None = None
    time_limit: float | None = Field(None, gt=0, allow_inf_nan=False)
    """In seconds, for each scenario."""
    objective: Objective | None = None
    engine: Literal["auto", "cpsat", "milp"] | None = None
    solver: str | None = None
    from_scratch: bool | None = None
    evict: _Words | None = None
    max_moves: Count | None = None
    pools: _File = None
    """A path, or the list of pools itself."""
    packing: Literal["scheduler", "optimal"] | None = None
    survive: Literal["none", "node", "zone"] | None = None
    max_types: _MostTypes = None
    types: _Words | None = None
    zones: _Words | None = None
    allow: _Words | None = None
    headroom: float | None = Field(None, ge=0, allow_inf_nan=False)
    max_vcpu: float | None = Field(None, gt=0, allow_inf_nan=False)
    autoscale: Literal["min", "max"] | None = None

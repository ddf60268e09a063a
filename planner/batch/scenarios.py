"""A study to the list of its scenarios."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic.alias_generators import to_camel

from planner.batch.options import OPTIONS_OF, Job
from planner.batch.study import Change, Expectations, Study
from planner.cluster import InputError

MOST_SCENARIOS = 10_000

# The path of a change in the study file, and the change.
Layer = tuple[str, Change]


@dataclass(frozen=True)
class Scenario:
    """The study's own settings with those of one scenario, or of one value of each axis, on top."""

    name: str
    axes: dict[str, str]
    layers: Sequence[Layer]

    def entries(self, field: str) -> list[tuple[str, Any]]:
        """The entries of a list in all layers, each with its path."""
        return [
            (f"{path}{to_camel(field)}[{number}]", entry)
            for path, change in self.layers
            for number, entry in enumerate(getattr(change, field))
        ]

    def last(self, field: str) -> tuple[str, Any]:
        """The topmost value of a setting, with its path."""
        found = [(f"{path}{field}", v) for path, change in self.layers if (v := getattr(change, field))]
        return found[-1] if found else (field, None)

    @property
    def job(self) -> Job:
        job: Job | None = self.last("job")[1]
        if job is None:
            raise InputError(f"job: missing; one of {', '.join(OPTIONS_OF)}")
        return job

    @property
    def options(self) -> dict[str, tuple[str, Any]]:
        """Those that its job takes, each with its path."""
        taken = OPTIONS_OF[self.job]
        return {name: (path, value) for path, name, value in self.all_options() if name in taken}

    def all_options(self) -> Iterator[tuple[str, str, Any]]:
        for path, change in self.layers:
            for name in sorted(change.options.model_fields_set):
                yield f"{path}options.{to_camel(name)}", name, getattr(change.options, name)

    @property
    def expect(self) -> Expectations:
        stated = [change.expect for _, change in self.layers]
        merged = {name: getattr(each, name) for each in stated for name in each.model_fields_set}
        return Expectations.model_construct(**merged)


def scenarios_of(study: Study) -> list[Scenario]:
    size = len(study.scenarios) + (math.prod(map(len, study.matrix.values())) if study.matrix else 0)
    if size > MOST_SCENARIOS:
        raise InputError(f"{size:,} scenarios are past the limit of {MOST_SCENARIOS:,}; split the study")
    base: Layer = ("", study)
    found = [
        Scenario(each.name, {}, [base, (f"scenarios[{number}].", each)])
        for number, each in enumerate(study.scenarios)
    ]
    axes = [
        [(f"matrix.{axis}[{number}].", each) for number, each in enumerate(values)]
        for axis, values in study.matrix.items()
    ]
    for cell in itertools.product(*axes) if axes else ():
        place = {axis: variant.name for axis, (_, variant) in zip(study.matrix, cell, strict=True)}
        found.append(Scenario(", ".join(map("=".join, place.items())), place, [base, *cell]))
    found = found or [Scenario("base", {}, [base])]
    for name, times in Counter(each.name for each in found).items():
        if times > 1:
            raise InputError(f"{times} scenarios are named {name!r}; give each its own name")
    _check_options_are_used(found)
    return found


def _check_options_are_used(scenarios: Sequence[Scenario]) -> None:
    """Where jobs differ, an option holds for those that take it. One that none takes is a mistake."""
    reached: dict[tuple[str, str], set[Job]] = {}
    for scenario in scenarios:
        job = scenario.job
        for path, name, _ in scenario.all_options():
            reached.setdefault((path, name), set()).add(job)
    for (path, name), jobs in reached.items():
        takers = [job for job, options in OPTIONS_OF.items() if name in options]
        if jobs.isdisjoint(takers):
            raise InputError(
                f"{path}: not an option of {' or '.join(sorted(jobs))}, only of {', '.join(takers)}"
            )

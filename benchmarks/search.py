"""What `rightsize` and `consolidate` save on production-like clusters, how steadily, and how punctually."""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from benchmarks import cases, shapes
from benchmarks.harness import SCRATCH, Run, packplan, save, table
from benchmarks.production import production

Row = Sequence[object]
_SEEDS = 5
_LONGER_LIMIT = 60


def _catalog(name: str) -> tuple[object, ...]:
    return "--catalog", cases.data_folder() / f"catalog/aws-{name}.csv"


@cache
def _production(nodes: int, seed: int) -> Path:
    return save(f"production-{nodes}-{seed}", production(nodes, seed).objects)


@cache
def _rightsize(*arguments: object) -> Run:
    return packplan("rightsize", *arguments)


def _cost(run: Run) -> float:
    cost: float = run.result["summary"]["costHourly"]
    return cost


def _trials(result: dict[str, Any]) -> str:
    return f"{result['trial']['fitted']:,} of {result['trial']['orders']:,}"


def _row(case: str, command: str, run: Run, today: float | None, cost: float) -> Row:
    before, saving = (f"{today:.2f}", f"{1 - cost / today:.1%}") if today else ("", "")
    return case, f"`{command}`", before, f"{cost:.2f}", saving, _trials(run.result), f"{run.seconds:.1f}"


def savings() -> Iterator[Row]:
    def fleet(case: str, command: str, *arguments: object) -> Row:
        run = _rightsize(*arguments)
        return _row(case, command, run, run.result["summary"]["costTodayHourly"], _cost(run))

    for seed in (1, 2, 3):
        yield fleet(f"P(60, {seed})", "rightsize", _production(60, seed), *_catalog("production"))
    yield fleet("P(60, 1), built-in catalog", "rightsize", _production(60, 1))
    large = (_production(600, 1), *_catalog("production"), "--time-limit", 60)
    yield fleet("P(600, 1)", "rightsize --time-limit 60", *large)
    for apps in (40, 200):
        path, options = save(f"services-{apps}", cases.services(apps)), ("--max-types", "any")
        yield fleet(f"S({apps})", "rightsize --max-types any", path, *_catalog("benchmark"), *options)
    for seed, survive in ((1, "node"), (2, "node"), (3, "node"), (1, "rollout")):
        command = "consolidate --evict local-storage" + (" --survive rollout" if survive == "rollout" else "")
        run = packplan(*command.split(), _production(60, seed), *_catalog("production"))
        today = run.result["summary"]["costTodayHourly"]
        yield _row(f"P(60, {seed})", command, run, today, today - run.result["saving"]["hourly"])


def steadiness() -> Iterator[Row]:
    teams, pools = shapes.many_pools()
    (pools_file := SCRATCH / "teams.pools.yaml").write_text(yaml.safe_dump({"pools": pools}))
    inputs: dict[str, tuple[object, ...]] = {
        "P(60, 1)": (_production(60, 1),),
        "Heavy tails": (save("tails", shapes.heavy_tails()),),
        "Dense anti-affinity": (save("dense", shapes.dense_anti_affinity()),),
        "Many pools": (save("teams", teams), "--pools", pools_file),
        "Many volumes": (save("volumes", shapes.many_volumes()),),
    }
    for case, arguments in inputs.items():
        arguments += _catalog("production")
        runs = [_rightsize(*arguments), *(_rightsize(*arguments, "--seed", n) for n in range(1, _SEEDS))]
        costs = [_cost(run) for run in runs]
        others = [
            _rightsize(*arguments, "--time-limit", _LONGER_LIMIT),
            _rightsize(*arguments, "--max-types", "any"),
        ]
        trials = [run.result["trial"] for run in runs + others]
        yield (
            case,
            f"{min(costs):.2f} to {max(costs):.2f}",
            f"{max(costs) / min(costs) - 1:.1%}",
            *(f"{_cost(run) / costs[0] - 1:+.1%}" for run in others),
            f"{min(trial['fitted'] / trial['orders'] for trial in trials):.1%}",
        )


def punctuality() -> Iterator[Row]:
    for nodes, limit in ((60, 2), (600, 10), (5000, 30)):
        cells = []
        for command in ("check", "rightsize", "consolidate --evict local-storage"):
            arguments = (_production(nodes, 1), *_catalog("production"), "--time-limit", limit)
            run = packplan(*command.split(), *arguments)
            cells.append(f"{run.seconds:.1f} s, {run.result['trial']['orders']:,}, {run.megabytes:,.0f} MB")
        yield f"P({nodes}, 1)", f"{limit} s", *cells


def main() -> None:
    header: tuple[str, ...] = (
        "Case",
        "Command",
        "Today",
        "Planned",
        "Saving",
        "Fresh trials that held",
        "Seconds",
    )
    table("Savings, $ an hour", header, savings())
    header = ("Case", "Five seeds", "Spread", f"At {_LONGER_LIMIT} s", "With any mix of types", "Least held")
    table("Steadiness of rightsize, $ an hour", header, steadiness())
    table(
        "Time, fresh trials and memory", ("Case", "Limit", "check", "rightsize", "consolidate"), punctuality()
    )

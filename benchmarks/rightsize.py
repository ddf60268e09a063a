"""What right-sized fleets cost beside the bound and the baselines, and whether the real scheduler agrees."""

from collections.abc import Iterator, Sequence
from typing import Any

import yaml

from benchmarks import cases
from benchmarks.harness import SCRATCH, packplan, save, table
from tests import realkube

_FLEETS = {
    "karpenter": "Karpenter-style",
    "singleType": "Best single type",
    "bound": "Bound",
    "recommended": "packplan",
}
_APPLICATIONS = (
    "manifests/online-boutique.yaml",
    "manifests/bank-of-anthos-hpa.yaml",
    "manifests/argocd-ha.yaml",
    "manifests/istio.yaml",
    "manifests/kube-prometheus",
    "manifests/kueue-jobs",
    "dumps/kurl-support-bundle",
)


def _costs(plan: dict[str, Any]) -> list[str]:
    costs = {name: each["costHourly"] for name, each in plan["alternatives"].items()}
    cells = [f"{costs[name]:,.3f}" if name in costs else "" for name in _FLEETS]
    return [*cells, f"{costs['recommended'] / costs['bound'] - 1:.2%}"]


def _orders(plan: dict[str, Any]) -> str:
    return f"{trial['fitted']:,} of {trial['orders']:,}" if (trial := plan["trial"]) else ""


def _without_margin(
    name: str, objects: list[cases.Obj], *options: object
) -> tuple[dict[str, Any], list[str]]:
    catalog = cases.data_folder() / "catalog/aws-benchmark.csv"
    run = packplan(
        "rightsize",
        save("case", objects),
        "--catalog",
        catalog,
        "--max-types",
        "any",
        "--survive",
        "none",
        *options,
    )
    return run.result, [name, *_costs(run.result), f"{run.seconds:.1f}"]


def tightest(real: bool) -> Iterator[Sequence[object]]:
    seeded = [(f"S(200), seed {seed}", list(cases.services(200, seed=seed))) for seed in (0, 1, 4)]
    for name, objects in (*seeded, ("dlrm", list(cases.dlrm()))):
        plan, row = _without_margin(name, objects, "--packing", "optimal")
        yield *row, len(realkube.judge(plan, objects)["refused"]) if real else "not asked"


def for_the_scheduler(real: bool) -> Iterator[Sequence[object]]:
    for seed in (0, 4):
        objects = list(cases.services(200, seed=seed))
        plan, row = _without_margin(f"S(200), seed {seed}", objects)
        yield *row, _orders(plan), _left_pending(plan, objects) if real else "not asked"


def _left_pending(plan: dict[str, Any], objects: list[cases.Obj]) -> int:
    """No controller runs, so the workloads' pods are made here; those of DaemonSets are on their nodes."""
    (saved := SCRATCH / "plan.yaml").write_text(yaml.safe_dump(plan))
    nodes = packplan("export", saved, save("input", objects), "--as", "nodes", output=None).stdout
    templates = {f"{each['kind']}/{each['metadata']['name']}": each["spec"]["template"] for each in objects}
    pods = []
    for placement in plan["placements"]:
        template = templates[placement["owner"]]
        bound = {"nodeName": placement["node"]} if placement["owner"].startswith("DaemonSet/") else {}
        pods.append(
            cases.pod(placement["pod"].partition("/")[2], template["spec"] | bound, **template["metadata"])
        )
    return len(realkube.schedule([*yaml.safe_load_all(nodes), *pods])["unplaced"])


def applications() -> Iterator[Sequence[object]]:
    for path in _APPLICATIONS:
        run = packplan("rightsize", cases.data_folder() / path)
        fleet = ", ".join(
            f"{n} {name}" for name, n in run.result["alternatives"]["recommended"]["types"].items()
        )
        yield path.partition("/")[2], *_costs(run.result), f"{run.seconds:.1f}", _orders(run.result), fleet


def main() -> None:
    real = all(map(realkube.program, realkube.PROGRAMS))
    header = ("Case", *_FLEETS.values(), "Above the bound", "Seconds")
    table("Tightest fleet, $ an hour", (*header, "Refused by the real scheduler"), tightest(real))
    table(
        "Fleet that the scheduler fills by itself, $ an hour",
        (*header, "Fresh trials that held", "Left Pending by the real scheduler"),
        for_the_scheduler(real),
    )
    table("With no options, $ an hour", (*header, "Fresh trials that held", "Fleet"), applications())

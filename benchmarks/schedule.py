"""The replay beside the real scheduler, and at the largest size."""

from collections.abc import Iterator

from benchmarks import cases
from benchmarks.harness import packplan, save, table
from tests import realkube


def main() -> None:
    header = ("Case", "Pods", "Nodes", "Command", "Real scheduler", "packplan", "Times faster", "Result")
    table("Beside the real scheduler", header, _beside_real())
    table("Scale", ("Case", "Pods", "Time", "Per pod and node", "Peak memory"), _scale())


def _beside_real() -> Iterator[tuple[object, ...]]:
    for name, generated in {
        "openb": cases.openb(),
        "S(2000, 1000)": cases.services(2000, 1000, as_pods=True),
        "S(2000, 5000)": cases.services(2000, 5000, as_pods=True),
    }.items():
        objects = list(generated)
        path, real = save("case", objects), realkube.schedule(objects)
        size = [f"{sum(o['kind'] == kind for o in objects):,}" for kind in ("Pod", "Node")]
        real_nodes = len({each["node"] for each in real["placements"]})
        for command in ("schedule", "optimize") if name == "openb" else ("schedule",):
            run = packplan(command, path, repeat=5)
            summary = run.result["summary"]
            result = f"{summary['nodesUsed']:,} nodes, {summary['status']}"
            if command == "optimize":
                result += f", {len(realkube.judge(run.result, objects)['refused'])} placements refused"
            times = f"{real['wallSeconds']:.1f} s, {real_nodes:,} nodes", f"{run.seconds:.2f} s"
            yield name, *size, command, *times, f"{real['wallSeconds'] / run.seconds:.0f}", result


def _scale() -> Iterator[tuple[object, ...]]:
    for apps, nodes in ((2800, 1000), (28000, 10000)):
        run = packplan("schedule", save("case", cases.services(apps, nodes, as_pods=True)))
        pods = len(run.result["placements"]) + len(run.result["unplaced"])
        each = f"{run.seconds / pods / nodes * 1e9:.0f} ns"
        yield f"S({apps}, {nodes})", f"{pods:,}", f"{run.seconds:.1f} s", each, f"{run.megabytes:,.0f} MB"

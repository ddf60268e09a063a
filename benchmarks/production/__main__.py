"""Write a production-like cluster to a folder as cluster.json, podmetrics.json and gitops/."""

import argparse
import json
from pathlib import Path

from benchmarks.cases import Obj
from benchmarks.production import production


def write_json(path: Path, content: Obj) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        json.dump(content, file, indent=1)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.production", description=__doc__)
    parser.add_argument("--nodes", type=int, default=60, help="the number of nodes, 12 or more")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--out", type=Path, default=Path(), help="the folder to write to")
    parser.add_argument("--cpu", type=float, default=0.52, help="the share of CPU that pods request")
    parser.add_argument(
        "--mesh-empty-dir",
        choices=["disk", "memory"],
        default="disk",
        help="the medium of the sidecars' emptyDirs; Istio uses disk",
    )
    args = parser.parse_args()
    cluster = production(args.nodes, args.seed, args.cpu, args.mesh_empty_dir)

    list_header = {"apiVersion": "v1", "kind": "List"}
    dump = {**list_header, "metadata": {"resourceVersion": ""}, "items": cluster.objects}
    write_json(args.out / "cluster.json", dump)
    write_json(args.out / "podmetrics.json", cluster.pod_metrics)
    for stem, objects in cluster.gitops.items():
        write_json(args.out / "gitops" / f"{stem}.json", {**list_header, "items": objects})


if __name__ == "__main__":
    main()

"""Published vector bin packing instances, beside their optima and the best published heuristics."""

from collections import Counter, defaultdict

from benchmarks import cases
from benchmarks.harness import packplan, save, table

SECONDS = 10


def main() -> None:
    families: dict[str, Counter[str]] = defaultdict(Counter)
    for row in cases.rows("vbp/optima.csv"):
        path = save("case", cases.vbp(cases.data_folder() / "vbp" / row["file"]))
        summary = packplan("optimize", path, "--time-limit", SECONDS).result["summary"]
        optimum = int(row["optimum"])
        assert summary["podsUnplaced"] == 0
        families[row["file"].partition("/")[0]].update(
            {
                "Instances": 1,
                "Bins over the optima": summary["nodesUsed"] - optimum,
                "Best published heuristics": int(row["best_published_heuristic"]) - optimum,
                "Optimum reached": int(summary["nodesUsed"] == optimum),
                "Proven": int(summary["status"] == "optimal"),
                "Bounds above the optimum": int(summary["lowerBound"] > optimum),
            }
        )
    columns = list(next(iter(families.values())))
    families["all"] = sum(families.values(), Counter())
    rows = [(name, *(counts[column] for column in columns)) for name, counts in families.items()]
    table(f"Vector bin packing at {SECONDS} s", ("Family", *columns), rows)

"""Records the traces that are checked without the real programs: `python -m tests.conformance.record`."""

import json
from pathlib import Path

from tests.conformance import scenes, trace


def save(name, **recorded):
    """One object or attempt to a line."""
    fields = [
        f'"{key}": '
        + (
            "[\n" + ",\n".join(map(json.dumps, value)) + "\n]"
            if isinstance(value, list)
            else json.dumps(value)
        )
        for key, value in recorded.items()
    ]
    (Path(__file__).parent / "traces" / f"{name}.json").write_text("{" + ",\n".join(fields) + "}\n")


if __name__ == "__main__":
    for name, seed in (("default", 20), ("configured", 21)):
        objects, config = scenes.mixed(seed, apps=20)
        save(name, objects=objects, config=config, attempts=trace.record(objects, config))
    objects, newcomers = scenes.crowded(20)
    save(
        "preemption",
        objects=objects,
        newcomers=newcomers,
        outcomes=trace.record_preemptions(objects, newcomers),
    )

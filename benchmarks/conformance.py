"""Counts the decisions in which the replica differs from the real scheduler."""

from benchmarks.harness import table
from tests.conformance import scenes, trace


def main() -> None:
    decisions = scores = pending = differing = 0
    for seed in range(200, 220):
        objects, config = scenes.mixed(seed)
        attempts = trace.record(objects, config)
        decisions += len(attempts)
        scores += sum(len(plugins) for each in attempts for plugins in each["scores"].values())
        pending += sum("message" in each for each in attempts)
        differing += len(list(trace.differences(objects, config, attempts)))
    preemptions = 0
    for seed in range(200, 206):
        objects, newcomers = scenes.crowded(seed)
        outcomes = trace.record_preemptions(objects, newcomers)
        preemptions += sum(bool(each["victims"]) for each in outcomes)
        differing += len(list(trace.preemption_differences(objects, newcomers, outcomes)))
    header = ("Decisions", "Plugin scores", "Failure messages", "Preemptions", "Differences")
    table("Conformance", header, [[f"{n:,}" for n in (decisions, scores, pending, preemptions, differing)]])

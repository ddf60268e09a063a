"""What a number of trials found."""

from dataclasses import dataclass, field
from typing import NamedTuple

# A workload's number, and an event's.
Risk = tuple[int, int]


class Failures(NamedTuple):
    """How one workload failed one event."""

    trials: int
    pods: int  # left Pending, summed over those trials
    most_pods: int  # in one trial
    most_at_once: int  # by one loss or one step
    seed: int  # of one of those trials

    def plus(self, other: "Failures") -> "Failures":
        return Failures(
            self.trials + other.trials,
            self.pods + other.pods,
            max(self.most_pods, other.most_pods),
            max(self.most_at_once, other.most_at_once),
            max(self.seed, other.seed),
        )


@dataclass
class TrialReport:
    trials: int = 0
    failed: int = 0  # trials that left more pods Pending than they were allowed to
    placements: int = 0
    seconds: float = 0
    failures: dict[Risk, Failures] = field(default_factory=dict)  # allowed ones too

    def add(self, other: "TrialReport") -> None:
        self.trials += other.trials
        self.failed += other.failed
        self.placements += other.placements
        self.seconds += other.seconds
        for risk, failures in other.failures.items():
            self.failures[risk] = self.failures[risk].plus(failures) if risk in self.failures else failures

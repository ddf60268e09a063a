"""The time that a job, or one step of it, may take."""

import math
import time
from dataclasses import dataclass, field

from planner.runtime.compiling import seconds_compiling

# After Ctrl-C, a job takes this long to try and write what it has.
SECONDS_AFTER_INTERRUPT = 1.5


def now() -> float:
    """Read a clock that stands still while code is compiled."""
    return time.monotonic() - seconds_compiling()


@dataclass(frozen=True)
class Budget:
    """A number of seconds from `started`. Without a limit, only the work that is asked for ends a step."""

    seconds: float = math.inf
    started: float = field(default_factory=now)

    @property
    def elapsed(self) -> float:
        return now() - self.started

    @property
    def remaining(self) -> float:
        return max(self.seconds - self.elapsed, 0.0)

    @property
    def expired(self) -> bool:
        return self.elapsed >= self.seconds

    def share(self, share: float) -> "Budget":
        """Return a budget that starts now and has this share of the remaining time."""
        return Budget(share * self.remaining)

    def less(self, seconds: float) -> "Budget":
        """Return a budget that ends so many seconds sooner."""
        return Budget(self.seconds - seconds, self.started)

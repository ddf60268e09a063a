"""Decides whether fleets pass, with as few replays as it takes, on all cores."""

import multiprocessing
import signal
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from multiprocessing.pool import Pool
from random import Random
from typing import NamedTuple

from planner.planning.rightsizing.market import Fleet, Layout
from planner.planning.rightsizing.model import Trial
from planner.planning.rightsizing.trials import AS_GIVEN, LARGEST_FIRST, Miss, Replayer, Task

ORDERS, _FEWEST_ORDERS = 100, 4
# For sizing a trial without a clock, so that the same seed gives the same trial.
_SECONDS_PER_POD = 25e-6
_SHARE_OF_ONE_TRIAL = 0.15
_WORTH_PROCESSES = 40  # pods
_HARD_ORDERS = 3

_replayer: Replayer  # of a worker process


class Passed(NamedTuple):
    layout: Layout
    trial: Trial | None


class OutOfTime(Exception):
    pass


class Examiner:
    """A fleet first meets the orders that broke the last ones, and then orders that nothing has seen.

    It passes with at most one miss in fifty, which leaves little chance that it is in truth below 95%.
    An enforced placement needs only one order.
    """

    def __init__(self, replayer: Replayer, time_limit: float, seed: int) -> None:
        self.replayer, self._rng = replayer, Random(seed)
        self.replays = int(_SHARE_OF_ONE_TRIAL * time_limit / (_SECONDS_PER_POD * max(len(replayer.pods), 1)))
        self.orders = min(ORDERS, max(_FEWEST_ORDERS, self.replays))
        self._cases_per_order = max(1, self.replays // self.orders)
        self._hard = [AS_GIVEN]
        self._pool: Pool | None = None
        self._width = 1
        self.last_miss: Miss | None = None

    @contextmanager
    def on_cores(self, workers: int | None) -> Iterator[None]:
        workers = workers or min(multiprocessing.cpu_count(), 8)
        can_fork = (
            "fork" in multiprocessing.get_all_start_methods() and not multiprocessing.current_process().daemon
        )
        if workers < 2 or len(self.replayer.pods) < _WORTH_PROCESSES or not can_fork:
            yield
            return
        # Forked workers share the cluster, and need no guard in the user's script.
        with multiprocessing.get_context("fork").Pool(workers, _start_worker, (self.replayer,)) as pool:
            self._pool, self._width = pool, workers
            try:
                yield
            finally:
                self._pool, self._width = None, 1

    def first_passing(self, fleets: Sequence[Fleet], deadline: float) -> Passed | None:
        for start in range(0, len(fleets), self._width):
            batch = fleets[start : start + self._width]
            orders = [LARGEST_FIRST] if self.replayer.enforced else list(self._hard)
            cases = 2**31 if self.replayer.enforced and self.replays > ORDERS else self._cases_per_order
            screened = self._run([Task(fleet, orders, cases) for fleet in batch], deadline)
            for fleet, misses in zip(batch, screened, strict=True):
                self._remember(misses)
                if not misses and (passed := self._examine(fleet, deadline)):
                    return passed
        return None

    def measure(self, fleet: Fleet, deadline: float, strict: bool = False) -> Trial:
        """On fresh orders. A `strict` trial ends as soon as the fleet is unlikely to pass."""
        done = missed = 0
        while done < self.orders and not (strict and missed > _tolerated(done)):
            share = min(2 + done // 4, 10, -(-(self.orders - done) // self._width))
            # Consecutive orders take the cases in turn.
            first, count = self._rng.randrange(2**40), min(share * self._width, self.orders - done)
            most = _tolerated(done + count) - missed if strict else count
            chunks = [range(first + n, first + min(n + share, count)) for n in range(0, count, share)]
            try:
                results = self._run([Task(fleet, c, self._cases_per_order, most) for c in chunks], deadline)
            except OutOfTime:
                if strict:
                    raise
                break
            misses = [miss for result in results for miss in result]
            self._remember(misses)
            done, missed = done + count, missed + len(misses)
        cases = len(self.replayer.cases(fleet))
        return Trial(
            orders=done,
            fitted=done - missed,
            survive=self.replayer.survive,
            cases=cases,
            cases_per_order=min(cases, self._cases_per_order),
        )

    def _examine(self, fleet: Fleet, deadline: float) -> Passed | None:
        trial = None if self.replayer.enforced else self.measure(fleet, deadline, strict=True)
        if trial and trial.orders - trial.fitted > _tolerated(trial.orders):
            return None
        layout = self.replayer.layout(
            fleet, [LARGEST_FIRST] if self.replayer.enforced else range(AS_GIVEN, 5)
        )
        return Passed(layout, trial) if layout else None

    def _remember(self, misses: Sequence[Miss]) -> None:
        for miss in misses:
            self.last_miss = miss
            self._hard = list(dict.fromkeys([miss.order, *self._hard]))[:_HARD_ORDERS]

    def _run(self, tasks: Sequence[Task], deadline: float) -> list[list[Miss]]:
        if time.monotonic() > deadline:
            raise OutOfTime
        return self._pool.map(_misses, tasks, 1) if self._pool else list(map(self.replayer.misses, tasks))


def _tolerated(orders: int) -> int:
    return (orders + 20) // 50


def _start_worker(replayer: Replayer) -> None:
    global _replayer
    _replayer = replayer
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _misses(task: Task) -> list[Miss]:
    return _replayer.misses(task)

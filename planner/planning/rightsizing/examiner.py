"""Decides whether fleets pass, with as few replays as it takes, on all cores."""

import multiprocessing
import signal
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from math import inf
from multiprocessing.pool import Pool
from random import Random
from typing import NamedTuple

from planner.cluster import Pod
from planner.packing import usable_cores
from planner.planning.rightsizing.market import Fleet, Layout
from planner.planning.rightsizing.model import Trial
from planner.planning.rightsizing.trials import AS_GIVEN, LARGEST_FIRST, Miss, Replayer, Task

ORDERS, _FEWEST_ORDERS = 100, 4
_SHARE_OF_ONE_TRIAL = 0.15  # of the time limit
# For sizing a trial without a clock, so that the same input gets the same trial.
_SECONDS_PER_POD = 25e-6
_WORTH_PROCESSES, _MOST_PROCESSES = 40, 8  # pods; processes
_HARD_ORDERS = 4

_replayer: Replayer  # of a worker process


class Passed(NamedTuple):
    layout: Layout
    trial: Trial | None  # None for a placement that is enforced
    in_full: bool


class OutOfTime(Exception):
    pass


class Examiner:
    """A fleet first meets the orders that broke the last ones, and then orders that nothing has seen.

    Until `in_full` is set, each of those gets one case only, and a pass is provisional.
    An enforced placement needs only one order.
    """

    def __init__(self, replayer: Replayer, time_limit: float, seed: int) -> None:
        self.replayer, self._rng = replayer, Random(seed)
        self.trial_seconds = _SHARE_OF_ONE_TRIAL * time_limit
        self.replays = int(self.trial_seconds / (_SECONDS_PER_POD * max(len(replayer.pods), 1)))
        self.in_full = False
        self.left: list[Pod] = []  # one for each miss so far
        self.orders = min(ORDERS, max(_FEWEST_ORDERS, self.replays))
        self._most_cases = max(1, self.replays // (1 if replayer.enforced else self.orders))
        self._hard = [AS_GIVEN]
        self._pool: Pool | None = None
        self._width = 1

    @contextmanager
    def on_cores(self, workers: int | None) -> Iterator[None]:
        workers = workers or min(usable_cores(), _MOST_PROCESSES)
        can_fork = "fork" in multiprocessing.get_all_start_methods()
        is_worker = multiprocessing.current_process().daemon
        if workers < 2 or len(self.replayer.pods) < _WORTH_PROCESSES or not can_fork or is_worker:
            yield
            return
        # Forked workers share the cluster, and need no guard in the user's script.
        with multiprocessing.get_context("fork").Pool(workers, _start_worker, (self.replayer,)) as pool:
            self._pool, self._width = pool, workers
            try:
                yield
            finally:
                self._pool, self._width = None, 1

    def first_passing(self, fleets: Sequence[Fleet], deadline: float, finish: bool = False) -> Passed | None:
        """With `finish`, a trial that has begun goes on past the deadline."""
        for start in range(0, len(fleets), self._width):
            for fleet in self._screened(fleets[start : start + self._width], deadline):
                _check_time(deadline)
                if passed := self._examine(fleet, inf if finish else deadline):
                    return passed
        return None

    def _screened(self, fleets: Sequence[Fleet], deadline: float) -> Sequence[Fleet]:
        if not self.replayer.enforced and self.orders <= 2 * _FEWEST_ORDERS:
            return fleets
        orders = [LARGEST_FIRST] if self.replayer.enforced else list(self._hard)
        # The hardest of hundreds of orders may break a fleet that is good enough.
        spare = int(len(orders) == _HARD_ORDERS and self.orders == ORDERS)
        results = self._run([Task(fleet, orders, self._most_cases, spare) for fleet in fleets], deadline)
        self._remember([miss for misses in results for miss in misses])
        return [fleet for fleet, misses in zip(fleets, results, strict=True) if len(misses) <= spare]

    def measure(self, fleet: Fleet, deadline: float) -> Trial | None:
        """A full trial however badly it goes, or as much of one as there is time for."""
        self.in_full, trial = True, None
        with suppress(OutOfTime):
            for trial, _ in self._rounds(fleet, deadline, strict=False):  # noqa: B007
                pass
        return trial

    def _examine(self, fleet: Fleet, deadline: float) -> Passed | None:
        if self.replayer.enforced:
            layout = self.replayer.layout(fleet, [LARGEST_FIRST])
            return layout and Passed(layout, None, True)
        for trial, is_failing in self._rounds(fleet, deadline, strict=True):  # noqa: B007
            if is_failing:
                return None
        layout = self.replayer.layout(fleet, range(LARGEST_FIRST if self._excused else AS_GIVEN, 20))
        # Of many fleets on the edge, one passes by luck: a second trial is skipped only where it is too dear.
        is_final = self.in_full or (self.orders < ORDERS and self._most_cases == 1)
        return layout and Passed(layout, trial, is_final)

    def _rounds(self, fleet: Fleet, deadline: float, strict: bool) -> Iterator[tuple[Trial, bool]]:
        """The trial so far, after ever larger rounds of fresh orders, and whether the fleet is failing it."""
        cases = len(self.replayer.cases(fleet))
        taken = min(cases, self._most_cases if self.in_full else 1)
        done = missed = 0
        while done < self.orders:
            share = min(2 + done // 4, 10, -(-(self.orders - done) // self._width))
            first, count = self._rng.randrange(2**40), min(share * self._width, self.orders - done)
            spare = _tolerated(done + count, taken) - missed if strict else count
            chunks = [range(first + n, first + min(n + share, count)) for n in range(0, count, share)]
            results = self._run([Task(fleet, chunk, taken, spare, strict) for chunk in chunks], deadline)
            self._remember(misses := [miss for result in results for miss in result])
            done, missed = done + count, missed + len(misses)
            trial = Trial(
                orders=done,
                fitted=done - missed,
                survive=self.replayer.survive,
                cases=cases,
                cases_per_order=taken,
                excused=self._excused,
            )
            yield trial, len(misses) > spare or any(miss.recurs for miss in misses)

    @cached_property
    def _excused(self) -> list[str]:
        return sorted({pod.workload for pod in self.replayer.excused_pods})

    def _remember(self, misses: Sequence[Miss]) -> None:
        for miss in misses:
            self.left.append(self.replayer.pods[miss.pod])
            self._hard = list(dict.fromkeys([miss.order, *self._hard]))[:_HARD_ORDERS]

    def _run(self, tasks: Sequence[Task], deadline: float) -> list[list[Miss]]:
        _check_time(deadline)
        return self._pool.map(_misses, tasks, 1) if self._pool else list(map(self.replayer.misses, tasks))


def _check_time(deadline: float) -> None:
    if time.monotonic() > deadline:
        raise OutOfTime


def _tolerated(orders: int, cases: int) -> int:
    """Two misses in a hundred leave little chance that a fleet is in truth below 95%; nor do three where each
    order has several cases to miss."""
    return (orders + 20) // (50 if cases == 1 else 40)


def _start_worker(replayer: Replayer) -> None:
    global _replayer
    _replayer = replayer
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _misses(task: Task) -> list[Miss]:
    return _replayer.misses(task)

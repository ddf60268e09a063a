"""Shares a number of cores between tasks, each in proportion to its weight."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from planner.packing.board import Board, Task

# A waiting task is asked again after this long even without news, as it may wait for compiled code.
PATIENCE = 0.1
REWARD, MOST_SAVED = 0.03, 0.3


@dataclass
class Job:
    task: Task
    weight: float = 1.0
    spent: float = 0.0  # seconds over weight; starting above zero lets the others go first
    seen: int = -1  # the board's version, if it is waiting for the next
    asked: float = 0.0


class Crew:
    """The solvers and the compiled loops release the interpreter's lock, so threads do run side by side."""

    def __init__(self, board: Board, jobs: list[Job], cores: int) -> None:
        self._board, self._idle = board, list(jobs)
        self._unfinished = len(jobs)
        self._free_cores = cores
        self._pace = 0.0  # the most that a job had spent when its turn came
        self._failure: BaseException | None = None
        self._threads = [threading.Thread(target=self._work) for _ in range(min(cores, len(jobs)))]

    @property
    def finished(self) -> bool:
        return self._unfinished == 0 or self._failure is not None or self._board.stopped

    @contextmanager
    def working(self, grace: float) -> Iterator[None]:
        """Run the jobs during the block, and give them `grace` seconds to stop after it."""
        try:
            for thread in self._threads:
                thread.start()
            yield
        finally:
            # A solver that is slow to stop ends in the background.
            until = time.monotonic() + grace
            self._board.stop()
            for thread in self._threads:
                while thread.is_alive() and time.monotonic() < until:
                    thread.join(0.01)
                    self._board.stop()  # a solver that was just starting may have missed the first call
        if self._failure:
            raise self._failure

    @contextmanager
    def core(self) -> Iterator[None]:
        """Borrow a core for the calling thread. The slice that is running on it may still finish."""
        with self._board.news:
            self._free_cores -= 1
        try:
            yield
        finally:
            with self._board.news:
                self._free_cores += 1
                self._board.news.notify_all()

    def _work(self) -> None:
        while job := self._next_job():
            version, leader, began = self._board.version, self._board.leader, time.monotonic()
            waiting = None
            try:
                waiting = next(job.task, None)
            except BaseException as failure:
                self._failure = failure
            with self._board.news:
                self._free_cores += 1
                if waiting is None:
                    self._unfinished -= 1
                    self._board.news.notify_all()
                    continue
                job.asked, job.seen = time.monotonic(), version if waiting else -1
                self._charge(job, job.asked - began, waiting, self._board.leader is not leader)
                self._idle.append(job)

    def _charge(self, job: Job, seconds: float, waiting: bool, gained: bool) -> None:
        """A slice that gained earns a little extra time, but no job saves up much by waiting."""
        if not waiting:
            self._pace = max(self._pace, job.spent)
        job.spent = max(job.spent + seconds / job.weight - REWARD * gained, self._pace - MOST_SAVED)

    def _next_job(self) -> Job | None:
        board = self._board
        with board.news:
            while not self.finished:
                overdue = time.monotonic() - PATIENCE
                ready = [job for job in self._idle if job.seen != board.version or job.asked < overdue]
                if ready and self._free_cores > 0:
                    job = min(ready, key=lambda job: job.spent)
                    self._idle = [other for other in self._idle if other is not job]
                    self._free_cores -= 1
                    return job
                board.news.wait(PATIENCE)
        return None

"""Worker processes, each with one scenario at a time, so that one which dies takes nothing else with it.

They are plain subprocesses. Forking is unsafe once a solver has started threads, and the other ways of
`multiprocessing` run the caller's script again.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import weakref
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import IO, Any, NamedTuple, cast

from planner.batch.jobs import Failed, Outcome
from planner.version import __version__

_THREAD_POOLS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")

_Process = subprocess.Popen[bytes]


class Task(NamedTuple):
    scenario: bytes
    most_seconds: float  # after which it counts as hung


class Crew:
    """Has as many workers as threads call `run` at once. They end when it is dismissed or collected."""

    def __init__(self, library: bytes, version: str = __version__) -> None:
        self._library, self._version = library, version
        self._idle: SimpleQueue[_Process] = SimpleQueue()
        self._all: list[_Process] = []
        self.dismiss = weakref.finalize(self, _end, self._all)

    def __reduce__(self) -> tuple[Any, ...]:
        """On another machine it starts workers of its own."""
        return Crew, (self._library, self._version)

    def run(self, task: Task) -> Outcome:
        if self._version != __version__:
            return Failed(f"its worker has packplan {__version__}; install {self._version} there")
        try:
            worker, messages = self._idle.get_nowait(), [task.scenario]
        except Empty:
            worker, messages = self._start(), [self._library, task.scenario]
        started, watchdog = time.monotonic(), threading.Timer(task.most_seconds, worker.kill)
        watchdog.daemon = True
        watchdog.start()
        try:
            outcome = _ask(worker, messages)
        except (OSError, ValueError, EOFError, pickle.UnpicklingError):
            _end([worker])
            if time.monotonic() - started >= task.most_seconds:
                return Failed(f"stopped after {task.most_seconds:,.0f} s, far past its time limit")
            return Failed(f"its worker died: {_cause(worker.returncode)}")
        finally:
            watchdog.cancel()
        self._idle.put(worker)
        return outcome

    def _start(self) -> _Process:
        environment = os.environ | dict.fromkeys(_THREAD_POOLS, "1")
        worker = subprocess.Popen(
            [sys.executable, "-P", "-m", "planner.batch.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            start_new_session=True,  # Ctrl-C would make a search end early, and pass for a result
        )
        self._all.append(worker)
        return worker


def _ask(worker: _Process, messages: list[bytes]) -> Outcome:
    requests, replies = cast(IO[bytes], worker.stdin), cast(IO[bytes], worker.stdout)
    for message in messages:
        pickle.dump(message, requests)
    requests.flush()
    return cast(Outcome, pickle.load(replies))


def _end(workers: list[_Process]) -> None:
    for worker in workers:
        worker.kill()
    for worker in workers:
        with suppress(OSError), worker:  # closes the pipes, and waits
            pass


def _cause(status: int) -> str:
    if status >= 0:
        return f"exit status {status}"
    hint = ", as when memory runs out; try fewer --jobs" if -status == signal.SIGKILL else ""
    return f"{signal.Signals(-status).name}{hint}"

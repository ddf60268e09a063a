"""Where scenarios run: on this machine's cores, or on a Dask cluster. Both yield outcomes as they end."""

import pickle
import threading
import time
import warnings
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from queue import Empty, SimpleQueue
from typing import Any

from planner.batch.crew import Crew, Task
from planner.batch.jobs import Failed, Outcome
from planner.batch.scenarios import Scenario
from planner.cluster import InputError
from planner.cluster.extras import import_extra

Outcomes = Generator[tuple[Scenario, Outcome], None, None]
_CONNECT_SECONDS = 10
# Long enough for an adaptive cluster to start a machine.
_WAIT_FOR_WORKER_SECONDS = 300
# On top of a multiple of the time limit: for loading a large cluster, and compiling on a first run.
_GRACE_SECONDS = 600


def _task(scenario: Scenario) -> Task:
    _, time_limit = scenario.options.get("time_limit", ("", 0))
    return Task(pickle.dumps(scenario), min(3 * time_limit + _GRACE_SECONDS, threading.TIMEOUT_MAX))


def run_locally(crew: Crew, scenarios: Sequence[Scenario], jobs: int) -> Outcomes:
    threads = ThreadPoolExecutor(jobs)
    try:
        running = {threads.submit(crew.run, _task(each)): each for each in scenarios}
        for future in as_completed(running):
            yield running.pop(future), future.result()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        crew.dismiss()


def run_on_dask(crew: Crew, scenarios: Sequence[Scenario], address: str) -> Outcomes:
    distributed = import_extra("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"--dask {address}: no Dask scheduler answers: {error}") from None
    with client:
        with warnings.catch_warnings():
            # Dask advises scattering large inputs, but what is scattered is lost with its worker.
            warnings.filterwarnings("ignore", "Sending large graph")
            shared = client.submit(pickle.loads, pickle.dumps(crew), pure=False)
        futures = client.map(_run, [_task(each) for each in scenarios], crew=shared, pure=False)
        running = dict(zip(futures, scenarios, strict=True))
        del futures  # so that each result is freed once it is stored
        yield from _collect(client, running)


def _run(task: Task, crew: Crew) -> Outcome:
    return crew.run(task)


def _collect(client: Any, running: dict[Any, Scenario]) -> Outcomes:
    ended: SimpleQueue[Any] = SimpleQueue()
    for future in running:
        future.add_done_callback(ended.put)
    staffed = time.monotonic()
    while running:
        try:
            future = ended.get(timeout=5)
        except Empty:
            if client.status == "running" and client.nthreads():
                staffed = time.monotonic()
            elif time.monotonic() - staffed > _WAIT_FOR_WORKER_SECONDS:
                yield from ((each, Failed("the Dask cluster has no worker")) for each in running.values())
                return
            continue
        staffed = time.monotonic()
        try:
            outcome = future.result(timeout=_WAIT_FOR_WORKER_SECONDS)
        except Exception as error:
            outcome = Failed(f"Dask could not run it: {type(error).__name__}: {error}")
        yield running.pop(future), outcome

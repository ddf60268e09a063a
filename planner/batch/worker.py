"""A worker process. It reads the library and then scenarios from its parent, and writes back each outcome."""

import gc
import os
import pickle
import sys
import threading
from contextlib import suppress
from queue import SimpleQueue
from typing import Any


def _listen(inbox: SimpleQueue[Any]) -> None:
    """Ends the process as soon as its parent is gone, even in the middle of a search."""
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            inbox.put(pickle.load(sys.stdin.buffer))
    os._exit(0)


def main() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a solver prints must not pass for a reply
    gc.set_threshold(200_000, 50, 1000)  # as on the command line
    inbox: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=(inbox,), daemon=True).start()

    from planner.batch.jobs import run
    from planner.batch.staging import Stage

    stage = Stage(pickle.loads(inbox.get()))
    while True:
        outcome = run(stage, pickle.loads(inbox.get()))
        try:
            pickle.dump(outcome, replies)
            replies.flush()
        except BrokenPipeError:
            os._exit(0)


if __name__ == "__main__":
    main()

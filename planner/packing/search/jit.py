"""Runs the inner loops as plain Python until Numba's compiled code is at hand.

Compiling takes seconds, cannot be interrupted and would hold the interpreter's lock, so a process of its own
fills Numba's cache, once for each version of the code. Nobody waits for it.
"""

from __future__ import annotations

import hashlib
import inspect
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

# The loops allocate nothing, so they can do without reference counts, which would cost more than their work.
OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
# Loading compiled code takes a moment too, which the smallest problems are spared.
INTERPRETED_SECONDS = 0.04
# A compiler that has not finished by then is taken to have died.
COMPILING_SECONDS = 60
# Steps of work in a slice of some milliseconds.
INTERPRETED_SLICE, COMPILED_SLICE = 5_000, 4_000_000

_helpers: list[tuple[Callable[..., Any], bool]] = []
_kernels: list[Callable[..., int]] = []


def helper(function: Function) -> Function:
    """Marks a function that kernels call."""
    _helpers.append((function, False))
    return function


def inlined(function: Function) -> Function:
    """Marks a helper that does less work than passing its arguments would be."""
    _helpers.append((function, True))
    return function


def kernel(function: Function) -> Function:
    """Marks a function that `run` can call. Its last argument is about how many steps it may take."""
    _kernels.append(function)
    return function


class _Runner:
    def __init__(self) -> None:
        self.compiled: dict[Callable[..., int], Callable[..., int]] = {}
        self._interpreted = 0.0
        self._compiler: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()

    def __call__(self, function: Callable[..., int], *arguments: Any, effort: int = COMPILED_SLICE) -> int:
        if self.compiled or (self._interpreted > INTERPRETED_SECONDS and self.load()):
            return self.compiled[function](*arguments, min(effort, COMPILED_SLICE))
        began = time.monotonic()
        result = function(*arguments, min(effort, INTERPRETED_SLICE))
        self._interpreted += time.monotonic() - began
        return int(result)

    def load(self) -> bool:
        """Whether compiled code is ready; if not, it is on its way."""
        with self._lock:
            if self.compiled:
                return True
            if not _stamp().exists():
                if self._compiler is None and _claim_compiling():
                    self._compiler = _start_compiler()
                if self._compiler is None or self._compiler.poll() is None:
                    return False
            self.compiled = _dispatchers()
            return True


run = _Runner()


@cache
def _dispatchers() -> dict[Callable[..., int], Any]:
    import numba
    from numba.extending import register_jitable

    for function, inline in _helpers:
        register_jitable(forceinline=inline, **OPTIONS)(function)
    for function in _kernels:  # names its cache files; Numba itself misses changes to helpers in other files
        function.__qualname__ += f"_{_version()}"
    compile_ = numba.njit(cache=True, nogil=True, **OPTIONS)
    try:
        return {function: compile_(function) for function in _kernels}
    except RuntimeError:  # neither the package's folder nor the home folder can be written
        numba.config.CACHE_DIR = _scratch().name  # type: ignore[attr-defined]
        return {function: compile_(function) for function in _kernels}


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="packplan-", ignore_cleanup_errors=True)


@cache
def _version() -> str:
    import numba

    functions = _kernels + [function for function, _ in _helpers]
    files = [Path(name).stat() for name in sorted(set(map(inspect.getfile, functions)))]
    facts = [numba.__version__, sys.version, *((file.st_mtime, file.st_size) for file in files)]
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:12]


def _stamp() -> Path:
    """A file whose presence says that the cache is full."""
    return Path(_dispatchers()[_kernels[0]].stats.cache_path) / f"compiled-{_version()}"


def _claim_compiling() -> bool:
    """False while another process, such as a batch's other worker, is likely to be at it."""
    claim = _stamp().with_suffix(".claim")
    try:
        claim.touch(exist_ok=False)
    except FileExistsError:
        if time.time() - claim.stat().st_mtime < COMPILING_SECONDS:
            return False
        claim.touch()
    return True


def _start_compiler() -> subprocess.Popen[bytes]:
    import numba

    script = (
        f"import sys, numba; sys.path[:] = {sys.path!r}; "
        f"numba.config.CACHE_DIR = {numba.config.CACHE_DIR!r}; "  # type: ignore[attr-defined]
        "from planner.packing.search.jit import compile_all; compile_all()"
    )
    quiet = subprocess.DEVNULL
    return subprocess.Popen(
        [sys.executable, "-I", "-c", script], stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True
    )


def compile_all() -> None:
    """Fill the cache if need be, and load it."""
    import numba

    from planner.packing.search.samples import sample_arguments

    for function, dispatcher in _dispatchers().items():
        dispatcher.compile(tuple(map(numba.typeof, sample_arguments(function))))
    _stamp().touch()
    run.load()

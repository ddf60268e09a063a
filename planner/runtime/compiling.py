"""Compiles inner loops with Numba, once for each version of their source.

Decorators only mark functions, so importing them costs nothing and they still run as plain Python. Numba is
imported when `compiled` is first called.
"""

import hashlib
import inspect
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {
    # The loops allocate nothing. Counting references to their arrays would cost more than their work.
    "_nrt": False,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    # These spare `min` and `max` their tests for NaN, and change no result.
    "fastmath": {"nnan", "ninf", "nsz"},
}

_lock = threading.Lock()
_unregistered: list[tuple[Callable[..., Any], bool]] = []
_unregistered_methods: list[tuple[type, str]] = []
_spliced: list[Callable[..., Any]] = []
_compiled: dict[Callable[..., Any], Any] = {}
_seconds_compiling = 0.0


def helper(function: Function) -> Function:
    """Mark a function that compiled code calls."""
    _unregistered.append((function, False))
    return function


def inlined(function: Function) -> Function:
    """Mark a helper that does less work than passing its arguments would be."""
    _unregistered.append((function, True))
    return function


def spliced(function: Function) -> Function:
    """Mark a helper that is copied into its caller, which must be spliced too or the compiled function.

    Numba optimises a function again with each of its callers, so every level above a large one costs seconds.
    """
    _spliced.append(function)
    return function


def expose_methods(named_tuple: type, names: Sequence[str]) -> None:
    """Let compiled code call these methods of a NamedTuple class."""
    _unregistered_methods.extend((named_tuple, name) for name in names)


def seconds_compiling() -> float:
    """Return the time that this process has spent compiling, which no time limit counts."""
    return _seconds_compiling


def compiled(function: Function, example_arguments: Sequence[object], packages: Sequence[str]) -> Function:
    """Return `function` compiled for arguments like these. It runs without the interpreter's lock.

    `packages` are those that hold its helpers; a change to any of their files compiles it again.
    """
    with _lock:
        if function not in _compiled:
            _register_helpers()
            _compiled[function] = _compile(function, tuple(example_arguments), _source_digest(packages))
    result: Function = _compiled[function]
    return result


def _register_helpers() -> None:
    from numba.extending import register_jitable

    while _unregistered:
        function, inline = _unregistered.pop()
        register_jitable(forceinline=inline, **_OPTIONS)(function)
    while _unregistered_methods:
        _register_method(*_unregistered_methods.pop())


def _register_method(named_tuple: type, name: str) -> None:
    from numba import types
    from numba.extending import overload_method

    method = getattr(named_tuple, name)

    def implementation(self: Any, *_: Any) -> Any:
        return method if self.instance_class is named_tuple else None

    implementation.__signature__ = inspect.signature(method)  # type: ignore[attr-defined]
    options: dict[str, Any] = {"jit_options": {"forceinline": True, **_OPTIONS}, "strict": False}
    overload_method(types.NamedTuple, name, **options)(implementation)


def _source_digest(packages: Sequence[str]) -> str:
    digest = hashlib.sha256()
    for package in packages:
        for path in sorted(Path(sys.modules[package].__path__[0]).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def _with_spliced_helpers(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return a copy of `function` that sees its spliced helpers as functions for Numba to copy in."""
    import numba

    scope = dict(function.__globals__)
    for name in function.__code__.co_names:
        if any(scope.get(name) is each for each in _spliced):
            scope[name] = numba.njit(inline="always")(_with_spliced_helpers(scope[name]))
    return FunctionType(function.__code__, scope)


def _compile(function: Callable[..., Any], arguments: tuple[object, ...], source_digest: str) -> Any:
    import numba
    from numba.core import event

    global _seconds_compiling

    # Numba's cache notices a change to the function's own file, but not to its helpers' files. It names its
    # entries after the function, so the name gets their digest.
    versioned = _with_spliced_helpers(function)
    versioned.__qualname__ = f"{function.__name__}_{source_digest}"

    class Announcer(event.Listener):
        announced = False

        def on_start(self, _: object) -> None:
            if not self.announced:
                self.announced = True
                print("note: Compiling for this machine, once; the time limit waits", file=sys.stderr)

        def on_end(self, _: object) -> None:
            pass

    signature = tuple(map(numba.typeof, arguments))
    started, announcer = time.monotonic(), Announcer()
    with event.install_listener("numba:compile", announcer):
        dispatcher = _load_or_compile(versioned, signature)
    if announcer.announced:
        _seconds_compiling += time.monotonic() - started
    return dispatcher


def _load_or_compile(function: Callable[..., Any], signature: tuple[Any, ...]) -> Any:
    import numba

    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # Neither the package's folder nor the user's cache folder can be written.
        dispatcher.enable_caching()
    try:
        dispatcher.compile(signature)
    except numba.NumbaError:
        raise
    except Exception:  # A damaged cache file can make unpickling raise any error, and a full disk an OSError.
        try:
            dispatcher.recompile()  # This empties the cache.
            dispatcher.compile(signature)
        except OSError:
            dispatcher = numba.njit(signature, nogil=True, **_OPTIONS)(function)
    return dispatcher

"""Makes `fork` wait for the imports that other threads have started on our behalf.

Much is imported at first use, by us and by the libraries that we call. A child that is forked meanwhile
inherits a half-made module, whose lock no thread will ever release.
"""

from __future__ import annotations

import _imp

# Python runs the fork hooks that were registered last first. That of `logging` takes a lock which many
# imports need, so it must be registered before ours.
import logging  # noqa: F401
import sys
import time
from _thread import get_ident
from contextlib import suppress
from types import FrameType

from parquet_vec.system.platform import at_fork

# pandas, Polars and fsspec import this module, which cannot be left to them. If it is imported while a fork
# waits, its fork hook releases a lock that it never took. Once the main thread has ended, its import raises.
with suppress(RuntimeError):
    import concurrent.futures.thread  # noqa: F401

_MOST_SECONDS = 30  # the import may itself be waiting for the thread that forks
_holders: set[int] = set()
"""The threads that hold the interpreter's import lock for a fork."""


def modules_on_stack(frame: FrameType | None) -> list[str]:
    """Return the names of the modules whose code a thread is running, the outermost first."""
    names = []
    while frame is not None:
        names.append(str(frame.f_globals.get("__name__")))
        frame = frame.f_back
    return names[::-1]


def _calls_of_other_threads() -> list[list[str]]:
    """Return, for each other thread that is inside this package, the modules on its stack from ours on."""
    calls = []
    for thread, frame in sys._current_frames().items():
        names = modules_on_stack(frame)
        ours = [depth for depth, name in enumerate(names) if name.partition(".")[0] == "parquet_vec"]
        if ours and thread != get_ident():
            calls.append(names[ours[0] :])
    return calls


def _await_imports() -> None:
    """Wait until no other thread is importing on our behalf, and keep them from starting another import."""
    deadline = time.monotonic() + _MOST_SECONDS
    while _calls_of_other_threads() and time.monotonic() < deadline:
        _imp.acquire_lock()
        _holders.add(get_ident())
        if not any("importlib._bootstrap" in call for call in _calls_of_other_threads()):
            return
        _allow_imports()
        time.sleep(0.001)


def _allow_imports() -> None:
    if get_ident() in _holders:
        _holders.remove(get_ident())
        _imp.release_lock()


def guard_imports() -> None:
    """Register the hooks. The package calls this once, as it is imported."""
    at_fork(before=_await_imports, after_in_parent=_allow_imports, after_in_child=_allow_imports)

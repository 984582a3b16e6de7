"""Says once, to someone who is watching, why a read that compiles is slow."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter

_QUIET_SECONDS = 1.5
_seconds_spent = 0.0
_has_been_said = False


@contextmanager
def announcing_slow_compiles() -> Iterator[None]:
    """Count the time spent inside, and print the notice on entry if earlier compiles took long enough."""
    global _seconds_spent, _has_been_said
    if _seconds_spent >= _QUIET_SECONDS and not _has_been_said:
        _has_been_said = True
        if sys.stderr and (sys.stderr.isatty() or "ipykernel" in sys.modules):
            print("parquet_vec: compiling kernels for this machine; later runs load them", file=sys.stderr)
    started = perf_counter()
    yield
    _seconds_spent += perf_counter() - started

"""CPython's own locks, which work without the GIL, on every platform, and sleep while they wait."""

from __future__ import annotations

from typing import Any

from parquet_vec.kernels.runtime.calls import INT, VOID
from parquet_vec.kernels.runtime.jit import primitive
from parquet_vec.kernels.runtime.memory import WORD, call

FOR_EVER = -1


@primitive("int")
def new_lock(builder: Any) -> Any:
    """Return the address of a lock that nobody holds, or zero if there is no memory for one."""
    return call(builder, "PyThread_allocate_lock", WORD)


@primitive("int")
def acquire(builder: Any, lock: Any, microseconds: Any) -> Any:
    """Wait for a lock for up to `microseconds`, or `FOR_EVER`. Return 1 if it is now held, or else 0."""
    return builder.zext(call(builder, "PyThread_acquire_lock_timed", INT, lock, microseconds, INT(0)), WORD)


@primitive("None")
def release(builder: Any, lock: Any) -> None:
    """Release a lock, which any thread may have acquired."""
    call(builder, "PyThread_release_lock", VOID, lock)

"""Allocates large arrays from the memory that earlier arrays have left.

The system takes longer to hand over fresh memory than a page takes to decode, and `malloc` gives large
allocations back to it at once. So each large array here has a region of mapped memory, which waits in the
pool for a while after the array is freed. The system may take the pages of a large idle region whenever it
needs them.

A region may come back on any thread, in the middle of anything, so each step here is one atomic operation. No
Python code runs when a region comes back, since that could swallow Ctrl-C. The pool's limits are therefore
applied when regions are lent: only those lent last may come back, and the others are freed with their arrays.
"""

from __future__ import annotations

import mmap
import weakref
from collections.abc import Callable
from functools import cache, partial
from time import monotonic

import numpy as np

from parquet_vec.system.finalizers import weak_callback
from parquet_vec.system.platform import private_memory
from parquet_vec.system.resources import USABLE_MEMORY

SMALLEST_POOLED = 128 << 10
_HUGE_PAGE = 2 << 20
_SMALLEST_HUGE = 4 << 20  # regions from this size on ask the system for huge pages
_MOST_IDLE_BYTES = min(1 << 30, USABLE_MEMORY // 4)
_MOST_IDLE_REGIONS = 384
_FORGOTTEN_AT_ONCE = 32  # so that a full pool need not list its members for every new region
_IDLE_SECONDS = 5.0
_BYTE = np.dtype(np.uint8)

_members: dict[mmap.mmap, weakref.ref[np.ndarray]] = {}
"""The regions that are idle or may become so, in the order lent.

Each has a weak reference to its array, whose callback brings the region back.
"""
_idle: dict[mmap.mmap, float] = {}
"""The time at which each idle region came back, oldest first."""
_spare_bytes = 0
"""How many more bytes may join `_members` before its total must be added up again."""
_clock = iter(monotonic, None)


def empty(size: int) -> np.ndarray:
    """Return an array of uninitialised bytes."""
    if size < SMALLEST_POOLED:
        return np.empty(size, _BYTE)
    region = _reused_region(size) or _new_region(size)
    array = np.frombuffer(region, _BYTE, size)  # every view of it keeps it alive
    if len(region) <= _MOST_IDLE_BYTES:
        _members[region] = weakref.ref(array, _taking_back(region))
    return array


def release_unused() -> None:
    """Return to the system, at once, the memory that freed results have left for later reads."""
    for region in list(_idle):
        _forget(region)


def release_idle(before: float) -> None:
    """Return to the system the regions that came back before a `monotonic` time."""
    for region, since in _idle.copy().items():
        if since >= before:
            break
        _forget(region)


def _reused_region(size: int) -> mmap.mmap | None:
    """Take an idle region that holds `size` bytes with little waste, if there is one."""
    most = _rounded(size + size // 4)
    for region in reversed(list(_idle)):  # the latest may still be in cache
        if size <= len(region) <= most and _idle.pop(region, None) is not None:
            _members.pop(region, None)
            return region
    return None


def _rounded(size: int) -> int:
    """Return the size of the region for an array.

    A stream's arrays vary in size, so regions come in few sizes to be reusable. The untouched pages past an
    array cost nothing.
    """
    step = _HUGE_PAGE if size >= _SMALLEST_HUGE else min(1 << (size - 1).bit_length(), _HUGE_PAGE // 2)
    return -(-size // step) * step


def _new_region(size: int) -> mmap.mmap:
    """Map a new region. If the system refuses, free the idle regions and try once more."""
    length = _rounded(size)
    _make_room(length)
    for _ in range(2):
        try:
            region = private_memory(length)
        except (OSError, OverflowError):
            release_unused()
        else:
            if length >= _SMALLEST_HUGE and _takes_advice("MADV_HUGEPAGE"):
                region.madvise(mmap.MADV_HUGEPAGE)
            return region
    raise MemoryError


def _taking_back(region: mmap.mmap) -> Callable[[object], object]:
    """Return the callback that makes a region idle once its array is freed."""
    # This does `_idle[region] = monotonic()` without running any Python code.
    make_idle = partial(_idle.update, zip([region], _clock, strict=False))
    if len(region) >= _SMALLEST_HUGE and _takes_advice("MADV_FREE"):
        return weak_callback(partial(region.madvise, mmap.MADV_FREE), make_idle)
    return weak_callback(make_idle)


@cache
def _takes_advice(advice: str) -> bool:
    """Return whether this system has, and accepts, a kind of `madvise`."""
    try:
        private_memory(mmap.PAGESIZE).madvise(getattr(mmap, advice))
    except (AttributeError, OSError):
        return False
    return True


def _make_room(length: int) -> None:
    """Forget the regions that have waited too long, and the earliest ones that a new region displaces."""
    global _spare_bytes
    release_idle(monotonic() - _IDLE_SECONDS)
    if len(_members) >= _MOST_IDLE_REGIONS:
        kept = _MOST_IDLE_REGIONS - _FORGOTTEN_AT_ONCE
        for region in list(_members)[:-kept]:
            _forget(region)
    if length <= _spare_bytes:
        _spare_bytes -= length
    elif length <= _MOST_IDLE_BYTES:
        regions = list(_members)
        spare = _MOST_IDLE_BYTES - sum(map(len, regions), length)
        while spare < 0:
            spare += len(regions[0])
            _forget(regions.pop(0))
        _spare_bytes = spare


def _forget(region: mmap.mmap) -> None:
    _members.pop(region, None)  # first, so that it cannot come back afterwards
    _idle.pop(region, None)

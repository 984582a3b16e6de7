"""Decoding memory that shows misuse: poisoned, of exactly the size asked for, and next to a guard page."""

import ctypes
import mmap
import weakref
from collections import defaultdict
from contextlib import contextmanager

import numpy as np

from parquet_vec.decode.workspace import Workspace
from parquet_vec.kernels.runtime.memory import PADDING
from tests.support.thresholds import LARGEST_RESERVE

_NO_ACCESS = 0
_libc = ctypes.CDLL(None, use_errno=True)
_free_regions = defaultdict(list)
_in_use = {}


def _new_region(size):
    region = mmap.mmap(-1, size + 2 * mmap.PAGESIZE, mmap.MAP_PRIVATE)
    start = np.frombuffer(region, np.uint8).ctypes.data
    for guard in (start, start + mmap.PAGESIZE + size):
        if _libc.mprotect(ctypes.c_void_p(guard), ctypes.c_size_t(mmap.PAGESIZE), _NO_ACCESS):
            raise OSError(ctypes.get_errno(), "mprotect failed")
    return region


def _release(reference):
    _, room, region = _in_use.pop(id(reference))
    _free_regions[room].append(region)


def guarded_array(size, fill, at_end):
    """`size` bytes of `fill`. Touching the byte after them, or else the one before, ends the process."""
    room = max(1 << size.bit_length(), mmap.PAGESIZE)
    try:
        region = _free_regions[room].pop()
    except IndexError:
        region = _new_region(room)
    array = np.frombuffer(region, np.uint8, size, mmap.PAGESIZE + (room - size) * at_end)
    array.fill(fill)
    reference = weakref.ref(array, _release)
    _in_use[id(reference)] = reference, room, region
    return array


@contextmanager
def guarded_memory(poison, at_end, reserves=False):
    """Make every workspace hand out guarded arrays.

    Unless tasks may have `reserves`, each piece of their memory is allocated alone, and has its own guard.
    """
    originals = Workspace.allocate, Workspace.scratch

    def allocate(self, size, zeroed=False, in_result=True):
        originals[0](self, size, in_result=in_result)  # for its limits
        return guarded_array(int(size) + PADDING, 0 if zeroed else poison, at_end)

    def scratch(self, purpose, size):
        if len(self._scratch.get(purpose, ())) != size + PADDING:
            self._scratch[purpose] = self.allocate(size, in_result=False)
        return self._scratch[purpose]

    Workspace.allocate, Workspace.scratch = allocate, scratch
    try:
        with LARGEST_RESERVE.lowered_to(1 << 16 if reserves else 0):
            yield
    finally:
        Workspace.allocate, Workspace.scratch = originals

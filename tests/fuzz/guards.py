"""Decoding memory that shows misuse: poisoned, of exactly the size asked for, and next to a guard page."""

import ctypes
import mmap
import sys
import weakref
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from functools import cache

import numpy as np

from parquet_vec.decode.workspace import Workspace
from parquet_vec.kernels.runtime.memory import PADDING

# With these, a file of a few kilobytes takes the paths of a large one: threads, indexes and cut chunks.
# Kernels get them as arguments: one that a kernel named would be compiled in, and cached.
_SMALL_THRESHOLDS = {
    "SMALLEST_TASK": 256,
    "TABLE_TASK": 2048,
    "STREAM_TASK": 2048,
    "_LARGE_SPAN": 1024,
    "_MOST_WORK": 1024,
    "_MOST_STREAMED": 256,
    "_CUT_SPAN_MEMORY": 128,
    "_SMALLEST_PARTIAL_READ": 64,
    "_SMALLEST_PORTION": 96,
    "_PORTION_TO_PAGE": 0,
    "_MOST_SHARED_BYTES": 0,
    "_WAVE_BYTES": 600,
    "_SMALLEST_BLOCK": 900,
    "_MOST_BYTES_SIFTED": 2000,
    "_ENTRIES_PER_STEP": 16,
    "_ROWS_PER_STEP": 64,
    "_RESIDUAL_ROWS_PER_STEP": 64,
    "_SMALLEST_BUFFER_TO_GIVE_BACK": 0,
    "_SMALLEST_SHARED_ALLOCATION": 0,
    "_SMALLEST_SHARE_OF_ALLOCATION": 16,
}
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
def guarded_memory(poison, at_end):
    """Make every workspace hand out guarded arrays."""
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
        yield
    finally:
        Workspace.allocate, Workspace.scratch = originals


@cache
def _modules_with(name):
    modules = [m for key, m in sys.modules.items() if key.startswith("parquet_vec.") and name in vars(m)]
    assert modules, f"no module has the threshold {name}"
    assert not [m for m in modules if ".kernels." in m.__name__], f"kernels would compile {name} in"
    return modules


def small_thresholds():
    """A context in which small files are read as large ones are."""
    stack = ExitStack()
    for name, value in _SMALL_THRESHOLDS.items():
        for module in _modules_with(name):
            stack.callback(setattr, module, name, getattr(module, name))
            setattr(module, name, value)
    return stack

"""The checked mode, in which a kernel raises if it touches memory outside every buffer that it knows.

Set `PARQUET_VEC_CHECKED=1` before the package is imported. Kernels follow addresses from table to table, so a
buffer is known from when Python first passes it to any kernel, such as `address_of`, until it is freed. A
view stands for the whole array that it is a view of. `toolchain/checked_code.py` emits the checks.
"""

from __future__ import annotations

import mmap
import os
import sys
import weakref
from collections.abc import Callable
from functools import cache, partial
from itertools import count
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

IS_CHECKED = os.environ.get("PARQUET_VEC_CHECKED", "") not in ("", "0")
LINE_BITS = 4
LINES = 1 << 22
"""The size of a cache that names, for each *line* of 16 bytes, the buffer that was last found there.

Compiled code looks in the cache before it asks Python.
"""
_MOST_BUFFERS = 1 << 20
_LINES_AT_ONCE = 1 << 14


class KnownBuffers:
    """The bounds of the buffers that kernels may touch. Each step is atomic, since any thread may take it."""

    def __init__(self) -> None:
        self.bounds = np.zeros((_MOST_BUFFERS, 2), np.int64)
        """The start and end of each buffer, or zeros."""
        self.lines = np.zeros(LINES, np.int32)
        self._new_rows = count(1)
        self._free_rows: list[int] = []
        self._rows_in_use = 1
        self._watched: dict[int, weakref.ref[Any]] = {}
        self._held: dict[int, tuple[object, int]] = {}
        """Buffers that take no weak reference, such as `bytes`, with their rows. Both are by `id`."""
        self._most_held = 64

    def add(self, buffer: Any) -> None:
        """Make known the whole of the array or other object that owns a buffer's memory."""
        owner = _owner(buffer)
        if owner is None or id(owner) in self._watched or id(owner) in self._held:
            return
        array = owner if isinstance(owner, np.ndarray) else np.frombuffer(owner, np.uint8)
        row = self.add_bounds(*byte_bounds(array))
        del array
        try:
            self._watched[id(owner)] = weakref.ref(owner, partial(self._forget, id(owner), row))
        except TypeError:
            self._held[id(owner)] = owner, row
            if len(self._held) > self._most_held:
                self._forget_unused()

    def add_bounds(self, start: int, end: int) -> int:
        """Make the memory between two addresses known, and return its row of `bounds`."""
        try:
            row = self._free_rows.pop()
        except IndexError:
            row = next(self._new_rows)
            self._rows_in_use = max(self._rows_in_use, row + 1)
        self.bounds[row] = start, end
        self._remember(row, start)
        return row

    def _forget(self, key: int, row: int, _: object = None) -> None:
        self.bounds[row] = 0
        self._watched.pop(key, None)
        self._free_rows.append(row)

    def _forget_unused(self) -> None:
        for key in list(self._held):
            entry = self._held.get(key)
            # The entry and the argument are two references.
            if entry and sys.getrefcount(entry[0]) <= 2 and self._held.pop(key, None):
                self._forget(0, entry[1])
        self._most_held = 2 * len(self._held) + 64

    def _remember(self, row: int, address: int) -> None:
        """Make the cache name a buffer's row for its lines, from `address` on."""
        first = address >> LINE_BITS
        lines = min((self.bounds.item(row, 1) >> LINE_BITS) - first + 1, _LINES_AT_ONCE)
        self.lines[first % LINES : first % LINES + lines] = row

    def find(self, address: int, size: int) -> bool:
        """Return True if some bytes all lie in one known buffer."""
        starts, ends = self.bounds[: self._rows_in_use].T
        rows = np.flatnonzero((starts <= address) & (address <= ends - size))
        if len(rows):
            self._remember(rows.item(0), address)
        return bool(len(rows))


def _owner(buffer: Any) -> Any:
    """Return the outermost array or other buffer that a view is of, or None for one made from an address."""
    while True:
        base = buffer.obj if isinstance(buffer, memoryview) else getattr(buffer, "base", None)
        if isinstance(base, np.ndarray | memoryview | bytes | bytearray):
            buffer = base
        elif base is None or isinstance(base, mmap.mmap):
            return buffer
        else:
            return None if type(base).__name__.startswith("c_ubyte_Array") else buffer


@cache
def known_buffers() -> KnownBuffers:
    """Return the process's only `KnownBuffers`."""
    return KnownBuffers()


def noting_buffers(entry_point: Callable[..., Any]) -> Callable[..., Any]:
    """Return a function that makes its buffers known, and then calls a kernel."""

    def call(*arguments: Any) -> Any:
        for argument in arguments:
            if not (argument is None or isinstance(argument, int | np.generic)):
                known_buffers().add(argument)
        return entry_point(*arguments)

    return call


def check_access(kernel: str, function: str, address: int, size: int) -> None:
    """Raise unless some bytes lie in a known buffer. Compiled code calls this if its own look-up fails."""
    if size < 0 or not known_buffers().find(address, size):
        raise IndexError(
            f"{_place(kernel, function)} touches {size} bytes at {address:#x}, outside every buffer"
        )


def refuse_row(kernel: str, function: str, row: int, size: int) -> None:
    """Raise the error for a row that a table does not have."""
    raise IndexError(f"{_place(kernel, function)} takes row {row} of a table of {size}")


def add_constant(kernel: str, function: str, address: int, size: int) -> None:
    """Make known a constant table that is compiled into a kernel."""
    if not known_buffers().find(address, size):
        known_buffers().add_bounds(address, address + size)


def _place(kernel: str, function: str) -> str:
    kernel = kernel.strip()
    return f"the kernel {kernel}" if kernel == function else f"the kernel {kernel}, in {function},"

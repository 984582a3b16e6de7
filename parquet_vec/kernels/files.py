"""Makes many calls to the file system in one. Python would let go of the GIL for each."""

from __future__ import annotations

from parquet_vec.kernels.runtime.calls import c_function
from parquet_vec.kernels.runtime.jit import Input, Output, blocking_kernel, helper
from parquet_vec.kernels.runtime.memory import Address, load_i64, load_u32, read_at
from parquet_vec.kernels.runtime.rows import Row

LARGEST_TAIL = 64 << 10
_SMALLEST_TAIL = 4 << 10
_FILE_TO_TAIL = 256
_FILE_TYPE_BITS, _REGULAR_FILE = 0o170000, 0o100000

_stat = c_function("int", "word", "word")
_open = c_function("int", "word", "int")
_fstat = c_function("int", "int", "word")
_close = c_function("int", "int")


class FileCalls(Row):
    """The system's C functions for files, and what it takes to use them."""

    stat: Address
    open: Address
    fstat: Address
    pread: Address
    close: Address
    open_flags: int
    mode_offset: int
    size_offset: int
    """Where `st_mode` and `st_size` lie in a `struct stat`."""


def tail_size(file_size: int, whole: int) -> int:
    """Return how much of a local file's end to read for its footer. A file of up to `whole` is all read."""
    if file_size <= whole:
        return file_size
    return min(max(file_size // _FILE_TO_TAIL, _SMALLEST_TAIL), LARGEST_TAIL, file_size)


_tail_size = helper(tail_size)


@blocking_kernel
def open_and_read_tail(
    calls: FileCalls, path: Input, whole: int, before: Output, tail: Output, after: Output
) -> int:
    """Open the regular file whose path is a C string, and read its last `tail_size` bytes into `tail`.

    `before` and `after` get its `struct stat` from either side of that read. Return the descriptor, or -1
    if any step fails.
    """
    # Merely opening a pipe or a device has effects.
    if _stat(calls.stat, path.start, before.start):
        return -1
    if load_u32(before.start + calls.mode_offset) & _FILE_TYPE_BITS != _REGULAR_FILE:
        return -1
    descriptor = _open(calls.open, path.start, calls.open_flags)
    if descriptor < 0:
        return -1
    if _fstat(calls.fstat, descriptor, before.start) == 0:
        file_size = load_i64(before.start + calls.size_offset)
        size = _tail_size(file_size, whole)
        fits = 0 <= size <= tail.end - tail.start
        is_read = fits and read_at(calls.pread, descriptor, tail.start, size, file_size - size) == size
        if is_read and _fstat(calls.fstat, descriptor, after.start) == 0:
            return descriptor
    _close(calls.close, descriptor)
    return -1


@blocking_kernel
def read_at_each(pread: int, descriptor: int, offsets: Input, size: int, target: Output) -> int:
    """Read `size` bytes from each of some int64 offsets, back to back. Return how many reads were whole."""
    count = offsets.end - offsets.start >> 3
    for index in range(count):
        offset = load_i64(offsets.start, index)
        if read_at(pread, descriptor, target.start + index * size, size, offset) != size:
            return index
    return count

"""Kernels that make several calls to the file system. Python would let go of the GIL for each call."""

from __future__ import annotations

from parquet_vec.kernels.runtime.calls import c_function
from parquet_vec.kernels.runtime.flow import stack_space
from parquet_vec.kernels.runtime.jit import Input, Output, blocking_kernel, helper
from parquet_vec.kernels.runtime.memory import Address, load_i64, load_u32, read_at
from parquet_vec.kernels.runtime.rows import Row

LARGEST_TAIL = 64 << 10
_SMALLEST_TAIL = 4 << 10
_FILE_TO_TAIL = 256
STATUS_BYTES = 144
"""The most that a `struct stat` takes on the systems where kernels ask for one."""
_SIZE_WORD, _FIRST_TIME_WORD, _TIME_WORDS = 6, 11, 4  # `st_size`, and then `st_mtim` and `st_ctim`
_FILE_TYPE_BITS, _REGULAR_FILE = 0o170000, 0o100000

_stat = c_function("int", "word", "word")
_open = c_function("int", "word", "int")
_fstat = c_function("int", "int", "word")
_close = c_function("int", "int")
_status_space = stack_space(STATUS_BYTES)


class FileCalls(Row):
    """The system's C functions for files, and what it takes to use them."""

    stat: Address
    open: Address
    fstat: Address
    pread: Address
    close: Address
    open_flags: int
    mode_offset: int
    """Where `st_mode` lies in a `struct stat`."""


def tail_size(file_size: int, whole: int) -> int:
    """Return how many of a local file's last bytes to read for its footer.

    A file of at most `whole` bytes is read entirely.
    """
    if file_size <= whole or file_size <= _SMALLEST_TAIL:
        return file_size
    share = file_size // _FILE_TO_TAIL
    if share <= _SMALLEST_TAIL:
        return _SMALLEST_TAIL
    return share if share < LARGEST_TAIL else LARGEST_TAIL


_tail_size = helper(tail_size)


@helper
def _is_unchanged(calls: FileCalls, descriptor: int, earlier: int) -> int:
    """Return whether an open file still has the size and the times of an earlier status."""
    status = _status_space()
    if _fstat(calls.fstat, descriptor, status):
        return 0
    difference = load_i64(status, _SIZE_WORD) ^ load_i64(earlier, _SIZE_WORD)
    for word in range(_FIRST_TIME_WORD, _FIRST_TIME_WORD + _TIME_WORDS):
        difference |= load_i64(status, word) ^ load_i64(earlier, word)
    return 0 if difference else 1


@blocking_kernel
def open_and_read_tail(calls: FileCalls, path: Input, whole: int, status: Output, tail: Output) -> int:
    """Open a regular file, and read its last `tail_size` bytes into `tail`.

    `path` is a C string, and `status` gets the file's `struct stat`. Return the open descriptor, or -1 if a
    step fails or the file changes meanwhile.
    """
    # Merely opening a pipe or a device has effects.
    if _stat(calls.stat, path.start, status.start):
        return -1
    if load_u32(status.start + calls.mode_offset) & _FILE_TYPE_BITS != _REGULAR_FILE:
        return -1
    descriptor = _open(calls.open, path.start, calls.open_flags)
    if descriptor < 0:
        return -1
    if _fstat(calls.fstat, descriptor, status.start) == 0:
        file_size = load_i64(status.start, _SIZE_WORD)
        size = _tail_size(file_size, whole)
        fits = 0 <= size <= tail.end - tail.start
        is_read = fits and read_at(calls.pread, descriptor, tail.start, size, file_size - size) == size
        if is_read and _is_unchanged(calls, descriptor, status.start):
            return descriptor
    _close(calls.close, descriptor)
    return -1


@blocking_kernel
def read_at_each(pread: int, descriptor: int, offsets: Input, size: int, target: Output) -> int:
    """Read `size` bytes at each of the int64 `offsets` of a file, and write them back to back in `target`.

    `pread` is the address of that C function. Stop at the first short read, and return how many were whole.
    """
    count = offsets.end - offsets.start >> 3
    for index in range(count):
        offset = load_i64(offsets.start, index)
        if read_at(pread, descriptor, target.start + index * size, size, offset) != size:
            return index
    return count

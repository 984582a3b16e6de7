"""Holds the calls that differ between Linux, macOS and Windows. The linter keeps such calls here.

Windows has no `pread`, `fork` or `sysconf`. There a read seeks under a lock, and kernels read no files
themselves.
"""

from __future__ import annotations

import ctypes
import errno
import mmap
import os
from _thread import allocate_lock
from collections.abc import Callable
from io import FileIO

READ_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0)
READS_BY_POSITION = hasattr(os, "preadv")
"""Whether the system has `pread`. Without it, a read briefly moves the descriptor's position."""
PREAD = ctypes.cast(ctypes.CDLL(None).pread, ctypes.c_void_p).value if READS_BY_POSITION else 0
"""The address of C's `pread`, for kernels."""
HAS_JUNCTIONS = os.name == "nt"
"""Whether a directory can lead elsewhere without being a symbolic link."""

_LARGEST_READ = 1 << 30  # macOS refuses one of 2 GiB
_PRIVATE = {"flags": mmap.MAP_PRIVATE} if hasattr(mmap, "MAP_PRIVATE") else {}
_seek_locks = [allocate_lock() for _ in range(64)]


def read_into(descriptor: int, target: memoryview, offset: int) -> int:
    """Read some of a file's bytes, from an offset on, into a buffer. Return how many were read."""
    if READS_BY_POSITION:
        return os.preadv(descriptor, [target[:_LARGEST_READ]], offset)
    with _seek_locks[descriptor % len(_seek_locks)], FileIO(descriptor, closefd=False) as file:
        position = file.tell()
        try:
            file.seek(offset)
            return file.readinto(target)
        finally:
            file.seek(position)


def read(descriptor: int, size: int, offset: int) -> bytes:
    """Return up to `size` of a file's bytes, from an offset on."""
    if READS_BY_POSITION:
        return os.pread(descriptor, min(size, _LARGEST_READ), offset)
    target = memoryview(bytearray(size))
    return bytes(target[: read_into(descriptor, target, offset)])


def private_memory(size: int) -> mmap.mmap:
    """Return fresh memory, which a forked child does not share with its parent."""
    return mmap.mmap(-1, size, **_PRIVATE)


def machine_memory() -> int:
    """Return the bytes of physical memory."""
    if hasattr(os, "sysconf"):
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    import psutil

    return psutil.virtual_memory().total


def allowed_cpus() -> int:
    """Return the number of CPUs that this process may be run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def at_fork(**callbacks: Callable[[], object]) -> None:
    """Call `os.register_at_fork`, on systems that have it."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(**callbacks)


def is_url(path: str) -> bool:
    """Return whether a path starts with a protocol. On Windows, `C://data` starts with a drive instead."""
    return "://" in path and not os.path.splitdrive(path)[0]


def absolute(path: str) -> str:
    """Return a local path that no longer depends on the working directory."""
    if os.path.sep != "/":
        return os.path.abspath(path)
    # `abspath` would remove `link/..`, which need not lead back to where it began.
    return path if path.startswith("/") else os.path.join(os.getcwd(), path)


def with_slashes(path: str) -> str:
    """Return a local path whose only separator is the slash. A path with a drive is also made absolute."""
    if os.path.splitdrive(path)[0]:
        final_slash = "/" if path.endswith(("/", os.path.sep)) else ""
        path = os.path.abspath(path) + final_slash
    return path.replace(os.path.sep, "/")


def is_absent(error: OSError) -> bool:
    """Return whether `stat` failed because the path does not exist. Windows calls a glob invalid instead."""
    return error.errno in (errno.ENOENT, errno.ENOTDIR, errno.EINVAL)

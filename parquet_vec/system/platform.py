"""The calls that differ between Linux, macOS and Windows."""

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
"""If not, a read moves the descriptor's position for a moment, so nothing else may use it meanwhile."""
PREAD = ctypes.cast(ctypes.CDLL(None).pread, ctypes.c_void_p).value if READS_BY_POSITION else 0
"""The address of C's `pread`, for kernels."""
HAS_JUNCTIONS = os.name == "nt"
"""Whether a directory can lead elsewhere without being a symbolic link."""

_LARGEST_READ = 1 << 30  # macOS refuses one of 2 GiB
_PRIVATE = {"flags": mmap.MAP_PRIVATE} if hasattr(mmap, "MAP_PRIVATE") else {}
_seek_locks = [allocate_lock() for _ in range(64)]


def read_into(descriptor: int, target: memoryview, offset: int) -> int:
    """Read some of a file's bytes, from an offset on, into a buffer. Return how many."""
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
    """Up to `size` of a file's bytes, from an offset on."""
    if READS_BY_POSITION:
        return os.pread(descriptor, min(size, _LARGEST_READ), offset)
    target = memoryview(bytearray(size))
    return bytes(target[: read_into(descriptor, target, offset)])


def private_memory(size: int) -> mmap.mmap:
    """Fresh pages, which a forked child does not share."""
    return mmap.mmap(-1, size, **_PRIVATE)


def machine_memory() -> int:
    """The bytes of physical memory."""
    if hasattr(os, "sysconf"):
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    import psutil

    return psutil.virtual_memory().total


def allowed_cpus() -> int:
    """The number of CPUs that this process may be run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def at_fork(**callbacks: Callable[[], object]) -> None:
    """As `os.register_at_fork`, where there is a `fork`."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(**callbacks)


def is_url(path: str) -> bool:
    """Whether a path starts with a protocol. On Windows, `C://data` starts with a drive."""
    return "://" in path and not os.path.splitdrive(path)[0]


def absolute(path: str) -> str:
    """A local path that no longer depends on the working directory."""
    if os.path.sep != "/":
        return os.path.abspath(path)
    return path if path.startswith("/") else os.path.join(os.getcwd(), path)  # `link/..` must stay


def with_slashes(path: str) -> str:
    """A local path in which slashes alone part the names. So `C:data` gets the drive's working directory."""
    if os.path.splitdrive(path)[0]:
        path = os.path.abspath(path) + "/" * path.endswith(("/", os.path.sep))
    return path.replace(os.path.sep, "/")


def is_absent(error: OSError) -> bool:
    """Whether `stat` failed for want of such a path. Windows calls a name with a wildcard invalid."""
    return error.errno in (errno.ENOENT, errno.ENOTDIR, errno.EINVAL)

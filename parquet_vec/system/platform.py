"""Holds the calls that differ between Linux, macOS and Windows. The linter keeps such calls here.

Windows has no `pread`, `fork` or `sysconf`. There a read seeks under a lock, and kernels read no files
themselves.
"""

from __future__ import annotations

import ctypes
import errno
import mmap
import os
import struct
import sys
import time
from _thread import allocate_lock
from collections.abc import Callable
from io import FileIO
from types import ModuleType
from typing import NamedTuple

READ_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0)
READS_BY_POSITION = hasattr(os, "preadv")
"""Whether the system has `pread`. Without it, a read briefly moves the descriptor's position."""


def _c_function(name: str) -> int:
    function = getattr(ctypes.CDLL(None), name, None) if READS_BY_POSITION else None
    return (function and ctypes.cast(function, ctypes.c_void_p).value) or 0


PREAD = _c_function("pread")
"""The address of C's `pread`, for kernels."""
CLOCK_GETTIME = _c_function("clock_gettime")
"""The address of C's `clock_gettime`, for kernels. The platforms that lack `pread` lack this too."""
_IS_64_BIT_LINUX = sys.platform == "linux" and sys.maxsize > 1 << 32
STATUS_MODE_OFFSET = {"x86_64": 24, "aarch64": 16}.get(os.uname().machine, 0) if _IS_64_BIT_LINUX else 0
"""Where `st_mode` lies in a `struct stat`, or zero on a system whose layout `parse_status` does not know."""
FSTAT = _c_function("fstat") if STATUS_MODE_OFFSET else 0
"""The address of C's `fstat`, for kernels. Before 2.33, glibc has no such symbol."""
STAT, OPEN, CLOSE = map(_c_function, ["stat", "open", "close"])
"""The addresses of further C functions, which a system with `FSTAT` has too."""
MONOTONIC_CLOCK = getattr(time, "CLOCK_MONOTONIC", 0)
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


class Status(NamedTuple):
    """The fields of `os.stat_result` that tell whether a file has changed."""

    st_ino: int
    st_size: int
    st_mtime_ns: int
    st_ctime_ns: int


def parse_status(raw: bytearray) -> Status:
    """Return the fields of a C `struct stat` that `FSTAT` has filled."""
    inode, size, modified, modified_ns, changed, changed_ns = struct.unpack_from("8xQ32xq32x4q", raw)
    return Status(inode, size, modified * 10**9 + modified_ns, changed * 10**9 + changed_ns)


def exported_function(module: ModuleType, name: str) -> int:
    """Return the address of a C function of an extension module or its libraries, or zero if it is hidden."""
    try:
        library = ctypes.CDLL(getattr(module, "__file__", None))  # a built-in module is part of the program
        return ctypes.cast(getattr(library, name), ctypes.c_void_p).value or 0
    except (AttributeError, OSError, TypeError):
        return 0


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

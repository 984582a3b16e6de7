"""Compiled kernels on disk. The wheel's folder and the cache hold the same kind of file.

A kernel is given by its full name, which is also the one symbol that its object code exports.

file   := stamp <the names of the source files, parted by spaces> newline <object code>
stamp  := <a digest of the kernel's name, the target, those sources, and the rest of the file>
"""

from __future__ import annotations

import os
from contextlib import suppress

from xxhash import xxh3_64_hexdigest, xxh3_128_digest

from parquet_vec.kernels.runtime.checks import IS_CHECKED
from parquet_vec.kernels.toolchain import sources
from parquet_vec.kernels.toolchain.processors import Target, jit_target, usable_shipped_target

SHIPPED_FOLDER = os.path.join(sources.FOLDER, "compiled")
"""An installed wheel has a folder in here for each of its targets."""
_STAMP_SIZE = 16


def _path(folder: str, kernel: str) -> str:
    return os.path.join(folder, kernel.removeprefix(f"{sources.PACKAGE}.") + ".kernel")


def _stamp(kernel: str, target: Target, contents: bytes) -> bytes:
    files = contents.partition(b"\n")[0].decode("latin-1").split()
    identity = " ".join([kernel, *target, *["checked"] * IS_CHECKED]).encode()
    return xxh3_128_digest(identity + sources.digest(files) + contents)


def read(folder: str, kernel: str, target: Target) -> bytes | None:
    """A kernel's object code, or None if its file is missing, stale, damaged or for another target."""
    try:
        with open(_path(folder, kernel), "rb", buffering=0) as file:
            stored = file.read()
    except OSError:
        return None
    stamp = stored[:_STAMP_SIZE]
    contents = stored[_STAMP_SIZE:]
    return contents.partition(b"\n")[2] if stamp == _stamp(kernel, target, contents) else None


def write(folder: str, kernel: str, target: Target, code: bytes) -> None:
    """Store a kernel's object code in one step, so that other processes see all of it or nothing."""
    from tempfile import TemporaryDirectory

    contents = " ".join(sources.files_behind(sources.module_of(kernel))).encode() + b"\n" + code
    os.makedirs(folder, exist_ok=True)
    with TemporaryDirectory(dir=folder) as drafts:
        with open(_path(drafts, kernel), "wb") as file:
            file.write(_stamp(kernel, target, contents) + contents)
        os.replace(file.name, _path(folder, kernel))


def _cache_folders() -> list[str]:
    """The folders for kernels that are compiled here, in order of preference."""
    # Copies of the package, and kinds of machine, may share a cache without replacing each other's files.
    variant = xxh3_64_hexdigest(ascii((sources.FOLDER, jit_target(), IS_CHECKED)).encode())
    roots = [os.environ.get("NUMBA_CACHE_DIR"), os.path.join(sources.FOLDER, "__pycache__")]
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    if os.path.isabs(user_cache):  # without a home, the tilde stays
        roots.append(os.path.join(user_cache, "numba"))
    return [os.path.join(root, f"parquet_vec-{variant}") for root in roots if root]


def _is_writable(folder: str) -> bool:
    """Whether files can be put in a folder, which this makes if need be."""
    with suppress(OSError):
        os.makedirs(folder, exist_ok=True)
    return os.access(folder, os.W_OK)


def _can_be_stamped(kernel: str) -> bool:
    """Whether a kernel's name and sources decide its code: it is at the top level of one of our modules."""
    return sources.file_of(sources.module_of(kernel)) is not None


def find(kernel: str) -> tuple[str, bytes] | None:
    """The folder and the object code of a kernel that is compiled already, in the wheel or in the cache."""
    if target := usable_shipped_target():
        folder = os.path.join(SHIPPED_FOLDER, target.cpu)
        if code := read(folder, kernel, target):
            return folder, code
    for folder in _cache_folders():
        if code := read(folder, kernel, jit_target()):
            return folder, code
        if _is_writable(folder):  # the kernel belongs here, even if a later folder has it
            break
    return None


def cache(kernel: str, code: bytes) -> None:
    """Keep a kernel that was compiled here for later processes, if any folder is writable."""
    if not _can_be_stamped(kernel) or not sources.are_unchanged():
        return
    for folder in _cache_folders():
        with suppress(OSError):
            return write(folder, kernel, jit_target(), code)

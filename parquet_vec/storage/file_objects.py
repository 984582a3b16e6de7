"""Reads byte ranges from a file object, whose position other threads and processes may share."""

from __future__ import annotations

import io
import os
import stat
import threading
import weakref
from functools import partial
from typing import Any

from parquet_vec.errors import printable
from parquet_vec.stats import ReadStats
from parquet_vec.storage.source import BufferSource, DescriptorReader, Reader, Source
from parquet_vec.storage.versions import FileVersion, changed_error
from parquet_vec.system import platform

# Buffers, archives, decompressors and temporary files keep the file that they wrap in these attributes.
_INNER_FILES = ("raw", "fileobj", "_fp", "file")
_MOST_LAYERS = 8
_END_BYTES = 64 << 10

_locks: dict[tuple[int, int], weakref.ref[Any]] = {}
"""The lock of each file object that is being read, by the process's id and the object's."""


def file_object_source(file: Any) -> Source:
    """Return the source for a seekable binary file object. Closing the object is left to the caller."""
    if not isinstance(file.read(0), bytes):
        raise TypeError('the file is open as text; open it with "rb"')
    name = getattr(file, "name", None)
    name = name if isinstance(name, str) and "://" not in name else "<file object>"
    if type(file) is io.BytesIO:
        return BufferSource(file.getvalue(), name)  # the two share the bytes until the file is written to
    if is_pipe(file):
        raise io.UnsupportedOperation(printable(f"{name}: a pipe is not seekable; pass its bytes instead"))
    layers = _layers(file)
    if platform.READS_BY_POSITION and _is_on_disk(layers[-1]) and all(map(_leaves_bytes_alone, layers)):
        return _PositionalSource(file, name)
    return _SeekingSource(file, layers[-1], name)


def is_pipe(file: Any) -> bool:
    """Return whether a file object is one end of a pipe.

    `seekable` does not tell, because on Windows a pipe claims to be seekable.
    """
    layers = _layers(file)
    if not (isinstance(layers[-1], io.FileIO) and all(map(_leaves_bytes_alone, layers))):
        return False
    return stat.S_ISFIFO(os.fstat(layers[-1].fileno()).st_mode)


def _layers(file: Any) -> list[Any]:
    """Return a file object and the file objects that it wraps, the outermost first."""
    layers = [file]
    while len(layers) < _MOST_LAYERS:
        candidates = (getattr(layers[-1], name, None) for name in _INNER_FILES)
        inner = next((candidate for candidate in candidates if hasattr(candidate, "seek")), None)
        if inner is None:
            break
        layers.append(inner)
    return layers


def _is_on_disk(file: Any) -> bool:
    return isinstance(file, io.FileIO) and stat.S_ISREG(os.fstat(file.fileno()).st_mode)


def _leaves_bytes_alone(file: Any) -> bool:
    """Return whether a file object is known to give the bytes of the layer below it unchanged.

    A subclass that overrides reading might change them, for example by decrypting.
    """
    kind = type(file)
    if kind.__module__ == "tempfile":
        return True
    for base in (io.FileIO, io.BufferedReader, io.BufferedRandom):
        if issubclass(kind, base):
            return all(getattr(kind, name) is getattr(base, name) for name in ("read", "readinto", "seek"))
    return False


class _PositionalSource(Source, DescriptorReader):
    """A file object for a plain file on disk, which is read without using or moving its position."""

    def __init__(self, file: Any, name: str) -> None:
        if file.writable():
            file.flush()
        status = os.fstat(file.fileno())
        self._file = file
        self.name = name
        self.size = status.st_size
        self.version = FileVersion(name, status)

    @property
    def descriptor(self) -> int:  # type: ignore[override]
        """The file's descriptor.

        It is not kept, since its number is reused once the caller closes the file.
        """
        return self._file.fileno()

    def open(self) -> Reader:
        return self


class _SeekingSource(Source, Reader):
    """A file object that is read by seeking. Sources with the same innermost file take turns at it."""

    def __init__(self, file: Any, innermost: Any, name: str) -> None:
        self._file = file
        self._innermost = innermost
        self.name = name
        self._process = os.getpid()
        self._turn = _lock_of(innermost)
        with self._turn:
            file.seek(0, os.SEEK_END)
            self.size = file.tell()
        self._version = FileVersion(name, os.fstat(innermost.fileno())) if _is_on_disk(innermost) else None
        if self._version:
            self._note_ends(self._version, innermost.fileno())

    def _note_ends(self, version: FileVersion, descriptor: int) -> None:
        """Sample both ends of the file on disk, since the layers above it hide which bytes a read uses."""
        size = os.fstat(descriptor).st_size
        for offset in (0, max(size - _END_BYTES, 0)):
            with self._turn:
                version.note(offset, platform.read(descriptor, _END_BYTES, offset))

    def open(self) -> Reader:
        return self

    def check_unchanged(self) -> None:
        if self._version:
            descriptor = self._innermost.fileno()
            with self._turn:
                self._version.check(descriptor, os.fstat(descriptor))

    def read_into(self, offset: int, target: memoryview, stats: ReadStats) -> None:
        if os.getpid() != self._process:
            raise self._shared_error("the process that this one was forked from")
        with self._turn:
            self._file.seek(offset)
            self._fill(target, stats)
            if self._file.tell() != offset + len(target):
                raise self._shared_error("something that moved it during a read")
        stats.bytes_read += len(target)

    def _fill(self, rest: memoryview, stats: ReadStats) -> None:
        while rest:
            data = self._file.read(len(rest))
            if not data:
                raise changed_error(self.name)
            rest[: len(data)] = data
            rest = rest[len(data) :]
            stats.read_calls += 1

    def _shared_error(self, other_user: str) -> OSError:
        problem = f"this file object shares its position with {other_user}; open one for each of them"
        return OSError(printable(f"{self.name}: {problem}"))


def _lock_of(file: Any) -> Any:
    """Return the lock that all sources of a file object share.

    The lock is found by the object's `id`, so whoever keeps the lock must also keep the object alive.
    """
    identity = os.getpid(), id(file)
    while True:
        reference = _locks.get(identity)
        lock = reference() if reference else None
        if lock is not None:
            return lock
        # Another thread may register its lock first. The next round finds whichever was registered.
        fresh = threading.RLock()
        _locks.setdefault(identity, weakref.ref(fresh, partial(_locks.pop, identity)))

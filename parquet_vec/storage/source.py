"""Byte ranges from a file, a buffer or a file object."""

from __future__ import annotations

import io
import mmap
import os
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from parquet_vec.errors import CorruptFileError
from parquet_vec.stats import ReadStats
from parquet_vec.system.finalizers import Finalizer

_SMALLEST_COPY_WITHOUT_GIL = 64 << 10


class Reader(ABC):
    """An open source, for any number of threads. What it holds is released with its last reference."""

    memory: memoryview | None = None
    """All the bytes, if they can be decoded where they lie."""

    @abstractmethod
    def read_into(self, offset: int, targets: Sequence[Any], size: int, stats: ReadStats) -> None:
        """Fill byte buffers, `size` bytes in all, from consecutive bytes. A short read is an error."""

    def read(self, offset: int, size: int, stats: ReadStats) -> bytes:
        """Return exactly `size` bytes."""
        target = bytearray(size)
        self.read_into(offset, [target], size, stats)
        return bytes(target)

    def prefetch(self, ranges: Sequence[tuple[int, int]], stats: ReadStats) -> object:
        """Make ready these (start, stop) ranges, for as long as the returned object is kept."""
        return None

    def check_unchanged(self) -> None:  # noqa: B027
        """Raise if the bytes read so far may be of two versions of the file."""


class Source(ABC):
    """A file's identity. It holds nothing open, and refuses to open a file that has changed."""

    name: str
    """What errors call it: never a credential."""
    size: int
    """The size in bytes, known from the first `open` on."""
    is_remote = False
    """Whether a request costs so much that ranges are worth prefetching."""
    is_mapped = False
    """Set before the first `open` to map a local file."""

    @abstractmethod
    def open(self) -> Reader:
        """A reader of the same contents as at the first call."""


def changed_error(name: str) -> CorruptFileError:
    """The error for a file that is no longer the one whose footer was read."""
    return CorruptFileError("the file has changed since its footer was read", name)


def copy_bytes(target: Any, source: memoryview) -> None:
    """Fill a buffer from another of its size; a large one without the GIL."""
    if len(source) < _SMALLEST_COPY_WITHOUT_GIL:
        memoryview(target)[:] = source
    else:
        np.copyto(np.frombuffer(target, np.uint8), np.frombuffer(source, np.uint8))


def _version(status: os.stat_result) -> Hashable:
    # The device is left out: it differs between the machines that mount one shared folder.
    return status.st_size, status.st_mtime_ns, status.st_ino


class _FileReader(Reader):
    """Reads with `pread`, so a file that shrinks gives an error."""

    def __init__(self, path: str, name: str) -> None:
        self._name, self.descriptor = name, os.open(path, os.O_RDONLY)
        self._closing = Finalizer(os.close, self.descriptor)
        self.status = os.fstat(self.descriptor)

    def read_into(self, offset: int, targets: Sequence[Any], size: int, stats: ReadStats) -> None:
        done = os.preadv(self.descriptor, targets, offset)
        stats.read_calls += 1
        stats.bytes_read += done
        if done == size:
            return
        if done == 0:
            raise changed_error(self._name)
        rest, skipped = [], done  # one call moves at most 2 GiB
        for target in targets:
            rest.append(memoryview(target)[skipped:])
            skipped = max(skipped - len(target), 0)
        self.read_into(offset + done, rest, size - done, stats)

    def read(self, offset: int, size: int, stats: ReadStats) -> bytes:
        data = os.pread(self.descriptor, size, offset)
        stats.read_calls += 1
        stats.bytes_read += len(data)
        return data if len(data) == size else data + super().read(offset + len(data), size - len(data), stats)

    def check_unchanged(self) -> None:
        if _version(os.fstat(self.descriptor)) != _version(self.status):
            raise changed_error(self._name)


class FileSource(Source):
    """A local file. Readers that are open at the same time share one descriptor."""

    _version: Hashable = None
    _shared: weakref.ref[Reader] | None = None

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.name = os.fsdecode(path)
        # The working directory may change between opens.
        self._path = self.name if self.name.startswith("/") else os.path.join(os.getcwd(), self.name)

    def open(self) -> Reader:
        reader = self._shared() if self._shared else None
        if reader is None:
            file = _FileReader(self._path, self.name)
            if self._version is None:
                self._version, self.size = _version(file.status), file.status.st_size
            elif self._version != _version(file.status):
                raise changed_error(self.name)
            reader = _MappedReader(file, self.name) if self.is_mapped and self.size else file
            self._shared = weakref.ref(reader)
        return reader

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_shared": None}


class BufferSource(Source, Reader):
    """Bytes in memory. Results never point into them."""

    def __init__(self, buffer: Any, name: str = "<buffer>", counts_reads: bool = True) -> None:
        self._counts_reads = counts_reads  # not if the bytes were counted on their way here
        view = memoryview(buffer)
        self._bytes = view.cast("B") if view.c_contiguous and view.nbytes else memoryview(view.tobytes())
        self.name, self.size = name, view.nbytes
        # Kernels check a byte and then use it, so they get a copy of any that could change in between.
        self.memory = self._bytes if self._bytes.readonly else None

    def open(self) -> Reader:
        return self

    def read_into(self, offset: int, targets: Sequence[Any], size: int, stats: ReadStats) -> None:
        for target in targets:
            copy_bytes(target, self._bytes[offset : offset + len(target)])
            offset += len(target)
        self.count(size, stats)

    def read(self, offset: int, size: int, stats: ReadStats) -> bytes:
        self.count(size, stats)
        return self._bytes[offset : offset + size].tobytes()

    def count(self, size: int, stats: ReadStats) -> None:
        """Count a read, which for bytes that are used where they lie is all there is to do."""
        if self._counts_reads:
            stats.read_calls += 1
            stats.bytes_read += size

    def __reduce__(self) -> tuple[Any, ...]:
        return BufferSource, (self._bytes.tobytes(), self.name)


class _MappedReader(BufferSource):
    """A file's pages in the system's cache, decoded where they lie. If the file shrinks, the process dies."""

    def __init__(self, file: _FileReader, name: str) -> None:
        super().__init__(mmap.mmap(file.descriptor, file.status.st_size, access=mmap.ACCESS_READ), name)
        self._file = file

    def check_unchanged(self) -> None:
        self._file.check_unchanged()


class FileObjectSource(Source, Reader):
    """A seekable binary file object, which stays the caller's to close."""

    def __init__(self, file: Any) -> None:
        if not isinstance(file.read(0), bytes):
            raise TypeError('the file is open as text; open it with "rb"')
        name = getattr(file, "name", None)
        self.name = name if isinstance(name, str) and "://" not in name else "<file object>"
        self._file, self._lock = file, threading.Lock()
        file.seek(0, os.SEEK_END)
        self.size = file.tell()
        self._version = self._current_version()

    def _current_version(self) -> Hashable:
        is_on_disk = isinstance(getattr(self._file, "raw", self._file), io.FileIO)
        return _version(os.fstat(self._file.fileno())) if is_on_disk else None

    def check_unchanged(self) -> None:
        if self._current_version() != self._version:
            raise changed_error(self.name)

    def open(self) -> Reader:
        return self

    def read_into(self, offset: int, targets: Sequence[Any], size: int, stats: ReadStats) -> None:
        with self._lock:
            self._file.seek(offset)
            for target in targets:
                rest = memoryview(target)
                while rest:
                    data = self._file.read(len(rest))
                    if not data:
                        raise changed_error(self.name)
                    rest[: len(data)] = data
                    rest = rest[len(data) :]
                    stats.read_calls += 1
        stats.bytes_read += size

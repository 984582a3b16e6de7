"""Byte ranges from a file or a buffer."""

from __future__ import annotations

import mmap
import os
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from parquet_vec.stats import ReadStats
from parquet_vec.storage.versions import FileVersion, changed_error
from parquet_vec.system import platform
from parquet_vec.system.finalizers import Finalizer

_SMALLEST_COPY_WITHOUT_GIL = 64 << 10


class Reader(ABC):
    """An open source, for any number of threads. What it holds is released with its last reference."""

    memory: memoryview | None = None
    """All the bytes, if they can be decoded where they lie."""
    descriptor = -1
    """The file's, if a kernel may read from it by position."""

    @abstractmethod
    def read_into(self, offset: int, target: memoryview, stats: ReadStats) -> None:
        """Fill a buffer with the bytes from an offset on. A short read is an error."""

    def read(self, offset: int, size: int, stats: ReadStats) -> bytes:
        """Return exactly `size` bytes."""
        target = bytearray(size)
        self.read_into(offset, memoryview(target), stats)
        return bytes(target)

    def count(self, size: int, stats: ReadStats) -> None:
        """Count a read, which for bytes that are used where they lie is all there is to do."""
        stats.read_calls += 1
        stats.bytes_read += size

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

    def check_version(self) -> None:
        """Raise if the file has changed since it was first opened, and that takes no request to tell."""
        self.open().check_unchanged()

    def beside(self, rename: Callable[[str], str]) -> Source | None:
        """The file in the same directory whose name follows from this one's; None without a directory."""
        return None


def copy_bytes(target: Any, source: memoryview) -> None:
    """Fill a buffer from another of its size; a large one without the GIL."""
    if len(source) < _SMALLEST_COPY_WITHOUT_GIL:
        memoryview(target)[:] = source
    else:
        np.copyto(np.frombuffer(target, np.uint8), np.frombuffer(source, np.uint8))


class DescriptorReader(Reader):
    """Reads by position, so a file that shrinks gives an error, and forked processes can share it."""

    name: str
    version: FileVersion

    def read_into(self, offset: int, target: memoryview, stats: ReadStats) -> None:
        while target:  # one call may move only a part
            done = platform.read_into(self.descriptor, target, offset)
            if done == 0:
                raise changed_error(self.name)
            stats.read_calls += 1
            stats.bytes_read += done
            self.version.note_part(offset, target[:done])
            offset, target = offset + done, target[done:]

    def read(self, offset: int, size: int, stats: ReadStats) -> bytes:
        data = platform.read(self.descriptor, size, offset)
        stats.read_calls += 1
        stats.bytes_read += len(data)
        self.version.note(offset, data)
        return data if len(data) == size else data + super().read(offset + len(data), size - len(data), stats)

    def check_unchanged(self) -> None:
        self.version.check(self.descriptor, os.fstat(self.descriptor))


class _FileReader(DescriptorReader):
    """Owns its descriptor."""

    def __init__(self, path: str, name: str, version: FileVersion | None) -> None:
        # One step in C, or Ctrl-C could strike before anything owns the descriptor.
        (self._closing,) = map(Finalizer, [os.close], map(os.open, [path], [platform.READ_FLAGS]))
        self.name, self.descriptor = name, self._closing.args[0]
        status = os.fstat(self.descriptor)
        if version:
            version.check(self.descriptor, status)
        self.version, self.size = version or FileVersion(name, status), status.st_size


class FileSource(Source):
    """A local file. Readers that are open at the same time share one descriptor."""

    _version: FileVersion | None = None
    _shared: weakref.ref[Reader] | None = None

    def __init__(self, path: str | os.PathLike[str], working_directory: str = "") -> None:
        self.name = name = os.fsdecode(path)
        # The working directory may change between opens.
        self._path = platform.absolute(os.path.join(working_directory, name) if working_directory else name)

    def open(self) -> Reader:
        reader = self._shared() if self._shared else None
        if reader is None:
            file = _FileReader(self._path, self.name, self._version)
            # Another thread may have been first, and the file replaced in between.
            if vars(self).setdefault("_version", file.version) is not file.version:
                file = _FileReader(self._path, self.name, self._version)
            self.size = file.size
            reader = _MappedReader(file, self.name) if self.is_mapped and self.size else file
            self._shared = weakref.ref(reader)
        return reader

    def check_version(self) -> None:
        if self._version and not self._version.is_evident_from(os.stat(self._path)):
            _FileReader(self._path, self.name, self._version)

    def beside(self, rename: Callable[[str], str]) -> Source:
        directory, name = os.path.split(self._path)
        return FileSource(os.path.join(directory, rename(name)))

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

    def read_into(self, offset: int, target: memoryview, stats: ReadStats) -> None:
        copy_bytes(target, self._bytes[offset : offset + len(target)])
        self.count(len(target), stats)

    def read(self, offset: int, size: int, stats: ReadStats) -> bytes:
        self.count(size, stats)
        return self._bytes[offset : offset + size].tobytes()

    def count(self, size: int, stats: ReadStats) -> None:
        if self._counts_reads:
            super().count(size, stats)

    def __reduce__(self) -> tuple[Any, ...]:
        return BufferSource, (self._bytes.tobytes(), self.name)


class _MappedReader(BufferSource):
    """A file's pages in the system's cache, decoded where they lie. If the file shrinks, the process dies."""

    def __init__(self, file: _FileReader, name: str) -> None:
        super().__init__(mmap.mmap(file.descriptor, file.size, access=mmap.ACCESS_READ), name)
        self._file = file

    def read(self, offset: int, size: int, stats: ReadStats) -> bytes:
        data = super().read(offset, size, stats)
        self._file.version.note(offset, data)
        return data

    def check_unchanged(self) -> None:
        self._file.check_unchanged()

"""Defines `Source` and `Reader`, and implements them for local files and for buffers.

Files are read by position, and are mapped only on request, because a mapped file that shrinks kills the
process. Results never point into a source, because rewriting the file would then change them.
"""

from __future__ import annotations

import mmap
import os
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cache
from itertools import starmap
from typing import Any

import numpy as np

from parquet_vec.kernels.files import LARGEST_TAIL, STATUS_BYTES, FileCalls, open_and_read_tail, tail_size
from parquet_vec.stats import ReadStats
from parquet_vec.storage.versions import FileVersion, changed_error
from parquet_vec.system import platform
from parquet_vec.system.finalizers import Finalizer

REMOTE_TAIL_BYTES = 512 << 10
"""How much of a remote file's end is requested for its footer. Extra bytes cost less than a request."""
_SMALLEST_COPY_WITHOUT_GIL = 1 << 20


class Reader(ABC):
    """An open source, which any number of threads may read. It is closed when its last reference goes."""

    memory: memoryview | None = None
    """All of the source's bytes, if they are in memory and can be decoded there without a copy."""
    descriptor = -1
    """The file's descriptor if a kernel may read from it by position, and else -1."""

    @abstractmethod
    def read_into(self, offset: int, target: memoryview, stats: ReadStats) -> None:
        """Fill a buffer with the bytes from an offset on. A short read is an error."""

    def read(self, offset: int, size: int, stats: ReadStats) -> bytes:
        """Return exactly `size` bytes."""
        target = bytearray(size)
        self.read_into(offset, memoryview(target), stats)
        return bytes(target)

    def take_tail(self, stats: ReadStats) -> bytes | None:
        """Return the file's last bytes if `open_ahead` has read them, and None on every later call.

        The file was found unchanged after those bytes were read, so they need no `check_unchanged`.
        """
        return None

    def count(self, size: int, stats: ReadStats, calls: int = 1) -> None:
        """Add reads to the statistics. A caller that uses `memory` or `descriptor` directly calls this."""
        stats.read_calls += calls
        stats.bytes_read += size

    def is_unchanged_by(self, status: platform.Status | None) -> bool:
        """Return True if a status, taken after the latest read, makes `check_unchanged` needless."""
        return False

    def note_sample(self, offset: int, data: memoryview) -> None:  # noqa: B027
        """Take note of some bytes that a kernel has read by the descriptor, for `check_unchanged`."""

    def prefetch(self, ranges: Sequence[tuple[int, int]], stats: ReadStats) -> object:
        """Start to fetch some (start, stop) ranges. They stay ready while the returned object is kept."""
        return None

    def check_unchanged(self) -> None:  # noqa: B027
        """Raise if the bytes read so far may be of two versions of the file."""


class Source(ABC):
    """A file's identity. It holds nothing open, and refuses to open a file that has changed."""

    name: str
    """The name that error messages use. It never includes a credential."""
    size: int
    """The size in bytes, known from the first `open` on."""
    is_remote = False
    """Whether a request costs so much that ranges are worth prefetching."""
    is_mapped = False
    """Whether a local file is to be mapped into memory. Set this before the first `open`."""

    @abstractmethod
    def open(self) -> Reader:
        """Return a reader. Every call gives the contents that the first call did, or else raises."""

    def open_ahead(self, whole: int = 0) -> bool:
        """Open a local file and read its `tail_size`, with one wait for the GIL, for an `open` that follows.

        Return False if the source has been opened before, or if that cannot be done. `open` then does the
        work, and explains any failure.
        """
        return False

    def check_version(self) -> None:
        """Raise if the file has changed since it was first opened.

        This makes no remote request of its own.
        """
        self.open().check_unchanged()

    def beside(self, rename: Callable[[str], str]) -> Source | None:
        """Return the file in the same directory that is named `rename(this file's name)`.

        A source that is in no directory, such as a buffer, returns None.
        """
        return None


def copy_bytes(target: Any, source: memoryview) -> None:
    """Fill a buffer from another of the same size. A large copy releases the GIL."""
    if len(source) < _SMALLEST_COPY_WITHOUT_GIL:
        memoryview(target)[:] = source
    else:
        np.copyto(np.frombuffer(target, np.uint8), np.frombuffer(source, np.uint8))


class DescriptorReader(Reader):
    """Reads a file by position, so a file that shrinks gives an error, and forked processes can share it."""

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
            offset += done
            target = target[done:]

    def read(self, offset: int, size: int, stats: ReadStats) -> bytes:
        data = platform.read(self.descriptor, size, offset)
        stats.read_calls += 1
        stats.bytes_read += len(data)
        self.version.note(offset, data)
        return data if len(data) == size else data + super().read(offset + len(data), size - len(data), stats)

    def is_unchanged_by(self, status: platform.Status | None) -> bool:
        return status is not None and self.version.is_evident_from(status)

    def note_sample(self, offset: int, data: memoryview) -> None:
        self.version.note(offset, data)

    def check_unchanged(self) -> None:
        self.version.check(self.descriptor, os.fstat(self.descriptor))


class _FileReader(DescriptorReader):
    """A file that we have opened, and that is closed when this is dropped."""

    def __init__(
        self, closing: Finalizer, name: str, version: FileVersion, size: int, tail: bytes | None = None
    ) -> None:
        self._closing = closing
        self.descriptor = closing.args[0]
        self.name = name
        self.version = version
        self.size = size
        self._tail = tail

    def take_tail(self, stats: ReadStats) -> bytes | None:
        tail = self._tail
        self._tail = None
        if tail:
            self.count(len(tail), stats)
        return tail


def _owned_descriptor(opener: Callable[..., int], *arguments: Any) -> Finalizer | None:
    """Call a built-in function that opens a file. Return what closes the file, or None if it gives -1."""
    # This is `Finalizer(os.close, opener(*arguments))`, arranged to run entirely in C. Otherwise Ctrl-C
    # could strike between the two calls, before anything owns the descriptor.
    descriptors = filter((-1).__ne__, starmap(opener, [arguments]))
    return next(map(Finalizer, [os.close], descriptors), None)


def _open_file(path: str, name: str, version: FileVersion | None) -> _FileReader:
    """Open a file, and check that it is still of `version` if one is given."""
    closing = _owned_descriptor(os.open, path, platform.READ_FLAGS)
    assert closing
    status = os.fstat(closing.args[0])
    if version:
        version.check(closing.args[0], status)
    return _FileReader(closing, name, version or FileVersion(name, status), status.st_size)


def _open_with_tail(path: str, name: str, whole: int) -> _FileReader | None:
    """Open a regular file and read its end, in one kernel call. Return None if anything is amiss."""
    if not platform.FSTAT or "\0" in path:
        return None
    raw_status = bytearray(STATUS_BYTES)
    buffer = np.empty(LARGEST_TAIL, np.uint8)
    c_path = os.fsencode(path) + b"\0"
    closing = _owned_descriptor(open_and_read_tail.run, _file_calls(), c_path, whole, raw_status, buffer)
    if closing is None:
        return None
    status = platform.parse_status(raw_status)
    tail = buffer[: tail_size(status.st_size, whole)].tobytes()
    version = FileVersion(name, status)
    version.note(status.st_size - len(tail), tail)
    return _FileReader(closing, name, version, status.st_size, tail)


@cache
def _file_calls() -> np.ndarray:
    calls = FileCalls.zeros(1)[0]
    calls[FileCalls.stat] = platform.STAT
    calls[FileCalls.open] = platform.OPEN
    calls[FileCalls.fstat] = platform.FSTAT
    calls[FileCalls.pread] = platform.PREAD
    calls[FileCalls.close] = platform.CLOSE
    calls[FileCalls.open_flags] = platform.READ_FLAGS | os.O_CLOEXEC
    calls[FileCalls.mode_offset] = platform.STATUS_MODE_OFFSET
    return calls


class FileSource(Source):
    """A local file. Readers that are open at the same time share one descriptor."""

    _version: FileVersion | None = None
    _shared: weakref.ref[Reader] | None = None
    _ahead: _FileReader | None = None
    """The reader that `open_ahead` has left for `open`."""

    def __init__(self, path: str | os.PathLike[str], working_directory: str = "") -> None:
        self.name = name = os.fsdecode(path)
        # The working directory may change between opens.
        self._path = platform.absolute(os.path.join(working_directory, name) if working_directory else name)

    def open(self) -> Reader:
        ahead = vars(self).pop("_ahead", None)
        reader = self._shared() if self._shared else None
        if reader is None:
            file = ahead or _open_file(self._path, self.name, self._version)
            # Another thread may have been first, and the file replaced in between.
            if vars(self).setdefault("_version", file.version) is not file.version:
                file = _open_file(self._path, self.name, self._version)
            self.size = file.size
            reader = _MappedReader(file, self.name) if self.is_mapped and self.size else file
            self._shared = weakref.ref(reader)
        return reader

    def open_ahead(self, whole: int = 0) -> bool:
        if self._version or self._ahead:
            return False
        file = _open_with_tail(self._path, self.name, whole)
        if file is None or self._version:  # another thread may have been first
            return False
        self._ahead = file
        return True

    def check_version(self) -> None:
        if self._version and not self._version.is_evident_from(os.stat(self._path)):
            _open_file(self._path, self.name, self._version)  # opening the file compares its contents

    def beside(self, rename: Callable[[str], str]) -> Source:
        directory, name = os.path.split(self._path)
        return FileSource(os.path.join(directory, rename(name)))

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_shared": None, "_ahead": None}


class BufferSource(Source, Reader):
    """A file whose bytes are already in memory."""

    def __init__(self, buffer: Any, name: str = "<buffer>", counts_reads: bool = True) -> None:
        self._counts_reads = counts_reads  # False for bytes that were counted when they were read from a file
        view = memoryview(buffer)
        self._bytes = view.cast("B") if view.c_contiguous and view.nbytes else memoryview(view.tobytes())
        self.name = name
        self.size = view.nbytes
        # Kernels check a byte and then use it. A writable buffer could change in between, so it is copied.
        self.memory = self._bytes if self._bytes.readonly else None

    def open(self) -> Reader:
        return self

    def read_into(self, offset: int, target: memoryview, stats: ReadStats) -> None:
        copy_bytes(target, self._bytes[offset : offset + len(target)])
        self.count(len(target), stats)

    def read(self, offset: int, size: int, stats: ReadStats) -> bytes:
        self.count(size, stats)
        return self._bytes[offset : offset + size].tobytes()

    def count(self, size: int, stats: ReadStats, calls: int = 1) -> None:
        if self._counts_reads:
            super().count(size, stats, calls)

    def __reduce__(self) -> tuple[Any, ...]:
        return BufferSource, (self._bytes.tobytes(), self.name)


class _MappedReader(BufferSource):
    """A file that is mapped into memory. If the file shrinks meanwhile, the process dies."""

    def __init__(self, file: _FileReader, name: str) -> None:
        super().__init__(mmap.mmap(file.descriptor, file.size, access=mmap.ACCESS_READ), name)
        self._file = file

    def read(self, offset: int, size: int, stats: ReadStats) -> bytes:
        data = super().read(offset, size, stats)
        self._file.version.note(offset, data)
        return data

    def check_unchanged(self) -> None:
        self._file.check_unchanged()

"""Tells whether a local file still has the contents that were read from it."""

from __future__ import annotations

import os
from typing import Any

from xxhash import xxh3_64_intdigest as digest

from parquet_vec.errors import CorruptFileError
from parquet_vec.system import platform

_FOOTER_READS = 4  # a file's first reads are of its footer, and their samples are always kept
_MOST_SAMPLES = 1024
_SAMPLE_BYTES = 1024


def changed_error(name: str) -> CorruptFileError:
    """Return the error for a file that is no longer the one whose footer was read."""
    return CorruptFileError("the file has changed since its footer was read", name)


class FileVersion:
    """A file's contents at one time.

    A writer can put the modification time back, but not the status change time. That one also moves for
    `chmod`, a rename or a deletion, so when it moves, samples of what was read are compared with the file.
    """

    def __init__(self, name: str, status: os.stat_result | platform.Status) -> None:
        self._name = name
        self._identity = _identity(status)
        self._status_time = status.st_ctime_ns
        self._samples: dict[tuple[int, int], int] = {}
        """The digest of each sample by its offset and size, so reading the same bytes again adds none."""

    def note(self, offset: int, data: Any) -> None:
        """Keep a digest of some bytes that were read. Past a limit, every second sample is dropped."""
        samples = self._samples
        samples.setdefault((offset, len(data)), digest(data))
        if len(samples) > _MOST_SAMPLES:
            for key in list(samples)[_FOOTER_READS::2]:
                samples.pop(key, None)

    def note_part(self, offset: int, data: Any) -> None:
        """Keep a digest of the middle of some bytes that were read.

        Their start would be only a page header.
        """
        skipped = len(data) // 2 if len(data) > 2 * _SAMPLE_BYTES else 0
        self.note(offset + skipped, data[skipped : skipped + _SAMPLE_BYTES])

    def is_evident_from(self, status: os.stat_result | platform.Status) -> bool:
        """Return whether a file's status alone shows that it is still of this version."""
        return _identity(status) == self._identity and status.st_ctime_ns == self._status_time

    def check(self, descriptor: int, status: os.stat_result) -> None:
        """Raise unless an open file, which has this status, is of this version."""
        if _identity(status) != self._identity:
            raise changed_error(self._name)
        if status.st_ctime_ns != self._status_time:
            for (offset, size), expected in self._samples.copy().items():
                if digest(platform.read(descriptor, size, offset)) != expected:
                    raise changed_error(self._name)
            self._status_time = status.st_ctime_ns

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_samples": dict(list(self._samples.items())[:_FOOTER_READS])}


def _identity(status: os.stat_result | platform.Status) -> tuple[int, int, int]:
    # The device is left out: it differs between the machines that mount one shared folder.
    return status.st_size, status.st_mtime_ns, status.st_ino

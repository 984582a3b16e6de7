"""Holds what one thread decodes with: its reused scratch, its open file and its counts."""

from __future__ import annotations

import threading
from array import array
from collections.abc import Mapping
from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from parquet_vec.errors import LimitExceededError, Limits
from parquet_vec.kernels.runtime.memory import PADDING
from parquet_vec.kernels.tables import Reserve
from parquet_vec.stats import ReadStats
from parquet_vec.storage.source import Reader, Source
from parquet_vec.system import platform, pool

NO_BYTES = np.empty(0, np.uint8)
_BYTE = NO_BYTES.dtype
_MOST_ZEROS_WRITTEN = 1 << 20
_LARGEST_RESERVE = 256 << 20


@dataclass(slots=True)
class Settings:
    """What all the threads of one read share."""

    limits: Limits
    verify_checksums: bool = True
    use_indexes: bool = True
    least_block_bytes: int = 0
    """What a stream decodes at a time, if more than its own choice."""
    result_bytes: int = 0
    """The memory allocated so far for the result."""
    text_reserves: dict[int, array[int]] = field(default_factory=dict)
    """The `Reserve`s among that memory which tasks are still filling, by `id`."""
    is_cancelled: bool = False
    has_failed_task: bool = False
    """Stops the other tasks of one step, after which a stream may go on."""
    cipher_lock: Any = field(default_factory=threading.Lock)
    """Held while small modules are decrypted. Two threads would spend that time passing the GIL around."""
    page_maps: Mapping[tuple[int, int], Any] | None = None
    """For a window: the `PageMap`s of its chunks, by their row group's first row and their column."""
    window_bytes: int = 0
    """For a window: its size once decoded, which bounds its scratch and the remote bytes that wait for it."""
    window_start: float = 0.0
    """The `monotonic` time at which the latest window was begun."""

    def give_up_reserves(self) -> None:
        """Cut the unused end off each text reserve, so that it no longer counts towards `result_bytes`.

        This does not take the run's mutex, so a task may claim bytes past the new end. That is safe, because
        the array keeps its size, and `TextBuffers.finish_run` counts those bytes.
        """
        for reserve in list(self.text_reserves.values()):
            unused = reserve[Reserve.end] - reserve[Reserve.free]
            if unused > 0:
                reserve[Reserve.end] -= unused
                self.result_bytes -= unused

    def stop_if_asked(self) -> None:
        """Raise if the read is closed, or another of its tasks has failed."""
        if self.is_cancelled or self.has_failed_task:
            raise CancelledError


def _zeros(size: int) -> np.ndarray:
    """NumPy lets go of the GIL for `calloc`, which pays only where that saves writing many pages."""
    return np.frombuffer(bytearray(size), _BYTE) if size <= _MOST_ZEROS_WRITTEN else np.zeros(size, _BYTE)


class Workspace:
    """One thread's memory and file. Each array that it gives is of bytes, and ends in readable padding."""

    _source: Source | None = None
    reader: Reader | None = None
    """The latest source, which stays open."""
    has_unchecked_reads = False
    """Whether it may have read from that source since the source was last found unchanged."""
    status: platform.Status | None = None
    """Its status, if a kernel has taken that since this workspace last read from it."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.stats = ReadStats()
        self._scratch: dict[str, np.ndarray] = {}

    def allocate(self, size: int, zeroed: bool = False, in_result: bool = True) -> np.ndarray:
        """Return a new array of `size` bytes and padding. One `in_result` counts towards the limit."""
        settings = self.settings
        if settings.result_bytes + size > settings.limits.result_bytes:
            settings.give_up_reserves()
            settings.limits.check(
                "result_bytes", settings.result_bytes + size, "the memory that the read needs"
            )
        try:
            memory = _zeros(size + PADDING) if zeroed else pool.empty(size + PADDING)
        except (MemoryError, ValueError):
            raise LimitExceededError(
                f"the read needs {size:,} more bytes than this process can get"
            ) from None
        settings.result_bytes += size * in_result
        self.stats.bytes_allocated += size + PADDING
        return memory

    def spare_for_guesses(self) -> int:
        """Return how much may be allocated on a guess. A guess must not be what passes the result's limit."""
        return (self.settings.limits.result_bytes - self.settings.result_bytes) // 4

    def most_to_reserve(self) -> int:
        """Return the size of the largest array that may be allocated on a guess."""
        return min(_LARGEST_RESERVE, self.spare_for_guesses())

    def scratch(self, purpose: str, size: int) -> np.ndarray:
        """Return at least `size` bytes and padding, which last until the next call for the same purpose."""
        memory = self._scratch.get(purpose, NO_BYTES)
        if len(memory) < size + PADDING:
            memory = self._scratch[purpose] = self.allocate(size + (size >> 2), in_result=False)
        return memory

    def drop_scratch(self, purpose: str) -> np.ndarray | None:
        """Return the scratch of a purpose, and forget it, so that the next call for that gets new memory."""
        return self._scratch.pop(purpose, None)

    def open(self, source: Source) -> Reader:
        """Turn to a source. Only the latest stays open."""
        self.has_unchecked_reads = True
        self.status = None
        if source is not self._source or self.reader is None:
            self.check_source()
            self.release_source()
            self.reader = source.open()
            self._source = source
        return self.reader

    def check_source(self) -> None:
        """Raise if the latest source has changed under the bytes read so far."""
        if self.reader is not None:
            self.reader.check_unchanged()

    def release_source(self) -> None:
        """Let go of the latest source."""
        self.reader = self._source = None

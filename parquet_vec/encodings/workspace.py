"""The memory that decoding uses: scratch that is reused, and buffers that views keep."""

from __future__ import annotations

import threading
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from parquet_vec import pool
from parquet_vec.errors import LimitExceededError, Limits
from parquet_vec.kernels.compute import views
from parquet_vec.kernels.runtime.memory import PADDING
from parquet_vec.stats import ReadStats

NO_BYTES = np.empty(0, np.uint8)
_BYTE = NO_BYTES.dtype
_LARGEST_BLOCK = 256 << 20
_SMALLEST_SHARE_OF_BLOCK = 64 << 10


@dataclass(slots=True)
class Settings:
    """What all the threads of one read share."""

    limits: Limits
    verify_checksums: bool = True
    use_indexes: bool = True
    result_bytes: int = 0
    """The memory allocated so far for the result."""
    is_cancelled: bool = False
    has_failed_task: bool = False
    """Stops the other tasks of one step, after which a stream may go on."""


class Workspace:
    """One thread's scratch arrays and counts. Every array is bytes, followed by readable padding."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.stats = ReadStats()
        self._scratch: dict[str, np.ndarray] = {}

    def allocate(self, size: int, zeroed: bool = False, kept: bool = True) -> np.ndarray:
        """A new array of `size` bytes and the padding. Those `kept` in the result add up to its limit."""
        settings = self.settings
        if settings.result_bytes + size > settings.limits.result_bytes:
            settings.limits.check(
                "result_bytes", settings.result_bytes + size, "the memory that the read needs"
            )
        try:
            memory = np.zeros(size + PADDING, _BYTE) if zeroed else pool.empty(size + PADDING)
        except (MemoryError, ValueError):
            raise LimitExceededError(
                f"the read needs {size:,} more bytes than this process can get"
            ) from None
        settings.result_bytes += size * kept
        self.stats.bytes_allocated += size + PADDING
        return memory

    def scratch(self, purpose: str, size: int) -> np.ndarray:
        """At least `size` bytes and the padding, which last until the next call for the same purpose."""
        memory = self._scratch.get(purpose, NO_BYTES)
        if len(memory) < size + PADDING:
            memory = self._scratch[purpose] = self.allocate(size + (size >> 2), kept=False)
        return memory


class Room(NamedTuple):
    """Space for bytes that views will point to: an offset in the padded buffer of some index."""

    buffer: np.ndarray
    number: int
    offset: int


_NO_ROOM = Room(NO_BYTES, -1, 0)


class Heap(Protocol):
    """Where the bytes of byte arrays go."""

    buffers: list[np.ndarray]

    def make_room(self, size: int) -> Room:
        """Space for `size` bytes."""


class ScratchHeap:
    """For values that are converted or copied before the next ones are decoded."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.buffers = [NO_BYTES]

    def make_room(self, size: int) -> Room:
        self.buffers[0] = self._workspace.scratch("text", size)
        return Room(self.buffers[0], 0, 0)


class BufferTable:
    """Numbers the buffers of one column, for all the tasks that decode it."""

    def __init__(self) -> None:
        self.buffers: list[np.ndarray] = []
        self._free: list[int] = []
        self._lock = threading.Lock()

    def add(self) -> int:
        """An unused index, which holds an empty buffer."""
        with self._lock:
            if not self._free:
                self._free.append(len(self.buffers))
                self.buffers.append(NO_BYTES)
            return self._free.pop()

    def keep_only(self, live_views: np.ndarray, pinned: int) -> None:
        """Free the indexes that these views do not use. The others stay, so no view is rewritten."""
        used = bytearray(index == pinned for index in range(len(self.buffers)))
        if any(len(buffer) for index, buffer in enumerate(self.buffers) if index != pinned):
            views.mark_buffers(live_views, used)
        self._free = [index for index, is_used in enumerate(used) if not is_used]
        for index in self._free:
            self.buffers[index] = NO_BYTES


class ResultHeap:
    """One task's share of a result's buffers. They are few and large, so that they get huge memory pages."""

    def __init__(
        self, workspace: Workspace, table: BufferTable, expected: int = 0, kept: bool = True
    ) -> None:
        self._workspace, self._table, self._expected, self._kept = workspace, table, expected, kept
        self.buffers = table.buffers
        self._block = self._last = _NO_ROOM
        self._pinned = -1

    def make_room(self, size: int) -> Room:
        room = self._block
        if room.offset + size + PADDING > len(room.buffer):
            capacity = min(self._expected, _LARGEST_BLOCK) if size >= _SMALLEST_SHARE_OF_BLOCK else 0
            room = Room(self._workspace.allocate(max(size, capacity), kept=self._kept), self._table.add(), 0)
        self._expected -= size
        self._last = room
        self._use(room.offset + size)
        return room

    def give_back_unless_used(self, written_views: np.ndarray) -> None:
        """Undo the last `make_room` if all the values that came from it fit inside their views."""
        if not views.any_outside(written_views):
            self._use(self._last.offset)

    def pin_last(self) -> None:
        """Keep the buffer of the last `make_room`, a dictionary's, until another is pinned."""
        self._pinned = self._last.number

    def keep_only(self, live_views: np.ndarray = NO_BYTES) -> None:
        """Let go of the buffers that are not pinned, and that these views do not use."""
        self._table.keep_only(live_views, self._pinned)
        self._block = _NO_ROOM

    def _use(self, size: int) -> None:
        # Only the bytes that are written are published.
        buffer, index, _ = self._last
        self._block = Room(buffer, index, size)
        self.buffers[index] = buffer[:size] if size else NO_BYTES

"""The buffers that hold a leaf's text or bytes, for its views to point into."""

from __future__ import annotations

import threading
from array import array

import numpy as np

from parquet_vec.decode.workspace import NO_BYTES, Settings, Workspace
from parquet_vec.errors import LimitExceededError
from parquet_vec.kernels.runtime.memory import PADDING
from parquet_vec.kernels.tables import Reserve
from parquet_vec.kernels.text import views

_FEW_BUFFERS, _FEW_BYTES = 16, 16 << 10  # these are not worth a look at every view
_MOST_BYTES_MOVED = 1 << 20
"""Text that takes a small part of its reserve moves to an array of its own size, if it is at most this."""


def new_reserve(memory: np.ndarray, size: int, index: int = 0) -> array[int]:
    """Return the row of a `Reserve` for the first `size` bytes of an array."""
    start = views.address_of(memory)
    return array("q", [start, start, start + size, index, False])


class TextBuffers:
    """A leaf's text buffers. Each is reserved for a run, whose tasks fill it from the front."""

    def __init__(self, in_result: bool = True) -> None:
        """Unless it is `in_result`, its memory does not count towards the result's limit."""
        self.buffers: list[np.ndarray] = []
        self._in_result = in_result
        self._lock = threading.Lock()
        self._reserves: list[array[int]] = []
        self._expected = 0
        """About the bytes that the run needs beyond those reserves."""
        self._free: list[int] = []
        """The places in `buffers` that no view refers to."""
        self._pinned = bytearray()

    def start_run(self, expected: int, workspace: Workspace) -> int:
        """Reserve about so many bytes, if they can be had. Return the address of the `Reserve`, or zero."""
        self._expected = expected
        size = min(expected, workspace.most_to_reserve())
        try:
            return self._add_reserve(size, workspace) if size > 0 else 0
        except LimitExceededError:
            return 0

    def reserve(self, size: int, workspace: Workspace) -> int:
        """Return the address of a `Reserve` that has `size` bytes free, until another thread takes them.

        Many threads may find at once that a buffer is full. Only the first of them adds another.
        """
        with self._lock:
            if self._reserves and size <= self._reserves[-1][Reserve.end] - self._reserves[-1][Reserve.free]:
                return views.address_of(self._reserves[-1])
            reserved = sum(len(self.buffers[row[Reserve.index]]) for row in self._reserves)
            size = max(size, min(max(self._expected, reserved // 2), workspace.most_to_reserve()))
            return self._add_reserve(size, workspace)

    def _add_reserve(self, size: int, workspace: Workspace) -> int:
        memory = workspace.allocate(size, in_result=self._in_result)
        self._expected -= size
        if not self._free:
            self._free.append(len(self.buffers))
            self.buffers.append(NO_BYTES)
        index = self._free.pop()
        self.buffers[index] = memory[:size]
        reserve = new_reserve(memory, size, index)
        self._reserves.append(reserve)
        if self._in_result:
            workspace.settings.text_reserves[id(reserve)] = reserve
        return views.address_of(reserve)

    def finish_run(self, settings: Settings, has_failed: bool = False) -> None:
        """Cut each reserve down to the bytes that were written. Drop one that no view points into."""
        for reserve in self._reserves:
            settings.text_reserves.pop(id(reserve), None)
            start, free, end, index, is_used = reserve
            size = free - start if is_used and not has_failed else 0
            if not size:
                self.buffers[index] = NO_BYTES
                self._free.append(index)
            elif size <= min(len(self.buffers[index]) // 2, _MOST_BYTES_MOVED):
                self.buffers[index] = padded_copy(self.buffers[index].data[:size])[:size]
            else:
                self.buffers[index] = self.buffers[index][:size]
            if self._in_result:
                settings.result_bytes -= end - start - size
        self._reserves = []

    def pin(self, dictionary: np.ndarray) -> None:
        """Keep the buffers of these views, until others are pinned."""
        self._pinned = self._used_by(dictionary, bytearray())

    def keep_only(self, live_views: np.ndarray) -> None:
        """Let go of the buffers that are not pinned, and that these views do not use. Indexes stay."""
        if len(self.buffers) - len(self._free) <= _FEW_BUFFERS and sum(map(len, self.buffers)) <= _FEW_BYTES:
            return
        used = self._used_by(live_views, self._pinned)
        self._free = [index for index, is_used in enumerate(used) if not is_used]
        for index in self._free:
            self.buffers[index] = NO_BYTES

    def _used_by(self, live_views: np.ndarray, known: bytearray) -> bytearray:
        used = known.ljust(len(self.buffers), b"\0")
        views.mark_buffers(live_views, used)
        return used


def padded_copy(data: memoryview) -> np.ndarray:
    """Return a new array with some bytes, and then padding. Unlike NumPy's copies, this keeps the GIL."""
    copy = np.empty(len(data) + PADDING, np.uint8)
    copy.data[: len(data)] = data
    return copy

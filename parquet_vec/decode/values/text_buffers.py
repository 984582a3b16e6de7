"""Where the bytes of a leaf's byte arrays lie, for its views to point to."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from parquet_vec.decode.workspace import NO_BYTES, Workspace
from parquet_vec.kernels.pages import sections
from parquet_vec.kernels.runtime.memory import PADDING
from parquet_vec.kernels.text import views

_SMALLEST_SHARED_ALLOCATION, _LARGEST_ALLOCATION = 4 << 20, 256 << 20
_SMALLEST_SHARE_OF_ALLOCATION = 64 << 10
_FEW_BUFFERS, _FEW_BYTES = 16, 16 << 10  # these are not worth a look at every view


class TextBuffers:
    """A leaf's text buffers, each filled by one task. Large ones share an allocation, to get huge pages."""

    def __init__(self, in_result: bool = True) -> None:
        """Unless it is `in_result`, its memory does not count towards the result's limit."""
        self.buffers: list[np.ndarray] = []
        self.expected = 0
        """About the bytes that are still to come."""
        self._in_result, self._lock = in_result, threading.Lock()
        self._unused = self._before_latest = NO_BYTES
        self._latest = -1
        self._free: list[int] = []
        self._pinned = bytearray()

    def add(self, size: int, workspace: Workspace) -> int:
        """Add a padded buffer of `size` bytes, all of which must then be written. Return its index."""
        with self._lock:
            memory = self._unused
            if size + PADDING > len(memory):
                is_shared = (
                    size >= _SMALLEST_SHARE_OF_ALLOCATION and self.expected >= _SMALLEST_SHARED_ALLOCATION
                )
                capacity = min(self.expected, _LARGEST_ALLOCATION) if is_shared else 0
                memory = workspace.allocate(max(size, capacity + (capacity >> 9)), in_result=self._in_result)
            self.expected -= size
            self._before_latest, self._unused = memory, memory[size + PADDING :]
            if self._free:
                self._latest = index = self._free.pop()
                self.buffers[index] = memory[:size]
            else:
                self._latest = index = len(self.buffers)
                self.buffers.append(memory[:size])
            return index

    def give_back(self, index: int) -> None:
        """Drop a buffer that no view points into. If it is the latest, the next one takes its memory."""
        with self._lock:
            self.buffers[index] = NO_BYTES
            self._free.append(index)
            if index == self._latest:
                self._unused, self._latest = self._before_latest, -1

    def pin(self, dictionary: np.ndarray) -> None:
        """Keep the buffers of these views, until others are pinned."""
        self._pinned = self._used_by(dictionary, bytearray())

    def keep_only(self, live_views: np.ndarray) -> None:
        """Let go of the buffers that are not pinned, and that these views do not use. Indexes stay."""
        self._unused = self._before_latest = NO_BYTES
        if len(self.buffers) - len(self._free) <= _FEW_BUFFERS and sum(map(len, self.buffers)) <= _FEW_BYTES:
            return
        used = self._used_by(live_views, self._pinned)
        self._free = [index for index, is_used in enumerate(used) if not is_used]
        for index in self._free:
            self.buffers[index] = NO_BYTES

    def checkpoint(self) -> Callable[[], None]:
        """Return a function that drops the buffers added from now on, which a task may leave half written."""
        earlier = list(self.buffers), list(self._free), self._pinned

        def restore() -> None:
            self.buffers, self._free, self._pinned = earlier

        return restore

    def _used_by(self, live_views: np.ndarray, known: bytearray) -> bytearray:
        used = known.ljust(len(self.buffers), b"\0")
        views.mark_buffers(live_views, used)
        return used


class TextBuffer(NamedTuple):
    """One of a leaf's text buffers, and the pages of a table that lie in it."""

    text: TextBuffers
    number: int
    pages: slice


def add_text_buffers(
    pages: np.ndarray, text_of: Callable[[int], TextBuffers], workspace: Workspace
) -> list[TextBuffer]:
    """Give the pages that need a text buffer their places in new ones."""
    text_buffers: list[TextBuffer] = []
    stop = 0
    while stop < len(pages):
        first, stop, size = sections.next_text_buffer(pages, stop)
        if size:
            text = text_of(first)
            index = text.add(size, workspace)
            sections.fill_text_buffer(pages, first, stop, text.buffers[index], index)
            text_buffers.append(TextBuffer(text, index, slice(first, stop)))
    return text_buffers

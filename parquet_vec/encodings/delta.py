"""The readers of the three delta encodings."""

from __future__ import annotations

import numpy as np

from parquet_vec.encodings.base import ValuesVectorReader
from parquet_vec.encodings.pages import Pages
from parquet_vec.encodings.workspace import Heap, Room, Workspace
from parquet_vec.errors import LimitExceededError
from parquet_vec.kernels.encodings import delta, delta_binary
from parquet_vec.kernels.pages import STATUS, VALUES
from parquet_vec.vectors.binary import MAX_BUFFER_BYTES


class DeltaBinaryPackingVectorReader(ValuesVectorReader):
    """DELTA_BINARY_PACKED integers."""

    def decode(self, pages: Pages, target: np.ndarray, workspace: Workspace, heap: Heap) -> None:
        if delta.decode(pages.table, self.width, target):
            raise pages.error()


def _read_lengths(pages: Pages, workspace: Workspace, purpose: str) -> np.ndarray:
    """Decode the lengths that start each page's values, and move the pages on past them."""
    lengths = workspace.scratch(purpose, 4 * pages.present)
    if delta.decode(pages.table, 4, lengths):
        raise pages.error()
    rows = pages.rows
    rows[:, VALUES] = rows[:, STATUS]
    return lengths


def _view_values(pages: Pages, lengths: np.ndarray, room: Room, is_text: bool, target: np.ndarray) -> None:
    if delta_binary.view_values(pages.table, lengths, room.buffer, room.number, is_text, target):
        raise pages.error()


class DeltaLengthByteArrayVectorReader(ValuesVectorReader):
    """DELTA_LENGTH_BYTE_ARRAY: the lengths, then the bytes."""

    points_into_pages = True

    def decode(self, pages: Pages, target: np.ndarray, workspace: Workspace, heap: Heap) -> None:
        _view_values(pages, _read_lengths(pages, workspace, "lengths"), pages.room, self.is_text, target)


class DeltaByteArrayVectorReader(ValuesVectorReader):
    """DELTA_BYTE_ARRAY: each value as a prefix of the one before it, and a suffix."""

    def decode(self, pages: Pages, target: np.ndarray, workspace: Workspace, heap: Heap) -> None:
        prefixes, lengths = (
            _read_lengths(pages, workspace, "prefixes"),
            _read_lengths(pages, workspace, "lengths"),
        )
        size = delta_binary.measure(pages.table, prefixes, lengths, self.column.length)
        if size < 0:
            raise pages.error()
        if size > MAX_BUFFER_BYTES:
            raise LimitExceededError(f"the page's values take {size:,} bytes, and 2 GiB is the most")
        ends = pages.rows[:, STATUS].copy()
        if self.column.length:
            joined = workspace.scratch("text", size)
            delta_binary.join(pages.table, prefixes, lengths, joined)
            target[:size] = joined[:size]
        else:
            room = heap.make_room(size)
            delta_binary.join(pages.table, prefixes, lengths, room.buffer[room.offset :])
            _view_values(pages, lengths, room, self.is_text, target)
        pages.rows[:, STATUS] = ends

"""Columns of cells, and the lines that they make side by side."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from parquet_vec.kernels.runtime.memory import PADDING
from parquet_vec.kernels.text.lines import CellColumn, join_lines
from parquet_vec.system import pool


class Cells(NamedTuple):
    """Row `i` is `lengths[i]` bytes of `text` from `starts[i]`, between `quotes` if before `plain_end`."""

    text: Any
    starts: np.ndarray
    lengths: np.ndarray
    quotes: tuple[bytes, bytes] = b"", b""
    plain_end: int = 0

    def take(self, rows: np.ndarray) -> Cells:
        """The cells of these rows."""
        return self._replace(starts=self.starts.take(rows), lengths=self.lengths.take(rows))


def joined(
    columns: Sequence[Cells], labels: Sequence[str], ending: str, rows: int
) -> tuple[np.ndarray, np.ndarray]:
    """The text and offsets of lines, in which each cell follows its label. The cells' text must be padded."""
    padded_labels = [np.frombuffer(label.encode() + bytes(PADDING), np.uint8) for label in labels]
    table, size = CellColumn.empty(len(columns)), len(ending) * rows
    for row, label, cells in zip(table, padded_labels, columns, strict=True):
        opening, closing = cells.quotes
        row[:] = (
            cells.text.ctypes.data, cells.starts.ctypes.data, cells.lengths.ctypes.data, cells.plain_end,
            label.ctypes.data, len(label) - PADDING,
            int.from_bytes(opening, "little"), len(opening), int.from_bytes(closing, "little"), len(closing),
        )  # fmt: skip
        size += int(cells.lengths.sum()) + (len(label) - PADDING + len(opening + closing)) * rows
    text, offsets = pool.empty(size + PADDING), np.zeros(rows + 1, np.int64)
    join_lines(table, rows, ending.encode(), text, offsets[1:])
    return text[: offsets[-1]], offsets

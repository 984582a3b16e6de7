"""Columns of cells, and the lines that they make side by side."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from parquet_vec.kernels.runtime.memory import PADDING
from parquet_vec.kernels.text.lines import CellColumn, join_lines
from parquet_vec.system import pool


class Cells(NamedTuple):
    """A column of printed cells. Cell `i` is `lengths[i]` bytes of `text`, from `starts[i]`.

    A cell that starts before `plain_end` is put between `quotes` when it is joined into a line.
    """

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
    """Join columns into lines, and return their text and offsets.

    Each cell follows its column's label, and each line ends with `ending`. The cells' text must be padded.
    """
    padded_labels = [np.frombuffer(label.encode() + bytes(PADDING), np.uint8) for label in labels]
    table = CellColumn.empty(len(columns))
    size = len(ending) * rows
    for row, label, cells in zip(table, padded_labels, columns, strict=True):
        opening, closing = cells.quotes
        row[:] = (
            cells.text.ctypes.data, cells.starts.ctypes.data, cells.lengths.ctypes.data, cells.plain_end,
            label.ctypes.data, len(label) - PADDING,
            int.from_bytes(opening, "little"), len(opening), int.from_bytes(closing, "little"), len(closing),
        )  # fmt: skip
        size += int(cells.lengths.sum()) + (len(label) - PADDING + len(opening + closing)) * rows
    text = pool.empty(size + PADDING)
    offsets = np.zeros(rows + 1, np.int64)
    join_lines(table, rows, ending.encode(), text, offsets[1:])
    return text[: offsets[-1]], offsets

"""Holds the rows that a table has deleted from one of its files, without rewriting that file."""

from __future__ import annotations

import numpy as np

from parquet_vec.kernels.compute.bitmap import copy_range
from parquet_vec.kernels.rows.selection import mark_rows
from parquet_vec.kernels.runtime.memory import PADDING
from parquet_vec.vectors import bitmaps


class DeletedRows:
    """A bit for each of the `size` rows that the log says a file has, which is set if the row is deleted."""

    def __init__(self, size: int) -> None:
        self._bits = np.zeros(bitmaps.byte_length(size) + PADDING, np.uint8)
        self.size = size

    def add(self, rows: np.ndarray) -> None:
        """Delete some rows, given as int64. Raise `ValueError` if the file lacks any of them."""
        if len(rows) and (rows.min() < 0 or rows.max() >= self.size):
            raise ValueError(f"it deletes a row outside a data file of {self.size:,} rows")
        mark_rows(rows, self._bits)

    def count(self, start: int, stop: int) -> int:
        """Return how many of the rows from `start` to `stop` are deleted."""
        return bitmaps.count(self._bits, start, min(stop, self.size)) if start < self.size else 0

    def mark(self, start: int, stop: int, target: np.ndarray, first_bit: int) -> None:
        """Set a bit of an empty, padded bitmap for each deleted row from `start` to `stop`."""
        if start < self.size:
            copy_range(self._bits, start, target, first_bit, min(stop, self.size) - start)

    def live_rows(self, start: int, stop: int) -> np.ndarray:
        """Return the rows from `start` to `stop` that are not deleted, counted from `start`."""
        bits = np.zeros(bitmaps.byte_length(stop - start) + PADDING, np.uint8)
        self.mark(start, stop, bits, 0)
        return np.flatnonzero(bitmaps.unpack(~bits, stop - start))

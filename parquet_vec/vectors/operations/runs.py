"""Runs of consecutive rows, to be copied back to back."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from parquet_vec.kernels.rows import take
from parquet_vec.system import pool


class Runs(NamedTuple):
    """Run `i` starts at row `starts[i]`, and goes to `offsets[i]:offsets[i + 1]`. Both are int64."""

    starts: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of_sizes(cls, starts: np.ndarray, sizes: np.ndarray) -> Runs:
        """Runs of so many rows each."""
        return cls(np.ascontiguousarray(starts, np.int64), np.concatenate([[0], sizes.cumsum()]))

    @classmethod
    def of_lists(cls, offsets: np.ndarray, positions: np.ndarray) -> Runs:
        """The items of the lists at some positions."""
        runs = cls(np.empty(len(positions), np.int64), np.empty(len(positions) + 1, np.int64))
        take.take_offsets(offsets, positions, *runs)
        return runs

    @property
    def rows(self) -> int:
        """The rows in all of them."""
        return self.offsets.item(-1)

    def positions(self) -> np.ndarray:
        """The position of each row."""
        return np.repeat(self.starts - self.offsets[:-1], np.diff(self.offsets)) + np.arange(self.rows)

    def copy_from(self, values: np.ndarray) -> np.ndarray:
        """A new array of these rows of a contiguous one, which must have them."""
        copy = empty_like(values, self.rows)
        take.take_runs(values, row_bytes(values), *self, copy)
        return copy


def row_bytes(values: np.ndarray) -> int:
    """The size of one row of an array."""
    return values.itemsize * math.prod(values.shape[1:])


def empty_like(values: np.ndarray, rows: int) -> np.ndarray:
    """An uninitialised array for so many rows like these."""
    return np.ndarray((rows, *values.shape[1:]), values.dtype, pool.empty(rows * row_bytes(values)))

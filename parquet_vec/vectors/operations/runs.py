"""Runs of consecutive rows, to be copied back to back."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from parquet_vec.kernels.rows import ranges, take
from parquet_vec.system import pool


class Runs(NamedTuple):
    """Runs of consecutive rows. Both members are int64 arrays.

    Run `i` starts at row `starts[i]` of the source, and fills `offsets[i]:offsets[i + 1]` of the copy.
    """

    starts: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of_sizes(cls, starts: np.ndarray, sizes: np.ndarray) -> Runs:
        """Return the runs that have these starts and these numbers of rows."""
        offsets = np.empty(len(sizes) + 1, np.int64)
        ranges.add_up(np.ascontiguousarray(sizes, np.int64), None, offsets)
        return cls(np.ascontiguousarray(starts, np.int64), offsets)

    @classmethod
    def of_lists(cls, offsets: np.ndarray, positions: np.ndarray) -> Runs:
        """Return the runs of items that belong to the lists at some positions."""
        runs = cls(np.empty(len(positions), np.int64), np.empty(len(positions) + 1, np.int64))
        take.take_offsets(offsets, positions, *runs)
        return runs

    @property
    def rows(self) -> int:
        """The number of rows in all the runs."""
        return self.offsets.item(-1)

    def positions(self, places: np.ndarray | None = None) -> np.ndarray:
        """Return the position in the source of each row of the runs, in order or at its int32 place."""
        positions = np.empty(self.rows, np.int64)
        take.list_positions(*self, places, positions)
        return positions

    def copy_from(self, values: np.ndarray) -> np.ndarray:
        """Copy the runs out of a contiguous array. Nothing checks that the array has those rows."""
        copy = empty_like(values, self.rows)
        take.take_runs(values, row_bytes(values), *self, copy)
        return copy


def row_bytes(values: np.ndarray) -> int:
    """Return the number of bytes in one row of an array."""
    return values.itemsize * math.prod(values.shape[1:])


def empty_like(values: np.ndarray, rows: int) -> np.ndarray:
    """Return an uninitialised array of this many rows, with the dtype and row shape of `values`."""
    return np.ndarray((rows, *values.shape[1:]), values.dtype, pool.empty(rows * row_bytes(values)))

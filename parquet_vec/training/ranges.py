"""Ranges of rows in some order, and the ways to cut and reorder them."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from parquet_vec.kernels.compute.gather import copy_rows
from parquet_vec.kernels.rows import ranges, shuffle


class RowRanges:
    """A sequence of ranges of rows, each of which lies within one row group.

    Range `i` has `sizes[i]` rows, from the ordinal `starts[i]` on, and each of them takes `row_bytes[i]`
    bytes. A row's place is the number of rows that come before it in this sequence.

    What an epoch repeats for each shuffle group keeps the GIL, which most of NumPy would let go of.
    """

    def __init__(self, starts: np.ndarray, sizes: np.ndarray, row_bytes: np.ndarray) -> None:
        self.starts = np.ascontiguousarray(starts, np.int64)
        self.sizes = np.ascontiguousarray(sizes, np.int64)
        self.row_bytes = np.ascontiguousarray(row_bytes, np.int64)
        self._rows_before, self._bytes_before = np.empty((2, len(sizes) + 1), np.int64)
        ranges.add_up(self.sizes, None, self._rows_before)
        ranges.add_up(self.sizes, self.row_bytes, self._bytes_before)
        self.rows: int = self._rows_before.item(-1)
        self.nbytes: int = self._bytes_before.item(-1)

    def __len__(self) -> int:
        return len(self.starts)

    def between(self, start: int, stop: int) -> RowRanges:
        """Return the rows whose places are from `start` up to `stop`."""
        before = self._rows_before.data
        first = bisect_right(before, start) - 1
        last = bisect_left(before, stop)
        starts = _copied(self.starts[first:last])
        sizes = _copied(self.sizes[first:last])
        if first < last:
            starts[0] += start - before[first]
            sizes[0] -= start - before[first]
            sizes[-1] -= before[last] - stop
        return RowRanges(starts, sizes, self.row_bytes[first:last])

    def divided(self, counts: np.ndarray) -> RowRanges:
        """Cut each range evenly into its count of pieces, or into single rows if it has fewer rows."""
        counts = counts.clip(1, self.sizes)
        owners, starts, sizes = np.empty((3, counts.sum()), np.int64)
        ranges.divide(self.starts, self.sizes, counts, owners, starts, sizes)
        return RowRanges(starts, sizes, _taken(self.row_bytes, owners))

    def at_most(self, nbytes: int) -> RowRanges:
        """Cut each range evenly into pieces of at most about `nbytes`."""
        return self.divided(-(self.sizes * self.row_bytes // -max(nbytes, 1)))

    def cut_at(self, cuts: np.ndarray) -> RowRanges:
        """Cut these ranges, which must ascend, at some ordinals. A cut outside them has no effect."""
        stops = self.starts + self.sizes
        starts = np.union1d(self.starts, cuts)
        owners = self.starts.searchsorted(starts, "right") - 1
        ends = np.minimum(np.append(starts[1:], stops[-1]), stops[owners])
        is_inside = (owners >= 0) & (starts < ends)
        return RowRanges(starts[is_inside], (ends - starts)[is_inside], self.row_bytes[owners[is_inside]])

    def ascending(self) -> RowRanges:
        """Return the same ranges in file order."""
        return self._sorted_by(self.starts)

    def joined(self, row_groups: np.ndarray) -> RowRanges:
        """Join ascending ranges that touch within a row group. `row_groups` has each range's row group."""
        touches = self.starts[1:] == self.starts[:-1] + self.sizes[:-1]
        goes_on = touches & (row_groups[1:] == row_groups[:-1])
        firsts = np.flatnonzero(np.concatenate([[True], ~goes_on]))
        return RowRanges(self.starts[firsts], np.add.reduceat(self.sizes, firsts), self.row_bytes[firsts])

    def spread(self, key: int) -> RowRanges:
        """Return the ranges in a random order, in which any few neighbours come from all over this one."""
        ranks = np.empty(len(self), np.int64)
        shuffle.spread_ranks(key, ranks)
        return self._sorted_by(ranks)

    def _sorted_by(self, keys: np.ndarray) -> RowRanges:
        spare, order = np.empty((2, len(self)), np.int64)
        ranges.sort_positions(keys, spare, order)
        return RowRanges(_taken(self.starts, order), _taken(self.sizes, order), _taken(self.row_bytes, order))

    def equal_shares(self, nbytes: int, batch_size: int, skipped: int = 0) -> Iterator[tuple[int, RowRanges]]:
        """Cut the sequence into equal shares of at most about `nbytes`, each of whole batches.

        Yield the place of each share's first row, with the share. Shares that end within the first `skipped`
        rows are left out.
        """
        count = min(-(self.nbytes // -max(nbytes, 1)), -(self.rows // -batch_size))
        if not count:
            return

        def start_of(share: int) -> int:
            if share == count:
                return self.rows
            byte = self.nbytes * share // count
            owner = bisect_right(self._bytes_before.data, byte) - 1
            row_in_owner = (byte - self._bytes_before.item(owner)) // self.row_bytes.item(owner)
            row = self._rows_before.item(owner) + row_in_owner
            return row - row % batch_size

        first = bisect_right(range(1, count + 1), skipped, key=start_of)
        for start, stop in pairwise(map(start_of, range(first, count + 1))):
            if start < stop:
                yield start, self.between(start, stop)


def _copied(numbers: np.ndarray) -> np.ndarray:
    return np.frombuffer(bytearray(numbers.data), np.int64)


def _taken(numbers: np.ndarray, positions: np.ndarray) -> np.ndarray:
    taken = np.empty(len(positions), np.int64)
    copy_rows(numbers, positions, numbers.itemsize, False, taken)
    return taken

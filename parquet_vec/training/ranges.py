"""Ranges of rows in some order, and the ways to cut and reorder them."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from parquet_vec.kernels.rows import shuffle


class RowRanges:
    """A sequence of ranges of rows, each of which lies within one row group.

    Range `i` has `sizes[i]` rows, from the ordinal `starts[i]` on, and each of them takes `row_bytes[i]`
    bytes. A row's place is the number of rows that come before it in this sequence.
    """

    def __init__(self, starts: np.ndarray, sizes: np.ndarray, row_bytes: np.ndarray) -> None:
        self.starts = starts
        self.sizes = sizes
        self.row_bytes = row_bytes
        self._rows_before = np.concatenate([[0], sizes.cumsum()])
        self._bytes_before = np.concatenate([[0], (sizes * row_bytes).cumsum()])
        self.rows: int = self._rows_before.item(-1)
        self.nbytes: int = self._bytes_before.item(-1)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, index: Any) -> RowRanges:
        return RowRanges(self.starts[index], self.sizes[index], self.row_bytes[index])

    def between(self, start: int, stop: int) -> RowRanges:
        """Return the rows whose places are from `start` up to `stop`."""
        before = self._rows_before
        first = before.searchsorted(start, "right") - 1
        last = before.searchsorted(stop)
        touched = self[first:last]
        bounds = before[first : last + 1].clip(start, stop)
        return RowRanges(
            touched.starts + bounds[:-1] - before[first:last], np.diff(bounds), touched.row_bytes
        )

    def divided(self, counts: np.ndarray) -> RowRanges:
        """Cut each range evenly into its count of pieces, or into single rows if it has fewer rows."""
        counts = counts.clip(1, self.sizes)
        owners = np.repeat(np.arange(len(self)), counts)
        wholes = self[owners]
        number_in_whole = np.arange(len(owners)) - (counts.cumsum() - counts)[owners]
        # Where a range does not divide evenly, its first `longer` pieces have one more row.
        size, longer = np.divmod(wholes.sizes, counts[owners])
        starts = wholes.starts + number_in_whole * size + np.minimum(number_in_whole, longer)
        return RowRanges(starts, np.where(number_in_whole < longer, size + 1, size), wholes.row_bytes)

    def at_most(self, nbytes: int) -> RowRanges:
        """Cut each range evenly into pieces of at most about `nbytes`."""
        return self.divided(-(self.sizes * self.row_bytes // -max(nbytes, 1)))

    def cut_at(self, cuts: np.ndarray) -> RowRanges:
        """Cut these ranges, which must ascend, at some ordinals. A cut outside them has no effect."""
        stops = self.starts + self.sizes
        starts = np.union1d(self.starts, cuts)
        owners = self.starts.searchsorted(starts, "right") - 1
        ends = np.minimum(np.append(starts[1:], stops[-1]), stops[owners])
        return RowRanges(starts, ends - starts, self.row_bytes[owners])[(owners >= 0) & (starts < ends)]

    def ascending(self) -> RowRanges:
        """Return the same ranges in file order."""
        return self[self.starts.argsort()]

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
        return self[ranks.argsort()]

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
            owner = int(self._bytes_before.searchsorted(byte, "right")) - 1
            row_in_owner = (byte - self._bytes_before.item(owner)) // self.row_bytes.item(owner)
            row = self._rows_before.item(owner) + row_in_owner
            return row - row % batch_size

        first = bisect_right(range(1, count + 1), skipped, key=start_of)
        for start, stop in pairwise(map(start_of, range(first, count + 1))):
            if start < stop:
                yield start, self.between(start, stop)

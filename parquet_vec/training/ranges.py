"""Ranges of rows in some order, and the ways to cut and reorder them."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from parquet_vec.kernels.rows import shuffle


class RowRanges:
    """Each has `sizes` rows of one row group, from the ordinal `starts` on, which take `row_bytes` each."""

    def __init__(self, starts: np.ndarray, sizes: np.ndarray, row_bytes: np.ndarray) -> None:
        self.starts, self.sizes, self.row_bytes = starts, sizes, row_bytes
        self._rows_before = np.concatenate([[0], sizes.cumsum()])
        self._bytes_before = np.concatenate([[0], (sizes * row_bytes).cumsum()])
        self.rows: int = self._rows_before.item(-1)
        self.nbytes: int = self._bytes_before.item(-1)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, index: Any) -> RowRanges:
        return RowRanges(self.starts[index], self.sizes[index], self.row_bytes[index])

    def between(self, start: int, stop: int) -> RowRanges:
        """The rows from one place in their order to a later one."""
        before = self._rows_before
        first, last = before.searchsorted(start, "right") - 1, before.searchsorted(stop)
        ends, own = before[first : last + 1].clip(start, stop), self[first:last]
        return RowRanges(own.starts + ends[:-1] - before[first:last], np.diff(ends), own.row_bytes)

    def divided(self, counts: np.ndarray) -> RowRanges:
        """Each cut evenly into so many, or into single rows if it has fewer."""
        counts = counts.clip(1, self.sizes)
        owners = np.repeat(np.arange(len(self)), counts)
        places, own = np.arange(len(owners)) - (counts.cumsum() - counts)[owners], self[owners]
        size, longer = np.divmod(own.sizes, counts[owners])
        return RowRanges(
            own.starts + places * size + np.minimum(places, longer), size + (places < longer), own.row_bytes
        )

    def at_most(self, nbytes: int) -> RowRanges:
        """Each cut evenly into ranges of about so many bytes, or fewer."""
        return self.divided(-(self.sizes * self.row_bytes // -max(nbytes, 1)))

    def cut_at(self, cuts: np.ndarray) -> RowRanges:
        """For ranges that ascend: the same rows, with a range starting at each of these that they hold."""
        stops, starts = self.starts + self.sizes, np.union1d(self.starts, cuts)
        owners = self.starts.searchsorted(starts, "right") - 1
        ends = np.minimum(np.append(starts[1:], stops[-1]), stops[owners])
        return RowRanges(starts, ends - starts, self.row_bytes[owners])[(owners >= 0) & (starts < ends)]

    def ascending(self) -> RowRanges:
        """In file order."""
        return self[self.starts.argsort()]

    def joined(self, row_groups: np.ndarray) -> RowRanges:
        """For ranges that ascend, and the row group of each: those that touch within a row group as one."""
        goes_on = (self.starts[1:] == self.starts[:-1] + self.sizes[:-1]) & (
            row_groups[1:] == row_groups[:-1]
        )
        firsts = np.flatnonzero(np.concatenate([[True], ~goes_on]))
        return RowRanges(self.starts[firsts], np.add.reduceat(self.sizes, firsts), self.row_bytes[firsts])

    def spread(self, key: int) -> RowRanges:
        """In a random order in which any few that follow each other come from all over the present one."""
        shuffle.spread_ranks(key, ranks := np.empty(len(self), np.int64))
        return self[ranks.argsort()]

    def equal_shares(self, nbytes: int, batch_size: int, skipped: int = 0) -> Iterator[tuple[int, RowRanges]]:
        """Equal lots of at most about `nbytes` and of whole batches, each after the place of its first row.

        Those that end within the first `skipped` rows are left out.
        """
        count = min(-(self.nbytes // -max(nbytes, 1)), -(self.rows // -batch_size))

        def place(share: int) -> int:
            if share == count:
                return self.rows
            byte = self.nbytes * share // count
            owner = int(self._bytes_before.searchsorted(byte, "right")) - 1
            row = self._rows_before.item(owner) + (
                byte - self._bytes_before.item(owner)
            ) // self.row_bytes.item(owner)
            return row - row % batch_size

        first = bisect_right(range(1, count + 1), skipped, key=place)
        for start, stop in pairwise(map(place, range(first, count + 1)) if count else ()):
            if start < stop:
                yield start, self.between(start, stop)

"""Decides the order of an epoch's rows.

The order follows from the files and the settings alone, by whole numbers and our own random generator. A
saved state is a place in that order. So any change to it, here or in what is used here, needs a new
version of states.

A window is the rows that are decoded together, and fills half the loader's buffer.

1. The source is cut into *stretches* of at most a quarter of a window. Those are put in a random order, of
   which each rank takes an equal share. That needs only the footers.
2. A rank goes through its stretches in *rounds* of 16 windows. A round's stretches are cut at their pages
   into *tiles*, which are put in a random order and dealt to the windows.
3. A window is decoded, and its rows are dealt at random, in short runs, to *shuffle groups*. Each group is
   shuffled, and cut into batches.

A window is not shuffled as a whole, because a random read beyond the CPU's cache takes over ten times as long
as one within it. The shuffle would then cost several times as much as decoding. A column of a shuffle group
fits in the cache.
"""

from __future__ import annotations

from collections.abc import Iterator
from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from parquet_vec.decode.workers import Workers
from parquet_vec.kernels.rows import shuffle
from parquet_vec.read.random.row_sizes import leaf_bytes
from parquet_vec.read.random.windows import WindowReader
from parquet_vec.training.ranges import RowRanges
from parquet_vec.training.settings import LoaderSettings
from parquet_vec.training.tiles import cut_at_pages
from parquet_vec.vectors.operations.picking import Picks
from parquet_vec.vectors.operations.runs import Runs

_WINDOWS_IN_ROUND = 16
_STRETCHES_IN_WINDOW = 4
_FEWEST_STRETCHES = 32  # Each rank or worker gets at least this many, so that its rows come from all over.
_MOST_STRETCHES = 1 << 20  # This bounds the memory that the order of a huge source takes.
# A shuffle group aims at the larger of these two sizes.
_GROUP_BYTES = 8 << 20
_GROUP_BYTES_OF_LEAF = 128 << 10
_MOST_ROWS_IN_GROUP = 1 << 17
# A group is a copy, on top of the buffer, so it is kept to a small share of a window.
_FEWEST_GROUPS = 8
_SMALLEST_GROUP = 1 << 20
# Shorter runs mix better. A run needs to be only long enough to repay one miss of the cache.
_RUNS_IN_GROUP = 256
_LONGEST_RUN = 256
_RUN_BYTES = 16 << 10


class WindowRows(NamedTuple):
    """The rows that make up one window."""

    place: int
    """The number of rows that the rank or worker hands out in its epoch before these."""
    ranges: RowRanges
    """The rows, in file order."""


class EpochOrder:
    """The order in which one rank, or one of its workers, gets its rows of one epoch."""

    def __init__(self, reader: WindowReader, settings: LoaderSettings, epoch: int) -> None:
        self._reader = reader
        self._settings = settings
        self._epoch = epoch
        self._window_bytes = settings.window_bytes
        self._sharers = max(settings.sharers, 1)
        # The first row group stands for all.
        sizes = leaf_bytes(reader.rows.row_groups[:1], reader.leaves_of(0))
        self._group_bytes = min(
            max(_GROUP_BYTES, _GROUP_BYTES_OF_LEAF * sizes.size),
            max(self._window_bytes // _FEWEST_GROUPS, _SMALLEST_GROUP),
        )
        self._widest_leaf = int(sizes.max(initial=1))

    def windows(self, skipped: int, workers: Workers) -> Iterator[WindowRows]:
        """Yield the rows of each window, leaving out the windows that end within the first `skipped` rows."""
        batch_size = self._settings.batch_size
        window_bytes = self._window_bytes
        rounds = self._stretches().equal_shares(_WINDOWS_IN_ROUND * window_bytes, batch_size, skipped)
        for first, stretches in rounds:
            tiles = stretches.ascending()
            tiles = tiles.joined(self._reader.rows.row_group_of(tiles.starts))
            if self._settings.shuffle and tiles.nbytes > window_bytes:
                # A small source of a mix needs fewer tiles, since the other sources add their own.
                scale = min(self._sharers, _STRETCHES_IN_WINDOW)
                tiles = cut_at_pages(tiles, self._reader, window_bytes * scale, workers)
                tiles = tiles.spread(self._key("blocks", first))
            for place, window in tiles.equal_shares(window_bytes, batch_size, skipped - first):
                yield WindowRows(first + place, window.ascending())

    def shuffle_groups(self, window: WindowRows, skipped: int) -> Iterator[tuple[int, Picks]]:
        """Yield each shuffle group's place in the epoch, and the rows that it picks from the window."""
        rows = window.ranges.rows
        is_shuffled = self._settings.shuffle
        size = min(max(self._group_bytes * rows // window.ranges.nbytes, 1), _MOST_ROWS_IN_GROUP)
        # These ranges are positions in the window. Each row counts as one byte, so all sizes are in rows.
        runs = RowRanges(starts=np.array([0]), sizes=np.array([rows]), row_bytes=np.array([1]))
        if rows <= 2 * size:
            size = rows
        elif is_shuffled:
            longest = min(size // _RUNS_IN_GROUP, _LONGEST_RUN, _RUN_BYTES // self._widest_leaf)
            runs = runs.at_most(longest).spread(self._key("runs", window.place))
        for start, share in runs.equal_shares(size, self._settings.batch_size, skipped - window.place):
            place = window.place + start
            group = share.ascending()
            order = self._permutation(group.rows, place) if is_shuffled else None
            yield place, Picks(Runs.of_sizes(group.starts, group.sizes), order)

    def _stretches(self) -> RowRanges:
        """Return this rank's or worker's stretches, in the order in which it goes through them."""
        settings = self._settings
        rows = self._reader.rows
        ranges = RowRanges(rows.firsts[:-1], np.diff(rows.firsts), self._reader.row_bytes)
        if settings.shuffle:
            ranges = self._dealt(ranges, settings.world_size, "stretches")
        ranges = ranges.between(*settings.rows_of_rank(rows.count))
        if settings.shuffle and settings.workers > 1:
            ranges = self._dealt(ranges.ascending(), settings.workers, "workers")
        return ranges.between(*settings.rows_of_worker(ranges.rows))

    def _dealt(self, ranges: RowRanges, readers: int, purpose: str) -> RowRanges:
        """Cut ranges into stretches that are short enough for so many readers, in a random order."""
        nbytes = min(
            self._window_bytes // _STRETCHES_IN_WINDOW, ranges.nbytes // (_FEWEST_STRETCHES * readers)
        )
        least_bytes = ranges.nbytes * self._sharers // _MOST_STRETCHES
        return ranges.at_most(max(nbytes, least_bytes)).spread(self._key(purpose))

    def _permutation(self, count: int, place: int) -> np.ndarray:
        order = np.empty(count, np.int32)
        shuffle.permute(self._key("rows", place), order)
        return order

    def _key(self, purpose: str, place: int = 0) -> int:
        """Return the seed of one random choice.

        The `purpose` is hashed, so saved states depend on the exact word that each caller passes. All ranks
        must agree on the order of the stretches, and a rank's workers on how they divide its share. Every
        other choice differs between them.
        """
        settings = self._settings
        if purpose == "stretches":
            rank, worker = 0, 0
        elif purpose == "workers":
            rank, worker = settings.rank, 0
        else:
            rank, worker = settings.rank, settings.worker
        text = " ".join(map(str, [settings.seed, self._epoch, purpose, rank, worker, place]))
        return int.from_bytes(blake2b(text.encode(), digest_size=7).digest(), "little")

"""The order of an epoch's rows.

It follows from the files and the settings alone, by whole numbers and our own random generator. A saved
state is a place in it, so whatever changes it, here or in what is used here, needs a new `state.VERSION`.

1. The source is cut into *stretches* of a quarter of a window. Those are put in a random order, of which each
   rank takes an equal row group. That needs only the footers.
2. A rank goes through its stretches in *rounds* of 16 windows. A round's stretches are cut at their pages
   into *tiles*, which are put in a random order and dealt to the *windows*.
3. A window is decoded, and its rows are dealt at random, in short runs, to *servings* of which a column fits
   in the cache. Each serving is shuffled, and cut into batches.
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

_WINDOWS_IN_ROUND, _STRETCHES_IN_WINDOW = 16, 4
_FEWEST_STRETCHES, _MOST_STRETCHES = 32, 1 << 20  # for each reader; for the whole source
_GROUP_BYTES, _GROUP_BYTES_OF_LEAF, _MOST_ROWS_IN_GROUP = 8 << 20, 128 << 10, 1 << 17
_FEWEST_GROUPS, _SMALLEST_GROUP = 8, 1 << 20  # they come on top of the buffer
_RUNS_IN_GROUP, _LONGEST_RUN, _RUN_BYTES = 256, 256, 16 << 10  # a run is what repays a miss of the cache


class WindowRows(NamedTuple):
    """The ascending rows of a window, and the place of its first among those of the reader's epoch."""

    place: int
    ranges: RowRanges


class EpochOrder:
    """One reader's rows of one epoch. A reader is a rank, or one of its workers."""

    def __init__(self, reader: WindowReader, settings: LoaderSettings, epoch: int) -> None:
        self._reader, self._settings, self._epoch = reader, settings, epoch
        self._window_bytes = settings.window_bytes
        sizes = leaf_bytes(
            reader.rows.row_groups[:1], reader.leaves_of(0)
        )  # the first row group stands for all
        self._group_bytes = min(
            max(_GROUP_BYTES, _GROUP_BYTES_OF_LEAF * sizes.size),
            max(self._window_bytes // _FEWEST_GROUPS, _SMALLEST_GROUP),
        )
        self._widest_leaf = int(sizes.max(initial=1))

    def windows(self, skipped: int, workers: Workers) -> Iterator[WindowRows]:
        """The windows that have rows after the first `skipped`."""
        batch_size, window_bytes = self._settings.batch_size, self._window_bytes
        for first, stretches in self._stretches().equal_shares(
            _WINDOWS_IN_ROUND * window_bytes, batch_size, skipped
        ):
            tiles = stretches.ascending()
            tiles = tiles.joined(self._reader.rows.row_group_of(tiles.starts))
            if self._settings.shuffle and tiles.nbytes > window_bytes:
                tiles = cut_at_pages(tiles, self._reader, window_bytes, workers)
                tiles = tiles.spread(self._key("blocks", first))  # saved states count on this word
            for place, window in tiles.equal_shares(window_bytes, batch_size, skipped - first):
                yield WindowRows(first + place, window.ascending())

    def shuffle_groups(self, window: WindowRows, skipped: int) -> Iterator[tuple[int, Picks]]:
        """A window's rows as they are handed out, each lot after the place of its first row."""
        rows, is_shuffled = window.ranges.rows, self._settings.shuffle
        size = min(max(self._group_bytes * rows // window.ranges.nbytes, 1), _MOST_ROWS_IN_GROUP)
        runs = RowRanges(*np.array([[0], [rows], [1]]))
        if rows <= 2 * size:
            size = rows
        elif is_shuffled:
            longest = min(size // _RUNS_IN_GROUP, _LONGEST_RUN, _RUN_BYTES // self._widest_leaf)
            runs = runs.at_most(longest).spread(self._key("runs", window.place))
        for start, own in runs.equal_shares(size, self._settings.batch_size, skipped - window.place):
            place, own = window.place + start, own.ascending()
            order = self._permutation(own.rows, place) if is_shuffled else None
            yield place, Picks(Runs.of_sizes(own.starts, own.sizes), order)

    def _stretches(self) -> RowRanges:
        settings, rows = self._settings, self._reader.rows
        ranges = RowRanges(rows.firsts[:-1], np.diff(rows.firsts), self._reader.row_bytes)
        if settings.shuffle:
            ranges = self._dealt(ranges, settings.world_size, "stretches")
        ranges = ranges.between(*settings.rows_of_rank(rows.count))
        if settings.shuffle and settings.workers > 1:
            ranges = self._dealt(ranges.ascending(), settings.workers, "workers")
        return ranges.between(*settings.rows_of_worker(ranges.rows))

    def _dealt(self, ranges: RowRanges, readers: int, purpose: str) -> RowRanges:
        nbytes = min(
            self._window_bytes // _STRETCHES_IN_WINDOW, ranges.nbytes // (_FEWEST_STRETCHES * readers)
        )
        return ranges.at_most(max(nbytes, ranges.nbytes // _MOST_STRETCHES)).spread(self._key(purpose))

    def _permutation(self, count: int, place: int) -> np.ndarray:
        shuffle.permute(self._key("rows", place), order := np.empty(count, np.int32))
        return order

    def _key(self, purpose: str, place: int = 0) -> int:
        """All ranks must agree on the stretches, and should differ in all else."""
        settings = self._settings
        reader = (
            (0, 0)
            if purpose == "stretches"
            else (settings.rank, 0 if purpose == "workers" else settings.worker)
        )
        text = " ".join(map(str, [settings.seed, self._epoch, purpose, *reader, place]))
        return int.from_bytes(blake2b(text.encode(), digest_size=7).digest(), "little")

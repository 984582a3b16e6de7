"""Names and reads pieces of the orders that `order.py` decides.

What a rank has still to read of a source is a list of pieces. When the number of ranks changes, the old
ranks' lists are joined and cut anew. The rows are not shuffled again.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from parquet_vec.decode.workers import Workers
from parquet_vec.read.random.reordered import picks_in_order
from parquet_vec.read.random.windows import Window, WindowReader
from parquet_vec.read.stream.blocks import read_ahead
from parquet_vec.training.order import EpochOrder, WindowRows
from parquet_vec.training.ranges import RowRanges
from parquet_vec.training.settings import LoaderSettings
from parquet_vec.vectors.operations.picking import Picks
from parquet_vec.vectors.operations.runs import Runs

_FEW_SHARERS = 8  # A copy of so large a part of the buffer would take more memory than it saves.

Group = tuple[Window, Picks, int, int]
"""A window, some rows to pick from it, and where the wanted ones start and stop among those."""


class Piece(NamedTuple):
    """The rows from `start` up to `stop` of those that one of `world_size` ranks, or its worker, reads.

    They are counted from the start of the loader's epoch, and on through the epochs after it.
    """

    rank: int
    world_size: int
    start: int
    stop: int
    tokens_done: int = 0
    """How many tokens of the first row have been packed already."""


def count_rows(pieces: Iterable[Piece]) -> int:
    """Return the number of rows in some pieces."""
    return sum(piece.stop - piece.start for piece in pieces)


def between(pieces: Iterable[Piece], start: int, stop: int) -> list[Piece]:
    """Return the rows from `start` up to `stop` of some pieces that are laid end to end."""
    found = []
    before = 0
    for piece in pieces:
        first = piece.start + max(start - before, 0)
        last = min(piece.start + stop - before, piece.stop)
        if first < last:
            tokens_done = piece.tokens_done if first == piece.start else 0
            found.append(piece._replace(start=first, stop=last, tokens_done=tokens_done))
        before += piece.stop - piece.start
    return found


def after(pieces: Sequence[Piece], rows: int, tokens: int = 0) -> list[Piece]:
    """Return what is left of some pieces after so many rows, and so many tokens of the next row."""
    left = between(pieces, rows, count_rows(pieces))
    if tokens:
        left[0] = left[0]._replace(tokens_done=tokens)
    return left


def read_pieces(
    reader: WindowReader, settings: LoaderSettings, epoch: int, pieces: Iterable[Piece], workers: Workers
) -> Iterator[Group]:
    """Yield the rows of some pieces. No group has rows of two pieces."""
    epochs = _by_epoch(pieces, settings, epoch, reader.rows.count_asked)
    if not settings.shuffle and (asked := reader.rows.order_asked) is not None:
        for of_rank, _, start, stop in epochs:
            first = of_rank.own_rows(len(asked)).start
            numbers = asked[first + start : first + stop]
            for window, picks in picks_in_order(
                reader, numbers, of_rank.batch_size, of_rank.window_bytes, workers
            ):
                yield window, picks, 0, picks.runs.rows
                del window
        return

    def windows() -> Iterator[tuple[EpochOrder, int, int, WindowRows, Window]]:
        for of_rank, number, start, stop in epochs:
            order = EpochOrder(reader, of_rank, number)
            for rows in order.windows(start, workers):
                if rows.place >= stop:
                    break
                yield order, start, stop, rows, decode(rows.ranges)

    def decode(ranges: RowRanges) -> Window:
        window = reader.read(ranges.starts, ranges.starts + ranges.sizes, workers)
        # A window's arrays have room for all of each page that it touches, which would add up over a mix.
        if settings.sharers > _FEW_SHARERS and 4 * workers.settings.result_bytes > 5 * ranges.nbytes:
            return reader.copy_of(window, Runs(np.array([0]), np.array([0, window.rows])))
        return window

    for order, start, stop, rows, window in read_ahead(windows(), workers):
        for place, picks in order.shuffle_groups(rows, start):
            if place < stop:
                yield window, picks, max(start - place, 0), min(stop - place, picks.runs.rows)
        del window  # It is freed before another one is decoded.


def _by_epoch(
    pieces: Iterable[Piece], settings: LoaderSettings, epoch: int, rows: int
) -> Iterator[tuple[LoaderSettings, int, int, int]]:
    """Cut pieces where epochs end. Yield each part's settings and epoch, and its start and stop in that."""
    for piece in pieces:
        of_rank = settings.of_rank(piece.rank, piece.world_size)
        size = len(of_rank.own_rows(rows))
        for first in range(piece.start - piece.start % size, piece.stop, size):
            yield of_rank, epoch + first // size, max(piece.start - first, 0), min(piece.stop - first, size)

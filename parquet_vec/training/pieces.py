"""Names, divides and reads pieces of the orders that `order.py` decides.

What a rank has still to read is a list of pieces. When the number of ranks changes, the old ranks' lists are
joined and cut anew. The rows are not shuffled again, so pieces of pieces name places in the same orders.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from parquet_vec.decode.workers import Workers
from parquet_vec.read.random.reordered import blocks_in_order
from parquet_vec.read.random.windows import Window, WindowReader
from parquet_vec.read.stream.blocks import Block, read_ahead
from parquet_vec.read.stream.rebatching import slice_of_block
from parquet_vec.training.order import EpochOrder, WindowRows
from parquet_vec.training.settings import LoaderSettings
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.operations.picking import Picks


class Piece(NamedTuple):
    """The rows from `start` up to `stop` in the order that one of `world_size` ranks has in an epoch.

    In a worker, that order is the worker's own.
    """

    epoch: int
    world_size: int
    rank: int
    start: int
    stop: int
    tokens_done: int = 0
    """How many tokens of the first row have been packed already."""

    @classmethod
    def whole(cls, settings: LoaderSettings, rows: int, epoch: int) -> Piece:
        """Return all that a rank or worker reads in an epoch of a source with so many rows."""
        first, last = settings.rows_of_rank(rows)
        start, stop = settings.rows_of_worker(last - first)
        return cls(epoch, settings.world_size, settings.rank, 0, stop - start)

    def settings(self, own: LoaderSettings) -> LoaderSettings:
        """Return the settings of the rank whose order this is, given those of the rank that reads it."""
        return own._replace(world_size=self.world_size, rank=self.rank)


def count_rows(pieces: Iterable[Piece]) -> int:
    """Return the number of rows in some pieces."""
    return sum(piece.stop - piece.start for piece in pieces)


def between(pieces: Sequence[Piece], start: int, stop: int | None = None) -> list[Piece]:
    """Return the pieces that hold the rows from `start` up to `stop` of some pieces laid end to end."""
    stop = count_rows(pieces) if stop is None else stop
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


def read_pieces(
    reader: WindowReader, settings: LoaderSettings, pieces: Iterable[Piece], workers: Workers
) -> Iterator[Block]:
    """Yield the rows of some pieces in blocks. No block has rows of two pieces."""
    if _is_in_asked_order(reader, settings):
        for piece in pieces:
            yield from _blocks_as_asked(reader, piece.settings(settings), piece, workers)
        return
    for window, picks, start, stop in _shuffle_groups(reader, settings, pieces, workers):
        yield slice_of_block(reader.block_of(window, picks), start, stop)
        del window  # It is freed before another one is decoded.


def locate_pieces(
    reader: WindowReader, settings: LoaderSettings, pieces: Iterable[Piece], workers: Workers
) -> Iterator[tuple[ColumnVector, np.ndarray]]:
    """Yield what `read_pieces` would of the first column, as a vector and the positions of those rows in it.

    This saves a copy for a caller that copies the rows anyway.
    """
    if _is_in_asked_order(reader, settings):
        for block in read_pieces(reader, settings, pieces, workers):
            yield block.columns[0], np.arange(block.rows)
        return
    for window, picks, start, stop in _shuffle_groups(reader, settings, pieces, workers):
        yield window.columns[0], picks.positions[start:stop]
        del window


def _shuffle_groups(
    reader: WindowReader, settings: LoaderSettings, pieces: Iterable[Piece], workers: Workers
) -> Iterator[tuple[Window, Picks, int, int]]:
    """Yield each shuffle group's window and picks, and where a piece starts and stops among those picks."""

    def windows() -> Iterator[tuple[Piece, EpochOrder, WindowRows, Window]]:
        for piece in pieces:
            order = EpochOrder(reader, piece.settings(settings), piece.epoch)
            for rows in order.windows(piece.start, workers):
                starts = rows.ranges.starts
                yield piece, order, rows, reader.read(starts, starts + rows.ranges.sizes, workers)
                if rows.place + rows.ranges.rows >= piece.stop:
                    break

    for piece, order, rows, window in read_ahead(windows(), workers):
        for place, picks in order.shuffle_groups(rows, piece.start):
            if place >= piece.stop:
                break
            start = max(piece.start - place, 0)
            stop = min(piece.stop - place, picks.runs.rows)
            yield window, picks, start, stop
        del window


def _is_in_asked_order(reader: WindowReader, settings: LoaderSettings) -> bool:
    """Return whether an epoch is unshuffled, and its `rows` option has an order other than the files'."""
    return not settings.shuffle and reader.rows.order_asked is not None


def _blocks_as_asked(
    reader: WindowReader, settings: LoaderSettings, piece: Piece, workers: Workers
) -> Iterator[Block]:
    """Return the blocks of a piece of an epoch that is in the order of the `rows` option."""
    asked = reader.rows.order_asked
    assert asked is not None
    first, last = settings.rows_of_rank(len(asked))
    first += settings.rows_of_worker(last - first)[0]
    order = asked[first + piece.start : first + piece.stop]
    return blocks_in_order(reader, order, settings.batch_size, settings.window_bytes, workers, is_whole=False)

"""Hands out the batches of a loader that has `weights` or `pack`, and so has no end.

Each source is read, and packed, by itself. The rows of a batch are then drawn from the sources in a fixed
pattern, which is the same on every rank. Saved states depend on that pattern, and on each source's settings.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import repeat
from typing import Any

import numpy as np

from parquet_vec.decode.values.joining import join_vectors
from parquet_vec.decode.workers import Workers
from parquet_vec.errors import printable
from parquet_vec.format.schema.schema import Schema
from parquet_vec.kernels.rows.packing import pack_rows
from parquet_vec.read.random.windows import Window, WindowReader
from parquet_vec.stats import ReadStats
from parquet_vec.system import pool
from parquet_vec.system.finalizers import keeping_interrupts
from parquet_vec.table import Table
from parquet_vec.training.epochs import Place
from parquet_vec.training.packing import Pack, packed_vectors
from parquet_vec.training.pieces import Piece, after, between, count_rows, read_pieces
from parquet_vec.training.settings import LoaderSettings
from parquet_vec.training.sources import Sources
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.layout import layout_of
from parquet_vec.vectors.operations.runs import Runs

_NO_END = 1 << 53
_ALL_WEIGHTS = 1 << 32  # Weights become whole numbers with about this sum, so that all machines agree.
_BLOCK_BYTES = 16 << 20  # Batches are made a block at a time, so that small ones share the cost of Python.
_BLOCKS_IN_BUFFER = 4
_BYTES_TO_MIX_ROW = 64  # Choosing a row's source and finding its place take about this much memory.
_BYTES_TO_SHUFFLE_ROW = 16  # A row's place in the order of its source takes about this much.
_SHARE_WITH_THREADS = 64 << 20  # A source with less of the buffer has no threads or scratch of its own.
_BYTES_OF_THREADS = 36 << 20  # A source that has those pays about this much for them, out of its share.
_FEWEST_EMPTY_ROWS = 256  # A rank may get only the empty lists of a tiny source for a few epochs.


def whole_weights(weights: Iterable[float]) -> list[int]:
    """Check the `weights` argument, and return whole numbers in the same proportions."""
    weights = list(map(float, weights))
    if not (all(0 <= weight < math.inf for weight in weights) and any(weights)):
        raise ValueError(f"weights must be finite, not negative and not all zero, unlike {weights}")
    total = math.fsum(weights)
    return [round(weight / total * _ALL_WEIGHTS) for weight in weights]


def without_end(settings: LoaderSettings) -> list[Piece]:
    """Return all that a rank or worker reads of a source."""
    return [Piece(settings.rank, settings.world_size, 0, _NO_END)]


def take_over_source(settings: LoaderSettings, rows: int, old_ranks: Sequence[list[Piece]]) -> list[Piece]:
    """Return a rank's pieces of a source of so many rows, given those of each rank of another `world_size`.

    The last piece of a rank has no end. Ranks that pack reach an epoch at different times, so the new ranks
    share what is left of every epoch that any has begun.
    """
    settings = settings._replace(batch_size=1, drop_last=False)
    sizes = [len(settings.of_rank(rank, len(old_ranks)).own_rows(rows)) for rank in range(len(old_ranks))]
    lasts = [(pieces[-1], size) for pieces, size in zip(old_ranks, sizes, strict=True)]
    begun = max(-((last.start + bool(last.tokens_done)) // -size) for last, size in lasts)
    left = [piece for pieces in old_ranks for piece in pieces[:-1]]
    left += [last._replace(stop=begun * size) for last, size in lasts]
    later = after(without_end(settings), begun * len(settings.own_rows(rows)))
    return between(left, *settings.rows_of_rank(count_rows(left))) + later


@keeping_interrupts
def endless_batches(
    sources: Sources,
    settings: LoaderSettings,
    weights: list[int],
    pack: Pack | None,
    schema: Schema,
    place: Place,
) -> Iterator[Table]:
    """Yield one worker's batches. They start at `place`, which moves with them."""
    place.is_pending = False
    place.pieces = pieces = place.pieces or [without_end(settings)] * len(weights)
    size = settings.batch_size
    # A packed token and its position take at most 12 bytes. Any other row is copied three times.
    widest = max(int(reader.row_bytes.max()) for reader in sources.readers)
    row_bytes = 12 * pack.length if pack else 3 * widest
    block_bytes = min(_BLOCK_BYTES, settings.buffer_bytes // _BLOCKS_IN_BUFFER)
    most_batches = max(block_bytes // (size * (row_bytes + _BYTES_TO_MIX_ROW) + 16 * len(weights)), 1)
    rows = size  # Blocks start small, since a full one may be many epochs of a source.
    done = np.zeros((1, len(weights), 2), np.int64)  # This has `Place.done` after each batch of a block.
    with ExitStack() as stack:
        shared = stack.enter_context(sources.plans[0].workers(ReadStats(), threads=1))
        cursors = []
        for number, reader in enumerate(sources.readers):
            of_source, is_large = _settings_of_source(settings, weights[number], len(weights), reader)
            workers = (
                stack.enter_context(sources.workers(number, of_source.buffer_bytes)) if is_large else shared
            )
            # The loader's epoch only chooses the orders that each source goes through.
            epoch = (place.epoch * len(weights) + number) * _NO_END
            cursors.append(_Cursor(reader, of_source, epoch, pieces[number], workers))
        while True:
            slots = _deal(np.arange(rows), place.batches * size, weights)
            stops = np.zeros((rows, 2), np.int64)
            if pack:
                columns = _packed_columns(cursors, slots, stops, pack, schema, size)
            else:
                columns = _mixed_columns(cursors, slots, stops, shared, size)
            done = np.repeat(done[-1:], rows // size, axis=0)
            for number, own_slots in slots.items():
                counts = own_slots.searchsorted(np.arange(size, rows + 1, size))
                done[counts > 0, number] = stops[own_slots[counts[counts > 0] - 1]]
            for own_done in done:
                place.done = own_done
                place.batches += 1
                yield Table(schema, list(map(next, columns)), size, shared.stats)
            del columns  # The block is freed before another one is made.
            rows = min(2 * rows, most_batches * size)


def _settings_of_source(
    settings: LoaderSettings, weight: int, count: int, reader: WindowReader
) -> tuple[LoaderSettings, bool]:
    """Return the settings of one of `count` sources, and whether its share of the buffer merits threads.

    Half the buffer is divided equally, since a tiny share would decode each page many times, and half by the
    weights. A source without threads is not read ahead, so its one window may take three quarters of its
    share. The rest is for the blocks, the shared scratch, and memory that is rounded up to its few sizes.
    """
    half = settings.buffer_bytes // 2
    share = max(half // count + half * weight // _ALL_WEIGHTS, 1)
    is_large = share >= _SHARE_WITH_THREADS
    row_bytes = int(reader.row_bytes.min())
    for_rows = share - _BYTES_OF_THREADS if is_large else share * 3 // 2
    usable = for_rows * row_bytes // (row_bytes + _BYTES_TO_SHUFFLE_ROW)
    sharers = (settings.buffer_bytes + share // 2) // share
    return settings._replace(batch_size=1, drop_last=False, buffer_bytes=usable, sharers=sharers), is_large


def _deal(slots: np.ndarray, first: int, weights: list[int], source: int = 0) -> dict[int, np.ndarray]:
    """Deal the `slots` of a block among the sources from `source` on, which have had `first` rows so far.

    The first half of the sources get evenly spaced slots, and each half deals its own in the same way.
    """
    if not len(slots):
        return {}
    if len(weights) == 1:
        return {source: slots}
    half = len(weights) // 2
    weight = sum(weights[:half])
    total = sum(weights)
    taken, remainder = divmod(first * weight + total // 2, total)
    is_early = np.diff((remainder + np.arange(len(slots) + 1) * weight) // total) > 0
    early = _deal(slots[is_early], taken, weights[:half], source)
    return early | _deal(slots[~is_early], first - taken, weights[half:], source + half)


class _Cursor:
    """Goes through the rows of one source, and holds one window of them."""

    def __init__(
        self,
        reader: WindowReader,
        settings: LoaderSettings,
        epoch: int,
        pieces: list[Piece],
        workers: Workers,
    ) -> None:
        self.reader = reader
        self._pieces = pieces
        self._groups = read_pieces(reader, settings, epoch, pieces, workers)
        self._positions = np.empty(0, np.int64)
        """Where the next rows are in the window."""
        self._rows_done = 0
        self._tokens_done = 0

    def take(self, count: int) -> tuple[list[list[ColumnVector]], np.ndarray]:
        """Return copies of the next rows in some parts, and how many rows are done after each row."""
        stops = np.arange(count) + self._rows_done + 1
        parts = []
        while count:
            self._fill()
            positions = self._positions[:count]
            parts.append(
                self.reader.copy_of(self._window, Runs(positions, np.arange(len(positions) + 1))).columns
            )
            self._advance(len(positions))
            count -= len(positions)
        return parts, stops

    def pack(self, pack: Pack, slots: np.ndarray, arrays: list[np.ndarray], stops: np.ndarray) -> None:
        """Fill some rows of the arrays of tokens and positions, and note in `stops` where each row ends."""
        tokens, positions = arrays
        separator = np.array([] if pack.separator is None else [pack.separator], tokens.dtype)
        filled = 0
        empty_rows = 0
        while filled < len(slots) * pack.length:
            self._fill()
            lists: Any = self._window.columns[0]
            if lists.items.null_count:
                raise self._refusal(pack, "has a null among its tokens, which cannot be packed")
            filled_before = filled
            rows, self._tokens_done, filled = pack_rows(
                lists.items.values, lists.offsets, self._positions, tokens.itemsize, separator,
                self._rows_done, self._tokens_done, slots, pack.length, filled, tokens, positions, stops,
            )  # fmt: skip
            del lists
            self._advance(rows)
            empty_rows = empty_rows + rows if filled == filled_before else 0
            if empty_rows > max(2 * self.reader.rows.count, _FEWEST_EMPTY_ROWS):
                raise self._refusal(pack, "gives this rank no tokens to pack")

    def _fill(self) -> None:
        """Go on to the next group of rows, if none is left of this one."""
        if not len(self._positions):
            self._window = Window([], 0)  # It is freed before another one is decoded.
            self._window, picks, start, stop = next(self._groups)
            self._positions = picks.positions[start:stop]
            self._tokens_done = after(self._pieces, self._rows_done)[0].tokens_done

    def _advance(self, rows: int) -> None:
        self._positions = self._positions[rows:]
        self._rows_done += rows

    def _refusal(self, pack: Pack, problem: str) -> ValueError:
        return ValueError(
            f'column "{printable(pack.column)}" of {self.reader.rows.plan.file_set.name} {problem}'
        )


def _packed_columns(
    cursors: list[_Cursor],
    slots: dict[int, np.ndarray],
    stops: np.ndarray,
    pack: Pack,
    schema: Schema,
    size: int,
) -> list[Iterator[ColumnVector]]:
    """Return each column of a block in batches of `size` rows. Each source packs straight into its slots."""
    dtypes = [layout_of(field.type.children[0].type).dtype for field in schema]
    arrays = [pool.empty(len(stops) * pack.length * dtype.itemsize).view(dtype) for dtype in dtypes]
    for number, of_source in slots.items():
        cursors[number].pack(pack, of_source, arrays, stops)
    return list(map(packed_vectors, schema, arrays, repeat(size)))


def _mixed_columns(
    cursors: list[_Cursor], slots: dict[int, np.ndarray], stops: np.ndarray, workers: Workers, size: int
) -> list[Iterator[ColumnVector]]:
    """Return each column of a block of the sources' own rows, in batches of `size` rows."""
    parts = []
    for number, of_source in slots.items():
        own_parts, stops[of_source, 0] = cursors[number].take(len(of_source))
        parts += own_parts
    order = np.empty(len(stops), np.int64)
    order[np.concatenate(list(slots.values()))] = np.arange(len(stops))
    plans = [cursor.reader.rows.plan for cursor in cursors]
    is_stable = plans[0].options.dictionary_mode == "stable"
    columns = [
        join_vectors(vectors, workers.workspace, is_stable).take(order)
        for vectors in zip(*parts, strict=True)
    ]
    for plan in reversed(plans):  # The first source's vocabularies decide, as they do the codes.
        plan.mark_dictionaries(columns, is_batch=True)
    return [column.split(size) for column in columns]

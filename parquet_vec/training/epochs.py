"""Hands out one epoch of a loader in batches, or the rest of one that other ranks have begun."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import starmap
from typing import Any

from parquet_vec.decode.workers import Workers
from parquet_vec.read.random.windows import Window, WindowReader
from parquet_vec.read.stream.batch_reader import cut_blocks
from parquet_vec.read.stream.blocks import Block
from parquet_vec.read.stream.rebatching import in_whole_batches, slice_of_block
from parquet_vec.system.finalizers import keeping_interrupts
from parquet_vec.table import Table
from parquet_vec.training.pieces import Piece, after, between, count_rows, read_pieces
from parquet_vec.training.settings import LoaderSettings
from parquet_vec.vectors.operations.picking import Picks


@dataclass
class Place:
    """How far a loader has come: its epoch, and the number of batches of it that are done."""

    epoch: int = 0
    batches: int = 0
    pieces: list[list[Piece]] | None = None
    """What the iteration reads of each source, unless that follows from `batches`."""
    done: Any = None
    """For each source, how many rows of its pieces are done, and how many tokens of the next row."""
    is_pending: bool = True
    """True until an iteration is asked for a batch. Until then, the next iteration starts from here."""

    @property
    def is_at_start(self) -> bool:
        """Whether the whole epoch is still to come."""
        return not (self.batches or self.pieces)

    def pieces_left(self) -> list[list[Piece]] | None:
        """Return what is still to come of `pieces`."""
        if self.pieces is None or self.done is None:
            return self.pieces
        return [after(piece, *map(int, done)) for piece, done in zip(self.pieces, self.done, strict=True)]


def rest_of_epoch(settings: LoaderSettings, rows: int, place: Place) -> list[Piece]:
    """Return what a rank or worker has still to read of an epoch of so many rows."""
    if place.pieces:
        return place.pieces[0]
    rank_rows = len(settings.own_rows(rows))
    start = place.batches * settings.batch_size
    if start == rank_rows and place.batches < settings.batches_of_worker(rows):
        start -= settings.batch_size // 2  # This is the second half of the last batch.
    return after([Piece(settings.rank, settings.world_size, 0, rank_rows)], start)


def take_over_epoch(settings: LoaderSettings, rows: int, epoch: int, left: list[Piece]) -> Place:
    """Return a rank's place in an epoch of so many rows, of which other ranks have `left` some pieces."""
    count = count_rows(left)
    if not settings.can_share(count):
        raise ValueError(
            f"the {count:,} rows left of epoch {epoch} cannot give {settings.world_size} ranks "
            f"the same number of batches; call set_epoch({epoch + 1}) instead, to go on without them"
        )
    batches = settings.batches_of_rank(rows) - settings.batches_of_rank(count)
    return Place(epoch, batches, [between(left, *settings.rows_of_rank(count))])


@keeping_interrupts
def epoch_batches(
    reader: WindowReader, settings: LoaderSettings, place: Place, workers: Workers
) -> Iterator[Table]:
    """Yield one worker's batches of an epoch. They start at `place`, which moves with them."""

    def block_of(window: Window, picks: Picks, start: int, stop: int) -> Block:
        return slice_of_block(reader.block_of(window, picks), start, stop)

    place.is_pending = False
    plan = reader.rows.plan
    size = settings.batch_size
    count = settings.batches_of_worker(reader.rows.count_asked)
    pieces = rest_of_epoch(settings, reader.rows.count_asked, place)
    rows = count_rows(pieces)
    done = 0
    with workers:
        blocks: Iterator[Block] = starmap(
            block_of, read_pieces(reader, settings, place.epoch, pieces, workers)
        )
        if place.pieces:
            is_stable = plan.options.dictionary_mode == "stable"
            blocks = in_whole_batches(blocks, workers.new_workspace(), size, is_stable)
        for batch, _ in cut_blocks(blocks, plan, plan.schema, size, workers.stats):
            parts = [batch]
            # A rank with one row fewer than another may have one batch fewer, and the other would wait.
            if done + size == rows and place.batches + 1 < count:
                parts = [batch[: (size + 1) // 2], batch[(size + 1) // 2 :]]
            for batch in parts:
                done += batch.num_rows
                place.batches += 1
                place.done = [(done, 0)]
                yield batch

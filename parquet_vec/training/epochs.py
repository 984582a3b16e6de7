"""The batches of one epoch."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from parquet_vec.column.workers import Workers
from parquet_vec.read.batches import cut_blocks
from parquet_vec.read.blocks import Block
from parquet_vec.read.reordered import blocks_in_order
from parquet_vec.read.windows import Window, WindowReader
from parquet_vec.system.finalizers import keeping_interrupts
from parquet_vec.table import Table
from parquet_vec.training.order import EpochOrder, Lot
from parquet_vec.training.settings import LoaderSettings


@dataclass
class Place:
    """The batches of an epoch that are done. It `is_pending` until an iteration is asked for a batch."""

    epoch: int = 0
    batches: int = 0
    is_pending: bool = True


@keeping_interrupts
def epoch_batches(
    reader: WindowReader, settings: LoaderSettings, rows: int, place: Place, workers: Workers
) -> Iterator[Table]:
    """A reader's batches of an epoch of so many rows, from a place that moves on with them."""
    place.is_pending = False
    plan, size = reader.rows.plan, settings.batch_size
    first, last = settings.rows_of_rank(rows)
    start, stop = settings.rows_of_worker(last - first)
    count = -((stop - start) // -size)
    # A rank that has a row less than another may have a batch less. It then halves its last.
    halves = stop == last - first and stop <= (settings.batches_of_rank(rows) - 1) * size
    if place.batches >= count + halves:
        return
    skipped = min(place.batches, count - 1) * size
    with workers:
        if settings.shuffle or (asked := reader.rows.order_asked) is None:
            blocks = _blocks(EpochOrder(reader, settings, place.epoch), reader, skipped, workers)
        else:
            own = asked[first + start + skipped : first + stop]
            blocks = blocks_in_order(reader, own, size, settings.window_bytes, workers, is_whole=False)
        aside = [output.field for output in plan.index_outputs]
        for batch, _ in cut_blocks(_marked(blocks, reader), plan.schema, aside, size, workers.stats):
            if halves and place.batches >= count - 1:
                if place.batches < count:
                    place.batches += 1
                    yield batch[: (size + 1) // 2]
                batch = batch[(size + 1) // 2 :]
            place.batches += 1
            yield batch


def _marked(blocks: Iterator[Block], reader: WindowReader) -> Iterator[Block]:
    plan = reader.rows.plan
    for block in blocks:
        plan.mark_dictionaries(block.columns, is_batch=True)
        yield block
        del block


def _blocks(order: EpochOrder, reader: WindowReader, skipped: int, workers: Workers) -> Iterator[Block]:
    """With threads, one window is decoded ahead of the one in use."""
    next_window, process = partial(_read_next, order.windows(skipped, workers), reader, workers), os.getpid()
    found = next_window()
    while found:
        coming = workers.start_ahead(next_window) if workers.threads > 1 else next_window
        for place, picks in order.servings(found[0], skipped):
            yield _without_first(reader.block_of(found[1], picks), skipped - place)
            if workers.threads > 1 and os.getpid() != process:
                raise RuntimeError("a threaded Loader's epoch cannot go on after fork; iterate over it anew")
        del found
        found = coming()


def _read_next(lots: Iterator[Lot], reader: WindowReader, workers: Workers) -> tuple[Lot, Window] | None:
    if (lot := next(lots, None)) is None:
        return None
    return lot, reader.read(lot.ranges.starts, lot.ranges.starts + lot.ranges.sizes, workers)


def _without_first(block: Block, rows: int) -> Block:
    if rows <= 0:
        return block
    columns, labels = ([each[rows:] for each in own] for own in (block.columns, block.labels))
    return Block(columns, block.rows - rows, labels, block.progress)

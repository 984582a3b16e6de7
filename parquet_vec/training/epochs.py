"""Decodes one epoch of a loader, window by window, and hands it out in batches."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from parquet_vec.decode.workers import Workers
from parquet_vec.read.random.reordered import blocks_in_order
from parquet_vec.read.random.windows import Window, WindowReader
from parquet_vec.read.stream.batch_reader import cut_blocks
from parquet_vec.read.stream.blocks import Block, read_ahead
from parquet_vec.system.finalizers import keeping_interrupts
from parquet_vec.table import Table
from parquet_vec.training.order import EpochOrder, WindowRows
from parquet_vec.training.settings import LoaderSettings


@dataclass
class Place:
    """How far a loader has come: its epoch, and the number of batches of it that are done."""

    epoch: int = 0
    batches: int = 0
    is_pending: bool = True
    """True until an iteration is asked for a batch. Until then, the next iteration starts from here."""


@keeping_interrupts
def epoch_batches(
    reader: WindowReader, settings: LoaderSettings, rows: int, place: Place, workers: Workers
) -> Iterator[Table]:
    """Yield one worker's batches of an epoch of `rows` rows. They start at `place`, which moves with them."""
    place.is_pending = False
    plan = reader.rows.plan
    size = settings.batch_size
    first, last = settings.rows_of_rank(rows)
    start, stop = settings.rows_of_worker(last - first)
    count = -((stop - start) // -size)
    # A rank with one row fewer than another may have one batch fewer, and the other would wait for it. So
    # the worker that has the rank's last batch then hands it out in two halves.
    has_last_batch = stop == last - first
    halves = has_last_batch and stop <= (settings.batches_of_rank(rows) - 1) * size
    if place.batches >= (count + 1 if halves else count):
        return
    skipped = min(place.batches, count - 1) * size
    with workers:
        asked = None if settings.shuffle else reader.rows.order_asked
        if asked is None:
            blocks = _epoch_blocks(EpochOrder(reader, settings, place.epoch), reader, skipped, workers)
        else:
            order = asked[first + start + skipped : first + stop]
            blocks = blocks_in_order(reader, order, size, settings.window_bytes, workers, is_whole=False)
        for batch, _ in cut_blocks(blocks, plan, plan.schema, size, workers.stats):
            if halves and place.batches >= count - 1:
                if place.batches < count:  # A resumed epoch may have had the first half already.
                    place.batches += 1
                    yield batch[: (size + 1) // 2]
                batch = batch[(size + 1) // 2 :]
            place.batches += 1
            yield batch


def _epoch_blocks(order: EpochOrder, reader: WindowReader, skipped: int, workers: Workers) -> Iterator[Block]:
    """Yield an epoch's rows in blocks, leaving out the first `skipped` rows."""

    def decode(window_rows: WindowRows) -> tuple[WindowRows, Window]:
        ranges = window_rows.ranges
        return window_rows, reader.read(ranges.starts, ranges.starts + ranges.sizes, workers)

    for window_rows, window in read_ahead(map(decode, order.windows(skipped, workers)), workers):
        for place, picks in order.shuffle_groups(window_rows, skipped):
            yield _without_first(reader.block_of(window, picks), skipped - place)
        del window  # It is freed before another one is decoded.


def _without_first(block: Block, rows: int) -> Block:
    if rows <= 0:
        return block
    columns = [column[rows:] for column in block.columns]
    return Block(columns, block.rows - rows, block.progress)

"""Hands a stream's blocks to the user: as tables by `BatchReader`, and as dicts by `RowIterator`."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from functools import partial
from inspect import GEN_CLOSED, getgeneratorstate
from itertools import repeat
from typing import TYPE_CHECKING, Any, Self

from parquet_vec.decode.workers import Workers
from parquet_vec.errors import Failure, repeatable
from parquet_vec.format.schema.schema import Schema
from parquet_vec.format.writers.pandas_index import with_row_labels
from parquet_vec.interop.pandas.saved_index import NO_INDEX, SavedIndex
from parquet_vec.options import DEFAULT_BATCH_SIZE, positive
from parquet_vec.plan.columns.numbered_column import NumberedColumn
from parquet_vec.plan.columns.result_column import ResultColumn
from parquet_vec.plan.plan import Plan
from parquet_vec.read.filter.wanted_row_groups import WantedRowGroups, iter_wanted_row_groups
from parquet_vec.read.stream.batch_count import count_batches
from parquet_vec.read.stream.blocks import Block, FileOrderBlocks, read_ahead
from parquet_vec.read.stream.file_by_file import file_by_file_blocks
from parquet_vec.stats import ReadStats
from parquet_vec.system.finalizers import keeping_interrupts
from parquet_vec.table import Table

if TYPE_CHECKING:
    import asyncio

WHOLE_BLOCKS = (1 << 62) + 1
"""The `batch_size` for a consumer that takes batches of any size, such as Polars. Each is then a block.

A fixed number of rows would be too much memory for wide rows, and too long a wait for rare matches.
"""
_WHOLE_BLOCK_BYTES = 48 << 20
_USED = "this BatchReader has been read already, wholly or in part; call iter_batches again for each pass"
_CLOSED = "this BatchReader is closed"


def open_blocks(
    plan: Plan,
    result_columns: Sequence[ResultColumn],
    coming: Iterable[WantedRowGroups],
    workers: Workers,
    batch_size: int,
    reuses_memory: bool = False,
) -> Iterator[Block]:
    """Return the blocks of some of a plan's columns. With `reuses_memory`, each lasts only until the next."""
    if plan.is_reordered:
        # Few streams are reordered, so the others do not pay for importing this.
        from parquet_vec.read.random.reordered import reordered_blocks

        return reordered_blocks(plan, result_columns, workers, batch_size)
    return FileOrderBlocks(plan, result_columns, coming, workers, batch_size, reuses_memory)


@keeping_interrupts
def _read_blocks(
    plan: Plan, later_plans: Iterator[Plan] | None, workers: Workers, batch_size: int
) -> Iterator[Block]:
    """Yield a stream's blocks, and end its threads when the stream ends or is dropped."""
    if batch_size == WHOLE_BLOCKS:
        workers.settings.least_block_bytes = min(_WHOLE_BLOCK_BYTES, plan.options.limits.result_bytes // 8)
        batch_size = DEFAULT_BATCH_SIZE if plan.is_reordered else 1
    with workers:
        if later_plans:
            blocks = file_by_file_blocks(plan, later_plans, workers, batch_size)
        else:
            blocks = open_blocks(
                plan, plan.table_result_columns, iter_wanted_row_groups(plan, workers), workers, batch_size
            )
        yield from read_ahead(blocks, workers, is_last=lambda block: block.progress == 1)


def cut_blocks(
    blocks: Iterator[Block], plan: Plan, schema: Schema, batch_size: int, stats: ReadStats
) -> Generator[tuple[Table, float], None, None]:
    """Cut blocks into tables of a plan's `schema`, and yield each table with the progress after it."""
    hidden = plan.index_result_columns
    index_fields = [column.field for column in hidden if not isinstance(column, NumberedColumn)]
    count = len(schema)
    progress_before = 0.0
    for columns, rows, progress in blocks:
        plan.mark_dictionaries(columns, is_batch=True)
        batches: Iterator[tuple[Any, ...]] = repeat(())  # A read of no columns still has rows.
        if columns:
            batches = zip(*[column.split(batch_size) for column in columns], strict=True)
        for left, batch in zip(range(rows, 0, -batch_size), batches, strict=False):
            size = batch_size if left > batch_size else left
            index = NO_INDEX
            if hidden:
                index = SavedIndex.of_hidden_columns(index_fields, batch[count:])
                batch = batch[:count]
            progress_to_come = (progress - progress_before) * (left - size) / rows
            yield Table(schema, list(batch), size, stats, index), progress - progress_to_come
        progress_before = progress
        del columns, batches, batch, index  # The block is freed before the next one is decoded.


def _whole_ranges(plan: Plan) -> Sequence[range]:
    """Return the ranges that pandas saved as labels, if the read has all of one file's rows in order."""
    options = plan.options
    ranges = plan.file_set.label_ranges
    picks_rows = plan.drops_rows or options.row_groups is not None
    return ranges[0] if ranges and len(ranges) == 1 and not picks_rows else ()


class BatchReader:
    """Tables of `batch_size` rows: an iterator, an async iterator and a context manager.

    A batch stays valid after the next is read. Closing or dropping the reader frees its threads and files.
    It is read once: any later use raises `ValueError`, so that it cannot pass for the whole source.
    """

    def __init__(
        self, plan: Plan, batch_size: int, stats: ReadStats, later_plans: Iterator[Plan] | None = None
    ) -> None:
        """Prepare to read a plan. A stream that goes file by file has `later_plans` for its other files."""
        batch_size = positive("batch_size", batch_size)
        workers = plan.workers(stats)
        self.schema = plan.schema
        self.stats = stats
        """What the read has done so far."""
        self.progress = 0.0
        """The share of the source's rows that lie behind the latest batch, from 0.0 to 1.0."""
        self._settings = workers.settings
        blocks = _read_blocks(plan, later_plans, workers, batch_size)
        self._batches = cut_blocks(blocks, plan, self.schema, batch_size, stats)
        if plan.options.progress:
            from parquet_vec.read.progress import stream_progress

            self._batches = stream_progress(self._batches)
        self._labels = _whole_ranges(plan)
        self._batch_count = count_batches(plan, batch_size)
        self._batches_read = 0
        self._lock = threading.Lock()
        self._failure: Failure | None = None
        self._is_closed = False
        self._has_started = False
        self._has_ended = False
        self._is_exported = False
        self._abandoned: deque[asyncio.Future[Table | None]] = deque()
        """The reads whose `await` was cancelled. Their batches go to the next callers."""

    def __iter__(self) -> Self:
        if self._has_ended or self._is_exported:
            raise ValueError(_USED)
        if self._is_closed:
            raise ValueError(_CLOSED)
        return self

    def __len__(self) -> int:
        """Return the number of batches that are left, which progress bars ask for.

        If that is not known, raise `TypeError`, which `list` and `tqdm` take to mean that there is no length.
        """
        if self._batch_count is None:
            raise TypeError("the number of batches in this stream is not known until it has been read")
        return self._batch_count - self._batches_read

    def __bool__(self) -> bool:
        """Return True, as other iterators do. Python would otherwise ask for the length."""
        return True

    def __next__(self, for_export: bool = False) -> Table:
        with self._lock:
            if self._is_exported and not for_export:
                raise ValueError(_USED)
            if self._failure:
                raise self._failure()
            self._has_started = True
            try:
                batch, self.progress = next(self._batches)
                self._batches_read += 1
                return batch
            except BaseException as error:
                was_cut_short = self._is_closed and not self._has_ended
                if was_cut_short and isinstance(error, StopIteration | CancelledError):
                    raise ValueError(_CLOSED) from None
                if isinstance(error, StopIteration):
                    self.progress = 1.0
                    self._has_ended = True
                else:
                    self._failure = repeatable(error)
                raise

    def _export(self) -> Iterator[Table]:
        """Return all the batches to the first Arrow stream that asks for one, and refuse any other."""
        with self._lock:
            if self._has_started or self._is_exported:
                raise ValueError(_USED)
            self._is_exported = True
        return iter(partial(self.__next__, for_export=True), None)

    def close(self) -> None:
        """Stop reading, and free the threads and files."""
        self._is_closed = True
        self._settings.is_cancelled = True  # A thread that is in `__next__` then stops, and frees the lock.
        with self._lock:
            self._batches.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __aiter__(self) -> Self:
        return self.__iter__()

    async def __anext__(self) -> Table:
        """Read on another thread. If the wait is cancelled, its batch goes to the next call."""
        import asyncio

        loop = asyncio.get_running_loop()
        if self._abandoned:
            coming = self._abandoned.popleft()
        else:
            coming = loop.run_in_executor(None, next, self, None)
        try:
            batch = await asyncio.shield(coming)
        except asyncio.CancelledError:
            self._abandoned.appendleft(coming)
            raise
        if batch is None:
            raise StopAsyncIteration
        return batch

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        import asyncio

        await asyncio.to_thread(self.close)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Return a lazy Arrow stream of all the batches. It uses up the reader only once a batch is pulled.

        DuckDB calls this method more than once for one query, so the call itself must consume nothing.
        """
        from parquet_vec.interop.arrow.capsules import export_stream

        schema = Schema(self.schema, with_row_labels(self.schema.metadata, self._labels))
        return export_stream(schema, self._export, requested_schema)

    def __repr__(self) -> str:
        return f"<BatchReader of {len(self.schema)} columns, {self.progress:.0%} read>"


class RowIterator:
    """A stream's rows, as a dict for each. Unlike a generator, it raises if it is looped over again."""

    def __init__(self, batches: BatchReader) -> None:
        self._batches = batches
        self._rows = _rows(batches)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        if getgeneratorstate(self._rows) == GEN_CLOSED:
            raise ValueError("the rows have been read already; call iter_rows again")
        return self._rows

    def __next__(self) -> dict[str, Any]:
        return next(self._rows)

    def close(self) -> None:
        """Stop reading, and free the threads and files."""
        self._rows.close()
        self._batches.close()


@keeping_interrupts
def _rows(batches: BatchReader) -> Generator[dict[str, Any], None, None]:
    with batches:
        for batch in batches:
            yield from batch.to_pylist()

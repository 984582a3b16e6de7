"""`BatchReader`: a stream of tables."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import CancelledError
from functools import partial
from itertools import repeat
from typing import TYPE_CHECKING, Any, Self

from parquet_vec.errors import Failure, repeatable
from parquet_vec.format.schema import Schema
from parquet_vec.options import positive
from parquet_vec.plan.plan import Plan
from parquet_vec.read.blocks import Block, matching_parts, open_blocks
from parquet_vec.read.workers import Workers
from parquet_vec.stats import ReadStats
from parquet_vec.system.finalizers import keeping_interrupts
from parquet_vec.table import Table

if TYPE_CHECKING:
    import asyncio

DEFAULT_BATCH_SIZE = 65_536


@keeping_interrupts
def _read_blocks(plan: Plan, workers: Workers, batch_size: int) -> Iterator[Block]:
    """With threads, one block is read ahead of the one in use."""
    with workers:
        blocks = open_blocks(plan, plan.outputs, matching_parts(plan, workers), workers)
        next_block = partial(blocks.next_block, batch_size)
        block, process = next_block(), os.getpid()
        is_stable = plan.options.dictionary_mode == "stable"
        while block:
            coming = workers.start_ahead(next_block) if workers.threads > 1 else next_block
            plan.mark_dictionaries(block.columns, is_stable)
            yield block
            del block
            if workers.threads > 1 and os.getpid() != process:
                raise RuntimeError("a threaded BatchReader cannot go on after fork; open a new one")
            block = coming()


def _cut(
    blocks: Iterator[Block], schema: Schema, batch_size: int, stats: ReadStats
) -> Generator[tuple[Table, float], None, None]:
    """Each batch, with the progress after it."""
    before = 0.0
    for columns, rows, progress in blocks:
        batches = (
            zip(*[column.split(batch_size) for column in columns], strict=True) if columns else repeat(())
        )
        for left, batch in zip(range(rows, 0, -batch_size), batches, strict=False):
            size = batch_size if left > batch_size else left
            yield (
                Table(schema, list(batch), size, stats),
                progress - (progress - before) * (left - size) / rows,
            )
        before = progress
        del columns, batches, batch


class BatchReader:
    """Tables of `batch_size` rows: an iterator, an async iterator and a context manager.

    A batch stays valid after the next is read. Closing or dropping the reader frees its threads and files.
    """

    def __init__(self, plan: Plan, batch_size: int, stats: ReadStats) -> None:
        batch_size = positive("batch_size", batch_size)
        plan = plan.with_int96_units_settled(stats)
        workers = plan.workers(stats)
        self.schema = plan.schema
        self.stats = stats
        """What the read has done so far."""
        self.progress = 0.0
        """The share of the source's rows that lie behind the latest batch, from 0.0 to 1.0."""
        self._settings = workers.settings
        self._batches = _cut(_read_blocks(plan, workers, batch_size), self.schema, batch_size, stats)
        self._lock = threading.Lock()
        self._failure: Failure | None = None
        self._is_closed = False
        self._abandoned: deque[asyncio.Future[Table | None]] = deque()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Table:
        with self._lock:
            if self._failure:
                raise self._failure()
            try:
                batch, self.progress = next(self._batches)
                return batch
            except StopIteration:
                self.progress = self.progress if self._is_closed else 1.0
                raise
            except CancelledError:
                raise StopIteration from None
            except BaseException as error:
                self._failure = repeatable(error)
                raise

    def close(self) -> None:
        """Stop reading, and free the threads and files."""
        self._is_closed = self._settings.is_cancelled = True
        with self._lock:
            self._batches.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Table:
        """Read on another thread. If the wait is cancelled, its batch goes to the next call."""
        import asyncio

        loop = asyncio.get_running_loop()
        coming = (
            self._abandoned.popleft() if self._abandoned else loop.run_in_executor(None, next, self, None)
        )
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
        """A lazy Arrow stream of the batches that are left."""
        from parquet_vec.interop.capsules import export_stream

        return export_stream(self.schema, self.__iter__, holds_files=True)

    def __repr__(self) -> str:
        return f"<BatchReader of {len(self.schema)} columns, {self.progress:.0%} read>"


@keeping_interrupts
def iter_rows(batches: BatchReader) -> Iterator[dict[str, Any]]:
    """A dict for each row."""
    with batches:
        for batch in batches:
            yield from batch.to_pylist()

"""Reads a plan a block at a time.

A block is several batches that are decoded together, so that small batches do not each pay for the Python
code that sets up decoding.

Every stream is an `Iterator[Block]`. Each block but the last has a multiple of the stream's batch size in
rows, unless the `aligned` dictionary mode ends it at a row group. An iterator keeps no block that it has
handed out, and is not used again once it has raised.
"""

from __future__ import annotations

import os
from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate
from time import perf_counter
from typing import NamedTuple, Self, TypeVar

from parquet_vec.decode.row_groups import RowGroups
from parquet_vec.decode.workers import Workers
from parquet_vec.errors import CorruptFileError, Failure, ParquetError, out_of_memory, repeatable
from parquet_vec.format.schema.field_trees import flat_fields
from parquet_vec.kernels.tables import RowGroup
from parquet_vec.plan.columns.result_column import ResultColumn
from parquet_vec.plan.plan import Plan
from parquet_vec.read.columns.column_scan import ColumnScan, ListedChunks
from parquet_vec.read.columns.locate_error import first_damage
from parquet_vec.read.filter.wanted_row_groups import WantedRowGroups
from parquet_vec.vectors.base import ColumnVector

T = TypeVar("T")

_WAITING_TO_USING = 8
"""An item is not made ahead if the consumer waits for one over so many times as long as it uses one."""
_LEAST_SECONDS_TO_USE = 0.0005
"""Nor is it if the consumer uses one for less than this, since handing it over would cost what it gains."""
# Each leaf has a fixed cost in every block, so a block of more leaves is larger, up to a limit.
_SMALLEST_BLOCK = 4 << 20
_LEAVES_IN_SMALLEST_BLOCK = 3
_BYTES_PER_FURTHER_LEAF = 4 << 20
_LARGEST_BLOCK = 64 << 20
_REUSED_BYTES = 1 << 20  # Memory that is reused for each block of a leaf is small enough to stay in cache.
_REMOTE_LISTINGS_AHEAD = 2
# This bounds the full size of the row groups that are held because a few of their rows wait to be decoded.
_MOST_SELECTIVE_BYTES = 32 << 20


class Block(NamedTuple):
    """Some consecutive rows of a stream."""

    columns: list[ColumnVector]
    rows: int
    progress: float
    """The share of the source that is done after these rows."""


def read_ahead(
    items: Iterator[T], workers: Workers, is_last: Callable[[T], bool] = lambda _: False
) -> Iterator[T]:
    """Yield the items. With threads, another thread makes the next item while the latest is in use.

    That gains nothing for a consumer that is soon done with an item, and each hand-over between Python
    threads may have to wait for the GIL. So such a consumer makes the next item itself, when it asks for it.
    Nor is a thread started after an item that `is_last`, only to find that there are no more.
    """
    if workers.threads == 1:
        yield from items
        return
    process = os.getpid()
    next_item = partial(next, items, None)
    wait_for_next: Callable[[], T | None] = next_item
    seconds_to_use = None
    while True:
        asked = perf_counter()
        item = wait_for_next()
        if item is None:
            return
        seconds_waited = perf_counter() - asked
        if seconds_to_use is None:  # The consumer is not known yet, so this is a guess.
            seconds_to_use = seconds_waited / 2
        is_worth_it = seconds_to_use > max(seconds_waited / _WAITING_TO_USING, _LEAST_SECONDS_TO_USE)
        wait_for_next = workers.start_ahead(next_item) if is_worth_it and not is_last(item) else next_item
        handed_out = perf_counter()
        yield item
        del item
        seconds_to_use = perf_counter() - handed_out
        if os.getpid() != process:
            raise RuntimeError("a threaded stream or epoch cannot go on after fork; start a new one")


class FileOrderBlocks:
    """An iterator of blocks in file order. Its memory follows the block and the page, not the row group.

    A row group goes through three states. It is listed once its chunks are found, and queued once the scan
    knows of its rows. Those rows are taken when they become part of a block.
    """

    def __init__(
        self,
        plan: Plan,
        result_columns: Sequence[ResultColumn],
        coming: Iterable[WantedRowGroups],
        workers: Workers,
        batch_size: int,
        reuses_memory: bool = False,
    ) -> None:
        """Prepare to read the row groups that are `coming`.

        With `reuses_memory`, a block is valid only until the next one is asked for.
        """
        self.batch_size = batch_size
        """The number of rows in a batch. It may be changed between blocks."""
        self._plan = plan
        self._result_columns = result_columns
        self._coming = iter(coming)
        self._workers = workers
        mode = plan.options.dictionary_mode
        self._scan = ColumnScan(
            result_columns, plan.file_set.files, workers, mode, reuses_memory, plan.kept_name
        )
        types = [leaf.type for result_column in result_columns for leaf in flat_fields(result_column.field)]
        self._mode = mode if any(type.dictionary for type in types) else "stable"
        """The dictionary mode. Without dictionaries, blocks may end anywhere, as in the stable mode."""
        self._budget = max(_block_bytes(len(types), reuses_memory), workers.settings.least_block_bytes)
        """The decoded bytes that a block aims at."""
        self._least_row_bytes = 4 * max(len(result_columns), 1)
        self._ahead: deque[tuple[WantedRowGroups, list[ListedChunks]]] = deque()
        """Row groups whose chunks are listed but not yet queued, so that remote bytes arrive early."""
        self._queued: deque[list[int]] = deque()
        """Where the rows of each queued row group end, until they are all taken."""
        self._held: deque[tuple[int, RowGroups, list[ListedChunks]]] = deque()
        """Queued row groups, with the end of their rows and the chunks that hold their remote bytes."""
        self._queued_rows = 0
        self._taken_rows = 0
        self._source_rows = 0
        """The number of the source's rows up to the end of the queued row groups."""
        self._selective_bytes = 0
        """The full size of the row groups that were queued for this block and are wanted only in part."""
        self._block_rows = 1
        """The number of rows that fit in the budget, judging by the widest of the waiting rows."""
        self._failure: Failure | None = None
        """An error in the row groups after the listed ones. The rows before it come out first."""

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Block:
        try:
            block = self._read_block()
        except MemoryError:
            raise out_of_memory(self._plan.file_set.name) from None
        except ParquetError as error:
            raise error.at(self._plan.file_set.name) from None
        if not block.rows:
            self._workers.workspace.check_source()
            raise StopIteration
        return block

    def _read_block(self) -> Block:
        """Decode the next block. It has no rows if the stream has ended."""
        workers = self._workers
        workers.settings.result_bytes = 0
        rows = self._queue_block()
        ready = self._scan.fill(rows)
        ends_at_failure = self._failure and not self._ahead and rows == self._waiting
        if ready < rows or ends_at_failure:
            # The whole batches before a failure are handed out, and the next block raises it.
            rows = ready - ready % self.batch_size
            if not rows:
                workers.collect()  # A file that has changed may seem damaged.
                failure = self._scan.error or self._failure
                assert failure is not None
                raise failure()
        try:
            columns = self._scan.take(rows) if rows else []
        except CorruptFileError as error:
            suspects = [row_groups for _, row_groups, _ in self._held]
            raise first_damage(error, self._result_columns, suspects, workers) from None
        workers.collect()
        self._taken_rows += rows
        while self._queued and self._queued[0][-1] <= self._taken_rows:
            self._queued.popleft()
        while self._held and self._held[0][0] <= self._taken_rows:
            self._held.popleft()
        progress = (self._source_rows - self._waiting) / max(self._plan.source_rows, 1)
        return Block(columns, rows, progress)

    def _queue_block(self) -> int:
        """Queue enough row groups for the next block, and return its number of rows.

        If matches are rare, filling a block could hold the bytes of a whole file. So once too much is held,
        the block ends early if it has a whole batch. If it has none, the waiting rows are decoded at once,
        which lets go of their row groups.
        """
        self._selective_bytes = 0
        while self._waiting < self._rows_wanted():
            # Decoding early copies the rows that are already decoded, so it waits longer as those grow.
            if self._selective_bytes > max(
                _MOST_SELECTIVE_BYTES, self._budget * self._waiting // self._block_rows
            ):
                if self._waiting >= self.batch_size:
                    return self._waiting - self._waiting % self.batch_size
                if self._scan.fill(self._waiting) < self._waiting:
                    break
                self._held.clear()
                self._selective_bytes = 0
            if not self._queue_row_groups():
                break
        rows = min(self._rows_wanted(), self._waiting)
        return self._up_to_end_of_row_group(rows) if rows and self._mode == "stable" else rows

    def _up_to_end_of_row_group(self, rows: int) -> int:
        """Lengthen a block by up to a half, if it then has all the whole batches of its last row group.

        Small chunks are decoded whole, and the rows that a block leaves of them have to be copied.
        """
        stop = self._taken_rows + rows
        ends = next(ends for ends in self._queued if ends[-1] >= stop)
        rows_to_end = ends[bisect_left(ends, stop)] - self._taken_rows
        if 2 * rows_to_end > 3 * rows:
            return rows
        if rows_to_end == self._waiting and self._source_rows == self._plan.source_rows:
            return rows_to_end  # The stream's last batch may be short.
        return max(rows_to_end - rows_to_end % self.batch_size, rows)

    @property
    def _waiting(self) -> int:
        """The number of rows that are queued and not yet taken."""
        return self._queued_rows - self._taken_rows

    def _rows_wanted(self) -> int:
        """Return the number of rows that the next block should have.

        A block has one dictionary. So unless that is stable, only a single batch may cross row groups.
        """
        batch_size = self.batch_size
        rows = batch_size * max(round(self._block_rows / batch_size), 1)
        if self._mode == "stable" or not self._queued:
            return rows
        ends = self._queued[0]
        in_row_group = ends[bisect_right(ends, self._taken_rows)] - self._taken_rows
        if self._mode == "aligned":
            return min(rows, in_row_group)
        return min(rows, max(in_row_group - in_row_group % batch_size, batch_size))

    def _list_ahead(self) -> None:
        """List the chunks of the next few row groups, and of some more if they are remote."""
        ahead = self._ahead
        while not self._failure:
            if len(ahead) > _REMOTE_LISTINGS_AHEAD:
                return
            if ahead and ahead[-1][0].row_groups.remote_files is None:
                return
            try:
                if (wanted := next(self._coming, None)) is None:
                    return
                ahead.append((wanted, self._scan.list_chunks(wanted.row_groups)))
            except ParquetError as error:
                self._failure = repeatable(error)

    def _queue_row_groups(self) -> bool:
        """Hand the next few row groups to the scan. Return False if there are no more."""
        self._list_ahead()
        if not self._ahead:
            return False
        (row_groups, self._source_rows), listed = self._ahead.popleft()
        if len(row_groups):
            self._scan.add(listed)
            row_bytes: float = sum([chunks.bytes_per_row() for _, _, chunks in listed if chunks])
            if row_groups.kept:
                row_bytes += row_groups.kept.bytes_per_row()
            rows = max(int(self._budget / max(row_bytes, self._least_row_bytes)), 1)
            self._block_rows = min(self._block_rows, rows) if self._waiting else rows
            wanted_rows = row_groups.table[:, RowGroup.wanted].tolist()
            self._queued.append(list(accumulate(wanted_rows, initial=self._queued_rows))[1:])
            self._queued_rows = self._queued[-1][-1]
            self._held.append((self._queued_rows, row_groups, listed))
            if row_groups.is_selective:
                self._selective_bytes += int(row_bytes * row_groups.table[:, RowGroup.rows].sum())
        return True


def _block_bytes(leaves: int, reuses_memory: bool) -> int:
    """Return the decoded size that a block of so many leaves aims at."""
    if reuses_memory:
        return _REUSED_BYTES * leaves
    return min(
        _SMALLEST_BLOCK + _BYTES_PER_FURTHER_LEAF * max(leaves - _LEAVES_IN_SMALLEST_BLOCK, 0), _LARGEST_BLOCK
    )

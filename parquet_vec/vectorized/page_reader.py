"""`PageReader`: one column of a record reader, as raw pages or decoded into the caller's vector."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from parquet_vec.decode.values.joining import join_vectors
from parquet_vec.decode.workers import Workers
from parquet_vec.errors import Failure, repeatable
from parquet_vec.format.schema.field_trees import flat_fields
from parquet_vec.plan.columns.result_column import ResultColumn
from parquet_vec.plan.plan import Plan
from parquet_vec.read.filter.wanted_row_groups import WantedRowGroups
from parquet_vec.read.stream.batch_reader import open_blocks
from parquet_vec.read.stream.blocks import Block, FileOrderBlocks
from parquet_vec.vectorized.page_cursor import DataPage, PageCursor
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.operations import combine
from parquet_vec.vectors.refill import check_refillable, refill


class SharedRowGroups:
    """Filters row groups once, for several columns that each go through them at their own pace."""

    def __init__(self, source: Iterator[WantedRowGroups]) -> None:
        self._source = source
        self._seen: list[WantedRowGroups] = []
        self._failure: Failure | None = None

    def __iter__(self) -> Iterator[WantedRowGroups]:
        for position in count():
            if position == len(self._seen) and not self._draw():
                return
            yield self._seen[position]

    def _draw(self) -> bool:
        """Filter the next few row groups, and return False if there are none. Every column gets an error."""
        if self._failure:
            raise self._failure()
        try:
            wanted = next(self._source, None)
        except BaseException as error:
            self._failure = repeatable(error)
            raise
        if wanted is None:
            return False
        # These are kept until the reader closes, so the remote bytes that they hold would pile up.
        self._seen.append(wanted._replace(row_groups=wanted.row_groups.without_fetched()))
        return True


class PageReader:
    """Reads a column across row groups, as raw pages or as decoded rows. The two advance independently."""

    def __init__(
        self, plan: Plan, result_column: ResultColumn, coming: SharedRowGroups, workers: Workers
    ) -> None:
        self._result_column = result_column
        self._workers = workers
        self._mode = plan.options.dictionary_mode
        # A nested vector is refilled with a slice of the block and not a copy, so that block must last.
        reuses_memory = not result_column.field.type.is_nested
        self._open_blocks: Any = partial(
            open_blocks, plan, [result_column], coming, workers, reuses_memory=reuses_memory
        )
        self._blocks: Iterator[Block] | None = None
        self._cursor: Any = PageCursor(result_column, plan.row_groups, workers.new_workspace())
        self._decoded: ColumnVector = combine.nulls(result_column.field.type, 0)
        """The rows of the latest block. Those before `_position` have been handed out."""
        self._position = 0
        self._checked: object = None
        """The latest vector that was found fit to be refilled."""
        self._failure: Failure | None = None
        self._progress_before = self._progress_after = 0.0

    @property
    def progress(self) -> float:
        """The share of the rows that `read_vector` has passed."""
        left = (self._decoded.size - self._position) / max(self._decoded.size, 1)
        return self._progress_after - (self._progress_after - self._progress_before) * left

    def read_page(self) -> DataPage | None:
        """Return the next data page, whatever `rows` and `filters` say, or None after the last."""
        return self._pages().read_page()

    def read_dictionary_page(self) -> ColumnVector | None:
        """Return the dictionary of the latest page's chunk, or None if it has none.

        Before any page has been read, it is the dictionary of the first page's chunk.
        """
        return self._pages().read_dictionary_page()

    def read_vector(self, vector: ColumnVector) -> int:
        """Refill the vector with the next rows, and return their number: its capacity, until the end."""
        if vector is not self._checked:
            check_refillable(vector, self._result_column.field.type)
            self._checked = vector
        capacity: Any = vector.capacity
        if self._position + capacity > self._decoded.size:
            self._read_on(capacity)
        start = self._position
        self._position = stop = min(start + capacity, self._decoded.size)
        refill(vector, self._decoded, start, stop)
        return stop - start

    def close(self) -> None:
        """Free the file and the decoded pages."""
        self._stop(partial(ValueError, "the reader is closed"))

    def _stop(self, failure: Failure) -> None:
        """Let go of everything, and make every later read raise `failure`."""
        self._progress_after = self.progress
        self._failure = failure
        self._open_blocks = self._blocks = self._cursor = None
        self._decoded = combine.nulls(self._result_column.field.type, 0)
        self._position = 0

    def _read_on(self, capacity: int) -> None:
        """Decode the next block, unless the rows that are left must be handed out by themselves."""
        if self._failure:
            raise self._failure()
        rest = self._decoded.size - self._position
        if rest and (self._progress_after == 1 or self._mode == "aligned"):
            return
        # Rows are left over only if the capacity has changed. Their memory is about to be reused.
        pieces = [self._decoded.take(np.arange(self._position, self._decoded.size))] if rest else []
        self._progress_before = self.progress
        try:
            block = self._next_block(capacity)
        except BaseException as error:
            self._stop(repeatable(error))
            raise
        self._progress_after = block.progress if block else 1.0
        if block:
            pieces += block.columns
        if pieces:
            self._decoded = join_vectors(pieces, self._workers.workspace, self._mode == "stable")
            self._position = 0
            self._result_column.mark_dictionaries(self._decoded, is_batch=True)

    def _next_block(self, capacity: int) -> Block | None:
        if self._blocks is None:
            self._blocks = self._open_blocks(capacity)
        elif isinstance(self._blocks, FileOrderBlocks):
            self._blocks.batch_size = capacity
        return next(self._blocks, None)

    def _pages(self) -> PageCursor:
        """Return the cursor over raw pages, or raise if this reader cannot give them."""
        if self._failure:
            raise self._failure()
        if len(flat_fields(self._result_column.field)) > 1:
            raise TypeError("pages belong to one leaf; pass schema.column(path), not a nested field")
        return self._cursor

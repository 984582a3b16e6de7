"""Reads a plan a block at a time. A block is some whole batches: enough to make Python's share small."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from parquet_vec.column.chunk import Part
from parquet_vec.errors import Failure, ParquetError, out_of_memory, repeatable
from parquet_vec.format.field_trees import flat_fields
from parquet_vec.plan.plan import Plan
from parquet_vec.plan.projection import Output
from parquet_vec.plan.row_selection import group_rows
from parquet_vec.read.field_stream import FieldStream
from parquet_vec.read.matching import few_at_a_time
from parquet_vec.read.prefetch import prefetch_pages
from parquet_vec.read.table_read import read_columns
from parquet_vec.read.workers import Workers
from parquet_vec.vectors import combine
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.layout import layout_of

_FEWEST_BYTES, _BYTES_PER_FURTHER_LEAF, _MOST_BYTES = 4 << 20, 4 << 20, 64 << 20
_REUSED_BYTES = 1 << 20  # memory that is reused can stay in cache
_SMALL_GROUP_BYTES = 256 << 10
_REMOTE_PARTS_AHEAD = 2


class Block(NamedTuple):
    """Rows of each column, and the share of the source that is done once they are."""

    columns: list[ColumnVector]
    rows: int
    progress: float


def matching_parts(plan: Plan, workers: Workers) -> Iterator[Part]:
    """Each part with only its wanted and matching rows, which may be none, filtered a few at a time."""
    parts = plan.wanted_parts(workers.walker.workspace)
    if plan.filter is None:
        yield from parts
        return
    for wave in few_at_a_time(parts, workers.threads):
        try:
            matching: Iterable[Part] = plan.filter.apply(wave, workers)
        except ParquetError:  # the rows before the damage come first
            matching = (plan.filter.apply([part], workers)[0] for part in wave)
        yield from matching


def open_blocks(
    plan: Plan,
    outputs: Sequence[Output],
    parts: Iterable[Part],
    workers: Workers,
    reuses_memory: bool = False,
) -> FileOrderBlocks | ReorderedBlocks:
    """The blocks of some of a plan's columns. If it `reuses_memory`, each lasts only until the next."""
    if plan.rows and plan.rows.order is not None:
        return ReorderedBlocks(plan, outputs, workers)
    return FileOrderBlocks(plan, outputs, parts, workers, reuses_memory)


def _is_plain(output: Output) -> bool:
    return not (output.field.type.is_nested or layout_of(output.field.type).is_views)


class FileOrderBlocks:
    """Memory follows the block and the page, whatever the size of the row groups."""

    def __init__(
        self,
        plan: Plan,
        outputs: Sequence[Output],
        parts: Iterable[Part],
        workers: Workers,
        reuses_memory: bool,
    ) -> None:
        self._plan, self._outputs, self._parts, self._workers = plan, outputs, iter(parts), workers
        mode = plan.options.dictionary_mode
        self._streams = [FieldStream(output, workers.new_walker, mode, reuses_memory) for output in outputs]
        # A block waits for its last column, so those with text or nesting start first.
        by_cost = sorted(zip(outputs, self._streams, strict=True), key=lambda pair: _is_plain(pair[0]))
        self._slowest_first = [stream for _, stream in by_cost]
        types = [leaf.type for output in outputs for leaf in flat_fields(output.field)]
        has_dictionary = any(type.dictionary for type in types)
        self._mode = mode if has_dictionary else "stable"
        budget = min(_FEWEST_BYTES + _BYTES_PER_FURTHER_LEAF * max(len(types) - 3, 0), _MOST_BYTES)
        self._budget = _REUSED_BYTES * len(types) if reuses_memory else budget
        self._ahead: deque[tuple[Part, object]] = deque()
        self._queued: deque[tuple[int, object]] = deque()
        """For each part that the streams have not finished: where its rows end, and its prefetched bytes."""
        self._queued_rows = self._taken_rows = self._source_rows = 0
        self._block_rows = 1
        self._is_selective = False
        self._failure: Failure | None = None
        """What a filter has found in the part after those that are queued."""
        self._is_flat = not any(output.field.type.is_nested for output in outputs)
        self._latest_estimate: tuple[object, int] = None, 0

    def next_block(self, batch_size: int) -> Block | None:
        """A multiple of `batch_size` rows, except at the end; None after that."""
        try:
            return self._next_block(batch_size)
        except MemoryError:
            raise out_of_memory(self._plan.dataset.name) from None
        except ParquetError as error:
            raise error.at(self._plan.dataset.name) from None

    def _next_block(self, batch_size: int) -> Block | None:
        workers = self._workers
        workers.settings.result_bytes = 0
        while self._waiting < self._wanted(batch_size) and self._queue_part():
            pass
        rows = min(self._wanted(batch_size), self._waiting)
        ready = min(workers.map(lambda stream, _: stream.fill(rows), self._slowest_first), default=rows)
        if ready < rows or (self._failure and not self._ahead and rows == self._waiting):
            rows = ready - ready % batch_size
            if not rows:
                raise next(filter(None, [*(stream.error for stream in self._streams), self._failure]))()
        columns = [stream.take(rows) for stream in self._streams] if rows else []
        if self._is_selective:
            columns = [combine.without_dropped_rows(column) for column in columns]
        workers.collect()
        self._taken_rows += rows
        while self._queued and self._queued[0][0] <= self._taken_rows:
            self._queued.popleft()
        progress = (self._source_rows - self._waiting) / max(self._plan.source_rows, 1)
        return Block(columns, rows, progress) if rows else None

    @property
    def _waiting(self) -> int:
        return self._queued_rows - self._taken_rows

    def _wanted(self, batch_size: int) -> int:
        """A block has one dictionary, so unless that is stable only a lone batch may cross row groups."""
        rows = batch_size * max(round(self._block_rows / batch_size), 1)
        if self._mode == "stable" or not self._queued:
            return rows
        in_part = self._queued[0][0] - self._taken_rows
        return min(
            rows, in_part if self._mode == "aligned" else max(in_part - in_part % batch_size, batch_size)
        )

    def _queue_part(self) -> bool:
        """Hand the next part to the streams. Return whether there was one."""
        ahead, walker = self._ahead, self._workers.walker
        while not ahead or (ahead[-1][1] and len(ahead) <= _REMOTE_PARTS_AHEAD):
            try:
                part = next(self._parts, None)
            except ParquetError as error:
                part, self._failure = None, repeatable(error)
            if part is None:
                break
            ahead.append((part, prefetch_pages([part], self._outputs, walker)))
        if not ahead:
            return False
        part, prefetched = ahead.popleft()
        self._source_rows += group_rows(part)
        if part.rows:
            for stream in self._streams:
                stream.add(part)
            rows = self._rows_per_block(part)
            self._block_rows = min(self._block_rows, rows) if self._waiting else rows
            self._queued_rows += part.rows
            self._queued.append((self._queued_rows, prefetched))
            self._is_selective |= part.selection is not None
        return True

    def _rows_per_block(self, part: Part) -> int:
        """Small row groups of one shape share an estimate, which would take as long as decoding them.

        Not if they have lists, since a few bytes can hold any number of items.
        """
        group = part.footer.row_groups[part.row_group]
        shape = id(part.footer.schema), group.num_rows, group.total_byte_size.bit_length()
        is_small = self._is_flat and 0 < group.total_byte_size < _SMALL_GROUP_BYTES
        if not (is_small and shape == self._latest_estimate[0]):
            self._latest_estimate = shape, self._rows_within_budget(part)
        return self._latest_estimate[1]

    def _rows_within_budget(self, part: Part) -> int:
        """How many of the part's rows take about a block's memory."""
        rows, size = group_rows(part), 1
        for field in filter(None, (output.in_file(part.footer) for output in self._outputs)):
            for leaf in field.leaves():
                layout, entries, text = layout_of(leaf.logical_type), rows, 0
                if layout.is_views or leaf.max_repetition_level:
                    meta: Any = part.footer.chunk(part.row_group, leaf.index).meta_data
                    entries, text = (
                        (meta.num_values, meta.total_uncompressed_size * layout.is_views) if meta else (0, 0)
                    )
                size += max(entries, rows) * layout.width + max(text, 0)
        return self._budget * rows // max(size, 4 * rows * max(len(self._outputs), 1))


class ReorderedBlocks:
    """For `rows` that do not ascend: they are read once, in file order, and handed out in the user's."""

    def __init__(self, plan: Plan, outputs: Sequence[Output], workers: Workers) -> None:
        self._plan, self._outputs, self._workers = plan, outputs, workers
        self._columns: list[ColumnVector] = []
        self._order: Any = None
        self._done = 0

    def next_block(self, batch_size: int) -> Block | None:
        """One batch; None after the last."""
        if self._order is None:
            self._columns, _, self._order = read_columns(self._plan, self._outputs, self._workers)
        order = self._order[self._done : self._done + batch_size]
        self._done += len(order)
        if not len(order):
            return None
        columns = [combine.without_dropped_rows(column.take(order)) for column in self._columns]
        return Block(columns, len(order), self._done / len(self._order))

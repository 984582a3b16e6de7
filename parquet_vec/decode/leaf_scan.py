"""Decodes some leaves of some row groups: all at once for a table, or some rows at a time for a stream."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Mapping, Sequence

import numpy as np

from parquet_vec.decode.leaf_buffers import LeafBuffers, LeafRows, Mapper
from parquet_vec.decode.row_groups import File, RowGroups
from parquet_vec.decode.run import run_schedule
from parquet_vec.decode.schedule import STREAM_TASK, TABLE_TASK, Schedule, schedule
from parquet_vec.decode.span_errors import locate, span_error
from parquet_vec.decode.spans import ChunkSpans, cut_span
from parquet_vec.decode.tables import copy_table, join_tables, take_rows
from parquet_vec.decode.workers import Workers
from parquet_vec.errors import Failure, LimitExceededError, ParquetError, UnsupportedFeatureError, repeatable
from parquet_vec.format.schema.types import ColumnDescriptor
from parquet_vec.kernels.spans.steps import Cursor, pop_spans, start_cursors, tally
from parquet_vec.kernels.tables import Leaf, RowGroup, Span

_ENTRIES_PER_STEP = 1 << 20
"""Where a selection leaves it unknown how many of a list's entries are wanted, a step decodes so many."""
_ENTRIES_PER_WANTED_ENTRY = 16
"""A window's step takes up to so many times its wanted entries, since each further step copies its rows."""
_LIMIT_TO_ENTRIES = 64
"""Memory that stays unused counts towards `Limits.result_bytes`, so that limit over this caps such a step."""


class LeafScan:
    """Decodes some leaves of some row groups, in one step or in many.

    A caller lists the chunks of the row groups, `add`s them, `fill`s some of their rows, and `take`s those.

    Pages are decoded whole, so a leaf may have rows past those that are taken. They wait for the next step.

    A table raises at its first fault. A stream undoes the step that met one, decodes it again page by page,
    and keeps the fault as `error`, so that the rows before the damage can still be taken.
    """

    def __init__(
        self,
        columns: Sequence[ColumnDescriptor],
        mappers: Mapping[int, Mapper],
        workers: Workers,
        is_stream: bool,
        reuses_memory: bool = False,
    ) -> None:
        self._leaves = LeafBuffers(columns, mappers, reuses_memory)
        self._workers = workers
        self._is_stream = is_stream
        self._is_selective = False
        self._files: Sequence[File] = ()
        self._spans: np.ndarray | None = None
        """The spans of a table that is decoded in one step."""
        self._queue: SpanQueue | None = None
        """The spans of any other scan."""
        self._step_entries = _ENTRIES_PER_STEP
        self._failures: dict[int, Failure] = {}
        self._has_failed = bytearray(len(columns))
        """A flag for each leaf in `_failures`, for the kernel that chooses spans."""
        self.error: Failure | None = None
        """The reason why `fill` gave fewer rows than it was asked for."""

    def list_chunks(self, row_groups: RowGroups) -> ChunkSpans:
        """Return the chunks of some row groups, for `add`.

        The caller keeps them until their rows are taken.
        """
        for column in self._leaves.columns:
            if column.refusal:
                file, row_group = row_groups.table[0, [RowGroup.file, RowGroup.number]].tolist()
                name = row_groups.files[file].source.name
                raise UnsupportedFeatureError(column.refusal, name, row_group, column.path)
        if (
            row_groups.bitmaps is not None
        ):  # even the dictionary of a whole row group may hold the text of other row groups
            self._leaves.copy_text()
        self._is_selective = self._is_selective or row_groups.is_selective
        workers = self._workers
        return ChunkSpans(row_groups, self._leaves, self._is_stream, workers.workspace, workers.threads)

    def add(self, chunks: ChunkSpans) -> None:
        """Queue the wanted rows of some chunks. Only a stream may call this more than once."""
        self._files = chunks.row_groups.files
        spans = chunks.cut()
        selects_lists = self._is_selective and any(self._leaves.table[:, Leaf.max_repetition].tolist())
        if not (self._is_stream or selects_lists):
            self._spans = spans
            return
        settings = self._workers.settings
        if settings.page_maps:
            most = settings.limits.result_bytes // _LIMIT_TO_ENTRIES
            self._step_entries = max(
                _ENTRIES_PER_STEP, min(_ENTRIES_PER_WANTED_ENTRY * _entries_wanted(spans), most)
            )
        self._queue = self._queue or SpanQueue(len(self._leaves.table))
        self._queue.extend(spans, chunks.row_groups.bitmaps)

    def fill(self, rows: int) -> int:
        """Decode until so many of the queued rows are ready. Return how many are: fewer on `error`."""
        if self._queue is None:
            if self._spans is not None:
                run_schedule(self._table_tasks(self._spans), self._files, self._leaves, self._workers)
                self._spans = None
            return rows
        step_entries = self._step_entries if self._is_selective else 0
        for step in itertools.count():
            # A list that has fallen short twice doubles, since each step copies its rows so far.
            spans = self._queue.pop(self._leaves.table, self._has_failed, rows, step > 1, step_entries)
            if not len(spans):
                break
            if self._is_stream:
                self._decode_for_stream(spans)
            else:
                run_schedule(self._table_tasks(spans), self._files, self._leaves, self._workers)
        ready = self._leaves.ready_rows()
        if self._failures:
            self.error = self._failures[min(self._failures, key=ready.__getitem__)]
        return min(*ready, rows)

    def take(self, rows: int) -> list[LeafRows]:
        """Return the next rows of each leaf, which `fill` has made ready."""
        return self._leaves.take(rows)

    def _table_tasks(self, spans: np.ndarray) -> Schedule:
        """Allocate the leaves' arrays for some spans of a table, and return the tasks that decode them."""
        leaves = self._leaves
        workspace = self._workers.workspace
        work, faulty = tally(spans, leaves.table)
        if faulty >= 0:
            raise span_error(spans[faulty], self._files, leaves, workspace)
        replaced = leaves.bytes_to_replace() if self._queue else 0
        leaves.allocate(workspace)
        workspace.settings.result_bytes -= replaced
        return schedule(spans, leaves.table, work, TABLE_TASK, self._workers)

    def _decode_for_stream(self, spans: np.ndarray) -> None:
        """Decode each leaf's spans as far as its first fault, if it has one."""
        leaves = self._leaves
        work, faulty = tally(spans, leaves.table)
        try:
            leaves.allocate(self._workers.workspace)
        except LimitExceededError as error:
            self._decode_up_to_limit(spans, error.with_traceback(None))
            return
        if faulty >= 0 or self._decode_or_undo(copy_table(spans), work, range(len(leaves.table))):
            for row in range(len(spans)):
                self._decode_up_to_fault(spans[row : row + 1])

    def _decode_or_undo(self, spans: np.ndarray, work: int, leaves: Sequence[int]) -> Failure | None:
        """Decode some spans of these leaves. If that fails, undo it and return the failure."""
        restore = self._leaves.checkpoint(leaves)
        usual = min(max(work // 6, STREAM_TASK), TABLE_TASK)
        try:
            tasks = schedule(spans, self._leaves.table, work, usual, self._workers)
            run_schedule(tasks, self._files, self._leaves, self._workers)
        except ParquetError as error:
            restore()
            return repeatable(error)
        return None

    def _decode_up_to_limit(self, spans: np.ndarray, error: ParquetError) -> None:
        """Decode by halves some spans that there is no memory for. A single one fails its leaf."""
        if len(spans) == 1:
            located = locate(error, spans[0], spans.item(Span.page), self._files, self._leaves)
            self._fail(spans.item(Span.leaf), repeatable(located))
            return
        for half in np.array_split(spans, 2):
            sound = half[~np.isin(half[:, Span.leaf], list(self._failures))]
            if len(sound):
                self._decode_for_stream(sound)

    def _decode_up_to_fault(self, span: np.ndarray) -> None:
        """Decode a table of one span page by page, until its leaf has failed."""
        leaf = span.item(Span.leaf)
        workspace = self._workers.workspace
        has_rows = span.item(Span.entry) < span.item(Span.entry_stop)
        pages = span
        if leaf not in self._failures and has_rows and not span.item(Span.status):
            pages = cut_span(span, 0, self._files, self._leaves, workspace)
        for row in range(len(pages)):
            if leaf in self._failures:
                return
            if pages[row, Span.status]:
                self._fail(leaf, repeatable(span_error(pages[row], self._files, self._leaves, workspace)))
            elif failure := self._decode_or_undo(pages[row : row + 1], 0, [leaf]):
                self._fail(leaf, failure)

    def _fail(self, leaf: int, failure: Failure) -> None:
        self._failures[leaf] = failure
        self._has_failed[leaf] = True


def _entries_wanted(spans: np.ndarray) -> int:
    """Estimate the wanted entries of the leaf that has most, from the spans whose rows are known."""
    spans = spans[(spans[:, Span.row] >= 0) & (spans[:, Span.row_stop] > spans[:, Span.row])]
    share = spans[:, Span.wanted] / (spans[:, Span.row_stop] - spans[:, Span.row])
    entries = share * (spans[:, Span.entry_stop] - spans[:, Span.entry])
    return int(min(np.bincount(spans[:, Span.leaf], entries).max(initial=0), 1 << 40))


class SpanQueue:
    """The spans that a scan has yet to decode. Each leaf's spans leave from the front, at its own pace."""

    def __init__(self, leaves: int) -> None:
        self._spans = Span.empty(0)
        self._by_leaf = np.empty(0, np.int64)
        """The rows of `_spans`, sorted by leaf. Each leaf's cursor moves through its own stretch of them."""
        self._cursors = Cursor.zeros(leaves)
        self._added: list[np.ndarray] = []
        """Spans that join `_spans` at the next `pop`, so that many small additions are sorted only once."""
        self._bitmaps: deque[tuple[int, object]] = deque()
        """For each addition, its last row group and the bitmaps that its selections point into."""

    def extend(self, spans: np.ndarray, bitmaps: object) -> None:
        """Add spans at the back. Their bitmaps are kept too, since a list's spans can outlast its rows."""
        if len(spans):
            self._added.append(spans)
            self._bitmaps.append((spans.item(-1, Span.row_group_id), bitmaps))

    def pop(
        self, leaves: np.ndarray, failed: bytearray, rows: int, doubles: bool, step_entries: int
    ) -> np.ndarray:
        """Remove the spans that `pop_spans` chooses, and return them in the order in which they came."""
        if self._added:
            self._start(join_tables([self._waiting(), *self._added]))
            self._added = []
        popped = np.empty_like(self._by_leaf)
        count = pop_spans(
            self._spans, self._by_leaf, self._cursors, leaves, failed, rows, doubles, step_entries, popped
        )
        return take_rows(self._spans, sorted(popped[:count].tolist()))

    def _waiting(self) -> np.ndarray:
        """Return the spans that have not been popped, in the order in which they came."""
        by_leaf = self._by_leaf.data
        rows = [row for first, stop in self._cursors.tolist() for row in by_leaf[first:stop]]
        return take_rows(self._spans, sorted(rows))

    def _start(self, spans: np.ndarray) -> None:
        self._spans = spans
        self._by_leaf = np.empty(len(spans), np.int64)
        start_cursors(spans, self._by_leaf, self._cursors)
        while self._bitmaps and self._bitmaps[0][0] < spans.item(0, Span.row_group_id):
            self._bitmaps.popleft()

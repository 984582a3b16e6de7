"""Some leaves of some parts, decoded all at once or some rows at a time."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from parquet_vec.column.leaf_buffers import LeafBuffers, LeafRows
from parquet_vec.column.mapper import Mapper
from parquet_vec.column.parts import File, Parts
from parquet_vec.column.schedule import STREAM_TASK, TABLE_TASK, run_tasks
from parquet_vec.column.span_errors import locate, span_error
from parquet_vec.column.span_queue import SpanQueue
from parquet_vec.column.spans import ChunkSpans, cut_span
from parquet_vec.column.workers import Workers
from parquet_vec.errors import Failure, LimitExceededError, ParquetError, UnsupportedFeatureError, repeatable
from parquet_vec.format.types import ColumnDescriptor
from parquet_vec.kernels.spans import tally
from parquet_vec.kernels.tables import Leaf, Part, Span

_ENTRIES_PER_STEP = 1 << 20
_WANTED_TO_ROOM = 16  # room that stays unused costs nothing, but each further step copies the rows so far
_LIMIT_TO_ENTRIES = 64  # it does count towards `Limits.result_bytes`


def _entries_wanted(spans: np.ndarray) -> int:
    """About the most that any leaf wants of the spans whose rows are known."""
    spans = spans[(spans[:, Span.row] >= 0) & (spans[:, Span.row_stop] > spans[:, Span.row])]
    share = spans[:, Span.wanted] / (spans[:, Span.row_stop] - spans[:, Span.row])
    entries = share * (spans[:, Span.entry_stop] - spans[:, Span.entry])
    return int(min(np.bincount(spans[:, Span.leaf], entries).max(initial=0), 1 << 40))


class LeafScan:
    """`add` parts, `fill` some of their rows, and `take` them.

    Pages are decoded whole, so a leaf may have rows past those that are taken. They wait for the next step.
    """

    def __init__(
        self,
        columns: Sequence[ColumnDescriptor],
        mappers: Mapping[int, Mapper],
        workers: Workers,
        is_stream: bool,
        reuses_memory: bool = False,
    ) -> None:
        """In a stream, a fault is kept as `error`, so that the rows before it can still be taken."""
        self._leaves, self._workers = LeafBuffers(columns, mappers, reuses_memory), workers
        self._is_stream, self._is_selective = is_stream, False
        self._files: Sequence[File] = ()
        self._spans: np.ndarray | None = None
        """All the spans, while nothing calls for a queue."""
        self._queue: SpanQueue | None = None
        self._step_entries = _ENTRIES_PER_STEP
        self._failures: dict[int, Failure] = {}
        self._has_failed = bytearray(len(columns))
        self.error: Failure | None = None
        """Why `fill` fell short."""

    def list_chunks(self, parts: Parts) -> ChunkSpans:
        """Make ready to `add` some parts. Keep the result until their rows are taken."""
        for column in self._leaves.columns:
            if column.refusal:
                file, row_group = parts.table[0, [Part.file, Part.row_group]].tolist()
                raise UnsupportedFeatureError(
                    column.refusal, parts.files[file].source.name, row_group, column.path
                )
        if parts.bitmaps is not None:  # even the dictionary of a whole part may hold the text of other parts
            self._leaves.copy_text()
        self._is_selective = self._is_selective or parts.is_selective
        return ChunkSpans(
            parts, self._leaves, self._is_stream, self._workers.workspace, self._workers.threads
        )

    def add(self, chunks: ChunkSpans) -> None:
        """Queue the wanted rows of some parts. Only a stream takes more than one lot."""
        self._files, spans = chunks.parts.files, chunks.cut()
        if not (self._is_stream or (self._is_selective and self._leaves.table[:, Leaf.max_repetition].any())):
            self._spans = spans
            return
        if (settings := self._workers.settings).page_maps:
            most = settings.limits.result_bytes // _LIMIT_TO_ENTRIES
            self._step_entries = max(_ENTRIES_PER_STEP, min(_WANTED_TO_ROOM * _entries_wanted(spans), most))
        self._queue = self._queue or SpanQueue(len(self._leaves.table))
        self._queue.extend(spans, chunks.parts.bitmaps)

    def fill(self, rows: int) -> int:
        """Decode until so many of the queued rows are ready. Return how many are: fewer on `error`."""
        if self._queue is None:
            if self._spans is not None:
                self._decode(self._spans)
            self._spans = None
            return rows
        steps = 0
        while len(spans := self._next_spans(self._queue, rows, doubles=steps > 1)):
            self._decode(spans)
            steps += 1
        ready = self._leaves.ready_rows()
        if self._failures:
            self.error = self._failures[min(self._failures, key=ready.item)]
        return min(int(ready.min()), rows)

    def take(self, rows: int) -> list[LeafRows]:
        """The next rows of each leaf, which `fill` has made ready."""
        return self._leaves.take(rows)

    def _next_spans(self, queue: SpanQueue, rows: int, doubles: bool) -> np.ndarray:
        # There is no telling how many of a list's entries are wanted, so room is made for some at a time.
        step_entries = self._step_entries if self._is_selective else 0
        return queue.pop(self._leaves.table, self._has_failed, rows, doubles, step_entries)

    def _decode(self, spans: np.ndarray) -> None:
        leaves, workspace = self._leaves, self._workers.workspace
        work, faulty = tally(spans, leaves.table)
        if not self._is_stream:
            if faulty >= 0:
                raise span_error(spans[faulty], self._files, leaves, workspace)
            replaced = leaves.bytes_to_replace() if self._queue else 0
            leaves.make_room(workspace)
            workspace.settings.result_bytes -= replaced
            return run_tasks(spans, work, TABLE_TASK, self._files, leaves, self._workers)
        try:
            leaves.make_room(workspace)
        except LimitExceededError as error:
            return self._decode_up_to_limit(spans, error.with_traceback(None))
        if faulty >= 0 or self._try(spans.copy(), work, range(len(leaves.table))):
            for row in range(len(spans)):
                self._decode_up_to_fault(spans[row : row + 1])

    def _decode_up_to_limit(self, spans: np.ndarray, error: ParquetError) -> None:
        """Decode by halves some spans that there is no room for."""
        if len(spans) == 1:
            located = locate(error, spans[0], spans.item(Span.page), self._files, self._leaves)
            self._fail(spans.item(Span.leaf), repeatable(located))
            return
        for half in np.array_split(spans, 2):
            if len(sound := half[~np.isin(half[:, Span.leaf], list(self._failures))]):
                self._decode(sound)

    def _fail(self, leaf: int, failure: Failure) -> None:
        self._failures[leaf], self._has_failed[leaf] = failure, True

    def _try(self, spans: np.ndarray, work: int, numbers: Sequence[int]) -> Failure | None:
        """Decode spans of these leaves, or else leave no trace of them."""
        restore = self._leaves.checkpoint(numbers)
        try:
            usual = min(max(work // 6, STREAM_TASK), TABLE_TASK)
            run_tasks(spans, work, usual, self._files, self._leaves, self._workers)
        except ParquetError as error:
            restore()
            return repeatable(error)
        return None

    def _decode_up_to_fault(self, span: np.ndarray) -> None:
        """Decode a span page by page, unless its leaf has already failed."""
        leaf, workspace = span.item(Span.leaf), self._workers.workspace
        has_rows = span.item(Span.entry) < span.item(Span.entry_stop)
        if leaf not in self._failures and has_rows and not span.item(Span.status):
            span = cut_span(span, 0, self._files, self._leaves, workspace)
        for row in range(len(span)):
            if leaf in self._failures:
                return
            if span[row, Span.status]:
                self._fail(leaf, repeatable(span_error(span[row], self._files, self._leaves, workspace)))
            elif failure := self._try(span[row : row + 1], 0, [leaf]):
                self._fail(leaf, failure)

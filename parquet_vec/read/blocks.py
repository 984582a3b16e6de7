"""Reads a plan a block at a time. A block is some whole batches: enough to make Python's share small."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from parquet_vec.column.parts import Parts
from parquet_vec.column.workers import Workers
from parquet_vec.errors import CorruptFileError, Failure, ParquetError, out_of_memory, repeatable
from parquet_vec.format.field_trees import flat_fields
from parquet_vec.kernels.tables import Part
from parquet_vec.plan.plan import Plan
from parquet_vec.plan.projection import Output
from parquet_vec.plan.row_labels import RowLabels
from parquet_vec.read.blame import first_damage
from parquet_vec.read.column_scan import ColumnScan, Listed
from parquet_vec.read.waves import Wave
from parquet_vec.vectors.base import ColumnVector

_SMALLEST_BLOCK, _BYTES_PER_FURTHER_LEAF, _LARGEST_BLOCK = 4 << 20, 4 << 20, 64 << 20
_REUSED_BYTES = 1 << 20  # memory that is reused can stay in cache
_REMOTE_WAVES_AHEAD = 2
_MOST_BYTES_SIFTED = 32 << 20  # row groups whose few wanted rows wait to be decoded


class Block(NamedTuple):
    """Rows of each column, and the share of the source that is done once they are."""

    columns: list[ColumnVector]
    rows: int
    labels: list[Any]
    """Those of the ranges that pandas saved."""
    progress: float


class FileOrderBlocks:
    """Memory follows the block and the page, whatever the size of the row groups."""

    def __init__(
        self,
        plan: Plan,
        outputs: Sequence[Output],
        coming: Iterable[Wave],
        workers: Workers,
        reuses_memory: bool,
    ) -> None:
        self._plan, self._outputs, self._waves, self._workers = plan, outputs, iter(coming), workers
        mode = plan.options.dictionary_mode
        self._scan = ColumnScan(outputs, plan.file_set.files, workers, mode, reuses_memory, plan.kept_name)
        types = [leaf.type for output in outputs for leaf in flat_fields(output.field)]
        self._mode = mode if any(type.dictionary for type in types) else "stable"
        budget = min(_SMALLEST_BLOCK + _BYTES_PER_FURTHER_LEAF * max(len(types) - 3, 0), _LARGEST_BLOCK)
        self._budget = _REUSED_BYTES * len(types) if reuses_memory else budget
        self._budget = max(self._budget, workers.settings.least_block_bytes)
        self._labels = RowLabels(plan.file_set.label_ranges)
        self._least_row_bytes = 4 * max(len(outputs), 1)
        self._ahead: deque[tuple[Wave, list[Listed]]] = deque()
        self._queued: deque[np.ndarray] = deque()
        """For each wave that is not yet all taken: where its parts' rows end."""
        self._held: deque[tuple[int, Parts, object]] = deque()
        """For each that may not be all decoded: where its rows end, its parts, and what holds their bytes."""
        self._queued_rows = self._taken_rows = self._source_rows = self._sifted_bytes = 0
        self._block_rows = 1
        self._failure: Failure | None = None
        """What is wrong with the wave after those that are queued."""

    def next_block(self, batch_size: int) -> Block | None:
        """A multiple of `batch_size` rows, except at the end; None after that."""
        try:
            return self._next_block(batch_size)
        except MemoryError:
            raise out_of_memory(self._plan.file_set.name) from None
        except ParquetError as error:
            raise error.at(self._plan.file_set.name) from None

    def _next_block(self, batch_size: int) -> Block | None:
        workers, scan = self._workers, self._scan
        workers.settings.result_bytes = 0
        rows = self._queue_block(batch_size)
        ready = scan.fill(rows)
        if ready < rows or (self._failure and not self._ahead and rows == self._waiting):
            rows = ready - ready % batch_size
            if not rows:
                workers.collect()  # a file that has changed may seem damaged
                raise next(filter(None, [scan.error, self._failure]))()
        try:
            columns = scan.take(rows) if rows else []
        except CorruptFileError as error:
            raise first_damage(error, self._outputs, [held[1] for held in self._held], workers) from None
        workers.collect()
        self._taken_rows += rows
        while self._queued and self._queued[0][-1] <= self._taken_rows:
            self._queued.popleft()
        while self._held and self._held[0][0] <= self._taken_rows:
            self._held.popleft()
        progress = (self._source_rows - self._waiting) / max(self._plan.source_rows, 1)
        return Block(columns, rows, self._labels.take(rows), progress) if rows else None

    def _queue_block(self, batch_size: int) -> int:
        """Queue waves, and return the rows of the next block. A rare match must not keep a whole file."""
        self._sifted_bytes = 0
        while self._waiting < self._wanted(batch_size):
            # Decoding early copies the rows that are already decoded, so it waits longer as those grow.
            if self._sifted_bytes > max(_MOST_BYTES_SIFTED, self._budget * self._waiting // self._block_rows):
                if self._waiting >= batch_size:
                    return self._waiting - self._waiting % batch_size
                if self._scan.fill(self._waiting) < self._waiting:
                    break
                self._held.clear()
                self._sifted_bytes = 0
            if not self._queue_wave():
                break
        rows = min(self._wanted(batch_size), self._waiting)
        return self._up_to_end_of_part(rows, batch_size) if rows and self._mode == "stable" else rows

    def _up_to_end_of_part(self, rows: int, batch_size: int) -> int:
        """Small chunks are decoded whole, and the rows that a block leaves of them have to be copied."""
        stop = self._taken_rows + rows
        ends = next(ends for ends in self._queued if ends[-1] >= stop)
        most = ends.item(ends.searchsorted(stop)) - self._taken_rows
        return max(most - most % batch_size, rows) if 2 * most <= 3 * rows else rows

    @property
    def _waiting(self) -> int:
        return self._queued_rows - self._taken_rows

    def _wanted(self, batch_size: int) -> int:
        """A block has one dictionary, so unless that is stable only a lone batch may cross row groups."""
        rows = batch_size * max(round(self._block_rows / batch_size), 1)
        if self._mode == "stable" or not self._queued:
            return rows
        ends = self._queued[0]
        in_part = ends.item(ends.searchsorted(self._taken_rows, "right")) - self._taken_rows
        return min(
            rows, in_part if self._mode == "aligned" else max(in_part - in_part % batch_size, batch_size)
        )

    def _queue_wave(self) -> bool:
        """Hand the next wave to the scan. Return whether there was one."""
        ahead = self._ahead
        while not self._failure and (
            not ahead or (len(ahead) <= _REMOTE_WAVES_AHEAD and _is_remote(ahead[-1][0]))
        ):
            try:
                if (wave := next(self._waves, None)) is None:
                    break
                ahead.append((wave, self._scan.list_chunks(wave.parts)))
            except ParquetError as error:
                self._failure = repeatable(error)
        if not ahead:
            return False
        (parts, self._source_rows), listed = ahead.popleft()
        if len(parts):
            self._scan.add(listed)
            self._labels.note(parts)
            size = sum([own.chunks.bytes_per_row() for own in listed if own.chunks])
            size += parts.kept.bytes_per_row() if parts.kept else 0
            rows = max(int(self._budget / max(size, self._least_row_bytes)), 1)
            self._block_rows = min(self._block_rows, rows) if self._waiting else rows
            self._queued.append(self._queued_rows + parts.table[:, Part.wanted].cumsum())
            self._queued_rows = self._queued[-1].item(-1)
            self._held.append((self._queued_rows, parts, listed))
            if parts.is_selective:
                self._sifted_bytes += int(size * parts.table[:, Part.rows].sum())
        return True


def _is_remote(wave: Wave) -> bool:
    return wave.parts.remote_files is not None

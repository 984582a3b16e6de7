"""Appends a run's levels to a buffer, as validity and, for a nested leaf, as bytes."""

from __future__ import annotations

from typing import Any

import numpy as np

from parquet_vec.column.chunk import Run, Selection
from parquet_vec.column.leaf_buffer import LeafBuffer, keeps_levels
from parquet_vec.encodings.pages import Pages
from parquet_vec.encodings.registry import levels_reader
from parquet_vec.encodings.workspace import Workspace
from parquet_vec.errors import CorruptFileError
from parquet_vec.format.enums import EncodingId
from parquet_vec.format.types import ColumnDescriptor
from parquet_vec.kernels.compute import levels, selection
from parquet_vec.kernels.encodings import hybrid
from parquet_vec.kernels.pages import DEFINITION, REPETITION
from parquet_vec.vectors import bitmaps

_RLE = int(EncodingId.RLE)


class LevelDecoder:
    """Sets how many values each page holds, and counts the rows of a chunk as its runs go by."""

    def __init__(self, column: ColumnDescriptor, workspace: Workspace) -> None:
        self._column, self._workspace = column, workspace
        self._keeps_levels = keeps_levels(column)
        self._rows: int | None = None
        """The rows that have started in the chunk; None if this decoder began in the middle of it."""

    def append_all(self, run: Run, pages: Pages, out: LeafBuffer) -> int:
        """Append every entry, and return the number of slots that they take."""
        count = slots = rows = run.entries
        if self._keeps_levels:
            repetitions = None if out.repetitions is None else out.repetitions[out.entries :]
            definitions = out.definitions[out.entries :]
            rows = self._decode_levels(run, pages, repetitions, definitions)
            slots = self._append_validity(
                definitions if pages.present < count else None, count, out.validity, out.size
            )
        elif out.validity is not None:
            self._decode_validity(run, pages, out.validity, out.size)
        out.entries += count
        out.rows += rows
        return slots

    def append_selected(
        self, run: Run, pages: Pages, wanted: Selection, out: LeafBuffer
    ) -> tuple[int, int, Any]:
        """Append the wanted rows' entries. Return their slots, their values, and those values' positions."""
        scratch, count = self._workspace.scratch, run.entries
        positions = scratch("positions", 4 * count)
        if not self._keeps_levels:
            validity, row = None, run.first_entry
            if out.validity is not None:
                validity = scratch("validity", bitmaps.byte_length(count))
                self._decode_validity(run, pages, validity, 0)
            slots = wanted.count_in(row, count)
            out.reserve(slots)
            kept = selection.select_slots(
                wanted.bits, row, count, validity, out.validity, out.size, positions
            )
            out.entries += slots
            out.rows += slots
            return slots, kept, positions
        repetitions = None if out.repetitions is None else scratch("repetitions", count)
        definitions = scratch("definitions", count)
        rows = self._decode_levels(run, pages, repetitions, definitions)
        row, level = (self._rows or 0) - rows, self._column.max_definition_level
        entries, kept = selection.select_entries(
            wanted.bits, row - 1, repetitions, definitions, count, level, positions
        )
        run.chunk.is_finished = row + rows > wanted.stop
        out.reserve(entries)
        for target, source in ((out.repetitions, repetitions), (out.definitions, definitions)):
            if source is not None:
                target[out.entries : out.entries + entries] = source[:entries]
        out.entries += entries
        out.rows += wanted.count_in(row, rows)
        return self._append_validity(definitions, entries, out.validity, out.size), kept, positions

    def read_repetitions(self, run: Run, pages: Pages, target: np.ndarray) -> int:
        """Decode the repetition levels, and return the number of rows that start in the run."""
        reader = levels_reader(run.repetition_encoding, self._column.max_repetition_level)
        reader.decode_levels(pages, REPETITION, run.entries, target, self._workspace)
        return run.entries - levels.count_at_least(target, run.entries, 1)

    def _decode_validity(self, run: Run, pages: Pages, bitmap: np.ndarray, bit: int) -> None:
        if run.definition_encoding == _RLE:
            pages.present = hybrid.decode_validity(pages.table, bitmap, bit)
            if pages.present < 0:
                raise pages.error()
        else:
            definitions = self._workspace.scratch("definitions", run.entries)
            self._decode_levels(run, pages, None, definitions)
            self._append_validity(definitions, run.entries, bitmap, bit)

    def _decode_levels(
        self, run: Run, pages: Pages, repetitions: np.ndarray | None, definitions: np.ndarray
    ) -> int:
        """Decode both kinds of level, and return the number of rows that start in the run."""
        level, rows = self._column.max_definition_level, run.entries
        levels_reader(run.definition_encoding, level).decode_levels(
            pages, DEFINITION, rows, definitions, self._workspace
        )
        pages.present = levels.count_present(pages.table, definitions, level)
        if repetitions is not None:
            rows = self.read_repetitions(run, pages, repetitions)
            if run.first_row is not None and repetitions[0]:
                raise CorruptFileError("the first value does not start a row")
        self._rows = self._rows if run.first_row is None else run.first_row
        if self._rows is not None:
            self._rows += rows
            if self._rows > run.chunk.rows or (run.is_last and self._rows < run.chunk.rows):
                raise CorruptFileError(
                    f"the levels have {self._rows:,} rows, but the row group {run.chunk.rows:,}"
                )
        return rows

    def _append_validity(
        self, definitions: np.ndarray | None, count: int, bitmap: np.ndarray, bit: int
    ) -> int:
        slot_level, level = self._column.slot_definition_level, self._column.max_definition_level
        return levels.leaf_validity(definitions, count, slot_level, level, bitmap, bit) - bit

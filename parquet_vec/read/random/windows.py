"""Reads a plan a window at a time. A window is rows from anywhere in the source, decoded together."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from time import monotonic
from typing import NamedTuple

import numpy as np

from parquet_vec.decode.pages.page_finder import PageMap, PageMaps
from parquet_vec.decode.row_groups import RowGroups
from parquet_vec.decode.workers import Workers
from parquet_vec.decode.workspace import Workspace
from parquet_vec.errors import ParquetError
from parquet_vec.format.schema.types import ColumnDescriptor
from parquet_vec.kernels.tables import RowGroup
from parquet_vec.plan.columns.projection import ResultColumn, stored_columns
from parquet_vec.read.columns.locate_error import locate_error
from parquet_vec.read.random.fixed_codes import FixedCodes
from parquet_vec.read.random.numbered_rows import NumberedRows
from parquet_vec.read.random.row_sizes import row_bytes
from parquet_vec.read.stream.blocks import Block
from parquet_vec.read.table import decode_row_groups
from parquet_vec.system import pool
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.operations.picking import Picks, picked

_REMOTE_MAPS_AT_ONCE = 16
_SMALLEST_MAPPED = 16 << 10


class Window(NamedTuple):
    """Rows of each column, in file order."""

    columns: list[ColumnVector]
    rows: int


class WindowReader:
    """What the windows of a plan share."""

    def __init__(self, rows: NumberedRows, result_columns: Sequence[ResultColumn]) -> None:
        self.rows, self.result_columns, self._plan = rows, result_columns, rows.plan
        self.row_bytes = row_bytes(rows.row_groups, result_columns)
        """For each row group."""
        self._codes = (
            FixedCodes(rows, result_columns) if self._plan.options.dictionary_mode == "stable" else None
        )
        self._maps, self._latest_start = PageMaps(), 0.0

    def read(self, starts: np.ndarray, stops: np.ndarray, workers: Workers, is_only: bool = False) -> Window:
        """Ascending ranges of ordinals, each within a row group. If it `is_only`, nothing is kept for
        others."""
        plan, settings = self._plan, workers.settings
        # Windows differ in size, so what the last one did not reuse would pile up beside the buffer.
        pool.release_idle(before=self._latest_start)
        self._latest_start = monotonic()
        settings.result_bytes, row_groups = 0, self.rows.row_groups[:0]
        try:
            row_groups = self.rows.row_groups_with(starts, stops, workers.workspace)
            if not is_only:
                settings.page_maps = self._maps_for(row_groups, workers)
                sizes = self.row_bytes[self.rows.row_group_of(starts)]
                settings.window_bytes = int((sizes * (stops - starts)).sum())
            columns = decode_row_groups(row_groups, self.result_columns, workers)
            if self._codes and not is_only:
                self._codes.apply(columns, workers)
            workers.collect()
        except (MemoryError, ParquetError) as error:
            raise locate_error(error, plan, self.result_columns, row_groups, workers) from None
        return Window(columns, row_groups.wanted)

    def _maps_for(self, row_groups: RowGroups, workers: Workers) -> dict[tuple[int, int], PageMap | None]:
        """Those of the chunks that are wanted in part, unless they are small."""
        table, chunks, keys = row_groups.table[row_groups.table[:, RowGroup.selection] != 0], [], []
        numbers = (
            self.rows.row_groups.table[:, RowGroup.first_row]
            .searchsorted(table[:, RowGroup.first_row])
            .tolist()
        )
        for position, (first_row, rows) in zip(
            numbers, table[:, [RowGroup.first_row, RowGroup.rows]].tolist(), strict=True
        ):
            leaves = self.leaves_of(position)
            if rows * self.row_bytes.item(position) >= _SMALLEST_MAPPED * len(leaves):
                chunks += [(position, leaf) for leaf in leaves]
                keys += [(first_row, leaf.index) for leaf in leaves]
        return dict(zip(keys, self.page_maps(chunks, workers), strict=True))

    def block_of(self, window: Window, picks: Picks, progress: float = 0.0) -> Block:
        """Some rows of a window."""
        columns = [picked(column, picks) for column in window.columns]
        return Block(columns, picks.runs.rows, progress)

    def leaves_of(self, position: int) -> list[ColumnDescriptor]:
        """The leaves that are read from a row group."""
        return stored_columns(
            self.result_columns,
            self.rows.row_groups.files[self.rows.row_groups.table.item(position, RowGroup.file)].footer,
        )

    def page_maps(self, chunks: list[tuple[int, ColumnDescriptor]], workers: Workers) -> list[PageMap | None]:
        """The map of each row group's leaf."""
        row_groups = self.rows.row_groups

        def find(chunk: tuple[int, ColumnDescriptor], workspace: Workspace) -> PageMap | None:
            workers.settings.stop_if_asked()
            return self._maps.of(row_groups[chunk[0] : chunk[0] + 1], chunk[1], workspace)

        if row_groups[sorted({position for position, _ in chunks})].remote_files is None:
            return workers.map(find, chunks)
        # Each chunk's requests follow one another, so many chunks wait at once.
        with Workers(_REMOTE_MAPS_AT_ONCE, replace(workers.settings), workers.stats) as waiters:
            maps = waiters.map(find, chunks)
            waiters.collect()
        return maps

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
from parquet_vec.plan.columns.result_column import ResultColumn, stored_columns
from parquet_vec.read.columns.locate_error import locate_error
from parquet_vec.read.random.fixed_codes import FixedCodes
from parquet_vec.read.random.numbered_rows import NumberedRows
from parquet_vec.read.random.row_sizes import row_bytes
from parquet_vec.read.stream.blocks import Block
from parquet_vec.read.table import decode_row_groups
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.operations.combine import without_dropped_rows
from parquet_vec.vectors.operations.picking import Picks, picked
from parquet_vec.vectors.operations.runs import Runs

_REMOTE_MAPS_AT_ONCE = 16
_SMALLEST_MAPPED = 16 << 10  # A smaller chunk is not worth a map of its pages.


class Window(NamedTuple):
    """Some decoded rows of each column, in file order."""

    columns: list[ColumnVector]
    rows: int


class WindowReader:
    """Decodes the windows of a plan. It keeps what they share: dictionary codes, and maps of pages."""

    def __init__(self, rows: NumberedRows, result_columns: Sequence[ResultColumn]) -> None:
        self.rows = rows
        self.result_columns = result_columns
        self.row_bytes = row_bytes(rows.row_groups, result_columns)
        """The estimated size of a decoded row, for each row group."""
        self._plan = rows.plan
        is_stable = self._plan.options.dictionary_mode == "stable"
        self.codes = FixedCodes(rows, result_columns) if is_stable else None
        self._maps = PageMaps()

    def share_codes_of(self, first: WindowReader) -> None:
        """Give labels the same codes as another reader does, which has the same columns and mode."""
        if first.codes and self.codes:
            first.codes.include(self.codes)
            self.codes = first.codes

    def read(self, starts: np.ndarray, stops: np.ndarray, workers: Workers, is_only: bool = False) -> Window:
        """Decode some ranges of ordinals. They must ascend, and each must lie within one row group.

        `is_only` says that there will be no other window, so this one needs no page maps or fixed codes.
        """
        plan = self._plan
        settings = workers.settings
        settings.window_start = monotonic()
        settings.result_bytes = 0
        row_groups = self.rows.row_groups[:0]
        try:
            row_groups = self.rows.row_groups_with(starts, stops, workers.workspace)
            if not is_only:
                settings.page_maps = self._maps_for(row_groups, workers)
                sizes = self.row_bytes[self.rows.row_group_of(starts)]
                settings.window_bytes = int((sizes * (stops - starts)).sum())
            columns = decode_row_groups(row_groups, self.result_columns, workers)
            if self.codes and not is_only:
                self.codes.apply(columns, workers)
            workers.collect()
        except (MemoryError, ParquetError) as error:
            raise locate_error(error, plan, self.result_columns, row_groups, workers) from None
        return Window(columns, row_groups.wanted)

    def _maps_for(self, row_groups: RowGroups, workers: Workers) -> dict[tuple[int, int], PageMap | None]:
        """Return the page maps of the large chunks that are wanted in part, by first row and leaf index.

        With a map, a window reads only the pages that it needs, and does not search the chunk for them.
        """
        partial = row_groups.table[row_groups.table[:, RowGroup.selection] != 0]
        all_first_rows = self.rows.row_groups.table[:, RowGroup.first_row]
        positions = all_first_rows.searchsorted(partial[:, RowGroup.first_row]).tolist()
        extents = partial[:, [RowGroup.first_row, RowGroup.rows]].tolist()
        chunks = []
        chunk_ids = []
        for position, (first_row, rows) in zip(positions, extents, strict=True):
            leaves = self.leaves_of(position)
            if rows * self.row_bytes.item(position) >= _SMALLEST_MAPPED * len(leaves):
                chunks += [(position, leaf) for leaf in leaves]
                chunk_ids += [(first_row, leaf.index) for leaf in leaves]
        return dict(zip(chunk_ids, self.page_maps(chunks, workers), strict=True))

    def block_of(self, window: Window, picks: Picks) -> Block:
        """Copy some rows of a window, in the order of `picks`, into a block."""
        return Block([picked(column, picks) for column in window.columns], picks.runs.rows, 0.0)

    def copy_of(self, window: Window, runs: Runs) -> Window:
        """Return some rows of a window, in memory that holds nothing else."""
        columns = [without_dropped_rows(picked(column, Picks(runs))) for column in window.columns]
        return Window(columns, runs.rows)

    def leaves_of(self, position: int) -> list[ColumnDescriptor]:
        """Return the leaves that are read from the row group at a position."""
        row_groups = self.rows.row_groups
        file = row_groups.files[row_groups.table.item(position, RowGroup.file)]
        return stored_columns(self.result_columns, file.footer)

    def page_maps(self, chunks: list[tuple[int, ColumnDescriptor]], workers: Workers) -> list[PageMap | None]:
        """Return the page map of each chunk, which is given by its row group's position and its leaf."""
        row_groups = self.rows.row_groups

        def find(chunk: tuple[int, ColumnDescriptor], workspace: Workspace) -> PageMap | None:
            workers.settings.stop_if_asked()
            position, leaf = chunk
            return self._maps.of(row_groups[position : position + 1], leaf, workspace)

        if row_groups[sorted({position for position, _ in chunks})].remote_files is None:
            return workers.map(find, chunks)
        # A remote chunk's headers are requested one after another, so many threads wait on a chunk each.
        with Workers(_REMOTE_MAPS_AT_ONCE, replace(workers.settings), workers.stats) as waiters:
            maps = waiters.map(find, chunks)
            waiters.collect()
        return maps

"""Finds, once, the rows that a plan wants and its filters pass, so that they can be read in any order.

Those rows are numbered from zero, in file order. Such a number is called the row's ordinal.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from parquet_vec.decode.row_groups import RowGroups
from parquet_vec.decode.workers import Workers
from parquet_vec.decode.workspace import Workspace
from parquet_vec.errors import ParquetError, out_of_memory
from parquet_vec.kernels.compute import bitmap
from parquet_vec.kernels.rows import ordinals, selection
from parquet_vec.kernels.runtime.memory import PADDING
from parquet_vec.kernels.tables import RowGroup
from parquet_vec.plan.plan import Plan
from parquet_vec.read.filter.wanted_row_groups import iter_wanted_row_groups
from parquet_vec.system.lazy import cached_property
from parquet_vec.vectors import bitmaps


class Matches(NamedTuple):
    """The wanted rows of a plan. Unlike `RowGroups`, this holds no address, so it can be pickled."""

    row_groups: np.ndarray
    """The positions, among the plan's row groups, of those that have wanted rows."""
    is_partial: np.ndarray
    """For each of those, whether it also has unwanted rows."""
    bits: np.ndarray
    """A bit for each row of the partial row groups, which is set if the row is wanted. Padding follows."""


def find_matches(plan: Plan, workers: Workers) -> Matches:
    """Find a plan's wanted rows. The filters' columns are decoded, a few row groups at a time."""
    all_row_groups = plan.row_groups.table
    tables = [all_row_groups[:0]]
    pieces = []  # Each has a bitmap, the place of its first bit among all, and its number of bits.
    size = 0
    try:
        if plan.drops_rows:
            for row_groups, _ in iter_wanted_row_groups(plan, workers, keeps_matches=False):
                tables.append(row_groups.table)
                if row_groups.is_selective:
                    partial = row_groups[row_groups.table[:, RowGroup.selection] != 0]
                    rows = int(partial.starts()[-1])
                    pieces.append((partial.bitmap(workers.workspace), size, rows))
                    size += rows
        else:
            tables.append(all_row_groups)
        workers.collect()
        bits = np.zeros(bitmaps.byte_length(size) + PADDING, np.uint8)
    except MemoryError:
        raise out_of_memory(plan.file_set.name) from None
    except ParquetError as error:
        raise error.at(plan.file_set.name) from None
    while pieces:  # Each piece is freed once it has been copied.
        piece, start, rows = pieces.pop()
        bitmap.copy_range(piece, 0, bits, start, rows)
    table = np.concatenate(tables)
    positions = all_row_groups[:, RowGroup.first_row].searchsorted(table[:, RowGroup.first_row])
    return Matches(positions, table[:, RowGroup.selection] != 0, bits)


class NumberedRows:
    """Translates between the ordinals of a plan's wanted rows and their places in row groups."""

    def __init__(self, plan: Plan, matches: Matches) -> None:
        self.plan = plan
        self.matches = matches
        table = plan.row_groups.table[matches.row_groups]
        if matches.is_partial.any():
            partial = plan.row_groups[matches.row_groups[matches.is_partial]]
            table[matches.is_partial] = partial.narrowed(matches.bits).table
        bits = matches.bits if plan.drops_rows else None
        self.row_groups = RowGroups(plan.row_groups.files, table, bits)
        """The row groups that have wanted rows, narrowed to those. A `position` is a place among these."""
        self.firsts = np.concatenate([[0], table[:, RowGroup.wanted].cumsum()])
        """The ordinal at which each of those row groups starts, followed by `count`."""
        self.count: int = self.firsts.item(-1)

    @property
    def count_asked(self) -> int:
        """The number of wanted rows, counting any that the `rows` option repeats each time."""
        return self.count if self.order_asked is None else len(self.order_asked)

    @cached_property
    def order_asked(self) -> np.ndarray | None:
        """The ordinals in the order of the `rows` option, or None if that is the order of the files."""
        rows = self.plan.rows
        if rows is None or rows.order is None:
            return None
        return rows.order_among(self.row_groups.row_numbers()) if self.plan.sifts_rows else rows.order

    def row_group_of(self, numbers: np.ndarray) -> np.ndarray:
        """Return the position of the row group that holds each of some ordinals."""
        return self.firsts.searchsorted(numbers, "right") - 1

    def ordinals_at(self, position: int, rows: np.ndarray) -> np.ndarray:
        """Return the ordinals of a row group's ascending rows. An unwanted row gets the next ordinal."""
        selection_address = self.row_groups.table.item(position, RowGroup.selection)
        if not selection_address:
            return rows + self.firsts[position]
        wanted_before = np.empty_like(rows)
        ordinals.count_wanted_before(selection_address, rows, wanted_before)
        return wanted_before + self.firsts[position]

    def row_groups_with(self, starts: np.ndarray, stops: np.ndarray, workspace: Workspace) -> RowGroups:
        """Return row groups that want only some ranges of ordinals.

        The ranges must ascend, and each must lie within one row group.
        """
        owners = self.row_group_of(starts)
        positions, first_ranges, counts = np.unique(owners, return_index=True, return_counts=True)
        row_groups = self.row_groups[positions]
        if (stops - starts).sum() == row_groups.wanted:
            return row_groups
        # Each range becomes its first and last row, counted among the wanted rows of its row group.
        ranges = np.stack([starts, stops - 1], axis=1) - self.firsts[owners, None]
        # They are then counted among all the rows of that row group.
        selections = row_groups.table[:, RowGroup.selection].tolist()
        for selection_address, first, count in zip(selections, first_ranges, counts, strict=True):
            if selection_address:
                of_row_group = ranges[first : first + count]
                ordinals.find_wanted(selection_address, of_row_group, of_row_group)
        # Finally they become a start and a stop in the bitmap of all the row groups.
        ranges += np.repeat(row_groups.starts()[:-1], counts)[:, None]
        ranges[:, 1] += 1
        bits = row_groups.empty_bitmap(workspace)
        selection.mark_ranges(ranges, bits)
        if row_groups.is_selective:
            bits &= row_groups.bitmap(workspace)
        return row_groups.narrowed(bits)

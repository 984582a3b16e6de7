"""The rows that a plan wants and its filters pass, found once so that they can be read in any order.

A row's ordinal is how many of them come before it in the source.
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
    """Which of a plan's row groups have wanted rows. Unlike `RowGroups` it holds no address, so it can be
    pickled."""

    row_groups: np.ndarray
    is_partial: np.ndarray
    bits: np.ndarray
    """A bit for each row of the row groups that also have other rows, and the padding."""


def find_matches(plan: Plan, workers: Workers) -> Matches:
    """Decode the filters' columns, a few row groups at a time."""
    tables, pieces, size = [plan.row_groups.table[:0]], [], 0
    try:
        if not (plan.rows or plan.filter):
            tables.append(plan.row_groups.table)
        for row_groups, _ in (
            iter_wanted_row_groups(plan, workers, keeps_matches=False) if plan.rows or plan.filter else ()
        ):
            tables.append(row_groups.table)
            if row_groups.is_selective:
                partial = row_groups[row_groups.table[:, RowGroup.selection] != 0]
                pieces.append((partial.bitmap(workers.workspace), size, rows := int(partial.starts()[-1])))
                size += rows
        workers.collect()
        bits = np.zeros(bitmaps.byte_length(size) + PADDING, np.uint8)
    except MemoryError:
        raise out_of_memory(plan.file_set.name) from None
    except ParquetError as error:
        raise error.at(plan.file_set.name) from None
    while pieces:
        piece, start, rows = pieces.pop()
        bitmap.copy_range(piece, 0, bits, start, rows)
    table = np.concatenate(tables)
    numbers = plan.row_groups.table[:, RowGroup.first_row].searchsorted(table[:, RowGroup.first_row])
    return Matches(numbers, table[:, RowGroup.selection] != 0, bits)


class NumberedRows:
    """`row_groups` want the rows, and `firsts` has the ordinal at which each row group starts, and then
    the `count`."""

    def __init__(self, plan: Plan, matches: Matches) -> None:
        self.plan, self.matches = plan, matches
        table = plan.row_groups.table[matches.row_groups]
        if matches.is_partial.any():
            table[matches.is_partial] = (
                plan.row_groups[matches.row_groups[matches.is_partial]].narrowed(matches.bits).table
            )
        self.row_groups = RowGroups(
            plan.row_groups.files, table, matches.bits if plan.rows or plan.filter else None
        )
        self.firsts = np.concatenate([[0], table[:, RowGroup.wanted].cumsum()])
        self.count: int = self.firsts.item(-1)

    @property
    def count_asked(self) -> int:
        """The rows, with any repeats that the `rows` option has."""
        return self.count if self.order_asked is None else len(self.order_asked)

    @cached_property
    def order_asked(self) -> np.ndarray | None:
        """The ordinals in the order of the `rows` option, unless that ascends."""
        rows = self.plan.rows
        if rows is None or rows.order is None:
            return None
        return rows.order_among(self.row_groups.row_numbers()) if self.plan.filter else rows.order

    def row_group_of(self, numbers: np.ndarray) -> np.ndarray:
        """The row group that holds each of some ordinals."""
        return self.firsts.searchsorted(numbers, "right") - 1

    def ordinals_at(self, position: int, rows: np.ndarray) -> np.ndarray:
        """For some ascending rows of a row group, the ordinal of each or else of the next wanted row."""
        if own := self.row_groups.table.item(position, RowGroup.selection):
            ordinals.count_wanted_before(own, rows, rows := np.empty_like(rows))
        return rows + self.firsts[position]

    def row_groups_with(self, starts: np.ndarray, stops: np.ndarray, workspace: Workspace) -> RowGroups:
        """The row groups that want only some ascending ranges of ordinals, each of which lies within a row
        group."""
        owners = self.row_group_of(starts)
        numbers, places, counts = np.unique(owners, return_index=True, return_counts=True)
        row_groups = self.row_groups[numbers]
        if (stops - starts).sum() == row_groups.wanted:
            return row_groups
        ranges = np.stack([starts, stops - 1], axis=1) - self.firsts[owners, None]
        for own, place, count in zip(
            row_groups.table[:, RowGroup.selection].tolist(), places, counts, strict=True
        ):
            if own:
                ordinals.find_wanted(own, ranges[place : place + count], ranges[place : place + count])
        ranges += np.repeat(row_groups.starts()[:-1], counts)[:, None]
        ranges[:, 1] += 1
        selection.mark_ranges(ranges, bits := row_groups.empty_bitmap(workspace))
        if row_groups.is_selective:
            bits &= row_groups.bitmap(workspace)
        return row_groups.narrowed(bits)

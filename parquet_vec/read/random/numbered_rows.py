"""The rows that a plan wants and its filters pass, found once so that they can be read in any order.

A row's ordinal is how many of them come before it in the source.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from parquet_vec.decode.row_groups import Parts
from parquet_vec.decode.workers import Workers
from parquet_vec.decode.workspace import Workspace
from parquet_vec.errors import ParquetError, out_of_memory
from parquet_vec.kernels.compute import bitmap
from parquet_vec.kernels.rows import ordinals, selection
from parquet_vec.kernels.runtime.memory import PADDING
from parquet_vec.kernels.tables import Part
from parquet_vec.plan.plan import Plan
from parquet_vec.read.filter.wanted_row_groups import waves
from parquet_vec.system.lazy import cached_property
from parquet_vec.vectors import bitmaps


class Matches(NamedTuple):
    """Which of a plan's parts have wanted rows. Unlike `Parts` it holds no address, so it can be pickled."""

    parts: np.ndarray
    is_partial: np.ndarray
    bits: np.ndarray
    """A bit for each row of the parts that also have other rows, and the padding."""


def find_matches(plan: Plan, workers: Workers) -> Matches:
    """Decode the filters' columns, a few parts at a time."""
    tables, pieces, size = [plan.parts.table[:0]], [], 0
    try:
        if not (plan.rows or plan.filter):
            tables.append(plan.parts.table)
        for parts, _ in waves(plan, workers, keeps_matches=False) if plan.rows or plan.filter else ():
            tables.append(parts.table)
            if parts.is_selective:
                partial = parts[parts.table[:, Part.selection] != 0]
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
    numbers = plan.parts.table[:, Part.first_row].searchsorted(table[:, Part.first_row])
    return Matches(numbers, table[:, Part.selection] != 0, bits)


class NumberedRows:
    """`parts` want the rows, and `firsts` has the ordinal at which each part starts, and then the `count`."""

    def __init__(self, plan: Plan, matches: Matches) -> None:
        self.plan, self.matches = plan, matches
        table = plan.parts.table[matches.parts]
        if matches.is_partial.any():
            table[matches.is_partial] = (
                plan.parts[matches.parts[matches.is_partial]].narrowed(matches.bits).table
            )
        self.parts = Parts(plan.parts.files, table, matches.bits if plan.rows or plan.filter else None)
        self.firsts = np.concatenate([[0], table[:, Part.wanted].cumsum()])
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
        return rows.order_among(self.parts.row_numbers()) if self.plan.filter else rows.order

    def part_of(self, numbers: np.ndarray) -> np.ndarray:
        """The part that holds each of some ordinals."""
        return self.firsts.searchsorted(numbers, "right") - 1

    def ordinals_at(self, part: int, rows: np.ndarray) -> np.ndarray:
        """For some ascending rows of a part, the ordinal of each or else of the next wanted row."""
        if own := self.parts.table.item(part, Part.selection):
            ordinals.count_wanted_before(own, rows, rows := np.empty_like(rows))
        return rows + self.firsts[part]

    def parts_with(self, starts: np.ndarray, stops: np.ndarray, workspace: Workspace) -> Parts:
        """The parts that want only some ascending ranges of ordinals, each of which lies within a part."""
        owners = self.part_of(starts)
        numbers, places, counts = np.unique(owners, return_index=True, return_counts=True)
        parts = self.parts[numbers]
        if (stops - starts).sum() == parts.wanted:
            return parts
        ranges = np.stack([starts, stops - 1], axis=1) - self.firsts[owners, None]
        for own, place, count in zip(parts.table[:, Part.selection].tolist(), places, counts, strict=True):
            if own:
                ordinals.find_wanted(own, ranges[place : place + count], ranges[place : place + count])
        ranges += np.repeat(parts.starts()[:-1], counts)[:, None]
        ranges[:, 1] += 1
        selection.mark_ranges(ranges, bits := parts.empty_bitmap(workspace))
        if parts.is_selective:
            bits &= parts.bitmap(workspace)
        return parts.narrowed(bits)

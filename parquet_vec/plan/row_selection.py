"""From the `rows` and `row_groups` options to the row groups that hold those rows."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from typing import Any

import numpy as np

from parquet_vec.decode.row_groups import RowGroups, as_array
from parquet_vec.decode.workspace import Workspace
from parquet_vec.errors import CorruptFileError
from parquet_vec.files.file_set import FileSet
from parquet_vec.format.footer import ROW_LIMIT
from parquet_vec.kernels.rows import selection
from parquet_vec.kernels.tables import RowGroup


def whole_row_groups(file_set: FileSet, row_groups: Sequence[int] | None) -> tuple[RowGroups, int]:
    """The row groups that have rows, and the number of those rows."""
    files, footer = file_set.files, file_set.files[0].footer
    if row_groups is not None:
        if len(files) > 1:
            raise ValueError(f"row_groups needs one file, and the source has {len(files)}")
        for number in row_groups:
            if not footer.has_row_group(number):
                raise IndexError(
                    f"no row group {number} in {file_set.name}, which has {footer.num_row_groups}"
                )
        table = footer.tables.row_groups[list(map(footer.place_of, row_groups))]
    elif len(files) > 1:
        tables = [file.footer.tables.row_groups for file in files]
        for number, wanted in enumerate(file_set.row_groups or ()):
            tables[number] = tables[number][list(map(files[number].footer.place_of, wanted))]
        table = np.concatenate(tables)
        table[:, RowGroup.file] = np.repeat(np.arange(len(files)), list(map(len, tables)))
    elif footer.tables.has_empty_groups:
        table = footer.tables.row_groups
    else:
        return RowGroups(files, footer.tables.row_groups), footer.num_rows
    table = table[table[:, RowGroup.rows] > 0]
    if (rows := sum(table[:, RowGroup.rows].tolist())) >= ROW_LIMIT:
        raise CorruptFileError(f"the row groups claim {rows:,} rows", file_set.name)
    table[:, RowGroup.first_row] = table[:, RowGroup.rows].cumsum() - table[:, RowGroup.rows]
    return RowGroups(files, table), rows


class WantedRows:
    """Row numbers that ascend, and the `order` in which the user wants them, if that is another."""

    def __init__(self, given: Any, total: int) -> None:
        self.order: np.ndarray | None = None
        self.numbers: Any
        if isinstance(given, slice):
            self.numbers = numbers = range(total)[given]
            if numbers.step < 0:
                self.numbers, self.order = numbers[::-1], np.arange(len(numbers))[::-1]
            return
        array = np.asarray(given)
        if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
            raise TypeError("rows must be a slice or a sequence of row numbers")
        for extreme in (array.min(), array.max()) if array.size else ():
            if not -total <= int(extreme) < total:
                raise IndexError(f"row {extreme} is outside a source of {total:,} rows")
        self.numbers = array.astype(np.int64) % max(total, 1)
        if not (self.numbers[1:] > self.numbers[:-1]).all():
            self.numbers, self.order = np.unique(self.numbers, return_inverse=True)

    def within(self, start: int, stop: int) -> Any:
        """The numbers from `start` to `stop`, counted from `start`: a range or an array."""
        numbers = self.numbers
        if isinstance(numbers, range):
            first, last = (len(range(numbers.start, end, numbers.step)) for end in (start, stop))
            numbers = numbers[first:last]
            return range(numbers.start - start, numbers.stop - start, numbers.step)
        return numbers[numbers.searchsorted(start) : numbers.searchsorted(stop)] - start

    def reach(self, row_groups: RowGroups) -> RowGroups:
        """The whole row groups from the one with the first wanted row to the one with the last."""
        if not len(self.numbers):
            return row_groups[:0]
        if len(row_groups) == 1:
            return row_groups
        first, last = (
            bisect_right(row_groups.table[:, RowGroup.first_row], self.numbers[end]) for end in (0, -1)
        )
        return row_groups[first - 1 : last]

    def counts(self, row_groups: RowGroups) -> np.ndarray:
        """How many rows of each whole row group are wanted."""
        starts, numbers = row_groups.table[:, RowGroup.first_row], self.numbers
        ends = np.array([starts, starts + row_groups.table[:, RowGroup.rows]])
        if isinstance(numbers, range):
            before = -((numbers.start - ends) // min(numbers.step, 1 << 62))
            before = np.minimum(np.maximum(before, 0), len(numbers))
        else:
            before = numbers.searchsorted(ends)
        return before[1] - before[0]

    def narrow(self, row_groups: RowGroups, workspace: Workspace) -> RowGroups:
        """Those of some consecutive whole row groups that have wanted rows, with only those."""
        if len(row_groups) == 1:  # as for the first rows, which NumPy's calls would make much slower
            start, rows = (
                row_groups.table.item(0, RowGroup.first_row),
                row_groups.table.item(0, RowGroup.rows),
            )
            counts: Any = len(self.within(start, start + rows))
            if counts in (0, rows):
                return row_groups if counts else row_groups[:0]
        else:
            counts = self.counts(row_groups)
            row_groups, counts = row_groups[counts > 0], counts[counts > 0]
            if (counts == row_groups.table[:, RowGroup.rows]).all():
                return row_groups
        first_rows, bits = row_groups.table[:, RowGroup.first_row], row_groups.empty_bitmap(workspace)
        numbers = self.within(
            first_rows.item(0), first_rows.item(-1) + row_groups.table.item(-1, RowGroup.rows)
        )
        if isinstance(numbers, range) and numbers.step == 1:
            selection.mark_ranges(np.array([numbers.start, numbers.stop]), bits)
        else:
            skipped = first_rows - first_rows[0] - row_groups.starts()[:-1]
            selection.mark_rows(as_array(numbers) - np.repeat(skipped, counts), bits)
        return row_groups.narrowed(bits)

    def order_among(self, kept: np.ndarray) -> np.ndarray:
        """The rows in the user's order, as positions among the numbers that a filter has kept."""
        is_kept, order = np.isin(as_array(self.numbers), kept, assume_unique=True), self.order
        return (np.cumsum(is_kept) - 1)[order][is_kept[order]]

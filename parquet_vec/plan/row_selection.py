"""Turns the `rows` and `row_groups` options into the row groups, and the rows of those, that are read."""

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
    """Return the row groups to read, before any filter or `rows`, and the number of rows in them.

    They are those that the `row_groups` option names, or else all that have rows.
    """
    files = file_set.files
    footer = files[0].footer
    if row_groups is not None:
        if len(files) > 1:
            raise ValueError(f"row_groups needs one file, and the source has {len(files)}")
        for number in row_groups:
            if not footer.has_row_group(number):
                raise IndexError(
                    f"no row group {number} in {file_set.name}, which has {footer.num_row_groups}"
                )
        table = footer.tables.row_groups[list(map(footer.position_of, row_groups))]
    elif len(files) > 1:
        tables = [file.footer.tables.row_groups for file in files]
        for number, wanted in enumerate(file_set.row_groups or ()):
            tables[number] = tables[number][list(map(files[number].footer.position_of, wanted))]
        table = np.concatenate(tables)
        table[:, RowGroup.file] = np.repeat(np.arange(len(files)), list(map(len, tables)))
    elif footer.tables.has_empty_groups:
        table = footer.tables.row_groups
    else:
        return RowGroups(files, footer.tables.row_groups), footer.num_rows
    table = table[table[:, RowGroup.rows] > 0]
    rows = sum(table[:, RowGroup.rows].tolist())  # Python's integers cannot overflow
    if rows >= ROW_LIMIT:
        raise CorruptFileError(f"the row groups claim {rows:,} rows", file_set.name)
    table[:, RowGroup.first_row] = table[:, RowGroup.rows].cumsum() - table[:, RowGroup.rows]
    return RowGroups(files, table), rows


class WantedRows:
    """The rows that the `rows` option asks for.

    `numbers` are the distinct row numbers in ascending order. If the user wants another order, or repeats a
    row, `order` has the position in `numbers` of each row of the result.
    """

    def __init__(self, given: Any, total: int) -> None:
        self.order: np.ndarray | None = None
        self.numbers: Any
        if isinstance(given, slice):
            self.numbers = numbers = range(total)[given]
            if numbers.step < 0:
                self.numbers = numbers[::-1]
                self.order = np.arange(len(numbers))[::-1]
            return
        array = np.asarray(given)
        if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
            raise TypeError("rows must be a slice or a sequence of row numbers")
        if array.size:
            for extreme in (array.min(), array.max()):
                if not -total <= int(extreme) < total:
                    raise IndexError(f"row {extreme} is outside a source of {total:,} rows")
        self.numbers = array.astype(np.int64) % max(total, 1)  # a negative number counts from the end
        if not (self.numbers[1:] > self.numbers[:-1]).all():
            self.numbers, self.order = np.unique(self.numbers, return_inverse=True)

    def within(self, start: int, stop: int) -> Any:
        """Return the wanted numbers from `start` to `stop`, counted from `start`, as a range or an array."""
        numbers = self.numbers
        if isinstance(numbers, range):
            first, last = (len(range(numbers.start, end, numbers.step)) for end in (start, stop))
            numbers = numbers[first:last]
            return range(numbers.start - start, numbers.stop - start, numbers.step)
        return numbers[numbers.searchsorted(start) : numbers.searchsorted(stop)] - start

    def reach(self, row_groups: RowGroups) -> RowGroups:
        """Return the whole row groups, from the one with the first wanted row to the one with the last."""
        if not len(self.numbers):
            return row_groups[:0]
        if len(row_groups) == 1:
            return row_groups
        first_rows = row_groups.table[:, RowGroup.first_row]
        start = bisect_right(first_rows, self.numbers[0]) - 1
        stop = bisect_right(first_rows, self.numbers[-1])
        return row_groups[start:stop]

    def counts(self, row_groups: RowGroups) -> np.ndarray:
        """Return how many rows of each whole row group are wanted."""
        numbers = self.numbers
        starts = row_groups.table[:, RowGroup.first_row]
        ends = np.array([starts, starts + row_groups.table[:, RowGroup.rows]])
        # `before` counts the wanted rows that come before each end of each row group.
        if isinstance(numbers, range):
            before = -((numbers.start - ends) // min(numbers.step, 1 << 62))
            before = np.minimum(np.maximum(before, 0), len(numbers))
        else:
            before = numbers.searchsorted(ends)
        return before[1] - before[0]

    def narrow(self, row_groups: RowGroups, workspace: Workspace) -> RowGroups:
        """Narrow consecutive whole row groups to the wanted rows, and drop those that have none."""
        if len(row_groups) == 1:
            # Reading a file's first rows is common, and so quick that NumPy's calls would slow it.
            start = row_groups.table.item(0, RowGroup.first_row)
            rows = row_groups.table.item(0, RowGroup.rows)
            counts: Any = len(self.within(start, start + rows))
            if counts in (0, rows):
                return row_groups if counts else row_groups[:0]
        else:
            counts = self.counts(row_groups)
            row_groups = row_groups[counts > 0]
            counts = counts[counts > 0]
            if (counts == row_groups.table[:, RowGroup.rows]).all():
                return row_groups
        bits = row_groups.empty_bitmap(workspace)
        first_rows = row_groups.table[:, RowGroup.first_row]
        stop = first_rows.item(-1) + row_groups.table.item(-1, RowGroup.rows)
        numbers = self.within(first_rows.item(0), stop)
        if isinstance(numbers, range) and numbers.step == 1:
            selection.mark_ranges(np.array([numbers.start, numbers.stop]), bits)
        else:
            # The bitmap has no bits for the row groups in between that have been dropped.
            skipped = first_rows - first_rows[0] - row_groups.starts()[:-1]
            selection.mark_rows(as_array(numbers) - np.repeat(skipped, counts), bits)
        return row_groups.narrowed(bits)

    def order_among(self, kept: np.ndarray) -> np.ndarray:
        """Return the rows that passed a filter, in the user's order, as positions in `kept`.

        `kept` has the numbers of those rows, in ascending order.
        """
        is_kept = np.isin(as_array(self.numbers), kept, assume_unique=True)
        positions = np.cumsum(is_kept) - 1
        return positions[self.order][is_kept[self.order]]

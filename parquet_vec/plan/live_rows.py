"""Leaves the rows that a table has deleted out of a read. The others are its live rows.

The `rows` option counts only live rows, as if the deleted ones were not stored. Everything after planning
counts stored rows, and gets each row group with a selection of its live ones.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from copy import copy

import numpy as np

from parquet_vec.decode.row_groups import RowGroups, as_array
from parquet_vec.decode.workspace import Workspace
from parquet_vec.files.lakehouse.deleted_rows import DeletedRows
from parquet_vec.kernels.tables import RowGroup
from parquet_vec.plan.row_selection import WantedRows


class LiveRows:
    """The live rows of a plan's row groups, given each file's deleted rows."""

    def __init__(self, row_groups: RowGroups, deleted: Sequence[DeletedRows | None]) -> None:
        self._row_groups = row_groups
        self._deleted = deleted
        self._counts = row_groups.table[:, RowGroup.rows].copy()
        for position, deleted_rows, start, stop in self._with_deletes(row_groups):
            self._counts[position] -= deleted_rows.count(start, stop)
        self._firsts = np.concatenate([[0], self._counts.cumsum()])
        """The number of live rows before each row group, followed by `count`."""
        self.count: int = self._firsts.item(-1)

    def _with_deletes(self, row_groups: RowGroups) -> Iterator[tuple[int, DeletedRows, int, int]]:
        """Yield the row groups whose files have deleted rows.

        Each item has the row group's position, those rows, and where it starts and stops in its file.
        """
        extents = row_groups.table[:, [RowGroup.file, RowGroup.row_in_file, RowGroup.rows]].tolist()
        for position, (file, start, rows) in enumerate(extents):
            if deleted := self._deleted[file]:
                yield position, deleted, start, start + rows

    def narrow(self, row_groups: RowGroups, workspace: Workspace) -> RowGroups:
        """Return the row groups that have wanted rows which are live, narrowed to those rows."""
        with_deletes = list(self._with_deletes(row_groups))
        if not with_deletes:
            return row_groups
        bits = row_groups.empty_bitmap(workspace)
        first_bits = row_groups.starts().tolist()
        for position, deleted, start, stop in with_deletes:
            deleted.mark(start, stop, bits, first_bits[position])
        np.invert(bits, out=bits)
        bits &= row_groups.bitmap(workspace)
        return row_groups.narrowed(bits)

    def starts_and_counts(self, row_groups: RowGroups) -> np.ndarray:
        """Return, for each of some of the plan's row groups, the numbers of live rows before it and in it."""
        all_first_rows = self._row_groups.table[:, RowGroup.first_row]
        positions = all_first_rows.searchsorted(row_groups.table[:, RowGroup.first_row])
        return np.column_stack([self._firsts[positions], self._counts[positions]])

    def as_stored(self, rows: WantedRows) -> WantedRows:
        """Return some wanted rows, which are numbered among the live rows, with their stored numbers."""
        stored = copy(rows)
        numbers = rows.numbers
        if isinstance(numbers, range) and numbers and numbers.step == 1 and rows.order is None:
            # A range takes no memory. It includes the deleted rows in between, which `narrow` drops.
            first, last = self._stored_numbers(np.array([numbers[0], numbers[-1]])).tolist()
            stored.numbers = range(first, last + 1)
        else:
            stored.numbers = self._stored_numbers(as_array(numbers))
        return stored

    def _stored_numbers(self, numbers: np.ndarray) -> np.ndarray:
        """Return the stored number of each of some live rows, whose numbers ascend."""
        cuts = numbers.searchsorted(self._firsts)
        counts = np.diff(cuts)
        within = numbers - np.repeat(self._firsts[:-1], counts)
        for position, deleted, start, stop in self._with_deletes(self._row_groups):
            in_group = within[cuts[position] : cuts[position + 1]]
            if len(in_group):
                in_group[:] = deleted.live_rows(start, stop)[in_group]
        return within + np.repeat(self._row_groups.table[:, RowGroup.first_row], counts)

"""Generates the rows of columns that files do not store.

Such a column holds each file's partition value, or values that follow from the rows' numbers, or else nulls.
"""

from __future__ import annotations

from collections import deque
from typing import Any

import numpy as np

from parquet_vec.decode.row_groups import RowGroups
from parquet_vec.decode.values.casting import cast
from parquet_vec.decode.values.dictionary_encoder import DictionaryEncoder
from parquet_vec.decode.workspace import Workspace
from parquet_vec.kernels.tables import RowGroup
from parquet_vec.plan.columns.numbered_column import NumberedColumn
from parquet_vec.plan.columns.result_column import ResultColumn
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.layout import flat_vector, layout_of
from parquet_vec.vectors.operations import combine

_WIDEST_USUAL_VALUE = 16  # This is the size of a view of text.


class NumberQueue:
    """Generates the values of a `NumberedColumn` from the wanted rows of the row groups that are added."""

    def __init__(self, column: NumberedColumn) -> None:
        self._column = column
        self._pieces: deque[range | np.ndarray] = deque()
        """The values of each queued row group. Consecutive rows stay a range, which takes no memory."""

    def add(self, row_groups: RowGroups) -> None:
        """Queue the values of the wanted rows of some row groups."""
        starts = row_groups.table[:, [RowGroup.file, RowGroup.row_in_file]].tolist()
        for position, (file, first_row) in enumerate(starts):
            values = self._column.ranges[file][first_row:]
            wanted = row_groups.wanted_rows(position)
            if isinstance(wanted, range):
                self._pieces.append(values[wanted.start : wanted.stop])
            else:
                self._pieces.append(values.start + values.step * wanted)

    def take(self, rows: int, workspace: Workspace) -> ColumnVector:
        """Remove the values of the next rows from the queue, and return them."""
        type = self._column.field.type
        layout = layout_of(type)
        values = layout.view(workspace.allocate(rows * layout.width), rows)
        done = 0
        while done < rows:
            piece = self._pieces.popleft()
            count = min(len(piece), rows - done)
            if count < len(piece):
                self._pieces.appendleft(piece[count:])
            target = values[done : done + count]
            if isinstance(piece, range):
                np.multiply(np.arange(count), piece.step, out=target)
                target += piece.start
            else:
                target[:] = piece[:count]
            done += count
        return flat_vector(type, values)


def missing_column_rows(
    result_column: ResultColumn,
    files: np.ndarray,
    counts: np.ndarray,
    workspace: Workspace,
    encoder: DictionaryEncoder | None = None,
) -> ColumnVector:
    """Return the rows of a column that some files lack: `counts[i]` rows for each file number `files[i]`.

    The rows hold the file's partition value, or null. A stream with a stable dictionary passes its `encoder`.
    """
    type = result_column.field.type
    total = sum(counts.tolist())
    # No stored bytes bound the number of these rows, so their memory is checked against the limits.
    workspace.allocate(total * _WIDEST_USUAL_VALUE)
    by_file: Any = result_column.partition_values
    has_labels = encoder or (type.dictionary and result_column.vocabularies)
    if by_file is None and not has_labels:
        return combine.nulls(type, total)
    if by_file is not None and by_file.type == type and not (layout_of(type).is_views or by_file.null_count):
        return flat_vector(type, by_file.values.take(files, axis=0).repeat(counts, axis=0))
    # In the general case, one value is made for each file, and is then repeated.
    if by_file is None:
        values: Any = combine.nulls(type.as_values(), len(files))
    else:
        values = combine.without_dropped_rows(by_file.take(files))
    values = cast(values, type.as_values())
    if type.dictionary:
        encoder = encoder or DictionaryEncoder(type, workspace, result_column.vocabularies.get(0), None)
        present = np.flatnonzero(~values.is_null())
        codes = np.zeros(len(files), np.int32)
        codes[present] = encoder.map_values(values.take(present))
        values = encoder.vector(codes, 0, len(files), values.validity)
    return values.take(np.repeat(np.arange(len(files)), counts))


def no_rows(result_column: ResultColumn, workspace: Workspace) -> ColumnVector:
    """Return an empty vector of a column, for a read that has no rows."""
    none = np.zeros(0, np.int64)
    return missing_column_rows(result_column, none, none, workspace)

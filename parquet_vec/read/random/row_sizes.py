"""Estimates, from the footers alone, the memory that a row takes once it is decoded.

A loader's order follows from these estimates, so saved states depend on them. That is why they are whole
numbers, and rely on no detail of how we decode.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from parquet_vec.decode.row_groups import RowGroups
from parquet_vec.format.enums import PhysicalType
from parquet_vec.format.schema.types import ColumnDescriptor
from parquet_vec.kernels.tables import Chunk, RowGroup
from parquet_vec.plan.columns.numbered_column import NumberedColumn
from parquet_vec.plan.columns.result_column import ResultColumn, stored_columns
from parquet_vec.read.columns.column_scan import alike_row_groups, first_file

_WIDTHS = {PhysicalType.BOOLEAN: 1, PhysicalType.INT32: 4, PhysicalType.FLOAT: 4, PhysicalType.BYTE_ARRAY: 16}
_WORD = 8  # This is the width of any other type, and of a list's offset.
_LEVELS = 2  # A value in a list also has a repetition level and a definition level.
# A footer's numbers are cut down to these, so that a damaged one cannot overflow the sums.
_LARGEST_ROW = 1 << 31
_MOST_OF_CHUNK = 1 << 40
_WIDEST = 1 << 22


def leaf_bytes(row_groups: RowGroups, columns: Sequence[ColumnDescriptor]) -> np.ndarray:
    """Return the average bytes of a row, by row group and then by leaf. The row groups are of one file."""
    footer = first_file(row_groups).footer
    indexes, widths, is_text, offsets = np.array(list(map(_traits, columns)), np.int64).reshape(-1, 4).T
    chunks = footer.tables.chunks
    numbers = footer.chunk_numbers(row_groups.table[:, RowGroup.number].tolist(), indexes)
    entries = chunks[numbers, Chunk.entries].clip(0, _MOST_OF_CHUNK)
    full_sizes = chunks[numbers, Chunk.full_size].clip(0, _MOST_OF_CHUNK)
    chunk_bytes = entries * widths + np.where(is_text, full_sizes, 0)
    rounded_up = -(chunk_bytes // -row_groups.table[:, [RowGroup.rows]])
    return np.minimum(rounded_up + offsets, _LARGEST_ROW)


def row_bytes(row_groups: RowGroups, result_columns: Sequence[ResultColumn]) -> np.ndarray:
    """Return the bytes of a row of all the columns, for each row group. A missing column counts a word."""
    # Saved loader states were made with sizes that leave out the hidden columns of range labels.
    result_columns = [column for column in result_columns if not isinstance(column, NumberedColumn)]
    sizes = [np.empty(0, np.int64)]
    by_schema: dict[int, tuple[list[ColumnDescriptor], int]] = {}
    for number, of_file in alike_row_groups(row_groups, np.arange(len(row_groups.files))):
        footer = row_groups.files[number].footer
        schema = id(footer.schema)
        if schema not in by_schema:
            missing = [column for column in result_columns if column.in_file(footer) is None]
            by_schema[schema] = stored_columns(result_columns, footer), len(missing)
        leaves, missing_count = by_schema[schema]
        sizes.append(leaf_bytes(of_file, leaves).sum(axis=1) + _WORD * missing_count)
    return np.concatenate(sizes).clip(1, _LARGEST_ROW)


def _traits(column: ColumnDescriptor) -> tuple[int, int, bool, int]:
    """Return a leaf's index, the bytes of an entry, whether it is text, and the bytes of a row's offsets."""
    type = column.physical_type
    depth = column.max_repetition_level
    width = column.length if type is PhysicalType.FIXED_LEN_BYTE_ARRAY else _WIDTHS.get(type, _WORD)
    width = min(width, _WIDEST) + (_LEVELS if depth else 0)
    return column.index, width, type is PhysicalType.BYTE_ARRAY, _WORD * depth

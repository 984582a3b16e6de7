"""About the memory that a row takes once it is decoded, by the footers alone.

A loader's order follows from these numbers. So they are whole, and count on no detail of how we decode.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from parquet_vec.decode.row_groups import RowGroups
from parquet_vec.format.enums import PhysicalType
from parquet_vec.format.schema.types import ColumnDescriptor
from parquet_vec.kernels.tables import Chunk, RowGroup
from parquet_vec.plan.columns.numbered_column import NumberedColumn
from parquet_vec.plan.columns.projection import ResultColumn, stored_columns
from parquet_vec.read.columns.column_scan import alike_row_groups

_WIDTHS = {PhysicalType.BOOLEAN: 1, PhysicalType.INT32: 4, PhysicalType.FLOAT: 4, PhysicalType.BYTE_ARRAY: 16}
_WORD, _LEVELS = 8, 2
_LARGEST_ROW, _MOST_OF_CHUNK, _WIDEST = 1 << 31, 1 << 40, 1 << 22  # a footer's numbers are cut down to these


def leaf_bytes(row_groups: RowGroups, columns: Sequence[ColumnDescriptor]) -> np.ndarray:
    """For each of some row groups of one file, the bytes of a row of each leaf."""
    footer = row_groups.files[row_groups.table.item(0, RowGroup.file)].footer
    indexes, widths, is_text, offsets = np.array(list(map(_traits, columns)), np.int64).reshape(-1, 4).T
    chunks = footer.tables.chunks
    places = footer.chunk_numbers(row_groups.table[:, RowGroup.number].tolist(), indexes)
    entries, sizes = (
        chunks[places, fact].clip(0, _MOST_OF_CHUNK) for fact in (Chunk.entries, Chunk.full_size)
    )
    return np.minimum(
        -((entries * widths + sizes * is_text) // -row_groups.table[:, [RowGroup.rows]]) + offsets,
        _LARGEST_ROW,
    )


def row_bytes(row_groups: RowGroups, result_columns: Sequence[ResultColumn]) -> np.ndarray:
    """For each row group, the bytes of a row of all the columns. One that is not stored counts a word."""
    # Saved loader states were made with sizes that leave out the hidden columns of range labels.
    result_columns = [column for column in result_columns if not isinstance(column, NumberedColumn)]
    sizes, by_schema = [np.empty(0, np.int64)], dict[int, tuple[list[ColumnDescriptor], int]]()
    for number, own in alike_row_groups(row_groups, np.arange(len(row_groups.files))):
        file = row_groups.files[number]
        if (schema := id(file.footer.schema)) not in by_schema:
            missing = sum(result_column.in_file(file.footer) is None for result_column in result_columns)
            by_schema[schema] = stored_columns(result_columns, file.footer), missing
        columns, missing = by_schema[schema]
        sizes.append(leaf_bytes(own, columns).sum(axis=1) + _WORD * missing)
    return np.concatenate(sizes).clip(1, _LARGEST_ROW)


def _traits(column: ColumnDescriptor) -> tuple[int, int, bool, int]:
    type, depth = column.physical_type, column.max_repetition_level
    width = column.length if type is PhysicalType.FIXED_LEN_BYTE_ARRAY else _WIDTHS.get(type, _WORD)
    width = min(width, _WIDEST) + (_LEVELS if depth else 0)
    return column.index, width, type is PhysicalType.BYTE_ARRAY, _WORD * depth

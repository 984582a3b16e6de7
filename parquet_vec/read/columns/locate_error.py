"""Finds the true place of an error, by decoding its column again, one row group at a time.

The first error of a read may not name the damaged place. A task decodes many pages at once, so it can fail at
a sound page that follows the damaged one. And levels that contradict each other show only when the rows of
many row groups are assembled, which names no row group at all.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from parquet_vec.decode.row_groups import RowGroups
from parquet_vec.decode.workers import Workers
from parquet_vec.errors import CorruptFileError, ParquetError, out_of_memory
from parquet_vec.kernels.tables import RowGroup
from parquet_vec.plan.columns.result_column import ResultColumn
from parquet_vec.plan.plan import Plan
from parquet_vec.read.columns.column_scan import ColumnScan, decode_in_steps

_ROWS_PER_PROBE = 1 << 16


def locate_error(
    error: MemoryError | ParquetError,
    plan: Plan,
    result_columns: Sequence[ResultColumn],
    row_groups: RowGroups,
    workers: Workers,
) -> ParquetError:
    """Return the error to raise in place of one that came of reading some row groups."""
    if isinstance(error, MemoryError):
        return out_of_memory(plan.file_set.name)
    if isinstance(error, CorruptFileError):
        error = first_damage(error, [*result_columns, *plan.columns_read], [row_groups], workers)
    return error.at(plan.file_set.name)


def first_damage(
    error: CorruptFileError,
    result_columns: Sequence[ResultColumn],
    suspects: Iterable[RowGroups],
    workers: Workers,
) -> CorruptFileError:
    """Return the error for the first damage in the column of `error`, among the suspected row groups."""
    if error.row_group is not None and not error.page:
        return error  # It names its row group, and no earlier page of the chunk can have caused it.
    result_column = next((column for column in result_columns if _has_column(column, error.column)), None)
    if result_column is None:
        return error
    for row_groups in suspects:
        numbers = row_groups.table[:, [RowGroup.file, RowGroup.number]].tolist()
        for position, (file, row_group) in enumerate(numbers):
            name = row_groups.files[file].source.name
            if error.row_group is not None and (error.file, error.row_group) != (name, row_group):
                continue
            try:
                _decode_and_discard(result_column, row_groups[position : position + 1], workers)
            except CorruptFileError as found:
                return found.with_traceback(None).at(name, row_group)
            except ParquetError:
                return error
    return error


def _has_column(result_column: ResultColumn, path: str | None) -> bool:
    return path == result_column.field.name or any(path == leaf.path for leaf in result_column.leaves())


def _decode_and_discard(result_column: ResultColumn, row_group: RowGroups, workers: Workers) -> None:
    """Decode one row group of a column. Nothing is kept, so no step counts towards the limit on a result."""
    scan = ColumnScan([result_column], row_group.files, workers, "per_batch")
    workers.settings.result_bytes = 0
    for _ in decode_in_steps(scan, scan.list_chunks(row_group), row_group.wanted, _ROWS_PER_PROBE):
        workers.settings.result_bytes = 0

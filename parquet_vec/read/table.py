"""Reads a plan into one table: it finds all the wanted rows, and then decodes them all at once.

A table is not read as a stream, because tasks can then decode straight into slices of each column's one
array. Nothing has to be concatenated, and one huge row group still uses every thread.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import inf

import numpy as np

from parquet_vec.decode.row_groups import RowGroups
from parquet_vec.decode.values.conversion import FinerThanUnitError
from parquet_vec.decode.workers import Workers
from parquet_vec.errors import Failure, ParquetError, out_of_memory, repeatable
from parquet_vec.format.schema.schema import Schema
from parquet_vec.format.schema.types import Field
from parquet_vec.interop.pandas.saved_index import NO_INDEX, SavedIndex
from parquet_vec.plan.columns.numbered_column import NumberedColumn
from parquet_vec.plan.columns.result_column import ResultColumn
from parquet_vec.plan.plan import Plan
from parquet_vec.read.columns.column_scan import ColumnScan, OnProgress
from parquet_vec.read.columns.locate_error import locate_error
from parquet_vec.read.int96 import with_nanoseconds
from parquet_vec.stats import ReadStats
from parquet_vec.table import Table
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.operations import combine


def read_plan(plan: Plan, stats: ReadStats, on_progress: OnProgress | None = None) -> Table:
    """Read all the rows of a plan.

    Two errors make the read start again: an INT96 column that turns out to need nanoseconds, and damage in
    a column that was not asked for, and is read only because it is part of the index that pandas saved.
    """
    if plan.options.progress and on_progress is None:
        from parquet_vec.read.progress import table_progress

        with table_progress() as set_share:
            return read_plan(plan, stats, set_share)
    index_failure = None
    while True:
        result_columns = plan.result_columns if index_failure else plan.table_result_columns
        row_groups = plan.row_groups
        with plan.workers(stats) as workers:
            try:
                row_groups = plan.wanted_among(plan.row_groups_in_reach(workers.workspace), workers.workspace)
                if plan.filter:
                    from parquet_vec.read.filter.row_filter import RowFilter

                    row_groups = RowFilter(plan, workers, most_kept=inf).apply(row_groups)
                columns = decode_row_groups(row_groups, result_columns, workers, on_progress)
                workers.collect()
                break
            except FinerThanUnitError as error:
                finer_plan = with_nanoseconds(plan, error)
                if finer_plan is None:
                    raise
                plan = finer_plan
            except (MemoryError, ParquetError) as error:
                if index_failure or not _is_in_saved_index(error, plan):
                    raise locate_error(error, plan, result_columns, row_groups, workers) from None
                index_failure = repeatable(locate_error(error, plan, result_columns, row_groups, workers))
    return _make_table(plan, result_columns, columns, row_groups, stats, index_failure)


def decode_row_groups(
    row_groups: RowGroups,
    result_columns: Sequence[ResultColumn],
    workers: Workers,
    on_progress: OnProgress | None = None,
) -> list[ColumnVector]:
    """Decode the wanted rows of some row groups, all at once and in file order."""
    if not len(row_groups):
        from parquet_vec.read.columns.missing_columns import no_rows

        return [no_rows(result_column, workers.workspace) for result_column in result_columns]
    kept_name = row_groups.kept.field.name if row_groups.kept else None
    scan = ColumnScan(result_columns, row_groups.files, workers, mode=None, kept_name=kept_name)
    chunks = scan.list_chunks(row_groups)
    scan.add(chunks)
    columns = scan.take(scan.fill(row_groups.wanted, on_progress))
    return [combine.loosen_list_lengths(column) if column.type.children else column for column in columns]


def _is_in_saved_index(error: Exception, plan: Plan) -> bool:
    """Return True if an error is in a column that is read only for the index that pandas saved."""
    names = [result_column.field.name for result_column in plan.index_result_columns]
    return isinstance(error, ParquetError) and error.column in names


def _make_table(
    plan: Plan,
    result_columns: Sequence[ResultColumn],
    columns: list[ColumnVector],
    row_groups: RowGroups,
    stats: ReadStats,
    index_failure: Failure | None,
) -> Table:
    """Put decoded columns in the order that the `rows` option asks for, and add their schema and index."""
    rows = row_groups.wanted
    try:
        order = _order_asked(plan, row_groups)
        if order is not None:
            # The list is changed in place, since the caller's would keep the old columns alive.
            columns[:] = [column.take(order) for column in columns]
            rows = len(order)
    except MemoryError:
        raise out_of_memory(plan.file_set.name) from None
    plan.mark_dictionaries(columns)
    fields = [
        _as_read(result_column.field, column)
        for result_column, column in zip(result_columns, columns, strict=True)
    ]
    count = len(plan.result_columns)
    index = NO_INDEX
    if plan.index_result_columns:
        hidden = zip(result_columns[count:], fields[count:], strict=True)
        stored = [field for result_column, field in hidden if not isinstance(result_column, NumberedColumn)]
        index = SavedIndex.of_hidden_columns(stored, columns[count:], index_failure)
    return Table(Schema(fields[:count], plan.metadata), columns[:count], rows, stats, index)


def _order_asked(plan: Plan, row_groups: RowGroups) -> np.ndarray | None:
    """Return the position of each result row among the decoded rows, or None if they are in file order."""
    if not plan.rows or plan.rows.order is None:
        return None
    return plan.rows.order_among(row_groups.row_numbers()) if plan.sifts_rows else plan.rows.order


def _as_read(field: Field, column: ColumnVector) -> Field:
    """Return a field with the type of its vector, which differs if lists lack their saved fixed length."""
    return field if field.type is column.type or field.type == column.type else field.with_type(column.type)

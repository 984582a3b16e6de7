"""Reads a plan into one table."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf
from typing import Any

from parquet_vec.column.parts import Parts
from parquet_vec.column.workers import Workers
from parquet_vec.encodings.conversion import FinerThanUnitError
from parquet_vec.errors import CorruptFileError, ParquetError, out_of_memory, repeatable
from parquet_vec.format.schema import Schema
from parquet_vec.format.types import Field
from parquet_vec.interop.saved_index import SavedIndex
from parquet_vec.plan.plan import Plan
from parquet_vec.plan.projection import Output
from parquet_vec.plan.row_labels import RowLabels
from parquet_vec.read.blame import first_damage
from parquet_vec.read.filtering import RowFilter
from parquet_vec.read.table_scan import TableScan
from parquet_vec.read.unstored import no_rows
from parquet_vec.stats import ReadStats
from parquet_vec.table import Table
from parquet_vec.vectors import combine
from parquet_vec.vectors.base import ColumnVector


def read_plan(plan: Plan, stats: ReadStats) -> Table:
    """The table. If an INT96 column turns out to have nanoseconds, the read starts again with that unit."""
    failure = None
    while True:
        outputs = plan.outputs if failure else plan.table_outputs
        try:
            with plan.workers(stats) as workers:
                columns, parts, order = read_columns(plan, outputs, workers)
            break
        except FinerThanUnitError as error:
            if error.column in plan.int96_units:
                raise
            plan = plan.with_nanoseconds(error)
        except ParquetError as error:
            if failure or error.column not in [output.field.name for output in plan.index_outputs]:
                raise
            failure = repeatable(error)  # the columns that were asked for may be sound
    rows = parts.wanted
    if order is not None:
        try:
            columns, rows = [column.take(order) for column in columns], len(order)
        except MemoryError:
            raise out_of_memory(plan.file_set.name) from None
    plan.mark_dictionaries(columns)
    fields = [_as_read(output.field, column) for output, column in zip(outputs, columns, strict=True)]
    labels = RowLabels(plan.file_set.label_ranges)
    labels.note(parts, order)
    count = len(plan.outputs)
    index = SavedIndex(fields[count:], columns[count:], labels.take(rows), failure)
    return Table(Schema(fields[:count], plan.metadata), columns[:count], rows, stats, index)


def _as_read(field: Field, column: ColumnVector) -> Field:
    return field if field.type is column.type else field.with_type(column.type)


def read_columns(
    plan: Plan, outputs: Sequence[Output], workers: Workers
) -> tuple[list[ColumnVector], Parts, Any]:
    """The wanted rows in file order, their parts, and the user's order of them if that differs."""
    parts = plan.parts
    try:
        parts = plan.wanted_among(plan.parts_in_reach(workers.workspace), workers.workspace)
        order = plan.rows.order if plan.rows else None
        if plan.filter:
            parts = RowFilter(plan, workers, most_kept=inf).apply(parts)
            order = plan.rows.order_among(parts.row_numbers()) if plan.rows and order is not None else None
        if len(parts):
            columns = decode_parts(parts, outputs, workers)
        else:
            columns = [no_rows(output, workers.workspace) for output in outputs]
        workers.collect()
    except (MemoryError, ParquetError) as error:
        raise explained(error, plan, outputs, parts, workers) from None
    return columns, parts, order


def explained(
    error: MemoryError | ParquetError, plan: Plan, outputs: Sequence[Output], parts: Parts, workers: Workers
) -> ParquetError:
    """The error to raise for one that came of reading some parts, with its true place."""
    if isinstance(error, MemoryError):
        return out_of_memory(plan.file_set.name)
    if isinstance(error, CorruptFileError):
        return first_damage(error, [*outputs, *plan.columns_read], [parts], workers).at(plan.file_set.name)
    return error.at(plan.file_set.name)


def decode_parts(parts: Parts, outputs: Sequence[Output], workers: Workers) -> list[ColumnVector]:
    """The wanted rows of some parts, all at once."""
    scan = TableScan(
        outputs, parts.files, workers, mode=None, kept_name=parts.kept.field.name if parts.kept else None
    )
    scan.add(listed := scan.list_parts(parts))
    columns = scan.take(scan.fill(parts.wanted))
    del listed
    return [combine.settle_type(column) if column.type.children else column for column in columns]

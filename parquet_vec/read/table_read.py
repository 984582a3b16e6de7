"""Reads a plan into one table."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from parquet_vec.column.chunk import Part
from parquet_vec.column.leaf_read import LeafRead, Task
from parquet_vec.encodings.conversion import FinerThanUnitError
from parquet_vec.errors import ParquetError, out_of_memory, repeatable
from parquet_vec.format.schema import Schema
from parquet_vec.format.types import Field
from parquet_vec.interop.saved_index import SavedIndex
from parquet_vec.plan.plan import Plan, work_per_column
from parquet_vec.plan.projection import Output
from parquet_vec.read.column_reads import column_reads
from parquet_vec.read.prefetch import prefetch_pages
from parquet_vec.read.workers import Workers
from parquet_vec.stats import ReadStats
from parquet_vec.table import Table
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
    rows = sum([part.rows for part in parts])
    if order is not None:
        try:
            columns, rows = [column.take(order) for column in columns], len(order)
        except MemoryError:
            raise out_of_memory(plan.dataset.name) from None
    plan.mark_dictionaries(columns)
    fields = [_as_read(output.field, column) for output, column in zip(outputs, columns, strict=True)]
    labels = plan.row_labels(parts, order, rows)
    count = len(plan.outputs)
    index = SavedIndex(fields[count:], columns[count:], labels, failure)
    return Table(Schema(fields[:count], plan.metadata), columns[:count], rows, stats, index)


def _as_read(field: Field, column: ColumnVector) -> Field:
    return field if field.type is column.type else field.with_type(column.type)


def read_columns(
    plan: Plan, outputs: Sequence[Output], workers: Workers
) -> tuple[list[ColumnVector], list[Part], Any]:
    """The wanted rows in file order, their parts, and the user's order of them if that differs."""
    try:
        parts = wanted = list(plan.wanted_parts(workers.walker.workspace))
        if plan.filter:
            parts = plan.filter.apply(wanted, workers)
        order = plan.rows.order_among(wanted, parts) if plan.rows and plan.rows.order is not None else None
        parts = [part for part in parts if part.rows]
        kept = prefetch_pages(parts, outputs, workers.walker)
        reads = column_reads(outputs, parts)
        workers.run(_tasks([leaf for read in reads for leaf in read.leaves], parts, workers))
        del kept
        columns: list[Any] = [None] * len(outputs)
        workers.map(lambda read, walker: read.finish(walker.workspace, columns), reads)
        workers.collect()
    except MemoryError:
        raise out_of_memory(plan.dataset.name) from None
    except ParquetError as error:
        raise error.at(plan.dataset.name) from None
    return columns, parts, order


def _tasks(leaves: list[LeafRead], parts: list[Part], workers: Workers) -> Iterator[Task]:
    planner = workers.new_walker() if workers.threads > 1 else workers.walker
    work = work_per_column(parts) if workers.threads > 1 else 0
    for done, leaf in enumerate(leaves, 1):
        yield from leaf.tasks(planner, workers.threads, work * (len(leaves) - done))

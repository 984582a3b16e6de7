"""The `stats` command, which shows each column's minimum, maximum, nulls and size.

It decodes every value. A footer's statistics would be quicker, but writers leave them out, cut them short or
get them wrong, and only the values can show which.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import click
import numpy as np

from parquet_vec.cli.arguments import columns_option, json_option, source_argument
from parquet_vec.cli.export.formats import Number, json_line
from parquet_vec.cli.export.values import json_values
from parquet_vec.cli.output import progress_bar, write, write_records
from parquet_vec.cli.parts import field_parts, type_without_parts, vector_parts
from parquet_vec.cli.rows import batch_size_for, plan_read
from parquet_vec.format.footer import Footer
from parquet_vec.format.schema.types import DataType, Field
from parquet_vec.kernels.tables import Chunk
from parquet_vec.plan.plan import Plan
from parquet_vec.read.stream.batch_reader import BatchReader
from parquet_vec.stats import ReadStats
from parquet_vec.vectors.convert.python_values import numbers

_ORDERED_AS_NUMBERS = ("bool", "int", "uint", "float", "date", "time", "timestamp", "duration")
_ORDERED_AS_OBJECTS = ("decimal", "string", "json", "binary", "fixed_binary", "uuid")


@click.command()
@source_argument
@columns_option
@json_option
def stats(source: Any, columns: Sequence[str], as_json: bool) -> None:
    """Show each column's minimum, maximum, nulls and size."""
    summaries = _summarize(plan_read(source, columns, ()))
    records = [record for summary in summaries for record in summary.records()]
    if as_json:
        write([json_line(records)])
    else:
        write_records(
            [record | {name: _as_text(record[name]) for name in ("min", "max")} for record in records]
        )


def _as_text(value: Any) -> str:
    """Return a value as `cat` prints it. The quotes tell text from a number, and from no value at all."""
    if value is None:
        return ""
    return str(value) if isinstance(value, Number) else json_line(value)


def _summarize(plan: Plan) -> list[_Summary]:
    summaries = [_Summary(field.name, field.type) for field in plan.schema]
    for file in plan.file_set.files:
        for summary, result_column in zip(summaries, plan.result_columns, strict=True):
            if stored := result_column.in_file(file.footer):
                summary.add_sizes(stored, file.footer)
    with BatchReader(plan, batch_size_for(plan), ReadStats()) as batches, progress_bar() as bar:
        task = bar.add_task("Reading", total=1)
        for batch in batches:
            for summary, vector in zip(summaries, batch, strict=True):
                summary.add_values(vector)
            bar.update(task, completed=batches.progress)
    return summaries


class _Extreme(NamedTuple):
    """The least or greatest value so far, in the form that is compared and in the form that is printed."""

    compared: Any
    shown: Any


class _Summary:
    """What has been seen so far of a column, or of one part of a nested column."""

    def __init__(self, name: str, type: DataType) -> None:
        self._name = name
        self._type = type.as_values()
        self._parts = [_Summary(f"{name}.{part}", field.type) for part, field in field_parts(type)]
        self._least: _Extreme | None = None
        self._greatest: _Extreme | None = None
        self._nulls = 0
        self._stored_size = 0
        self._full_size = 0

    def add_sizes(self, stored: Field, footer: Footer) -> None:
        """Add the sizes of the chunks in which one file stores this column."""
        rows = footer.chunk_numbers(range(footer.num_row_groups), [leaf.index for leaf in stored.leaves()])
        self._stored_size += int(footer.tables.chunks[rows, Chunk.stored_size].sum())
        self._full_size += int(footer.tables.chunks[rows, Chunk.full_size].sum())
        for part, (_, field) in zip(self._parts, field_parts(stored.type), strict=False):
            part.add_sizes(field, footer)

    def add_values(self, vector: Any) -> None:
        """Take account of one batch of this column's values."""
        self._nulls += vector.null_count
        for part, values in zip(self._parts, vector_parts(vector), strict=True):
            part.add_values(values)
        if extremes := _extremes(vector.expand() if vector.type.dictionary else vector):
            least, greatest = extremes
            if self._least is None or least.compared < self._least.compared:
                self._least = least
            if self._greatest is None or greatest.compared > self._greatest.compared:
                self._greatest = greatest

    def records(self) -> list[dict[str, Any]]:
        """Return this column's line of the output, followed by the lines of its parts."""
        this_record = {
            "column": self._name,
            "type": type_without_parts(self._type),
            "min": self._least.shown if self._least else None,
            "max": self._greatest.shown if self._greatest else None,
            "nulls": self._nulls,
            "bytes": self._stored_size,
            "uncompressed": self._full_size,
        }
        return [this_record, *(record for part in self._parts for record in part.records())]


def _extremes(vector: Any) -> list[_Extreme]:
    """Return a vector's least and greatest value, leaving out null and NaN.

    The list is empty if there is no such value, or if the type has no order.
    """
    type = vector.type
    rows = np.flatnonzero(~vector.is_null())
    if type.kind in _ORDERED_AS_NUMBERS:
        values = numbers(vector)
        if type.kind == "float":
            rows = rows[~np.isnan(values[rows])]
        values = values[rows]
    elif type.kind in _ORDERED_AS_OBJECTS and not type.extension:
        values = np.array(vector.take(rows).to_pylist(), object)
    else:
        return []
    if not len(rows):
        return []
    positions = [values.argmin(), values.argmax()]
    return list(map(_Extreme, values[positions].tolist(), json_values(vector.take(rows[positions]))))

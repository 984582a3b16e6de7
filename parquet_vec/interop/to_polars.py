"""Tables for Polars."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from parquet_vec.errors import UnsupportedFeatureError
from parquet_vec.format.schema import Schema
from parquet_vec.format.stored_schema import BROKEN, StoredSchema
from parquet_vec.format.types import Field
from parquet_vec.interop.arrow_arrays import column_array, record_batch
from parquet_vec.interop.arrow_types import ArrowField, PolarsDialect, record_schema
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.dictionary import DictionaryVector
from parquet_vec.vectors.python_times import UNITS_PER_DAY
from parquet_vec.vectors.python_values import require_unique

_MAX_DECIMAL_DIGITS = 38


def to_polars(schema: Schema, vectors: Sequence[ColumnVector], num_rows: int) -> pl.DataFrame:
    """A `polars.DataFrame` of these columns."""
    require_unique(schema.names)
    if not vectors:
        return pl.DataFrame(height=num_rows)
    plain, with_enums = PolarsDialect(), None
    columns = []
    for field, vector in zip(schema, vectors, strict=True):
        field = field if field.type is vector.type else replace(field, type=vector.type)
        column = plain.column(field)
        leaves = [leaf for _, leaf in _leaves(column, vector)]
        for leaf in leaves:
            _require_held(leaf, field.name)
        if any(leaf.type.dictionary for leaf in leaves):
            with suppress(*BROKEN, pl.exceptions.PolarsError, pl.exceptions.PanicException):
                with_enums = with_enums or PolarsDialect(StoredSchema(schema.metadata))
                column = _if_labels_fit(with_enums, field, vector) or column
        columns.append(column)
    frame = pl.DataFrame(record_batch(record_schema(columns), columns, vectors, num_rows))
    if "\0" in "".join(schema.names):  # a C string ends there
        frame.columns = schema.names
    return frame


def _require_held(vector: Any, name: str) -> None:
    """Refuse what Polars would panic at, or turn into a null."""
    type = vector.type
    if (type.precision or 0) > _MAX_DECIMAL_DIGITS:
        raise UnsupportedFeatureError(
            f"Polars has no decimals of over {_MAX_DECIMAL_DIGITS} digits", column=name
        )
    if type.kind == "time":
        counts = (vector.expand() if type.dictionary else vector).values
        if counts.min(initial=0) < 0 or counts.max(initial=0) >= UNITS_PER_DAY[type.unit]:
            raise UnsupportedFeatureError("Polars has no times outside the day", column=name)


def _if_labels_fit(dialect: PolarsDialect, field: Field, vector: ColumnVector) -> ArrowField | None:
    """The column with its stored enums, unless one lacks a label: Polars would turn that into a null."""
    column = dialect.column(field)
    for leaf, part in _leaves(column, vector):
        if leaf.schema.metadata:
            dictionary = part.for_hand_over().dictionary
            labels = DictionaryVector(np.arange(dictionary.size, dtype=np.int32), dictionary)
            if pl.Series(column_array(labels, leaf)).has_nulls():
                return None
    return column


def _leaves(field: ArrowField, vector: Any) -> Iterator[tuple[ArrowField, Any]]:
    if not field.children:
        yield field, vector
        return
    parts = vector.fields if field.type.kind == "struct" else [vector.items]
    for child, part in zip(field.children, parts, strict=True):
        yield from _leaves(child, part)

"""Tables for Polars."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from parquet_vec.errors import UnsupportedFeatureError
from parquet_vec.format.schema.schema import Schema
from parquet_vec.format.schema.times import UNITS_PER_DAY
from parquet_vec.format.schema.types import DataType
from parquet_vec.format.writers.arrow_schema import BROKEN, StoredField, StoredSchema
from parquet_vec.interop.arrow.arrays import column_array, record_batch
from parquet_vec.interop.arrow.types import ArrowField, PolarsDialect, record_schema
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.convert.python_values import require_unique
from parquet_vec.vectors.dictionary import DictionaryVector

IS_VERSION_1 = pl.__version__.startswith("1.")
_MOST_POLARS_DIGITS = 38


class _Dialect(PolarsDialect):
    """Replaces the types that an older Polars would panic at with those that its own reader gives."""

    def _format(self, type: DataType, stored: StoredField | None) -> str:
        if type.kind == "map" and not hasattr(pl, "Map"):
            return self.list_format
        if (type.kind, type.bits) == ("float", 16) and not hasattr(pl, "Float16"):
            return "f"
        return super()._format(type, stored)


def to_polars(schema: Schema, vectors: Sequence[ColumnVector], num_rows: int) -> pl.DataFrame:
    """Return a `polars.DataFrame` of these columns."""
    require_unique(schema.names)
    if not vectors:
        return pl.DataFrame() if IS_VERSION_1 else pl.DataFrame(height=num_rows)
    plain = _Dialect()
    with_enums = None
    columns = []
    has_wide_integers = False
    for field, vector in zip(schema, vectors, strict=True):
        field = field if field.type is vector.type else replace(field, type=vector.type)
        column = plain.column(field)
        leaves = [leaf for _, leaf in _leaves(column, vector)]
        for leaf in leaves:
            _require_held(leaf, field.name)
            has_wide_integers |= _is_wide_integer(leaf.type)
        if any(leaf.type.dictionary for leaf in leaves):
            with suppress(*BROKEN):
                with_enums = with_enums or _Dialect(StoredSchema(schema.metadata))
                hinted = with_enums.column(field)
                column = hinted if enums_fit(hinted, vector) else column
        columns.append(column)
    batch = record_batch(record_schema(columns), columns, vectors, num_rows)
    frame = pl.DataFrame(_Retyped(batch, columns) if has_wide_integers else batch)
    if "\0" in "".join(schema.names):  # the C interface has cut such a name at its NUL
        frame.columns = schema.names
    return frame


def _require_held(vector: Any, name: str) -> None:
    """Refuse what Polars would panic at, or turn into a null."""
    type = vector.type
    if (type.precision or 0) > _MOST_POLARS_DIGITS:
        raise UnsupportedFeatureError(
            f"Polars has no decimals of over {_MOST_POLARS_DIGITS} digits", column=name
        )
    if _is_wide_integer(type) and not hasattr(pl, "UInt128"):
        raise UnsupportedFeatureError("128-bit integers need a newer Polars", column=name)
    if type.kind == "time":
        counts = (vector.expand() if type.dictionary else vector).values
        if counts.min(initial=0) < 0 or counts.max(initial=0) >= UNITS_PER_DAY[type.unit]:
            raise UnsupportedFeatureError("Polars has no times outside the day", column=name)


def enums_fit(column: ArrowField, vector: ColumnVector | None) -> bool:
    """Return whether each stored enum has all the column's labels. Polars would make any other a null.

    Without a vector the labels are not yet known, so no enum fits.
    """
    for leaf, part in _leaves(column, vector):
        if leaf.dictionary and any(
            key.startswith(b"_PL_") for key, _ in (leaf.schema.metadata or {}).items()
        ):
            if part is None:
                return False
            dictionary = part.for_export().dictionary
            labels = DictionaryVector(np.arange(dictionary.size, dtype=np.int32), dictionary)
            try:
                if pl.Series(column_array(labels, leaf)).has_nulls():
                    return False
            except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
                return False
    return True


class _Retyped:
    """A record batch whose 128-bit integers have Polars' own formats."""

    def __init__(self, batch: Any, columns: list[ArrowField]) -> None:
        self._batch = batch
        self._schema = batch.schema.modify(children=list(map(_polars_schema, columns)), validate=False)

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        return self._schema.__arrow_c_schema__(), self._batch.__arrow_c_array__()[1]


def _polars_schema(field: ArrowField) -> Any:
    if field.dictionary:
        return field.schema.modify(dictionary=_polars_schema(field.dictionary), validate=False)
    if _is_wide_integer(field.type):
        return field.schema.modify(format=f"_pl{field.type.kind[0]}128", validate=False)
    return field.schema.modify(children=list(map(_polars_schema, field.children)), validate=False)


def _is_wide_integer(type: DataType) -> bool:
    return type.bits == 128 and type.kind != "decimal"


def _leaves(field: ArrowField, vector: Any) -> Iterator[tuple[ArrowField, Any]]:
    if not field.children:
        yield field, vector
        return
    parts: Any = [None] * len(field.children)
    if vector is not None:
        parts = vector.fields if field.type.kind == "struct" else [vector.items]
    for child, part in zip(field.children, parts, strict=True):
        yield from _leaves(child, part)

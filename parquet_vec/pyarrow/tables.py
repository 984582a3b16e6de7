"""Turns decoded columns into a `pyarrow.Table` with the fields that pyarrow would give them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pyarrow as pa

from parquet_vec.decode.workers import Workers
from parquet_vec.decode.workspace import Settings, Workspace
from parquet_vec.errors import Limits
from parquet_vec.files.schemas.hints import without_types_of
from parquet_vec.format.schema.types import DataType, Field
from parquet_vec.interop.arrow.arrays import OFFSET_FORMATS, flat_buffers
from parquet_vec.interop.arrow.deep_nesting import import_field
from parquet_vec.interop.arrow.requested_schema import Request
from parquet_vec.interop.arrow.to_arrow import arrow_chunks, to_arrow_field
from parquet_vec.interop.arrow.types import ArrowField
from parquet_vec.kernels.text.views import VIEW_BYTES
from parquet_vec.stats import ReadStats
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.operations.combine import flat_vectors

_PIECE_BYTES = 4 << 20


@dataclass
class Column:
    """A decoded column, and the pyarrow field that it is to have. Each piece is a vector or an array."""

    field: pa.Field
    pieces: list[Any]
    may_not_fit: bool = False
    """Whether some file stores another type than the field's, so that a cast could lose data in silence."""


@dataclass
class Decoded:
    """The result of a read, before its vectors have become pyarrow's arrays."""

    columns: list[Column]
    num_rows: int
    metadata: Any
    threads: int | None = 1

    def to_table(self) -> pa.Table:
        """Convert the columns one at a time, freeing each one's vectors when its arrays have been made.

        A column keeps its own type if the field's type cannot hold its values.
        """
        if not self.columns:
            return pa.table([pa.nulls(self.num_rows)], [""], metadata=self.metadata).select([])
        with Workers(self.threads or 1, Settings(Limits()), ReadStats()) as workers:
            for column in self.columns:
                try:
                    column.pieces = _arrays(column, workers)
                except (pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError):
                    column.field = to_arrow_field(Field(column.field.name, column.pieces[0].type))
                    column.pieces = _arrays(column, workers)
                    self.metadata = self.metadata and without_types_of([column.field.name], self.metadata, [])
        arrays = [pa.chunked_array(column.pieces, column.field.type) for column in self.columns]
        schema = pa.schema([column.field for column in self.columns], self.metadata)
        return pa.Table.from_arrays(arrays, schema=schema)


def has_dictionary(type: pa.DataType) -> bool:
    """Return whether a type is a dictionary, or has one inside it."""
    return "dictionary<" in str(type)


def _arrays(column: Column, workers: Workers) -> list[pa.Array]:
    """Return a column's pieces as arrays of its field's type."""
    type = column.field.type
    if not (column.pieces and isinstance(column.pieces[0], ColumnVector)):
        return column.pieces
    decoded = column.pieces[0].type
    is_flat = not (decoded.children or decoded.dictionary or isinstance(type, pa.BaseExtensionType))
    exact = _exact_layout(decoded, type) if is_flat else None
    layout = exact or Request(column.field).array_field(
        Field(column.field.name, decoded, column.field.nullable)
    )
    parts = column.pieces
    if layout.format in OFFSET_FORMATS:
        parts = [part for vector in parts for part in _divided(vector)]
    if exact and len(parts) == 1:
        # This takes a quarter of the time of Arrow's C interface, which small batches and wide files notice.
        (vector,) = parts
        validity = pa.py_buffer(vector.own_validity()) if vector.null_count else None
        buffers = [validity, *map(pa.py_buffer, flat_buffers(vector, layout))]
        return [pa.Array.from_buffers(type, vector.size, buffers, vector.null_count)]
    converted = workers.map(partial(_chunks, layout), parts)
    return [_cast(chunk, column) for chunks in converted for chunk in chunks]


def _chunks(layout: ArrowField, vector: ColumnVector, _: Workspace) -> list[pa.Array]:
    for leaf in flat_vectors(vector):
        if leaf.type.dictionary:
            leaf.fixed_labels = None  # pyarrow gives all the labels, used or not
    return arrow_chunks(vector, layout)


def _cast(array: pa.Array, column: Column) -> pa.Array:
    """Return an array in the type of a column's field, or raise if that would change a value."""
    type = column.field.type
    if array.type == type:
        return array
    if not len(array) and pa.types.is_dictionary(array.type) and pa.types.is_dictionary(type):
        labels = array.dictionary.cast(type.value_type)  # a cast of the empty array would drop them
        return pa.DictionaryArray.from_arrays(pa.array([], type.index_type), labels, ordered=type.ordered)
    if array.type == pa.date32() and type == pa.int64():  # arrow-rs stores date64 as bare integers
        array = array.cast(pa.date64())
    cast = array.cast(type)
    if column.may_not_fit and not _are_same(cast.cast(array.type), array):
        raise pa.ArrowInvalid(f"{column.field} cannot hold all the files' values")
    return cast


def _are_same(first: pa.Array, second: pa.Array) -> bool:
    """Compare two arrays that have the same nulls. pyarrow's `equals` takes two NaNs to differ."""
    if pa.types.is_floating(first.type):
        return np.array_equal(first, second, equal_nan=True)
    return first.equals(second)


@lru_cache(maxsize=256)
def _exact_layout(decoded: DataType, wanted: pa.DataType) -> ArrowField | None:
    """Return the layout of a flat type if its buffers are all that the wanted type needs, or else None."""
    layout = Request(wanted).array_field(Field("", decoded))
    return layout if layout.format not in ("n", "vu", "vz") and import_field(layout).type == wanted else None


def _divided(vector: Any) -> list[ColumnVector]:
    """Divide text that has to be copied, so that the threads share it and each piece stays in the cache."""
    text = vector.dictionary if vector.type.dictionary else vector
    bytes_per_row = VIEW_BYTES + sum(map(len, text.buffers)) // max(text.size, 1)
    rows = _PIECE_BYTES // bytes_per_row
    if vector.type.dictionary:
        rows = max(rows, vector.label_count)  # the work for each piece includes all the labels
    # A piece starts at a whole byte of the validity.
    return list(vector.split(rows // 8 * 8 + 8)) if vector.size > rows else [vector]

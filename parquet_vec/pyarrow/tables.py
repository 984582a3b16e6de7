"""Turns decoded columns into a `pyarrow.Table` with the fields that pyarrow would give them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import pyarrow as pa

from parquet_vec.decode.workers import Workers
from parquet_vec.decode.workspace import Settings, Workspace
from parquet_vec.errors import Limits
from parquet_vec.format.schema.types import DataType, Field
from parquet_vec.interop.arrow.arrays import OFFSET_FORMATS, LayoutOverflowError, flat_buffers
from parquet_vec.interop.arrow.deep_nesting import import_field
from parquet_vec.interop.arrow.requested_schema import Request
from parquet_vec.interop.arrow.to_arrow import arrow_chunks, arrow_column
from parquet_vec.interop.arrow.types import ArrowField, PyarrowDialect
from parquet_vec.kernels.text.views import VIEW_BYTES
from parquet_vec.stats import ReadStats
from parquet_vec.vectors.base import ColumnVector

_PIECE_BYTES = 4 << 20


@dataclass
class Column:
    """A decoded column, and the pyarrow field that it is to have. `values` is a vector or a pyarrow array."""

    field: pa.Field
    values: Any


@dataclass
class Decoded:
    """The result of a read, before its vectors have become pyarrow's arrays."""

    columns: list[Column]
    num_rows: int
    metadata: Mapping[bytes, bytes] | None
    threads: int

    def to_table(self) -> pa.Table:
        """Convert the columns one at a time, freeing each vector when its arrays have been made."""
        if not self.columns:
            return pa.table([pa.nulls(self.num_rows)], [""], metadata=self.metadata).select([])
        with Workers(self.threads, Settings(Limits()), ReadStats()) as workers:
            for column in self.columns:
                if isinstance(column.values, ColumnVector):
                    column.field, column.values = _converted(column.values, column.field, workers)
        schema = pa.schema([column.field for column in self.columns], self.metadata)
        return pa.Table.from_arrays([column.values for column in self.columns], schema=schema)


def _converted(vector: ColumnVector, wanted: pa.Field, workers: Workers) -> tuple[pa.Field, Any]:
    """Return a vector's field and arrays. It keeps its own type if the wanted one cannot hold its values."""
    try:
        return wanted, _arrays(vector, wanted, workers)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError, LayoutOverflowError):
        return arrow_column(Field(wanted.name, vector.type, wanted.nullable), vector, PyarrowDialect())


def _arrays(vector: ColumnVector, wanted: pa.Field, workers: Workers) -> Any:
    """Return a vector as a pyarrow array of the wanted type, which may be chunked."""
    type = wanted.type
    is_flat = not (vector.type.children or vector.type.dictionary or isinstance(type, pa.BaseExtensionType))
    layout = _exact_layout(vector.type, type) if is_flat else None
    if layout and len(_pieces(vector, layout)) == 1:
        # This takes a quarter of the time of Arrow's C interface, which small batches and wide files notice.
        validity = pa.py_buffer(vector.own_validity()) if vector.null_count else None
        buffers = [validity, *map(pa.py_buffer, flat_buffers(vector, layout))]
        return pa.Array.from_buffers(type, vector.size, buffers, vector.null_count)
    layout = Request(wanted).array_field(Field(wanted.name, vector.type, wanted.nullable))
    pieces = workers.map(partial(_chunks_of_piece, layout), _pieces(vector, layout))
    chunks = [chunk for piece in pieces for chunk in piece]
    return pa.chunked_array([chunk if chunk.type == type else chunk.cast(type) for chunk in chunks], type)


def _chunks_of_piece(layout: ArrowField, piece: ColumnVector, _: Workspace) -> list[pa.Array]:
    return arrow_chunks(piece, layout)


@lru_cache(maxsize=256)
def _exact_layout(own: DataType, wanted: pa.DataType) -> ArrowField | None:
    """Return the layout of a flat type if its buffers are all that the wanted type needs, or else None."""
    layout = Request(wanted).array_field(Field("", own))
    return layout if layout.format not in ("n", "vu", "vz") and import_field(layout).type == wanted else None


def _pieces(vector: Any, layout: ArrowField) -> list[ColumnVector]:
    """Divide text that has to be copied, so that the threads share it and each piece stays in the cache."""
    if layout.format not in OFFSET_FORMATS:
        return [vector]
    text = vector.dictionary if vector.type.dictionary else vector
    bytes_per_row = VIEW_BYTES + sum(map(len, text.buffers)) // max(text.size, 1)
    rows = _PIECE_BYTES // bytes_per_row
    if vector.type.dictionary:
        rows = max(rows, vector.label_count)  # the work for each piece includes all the labels
    if vector.size <= rows:
        return [vector]
    return list(vector.split(rows // 8 * 8 + 8))  # a piece then starts at a whole byte of the validity

"""Tables for pyarrow, in the types that its own Parquet reader gives."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from parquet_vec.extras import require
from parquet_vec.format.schema.schema import Schema
from parquet_vec.format.schema.types import Field
from parquet_vec.format.writers.arrow_schema import BROKEN, StoredSchema
from parquet_vec.interop.arrow.arrays import LayoutOverflowError, column_array
from parquet_vec.interop.arrow.deep_nesting import import_array, import_field
from parquet_vec.interop.arrow.types import ArrowField, LargeDialect, PyarrowDialect, schema_metadata
from parquet_vec.vectors.base import ColumnVector


def to_arrow(schema: Schema, vectors: Sequence[ColumnVector], num_rows: int) -> Any:
    """Return a `pyarrow.Table` of these columns."""
    pa = require("pyarrow")
    metadata = schema_metadata(schema.metadata)
    if not vectors:
        return pa.table([pa.nulls(num_rows)], [""], metadata=metadata or None).select([])
    dialect = stored_dialect(schema)
    fields, columns = zip(
        *[arrow_column(*pair, dialect) for pair in zip(schema, vectors, strict=True)], strict=True
    )
    return pa.Table.from_arrays(columns, schema=pa.schema(fields, metadata or None))


def to_arrow_schema(schema: Schema) -> Any:
    """Return the `pyarrow.Schema` of the table that `to_arrow` would give."""
    pa = require("pyarrow")
    dialect = stored_dialect(schema)
    fields = [_named(_target(field, dialect)[1], field.name) for field in schema]
    return pa.schema(fields, schema_metadata(schema.metadata) or None)


def to_arrow_field(field: Field) -> Any:
    """Return the `pyarrow.Field` of a column whose file stores no Arrow schema."""
    return _named(import_field(PyarrowDialect().column(field)), field.name)


def stored_dialect(schema: Schema) -> PyarrowDialect:
    """Return the dialect that follows the schema's embedded Arrow schema, if it has one."""
    try:
        return PyarrowDialect(StoredSchema(schema.metadata))
    except BROKEN:
        return PyarrowDialect()


def arrow_column(field: Field, vector: ColumnVector, dialect: PyarrowDialect) -> tuple[Any, Any]:
    """Return a column's `pyarrow.Field` and its array, which is chunked if 32-bit offsets need that."""
    import pyarrow as pa

    if field.type is not vector.type:
        field = replace(field, type=vector.type)
    target, arrow_field = _target(field, dialect)
    with suppress(LayoutOverflowError):
        chunks = arrow_chunks(vector, target)
        return _named(arrow_field, field.name), chunks[0] if len(chunks) == 1 else pa.chunked_array(chunks)
    target = LargeDialect().column(field)
    return _named(import_field(target), field.name), import_array(column_array(vector, target), target)


def _target(field: Field, dialect: PyarrowDialect) -> tuple[ArrowField, Any]:
    try:
        target = dialect.column(field)
        return target, import_field(target)
    except Exception:  # the hint is broken, or an extension type's own code refuses it
        target = PyarrowDialect().column(field)
        return target, import_field(target)


def _named(arrow_field: Any, name: str) -> Any:
    return arrow_field.with_name(name) if "\0" in name else arrow_field  # a C string ends at the NUL


def arrow_chunks(vector: ColumnVector, target: ArrowField) -> list[Any]:
    """Return the vector as a list of pyarrow arrays, halving it until each one fits the layout."""
    try:
        return [import_array(column_array(vector, target), target)]
    except LayoutOverflowError:
        if vector.size <= 1:
            raise
    half = vector.size // 2
    return arrow_chunks(vector[:half], target) + arrow_chunks(vector[half:], target)

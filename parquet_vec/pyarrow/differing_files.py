"""Reconciles our union of many files' columns with pyarrow's schema, which is that of the first file."""

from __future__ import annotations

import json
from contextlib import suppress
from typing import Any

import pyarrow as pa

from parquet_vec.format.schema.field_trees import map_flat
from parquet_vec.format.schema.schema import Schema
from parquet_vec.format.schema.types import DataType, Field
from parquet_vec.format.writers import arrow_schema, pandas_index
from parquet_vec.pyarrow.tables import Column


def is_widened(united: Field, united_schema: Schema, first: Schema) -> bool:
    """Return whether the first file's type for a column would change the values of other files."""
    own = first.find(united.name)
    if own is None:
        return False
    if arrow_schema.KEY in first.metadata and arrow_schema.KEY not in united_schema.metadata:
        return True  # the files disagree on extension types
    return own.type.ordered != united.type.ordered or _type_of_values(own) != _type_of_values(united)


def _type_of_values(field: Field) -> DataType:
    return map_flat(field, lambda leaf: leaf.with_type(leaf.type.as_values())).type


def in_schema_order(columns: list[Column], schema: pa.Schema, key_count: int, num_rows: int) -> list[Column]:
    """Order the columns as the first file's, then those of later files, and then the partition columns.

    A column that only the files ruled out by a filter have is null. The unnamed index of a later file is left
    out, since the first file's metadata does not describe it.
    """
    names = [column.field.name for column in columns]
    if names == schema.names:
        return columns
    absent = [field.with_nullable(True) for field in schema if field.name not in names]
    columns = columns + [Column(field, pa.nulls(num_rows, field.type)) for field in absent]
    places = {name: place for place, name in enumerate(schema.names)}
    before_keys = len(schema) - key_count - 0.5
    return [
        column
        for column in sorted(columns, key=lambda column: places.get(column.field.name, before_keys))
        if column.field.name in places or not column.field.name.startswith(pandas_index.UNNAMED_LEVEL)
    ]


def with_common_dtypes(metadata: Any, united: Schema) -> Any:
    """Replace the first file's pandas dtypes with those that suit all the files."""
    common = united.metadata.get(pandas_index.KEY)
    if not (common and metadata) or metadata.get(pandas_index.KEY, common) == common:
        return metadata
    with suppress(*pandas_index.BROKEN):
        frame = json.loads(metadata[pandas_index.KEY])
        entries = {pandas_index.stored_name(entry): entry for entry in json.loads(common)["columns"]}
        columns = [entries.get(pandas_index.stored_name(entry), entry) for entry in frame["columns"]]
        if columns != frame["columns"]:
            return metadata | {pandas_index.KEY: json.dumps(frame | {"columns": columns}).encode()}
    return metadata

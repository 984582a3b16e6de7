"""Refines a file's fields with what its writer's metadata says and Parquet's schema cannot.

Examples are time zones, durations, fixed list sizes and dictionary types.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from parquet_vec.format.enums import PhysicalType
from parquet_vec.format.schema import types
from parquet_vec.format.schema.field_trees import map_flat
from parquet_vec.format.schema.times import time_zone
from parquet_vec.format.schema.types import VARIANT, ColumnDescriptor, DataType, Field, as_variant
from parquet_vec.format.writers import arrow_schema, pandas_index
from parquet_vec.format.writers.arrow_schema import BROKEN, StoredField, StoredSchema

_USUAL_KEYS = {arrow_schema.KEY, pandas_index.KEY}


class ArrowHints:
    """Applies one file's hints to its fields.

    A hint that is broken, or does not fit its field, is ignored.
    """

    def __init__(
        self, metadata: Mapping[bytes, bytes], names: list[str], created_by: str | None = None
    ) -> None:
        self._metadata = metadata
        self._names = names
        self._hints: StoredSchema | dict[str, Any] | None = None
        self._others = None
        if not metadata.keys() <= _USUAL_KEYS:
            from parquet_vec.format.writers import geo_hints, spark_hints

            self._others = geo_hints.GeoHints(metadata), spark_hints.SparkHints(metadata, created_by)

    def apply(self, number: int, field: Field) -> Field:
        """Return the top-level field at position `number`, refined by the hints."""
        if self._others:
            geo, spark = self._others
            field = map_flat(field, lambda leaf: geo.for_leaf(spark.for_leaf(leaf)))
            field = geo.for_column(spark.for_column(field))
        hints = self._hints
        if hints is None:
            hints = self._hints = self._read()
        if isinstance(hints, dict):
            return _from_pandas(field, hints[field.name]) if field.name in hints else field
        try:
            stored = hints.field(number)
            refined = _refine(hints, field, stored)
            return refined if refined is field or stored.name == field.name else field
        except BROKEN:
            return field

    def _read(self) -> StoredSchema | dict[str, Any]:
        """Return the embedded Arrow schema or, if the writer stored none, the hints in pandas' metadata."""
        if arrow_schema.KEY not in self._metadata:
            return _pandas_hints(self._metadata.get(pandas_index.KEY) or b"")
        try:
            stored = StoredSchema(self._metadata)
        except BROKEN:
            return {}
        return stored if len(stored) == len(self._names) else {}


def _pandas_hints(text: bytes) -> dict[str, Any]:
    """Return hints by column name: the zone of a timestamp, or whether a categorical is ordered."""
    if b'"categorical"' not in text and b'"datetimetz"' not in text:
        return {}
    try:
        frame = json.loads(text)
        keeps_order = frame["creator"]["library"] == "fastparquet"
        hints: dict[str, Any] = {}
        for column in frame["columns"]:
            if column["pandas_type"] == "categorical":
                hints[column["field_name"]] = keeps_order and column["metadata"]["ordered"] is True
            elif column["pandas_type"] == "datetimetz":
                hints[column["field_name"]] = str(column["metadata"]["timezone"])
    except (ValueError, TypeError, KeyError, RecursionError):
        return {}
    return hints


def _from_pandas(field: Field, hint: str | bool) -> Field:
    type = field.type
    if isinstance(hint, str):
        if type.tz or not _is_instant(field):
            return field
        return field.with_type(type._replace(tz=hint if time_zone(hint) else "UTC"))
    if type.is_nested or type.kind == "null":
        return field
    return field.with_type(type._replace(dictionary=True, ordered=hint))


def _refine(schema: StoredSchema, field: Field, stored: StoredField) -> Field:
    """Return the field as the Arrow schema describes it, or the same object if that changes nothing."""
    kind = field.type.kind  # types are compared in Python, which is slow for thousands of columns
    if kind == "fixed_binary" and field.type.length == 16 and field.column:
        if stored.type_id == arrow_schema.INT:
            return _wide_integers(field, field.column, *stored.integer)
    elif kind == "int" and field.column and stored.type_id != arrow_schema.INT:
        field = _with_arrow_unit(field, field.column, stored)
    type = _nested_type(schema, field, stored) if field.type.children else _flat_type(field, stored)
    return field if type is field.type else field.with_type(type)


def _wide_integers(field: Field, column: ColumnDescriptor, bits: int, is_signed: bool) -> Field:
    """Give their type to Polars' 128-bit integers.

    Polars stores them as little-endian bytes, so their statistics say nothing about the numbers.
    """
    if bits != 128:
        return field
    type = DataType("int" if is_signed else "uint", bits)
    return replace(field, column=replace(column, stored_type=type, known_order=False)).with_type(type)


def _with_arrow_unit(field: Field, column: ColumnDescriptor, stored: StoredField) -> Field:
    """Give their type to the durations, and the times of arrow-rs, that Parquet has no annotation for."""
    if field.type == types.INT64 and stored.type_id == arrow_schema.DURATION and stored.unit:
        return field.with_type(field.type._replace(kind="duration", unit=stored.unit))
    if field.type == types.INT32 and stored.type_id == arrow_schema.TIME and stored.unit == "s":
        stored_type = type = DataType("time", 32, "s")
    elif field.type == types.INT64 and stored.type_id == arrow_schema.TIMESTAMP and stored.unit == "s":
        stored_type = type = DataType("timestamp", 64, "s", "UTC" if stored.time_zone else None)
    elif field.type == types.INT64 and stored.is_date64:
        stored_type = DataType("timestamp", 64, "ms")
        type = types.DATE  # a cast turns the milliseconds into days
    else:
        return field
    return replace(field, column=replace(column, stored_type=stored_type)).with_type(type)


def _is_instant(field: Field) -> bool:
    """Return whether a column may be given a time zone. INT96 always may, since it has no annotation."""
    if field.type.kind != "timestamp":
        return False
    is_int96 = field.column is not None and field.column.physical_type is PhysicalType.INT96
    return is_int96 or field.type.tz is not None


def _flat_type(field: Field, stored: StoredField) -> DataType:
    type = field.type
    if _is_instant(field) and stored.type_id == arrow_schema.TIMESTAMP:
        name = stored.time_zone
        if name and name != type.tz:
            type = type._replace(tz=name if time_zone(name) else "UTC")
    if stored.is_dictionary and type.kind != "null":
        # Arrow writes other dictionaries as plain values and encodes them anew, which loses their order.
        ordered = type.kind in ("string", "binary") and stored.is_ordered
        type = type._replace(dictionary=True, ordered=ordered)
    return type


def _nested_type(schema: StoredSchema, field: Field, stored: StoredField) -> DataType:
    type = field.type
    counterparts = stored.children_for(field)
    if counterparts is None or type.is_variant:  # the format fixes the types inside a variant
        return type
    variant = as_variant(type)
    if variant is not type and VARIANT.name.encode() in schema.metadata(stored).values():
        return variant  # pyarrow marks a variant only in the Arrow schema
    children = tuple(map(partial(_refine, schema), type.children, counterparts))
    if children != type.children:
        type = type._replace(children=children)
    if stored.type_id == arrow_schema.FIXED_SIZE_LIST and (size := stored.list_size) > 0:
        type = type._replace(length=size)
    return type

"""What a writer's embedded metadata says that Parquet cannot."""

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

_SIXTEEN_BYTES = DataType("fixed_binary", length=16)
_USUAL_KEYS = {arrow_schema.KEY, pandas_index.KEY}


class ArrowHints:
    """Refines a file's fields. A hint that is broken or no longer fits is ignored."""

    def __init__(
        self, metadata: Mapping[bytes, bytes], names: list[str], created_by: str | None = None
    ) -> None:
        self._metadata, self._names = metadata, names
        self._hints: StoredSchema | dict[str, Any] | None = None
        self._others = None
        if not metadata.keys() <= _USUAL_KEYS:
            from parquet_vec.format.writers import geo_hints, spark_hints

            self._others = geo_hints.GeoHints(metadata), spark_hints.SparkHints(metadata, created_by)

    def apply(self, number: int, field: Field) -> Field:
        """The top-level field of that number, with its time zones, durations, sizes and dictionaries."""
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
        if arrow_schema.KEY not in self._metadata:
            return _pandas_hints(self._metadata.get(pandas_index.KEY) or b"")
        try:
            stored = StoredSchema(self._metadata)
        except BROKEN:
            return {}
        return stored if len(stored) == len(self._names) else {}


def _pandas_hints(text: bytes) -> dict[str, Any]:
    """For writers that store no Arrow schema: each zoned column's zone, and if a categorical is ordered."""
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
    """The field as the stored one describes it; the same object if that changes nothing."""
    if field.type == _SIXTEEN_BYTES and field.column and stored.type_id == arrow_schema.INT:
        return _wide_integers(field, field.column, *stored.integer)
    if field.column and field.type in (types.INT32, types.INT64):
        field = _bare_times(field, field.column, stored)
    type = _nested_type(schema, field, stored) if field.type.children else _flat_type(field, stored)
    return field if type is field.type else field.with_type(type)


def _wide_integers(field: Field, column: ColumnDescriptor, bits: int, is_signed: bool) -> Field:
    """Polars stores them as little-endian bytes, whose statistics say nothing of the numbers."""
    if bits != 128:
        return field
    type = DataType("int" if is_signed else "uint", bits)
    return replace(field, column=replace(column, stored_type=type, known_order=False)).with_type(type)


def _bare_times(field: Field, column: ColumnDescriptor, stored: StoredField) -> Field:
    """Give their type to the times that arrow-rs stores as integers, since Parquet has no such units."""
    if field.type == types.INT32 and stored.type_id == arrow_schema.TIME and stored.unit == "s":
        stored_type = type = DataType("time", 32, "s")
    elif field.type == types.INT64 and stored.type_id == arrow_schema.TIMESTAMP and stored.unit == "s":
        stored_type = type = DataType("timestamp", 64, "s", "UTC" if stored.time_zone else None)
    elif field.type == types.INT64 and stored.is_date64:
        stored_type, type = DataType("timestamp", 64, "ms"), types.DATE  # a cast makes days of these
    else:
        return field
    return replace(field, column=replace(column, stored_type=stored_type)).with_type(type)


def _is_instant(field: Field) -> bool:
    """Whether a column may have a zone. INT96 has no annotation to say so."""
    is_int96 = field.column is not None and field.column.physical_type is PhysicalType.INT96
    return field.type.kind == "timestamp" and (is_int96 or field.type.tz is not None)


def _flat_type(field: Field, stored: StoredField) -> DataType:
    type = field.type
    if _is_instant(field) and stored.type_id == arrow_schema.TIMESTAMP:
        name = stored.time_zone
        if name and name != type.tz:
            type = type._replace(tz=name if time_zone(name) else "UTC")
    elif type == types.INT64 and stored.type_id == arrow_schema.DURATION and (unit := stored.unit):
        type = type._replace(kind="duration", unit=unit)
    if stored.is_dictionary and type.kind != "null":
        # Arrow writes other dictionaries as plain values and encodes them anew, which loses their order.
        ordered = type.kind in ("string", "binary") and stored.is_ordered
        type = type._replace(dictionary=True, ordered=ordered)
    return type


def _nested_type(schema: StoredSchema, field: Field, stored: StoredField) -> DataType:
    type, counterparts = field.type, stored.children_for(field)
    if counterparts is None or type.is_variant:  # the format fixes the types inside a variant
        return type
    if (variant := as_variant(type)) is not type and VARIANT.name.encode() in schema.metadata(
        stored
    ).values():
        return variant  # pyarrow writes no annotation
    children = tuple(map(partial(_refine, schema), type.children, counterparts))
    if children != type.children:
        type = type._replace(children=children)
    if stored.type_id == arrow_schema.FIXED_SIZE_LIST and (size := stored.list_size) > 0:
        type = type._replace(length=size)
    return type

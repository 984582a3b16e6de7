"""Applies what Spark's entries in the key-value metadata say about a file's calendar and variants."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from parquet_vec.format.enums import PhysicalType
from parquet_vec.format.schema.field_trees import map_flat
from parquet_vec.format.schema.types import Field, as_variant
from parquet_vec.system.lazy import cached_property

_VERSION = b"org.apache.spark.version"
_TIME_ZONE = b"org.apache.spark.timeZone"
_LEGACY_DATETIME = b"org.apache.spark.legacyDateTime"
_LEGACY_INT96 = b"org.apache.spark.legacyINT96"
_SCHEMA = b"org.apache.spark.sql.parquet.row.metadata"
_FIRST_GREGORIAN = {_LEGACY_DATETIME: (3, 0), _LEGACY_INT96: (3, 1)}
_MAJOR_AND_MINOR = re.compile(rb"([0-9]{1,4})\.([0-9]{1,4})")
_PARQUET_MR_TO_1_10 = re.compile(r"parquet-mr($| \(| version 1\.([0-9]|10)\.)")


def _is_julian(metadata: Mapping[bytes, bytes], key: bytes) -> bool:
    """Return whether the values that a legacy key governs are in the Julian calendar.

    Old versions of Spark always wrote that calendar. Later ones do so on request, and then add the key.
    """
    version = _MAJOR_AND_MINOR.match(metadata.get(_VERSION, b""))
    return key in metadata or bool(version and tuple(map(int, version.groups())) < _FIRST_GREGORIAN[key])


def _is_unversioned_spark(metadata: Mapping[bytes, bytes], created_by: str | None) -> bool:
    """Return whether Spark wrote the file before 2.4.6, the first release that states its version.

    Other writers copy or imitate the schema key, so the file must also be from a parquet-mr of that time.
    """
    has_only_schema = _SCHEMA in metadata and _VERSION not in metadata
    return has_only_schema and bool(_PARQUET_MR_TO_1_10.match(created_by or ""))


def calendar_keys(metadata: Mapping[bytes, bytes]) -> tuple[bytes, ...]:
    """Return the metadata keys that mark a file as Julian. They do not hold for the converted values."""
    is_julian = _is_julian(metadata, _LEGACY_DATETIME) or _is_julian(metadata, _LEGACY_INT96)
    return (_VERSION, _TIME_ZONE, *_FIRST_GREGORIAN) if is_julian else ()


def with_zoned_int96(field: Field, metadata: Mapping[bytes, bytes]) -> Field:
    """Return the field with its INT96 leaves in UTC if Spark wrote the file.

    Spark uses INT96 only for instants, and never for local times.
    """

    def zoned(leaf: Field) -> Field:
        is_int96 = leaf.column is not None and leaf.column.physical_type is PhysicalType.INT96
        is_naive = leaf.type.kind == "timestamp" and leaf.type.tz is None
        return leaf.with_type(leaf.type._replace(tz="UTC")) if is_int96 and is_naive else leaf

    return map_flat(field, zoned) if _VERSION in metadata or _SCHEMA in metadata else field


class SparkHints:
    """Applies one file's hints from Spark. A hint that is broken, or does not fit its field, is ignored."""

    def __init__(self, metadata: Mapping[bytes, bytes], created_by: str | None) -> None:
        self._metadata = metadata
        is_old = _is_unversioned_spark(metadata, created_by)
        self._has_julian_times = is_old or _is_julian(metadata, _LEGACY_DATETIME)
        self._has_julian_int96 = is_old or _is_julian(metadata, _LEGACY_INT96)
        # Without this entry Spark uses the reading machine's zone. UTC gives the same result on any machine.
        self._zone = metadata.get(_TIME_ZONE, b"")[:64].decode(errors="replace") or "UTC"

    def for_leaf(self, field: Field) -> Field:
        """Return a leaf, marked with the writer's zone if it is in the Julian calendar.

        Spark never uses that calendar for timestamps without a zone, or for INT64 nanoseconds.
        """
        column = field.column
        if column is None or not (self._has_julian_times or self._has_julian_int96):
            return field
        type = column.stored_type
        if column.physical_type is PhysicalType.INT96:
            is_julian = self._has_julian_int96 and type.kind == "timestamp"
        else:
            is_instant = bool(type.tz) and type.unit != "ns"
            is_julian = self._has_julian_times and (type.kind == "date" or is_instant)
        return replace(field, column=replace(column, julian_zone=self._zone)) if is_julian else field

    @cached_property
    def _schema(self) -> dict[str, Any]:
        text = self._metadata.get(_SCHEMA, b"")
        try:
            return _by_name(json.loads(text)) if b'"variant"' in text else {}
        except (ValueError, RecursionError):
            return {}

    def for_column(self, field: Field) -> Field:
        """Return a top-level field with its variants marked, since Spark 4.0 does not annotate them."""
        return with_variants(field, self._schema.get(field.name))


def _by_name(struct: Any) -> dict[str, Any]:
    try:
        return {child["name"]: child["type"] for child in struct["fields"]}
    except (TypeError, KeyError):
        return {}


def with_variants(field: Field, declared: Any) -> Field:
    """Return a field with its variants marked, at any depth. `declared` is its type in Spark's JSON."""
    children = field.type.children
    match field.type.kind, declared:
        case "struct", "variant":
            return field.with_type(as_variant(field.type))
        case "struct", {"fields": _}:
            declared_children = _by_name(declared)
            return field.with_children(
                tuple(with_variants(child, declared_children.get(child.name)) for child in children)
            )
        case "list", {"elementType": item}:
            return field.with_children((with_variants(children[0], item),))
        case "map", {"valueType": item}:
            key, value = children[0].type.children
            return field.with_children((children[0].with_children((key, with_variants(value, item))),))
    return field

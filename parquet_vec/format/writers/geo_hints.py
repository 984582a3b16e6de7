"""Geometry that a file's key-value metadata describes: GeoParquet's columns, and `projjson:` references."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from parquet_vec.format.schema.crs import DEFAULT_CRS, REFERENCE
from parquet_vec.format.schema.field_trees import flat_fields
from parquet_vec.format.schema.types import WKB, DataType, Extension, Field
from parquet_vec.system.lazy import cached_property

_LONGEST_DEFINITION = 1 << 18  # any number of columns may refer to one, and Arrow gets a copy for each
_LISTS_AROUND_POINTS = {
    "point": 0, "linestring": 1, "multipoint": 1, "polygon": 2, "multilinestring": 2, "multipolygon": 3,
}  # fmt: skip


class GeoHints:
    """Applies one file's hints about geometry. A hint that is broken, or does not fit, is ignored."""

    def __init__(self, metadata: Mapping[bytes, bytes]) -> None:
        self._metadata = metadata
        self._definitions: dict[str, str] = {}

    @cached_property
    def _columns(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self._metadata.get(b"geo") or b"{}").get("columns", ()))
        except (ValueError, TypeError, AttributeError, RecursionError):
            return {}

    def for_column(self, field: Field) -> Field:
        """Return a top-level field with the geometry type that GeoParquet's metadata gives it.

        A Parquet annotation with a CRS other than the default takes precedence.
        """
        described = self._columns.get(field.name)
        annotated = field.type.extension
        if not isinstance(described, dict) or (annotated and annotated.crs != DEFAULT_CRS):
            return field
        name = _extension_name(field, described.get("encoding"))
        crs = described.get("crs", DEFAULT_CRS)
        edges = annotated.edges if annotated else described.get("edges", "planar")
        if not (name and isinstance(crs, dict | str | None) and isinstance(edges, str)):
            return field
        extension = Extension(name, json.dumps(crs) if isinstance(crs, dict) else crs, edges)
        return field.with_type(field.type._replace(extension=extension))

    def for_leaf(self, field: Field) -> Field:
        """Return a leaf whose `projjson:` reference, if it has one, is replaced by the CRS's definition."""
        extension = field.type.extension
        if not (extension and extension.crs and extension.crs.startswith(REFERENCE)):
            return field
        if extension.crs not in self._definitions:
            found = self._metadata.get(extension.crs.removeprefix(REFERENCE).encode(), b"")
            is_usable = 0 < len(found) <= _LONGEST_DEFINITION
            self._definitions[extension.crs] = found.decode(errors="replace") if is_usable else extension.crs
        resolved = extension._replace(crs=self._definitions[extension.crs])
        return field.with_type(field.type._replace(extension=resolved))


def _extension_name(field: Field, encoding: object) -> str | None:
    """Return GeoArrow's name for a GeoParquet encoding, or None if the field lacks that encoding's shape."""
    if encoding == "WKB":
        return WKB if field.type.kind == "binary" else None
    lists, inner = _within_lists(field.type)
    is_point = inner.kind == "struct" and all(leaf.type.kind == "float" for leaf in flat_fields(field))
    fits = is_point and isinstance(encoding, str) and _LISTS_AROUND_POINTS.get(encoding) == lists
    return f"geoarrow.{encoding}" if fits else None


def _within_lists(type: DataType) -> tuple[int, DataType]:
    """Return how many lists are nested in a type, and the type of the innermost items."""
    lists = 0
    while type.kind == "list":
        lists += 1
        type = type.children[0].type
    return lists, type

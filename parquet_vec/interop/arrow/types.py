"""The Arrow type that a field gets, in the format strings of Arrow's C data interface."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import nanoarrow

from parquet_vec.format.schema.crs import geoarrow_metadata
from parquet_vec.format.schema.types import DataType, Field
from parquet_vec.format.writers import arrow_schema
from parquet_vec.format.writers.arrow_schema import StoredField, StoredSchema
from parquet_vec.format.writers.spark_hints import calendar_keys
from parquet_vec.interop.arrow.names import (
    EXTENSION_METADATA,
    EXTENSION_NAME,
    FIELD_ID,
    KEYS_SORTED,
    NULLABLE,
    ORDERED,
)

_BLANK = nanoarrow.c_schema(nanoarrow.null())

_FORMATS = {
    ("null", 0): "n", ("bool", 0): "b", ("date", 32): "tdD", ("struct", 0): "+s", ("map", 0): "+m",
    ("int", 8): "c", ("int", 16): "s", ("int", 32): "i", ("int", 64): "l",
    ("uint", 8): "C", ("uint", 16): "S", ("uint", 32): "I", ("uint", 64): "L",
    ("float", 16): "e", ("float", 32): "f", ("float", 64): "g",
}  # fmt: skip
_STORED_BINARIES = {
    arrow_schema.LARGE_UTF8: "Z", arrow_schema.LARGE_BINARY: "Z",
    arrow_schema.UTF8_VIEW: "vz", arrow_schema.BINARY_VIEW: "vz",
}  # fmt: skip
_STORED_LISTS = {
    arrow_schema.LARGE_LIST: "+L",
    arrow_schema.LIST_VIEW: "+vl",
    arrow_schema.LARGE_LIST_VIEW: "+vL",
}
_POLARS_OFFSETS = {f"{hours:+03}:00" for hours in range(-12, 15)}  # those that the zone database names
_DECIMAL_DIGITS = {32: 9, 64: 18, 128: 38, 256: 76}


class ArrowField(NamedTuple):
    """A field as Arrow will see it."""

    name: str
    type: DataType
    nullable: bool
    format: str
    schema: Any
    """The nanoarrow `CSchema`."""
    children: tuple[ArrowField, ...] = ()
    dictionary: ArrowField | None = None
    depth: int = 1
    """The levels of Arrow fields, from this one down."""
    expands: bool = False
    """Whether a dictionary vector is expanded to its values when it is handed over."""


class Dialect:
    """Chooses among Arrow's layouts for each type. This base class chooses the vectors' own layouts.

    Decimals are the exception, and have at least 128 bits. Polars 1 misreads those of 32 and 64 bits.
    """

    binary_format = "vz"
    list_format = "+L"
    wide_integer_format = "d:38,0,128"

    def __init__(self, stored: StoredSchema | None = None) -> None:
        self._stored = stored

    def column(self, field: Field) -> ArrowField:
        """Return a column's Arrow field. With a stored schema, this may raise one of its `BROKEN` errors."""
        return self._field(field, self._stored.find(field) if self._stored else None)

    def _field(self, field: Field, stored: StoredField | None) -> ArrowField:
        type = field.type
        nullable = field.nullable or type.kind == "null"
        flags = NULLABLE if nullable else 0
        children: tuple[ArrowField, ...] = ()
        dictionary = None
        if type.dictionary:
            dictionary = self._field(Field(field.name, type.as_values()), self._labels(stored))
            format = "i"
            if type.ordered:
                flags |= ORDERED
        else:
            format = self._format(type, stored)
        if type.is_nested:
            counterparts: Any = stored and stored.children_for(field)
            if type.kind == "map" and stored and counterparts and stored.keys_sorted:
                flags |= KEYS_SORTED
            children = tuple(map(self._field, _children(type), counterparts or [None] * len(type.children)))
        schema = _BLANK.modify(
            format=format,
            name=field.name,
            flags=flags,
            metadata=self._metadata(field, stored) or None,
            children=[child.schema for child in children],
            dictionary=dictionary and dictionary.schema,
            validate=False,
        )
        depth = 1 if dictionary is None else 2
        if children:
            depth = 1 + max([child.depth for child in children])
        return ArrowField(field.name, type, nullable, format, schema, children, dictionary, depth)

    def _format(self, type: DataType, stored: StoredField | None) -> str:
        if format := _FORMATS.get((type.kind, type.bits)):
            return format
        unit = (type.unit or "")[:1]
        match type.kind:
            case "string" | "json" | "binary":
                format = self._binary_format(stored)
                return format.replace("z", "u").replace("Z", "U") if type.is_text else format
            case "list":
                return self._list_format(stored) if type.length is None else f"+w:{type.length}"
            case "decimal":
                least = self._decimal_bits(type, stored)
                digits = type.precision or 0
                bits = min(bits for bits, most in _DECIMAL_DIGITS.items() if bits >= least and most >= digits)
                return f"d:{type.precision},{type.scale},{bits}"
            case "int" | "uint":
                return self.wide_integer_format
            case "timestamp":
                return f"ts{unit}:{type.tz or ''}"
            case "time":
                return f"tt{unit}"
            case "duration":
                return f"tD{unit}"
        return f"w:{type.length}"

    def _labels(self, stored: Any) -> Any:
        """Return the stored or requested field that describes a dictionary's values, if there is one."""
        return None

    def _binary_format(self, stored: StoredField | None) -> str:
        return self.binary_format

    def _list_format(self, stored: StoredField | None) -> str:
        return self.list_format

    def _decimal_bits(self, type: DataType, stored: StoredField | None) -> int:
        return max(type.bits, 128)

    def _metadata(self, field: Field, stored: StoredField | None) -> dict[bytes, bytes]:
        metadata = self._stored.metadata(stored) if self._stored and stored else {}
        if field.field_id is not None and field.field_id >= 0:
            metadata[FIELD_ID] = b"%d" % field.field_id
        if field.type.dictionary:  # an extension type belongs to the values
            metadata.pop(EXTENSION_NAME, None)
            metadata.pop(EXTENSION_METADATA, None)
        elif field.type.kind in ("uuid", "json"):
            metadata |= {EXTENSION_NAME: f"arrow.{field.type.kind}".encode(), EXTENSION_METADATA: b""}
        elif extension := field.type.extension:
            details = b"" if field.type.is_variant else geoarrow_metadata(extension.crs, extension.edges)
            metadata |= {EXTENSION_NAME: extension.name.encode(), EXTENSION_METADATA: details}
        return metadata


class PyarrowDialect(Dialect):
    """Chooses the types that `pyarrow.parquet.read_table` gives: stored ones, or the oldest layouts."""

    binary_format = "z"
    list_format = "+l"

    def _binary_format(self, stored: StoredField | None) -> str:
        return _STORED_BINARIES.get(stored.type_id if stored else 0, self.binary_format)

    def _list_format(self, stored: StoredField | None) -> str:
        return _STORED_LISTS.get(stored.type_id if stored else 0, self.list_format)

    def _decimal_bits(self, type: DataType, stored: StoredField | None) -> int:
        if stored and stored.type_id == arrow_schema.DECIMAL and stored.decimal_bits in _DECIMAL_DIGITS:
            return stored.decimal_bits
        return super()._decimal_bits(type, stored)


class _ExtensionDialect(PyarrowDialect):
    """Chooses the layout of an extension type in a capsule, which is the one that it was stored with."""

    def _metadata(self, field: Field, stored: StoredField | None) -> dict[bytes, bytes]:
        return _as_text(super()._metadata(field, stored))


class CapsuleDialect(Dialect):
    """Chooses the vectors' own layouts, with the stored metadata. An extension type keeps its layout."""

    def __init__(self, stored: StoredSchema | None = None) -> None:
        super().__init__(stored)
        self.has_types = stored is not None and stored.may_have_types
        """Whether any field may be an extension type or an enum."""

    def _field(self, field: Field, stored: StoredField | None) -> ArrowField:
        if self.has_types and field.type.kind != "json" and EXTENSION_NAME in self._metadata(field, stored):
            return _ExtensionDialect(self._stored)._field(field, stored)
        return super()._field(field, stored)

    def _metadata(self, field: Field, stored: StoredField | None) -> dict[bytes, bytes]:
        return _as_text(super()._metadata(field, stored))


class LargeDialect(Dialect):
    """Chooses layouts that hold values of any size and do not use views."""

    binary_format = "Z"
    wide_integer_format = "d:39,0,256"


class PolarsDialect(Dialect):
    """Chooses the layouts that Polars takes without copying, with the metadata that restores its enums."""

    wide_integer_format = "w:16"  # nanoarrow builds no array of Polars' own formats for them

    def _format(self, type: DataType, stored: StoredField | None) -> str:
        if type.tz and type.tz[0] in "+-" and type.tz not in _POLARS_OFFSETS:
            type = type._replace(tz="UTC")
        return super()._format(type, stored)

    def _metadata(self, field: Field, stored: StoredField | None) -> dict[bytes, bytes]:
        if not (self._stored and stored and field.type.dictionary):
            return {}
        return {key: value for key, value in self._stored.metadata(stored).items() if key.startswith(b"_PL_")}


def _children(type: DataType) -> tuple[Field, ...]:
    if type.kind != "map":
        return type.children
    entry = type.children[0]
    key, value = entry.type.children
    return (entry.with_children((replace(key, nullable=False), value)),)  # Arrow has no optional keys


def record_schema(columns: list[ArrowField], metadata: Mapping[bytes, bytes] | None = None) -> Any:
    """Return the `CSchema` of a record batch of these columns."""
    children = [column.schema for column in columns]
    texts = _as_text(schema_metadata(metadata or {}))
    return _BLANK.modify(format="+s", flags=0, children=children, metadata=texts or None, validate=False)


def schema_metadata(metadata: Mapping[bytes, bytes]) -> dict[bytes, bytes]:
    """Return a file's key-value metadata without the entries that are untrue of an exported table."""
    # With Spark's calendar keys, a file that is written from the table would have its dates converted again.
    outdated = (arrow_schema.KEY, *calendar_keys(metadata))
    return {key: value or b"" for key, value in metadata.items() if key not in outdated}


def _as_text(metadata: dict[bytes, bytes]) -> dict[bytes, bytes]:
    """Return the entries that are UTF-8. The Rust libraries refuse a schema with any other entry."""
    text = {key: value for key, value in metadata.items() if _is_text(key) and _is_text(value)}
    if EXTENSION_METADATA in metadata and EXTENSION_METADATA not in text:
        text.pop(EXTENSION_NAME, None)
    return text


def _is_text(data: bytes) -> bool:
    return data.isascii() or data.decode(errors="ignore").encode() == data

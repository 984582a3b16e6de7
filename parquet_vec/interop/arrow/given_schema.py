"""The `schema` option: a whole schema, ours or Arrow's, or the types of some columns."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Mapping
from typing import Any

from parquet_vec.errors import printable
from parquet_vec.format.schema import types
from parquet_vec.format.schema.annotations import decimal_of
from parquet_vec.format.schema.crs import from_geoarrow
from parquet_vec.format.schema.field_trees import absent
from parquet_vec.format.schema.schema import Schema
from parquet_vec.format.schema.type_names import named_type
from parquet_vec.format.schema.types import VARIANT, DataType, Extension, Field, as_variant
from parquet_vec.format.writers import arrow_schema
from parquet_vec.interop.arrow.names import (
    EXTENSION_METADATA,
    EXTENSION_NAME,
    FIELD_ID,
    NULLABLE,
    ORDERED,
)

_FIELD_ID_KEYS = (FIELD_ID, b"delta.columnMapping.id")
_UNITS = {"s": "s", "m": "ms", "u": "us", "n": "ns"}
_FLAT = {
    "n": types.NULL, "b": types.BOOL, "tdD": types.DATE, "tdm": types.DATE,
    "e": types.FLOAT16, "f": types.FLOAT32, "g": types.FLOAT64,
    **{code: DataType("int", 8 << step) for step, code in enumerate("csil")},
    **{code: DataType("uint", 8 << step) for step, code in enumerate("CSIL")},
    **dict.fromkeys(["u", "U", "vu"], types.STRING), **dict.fromkeys(["z", "Z", "vz"], types.BINARY),
}  # fmt: skip
_EXTENSIONS = {b"arrow.uuid": types.UUID, b"arrow.json": types.JSON}


def given_schema(given: Any) -> Schema | dict[str, DataType]:
    """Convert the `schema` option to our own types. The resulting fields refer to no file's leaves."""
    if isinstance(given, Schema):
        return Schema(map(absent, given), dict(given.metadata))
    if hasattr(given, "__arrow_c_schema__"):
        return _arrow_schema(given)
    if isinstance(given, Mapping) and all(isinstance(name, str) for name in given):
        return {name: _given_type(name, type) for name, type in given.items()}
    raise TypeError(f"schema must be an Arrow schema, a Schema or a dict of types, not {given!r}")


def _given_type(name: str, given: Any) -> DataType:
    if isinstance(given, DataType):
        return absent(Field(name, given)).type
    if hasattr(given, "__arrow_c_schema__") and not isinstance(given, type):
        return _field(_imported(given), name).type
    if isinstance(given, str) and given == "variant":
        return types.ENCODED_VARIANT
    return named_type(given, printable(f'the column "{name}"'))


def _imported(given: Any) -> Any:
    import nanoarrow

    return nanoarrow.c_schema(given)


def _metadata(arrow: Any) -> dict[bytes, bytes]:
    return dict((arrow.metadata or {}).items())


def _arrow_schema(given: Any) -> Schema:
    arrow = _imported(given)
    if arrow.format != "+s":
        raise TypeError(f"schema must have columns, and {given} is a single type")
    metadata = _metadata(arrow)
    if hasattr(given, "serialize"):  # `to_arrow` then restores a pyarrow schema's layouts and extension types
        metadata[arrow_schema.KEY] = b64encode(given.serialize())
    return Schema([_field(child, child.name or "") for child in arrow.children], metadata)


def _field(arrow: Any, column: str) -> Field:
    metadata = _metadata(arrow)
    extension = metadata.get(EXTENSION_NAME, b"")
    type = _EXTENSIONS.get(extension) or _type(arrow, column)
    if extension.startswith(b"geoarrow."):
        crs, edges = from_geoarrow(metadata.get(EXTENSION_METADATA, b""))
        type = type._replace(extension=Extension(extension.decode(errors="replace"), crs, edges))
    field_id = next((int(metadata[key]) for key in _FIELD_ID_KEYS if key in metadata), None)
    return Field(arrow.name or "", type, bool(arrow.flags & NULLABLE), field_id=field_id)


def _type(arrow: Any, column: str) -> DataType:
    code, _, details = arrow.format.partition(":")
    children = tuple(_field(child, column) for child in arrow.children)
    if arrow.dictionary is not None and not (values := _field(arrow.dictionary, column).type).is_nested:
        return values._replace(dictionary=True, ordered=bool(arrow.flags & ORDERED))
    if code in _FLAT and arrow.dictionary is None:
        return _FLAT[code]
    match code[:2], code[2:]:
        case ("+s", _) if children:
            struct = DataType("struct", children=children)
            is_variant = _metadata(arrow).get(EXTENSION_NAME) == VARIANT.name.encode()
            return as_variant(struct) if is_variant else struct
        case ("+m", _):
            return DataType("map", children=children)
        case ("+l" | "+L" | "+v" | "+w", _):
            return DataType("list", length=int(details) if details else None, children=children)
        case ("w", _):
            return DataType("fixed_binary", length=int(details))
        case ("d", _) if "-" not in details:
            precision, scale = map(int, details.split(",")[:2])
            return decimal_of(precision, scale)
        case ("ts", unit):
            return DataType("timestamp", 64, _UNITS[unit], details or None)
        case ("tt", unit):
            return DataType("time", 32 if unit in "sm" else 64, _UNITS[unit])
        case ("tD", unit):
            return DataType("duration", 64, _UNITS[unit])
    raise TypeError(
        printable(f'the column "{column}" has the Arrow type "{arrow.format}", which Parquet lacks')
    )

"""Derives a leaf's `DataType` from its physical type and its logical or converted type.

A leaf with an unknown annotation is read as its physical type. An invalid annotation is repaired if its
meaning is clear, and otherwise the leaf is refused when it is read.
"""

from __future__ import annotations

import math

from parquet_vec.format.enums import PhysicalType
from parquet_vec.format.schema import types
from parquet_vec.format.schema.crs import DEFAULT_CRS, known_crs
from parquet_vec.format.schema.types import WKB, DataType, Extension
from parquet_vec.format.structs import LogicalType, SchemaElement

MAX_DECIMAL_DIGITS = 76
_BOOLEAN, _INT32, _INT64, _INT96, _FLOAT, _DOUBLE, _BYTE_ARRAY, _FIXED = map(int, PhysicalType)
_CONVERTED_DECIMAL = 5
_EDGES = dict(enumerate(["spherical", "vincenty", "thomas", "andoyer", "karney"]))
_WIDE_TIMESTAMP_BYTES = 12

_UNANNOTATED = {
    _BOOLEAN: types.BOOL,
    _INT32: types.INT32,
    _INT64: types.INT64,
    _INT96: DataType("timestamp", 64, "us"),
    _FLOAT: types.FLOAT32,
    _DOUBLE: types.FLOAT64,
    _BYTE_ARRAY: types.BINARY,
}

_CONVERTED = {
    0: types.STRING,
    4: types.STRING,  # ENUM
    6: types.DATE,
    7: DataType("time", 32, "ms"),
    8: DataType("time", 64, "us"),
    9: DataType("timestamp", 64, "ms", "UTC"),
    10: DataType("timestamp", 64, "us", "UTC"),
    **{11 + step: DataType("uint", 8 << step) for step in range(4)},
    **{15 + step: DataType("int", 8 << step) for step in range(4)},
    19: types.JSON,
    20: types.BINARY,  # BSON
    21: DataType("interval", length=12),
}
_WITHOUT_PARAMETERS = {
    "string": types.STRING,
    "enum": types.STRING,
    "date": types.DATE,
    "null": types.NULL,
    "json": types.JSON,
    "bson": types.BINARY,
    "uuid": types.UUID,
    "float16": types.FLOAT16,
}


class _UnreadableError(Exception):
    """The annotation changes what the stored values mean, but does not say how."""


def leaf_type(element: SchemaElement) -> tuple[DataType, bool, str | None]:
    """Return a leaf's type, whether its sort order is known, and the reason to refuse it or None."""
    physical = _UNANNOTATED.get(element.type or 0) or DataType("fixed_binary", length=element.type_length)
    if element.logical_type is None and element.converted_type is None:
        return physical, True, None
    try:
        annotated = element.logical_type and _from_logical_type(element, element.logical_type)
        # An unknown logical type may still come with a converted type, but its sort order is then unknown.
        is_known = annotated is not None or element.logical_type is None
        annotated = annotated or _from_converted_type(element)
        if annotated is None:
            return physical, False, None
        if not _suits(annotated, element):
            return _despite_mismatch(annotated, physical), False, None
    except _UnreadableError as error:
        return physical, False, str(error)
    has_order = annotated.kind not in ("interval", "null") and not annotated.extension
    return annotated, is_known and has_order, None


def _from_logical_type(element: SchemaElement, logical: LogicalType) -> DataType | None:
    """Return the type that a `LogicalType` annotation gives, or None if the annotation is unknown."""
    if decimal := logical.decimal:
        if decimal.precision < 1:
            return _decimal(element, element.precision, decimal.scale or element.scale)
        return _decimal(element, decimal.precision, decimal.scale)
    if logical.integer:
        return DataType("int" if logical.integer.is_signed else "uint", logical.integer.bit_width)
    if time := logical.timestamp or logical.time:
        unit = next(iter(vars(time.unit)), None) if time.unit else None
        if unit is None:
            if element.type == _INT96 or element.converted_type in _CONVERTED:
                return None
            raise _UnreadableError("the times are in a unit that is missing or unknown")
        if logical.timestamp:
            return DataType("timestamp", 64, unit, "UTC" if time.is_adjusted_to_utc else None)
        return DataType("time", 32 if unit == "ms" else 64, unit)
    if spatial := logical.geometry or logical.geography:
        crs = spatial.crs.decode(errors="replace") or DEFAULT_CRS
        edges = "planar" if logical.geometry else _EDGES.get(spatial.algorithm, "unknown")
        return DataType("binary", extension=Extension(WKB, known_crs(crs), edges))
    return _WITHOUT_PARAMETERS.get(next(iter(vars(logical)), ""))


def _from_converted_type(element: SchemaElement) -> DataType | None:
    """Return the type that the older `ConvertedType` annotation gives, or None if it gives none."""
    if element.converted_type == _CONVERTED_DECIMAL:
        return _decimal(element, element.precision, element.scale)
    return _CONVERTED.get(element.converted_type)  # type: ignore[arg-type]


def _decimal(element: SchemaElement, precision: int, scale: int) -> DataType:
    """Return the type of a decimal leaf.

    The scale alone determines the values, so a precision that is missing or too small is replaced.
    """
    if not 0 <= scale <= MAX_DECIMAL_DIGITS:
        raise _UnreadableError(f"the decimals have a scale of {scale}, outside 0 to {MAX_DECIMAL_DIGITS}")
    if precision < max(scale, 1):
        precision = max(scale, _most_digits(element))
    precision = min(precision, MAX_DECIMAL_DIGITS)  # a value that needs more raises when it is read
    if element.type in (_INT32, _INT64):
        return DataType("decimal", 32 if element.type == _INT32 else 64, precision=precision, scale=scale)
    return decimal_of(precision, scale)


def decimal_of(precision: int, scale: int) -> DataType:
    """Return the decimal type of this precision and scale, held in an integer that is wide enough."""
    bits = 64 if precision <= 18 else 128 if precision <= 38 else 256
    return DataType("decimal", bits, precision=precision, scale=scale)


def _most_digits(element: SchemaElement) -> int:
    """Return the greatest precision that the physical type allows. BYTE_ARRAY gets the usual 38."""
    length = {_INT32: 4, _INT64: 8, _FIXED: element.type_length}.get(element.type or 0, 16)
    return int((8 * length - 1) * math.log10(2))


def _suits(annotated: DataType, element: SchemaElement) -> bool:
    """Return whether the format allows this type to be stored as the element's physical type."""
    match annotated.kind:
        case "null":
            return True
        case "decimal":
            return element.type in (_INT32, _INT64, _BYTE_ARRAY, _FIXED)
        case "string" | "json" | "binary":
            return element.type == _BYTE_ARRAY
        case "uuid" | "interval" | "float":
            return element.type == _FIXED and element.type_length == annotated.length
        case "timestamp" if element.type == _FIXED:  # the old annotations are for INT64 only
            return element.type_length == _WIDE_TIMESTAMP_BYTES and element.logical_type is not None
        case "int" | "uint" if annotated.bits not in (8, 16, 32, 64):
            return False
    return element.type == (_INT64 if annotated.bits == 64 else _INT32)


def _despite_mismatch(annotated: DataType, physical: DataType) -> DataType:
    """Return the type of a leaf whose annotation does not suit its physical type, or raise if in doubt."""
    if annotated.kind in ("int", "uint") and physical.kind == "int":
        return physical._replace(kind=annotated.kind)
    if annotated.kind == "time" and physical == types.INT64:  # old cuDF stores milliseconds in 64 bits
        return annotated
    is_bytes = annotated.kind in ("string", "json", "binary") and physical.kind == "fixed_binary"
    if is_bytes or annotated.kind == physical.kind == "timestamp":
        return physical
    raise _UnreadableError(f"the annotation {annotated} does not suit the physical type {physical}")

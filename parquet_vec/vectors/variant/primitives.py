"""The types of a VARIANT's primitives, and the errors of values that break its encoding."""

from __future__ import annotations

from parquet_vec.errors import CorruptFileError, ParquetError, UnsupportedFeatureError
from parquet_vec.format.schema import types
from parquet_vec.format.schema.types import DataType
from parquet_vec.kernels.variant import encoding

TYPES = {
    encoding.TRUE: types.BOOL,
    **{encoding.INT8 + step: DataType("int", 8 << step) for step in range(4)},
    encoding.FLOAT: types.FLOAT32,
    encoding.DOUBLE: types.FLOAT64,
    encoding.DATE: types.DATE,
    encoding.TIME: DataType("time", 64, "us"),
    encoding.INSTANT_MICROS: DataType("timestamp", 64, "us", "UTC"),
    encoding.INSTANT_NANOS: DataType("timestamp", 64, "ns", "UTC"),
    encoding.LOCAL_MICROS: DataType("timestamp", 64, "us"),
    encoding.LOCAL_NANOS: DataType("timestamp", 64, "ns"),
    encoding.BINARY: types.BINARY,
    encoding.STRING: types.STRING,
    encoding.UUID: types.UUID,
}
_IDS = {type: id for id, type in TYPES.items()}
_DECIMAL_IDS = {32: encoding.DECIMAL4, 64: encoding.DECIMAL8, 128: encoding.DECIMAL16}
_PROBLEMS = {
    encoding.CUT_SHORT: "a value ends too early",
    encoding.BAD_METADATA: "its metadata is cut short, or has a wrong offset",
    encoding.BAD_ID: "a field's id is past the names in its metadata",
    encoding.BAD_OFFSET: "the offsets in an object or array overlap, or pass its end",
    encoding.BAD_SCALE: f"a decimal has a scale above {encoding.MAX_SCALE}",
    encoding.NOT_UTF8: "it has text that is not UTF-8",
    encoding.REPEATED_NAME: "an object has two fields of one name",
    encoding.UNLISTED_NAME: "a shredded field's name is not in its metadata",
}
_UNKNOWN = {encoding.NEWER_VERSION: "version", encoding.NEWER_TYPE: "primitive type"}


def decimal_type(scale: int, bits: int = 128) -> DataType:
    """Return the type of an encoded decimal. The encoding states no precision, so it gets the greatest."""
    return DataType("decimal", bits, precision=encoding.MAX_SCALE, scale=scale)


def primitive_id(type: DataType) -> int | None:
    """Return the id of the primitive that a shredded column of this type holds, or None if there is none."""
    return _DECIMAL_IDS.get(type.bits) if type.kind == "decimal" else _IDS.get(type)


def fault_error(fault: int) -> ParquetError:
    """Return the error for one of the encoding's fault codes."""
    if fault in _UNKNOWN:
        return UnsupportedFeatureError(f"a VARIANT has an unknown {_UNKNOWN[fault]}")
    return invalid(_PROBLEMS[fault])


def invalid(problem: str) -> CorruptFileError:
    """Return the error for a value that the format forbids."""
    return CorruptFileError(f"a VARIANT is invalid: {problem}")

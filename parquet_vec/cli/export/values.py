"""Vectors as the values that JSON has. What JSON lacks becomes text that loses nothing."""

from __future__ import annotations

import math
from decimal import Decimal
from typing import Any

import numpy as np

from parquet_vec.cli.export.formats import Number
from parquet_vec.format.schema.times import PER_SECOND
from parquet_vec.format.schema.types import DataType
from parquet_vec.vectors.convert.python_times import numpy_dtype
from parquet_vec.vectors.convert.python_values import nested_values, numbers

_NOT_FINITE = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}


def json_values(vector: Any) -> list[Any]:
    """Return a JSON-compatible value for each row, with None for a null."""
    if vector.null_count == vector.size:
        return [None] * vector.size
    values = _convert(vector.expand() if vector.type.dictionary else vector)
    for row in np.flatnonzero(vector.is_null()).tolist():
        values[row] = None
    return values


def json_value(value: Any) -> Any:
    """A Python scalar, as JSON can hold it."""
    if isinstance(value, bytes):
        return value.decode("latin-1").encode("unicode_escape").decode("ascii")
    if isinstance(value, Decimal):
        return Number(f"{value:f}")
    if isinstance(value, float):
        return value if math.isfinite(value) else Number(_NOT_FINITE[str(value)])
    if hasattr(value, "isoformat"):
        return value.isoformat()
    return value if isinstance(value, int | str | None) else str(value)


def _convert(vector: Any) -> list[Any]:
    type = vector.type
    match type.kind:
        case "bool" | "int" | "uint" | "string" | "json":
            return vector.to_pylist()
        case "float":
            # By way of its shortest digits, so that a narrow 0.1 is not shown as 0.10000000149011612.
            floats = numbers(vector) if type.bits == 64 else numbers(vector).astype(str).astype(float)
            return list(map(json_value, floats.tolist()))
        case "date" | "timestamp":
            moments = vector.values.astype(np.int64).view(numpy_dtype(type))
            return np.datetime_as_string(moments, timezone="UTC" if type.tz else "naive").tolist()
        case "time" | "duration":
            return [_time_text(count, type) for count in vector.values.tolist()]
        case "struct" if type.is_variant:
            return vector.variant_values(_variant_primitives)
        case "list" | "map" | "struct":
            return nested_values(vector, json_values)
    return list(map(json_value, vector.to_pylist()))


def _variant_primitives(vector: Any) -> list[Any]:
    """Convert a variant's primitives. A decimal becomes a number if a float keeps its digits.

    A variant has no schema that would tell a quoted decimal from a string.
    """
    values = json_values(vector)
    return [text and _as_number(text) for text in values] if vector.type.kind == "decimal" else values


def _as_number(text: Number) -> Any:
    if "." not in text:
        return int(text)
    return float(text) if Decimal(repr(float(text))) == Decimal(text) else text


def _time_text(count: int, type: DataType) -> str:
    per_second = PER_SECOND[type.unit]
    seconds, fraction = divmod(abs(count), per_second)
    sign = "-" if count < 0 else ""
    digits = f".{str(per_second + fraction)[1:]}" if per_second > 1 else ""
    if type.kind == "duration":
        return f"PT{sign}{seconds}{digits}S"
    return f"{sign}{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{digits}"

"""Parses the flat types that users name, in our spelling, pyarrow's or NumPy's, or by a Python class."""

from __future__ import annotations

import datetime as dt
import re
import uuid
from typing import Any

import numpy as np

from parquet_vec.format.schema import types
from parquet_vec.format.schema.annotations import MAX_DECIMAL_DIGITS, decimal_of
from parquet_vec.format.schema.types import DataType

_NAMED_TYPES = {
    **{f"{kind}{bits}": DataType(kind, bits) for kind in ("int", "uint") for bits in (8, 16, 32, 64)},
    **dict.fromkeys(["str", "string", "large_string", "string_view", "utf8"], types.STRING),
    **dict.fromkeys(["bytes", "binary", "large_binary", "binary_view"], types.BINARY),
    **dict.fromkeys(["date", "date32", "date32[day]", "datetime64[D]"], types.DATE),
    **dict.fromkeys(["float", "float32"], types.FLOAT32),
    **dict.fromkeys(["double", "float64"], types.FLOAT64),
    "int": types.INT64,
    "bool": types.BOOL,
    "timestamp": DataType("timestamp", 64, "us"),
    "time": DataType("time", 64, "us"),
    "uuid": types.UUID,
}
_PYTHON_TYPES = {
    float: "double",
    dt.date: "date",
    dt.datetime: "timestamp",
    dt.time: "time",
    uuid.UUID: "uuid",
}
_TEMPORAL_NAME = re.compile(r"(timestamp|datetime64|time)(?:32|64)?\[(s|ms|us|ns)(?:, (?:tz=)?(.+))?\]")
_DECIMAL_NAME = re.compile(r"decimal\d*\((\d+), ?(\d+)\)")


def named_type(given: Any, what: str) -> DataType:
    """Return the type that `given` names. `what` says in an error whose type it was meant to be."""
    if isinstance(given, DataType):
        return given
    if isinstance(given, type) and issubclass(given, np.generic):
        given = np.dtype(given)
    if isinstance(given, np.dtype):
        name = {"U": "str", "T": "str", "S": "bytes"}.get(given.kind, given.name)
    else:
        name = _PYTHON_TYPES.get(given, given.__name__) if isinstance(given, type) else str(given)
    if found := _NAMED_TYPES.get(name) or _NAMED_TYPES.get(name.lower()):  # pandas and Polars say "Int32"
        return found
    if match := _TEMPORAL_NAME.fullmatch(name):
        kind, unit, zone = match.groups()
        if kind == "time":
            return DataType("time", 32 if unit in ("s", "ms") else 64, unit)
        return DataType("timestamp", 64, unit, zone)
    if match := _DECIMAL_NAME.fullmatch(name):
        precision, scale = map(int, match.groups())
        if max(scale, 1) <= precision <= MAX_DECIMAL_DIGITS:
            return decimal_of(precision, scale)
    examples = '"int32", "string", "date", "timestamp[us]" or "decimal(9, 2)"'
    raise TypeError(f"{what} cannot be of type {name}; give one such as {examples}")

"""Hive keys as typed columns."""

from __future__ import annotations

import datetime as dt
import json
import re
import uuid
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from parquet_vec.errors import ParquetError
from parquet_vec.filters import text_keys
from parquet_vec.format import pandas_index, types
from parquet_vec.format.schema import Schema, no_such_column
from parquet_vec.format.time_zones import time_zone
from parquet_vec.format.type_names import named_type
from parquet_vec.format.types import DataType, Field
from parquet_vec.vectors import bitmaps
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.binary import BinaryColumnVector
from parquet_vec.vectors.layout import flat_vector, layout_of

_SAVED_UNIT = re.compile(r"(datetime64|timestamp|timedelta64)\[(s|ms|us|ns)")
_CANONICAL_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")
_NUMBER = re.compile(r"[-+]?[0-9]*\.?[0-9]*(?:[eE][-+]?[0-9]{1,3})?")
_FRACTION = re.compile(r"\.[0-9]+")
_BOOLEANS = {"true": 1, "false": 0, "1": 1, "0": 0}
_NULLS = ("NULL", "null")  # DuckDB's up to 1.4, and Iceberg's
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)


def partition_columns(
    keys: list[dict[str, str | None]],
    partitioning: str | Mapping[str, Any] | None,
    stored: Schema,
    metadata: Mapping[bytes, bytes] | None = None,
) -> list[tuple[Field, ColumnVector]]:
    """For each key of these files, its field and a flat vector with a value for each file.

    A key that the files also store has the stored type; else the type in `partitioning`; else the type
    that pandas saved in `metadata`; else int64 if every value would be written back the same; else text.
    """
    if partitioning is None:
        return []
    if partitioning != "hive" and not isinstance(partitioning, Mapping):
        raise ValueError(f'partitioning must be "hive", None or a dict of types, not {partitioning!r}')
    given = {} if isinstance(partitioning, str) else {k: _named_type(k, v) for k, v in partitioning.items()}
    names = list(dict.fromkeys(name for file_keys in keys for name in file_keys))
    for name in given:
        if names and name not in names and name not in stored.names:
            raise no_such_column(name, names, "the partition keys")
    columns, saved = [], _saved_types(metadata or {}, names)
    for name in names:
        texts = [file_keys.get(name) for file_keys in keys]
        type = stored.field(name).type if name in stored.names else given.get(name)
        if type is None and name in saved:
            with suppress(ParquetError):  # the hint does not fit the directories
                columns.append((Field(name, saved[name]), _vector(name, texts, saved[name])))
                continue
        if type is None:
            if (nulled := _with_nulls(texts)) != texts and _are_values(set(nulled)):
                texts = nulled
            type = _infer(texts)
        columns.append((Field(name, type), _vector(name, texts, type.as_values())))
    return columns


def _saved_types(metadata: Mapping[bytes, bytes], names: list[str]) -> dict[str, DataType]:
    """The types that these keys had as columns of the frame that was partitioned."""
    found = {}
    with suppress(*pandas_index.BROKEN):
        frame = json.loads(metadata[pandas_index.KEY])
        for entry in [*frame["columns"], *frame.get("partition_columns", ())]:
            with suppress(*pandas_index.BROKEN):
                if (name := entry.get("field_name") or entry["name"]) in names:
                    found[name] = _saved_type(name, entry)
    return found


def _saved_type(key: str, entry: dict[str, Any]) -> DataType:
    kind, dtype, details = entry["pandas_type"], entry["numpy_type"], entry["metadata"]
    if kind == "categorical":
        raise TypeError("the type of its labels is not saved")
    if match := _SAVED_UNIT.match(dtype):
        if match[1] == "timedelta64":
            return DataType("duration", 64, match[2])
        zone = details["timezone"] if kind == "datetimetz" else None
        return DataType("timestamp", 64, match[2], zone and (zone if time_zone(zone) else "UTC"))
    if kind == "decimal":
        return _named_type(key, f"decimal({details['precision']}, {details['scale']})")
    if kind == "unicode" or dtype.startswith("str"):
        return types.STRING
    # fastparquet gives the name of a nullable or an Arrow dtype.
    return _named_type(key, {"boolean": "bool"}.get(kind) or kind.lower().removesuffix("[pyarrow]"))


def _named_type(key: str, given: Any) -> DataType:
    return named_type(given, f'the partition key "{key}"')


def _with_nulls(texts: list[str | None]) -> list[str | None]:
    return [None if text in _NULLS else text for text in texts]


def _are_values(texts: set[str | None]) -> bool:
    """Whether these are all numbers, or all dates or times, so that `NULL` among them is no word."""
    given = [text for text in texts if text is not None]
    kinds = (text_keys.NUMBER, text_keys.NAIVE, text_keys.ZONED, text_keys.CLOCK)
    return bool(given) and any(all(text_keys.value_of(t, kind) is not None for t in given) for kind in kinds)


def _infer(texts: list[str | None]) -> DataType:
    distinct = {text for text in texts if text is not None}
    round_trip = all(
        _CANONICAL_INTEGER.fullmatch(text) and -(2**63) <= int(text) < 2**63 for text in distinct
    )
    return types.INT64 if distinct and round_trip else types.STRING


def _vector(name: str, texts: list[str | None], type: DataType) -> ColumnVector:
    layout = layout_of(type)
    if not layout.is_views and type.kind != "fixed_binary":
        texts = _with_nulls(texts)
    encoded: dict[str | None, bytes] = {None: b"" if layout.is_views else bytes(layout.width)}
    for text in texts:
        if text is not None and text not in encoded:
            try:
                encoded[text] = _encode(text, type)
            except (ValueError, ArithmeticError, KeyError):
                problem = f'the directory "{name}={text}" does not hold a value of type {type}'
                raise ParquetError(f"{problem}; see the partitioning option", column=name) from None
    values = [encoded[text] for text in texts]
    validity = bitmaps.pack(np.array([text is not None for text in texts])) if None in texts else None
    if layout.is_views:
        binary = BinaryColumnVector.from_values(values, type)
        return flat_vector(type, binary.values, validity, binary.buffers)
    rows = np.frombuffer(bytearray().join(values), layout.dtype).reshape(-1, *layout.row_shape)
    return flat_vector(type, rows, validity)


def _encode(text: str, type: DataType) -> bytes:
    """A value's bytes in its type's layout."""
    if type.is_text:
        return text.encode()
    if type.kind in ("binary", "fixed_binary", "uuid"):
        data = uuid.UUID(text).bytes if type.kind == "uuid" else text.encode(errors="surrogateescape")
        if type.length not in (None, len(data)):
            raise ValueError(text)
        return data
    if type.kind == "float":
        with np.errstate(over="raise"):
            return np.array(float(text)).astype(f"<f{type.bits // 8}").tobytes()
    number, signed = _as_number(text, type), type.kind != "uint"
    if number.denominator != 1 or (type.precision and abs(number.numerator) >= 10**type.precision):
        raise ValueError(text)
    number.numerator.to_bytes(type.bits // 8 or 1, signed=signed)  # raises unless it fits
    return number.numerator.to_bytes(layout_of(type).width, "little", signed=signed)


def _as_number(text: str, type: DataType) -> Fraction | int:
    """The value exactly, in the steps that its type counts."""
    match type.kind:
        case "bool":
            return _BOOLEANS[text.lower()]
        case "int" | "uint" | "decimal" | "duration" if _NUMBER.fullmatch(text):
            return Fraction(Decimal(text)) * 10 ** (type.scale or 0)
        case "date":
            return (dt.date.fromisoformat(text) - _EPOCH.date()).days
        case "timestamp":
            return _seconds(text, type.tz) * _PER_SECOND[type.unit or "s"]
        case "time":
            return _seconds(f"1970-01-01T{text}", None) * _PER_SECOND[type.unit or "s"]
    raise ValueError(text)


def _seconds(text: str, zone: str | None) -> Fraction:
    """Seconds since the epoch. The fraction is read apart, since `datetime` drops nanoseconds."""
    fraction = _FRACTION.search(text)
    moment = dt.datetime.fromisoformat(_FRACTION.sub("", text, count=1))
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=time_zone(zone or "UTC"))
        if moment.tzinfo is None:
            raise ValueError(zone)
    elif zone is None:
        raise ValueError(text)
    return (moment - _EPOCH) // dt.timedelta(seconds=1) + Fraction(fraction[0] if fraction else 0)

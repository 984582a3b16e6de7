"""Encodes single values, given as text or numbers, as the bytes of a type that must hold them exactly."""

from __future__ import annotations

import datetime as dt
import uuid
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from parquet_vec.format.schema.text_values import parse_boolean, parse_datetime, parse_number
from parquet_vec.format.schema.times import NANOSECONDS, time_zone
from parquet_vec.format.schema.types import DataType
from parquet_vec.vectors import bitmaps
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.layout import from_bytes, layout_of

INEXACT = (ValueError, ArithmeticError)
"""The exceptions that these functions raise for a value that its type cannot hold."""
_LARGEST_EXPONENT = 999  # this is beyond every type, and still quick to expand into a fraction
_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)


def vector_of(encoded: Sequence[bytes | None], type: DataType) -> ColumnVector:
    """Build a flat vector from encoded values, with a null for each None."""
    layout = layout_of(type)
    blank = b"" if layout.is_views else bytes(layout.width)
    values = [blank if value is None else value for value in encoded]
    validity = bitmaps.pack(np.array([value is not None for value in encoded])) if None in encoded else None
    return from_bytes(values, type, validity)


def encode_text(text: str, type: DataType) -> bytes:
    """Encode the value that a text spells. Only a float is rounded, to the nearest one."""
    if type.is_text:
        return text.encode()
    if type.kind == "uuid":
        return uuid.UUID(text).bytes
    if type.kind in ("binary", "fixed_binary"):
        return encode_bytes(text.encode(errors="surrogateescape"), type)
    if type.kind == "float":
        with np.errstate(over="raise"):
            return np.array(float(text)).astype(f"<f{type.bits // 8}").tobytes()
    return encode_steps(_steps(text, type), type)


def encode_bytes(data: bytes, type: DataType) -> bytes:
    """Return a byte string unchanged, or raise if the type has a fixed length and it has another."""
    if type.length not in (None, len(data)):
        raise ValueError(data)
    return data


def encode_steps(steps: Fraction | int, type: DataType) -> bytes:
    """Encode a count of the type's smallest steps, such as hundredths, days or microseconds."""
    lowest, highest = range_of(type)
    if steps.denominator != 1 or not lowest <= steps <= highest:
        raise ValueError(steps)
    return steps.numerator.to_bytes(layout_of(type).width, "little", signed=lowest < 0)


def range_of(type: DataType) -> tuple[int, int]:
    """Return the lowest and the highest count of steps that the type can hold."""
    if type.precision:
        return 1 - 10**type.precision, 10**type.precision - 1
    if type.kind in ("bool", "uint"):
        return 0, (1 << max(type.bits, 1)) - 1
    return -(1 << type.bits - 1), (1 << type.bits - 1) - 1


def _steps(text: str, type: DataType) -> Fraction | int:
    match type.kind:
        case "bool":
            return int(text) if text in ("0", "1") else parse_boolean(text)
        case "int" | "uint" | "decimal" | "duration":
            return _finite_number(text) * 10 ** (type.scale or 0)
        case "date":
            return (dt.date.fromisoformat(text) - _EPOCH.date()).days
        case "timestamp":
            return Fraction(_nanoseconds(text, type.tz), NANOSECONDS[type.unit])
        case "time":
            return Fraction(_nanoseconds(f"1970-01-01T{text}", None), NANOSECONDS[type.unit])
    raise ValueError(text)


def _finite_number(text: str) -> Fraction | int:
    if text.isascii() and text.isdigit():  # most texts are plain digits, which need no fraction
        return int(text)
    number = parse_number(text)
    if abs(number.adjusted()) > _LARGEST_EXPONENT:
        raise ValueError(text)
    return Fraction(number)


def _nanoseconds(text: str, zone: str | None) -> Fraction | int:
    """Parse a timestamp into nanoseconds since 1970. One without an offset is taken to be in `zone`."""
    moment, nanoseconds = parse_datetime(text)
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=time_zone(zone or "UTC"))
        if moment.tzinfo is None:
            raise ValueError(zone)
    elif zone is None:
        raise ValueError(text)
    return (moment - _EPOCH) // dt.timedelta(microseconds=1) * 1000 + nanoseconds

"""Single values, from text or from a number, as the bytes of a type that must hold them exactly."""

from __future__ import annotations

import datetime as dt
import re
import uuid
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction

import numpy as np

from parquet_vec.format.times import PER_SECOND, time_zone
from parquet_vec.format.types import DataType
from parquet_vec.vectors import bitmaps
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.layout import from_bytes, layout_of

INEXACT = (ValueError, ArithmeticError, KeyError)
"""What is raised for a value that its type cannot hold."""
_NUMBER = re.compile(r"[-+]?[0-9]*\.?[0-9]*(?:[eE][-+]?[0-9]{1,3})?")
_FRACTION = re.compile(r"\.[0-9]+")
_BOOLEANS = {"true": 1, "false": 0, "1": 1, "0": 0}
_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)


def vector_of(encoded: Sequence[bytes | None], type: DataType) -> ColumnVector:
    """The flat vector of encoded values and nulls."""
    layout = layout_of(type)
    blank = b"" if layout.is_views else bytes(layout.width)
    values = [blank if value is None else value for value in encoded]
    validity = bitmaps.pack(np.array([value is not None for value in encoded])) if None in encoded else None
    return from_bytes(values, type, validity)


def encode_text(text: str, type: DataType) -> bytes:
    """The value that a text spells. A float is the nearest one."""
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
    """A byte string, if it has the type's length."""
    if type.length not in (None, len(data)):
        raise ValueError(data)
    return data


def encode_steps(steps: Fraction | int, type: DataType) -> bytes:
    """A number of the steps that the type counts, such as hundredths, days or microseconds."""
    lowest, highest = range_of(type)
    if steps.denominator != 1 or not lowest <= steps <= highest:
        raise ValueError(steps)
    return steps.numerator.to_bytes(layout_of(type).width, "little", signed=lowest < 0)


def range_of(type: DataType) -> tuple[int, int]:
    """The fewest and the most steps that a value can have."""
    if type.precision:
        return 1 - 10**type.precision, 10**type.precision - 1
    if type.kind in ("bool", "uint"):
        return 0, (1 << max(type.bits, 1)) - 1
    return -(1 << type.bits - 1), (1 << type.bits - 1) - 1


def _steps(text: str, type: DataType) -> Fraction | int:
    match type.kind:
        case "bool":
            return _BOOLEANS[text.lower()]
        case "int" | "uint" | "decimal" | "duration" if _NUMBER.fullmatch(text):
            number = int(text) if text.isdigit() else Fraction(Decimal(text))
            return number * 10 ** (type.scale or 0)
        case "date":
            return (dt.date.fromisoformat(text) - _EPOCH.date()).days
        case "timestamp":
            return _seconds(text, type.tz) * PER_SECOND[type.unit or "s"]
        case "time":
            return _seconds(f"1970-01-01T{text}", None) * PER_SECOND[type.unit or "s"]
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

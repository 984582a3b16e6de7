"""Converts a filter's Python value to an exact number in the column's own units, or to bytes."""

from __future__ import annotations

import math
import sys
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from numbers import Integral
from typing import Any, TypeAlias
from uuid import UUID

import numpy as np

from parquet_vec.format.schema.text_values import parse_datetime, parse_time
from parquet_vec.format.schema.times import NANOSECONDS, NANOSECONDS_PER_DAY
from parquet_vec.format.schema.types import DataType

Number: TypeAlias = int | float | Fraction
"""The types of an exact number. Python compares these with each other without rounding."""

_NUMPY_NANOSECONDS: dict[str | None, int | Fraction] = {
    **NANOSECONDS,
    **{"W": 7 * NANOSECONDS_PER_DAY, "D": NANOSECONDS_PER_DAY, "h": 3600 * 10**9, "m": 60 * 10**9},
    **{"ps": Fraction(1, 10**3), "fs": Fraction(1, 10**6), "as": Fraction(1, 10**9)},
}
_EPOCH = datetime(1970, 1, 1)
_UTC_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MAX_EXPONENT = 400  # no float or decimal is as large as 1e400, or as small as 1e-400


@dataclass(frozen=True)
class Nanoseconds:
    """A date, time or duration from another library, as a count of nanoseconds.

    The translator that makes one has already checked that its time zone suits the column.
    """

    count: int


def exact_value(value: Any, type: DataType) -> Number | bytes:
    """Return a literal as a number in the units of a type, or as bytes.

    If the literal does not suit the type, raise a `TypeError` or `ValueError` that says what to write.
    """
    if isinstance(value, Nanoseconds):
        return _ratio(value.count, NANOSECONDS_PER_DAY if type.kind == "date" else NANOSECONDS[type.unit])
    match type.kind:
        case "bool" | "int" | "uint":
            return _number(value)
        case "float":
            return _float(value, type.bits)
        case "decimal":
            return _decimal(value) * 10 ** (type.scale or 0)
        case "date":
            return _ratio(_instant(value, zoned=False), NANOSECONDS_PER_DAY)
        case "timestamp":
            return _ratio(_instant(value, zoned=type.tz is not None), NANOSECONDS[type.unit])
        case "time":
            return _ratio(_time_of_day(value), NANOSECONDS[type.unit])
        case "duration":
            return _ratio(_duration(value), NANOSECONDS[type.unit])
        case "uuid" if isinstance(value, str | UUID):
            return UUID(str(value)).bytes
    return _bytes(value)


def _unsuited(value: Any, wanted: str) -> TypeError:
    return TypeError(f"{value!r} cannot be compared with it; give {wanted}")


def _ratio(nanoseconds: int | Fraction, unit: int) -> int | Fraction:
    """Return a count of nanoseconds in a larger unit. The result is a fraction only if it has to be."""
    return Fraction(nanoseconds, unit) if nanoseconds % unit else nanoseconds // unit


def _number(value: Any) -> Number:
    if type(value) in (int, float, Fraction):
        return value
    if isinstance(value, Integral | np.bool_) and not isinstance(value, np.timedelta64):
        return int(value)
    if isinstance(value, float | np.floating):
        is_wider = isinstance(value, np.longdouble) and np.isfinite(value)
        return Fraction(*value.as_integer_ratio()) if is_wider else float(value)
    if not isinstance(value, Decimal):
        raise _unsuited(value, "a number")
    if not value.is_finite():
        return math.nan if value.is_nan() else float(value)
    if value and abs(value.adjusted()) > _MAX_EXPONENT:
        # A huge exponent is slow to expand into a fraction, and a clamped one compares the same.
        value = Decimal((value.is_signed(), (1,), _MAX_EXPONENT if value.adjusted() > 0 else -_MAX_EXPONENT))
    return Fraction(value)


def _float(value: Any, bits: int) -> Number:
    """Return the number that a literal means for a float column of this width.

    A float or a `Decimal` is rounded as writing it to the column would round it, so that `== 0.1` finds the
    float32 that was written as 0.1. Integers, and values that would overflow, stay exact.
    """
    number = _number(value)
    largest = sys.float_info.max
    if not (isinstance(value, float | np.floating | Decimal) and -largest <= number <= largest):
        return number
    with np.errstate(over="ignore", under="ignore"):
        rounded = float(np.dtype(f"f{bits // 8}").type(float(number)))
    return rounded if math.isfinite(rounded) else number


def _decimal(value: Any) -> Number:
    """Return the number that a literal means for a decimal column.

    A float stands for its shortest digits, which are those that the user typed.
    """
    try:
        return _number(Decimal(str(value)) if isinstance(value, str | float | np.floating) else value)
    except InvalidOperation:
        raise ValueError(f"{value!r} is not a number") from None


def _bytes(value: Any) -> bytes:
    if isinstance(value, str):
        return value.encode("utf-8", "surrogatepass")
    if not isinstance(value, bytes | bytearray | memoryview):
        raise _unsuited(value, "a str or bytes")
    return bytes(value)


def _instant(value: Any, zoned: bool) -> int | Fraction:
    """Return a date or a timestamp as nanoseconds since 1970. `zoned` says whether the column has a zone."""
    moment, nanoseconds = parse_datetime(value) if isinstance(value, str) else (value, 0)
    if not isinstance(moment, date | np.datetime64):
        raise _unsuited(value, "a date, a datetime or an ISO string")
    if moment != moment:
        raise ValueError('NaT matches nothing; use "is" or "is not" with None')
    if (isinstance(moment, datetime) and moment.tzinfo is not None) != zoned:
        if zoned:
            example = '"2024-01-31T00:00Z"' if isinstance(value, str) else "datetime(2024, 1, 31, tzinfo=UTC)"
            raise TypeError(f"{value!r} has no time zone, but the column has; write it like {example}")
        raise TypeError(f"{value!r} has a time zone, but the column has none; leave the zone out")
    if hasattr(moment, "to_datetime64"):  # a pandas Timestamp holds more digits and years than a datetime
        moment = moment.to_datetime64()
    if isinstance(moment, np.datetime64):
        is_calendar = np.datetime_data(moment.dtype)[0] in ("Y", "M")
        return _numpy_nanoseconds(moment.astype("M8[D]") if is_calendar else moment)
    if not isinstance(moment, datetime):
        moment = datetime.combine(moment, time())
    return _duration(moment - (_UTC_EPOCH if zoned else _EPOCH)) + nanoseconds


def _time_of_day(value: Any) -> int | Fraction:
    """Return a time of day as nanoseconds since midnight."""
    if isinstance(value, timedelta | np.timedelta64):
        return _duration(value)
    clock, nanoseconds = parse_time(value) if isinstance(value, str) else (value, 0)
    if not isinstance(clock, time) or clock.tzinfo is not None:
        raise _unsuited(value, "a time or an ISO string, without a time zone")
    return _duration(datetime.combine(_EPOCH, clock) - _EPOCH) + nanoseconds


def _duration(value: Any) -> int | Fraction:
    """Return a length of time in nanoseconds."""
    if hasattr(value, "to_timedelta64"):
        value = value.to_timedelta64()
    if isinstance(value, np.timedelta64):
        return _numpy_nanoseconds(value)
    if not isinstance(value, timedelta):
        raise _unsuited(value, "a timedelta")
    return value.days * NANOSECONDS_PER_DAY + value.seconds * 10**9 + value.microseconds * 1000


def _numpy_nanoseconds(value: Any) -> int | Fraction:
    unit, step = np.datetime_data(value.dtype)
    if np.isnat(value) or unit not in _NUMPY_NANOSECONDS:
        raise ValueError(f"{value!r} is no definite time")
    return int(value.astype(np.int64)) * step * _NUMPY_NANOSECONDS[unit]

"""Converts a bound from the statistics to the Python value that a user expects."""

from __future__ import annotations

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from parquet_vec.format.schema.times import NANOSECONDS, UNITS_PER_DAY
from parquet_vec.format.schema.types import DataType


def python_value(bound: Any, type: DataType) -> Any:
    """Return a bound as Python's class for its type, or unchanged if that class cannot hold it exactly."""
    try:
        match type.kind:
            case "bool":
                return bool(bound)
            case "decimal":
                return Decimal(f"{bound}e-{type.scale}")
            case "string" | "json":
                return bound.decode()  # a bound may be cut inside a character
            case "uuid":
                return UUID(bytes=bound)
            case "date":
                return date(1970, 1, 1) + timedelta(bound)
            case "time" | "timestamp" | "duration":
                return _temporal(bound, type)
    except (ValueError, OverflowError):
        pass
    return bound


def _temporal(bound: int, type: DataType) -> Any:
    microseconds, nanoseconds = divmod(bound * NANOSECONDS[type.unit], 1000)
    if nanoseconds or (type.kind == "time" and not 0 <= microseconds < UNITS_PER_DAY["us"]):
        return bound
    span = timedelta(microseconds=microseconds)
    if type.kind == "duration":
        return span
    moment = datetime(1970, 1, 1, tzinfo=UTC if type.tz else None) + span
    return moment.time() if type.kind == "time" else moment

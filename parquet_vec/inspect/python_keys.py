"""The key of a bound as the Python value that a user expects."""

from __future__ import annotations

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from parquet_vec.format.schema.times import NANOSECONDS, UNITS_PER_DAY
from parquet_vec.format.schema.types import DataType


def python_value(key: Any, type: DataType) -> Any:
    """The value of a key; or the key itself where Python's class for the type cannot hold it exactly."""
    try:
        match type.kind:
            case "bool":
                return bool(key)
            case "decimal":
                return Decimal(f"{key}e-{type.scale}")
            case "string" | "json":
                return key.decode()  # a bound may be cut inside a character
            case "uuid":
                return UUID(bytes=key)
            case "date":
                return date(1970, 1, 1) + timedelta(key)
            case "time" | "timestamp" | "duration":
                return _temporal(key, type)
    except (ValueError, OverflowError):
        pass
    return key


def _temporal(key: int, type: DataType) -> Any:
    microseconds, nanoseconds = divmod(key * NANOSECONDS[type.unit], 1000)
    if nanoseconds or (type.kind == "time" and not 0 <= microseconds < UNITS_PER_DAY["us"]):
        return key
    span = timedelta(microseconds=microseconds)
    if type.kind == "duration":
        return span
    moment = datetime(1970, 1, 1, tzinfo=UTC if type.tz else None) + span
    return moment.time() if type.kind == "time" else moment

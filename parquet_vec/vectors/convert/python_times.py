"""Dates, times, timestamps and durations as Python objects, each exact.

A value that the `datetime` module cannot hold becomes a pandas or NumPy scalar that can.
"""

from __future__ import annotations

import datetime
from typing import Any

import numpy as np

from parquet_vec.format.schema.times import UNITS_PER_DAY, time_zone
from parquet_vec.format.schema.types import DataType

_CALENDAR_DAYS = (-719_162, 2_932_897)  # the years 1 to 9999
_DAYS = {"date": _CALENDAR_DAYS, "timestamp": _CALENDAR_DAYS, "time": (0, 1), "duration": (1 - 10**9, 10**9)}
NOT_A_TIME = np.iinfo(np.int64).min
_EPOCH = datetime.datetime(1970, 1, 1)


def numpy_dtype(type: DataType) -> np.dtype:
    """Return the NumPy dtype of a temporal type. A time of day becomes the time since midnight."""
    return np.dtype(f"{'M' if type.kind in ('date', 'timestamp') else 'm'}8[{type.unit or 'D'}]")


def to_objects(counts: np.ndarray, type: DataType) -> np.ndarray:
    """Convert counts of the type's unit to an array of Python objects."""
    counts = counts.astype(np.int64, copy=False)
    first, after = (days * UNITS_PER_DAY[type.unit or "D"] for days in _DAYS[type.kind])
    ordinary = (counts >= max(first, NOT_A_TIME + 1)) & (counts < after)
    if type.unit == "ns":
        ordinary &= counts % 1000 == 0
    if ordinary.all():
        return _standard(counts, type)
    result = np.empty(len(counts), object)
    result[ordinary] = _standard(counts[ordinary], type)
    result[~ordinary] = _beyond_standard(counts[~ordinary], type)
    return result


def _standard(counts: np.ndarray, type: DataType) -> np.ndarray:
    """Convert counts that the `datetime` module can hold."""
    if type.unit == "ns":
        counts = counts // 1000
        type = type._replace(unit="us")
    if type.kind == "time":
        moments = counts.view(f"M8[{type.unit}]").tolist()
        return np.fromiter(map(datetime.datetime.time, moments), object, len(counts))
    if type.tz:
        return _zoned(counts.view(f"m8[{type.unit}]").tolist(), time_zone(type.tz) or datetime.UTC)
    return counts.view(numpy_dtype(type)).astype(object)


def _zoned(spans: list[datetime.timedelta], zone: datetime.tzinfo) -> np.ndarray:
    moments = map(_EPOCH.replace(tzinfo=zone).__add__, spans)
    try:
        return np.fromiter(moments if zone is datetime.UTC else map(zone.fromutc, moments), object)
    except OverflowError:
        return np.fromiter((_zoned_if_possible(span, zone) for span in spans), object)


def _zoned_if_possible(span: datetime.timedelta, zone: datetime.tzinfo) -> datetime.datetime:
    """Return a moment in the zone, or in UTC if its local date is outside the years 1 to 9999."""
    moment = _EPOCH.replace(tzinfo=datetime.UTC) + span
    try:
        return moment.astimezone(zone)
    except OverflowError:
        return moment


def _beyond_standard(counts: np.ndarray, type: DataType) -> np.ndarray:
    """Convert counts that are too large or too precise for the `datetime` module."""
    scalars: Any = counts.view(numpy_dtype(type))
    if type.unit == "ns" and type.kind != "time":
        scalars = _pandas_scalars(scalars, type)
    result = np.fromiter(scalars, object, len(counts))
    result[counts == NOT_A_TIME] = NOT_A_TIME  # NumPy and pandas would read this count as a null
    return result


def _pandas_scalars(values: np.ndarray, type: DataType) -> Any:
    try:
        import pandas as pd
    except ImportError:
        return values
    index = pd.Index(values)
    if not type.tz:
        return index
    try:
        return list(index.tz_localize("UTC").tz_convert(time_zone(type.tz)))
    except (OverflowError, ValueError):  # the local time is past the last one that nanoseconds can count
        return index.tz_localize("UTC")

"""Converts from Spark's old calendar to the format's, keeping the date and the time of day.

The old calendar is that of `java.util`. It is Julian before 15 October 1582. Before 1900 it gives a time zone
its present standard offset, where the zone database has local mean time.

The conversion is a step of decoding, so filters, dictionaries and streams see only converted values.
"""

from __future__ import annotations

import datetime as dt
import re
from bisect import bisect_left
from functools import lru_cache
from typing import Any

import numpy as np

from parquet_vec.format.indexes.stored_values import StoredValues
from parquet_vec.format.schema.times import NANOSECONDS, PER_SECOND, SECONDS_PER_DAY, time_zone
from parquet_vec.format.schema.types import DataType

_FIRST_GREGORIAN_DAY = -141_427
_JULIAN_MARCH_OF_YEAR_0 = -719_470
_YEAR_1800 = -62_091 * SECONDS_PER_DAY  # no zone changed its offset before this
_YEAR_1900 = -25_567 * SECONDS_PER_DAY
_EPOCH = dt.datetime(1970, 1, 1)
_WINTER_AND_SUMMER = dt.datetime(2020, 1, 15), dt.datetime(2020, 7, 15)  # when Spark made its tables
_JAVA_ZONES = {
    "ACT": "Australia/Darwin", "AET": "Australia/Sydney", "AGT": "America/Argentina/Buenos_Aires",
    "ART": "Africa/Cairo", "AST": "America/Anchorage", "BET": "America/Sao_Paulo", "BST": "Asia/Dhaka",
    "CAT": "Africa/Harare", "CNT": "America/St_Johns", "CST": "America/Chicago", "CTT": "Asia/Shanghai",
    "EAT": "Africa/Addis_Ababa", "ECT": "Europe/Paris", "IET": "America/Indiana/Indianapolis",
    "IST": "Asia/Kolkata", "JST": "Asia/Tokyo", "MIT": "Pacific/Apia", "NET": "Asia/Yerevan",
    "NST": "Pacific/Auckland", "PLT": "Asia/Karachi", "PNT": "America/Phoenix", "PRT": "America/Puerto_Rico",
    "PST": "America/Los_Angeles", "SST": "Pacific/Guadalcanal", "VST": "Asia/Ho_Chi_Minh",
}  # fmt: skip
_JAVA_OFFSET = re.compile(r"GMT([+-])([0-9]{1,2}?):?([0-9]{2})?")


def first_unchanged(type: DataType) -> int:
    """Return the first date or timestamp, in the type's units, from which the two calendars agree."""
    return _YEAR_1900 * PER_SECOND[type.unit] if type.unit else _FIRST_GREGORIAN_DAY


def shifts(counts: np.ndarray, type: DataType, zone: str) -> np.ndarray:
    """Return the amount to add to each int64 date or timestamp to convert it."""
    if not type.unit:
        return _days_gained(counts)
    standard, changes, offsets = _offsets(zone)
    local = np.minimum(counts // PER_SECOND[type.unit], _YEAR_1900) + standard
    gained = _days_gained(local // SECONDS_PER_DAY) * SECONDS_PER_DAY
    seconds = gained + standard - offsets[changes.searchsorted(local + gained, "right")]
    return np.where(counts < first_unchanged(type), seconds * PER_SECOND[type.unit], 0)


def _days_gained(days: np.ndarray) -> np.ndarray:
    """Return the days to add to each Julian date. A 29 February that only it has becomes 1 March."""
    year = (4 * (days - _JULIAN_MARCH_OF_YEAR_0) + 3) // 1461
    return np.where(days < _FIRST_GREGORIAN_DAY, 2 - year // 100 + year // 400, 0)


def _java_zone(name: str) -> dt.tzinfo:
    """Return the zone that `java.util.TimeZone` gives a name. It takes any unknown name for UTC.

    A bare offset such as `+08:00` is unknown to it.
    """
    if match := _JAVA_OFFSET.fullmatch(name):
        return time_zone(f"{match[1]}{match[2]:0>2}:{match[3] or '00'}") or dt.UTC
    if name[0] in "+-":
        return dt.UTC
    return time_zone(_JAVA_ZONES.get(name, name)) or dt.UTC


@lru_cache(maxsize=16)
def _offsets(name: str) -> tuple[int, np.ndarray, np.ndarray]:
    """Return a zone's standard offset, the local times of its changes before 1900, and its offsets then.

    All are in seconds. The offsets start with the one before the first change.
    """
    zone: Any = _java_zone(name)

    def offset_at(local: int) -> int:
        return int(zone.utcoffset(_EPOCH + dt.timedelta(seconds=local)).total_seconds())

    changes = []
    offsets = [offset_at(_YEAR_1800)]
    step = 30 * SECONDS_PER_DAY
    for start in range(_YEAR_1800, _YEAR_1900 + SECONDS_PER_DAY, step):
        if offset_at(start + step) != offsets[-1]:
            month = range(start, start + step)
            change = start + bisect_left(month, True, key=lambda second: offset_at(second) != offsets[-1])
            offsets.append(offset_at(change))
            # A local time that occurs twice takes the later offset.
            changes.append(change - max(offsets[-2] - offsets[-1], 0))
    standard = int(min(map(zone.utcoffset, _WINTER_AND_SUMMER)).total_seconds())
    return standard, np.array(changes, np.int64), np.array(offsets)


class JulianValues(StoredValues):
    """Converts the bounds of a Julian leaf, so that they enclose the values that are read."""

    sorts_signed = True

    def __init__(self, stored: StoredValues, stored_type: DataType, read: DataType, zone: str) -> None:
        self._stored = stored
        self._stored_type = stored_type
        self._zone = zone
        self._factor = NANOSECONDS[stored_type.unit] // NANOSECONDS[read.unit] if stored_type.unit else 1
        self._margin = 2 * SECONDS_PER_DAY * PER_SECOND[stored_type.unit] if stored_type.unit else 0

    def decode(self, stored: Any) -> list[int] | None:
        """Return the converted bounds, or None if one is malformed or is a timestamp near a change of shift.

        Near such a change the conversion may reorder timestamps, as when 29 February becomes 1 March.
        """
        bounds = self._stored.decode(stored)
        if bounds is None:
            return None
        counts = np.array([bound // self._factor for bound in bounds], np.int64)
        inner = counts.clip(self._margin - (1 << 63), 0)
        before = shifts(inner - self._margin, self._stored_type, self._zone)
        after = shifts(inner + self._margin, self._stored_type, self._zone)
        if (after != before).any():
            return None
        return [
            count * self._factor
            for count in (counts + shifts(counts, self._stored_type, self._zone)).tolist()
        ]

    def spellings(self, comparable: Any) -> list[bytes] | None:
        is_modern = comparable // self._factor >= first_unchanged(self._stored_type) + self._margin
        return self._stored.spellings(comparable) if is_modern else None

"""From Spark's old calendar to the one that the format prescribes, keeping the date and the time of day.

That calendar is `java.util`'s. It is Julian before 15 October 1582, and before 1900 it gives a time zone its
present standard offset, where the zone database has local mean time.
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

_FIRST_GREGORIAN_DAY, _JULIAN_MARCH_OF_YEAR_0 = -141_427, -719_470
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
    """The date or timestamp from which on the calendars agree."""
    return _YEAR_1900 * PER_SECOND[type.unit] if type.unit else _FIRST_GREGORIAN_DAY


def shifts(counts: np.ndarray, type: DataType, zone: str) -> np.ndarray:
    """What to add to each of some int64 dates or timestamps."""
    if not type.unit:
        return _days_gained(counts)
    standard, changes, offsets = _offsets(zone)
    local = np.minimum(counts // PER_SECOND[type.unit], _YEAR_1900) + standard
    gained = _days_gained(local // SECONDS_PER_DAY) * SECONDS_PER_DAY
    seconds = gained + standard - offsets[changes.searchsorted(local + gained, "right")]
    return seconds * PER_SECOND[type.unit] * (counts < first_unchanged(type))


def _days_gained(days: np.ndarray) -> np.ndarray:
    """A 29 February that only the Julian calendar has becomes 1 March."""
    year = (4 * (days - _JULIAN_MARCH_OF_YEAR_0) + 3) // 1461
    return (2 - year // 100 + year // 400) * (days < _FIRST_GREGORIAN_DAY)


def _java_zone(name: str) -> dt.tzinfo:
    """As `java.util.TimeZone`, which takes any name that it does not know, such as `+08:00`, for UTC."""
    if match := _JAVA_OFFSET.fullmatch(name):
        return time_zone(f"{match[1]}{match[2]:0>2}:{match[3] or '00'}") or dt.UTC
    return (name[0] not in "+-" and time_zone(_JAVA_ZONES.get(name, name))) or dt.UTC


@lru_cache(maxsize=16)
def _offsets(name: str) -> tuple[int, np.ndarray, np.ndarray]:
    """A zone's standard offset; the local seconds at which it changed before 1900; and those offsets."""
    zone: Any = _java_zone(name)

    def offset_at(local: int) -> int:
        return int(zone.utcoffset(_EPOCH + dt.timedelta(seconds=local)).total_seconds())

    changes, offsets = [], [offset_at(_YEAR_1800)]
    for start in range(_YEAR_1800, _YEAR_1900 + SECONDS_PER_DAY, step := 30 * SECONDS_PER_DAY):
        if offset_at(start + step) != offsets[-1]:
            month = range(start, start + step)
            change = start + bisect_left(month, True, key=lambda second: offset_at(second) != offsets[-1])
            offsets.append(offset_at(change))
            changes.append(change - max(offsets[-2] - offsets[-1], 0))  # of a repeated time, the later
    standard = int(min(map(zone.utcoffset, _WINTER_AND_SUMMER)).total_seconds())
    return standard, np.array(changes, np.int64), np.array(offsets)


class JulianValues(StoredValues):
    """The bounds of a Julian leaf of type `own`, as the keys of the values that a read gives."""

    sorts_signed = True

    def __init__(self, stored: StoredValues, own: DataType, read: DataType, zone: str) -> None:
        self._stored, self._own, self._zone = stored, own, zone
        self._factor = NANOSECONDS[own.unit] // NANOSECONDS[read.unit] if own.unit else 1
        self._margin = 2 * SECONDS_PER_DAY * PER_SECOND[own.unit] if own.unit else 0

    def decode(self, stored: Any) -> list[int] | None:
        """None also for timestamps near a step, which may go back, as from 29 February to 1 March."""
        if (keys := self._stored.decode(stored)) is None:
            return None
        counts = np.array([key // self._factor for key in keys], np.int64)
        inner = counts.clip(self._margin - (1 << 63), 0)
        before, after = (
            shifts(inner + side, self._own, self._zone) for side in (-self._margin, self._margin)
        )
        if (after != before).any():
            return None
        return [count * self._factor for count in (counts + shifts(counts, self._own, self._zone)).tolist()]

    def spellings(self, key: Any) -> list[bytes] | None:
        is_modern = key // self._factor >= first_unchanged(self._own) + self._margin
        return self._stored.spellings(key) if is_modern else None

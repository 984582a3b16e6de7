"""The units that times are counted in, and Arrow's names for time zones."""

from __future__ import annotations

import datetime
import re
from functools import lru_cache

NANOSECONDS: dict[str | None, int] = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
"""The nanoseconds in each unit, from the coarsest unit to the finest."""
PER_SECOND = {unit: 10**9 // nanoseconds for unit, nanoseconds in NANOSECONDS.items()}
SECONDS_PER_DAY = 86_400
NANOSECONDS_PER_DAY = SECONDS_PER_DAY * 10**9
UNITS_PER_DAY = {"D": 1, **{unit: SECONDS_PER_DAY * count for unit, count in PER_SECOND.items()}}


@lru_cache(maxsize=256)
def time_zone(name: str) -> datetime.tzinfo | None:
    """Return the zone of an IANA name or of an offset such as `+05:30`, or None if there is none."""
    if name == "UTC":
        return datetime.UTC
    if re.fullmatch(r"[+-]([01][0-9]|2[0-3]):?[0-5][0-9]", name):
        return datetime.datetime.strptime(name, "%z").tzinfo
    import zoneinfo

    try:
        return zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, OSError, ImportError, RecursionError, TypeError):
        return None

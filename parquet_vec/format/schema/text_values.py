"""The one parser of values that are spelled as text: in casts, directories, filters and the command line.

Each function raises `ValueError` for text that spells no such value. Which types and zones suit a column is
for the caller to say.
"""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import datetime, time
from decimal import Decimal, InvalidOperation
from fractions import Fraction

_BOOLEANS = {"true": True, "false": False}
_NUMBER = re.compile(r"[-+]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[-+]?[0-9]+)?|inf|infinity)|nan", re.IGNORECASE)
_PAST_MICROSECONDS = re.compile(r"[.,]\d{6}(\d+)")


def parse_boolean(text: str) -> bool:
    """Parse `true` or `false`, in any case."""
    if text.lower() not in _BOOLEANS:
        raise ValueError(f"{text!r} is not a boolean")
    return _BOOLEANS[text.lower()]


def parse_number(text: str) -> Decimal:
    """Parse a number exactly. Unlike `Decimal`, this takes no spaces, underscores or non-ASCII digits."""
    if _NUMBER.fullmatch(text):
        with suppress(InvalidOperation):  # the exponent is too large
            return Decimal(text)
    raise ValueError(f"{text!r} is not a number")


def parse_number_or_boolean(text: str) -> Decimal | bool:
    """Parse whichever of the two the text spells."""
    return parse_boolean(text) if text.lower() in _BOOLEANS else parse_number(text)


def parse_datetime(text: str) -> tuple[datetime, int | Fraction]:
    """Parse an ISO date or timestamp. Also return the nanoseconds that `datetime` cannot hold."""
    return datetime.fromisoformat(text), _dropped_nanoseconds(text)


def parse_time(text: str) -> tuple[time, int | Fraction]:
    """Parse an ISO time of day. Also return the nanoseconds that `time` cannot hold."""
    return time.fromisoformat(text), _dropped_nanoseconds(text)


def _dropped_nanoseconds(text: str) -> int | Fraction:
    found = _PAST_MICROSECONDS.search(text)
    return 1000 * Fraction(f"0.{found[1]}") if found else 0

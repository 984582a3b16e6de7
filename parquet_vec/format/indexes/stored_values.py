"""Converts between the bytes in statistics and bloom filters and the values that filters compare.

A comparable value is an `int`, a `float` or `bytes`. A boolean is an `int`, and so is a decimal, date or
time, which is counted in its type's units.
"""

from __future__ import annotations

import struct
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Literal

from parquet_vec.format.enums import PhysicalType
from parquet_vec.format.schema.times import NANOSECONDS, UNITS_PER_DAY
from parquet_vec.format.schema.types import DataType

_STRUCT_CODES = {
    PhysicalType.BOOLEAN: "B",
    PhysicalType.INT32: "i",
    PhysicalType.INT64: "q",
    PhysicalType.FLOAT: "f",
    PhysicalType.DOUBLE: "d",
}
_SAME_BYTES = (
    frozenset({"string", "json", "binary", "fixed_binary"}),
    frozenset({"uuid", "binary", "fixed_binary"}),
)
"""A cast within one of these groups keeps a value's bytes. A cast between a UUID and text does not."""
_EXACT_KINDS = frozenset({"int", "uint", "decimal"})
_WIDENED_KINDS = frozenset({"bool", "float", "date", "time", "timestamp", "duration"})
"""A value of one of these kinds keeps its meaning in more bits, or in a finer unit."""


class StoredValues:
    """Converts between a leaf's stored bytes and comparable values.

    This base class serves byte strings, which are compared as they are stored.
    """

    sorts_signed = False
    """Whether the type sorts as signed numbers do. Old writers compared every type in that way."""
    has_spare_bits = False
    """Whether a value is narrower than its storage, as an int8 in an INT32 is.

    The spare bits may hold junk, which changes the value's hash. Only valid bounds show that they do not.
    """

    def decode(self, stored: Sequence[bytes]) -> Sequence[Any] | None:
        """Return the comparable value of each byte string, or None if any is not a value of the type."""
        return stored

    def spellings(self, comparable: Any) -> list[bytes] | None:
        """Return every byte string that may store this value, or None if those are not known.

        A bloom filter hashes the stored bytes, so a look-up has to try each of them.
        """
        return [comparable]


class _Numbers(StoredValues):
    """Converts little-endian numbers. The comparable value is `factor` times the stored number."""

    def __init__(self, code: str, type: DataType, factor: int) -> None:
        self._code = code.upper() if type.kind == "uint" else code
        self._factor = factor
        self._width = struct.calcsize(code)
        self._narrow_bits = type.bits if type.kind in ("int", "uint") and type.bits < 32 else 0
        self._is_float = type.kind == "float"
        self.has_spare_bits = self._narrow_bits > 0
        self.sorts_signed = type.kind != "uint" and code != "e"

    def decode(self, stored: Sequence[bytes]) -> Sequence[Any] | None:
        if set(map(len, stored)) - {self._width}:
            return None
        comparables = struct.unpack(f"<{len(stored)}{self._code}", b"".join(stored))
        if self._narrow_bits:
            lowest = -(1 << self._narrow_bits - 1) if self.sorts_signed else 0
            if any((comparable - lowest) >> self._narrow_bits for comparable in comparables):
                return None
        return comparables if self._factor == 1 else [comparable * self._factor for comparable in comparables]

    def spellings(self, comparable: Any) -> list[bytes] | None:
        if self._code == "B":
            return None
        if self._is_float:
            numbers = [comparable] if comparable else [0.0, -0.0]
        else:
            numbers = [] if comparable % self._factor else [int(comparable) // self._factor]
        if self._narrow_bits:  # some writers sign-extend unsigned numbers, or fail to extend signed ones
            step = (1 << self._narrow_bits) if self.sorts_signed else (1 << 32) - (1 << self._narrow_bits)
            numbers += [number + step for number in numbers]
        return [packed for number in numbers if (packed := self._pack(number))]

    def _pack(self, number: float) -> bytes | None:
        try:
            return struct.pack(f"<{self._code}", number)
        except (struct.error, OverflowError):  # the number fits only the type that the column is read as
            return None


class _WholeDays(StoredValues):
    """Converts INT64 timestamps that are read as dates, as Arrow's `date64` is, to counts of days."""

    sorts_signed = True

    def __init__(self, stored: DataType) -> None:
        self._counts = _Numbers("q", stored, 1)
        self._per_day = UNITS_PER_DAY[stored.unit]

    def decode(self, stored: Sequence[bytes]) -> Sequence[Any] | None:
        counts = self._counts.decode(stored)
        if counts is None or any(count % self._per_day for count in counts):
            return None
        return [count // self._per_day for count in counts]

    def spellings(self, comparable: Any) -> list[bytes] | None:
        return self._counts.spellings(int(comparable) * self._per_day)


class _WideIntegers(StoredValues):
    """Converts two's complement integers of `length` bytes, or of any number of bytes if `length` is zero."""

    def __init__(self, length: int, factor: int, byte_order: Literal["big", "little"]) -> None:
        self._length = length
        self._factor = factor
        self._byte_order = byte_order

    def decode(self, stored: Sequence[bytes]) -> Sequence[Any] | None:
        if not all(stored) or (self._length and set(map(len, stored)) - {self._length}):
            return None
        return [int.from_bytes(value, self._byte_order, signed=True) * self._factor for value in stored]

    def spellings(self, comparable: Any) -> list[bytes] | None:
        if not self._length:
            return None
        try:
            return [(int(comparable) // self._factor).to_bytes(self._length, self._byte_order, signed=True)]
        except OverflowError:
            return []


@lru_cache(maxsize=256)
def stored_values(
    physical: PhysicalType, length: int, stored: DataType, read: DataType
) -> StoredValues | None:
    """Return how the stored values of a leaf of type `stored` become comparable values of type `read`.

    Only the casts listed here are known to keep order and equality. Any other gives None, and then no
    bound, column index or bloom filter is used.
    """
    if any(stored.kind in kinds and read.kind in kinds for kinds in _SAME_BYTES):
        return StoredValues()
    if (
        physical is PhysicalType.INT64
        and stored.kind == "timestamp"
        and not stored.tz
        and read.kind == "date"
    ):
        return _WholeDays(stored)
    factor = _factor(stored, read)
    if factor is None or physical is PhysicalType.INT96:
        return None
    if physical in _STRUCT_CODES:
        return _Numbers(_STRUCT_CODES[physical], stored, factor)
    if stored.kind == "float":
        return _Numbers("e", stored, factor)
    return _WideIntegers(length, factor, "little" if stored.kind == "timestamp" else "big")


def _factor(stored: DataType, read: DataType) -> int | None:
    """Return how many units of `read` make one unit of `stored`, or None if the cast may not be exact."""
    if stored.kind in _EXACT_KINDS and read.kind in _EXACT_KINDS:
        digits = (read.scale or 0) - (stored.scale or 0)
        return 10**digits if digits >= 0 else None
    if stored.kind in ("int", "uint") and read.kind == "float":
        return 1 if stored.bits < read.bits else None
    if stored.kind == read.kind and stored.kind in _WIDENED_KINDS and stored.bits <= read.bits:
        return (NANOSECONDS[stored.unit] // NANOSECONDS[read.unit] or None) if stored.unit else 1
    return None

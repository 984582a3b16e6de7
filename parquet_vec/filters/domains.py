"""Fits an exact literal to the values that a column's type can hold.

For example, `< 2.5` on integers becomes `<= 2`, and `< 300` on int8 is true of every value.
"""

from __future__ import annotations

import math
from array import array
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Protocol

import numpy as np

from parquet_vec.filters.literals import Number
from parquet_vec.format.schema.types import DataType


class Domain(Protocol):
    """The ordered set of values of one type. Each is an `int`, a `float` or `bytes`."""

    def equal_to(self, value: Any) -> Any:
        """Return the member of the domain that equals the value, or None if there is none."""

    def bound(self, op: str, value: Any) -> tuple[str, Any] | bool:
        """Restate the comparison `op value` as an operator and a literal that the column can be tested with.

        Return True instead if every member passes the comparison, and False if none does.
        """


def _distinct(literals: np.ndarray) -> np.ndarray:
    """Return the distinct integers in ascending order. `np.unique` takes several times as long."""
    if not len(literals):
        return literals
    lowest = literals.min()
    size = int(literals.max()) - int(lowest) + 1
    if size <= 32 * len(literals):  # marking close integers in a table is faster than sorting them
        is_present = np.zeros(size, np.bool_)
        is_present[(literals - lowest).view(np.int64)] = True
        return np.flatnonzero(is_present).view(literals.dtype) + lowest
    literals = np.sort(literals)
    return literals[np.append(True, literals[1:] != literals[:-1])]


class Integers:
    """A range of integers. Booleans, decimals, dates and times are integers too, in their own units."""

    def __init__(self, lowest: int, highest: int) -> None:
        self._lowest = lowest
        self._highest = highest

    def equal_to(self, value: Number) -> int | None:
        """Return the integer in the range that equals the value, or None."""
        return int(value) if self._lowest <= value <= self._highest and value == int(value) else None

    def distinct_members(self, values: Sequence[int]) -> Sequence[int]:
        """Return the distinct values that lie in the range, in ascending order.

        Integers of up to 64 bits come in an `array.array`, which needs no object for each.
        """
        if self._highest.bit_length() > 64:
            return sorted({value for value in values if self._lowest <= value <= self._highest})
        try:
            literals = np.asarray(values if isinstance(values, array) else array("q", values))
        except OverflowError:
            literals = np.array(values, object)
        code = "q" if self._lowest < 0 else "Q"
        literals = literals[(literals >= self._lowest) & (literals <= self._highest)].astype(code)
        return array(code, _distinct(literals).tobytes())

    def bound(self, op: str, value: Number) -> tuple[str, int] | bool:
        """Return the comparison as `<=` or `>=` an integer.

        Return True instead if every integer in the range passes, and False if none does.
        """
        value = min(max(value, self._lowest - 1), self._highest + 1)
        if op in ("<", "<="):
            last = math.ceil(value) - 1 if op == "<" else math.floor(value)
            if self._lowest <= last < self._highest:
                return "<=", last
            return last >= self._highest
        first = math.floor(value) + 1 if op == ">" else math.ceil(value)
        if self._lowest < first <= self._highest:
            return ">=", first
        return first <= self._lowest


class Floats:
    """The floats of one width, without NaN."""

    def __init__(self, bits: int) -> None:
        self._scalar = np.dtype(f"f{bits // 8}").type
        self._largest = float(np.finfo(self._scalar).max)

    def _neighbour(self, value: Number) -> float:
        """Return the value if this width holds it, and otherwise one of the two floats around it."""
        if not -self._largest <= value <= self._largest:
            return math.inf if value > 0 else -math.inf
        return float(self._scalar(float(value)))

    def equal_to(self, value: Number) -> float | None:
        """Return the float of this width that equals the value, or None."""
        neighbour = self._neighbour(value)
        return neighbour if neighbour == value else None

    def bound(self, op: str, value: Number) -> tuple[str, float]:
        """Return a comparison with a float of this width that selects the same values."""
        neighbour = self._neighbour(value)
        if neighbour == value:
            return op, neighbour
        if op in ("<", "<="):
            return "<=" if neighbour < value else "<", neighbour
        return ">=" if neighbour > value else ">", neighbour


class ByteStrings:
    """Byte strings, ordered as unsigned bytes. For UTF-8, that is the order of the code points."""

    def __init__(self, length: int | None) -> None:
        self._length = length

    def equal_to(self, value: bytes) -> bytes | None:
        """Return the value, or None if the column has a fixed length and the value has another."""
        return value if self._length in (None, len(value)) else None

    def bound(self, op: str, value: bytes) -> tuple[str, bytes]:
        """Return the comparison unchanged, since bytes of any length can be a bound."""
        return op, value


@lru_cache(maxsize=256)
def domain_of(type: DataType) -> Domain:
    """Return the domain of a flat type."""
    match type.kind:
        case "bool":
            return Integers(0, 1)
        case "uint":
            return Integers(0, (1 << type.bits) - 1)
        case "int" | "decimal" | "date" | "time" | "timestamp" | "duration":
            return Integers(-(1 << type.bits - 1), (1 << type.bits - 1) - 1)
        case "float":
            return Floats(type.bits)
    return ByteStrings(type.length)

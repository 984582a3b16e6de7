"""The values that a type can hold, and the nearest of them to an exact literal."""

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
    """An ordered set of literals. A literal is an `int`, a `float` or `bytes`."""

    def equal_to(self, value: Any) -> Any:
        """The literal that equals the value, or None."""

    def bound(self, op: str, value: Any) -> tuple[str, Any] | bool:
        """An operator and a literal that select the same values; or whether all or none are selected."""


def _distinct(literals: np.ndarray) -> np.ndarray:
    """As `np.unique`, which takes several times as long."""
    if not len(literals):
        return literals
    lowest = literals.min()
    if (size := int(literals.max()) - int(lowest) + 1) <= 32 * len(literals):
        is_present = np.zeros(size, np.bool_)
        is_present[(literals - lowest).view(np.int64)] = True
        return np.flatnonzero(is_present).view(literals.dtype) + lowest
    literals = np.sort(literals)
    return literals[np.append(True, literals[1:] != literals[:-1])]


class Integers:
    """Also booleans, and decimals, dates and times in their units."""

    def __init__(self, lowest: int, highest: int) -> None:
        self._lowest, self._highest = lowest, highest

    def equal_to(self, value: Number) -> int | None:
        """The integer that equals the value, or None."""
        return int(value) if self._lowest <= value <= self._highest and value == int(value) else None

    def distinct_members(self, values: Sequence[int]) -> Sequence[int]:
        """The distinct literals among some integers, ascending. Those of up to 64 bits are not boxed."""
        if self._highest >> 64:
            return sorted({value for value in values if self._lowest <= value <= self._highest})
        try:
            literals = np.asarray(values if isinstance(values, array) else array("q", values))
        except OverflowError:
            literals = np.array(values, object)
        code = "q" if self._lowest < 0 else "Q"
        literals = literals[(literals >= self._lowest) & (literals <= self._highest)].astype(code)
        return array(code, _distinct(literals).tobytes())

    def bound(self, op: str, value: Number) -> tuple[str, int] | bool:
        """An inclusive bound, or whether all or no integers are selected."""
        value = min(max(value, self._lowest - 1), self._highest + 1)
        if op in ("<", "<="):
            last = math.ceil(value) - 1 if op == "<" else math.floor(value)
            return ("<=", last) if self._lowest <= last < self._highest else last >= self._highest
        first = math.floor(value) + 1 if op == ">" else math.ceil(value)
        return (">=", first) if self._lowest < first <= self._highest else first <= self._lowest


class Floats:
    """The floats of one width, without NaN."""

    def __init__(self, bits: int) -> None:
        self._scalar = np.dtype(f"f{bits // 8}").type
        self._largest = float(np.finfo(self._scalar).max)

    def _neighbour(self, value: Number) -> float:
        """The value itself, or one of the two floats around it."""
        if not -self._largest <= value <= self._largest:
            return math.inf if value > 0 else -math.inf
        return float(self._scalar(float(value)))

    def equal_to(self, value: Number) -> float | None:
        """The float that equals the value, or None."""
        neighbour = self._neighbour(value)
        return neighbour if neighbour == value else None

    def bound(self, op: str, value: Number) -> tuple[str, float]:
        """The same comparison, against a float of this width."""
        neighbour = self._neighbour(value)
        if neighbour == value:
            return op, neighbour
        if op in ("<", "<="):
            return "<=" if neighbour < value else "<", neighbour
        return ">=" if neighbour > value else ">", neighbour


class ByteStrings:
    """Ordered as unsigned bytes, which for UTF-8 is the order of the code points."""

    def __init__(self, length: int | None) -> None:
        self._length = length

    def equal_to(self, value: bytes) -> bytes | None:
        """The value, or None if the column's fixed length rules it out."""
        return value if self._length in (None, len(value)) else None

    def bound(self, op: str, value: bytes) -> tuple[str, bytes]:
        """The comparison as it is: any bytes can be a bound."""
        return op, value


@lru_cache(maxsize=256)
def domain_of(type: DataType) -> Domain:
    """The domain of a flat type."""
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

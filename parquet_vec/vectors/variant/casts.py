"""Casts a VARIANT's primitives to the type that was asked for. A value that does not fit becomes null."""

from __future__ import annotations

from typing import Any

import numpy as np

from parquet_vec.format.schema.types import DataType
from parquet_vec.vectors import bitmaps
from parquet_vec.vectors.convert.exact_values import range_of
from parquet_vec.vectors.layout import flat_vector, layout_of

_EXACT = ("int", "uint", "decimal")
_UNIT_DIGITS = {"s": 0, "ms": 3, "us": 6, "ns": 9}
_EXACT_IN_DOUBLE = 1 << 53  # a double holds every integer up to this
_DIGITS_IN_DOUBLE = 22  # a double holds every power of ten up to this exponent


def is_same_kind(source: DataType, target: DataType) -> bool:
    """Return whether values of `source` may be cast to `target`.

    Integers and decimals are one kind, as the format says, and any number may become a float.
    """
    if source.kind in _EXACT:
        return target.kind in (*_EXACT, "float")
    return source.kind == target.kind and (source.tz is None) == (target.tz is None)


def cast(vector: Any, target: DataType) -> Any:
    """Cast a flat vector to a type of the same kind. Only a cast to a float rounds."""
    if vector.type == target:
        return vector
    values, fits = _floats(vector, target) if target.kind == "float" else _counts(vector, target)
    if fits.all():
        return flat_vector(target, values, vector.validity)
    return flat_vector(target, values, bitmaps.pack(fits & ~vector.is_null()))


def _integers(vector: Any) -> np.ndarray:
    """Return a vector's integers as int64 if they all fit, and otherwise as Python objects."""
    if vector.values.ndim == 1:
        return vector.values.astype(np.int64, copy=False)
    low, high = vector.values.view(np.int64).T
    if (high == low >> 63).all():
        return low
    return high.astype(object) << 64 | low.view(np.uint64).astype(object)


def _magnitude(integers: np.ndarray) -> int:
    return max(-int(integers.min(initial=0)), int(integers.max(initial=1)))


def _floats(vector: Any, target: DataType) -> tuple[np.ndarray, np.ndarray]:
    """Return numbers as floats of the target's width, and whether each one fits."""
    numbers = vector.values if vector.type.kind == "float" else _integers(vector)
    if scale := vector.type.scale:  # a quotient of exact operands is rounded once
        is_exact = scale <= _DIGITS_IN_DOUBLE and _magnitude(numbers) <= _EXACT_IN_DOUBLE
        numbers = numbers / float(10**scale) if is_exact else numbers.astype(object) / 10**scale
    with np.errstate(over="ignore", invalid="ignore"):
        floats = numbers.astype(layout_of(target).dtype)
        fits = np.isinf(floats) == (vector.type.kind == "float" and np.isinf(numbers))
    floats[~fits] = 0
    return floats, fits


def _counts(vector: Any, target: DataType) -> tuple[np.ndarray, np.ndarray]:
    """Return integers, decimals or times in the target's units, and whether each one fits."""
    counts = _integers(vector)
    digits = _digits(target) - _digits(vector.type)
    factor = 10 ** abs(digits)
    fits = np.ones(len(counts), np.bool_)
    largest = factor * _magnitude(counts) if digits > 0 else factor
    if largest >= 1 << 63:  # the scaling would overflow int64
        counts = counts.astype(object)
    if digits < 0:
        fits = counts % factor == 0
        counts = counts // factor
    elif digits:
        counts = counts * factor
    lowest, highest = range_of(target)
    fits &= (counts >= lowest) & (counts <= highest)
    return _in_layout(counts if fits.all() else np.where(fits, counts, 0), target), fits


def _digits(type: DataType) -> int:
    return _UNIT_DIGITS[type.unit] if type.unit else type.scale or 0


def _in_layout(counts: np.ndarray, type: DataType) -> np.ndarray:
    """Return integers as an array in the layout of a type's vector."""
    layout = layout_of(type)
    if counts.dtype == object:
        words = [
            (counts >> shift & (1 << 64) - 1).astype(np.uint64) for shift in range(0, 8 * layout.width, 64)
        ]
    else:
        words = [counts, *(counts >> 63 for _ in range(8, layout.width, 8))]
    return np.column_stack(words).view(np.uint8) if layout.row_shape else words[0].astype(layout.dtype)

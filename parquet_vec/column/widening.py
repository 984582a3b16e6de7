"""Converts one file's values to the wider type that their column has across files."""

from __future__ import annotations

from typing import Any

import numpy as np

from parquet_vec.errors import ParquetError
from parquet_vec.format.types import DataType
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.layout import flat_vector, layout_of

_UNIT_DIGITS = {"s": 0, "ms": 3, "us": 6, "ns": 9}
_LIMB_DIGITS = 9  # a 32-bit limb times 10**9, plus a carry, fits in 64 bits
_LIMB_MASK = 0xFFFFFFFF


def needs_widening(source: DataType, target: DataType) -> bool:
    """Whether a value of `source` has other bytes as a value of `target`."""
    if target.unit and not source.unit:  # a duration is stored as a plain integer of its own unit
        return False
    return layout_of(source) != layout_of(target) or _digits(source) != _digits(target)


def widen(values: np.ndarray, source: DataType, target: DataType, out: np.ndarray) -> None:
    """Write values in `source`'s layout to `out`, in `target`'s; raise if one does not fit."""
    if not len(values):
        return
    if target.kind == "float":
        with np.errstate(invalid="ignore"):  # a signalling NaN stays a NaN
            out[...] = _numbers(values, source)
    else:
        scale = _scale_wide if target.bits > 64 else _scale
        if not scale(_numbers(values, source), _digits(target) - _digits(source), out):
            raise ParquetError(f"a {source} value does not fit {target}, the column's type across the files")


def widened(vector: Any, target: DataType) -> ColumnVector:
    """A flat vector's values as those of the wider type."""
    values = vector.values
    if needs_widening(vector.type, target):
        widen(vector.values, vector.type, target, values := layout_of(target).empty(vector.size))
    return flat_vector(target, values, vector.validity, getattr(vector, "buffers", ()))


def _digits(type: DataType) -> int:
    """The decimal places that the stored integer includes."""
    return _UNIT_DIGITS[type.unit] if type.unit else type.scale or 0


def _numbers(values: np.ndarray, type: DataType) -> np.ndarray:
    if type.kind == "float" and type.bits == 16:
        return values.view(np.float16)[:, 0]
    return values.view(f"u{values.itemsize}") if type.kind == "uint" else values


def _scale(numbers: np.ndarray, digits: int, out: np.ndarray) -> bool:
    """Multiply by a power of ten, and return whether every product fits."""
    factor, bounds = 10**digits, np.iinfo(out.dtype)
    if digits and not bounds.min <= int(numbers.min()) * factor <= int(numbers.max()) * factor <= bounds.max:
        return False
    np.multiply(numbers, factor, out=out, dtype=out.dtype)
    return True


def _scale_wide(numbers: np.ndarray, digits: int, out: np.ndarray) -> bool:
    """As `_scale`, into 128 or 256 bits: long multiplication of two's complement 32-bit limbs."""
    own = np.ascontiguousarray(numbers).reshape(len(numbers), -1).view(np.uint32)
    is_unsigned = numbers.ndim == 1 and numbers.dtype.kind == "u"
    sign = np.zeros(len(own), np.uint32) if is_unsigned else (own[:, -1] >> 31) * np.uint32(_LIMB_MASK)
    limbs = out.view(np.uint32)
    limbs[:, : own.shape[1]] = own
    limbs[:, own.shape[1] :] = sign[:, None]
    for done in range(0, digits, _LIMB_DIGITS):
        factor = np.uint64(10 ** min(digits - done, _LIMB_DIGITS))
        carry = np.zeros(len(own), np.uint64)
        for limb in limbs.T:
            carry += limb * factor
            limb[:] = carry & _LIMB_MASK
            carry >>= 32
        # A product fits if the limb above it, and its own top bit, only repeat the sign.
        above = (sign * factor + carry) & _LIMB_MASK
        if (above != sign).any() or (limbs[:, -1] >> 31 != sign >> 31).any():
            return False
    return True

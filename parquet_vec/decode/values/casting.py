"""Converts one file's values to the type that their column has in the result: exactly, or with an error.

A cast is a step of decoding. So filters, dictionaries and streams see only the result's values, and an error
can name its page.
"""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any
from uuid import UUID

import numpy as np

from parquet_vec.errors import ParquetError
from parquet_vec.format.schema import types
from parquet_vec.format.schema.times import PER_SECOND, SECONDS_PER_DAY
from parquet_vec.format.schema.types import DataType
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.convert import exact_values
from parquet_vec.vectors.convert.exact_values import INEXACT, range_of
from parquet_vec.vectors.layout import flat_vector, layout_of

_INTEGERS = {"int", "uint"}
_EXACT_NUMBERS = {"bool", "decimal", *_INTEGERS}
_TEMPORAL = {"date", "timestamp", "time", "duration"}
_BYTES = {"string", "json", "binary", "fixed_binary", "uuid", "interval"}
_HAVE_ONE_SPELLING = {"decimal", "date", "uuid", *_INTEGERS}
_LONGEST_SHOWN = 80
_LIMB_DIGITS = 9  # a 32-bit limb times 10**9, plus a carry, fits in 64 bits
_LIMB_MASK = 0xFFFFFFFF


def needs_cast(source: DataType, target: DataType) -> bool:
    """Return True if a `source` value may have other bytes as a `target` value, or may not fit that type."""
    kinds = {source.kind, target.kind}
    if source == target:
        return False
    if layout_of(source) != layout_of(target):
        return True
    return not (kinds <= _BYTES or (_ratio(source, target) == 1 and _always_fits(source, target, 1)))


def cast_values(vector: Any, target: DataType, out: np.ndarray) -> Sequence[np.ndarray]:
    """Write the values of a vector without nulls to `out`. If those are views, return their buffers."""
    fits = _cast_numbers(vector.values, vector.type, target, out) if vector.size else True
    if fits is None:
        result: Any = exact_values.vector_of(_cast_each(vector, target), target)
        out[...] = result.values
        return getattr(result, "buffers", ())
    if not np.all(fits):
        raise _inexact(vector, int(np.argmin(fits)), target)
    return ()


def cast(vector: Any, target: DataType) -> ColumnVector:
    """Return a flat vector's values as those of another type."""
    if not needs_cast(vector.type, target):
        return flat_vector(target, vector.values, vector.validity, getattr(vector, "buffers", ()))
    layout = layout_of(target)
    present = np.flatnonzero(~vector.is_null())
    dense = layout.empty(len(present))
    values = np.zeros_like(layout.empty(vector.size))
    buffers = cast_values(vector.take(present), target, dense)
    values[present] = dense
    return flat_vector(target, values, vector.validity, buffers)


def _ratio(source: DataType, target: DataType) -> Fraction | None:
    """Return one step of the source in steps of the target, if both types count steps of the same thing."""
    kinds = {source.kind, target.kind}
    if kinds <= _EXACT_NUMBERS:
        return Fraction(10 ** (target.scale or 0), 10 ** (source.scale or 0))
    if kinds & _INTEGERS and kinds & _TEMPORAL:
        return Fraction(1)
    is_by_day = kinds == {"date", "timestamp"} and {source.tz, target.tz} <= {None, "UTC"}
    if is_by_day or (len(kinds) == 1 and kinds <= _TEMPORAL):
        return _seconds(source) / _seconds(target)
    return None


def _seconds(type: DataType) -> Fraction:
    return Fraction(1, PER_SECOND[type.unit]) if type.unit else Fraction(SECONDS_PER_DAY)


def _always_fits(source: DataType, target: DataType, factor: int) -> bool:
    lowest, highest = range_of(target)
    low, high = range_of(source)
    return lowest <= low * factor and high * factor <= highest


def _numbers(values: np.ndarray, type: DataType) -> np.ndarray:
    if type.kind == "float" and type.bits == 16:
        return values.view(np.float16)[:, 0]
    return (
        values.view(f"u{values.itemsize}") if type.kind in ("uint", "bool") and values.ndim == 1 else values
    )


def _cast_numbers(values: np.ndarray, source: DataType, target: DataType, out: np.ndarray) -> Any:
    """Return whether all the values fit, or whether each does; None if NumPy cannot cast them."""
    ratio = _ratio(source, target)
    kinds = {source.kind, target.kind}
    if ratio and ratio.denominator == 1 and target.bits > 64 and source.bits <= target.bits:
        is_unsigned = source.kind in ("uint", "bool")
        fits = source.bits <= 64 or not is_unsigned  # the top bit of a wide value is taken for its sign
        if fits and source.kind != "bool" and _always_fits(source, target, ratio.numerator):
            return _scale_wide(_numbers(values, source), len(str(ratio)) - 1, out) or None
    if max(source.bits, target.bits) > 64:
        return None
    if ratio:
        return _rescale(_numbers(values, source), ratio, source, target, _numbers(out, target))
    if "float" in kinds and kinds <= {"float", "bool", *_INTEGERS}:
        with np.errstate(invalid="ignore", over="ignore"):  # a signalling NaN stays a NaN
            return _cast_floats(_numbers(values, source), source, target, _numbers(out, target))
    return None


def _rescale(
    numbers: np.ndarray, ratio: Fraction, source: DataType, target: DataType, out: np.ndarray
) -> Any:
    factor = ratio.numerator
    fits = True
    if ratio.denominator > 1:
        numbers, remainders = np.divmod(numbers, np.int64(ratio.denominator))
        fits = remainders == 0
    is_wide_enough = _always_fits(source, target, factor)
    if source.precision or not is_wide_enough:
        # A decimal beyond its own precision is returned as stored, for as long as its bits hold it.
        lowest, highest = range_of(target._replace(precision=None) if is_wide_enough else target)
        lowest, highest = -(-lowest // factor), highest // factor
        if not lowest <= int(numbers.min()) <= int(numbers.max()) <= highest:
            return fits & (numbers >= lowest) & (numbers <= highest)
    out[...] = numbers if factor == 1 else np.multiply(numbers, factor, dtype=np.int64, casting="unsafe")
    return fits


def _cast_floats(numbers: np.ndarray, source: DataType, target: DataType, out: np.ndarray) -> Any:
    out[...] = numbers
    if source.kind == target.kind:
        return source.bits < target.bits or (out == numbers) | np.isnan(numbers)
    floats, integers, type = (out, numbers, source) if target.kind == "float" else (numbers, out, target)
    lowest, highest = range_of(type)
    if (
        target.kind == "float"
        and max(-int(numbers.min()), int(numbers.max())) <= 2 << np.finfo(out.dtype).nmant
    ):
        return True
    # A float beyond the integers' range may be cast to the end of it, and so seem equal.
    is_within = (floats >= np.float64(lowest)) & (floats < np.float64(highest + 1))
    return is_within & (floats.astype(integers.dtype) == integers) & (floats == np.trunc(floats))


def _scale_wide(numbers: np.ndarray, digits: int, out: np.ndarray) -> bool:
    """Multiply by a power of ten, in two's complement 32-bit limbs. Return whether every product fits."""
    words = np.ascontiguousarray(numbers).reshape(len(numbers), -1).view(np.uint32)
    is_unsigned = numbers.ndim == 1 and numbers.dtype.kind == "u"
    sign = np.zeros(len(words), np.uint32) if is_unsigned else (words[:, -1] >> 31) * np.uint32(_LIMB_MASK)
    limbs = out.view(np.uint32)
    limbs[:, : words.shape[1]] = words
    limbs[:, words.shape[1] :] = sign[:, None]
    for done in range(0, digits, _LIMB_DIGITS):
        factor = np.uint64(10 ** min(digits - done, _LIMB_DIGITS))
        carry = np.zeros(len(words), np.uint64)
        for limb in limbs.T:
            carry += limb * factor
            limb[:] = carry & _LIMB_MASK
            carry >>= 32
        # A product fits if the limb above it, and its own top bit, only repeat the sign.
        above = (sign * factor + carry) & _LIMB_MASK
        if (above != sign).any() or (limbs[:, -1] >> 31 != sign >> 31).any():
            return False
    return True


def _cast_each(vector: ColumnVector, target: DataType) -> list[bytes]:
    encoded = []
    for position, value in enumerate(_raw_values(vector)):
        try:
            encoded.append(_cast_one(value, vector.type, target))
        except INEXACT:
            raise _inexact(vector, position, target) from None
    return encoded


def _raw_values(vector: Any) -> list[Any]:
    """Return a vector's values as Python objects: bytes, floats, or integers that count the type's steps."""
    type = vector.type
    values = vector.values
    if layout_of(type).is_views:
        return flat_vector(types.BINARY, values, None, vector.buffers).to_pylist()
    if type.kind in _BYTES:
        return list(map(bytes, values))
    if type.bits > 64:
        return [int.from_bytes(row, "little", signed=type.kind != "uint") for row in map(bytes, values)]
    return _numbers(values, type).tolist()


def _cast_one(value: Any, source: DataType, target: DataType) -> bytes:
    if source.is_text:
        return exact_values.encode_text(value.decode(), target)
    if target.is_text and source.kind in _HAVE_ONE_SPELLING:
        return _spelled(value, source).encode()
    if {source.kind, target.kind} <= _BYTES:
        return (
            exact_values.encode_text(value.decode(), target)
            if target.is_text
            else exact_values.encode_bytes(value, target)
        )
    if not {source.kind, target.kind} <= {"float", *_EXACT_NUMBERS}:
        raise ValueError(value)
    number = Fraction(value) / 10 ** (source.scale or 0)
    if target.kind != "float":
        return exact_values.encode_steps(number * 10 ** (target.scale or 0), target)
    with np.errstate(over="raise"):
        nearest = np.array(float(number)).astype(f"<f{target.bits // 8}")
    if nearest.item() != number:
        raise ValueError(value)
    return nearest.tobytes()


def _spelled(value: Any, type: DataType) -> str:
    match type.kind:
        case "decimal":
            return f"{Decimal(f'{value}E-{type.scale}'):f}"
        case "uuid":
            return str(UUID(bytes=value))
        case "date" | "timestamp":
            return str(np.array(value, f"datetime64[{type.unit or 'D'}]"))
        case "time" | "duration":
            return f"{value} {type.unit}"
    return repr(value.decode(errors="replace") if type.is_text else value)


def _inexact(vector: ColumnVector, position: int, target: DataType) -> ParquetError:
    shown = _spelled(_raw_values(vector.between(position, position + 1))[0], vector.type)
    shown = shown if len(shown) <= _LONGEST_SHOWN else shown[:_LONGEST_SHOWN] + "..."
    problem = f"the {vector.type} value {shown} does not fit {target} exactly"
    return ParquetError(problem).advising("see the schema option")

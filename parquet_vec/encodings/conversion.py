"""From values as they are stored to those of their logical type."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from parquet_vec.encodings.pages import fault_error
from parquet_vec.errors import LimitExceededError
from parquet_vec.format import julian
from parquet_vec.format.enums import PhysicalType
from parquet_vec.format.types import ColumnDescriptor, DataType
from parquet_vec.kernels.compute import convert
from parquet_vec.kernels.runtime import faults
from parquet_vec.vectors.binary import buffer_addresses
from parquet_vec.vectors.layout import BOOLEANS, INTS, LONGS, VIEWS, Layout, fixed_binary, layout_of

_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
INT96_UNITS = tuple(_NANOSECONDS)
_STORED_LAYOUTS = {
    PhysicalType.BOOLEAN: BOOLEANS,
    PhysicalType.INT32: INTS,
    PhysicalType.INT64: LONGS,
    PhysicalType.INT96: fixed_binary(12),
    PhysicalType.FLOAT: INTS,
    PhysicalType.DOUBLE: LONGS,
    PhysicalType.BYTE_ARRAY: VIEWS,
}


class FinerThanUnitError(LimitExceededError):
    """An INT96 timestamp has digits that the unit chosen for it would drop."""


class Conversion(NamedTuple):
    """`apply(stored, buffers, count, target)` takes and fills arrays of bytes; it writes `width` a value."""

    apply: Callable[[np.ndarray, Sequence[np.ndarray], int, np.ndarray], None]
    width: int


def stored_layout(column: ColumnDescriptor) -> Layout:
    """The layout in which the decoders write a column's values."""
    return _STORED_LAYOUTS.get(column.physical_type) or fixed_binary(column.length)


def conversion_for(column: ColumnDescriptor) -> Conversion | None:
    """What makes a column's stored values those of its `stored_type`; None if they already are."""
    type = column.stored_type
    if type.kind == "decimal" and column.physical_type >= PhysicalType.BYTE_ARRAY:
        return _big_endian_decimals(column.length, type.bits // 8)
    if type.kind == "null":
        return Conversion(_zeros, layout_of(type).width)
    is_int96 = column.physical_type is PhysicalType.INT96
    from_int96 = _int96_timestamps(type, column.may_drop_digits) if is_int96 else None
    if column.julian_zone:
        return _from_julian(type, column.julian_zone, from_int96)
    if from_int96:
        return from_int96
    if type.kind in ("int", "uint") and type.bits < 32:
        return _narrow_integers(np.dtype(f"{type.kind[0]}{type.bits // 8}"))
    return None


def _zeros(stored: np.ndarray, buffers: Sequence[np.ndarray], count: int, target: np.ndarray) -> None:
    INTS.view(target, count).fill(0)


def _narrow_integers(dtype: np.dtype) -> Conversion:
    """Only their own bits count: some writers extend an unsigned one's sign, or not a signed one's."""

    def apply(stored: np.ndarray, buffers: Sequence[np.ndarray], count: int, target: np.ndarray) -> None:
        INTS.view(target, count)[:] = INTS.view(stored, count).astype(dtype)

    return Conversion(apply, INTS.width)


def _from_julian(type: DataType, zone: str, first: Conversion | None) -> Conversion:
    layout, first_unchanged = layout_of(type), julian.first_unchanged(type)

    def apply(stored: np.ndarray, buffers: Sequence[np.ndarray], count: int, target: np.ndarray) -> None:
        values = layout.view(target, count)
        if first:
            first.apply(stored, buffers, count, target)
        else:
            values[:] = layout.view(stored, count)
        if values.min(initial=0) < first_unchanged:
            old = np.flatnonzero(values < first_unchanged)
            counts = values[old].astype(np.int64)
            values[old] = moved = counts + julian.shifts(counts, type, zone)
            if moved.max() > 0:  # it has wrapped around
                raise LimitExceededError(f'a timestamp is out of range in "{type.unit}"')

    return Conversion(apply, layout.width)


def _big_endian_decimals(length: int, width: int) -> Conversion:
    def apply(stored: np.ndarray, buffers: Sequence[np.ndarray], count: int, target: np.ndarray) -> None:
        if length:
            status = convert.fixed_decimals(stored, length, count, width, target)
        else:
            status = convert.binary_decimals(stored, buffer_addresses(buffers), count, width, target)
        if status < 0:
            raise fault_error(status)

    return Conversion(apply, width)


def _int96_timestamps(type: DataType, may_drop_digits: bool) -> Conversion:
    tick = _NANOSECONDS[type.unit or "us"]

    def apply(stored: np.ndarray, buffers: Sequence[np.ndarray], count: int, target: np.ndarray) -> None:
        status = convert.int96_timestamps(stored, count, tick, not may_drop_digits, target)
        if status < 0 and faults.explain(status)[0] == faults.FINER_THAN_UNIT:
            raise FinerThanUnitError(
                'a timestamp has nanoseconds; pass int96_unit="ns" to keep them, or "us" to drop them'
            )
        if status < 0:
            raise LimitExceededError(
                f'a timestamp is out of range in "{type.unit}"; pass a coarser int96_unit'
            )

    return Conversion(apply, LONGS.width)

"""Chooses the steps that turn a leaf's stored values into those of its logical type."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from parquet_vec.errors import LimitExceededError
from parquet_vec.format.enums import PhysicalType
from parquet_vec.format.schema.times import NANOSECONDS
from parquet_vec.format.schema.types import ColumnDescriptor
from parquet_vec.kernels import tables
from parquet_vec.kernels.tables import Leaf
from parquet_vec.vectors.layout import BOOLEANS, INTS, LONGS, VIEWS, Layout, fixed_binary, layout_of

Recast = Callable[[np.ndarray, int, np.ndarray], None]
"""A rare step in NumPy, after any conversion. It takes the values' bytes, their number, and a target."""
INT96_UNITS = tuple(map(str, NANOSECONDS))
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


def stored_layout(column: ColumnDescriptor) -> Layout:
    """Return the layout in which the decoders write a column's values."""
    return _STORED_LAYOUTS.get(column.physical_type) or fixed_binary(column.length)


def set_conversion(leaf: np.ndarray, column: ColumnDescriptor) -> None:
    """Fill in a `Leaf`'s conversion, which turns stored values into those of the column's `stored_type`."""
    type = column.stored_type
    if type.kind == "decimal" and column.physical_type >= PhysicalType.BYTE_ARRAY:
        leaf[Leaf.conversion] = tables.FROM_FIXED_DECIMAL if column.length else tables.FROM_BINARY_DECIMAL
    elif type.kind == "null":
        leaf[Leaf.conversion] = tables.TO_ZEROS
    elif column.physical_type is PhysicalType.INT96:
        tick = NANOSECONDS[type.unit or "us"]
        leaf[Leaf.conversion] = tables.FROM_INT96
        leaf[Leaf.unit] = -tick if column.may_drop_digits else tick
    elif type.kind in ("time", "timestamp") and stored_layout(column).width == layout_of(type).width + 4:
        leaf[Leaf.conversion] = tables.FROM_WIDE_TIME
    elif type.kind in ("int", "uint") and type.bits < 32:
        leaf[Leaf.conversion] = tables.TO_SIGNED if type.kind == "int" else tables.TO_UNSIGNED
        leaf[Leaf.unit] = type.bits
    if leaf[Leaf.conversion]:
        leaf[Leaf.converted_width] = layout_of(type).width


def from_julian(column: ColumnDescriptor) -> Recast | None:
    """Return the step that moves a column to today's calendar, or None unless Spark wrote Julian dates."""
    if not (zone := column.julian_zone):
        return None
    type = column.stored_type
    from parquet_vec.format.writers import julian

    layout = layout_of(type)
    first_unchanged = julian.first_unchanged(type)

    def apply(given: np.ndarray, count: int, target: np.ndarray) -> None:
        values = layout.view(target, count)
        values[:] = layout.view(given, count)
        if values.min(initial=0) < first_unchanged:
            old = np.flatnonzero(values < first_unchanged)
            counts = values[old].astype(np.int64)
            values[old] = moved = counts + julian.shifts(counts, type, zone)
            if moved.max() > 0:  # it has wrapped around
                raise LimitExceededError(f'a timestamp is out of range in "{type.unit}"')

    return apply

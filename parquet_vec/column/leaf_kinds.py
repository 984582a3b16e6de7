"""What decoding needs to know of a leaf. Leaves that are stored and read alike share one description."""

from __future__ import annotations

from functools import lru_cache
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from parquet_vec.column.widening import needs_widening, widen
from parquet_vec.encodings.conversion import Recast, from_julian, set_conversion, stored_layout
from parquet_vec.format.types import ColumnDescriptor, DataType
from parquet_vec.kernels.tables import Leaf
from parquet_vec.vectors.layout import Layout, layout_of

_TRAITS = (
    "physical_type", "length", "max_definition_level", "max_repetition_level", "slot_definition_level",
    "stored_type", "logical_type", "may_drop_digits", "julian_zone",
)  # fmt: skip
_traits_of = attrgetter(*_TRAITS)


class LeafKind(NamedTuple):
    """`type` and `layout` are those of the values after their conversion and their `recasts`."""

    row: bytes
    """Its row of the leaf table, before anything is decoded."""
    type: DataType
    layout: Layout
    recasts: list[Recast]
    keeps_levels: bool


def kind_of(column: ColumnDescriptor) -> LeafKind:
    """The kind of a leaf."""
    return _kind(_traits_of(column))


@lru_cache(maxsize=256)
def _kind(traits: tuple[Any, ...]) -> LeafKind:
    column = ColumnDescriptor(0, "", **dict(zip(_TRAITS, traits, strict=True)))
    type = column.logical_type.as_values()
    layout, recasts, row = layout_of(type), _recasts(column, type), Leaf.zeros(1)[0]
    row[Leaf.physical_type], row[Leaf.is_text] = column.physical_type, type.is_text
    row[Leaf.stored_width], row[Leaf.width] = stored_layout(column).width, layout.width
    row[Leaf.max_repetition], row[Leaf.max_definition] = (
        column.max_repetition_level,
        column.max_definition_level,
    )
    row[Leaf.slot_level], row[Leaf.is_staged] = column.slot_definition_level, bool(recasts)
    set_conversion(row, column)
    row[Leaf.chunk_row] = row[Leaf.table_part] = -1
    keeps_levels = column.max_repetition_level + column.max_definition_level > 1
    return LeafKind(row.tobytes(), type, layout, recasts, keeps_levels)


def _recasts(column: ColumnDescriptor, wanted: DataType) -> list[Recast]:
    """To today's calendar, and from the file's type to the one that all files share."""
    steps, own = [step] if (step := from_julian(column)) else [], column.stored_type
    if wanted == own or not needs_widening(own, wanted):
        return steps

    def apply(values: np.ndarray, count: int, target: np.ndarray) -> None:
        widen(layout_of(own).view(values, count), own, wanted, layout_of(wanted).view(target, count))

    return [*steps, Recast(apply, layout_of(wanted).width)]

"""What decoding needs to know of a leaf. Leaves that are stored and read alike share one description."""

from __future__ import annotations

from functools import lru_cache
from operator import attrgetter
from typing import Any, NamedTuple

from parquet_vec.column.casting import needs_cast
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
    """`type` and `layout` are those of the values after their conversion, `recast` and cast."""

    row: bytes
    """Its row of the leaf table, before anything is decoded."""
    type: DataType
    layout: Layout
    recast: Recast | None
    keeps_levels: bool
    cast_from: DataType | None
    """The file's own type, if its values must be cast."""


def kind_of(column: ColumnDescriptor) -> LeafKind:
    """The kind of a leaf."""
    return _kind(_traits_of(column))


@lru_cache(maxsize=256)
def _kind(traits: tuple[Any, ...]) -> LeafKind:
    column = ColumnDescriptor(0, "", **dict(zip(_TRAITS, traits, strict=True)))
    type = column.logical_type.as_values()
    layout, row = layout_of(type), Leaf.zeros(1)[0]
    recast = from_julian(column)
    cast_from = column.stored_type if needs_cast(column.stored_type, type) else None
    # The text that a cast makes lasts only as long as its task.
    row[Leaf.copies_text] = bool(cast_from) and layout.is_views
    row[Leaf.physical_type], row[Leaf.is_text] = column.physical_type, type.is_text
    row[Leaf.stored_width], row[Leaf.width] = stored_layout(column).width, layout.width
    row[Leaf.max_repetition] = column.max_repetition_level
    row[Leaf.max_definition] = column.max_definition_level
    row[Leaf.slot_level], row[Leaf.is_staged] = column.slot_definition_level, bool(recast or cast_from)
    set_conversion(row, column)
    row[Leaf.chunk_row] = row[Leaf.table_part] = -1
    keeps_levels = column.max_repetition_level + column.max_definition_level > 1
    return LeafKind(row.tobytes(), type, layout, recast, keeps_levels, cast_from)

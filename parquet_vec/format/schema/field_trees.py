"""Functions that walk or rebuild the tree of a nested field."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from parquet_vec.format.schema.types import TO_UNSHRED, ColumnDescriptor, DataType, Field


def flat_fields(field: Field) -> list[Field]:
    """Return the leaf fields of a field's tree, whether or not a file stores them."""
    children = field.type.children[:2] if field.type.extension is TO_UNSHRED else field.type.children
    return [leaf for child in children for leaf in flat_fields(child)] or [field]


def stored_leaves(field: Field) -> list[tuple[int, ColumnDescriptor]]:
    """Return the leaves that the file stores, each with its position among all the field's leaves."""
    if field.column:  # this may be a leaf of nulls that other files store as a nested field
        return [(0, field.column)]
    found = []
    start = 0
    for child in field.type.children:
        found += [(start + position, column) for position, column in stored_leaves(child)]
        start += len(flat_fields(child))
    return found


def map_flat(field: Field, change: Callable[[Field], Field]) -> Field:
    """Return the field with `change` applied to each of its leaf fields."""
    if not field.type.children:
        return change(field)
    return field.with_children(tuple(map_flat(child, change) for child in field.type.children))


def branch(field: Field, position: int) -> Field:
    """Return the field cut down to the one leaf at a position.

    The lists around that leaf stay, and each struct is replaced by its one remaining field.
    """
    if field.column or not field.type.children:
        return field
    for child in field.type.children:
        if position < len(flat_fields(child)):
            break
        position -= len(flat_fields(child))
    child = branch(child, position)
    if field.type.kind == "struct":
        return replace(child, name=field.name, nullable=field.nullable or child.nullable)
    return field.with_type(DataType("list", children=(child,)))


def absent(field: Field) -> Field:
    """Return the field as it is for a file that does not store it, with no column in any leaf."""
    children = tuple(map(absent, field.type.children))
    return replace(field, type=field.type._replace(children=children), column=None)

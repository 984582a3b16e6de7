"""Walks over the tree of a nested field."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from parquet_vec.format.schema.types import TO_UNSHRED, ColumnDescriptor, DataType, Field


def flat_fields(field: Field) -> list[Field]:
    """The fields at the ends of a field's tree, whether or not a file stores them."""
    children = field.type.children[:2] if field.type.extension is TO_UNSHRED else field.type.children
    return [leaf for child in children for leaf in flat_fields(child)] or [field]


def stored_leaves(field: Field) -> list[tuple[int, ColumnDescriptor]]:
    """The leaves that a file stores, each with its position among all the field's leaves."""
    if field.column:  # also a null leaf that other files store as a nested field
        return [(0, field.column)]
    found, start = [], 0
    for child in field.type.children:
        found += [(start + position, column) for position, column in stored_leaves(child)]
        start += len(flat_fields(child))
    return found


def map_flat(field: Field, change: Callable[[Field], Field]) -> Field:
    """The field with `change` applied to each field at the ends of its tree."""
    if not field.type.children:
        return change(field)
    return field.with_children(tuple(map_flat(child, change) for child in field.type.children))


def branch(field: Field, position: int) -> Field:
    """The field cut down to the leaf at a position. Lists around it stay; structs give way to their field."""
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
    """A field as a file that does not store it has it: no leaf has a column."""
    children = tuple(map(absent, field.type.children))
    return replace(field, type=field.type._replace(children=children), column=None)

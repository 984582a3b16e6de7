"""Takes nested columns apart, for the commands that give each part a line of its own."""

from __future__ import annotations

from typing import Any

from parquet_vec.format.schema.types import DataType, Field


def field_parts(type: DataType) -> list[tuple[str, Field]]:
    """Return the name and field of each part: a struct's fields, a list's item, or a map's key and value.

    Writers name the parts of lists and maps in many ways, so those get fixed names. A variant or a geometry
    is one value, and has no parts.
    """
    if type.extension:
        return []
    if type.kind == "list":
        return [("item", type.children[0])]
    if type.kind == "map":
        return list(zip(("key", "value"), type.children[0].type.children, strict=False))
    return [(field.name, field) for field in type.children]


def vector_parts(vector: Any) -> list[Any]:
    """Return the vector of each of the parts that `field_parts` gives for a vector's type."""
    type = vector.type
    if type.extension or not type.is_nested:
        return []
    if type.kind == "list":
        return [vector.items]
    return vector.items.fields if type.kind == "map" else vector.fields


def type_without_parts(type: DataType) -> str:
    """Return the name of a type, leaving out the parts that have their own lines."""
    if not field_parts(type):
        return str(type)
    return type.kind if type.length is None else f"{type.kind}[{type.length}]"

"""Resolves a dotted name that leads into a VARIANT column.

The result is itself a variant, made of only the leaves that can hold the values at that path.
"""

from __future__ import annotations

from dataclasses import replace

from parquet_vec.format.schema.types import BINARY, Field

_STORED = "metadata", "value", "typed_value"


def _child(group: Field | None, name: str) -> Field | None:
    children = group.type.children if group and group.type.kind == "struct" else ()
    return next((child for child in children if child.name == name), None)


def variant_at(variant: Field, keys: tuple[str, ...]) -> Field | None:
    """Return the field for the values at a path of keys in a variant.

    Return None if the path starts with one of the variant's stored fields, or has an index in brackets.
    """
    metadata = _child(variant, "metadata")
    if keys[0] in _STORED or any("[" in key for key in keys) or not all(keys) or not metadata:
        return None
    group = variant
    # The format says that an object's shredded field is nowhere else, so the groups above are not read.
    while keys and (inner := _child(_child(group, "typed_value"), keys[0])):
        group = inner
        keys = keys[1:]
    encoded = _child(group, "value") or Field("value", BINARY)
    typed = _child(group, "typed_value")
    if not (typed or _child(group, "value")) or encoded.type.kind != "binary":
        return None
    column = metadata.column and replace(metadata.column, variant_path=keys)  # a user's schema has none
    children = replace(metadata, column=column), replace(encoded, nullable=True)
    return variant.with_children((*children, typed) if typed and not keys else children)


def path_of(field: Field) -> tuple[str, ...] | None:
    """Return the keys left to follow in the encoded values of a field from `variant_at`, or else None."""
    leaf = field.type.children[0].column if field.type.is_variant else None
    return leaf.variant_path if leaf else None

"""A dotted name that leads into a VARIANT is a variant too, made of only the leaves that hold that path."""

from __future__ import annotations

from dataclasses import replace

from parquet_vec.format.schema.types import BINARY, Field

_STORED = "metadata", "value", "typed_value"


def _child(group: Field | None, name: str) -> Field | None:
    children = group.type.children if group and group.type.kind == "struct" else ()
    return next((child for child in children if child.name == name), None)


def variant_at(variant: Field, keys: tuple[str, ...]) -> Field | None:
    """The field of the values at a path of keys. None if the path names a stored field, or has an index."""
    metadata = _child(variant, "metadata")
    if keys[0] in _STORED or any("[" in key for key in keys) or not all(keys) or not metadata:
        return None
    group = variant
    # The format says that an object's shredded field is nowhere else, so the groups above are not read.
    while keys and (inner := _child(_child(group, "typed_value"), keys[0])):
        group, keys = inner, keys[1:]
    encoded, typed = _child(group, "value") or Field("value", BINARY), _child(group, "typed_value")
    if not (typed or _child(group, "value")) or encoded.type.kind != "binary":
        return None
    column = metadata.column and replace(metadata.column, variant_path=keys)  # a user's schema has none
    children = replace(metadata, column=column), replace(encoded, nullable=True)
    return variant.with_children((*children, typed) if typed and not keys else children)


def path_of(field: Field) -> tuple[str, ...] | None:
    """For a field from `variant_at`, the keys to follow in its encoded values; for any other, None."""
    leaf = field.type.children[0].column if field.type.is_variant else None
    return leaf.variant_path if leaf else None

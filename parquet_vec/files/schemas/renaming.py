"""Gives a file's fields the names of the fields that they stand for, when they are not matched by name."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from parquet_vec.errors import ParquetError
from parquet_vec.format.schema.schema import Schema
from parquet_vec.format.schema.types import Field


class Rename(NamedTuple):
    """The name that a stored field takes, and the renames of the fields inside it."""

    name: str
    inside: Renames


Renames: TypeAlias = dict[Hashable, Rename]
"""The renames of a struct's fields by their stored id, name or `in_any_case`, or of a list's or a map's
parts by their positions."""


def in_any_case(name: str) -> Hashable:
    """Return the key of `Renames` that matches a stored name in any case, if no other key matches it."""
    return (name.casefold(),)


def renames_for(wanted: Iterable[Field], keys_of: Callable[[Field], Iterable[Hashable]]) -> Renames:
    """Return the renames that lead to some fields, given the keys under which files may store each."""
    return {key: _rename(field, keys_of) for field in wanted for key in keys_of(field)}


def id_or_name(field: Field) -> list[Hashable]:
    """Return the key of a field that is matched by its id, or by its name if it has no id."""
    return [field.name if field.field_id is None else field.field_id]


def _rename(field: Field, keys_of: Callable[[Field], Iterable[Hashable]]) -> Rename:
    type = field.type
    if type.is_variant:  # Each file decides which parts a variant has, and their names are fixed.
        return Rename(field.name, {})
    if type.kind == "struct":
        return Rename(field.name, renames_for(type.children, keys_of))
    parts = type.children[0].type.children if type.kind == "map" else type.children
    return Rename(field.name, {position: _rename(part, keys_of) for position, part in enumerate(parts)})


def has_no_ids(stored: Schema, file: str) -> bool:
    """Return whether a file has columns, and none of them has a field id."""
    return len(stored) > 0 and all(field.field_id is None for field in _fields(stored, file))


def renamed_schema(stored: Schema, renames: Renames, file: str) -> Schema:
    """Return a file's schema with new names. A field that has no rename gets a name that nothing asks for."""
    return Schema(_renamed(_fields(stored, file), renames), stored.metadata)


def _fields(stored: Schema, file: str) -> list[Field]:
    try:
        return list(stored)
    except ParquetError as error:
        raise error.at(file) from None


def _renamed(stored: Iterable[Field], renames: Renames) -> tuple[Field, ...]:
    fields = []
    for field in stored:
        keys = (field.field_id, field.name, in_any_case(field.name))
        rename = next(filter(None, map(renames.get, keys)), None)
        fields.append(_applied(field, rename or Rename(f"\0{field.name}", {})))
    return tuple(fields)


def _applied(field: Field, rename: Rename) -> Field:
    """Return a stored field with its new name, and with the fields inside it renamed likewise."""
    children = field.type.children
    if rename.inside and field.type.kind == "struct":
        field = field.with_children(_renamed(children, rename.inside))
    elif rename.inside and field.type.kind == "map":
        entry = children[0]
        field = field.with_children((entry.with_children(_parts(entry.type.children, rename.inside)),))
    elif rename.inside and field.type.kind == "list":
        field = field.with_children(_parts(children, rename.inside))
    return replace(field, name=rename.name)


def _parts(parts: Iterable[Field], renames: Renames) -> tuple[Field, ...]:
    """Return a list's or a map's parts, renamed. One has no rename if the wanted field is of another kind."""
    return tuple(
        _applied(part, renames[position]) if position in renames else part
        for position, part in enumerate(parts)
    )

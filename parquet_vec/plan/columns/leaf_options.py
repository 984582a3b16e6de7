"""Applies the options `int96_unit`, `binary_columns` and `read_dictionary` to the leaves of a column."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from parquet_vec.errors import printable
from parquet_vec.filters.domains import domain_of
from parquet_vec.filters.literals import exact_value
from parquet_vec.format.enums import PhysicalType
from parquet_vec.format.schema import types
from parquet_vec.format.schema.field_trees import flat_fields, map_flat
from parquet_vec.format.schema.schema import Path
from parquet_vec.format.schema.types import DataType, Field
from parquet_vec.options import ReadOptions
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.layout import from_bytes, layout_of


class _LeafPath(NamedTuple):
    path: Path
    """The path of the leaf or, if it `is_repeated`, of the outermost list or map that holds it."""
    dotted: str
    """The leaf's whole path in its file, with the levels of lists and maps."""
    is_repeated: bool

    @property
    def is_whole(self) -> bool:
        """Whether `path` names the leaf itself, as it does for an old list that is just a repeated leaf."""
        return not self.is_repeated or self.dotted == ".".join(self.path)


class LeafOptions:
    """The options that change the types of single leaves.

    `int96_units` has the units that the values of INT96 leaves have called for, by the leaf's path.

    `find_path` gives the path of the column or struct field that a name stands for. An option's other
    names lead into lists or maps, and are compared with the leaves' dotted paths in their files.
    """

    def __init__(
        self, options: ReadOptions, int96_units: Mapping[str, str], find_path: Callable[[str], Path | None]
    ) -> None:
        self._int96_unit = options.int96_unit
        self._int96_units = int96_units
        self._binary = {find_path(name) or name for name in options.binary_columns or ()}
        self._vocabularies: Mapping[str, Any] = options.read_dictionary or {}
        self._dictionaries = {find_path(name) or name: name for name in self._vocabularies}

    def with_int96_units(self, field: Field) -> Field:
        """Return a file's field with the units that its INT96 leaves are read in."""
        return map_flat(field, self._with_int96_unit)

    def _with_int96_unit(self, field: Field) -> Field:
        column = field.column
        if not column or column.physical_type is not PhysicalType.INT96:
            return field
        if column.stored_type.kind != "timestamp":
            return field
        chosen = self._int96_unit
        unit = chosen or self._int96_units.get(column.path, "us")
        column = replace(
            column, stored_type=column.stored_type._replace(unit=unit), may_drop_digits=bool(chosen)
        )
        return replace(field, column=column).with_type(field.type._replace(unit=unit))

    def applied_to(self, field: Field, path: Path) -> Field:
        """Return the field at a path, with the leaves that are to be bytes or dictionaries."""
        leaves = _leaf_paths(field, path)
        if path in self._dictionaries and not any(leaf.path == path and leaf.is_whole for leaf in leaves):
            raise TypeError(
                printable(f'read_dictionary takes flat columns, and "{field.name}" is {field.type}')
            )
        leaf_paths = _leaf_paths(field, path)

        def change(leaf: Field) -> Field:
            type = leaf.type
            leaf_path = next(leaf_paths)
            if type.is_text and self._is_binary(leaf_path):
                type = types.BINARY._replace(dictionary=type.dictionary, ordered=type.ordered)
            if type.kind != "null" and self._dictionary_name(leaf_path) is not None:
                type = type._replace(dictionary=True)
            return leaf.with_type(type)

        return map_flat(field, change)

    def vocabularies(self, field: Field, path: Path) -> dict[int, ColumnVector]:
        """Return the given vocabularies, by position among the leaves of the field at a path."""
        found = {}
        leaves = zip(flat_fields(field), _leaf_paths(field, path), strict=True)
        for position, (leaf, leaf_path) in enumerate(leaves):
            name = self._dictionary_name(leaf_path)
            if name is not None and self._vocabularies[name] is not None and leaf.type.dictionary:
                found[position] = _vocabulary_vector(name, self._vocabularies[name], leaf.type.as_values())
        return found

    def _is_binary(self, leaf_path: _LeafPath) -> bool:
        """Return whether `binary_columns` names a leaf, or a field around it."""
        around = (leaf_path.path[:length] for length in range(1, len(leaf_path.path) + 1))
        return leaf_path.dotted in self._binary or not self._binary.isdisjoint(around)

    def _dictionary_name(self, leaf_path: _LeafPath) -> str | None:
        """Return the name by which `read_dictionary` asks for a leaf, if it does."""
        if leaf_path.path in self._dictionaries and leaf_path.is_whole:
            return self._dictionaries[leaf_path.path]
        return self._dictionaries.get(leaf_path.dotted)


def _leaf_paths(field: Field, path: Path) -> Iterator[_LeafPath]:
    if field.type.kind == "struct" and field.type.children:
        for child in field.type.children:
            yield from _leaf_paths(child, (*path, child.name))
    else:
        for dotted in leaf_paths(field, ".".join(path)):
            yield _LeafPath(path, dotted, field.type.is_nested)


def leaf_paths(field: Field, path: str) -> Iterator[str]:
    """Yield each leaf's path in its file.

    A leaf that no file stores gets the path that writers usually give it.
    """
    if not field.type.children:
        yield field.column.path if field.column else path
    elif field.type.kind == "list":
        yield from leaf_paths(field.type.children[0], f"{path}.list.element")
    elif field.type.kind == "map":
        yield from leaf_paths(field.type.children[0], f"{path}.key_value")
    else:
        for child in field.type.children:
            yield from leaf_paths(child, f"{path}.{child.name}")


def _vocabulary_vector(column: str, values: Sequence[Any], type: DataType) -> ColumnVector:
    """Return a user's vocabulary as a vector. Each value must be exactly of the type, and be there once."""
    try:
        entries = [_stored_bytes(value, type) for value in values]
        if len(set(entries)) < len(entries):
            raise ValueError("a value is there twice")
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(printable(f'vocabulary of "{column}" ({type}): {error}')) from None
    return from_bytes(entries, type)


def _stored_bytes(value: Any, type: DataType) -> bytes:
    if value is None:
        raise ValueError("None has no code; nulls stay nulls")
    exact = exact_value(value, type)
    stored = domain_of(type).equal_to(exact) if exact == exact else None
    if type.kind == "float" and (stored is not None or exact != exact):
        # A dictionary compares floats by their bits, so NaN and -0.0 are values of their own.
        return np.array(value, f"<f{type.bits // 8}").tobytes()
    if stored is None:
        raise ValueError(f"the type has no value {value!r}")
    if isinstance(stored, bytes):
        return stored.decode().encode() if type.is_text else stored
    return stored.to_bytes(layout_of(type).width, "little", signed=stored < 0)

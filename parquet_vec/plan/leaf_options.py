"""What `int96_unit`, `binary_columns` and `read_dictionary` make of the leaves of a column."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from parquet_vec.errors import printable
from parquet_vec.format import types
from parquet_vec.format.enums import PhysicalType
from parquet_vec.format.field_trees import flat_fields, map_flat
from parquet_vec.format.schema import Schema, dotted_prefixes
from parquet_vec.format.types import Field
from parquet_vec.options import ReadOptions
from parquet_vec.plan.vocabulary import vocabulary_vector
from parquet_vec.vectors.base import ColumnVector


class LeafOptions:
    """`int96_units` has the units, by leaf path, that the values have called for."""

    def __init__(
        self, options: ReadOptions, int96_units: Mapping[str, str], schemas: Sequence[Schema]
    ) -> None:
        self._int96_unit, self._int96_units, self._schemas = options.int96_unit, int96_units, schemas
        self._binary = set(options.binary_columns or ())
        self._longest_binary = max(map(len, self._binary), default=0)
        self._dictionaries: Mapping[str, Any] = options.read_dictionary or {}

    def with_int96_units(self, field: Field) -> Field:
        """A file's field, with the units that its INT96 leaves are read in."""
        return map_flat(field, self._with_int96_unit)

    def _with_int96_unit(self, field: Field) -> Field:
        column, chosen = field.column, self._int96_unit
        if (
            not column
            or column.physical_type is not PhysicalType.INT96
            or column.stored_type.kind != "timestamp"
        ):
            return field
        unit = chosen or self._int96_units.get(column.path, "us")
        column = replace(
            column, stored_type=column.stored_type._replace(unit=unit), may_drop_digits=bool(chosen)
        )
        return replace(field, column=column).with_type(field.type._replace(unit=unit))

    def applied_to(self, field: Field) -> Field:
        """The field, with the leaves that are to be bytes or dictionaries."""
        if field.type.is_nested and field.name in self._dictionaries:
            raise TypeError(
                printable(f'read_dictionary takes flat columns, and "{field.name}" is {field.type}')
            )
        each = self._leaf_names(field)

        def change(leaf: Field) -> Field:
            type, names = leaf.type, next(each)
            if type.is_text and any(map(self._is_binary, names)):
                type = types.BINARY._replace(dictionary=type.dictionary, ordered=type.ordered)
            if type.kind != "null" and not self._dictionaries.keys().isdisjoint(names):
                type = type._replace(dictionary=True)
            return leaf.with_type(type)

        return map_flat(field, change)

    def _is_binary(self, name: str) -> bool:
        """Whether `binary_columns` names this or something around it."""
        start = name[: self._longest_binary + 1]  # a name from a file may be mostly dots
        return name in self._binary or not self._binary.isdisjoint(dotted_prefixes(start))

    def vocabularies(self, field: Field) -> dict[int, ColumnVector]:
        """By position among the field's leaves."""
        leaves = zip(flat_fields(field), self._leaf_names(field), strict=True)
        return {
            position: vocabulary_vector(name, self._dictionaries[name], leaf.type.as_values())
            for position, (leaf, names) in enumerate(leaves)
            for name in names
            if self._dictionaries.get(name) is not None and leaf.type.dictionary
        }

    def _leaf_names(self, column: Field) -> Iterator[set[str]]:
        """What an option may call each leaf of a column. Another column's exact name wins over its path."""
        for path in leaf_paths(column, column.name):
            is_taken = any(schema.position(path) is not None for schema in self._schemas)
            yield {column.name} if is_taken else {column.name, path}


def leaf_paths(field: Field, path: str) -> Iterator[str]:
    """Each leaf's path in its file; or, for one that no file stores, the one that writers usually give it."""
    if not field.type.children:
        yield field.column.path if field.column else path
    elif field.type.kind == "list":
        yield from leaf_paths(field.type.children[0], f"{path}.list.element")
    elif field.type.kind == "map":
        yield from leaf_paths(field.type.children[0], f"{path}.key_value")
    else:
        for child in field.type.children:
            yield from leaf_paths(child, f"{path}.{child.name}")

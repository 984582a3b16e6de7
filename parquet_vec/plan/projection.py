"""From column names and options to the fields of a result, and to where each file stores them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import Any

from parquet_vec.errors import ParquetError, printable
from parquet_vec.format import types
from parquet_vec.format.enums import PhysicalType
from parquet_vec.format.field_trees import flat_fields, map_flat
from parquet_vec.format.footer import Footer
from parquet_vec.format.schema import dotted_prefixes, no_such_column, occurrences
from parquet_vec.format.types import ColumnDescriptor, Field
from parquet_vec.options import ReadOptions
from parquet_vec.plan.vocabulary import vocabulary_vector
from parquet_vec.sources.file_set import FileSet
from parquet_vec.sources.union import conform, unify
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.combine import flat_vectors, map_children, without_dropped_rows

_INT96 = PhysicalType.INT96


class Output:
    """A column of the result."""

    vocabularies: Mapping[int, ColumnVector] = MappingProxyType({})
    """By position among the field's leaves."""
    fixed_labels: dict[int, int] | None = None
    """Likewise, for the leaves that were not saved as categoricals: the labels that stay if unused."""

    def __init__(
        self, field: Field, stored: dict[int, Field], key_values: ColumnVector | None = None
    ) -> None:
        self.field = field
        self.stored = stored
        """For the identity of each schema that has it: the field with that schema's levels and leaves."""
        self.key_values = key_values
        """For a Hive key, each file's value, which stands in where the file lacks the column."""

    def in_file(self, footer: Footer) -> Field | None:
        """The field as a file stores it. Files that store it alike give the same object."""
        return self.stored.get(id(footer.schema))

    def mark_dictionaries(self, vector: ColumnVector, is_stable: bool) -> None:
        """Tell the column's dictionary vectors which unused labels their slices keep."""
        for position, leaf in enumerate(flat_vectors(vector)):
            if leaf.type.dictionary:
                leaf.fixed_labels, leaf.is_stable = (self.fixed_labels or {}).get(position), is_stable

    def without_dropped_labels(self, vector: ColumnVector) -> ColumnVector:
        """Some rows of the column, with no label of the others, unless the label is to stay."""
        if not self.fixed_labels:
            return vector
        self.mark_dictionaries(vector, is_stable=False)
        return _without_unused_labels(vector)

    def leaves(self) -> Iterator[ColumnDescriptor]:
        """The leaves of all the files."""
        distinct = {id(field): field for field in self.stored.values()}
        return (leaf for field in distinct.values() for leaf in field.leaves())


class Projection:
    """Makes `Output`s. `int96_units` has the units, by leaf path, that the values have called for."""

    def __init__(self, file_set: FileSet, options: ReadOptions, int96_units: Mapping[str, str]) -> None:
        self._file_set, self._options, self._int96_units = file_set, options, int96_units
        self._binary = set(options.binary_columns or ())
        self._longest_binary = max(map(len, self._binary), default=0)
        self._dictionaries: Mapping[str, Any] = options.read_dictionary or {}
        self._is_plain = not (options.int96_unit or int96_units or self._binary or self._dictionaries)
        for name in [*self._binary, *self._dictionaries]:
            self._check_name(name)

    def outputs(self) -> list[Output]:
        """The columns asked for, or else all."""
        if self._options.columns is not None:
            return [self.output(name) for name in self._options.columns]
        file_set = self._file_set
        if self._is_plain and len(file_set.schemas) == 1 and not file_set.keys and file_set.promised is None:
            ((key, (file, schema)),) = file_set.schemas.items()
            try:  # there may be thousands, and none needs looking up or changing
                return [Output(field, {key: field}) for field in schema]
            except ParquetError as error:
                raise error.at(file) from None
        return [self.output(name, occurrence) for name, occurrence in occurrences(file_set.names)]

    def output(self, name: str, occurrence: int = 0) -> Output:
        """The column of a name, or a later one of the same name."""
        file_set, found = self._file_set, {}
        for key, (file, schema) in file_set.schemas.items():
            try:
                field = schema.find(name, occurrence)
            except ParquetError as error:
                raise error.at(file) from None
            if field:
                found[key] = file, field if self._is_plain else map_flat(field, self._with_int96_unit)
        if len(found) == len(file_set.schemas) == 1 and file_set.promised is None:
            ((key, (_, saved)),) = found.items()
            field = self._with_options(saved)
            output = Output(field, {key: field})
        else:
            saved = self._united(name, occurrence, found)
            field, own = self._with_options(saved), {key: own for key, (_, own) in found.items()}
            output = Output(field, _conform_all(own, field), self.key_values(name))
        if self._dictionaries:
            output.vocabularies = self._vocabularies(output.field)
            output.fixed_labels = {
                position: len(output.vocabularies.get(position, ()))
                for position, leaf in enumerate(flat_fields(saved))
                if not leaf.type.dictionary
            }
        return output

    def key_values(self, name: str) -> ColumnVector | None:
        """Each file's value of a Hive key, null where the file stores it too; None for any other column."""
        return self._file_set.keys.get(name, (None, None))[1]

    def _united(self, name: str, occurrence: int, found: dict[int, tuple[str, Field]]) -> Field:
        file_set, fields = self._file_set, list(found.values())
        key_field, _ = file_set.keys.get(name, (None, None))
        promised = file_set.promised and file_set.promised.find(name, occurrence)
        if promised and not (self._options.int96_unit and any(_has_int96(field) for _, field in fields)):
            fields.insert(0, ("the dataset that was split", promised))
        if key_field and not fields:
            fields.append((file_set.name, key_field))
        if not fields:
            raise no_such_column(name, self._file_set.names, file_set.name)
        field = unify(fields)
        return replace(field, nullable=True) if len(found) < len(file_set.schemas) else field

    def _with_int96_unit(self, field: Field) -> Field:
        column, chosen = field.column, self._options.int96_unit
        if column is None or column.physical_type is not _INT96 or column.stored_type.kind != "timestamp":
            return field
        unit = chosen or self._int96_units.get(column.path, "us")
        column = replace(
            column, stored_type=column.stored_type._replace(unit=unit), may_drop_digits=bool(chosen)
        )
        return replace(field, column=column).with_type(field.type._replace(unit=unit))

    def _with_options(self, field: Field) -> Field:
        if self._is_plain:
            return field
        if field.type.is_nested and field.name in self._dictionaries:
            raise TypeError(
                printable(f'read_dictionary takes flat columns, and "{field.name}" is {field.type}')
            )

        def change(leaf: Field) -> Field:
            type, names = leaf.type, self._names_of(field, leaf)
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

    def _vocabularies(self, field: Field) -> dict[int, ColumnVector]:
        return {
            position: vocabulary_vector(name, self._dictionaries[name], leaf.type.as_values())
            for position, leaf in enumerate(flat_fields(field))
            for name in self._names_of(field, leaf)
            if self._dictionaries.get(name) is not None and leaf.type.dictionary
        }

    def _check_name(self, name: str) -> None:
        schemas = [schema for _, schema in self._file_set.schemas.values()]
        schemas += filter(None, [self._file_set.promised])
        if any(name in schema for schema in schemas) or name in self._file_set.keys:
            return
        if not any(schema.leaves_at(name) for schema in schemas):
            raise no_such_column(name, self._file_set.names, self._file_set.name)

    def _names_of(self, column: Field, leaf: Field) -> set[str]:
        """What an option may call a leaf of a column. Another column's exact name wins over its path."""
        path = leaf.column and leaf.column.path
        if not path or any(
            schema.position(path) is not None for _, schema in self._file_set.schemas.values()
        ):
            return {column.name}
        return {column.name, path}


def _without_unused_labels(vector: Any) -> ColumnVector:
    if not vector.type.dictionary:
        return map_children(vector, _without_unused_labels)
    used = vector.without_unused_labels()
    if used is not vector:
        used.dictionary = without_dropped_rows(used.dictionary)
        used.dictionary.is_read_only = True
    return used


def _has_int96(field: Field) -> bool:
    return any(leaf.physical_type is _INT96 for leaf in field.leaves())


def _conform_all(stored: dict[int, Field], target: Field) -> dict[int, Field]:
    """Each schema's field in the target's shape, with one object for all that are stored alike."""
    distinct: dict[Any, Field] = {}
    conformed: dict[int, Field] = {}
    for identity, own in {id(own): own for own in stored.values()}.items():
        field = conform(own, target)
        if leaves := tuple(field.leaves()):
            conformed[identity] = distinct.setdefault((field, leaves, _levels(field)), field)
    return {key: conformed[id(own)] for key, own in stored.items() if id(own) in conformed}


def _levels(field: Field) -> tuple[Any, ...]:
    return field.definition_level, *map(_levels, field.type.children)

"""Defines `LakeTable`, the one form in which a table of either format is read."""

from __future__ import annotations

import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from parquet_vec.errors import ParquetError
from parquet_vec.files.lakehouse.deleted_rows import DeletedRows
from parquet_vec.files.schemas.renaming import Renames, has_no_ids, renamed_schema
from parquet_vec.filters.literals import exact_value
from parquet_vec.format.schema.schema import Path, Schema
from parquet_vec.format.schema.types import DataType, Field
from parquet_vec.storage.source import Source
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.convert.exact_values import encode_steps, vector_of


class TableColumns(NamedTuple):
    """A table's columns, and the rules that find them in its files."""

    schema: Schema
    by_id: Renames | None
    """The rule for files that have field ids, or None if the table pays no heed to those."""
    by_name: Renames | None
    """The rule for all other files, or None if the table allows no others."""
    selected: Schema | None = None
    """The columns that a read gives by default, if not all. A struct here may lack some of its fields."""

    def with_selected_fields(self) -> Schema:
        """Return all the table's columns, with only the selected fields in each struct that is selected."""
        if self.selected is None:
            return self.schema
        return Schema(self.selected.field_at((field.name,)) or field for field in self.schema)

    def with_all_fields(self, schema: Schema) -> Schema:
        """Return a read's schema, with the columns and the structs' fields that only the table has."""
        fields = [_with_fields_of(field, self.schema.field_at((field.name,))) for field in schema]
        fields += [field for field in self.schema if field.name not in schema]
        return Schema(fields, schema.metadata)

    def in_file(self, stored: Schema, file: str) -> Schema:
        """Return a file's schema with the table's names. The columns that the table lacks are hidden."""
        renames = self.by_name if self.by_id is None or has_no_ids(stored, file) else self.by_id
        if renames is None:
            raise ParquetError("the columns have no field ids, and the table maps no names to ids", file)
        return renamed_schema(stored, renames, file)


def _with_fields_of(field: Field, whole: Field | None) -> Field:
    """Return a field with the struct fields that only `whole` has added to it, at any depth."""
    if whole is None or field.type.kind != "struct" or whole.type.kind != "struct":
        return field
    children = {child.name: child for child in whole.type.children}
    children |= {
        child.name: _with_fields_of(child, children.get(child.name)) for child in field.type.children
    }
    return field.with_children(tuple(children.values()))


class TableFile(NamedTuple):
    """A data file of a table. Its values are in the form that `comparable` gives."""

    source: Source
    partition_values: Mapping[str, Any]
    """The value that all the rows have, for each column that the file is partitioned by."""
    deleted: DeletedRows | None


class Bounds(NamedTuple):
    """What a table's log tells of one column in one file. The bounds leave NaN out, and None is unknown."""

    low: Any = None
    high: Any = None
    has_no_nulls: bool = False
    has_only_nulls: bool = False


class LogStatistics(Protocol):
    """The statistics in a table's log. A column's are converted only when a filter tests that column."""

    def bounds(self, path: Path, field: Field) -> Sequence[Bounds]:
        """Return the bounds of a flat column or struct's field, for each of the table's files."""


@dataclass(frozen=True, eq=False)
class LakeTable:
    """One version of a table: its columns, and its files in the order in which they are read."""

    name: str
    columns: TableColumns
    files: list[TableFile]
    statistics: LogStatistics | None
    """None if the log may describe other columns than those that are read, and so rules no file out."""
    defaults: Mapping[str, Any]
    """For each column that has a default or partition values, its value in a file that has no other."""
    filters: Any = None
    """A pyarrow expression that every read's rows must match."""

    def constant_columns(self, files: Sequence[TableFile]) -> dict[str, tuple[Field, ColumnVector]]:
        """Return each column that takes its values from the log, with its value for each of some files."""
        partitions = [file.partition_values for file in files]
        columns = {}
        for name, default in self.defaults.items():
            field = self.columns.schema.field(name)
            values = [of_file.get(name, default) for of_file in partitions]
            encoded = [_encoded(value, field.type) for value in values]
            columns[name] = field, vector_of(encoded, field.type)
        return columns


def comparable(value: Any, type: DataType) -> Any:
    """Return a Python value as filters compare it: as bytes, a float, or a count of the type's steps.

    An integer is such a count already for a date or a time, which may lie beyond Python's own years.
    """
    if value is None or (isinstance(value, int) and type.kind in ("date", "time", "timestamp")):
        return value
    return exact_value(value, type)


def _encoded(value: Any, type: DataType) -> bytes | None:
    if value is None or isinstance(value, bytes):
        return value
    if type.kind == "float":
        return struct.pack("<f" if type.bits == 32 else "<d", value)
    return encode_steps(value, type)

"""From column names and options to the fields of a result, and to where each file stores them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

from parquet_vec.errors import ParquetError
from parquet_vec.files.file_set import FileSet
from parquet_vec.files.schemas.conforming import conform_all
from parquet_vec.files.schemas.union import unify
from parquet_vec.filters.conditions import Column
from parquet_vec.format.enums import PhysicalType
from parquet_vec.format.schema.field_trees import flat_fields
from parquet_vec.format.schema.schema import Path, Schema, no_such_column, occurrences, path_among
from parquet_vec.format.schema.types import DataType, Field
from parquet_vec.format.writers.spark_hints import with_zoned_int96
from parquet_vec.options import ReadOptions
from parquet_vec.plan.columns.declared_schema import (
    as_declared,
    case_errors,
    constrains_rows,
    is_overridden,
    retyped,
)
from parquet_vec.plan.columns.leaf_options import LeafOptions, leaf_paths
from parquet_vec.plan.columns.result_column import (
    ResultColumn,
    StoredFields,
    UnitedResultColumn,
    dictionary_leaves,
    find_plain_leaves,
    stored_columns,
)
from parquet_vec.system.lazy import cached_property
from parquet_vec.vectors.base import ColumnVector

__all__ = ["Projection", "ResultColumn", "stored_columns"]
_INT96 = PhysicalType.INT96
_MOST_COLUMNS_WITHOUT_INDEX = 32  # for so few, indexing every name of wide files would cost more


class Projection:
    """Makes `ResultColumn`s. `int96_units` has the units, by leaf path, that the values have called for."""

    _whole: Schema | None = None
    _overrides: dict[Path, DataType] | None = None
    """The `schema` option is one of these two."""
    _leaf_options: LeafOptions | None = None

    def __init__(self, file_set: FileSet, options: ReadOptions, int96_units: Mapping[str, str]) -> None:
        if file_set.partition_types and not isinstance(options.schema, Schema):
            options = options._replace(schema={**file_set.partition_types, **(options.schema or {})})
        self.file_set, self._options = file_set, options
        self._has_one_schema = (
            len(file_set.schemas) == 1 and file_set.fixed_types is None and options.schema is None
        )
        if options.schema is not None or options.match_by != "name":
            self.file_set = as_declared(file_set, options)
            if isinstance(options.schema, Schema):
                self._whole = options.schema
                self._case_errors = case_errors(self.file_set, options.schema)
            else:
                self._overrides = {self._path_to(name): type for name, type in options.schema.items()}
                for name in options.schema:
                    self._check_name(name)
        if options.binary_columns or options.read_dictionary or options.int96_unit or int96_units:
            self._leaf_options = LeafOptions(options, int96_units, self._find_path)
            for name in [*(options.binary_columns or ()), *(options.read_dictionary or ())]:
                self._check_name(name)

    @property
    def names(self) -> list[str]:
        """The names of all columns."""
        return self.file_set.names if self._whole is None else self._whole.names

    @property
    def _schemas(self) -> list[Schema]:
        if self._whole is not None:
            return [self._whole]
        return [schema for _, schema in self.file_set.schemas.values()] + [
            *filter(None, [self.file_set.fixed_types])
        ]

    def result_columns(self) -> list[ResultColumn]:
        """The columns asked for, or else all."""
        if self._options.columns is not None:
            return [self.result_column(name) for name in self._options.columns]
        file_set = self.file_set
        if self._has_one_schema and not self._leaf_options:
            ((schema_id, (file, schema)),) = file_set.schemas.items()
            try:  # there may be thousands, and none needs looking up or changing
                result_columns = [ResultColumn(field, {schema_id: field}) for field in schema]
            except ParquetError as error:
                raise error.at(file) from None
            for name, (field, values) in file_set.partition_columns.items():
                result_columns += [ResultColumn(field, {}, values)] if schema.position(name) is None else []
            return result_columns
        return [self.result_column(name, occurrence) for name, occurrence in occurrences(self.names)]

    def _find_path(self, name: str) -> Path | None:
        """Return the path that a name in an option stands for. It is the same in every file."""
        if "." not in name or name in self.file_set.partition_columns:
            return (name,)
        if self._whole is None and name in self._places:
            return (name,)
        return path_among(self._schemas, name)

    def _path_to(self, column: Column) -> Path:
        if isinstance(column, str):
            return self._find_path(column) or (column,)
        return self._path_to(column[0]) + column[1:]

    def _path_in_files(self, path: Path) -> Path:
        """A whole schema may list a struct's field under its dotted name, in place of the struct."""
        if self._whole is not None and "." in path[0]:
            stored = path_among((schema for _, schema in self.file_set.schemas.values()), path[0])
            if stored and stored[0] not in self._whole:
                return stored + path[1:]
        return path

    def result_column(self, column: Column, occurrence: int = 0) -> ResultColumn:
        """Return the result column for a column or a struct's field, or for a later column of the same
        name."""
        path = self._path_to(column)
        stored_path = self._path_in_files(path)
        leaf_options, found = self._leaf_options, {}
        for schema_id, (file, schema) in self._schemas_that_may_have(stored_path[0]):
            try:
                field = schema.field_at(stored_path, occurrence)
            except ParquetError as error:
                raise error.at(file) from None
            if field:
                found[schema_id] = file, leaf_options.with_int96_units(field) if leaf_options else field
        if found and self._has_one_schema:
            ((schema_id, (_, saved)),) = found.items()
            field = leaf_options.applied_to(saved, path) if leaf_options else saved
            result_column = ResultColumn(field, {schema_id: field})
        else:
            with_rows = {
                schema_id: own
                for schema_id, own in found.items()
                if schema_id not in self.file_set.without_rows
            }
            if self._whole is None:
                saved = self._united(path, occurrence, with_rows, found)
            else:
                saved = self._declared(path, occurrence, self._whole)
            field = leaf_options.applied_to(saved, path) if leaf_options else saved
            if field.type.is_nested and self._options.schema is None:
                result_column = UnitedResultColumn(field, with_rows)
            else:
                result_column = ResultColumn(
                    field, conform_all(with_rows, field), self._partition_at(path)[1]
                )
            if self._whole is not None or (self._overrides and is_overridden(path, self._overrides)):
                _declare(result_column)
        if leaf_options and self._options.read_dictionary:
            result_column.vocabularies = leaf_options.vocabularies(result_column.field, path)
            result_column.trimmed_leaves = dictionary_leaves(result_column.field) - dictionary_leaves(saved)
        if not isinstance(result_column, UnitedResultColumn):
            result_column.plain_leaves = find_plain_leaves(result_column, found)
        return result_column

    def _schemas_that_may_have(self, name: str) -> Iterable[tuple[int, tuple[str, Schema]]]:
        """Return the schemas to ask for a column. Asking all is quadratic where each file adds a column."""
        schemas = self.file_set.schemas
        columns = self._options.columns
        if len(schemas) == 1 or (columns is not None and len(columns) <= _MOST_COLUMNS_WITHOUT_INDEX):
            return schemas.items()
        return [(schema_id, schemas[schema_id]) for schema_id in self._places.get(name, ())]

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        """For each top-level name, the identity of each schema that has it."""
        places = defaultdict(list)
        for schema_id, (_, schema) in self.file_set.schemas.items():
            for name in set(schema.names):
                places[name].append(schema_id)
        return places

    def partition_values(self, column: Column) -> ColumnVector | None:
        """Return each file's value of a partition column, null where the file stores it; None for another
        column."""
        return self._partition_at(self._path_to(column))[1]

    def _partition_at(self, path: Path) -> tuple[Field, ColumnVector] | tuple[None, None]:
        """Return a partition column's field and each file's value of it, or two Nones for any other
        column."""
        return self.file_set.partition_columns.get(path[0], (None, None)) if len(path) == 1 else (None, None)

    def _declared(self, path: Path, occurrence: int, whole: Schema) -> Field:
        """A partition column may be asked for by name, though the schema leaves it out."""
        if error := self._case_errors.get(path[0]):
            raise error
        if field := whole.field_at(path, occurrence) or self._partition_at(path)[0]:
            return field
        raise no_such_column(".".join(path), whole.names, "the schema")

    def _united(self, path: Path, occurrence: int, with_rows: StoredFields, found: StoredFields) -> Field:
        try:
            return self._united_by_values(path, occurrence, with_rows, found)
        except ParquetError:  # a Spark table may have INT96 in some files, and zoned timestamps in others
            schemas = self.file_set.schemas
            zoned = {
                schema_id: (file, with_zoned_int96(field, schemas[schema_id][1].metadata))
                for schema_id, (file, field) in with_rows.items()
            }
            if all(
                _zones(zoned[schema_id][1]) == _zones(field) for schema_id, (_, field) in with_rows.items()
            ):
                raise
        return self._united_by_values(path, occurrence, zoned, found)

    def _united_by_values(
        self, path: Path, occurrence: int, with_rows: StoredFields, found: StoredFields
    ) -> Field:
        try:
            return self._unified(path, occurrence, with_rows, found)
        except ParquetError:  # pandas makes floats of any column that has only nulls
            with_values = self.file_set.with_values(
                {schema_id: field for schema_id, (_, field) in with_rows.items()}
            )
            if len(with_values) == len(with_rows):
                raise
        return self._unified(
            path, occurrence, {schema_id: with_rows[schema_id] for schema_id in with_values}, found
        )

    def _unified(self, path: Path, occurrence: int, having_a_say: StoredFields, found: StoredFields) -> Field:
        file_set, fields = self.file_set, list(having_a_say.values())
        fixed_types = file_set.fixed_types and file_set.fixed_types.field_at(path, occurrence)
        if fixed_types and not any(_has_int96(field) for _, field in fields):
            is_nullable = fixed_types.nullable or any(field.nullable for _, field in fields)
            fields = [(file_set.name, replace(fixed_types, nullable=is_nullable))]
        elif fixed_types and (not self._options.int96_unit or _zones(fixed_types) != _zones(fields[0][1])):
            # The values may yet call for nanoseconds, and other files may have given the column a zone.
            fields.insert(0, ("the dataset's schema", fixed_types))
        is_in_all = fields and len(having_a_say) + len(file_set.without_rows) == len(file_set.schemas)
        fields = fields or [(file_set.name, self._stand_in(path, found))]
        if overrides := self._overrides:
            fields = [(file, retyped(field, path, overrides)) for file, field in fields]
        field = fields[0][1] if len(fields) == 1 else unify(fields)
        return field if is_in_all or field.nullable else replace(field, nullable=True)

    def _stand_in(self, path: Path, found: StoredFields) -> Field:
        """For a column that no file with rows has: a partition column, or the field of any other file."""
        if field := self._partition_at(path)[0]:
            return field
        if found:
            return next(iter(found.values()))[1]
        name = ".".join(path)
        elsewhere = self.file_set.find_elsewhere(name) or Schema([])
        if not (field := elsewhere.find(name) if len(path) == 1 else elsewhere.field_at(path)):
            raise no_such_column(name, self.names, self.file_set.name)
        return self._leaf_options.with_int96_units(field) if self._leaf_options else field

    def _check_name(self, name: str) -> None:
        schemas = self._schemas
        if any(name in schema for schema in schemas) or name in self.file_set.partition_columns:
            return
        if self._whole is not None:
            is_known = any(name in leaf_paths(field, field.name) for field in self._whole)
        else:
            is_known = any(schema.leaves_at(name) for schema in schemas) or bool(
                self.file_set.find_elsewhere(name)
            )
        if not is_known:
            raise no_such_column(name, self.names, self.file_set.name)


def _declare(result_column: ResultColumn) -> None:
    """Finish a column whose type is the user's."""
    result_column.is_checked = constrains_rows(result_column.field)
    if result_column.stored and not result_column.field.type.is_nested:
        result_column.field = replace(
            result_column.field, column=next(iter(result_column.stored.values())).column
        )


def _zones(field: Field) -> set[str | None]:
    return {leaf.type.tz for leaf in flat_fields(field) if leaf.type.kind == "timestamp"}


def _has_int96(field: Field) -> bool:
    return any(leaf.physical_type is _INT96 for leaf in field.leaves())

"""Turns column names and options into the result's columns.

`Projection.result_column` finds the column in each schema, chooses the result's type, applies the options for
single leaves, and fits each file's field to the result's. The type is chosen in one of three ways:

If all the files have one schema, and no option declares another, the type is the stored one.

If the `schema` option is a whole schema, the type is the declared one.

Otherwise the files' types are united, after a `schema` option that is a dict has overridden any.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from types import MappingProxyType
from typing import TYPE_CHECKING

from parquet_vec.errors import ParquetError
from parquet_vec.files.file_set import FileSet
from parquet_vec.filters.conditions import Column
from parquet_vec.format.enums import PhysicalType
from parquet_vec.format.schema.field_trees import flat_fields
from parquet_vec.format.schema.schema import Path, Schema, no_such_column, occurrences, path_among
from parquet_vec.format.schema.types import DataType, Field
from parquet_vec.format.writers.spark_hints import with_zoned_int96
from parquet_vec.options import ReadOptions
from parquet_vec.plan.columns.result_column import (
    ResultColumn,
    StoredFields,
    UnitedResultColumn,
    dictionary_leaves,
    find_plain_leaves,
)
from parquet_vec.system.lazy import cached_property
from parquet_vec.vectors.base import ColumnVector

if TYPE_CHECKING:
    from parquet_vec.plan.columns.leaf_options import LeafOptions

_INT96 = PhysicalType.INT96
_MOST_COLUMNS_WITHOUT_INDEX = 32  # for so few, indexing every name of wide files would cost more


class Projection:
    """Makes the `ResultColumn`s of some files, as the options ask for them.

    `int96_units` has the units that the values of INT96 leaves have called for, by the leaf's path.
    """

    _whole: Schema | None = None
    """The `schema` option, if it is a whole schema."""
    _overrides: dict[Path, DataType] | None = None
    """The `schema` option, if it is a dict that gives the types of some columns."""
    _leaf_options: LeafOptions | None = None
    _origins: Mapping[str, ResultColumn] = MappingProxyType({})
    """The columns that `file_column` and `row_column` add, by name."""

    def __init__(self, file_set: FileSet, options: ReadOptions, int96_units: Mapping[str, str]) -> None:
        if file_set.partition_types and not isinstance(options.schema, Schema):
            options = options._replace(schema={**file_set.partition_types, **(options.schema or {})})
        self.file_set = file_set
        self._options = options
        self._has_one_schema = (
            len(file_set.schemas) == 1 and file_set.fixed_types is None and options.schema is None
        )
        if options.schema is not None or options.match_by != "name":
            from parquet_vec.plan.columns.declared_schema import as_declared, case_errors

            self.file_set = as_declared(file_set, options)
            if isinstance(options.schema, Schema):
                self._whole = options.schema
                self._case_errors = case_errors(self.file_set, options.schema)
            else:
                self._overrides = {self._path_to(name): type for name, type in options.schema.items()}
                for name in options.schema:
                    self._check_name(name)
        if options.binary_columns or options.read_dictionary or options.int96_unit or int96_units:
            from parquet_vec.plan.columns.leaf_options import LeafOptions

            self._leaf_options = LeafOptions(options, int96_units, self._find_path)
            for name in [*(options.binary_columns or ()), *(options.read_dictionary or ())]:
                self._check_name(name)
        if options.file_column is not None or options.row_column is not None:
            from parquet_vec.plan.columns.origin_columns import origin_columns

            self._origins = origin_columns(self.file_set, options, self.names)

    @property
    def names(self) -> list[str]:
        """The names of all columns."""
        names = self.file_set.names if self._whole is None else self._whole.names
        return [*names, *self._origins] if self._origins else names

    @property
    def _schemas(self) -> list[Schema]:
        """The schemas in which the names in options are looked up."""
        if self._whole is not None:
            return [self._whole]
        schemas = [schema for _, schema in self.file_set.schemas.values()]
        if self.file_set.fixed_types:
            schemas.append(self.file_set.fixed_types)
        return schemas

    def result_columns(self) -> list[ResultColumn]:
        """Return the columns that the `columns` option asks for, or else all of them.

        The columns of `file_column` and `row_column` come last, unless `columns` gives them a place.
        """
        names = self._options.columns
        if names is not None:
            unplaced = [column for name, column in self._origins.items() if name not in names]
            return [*map(self.result_column, names), *unplaced]
        if self._has_one_schema and not self._leaf_options:
            return [*self._all_as_stored(), *self._origins.values()]
        return [self.result_column(name, occurrence) for name, occurrence in occurrences(self.names)]

    def _all_as_stored(self) -> list[ResultColumn]:
        """Return all the columns of the only schema. There may be thousands, so none is looked up by name."""
        ((schema_id, (file, schema)),) = self.file_set.schemas.items()
        try:
            result_columns = [ResultColumn(field, {schema_id: field}) for field in schema]
        except ParquetError as error:
            raise error.at(file) from None
        for name, (field, values) in self.file_set.partition_columns.items():
            if schema.position(name) is None:
                result_columns.append(ResultColumn(field, {}, values))
        return result_columns

    def _find_path(self, name: str) -> Path | None:
        """Return the path that a name in an option stands for. It is the same in every file."""
        if "." not in name or name in self.file_set.partition_columns or name in self._origins:
            return (name,)
        if self._whole is None and name in self._schema_ids_by_name:
            return (name,)
        return path_among(self._schemas, name)

    def _path_to(self, column: Column) -> Path:
        if isinstance(column, str):
            return self._find_path(column) or (column,)
        return self._path_to(column[0]) + column[1:]

    def _path_in_files(self, path: Path) -> Path:
        """Return the path at which the files store a column of the result.

        The two differ only if a whole schema lists a struct's field under its dotted name, in place of the
        struct.
        """
        if self._whole is not None and "." in path[0]:
            stored = path_among((schema for _, schema in self.file_set.schemas.values()), path[0])
            if stored and stored[0] not in self._whole:
                return stored + path[1:]
        return path

    def result_column(self, column: Column, occurrence: int = 0) -> ResultColumn:
        """Return the result column for a column or a struct's field.

        `occurrence` chooses among columns that have the same name.
        """
        path = self._path_to(column)
        if path[0] in self._origins and len(path) == 1:
            return self._origins[path[0]]
        found = self._find_stored(path, occurrence)
        leaf_options = self._leaf_options
        if found and self._has_one_schema:
            ((schema_id, (_, saved)),) = found.items()
            field = leaf_options.applied_to(saved, path) if leaf_options else saved
            result_column = ResultColumn(field, {schema_id: field})
        else:
            without_rows = self.file_set.without_rows
            with_rows = {
                schema_id: entry for schema_id, entry in found.items() if schema_id not in without_rows
            }
            if self._whole is None:
                saved = self._united(path, occurrence, with_rows, found)
            else:
                saved = self._declared(path, occurrence, self._whole)
            field = leaf_options.applied_to(saved, path) if leaf_options else saved
            result_column = self._conformed(path, field, with_rows)
        if leaf_options and self._options.read_dictionary:
            result_column.vocabularies = leaf_options.vocabularies(result_column.field, path)
            result_column.trimmed_leaves = dictionary_leaves(result_column.field) - dictionary_leaves(saved)
        if not isinstance(result_column, UnitedResultColumn):
            result_column.plain_leaves = find_plain_leaves(result_column, found)
        return result_column

    def _find_stored(self, path: Path, occurrence: int) -> StoredFields:
        """Return a column's field in each schema that has it, with the units of its INT96 leaves set."""
        stored_path = self._path_in_files(path)
        is_variant = len(path) > 1 and self._is_variant(path)
        found = {}
        for schema_id, (file, schema) in self._schemas_that_may_have(stored_path[0]):
            try:
                field = schema.field_at(stored_path, occurrence, is_variant)
            except ParquetError as error:
                raise error.at(file) from None
            if field:
                if self._leaf_options:
                    field = self._leaf_options.with_int96_units(field)
                found[schema_id] = file, field
        return found

    def _is_variant(self, path: Path) -> bool:
        """Return whether any schema has a variant at a path. Some writers do not mark theirs as such."""
        with suppress(ParquetError):  # `_find_stored` raises it again, with the file's name.
            fields = filter(None, (schema.field_at(path) for schema in self._schemas))
            return any(field.type.is_variant for field in fields)
        return False

    def _conformed(self, path: Path, field: Field, with_rows: StoredFields) -> ResultColumn:
        """Return the result column with this field, to which the fields of the files are fitted."""
        if field.type.is_nested and self._options.schema is None:
            return UnitedResultColumn(field, with_rows)
        _, partition_values = self._partition_at(path)
        from parquet_vec.files.schemas.conforming import conform_all

        result_column = ResultColumn(field, conform_all(with_rows, field), partition_values)
        from parquet_vec.plan.columns.declared_schema import is_overridden

        if self._whole is not None or (self._overrides and is_overridden(path, self._overrides)):
            _declare(result_column)
        return result_column

    def _schemas_that_may_have(self, name: str) -> Iterable[tuple[int, tuple[str, Schema]]]:
        """Return the entries of `FileSet.schemas` to search for a top-level name.

        Searching every schema for every column would take quadratic time where each file adds a column.
        """
        schemas = self.file_set.schemas
        columns = self._options.columns
        if len(schemas) == 1 or (columns is not None and len(columns) <= _MOST_COLUMNS_WITHOUT_INDEX):
            return schemas.items()
        return [(schema_id, schemas[schema_id]) for schema_id in self._schema_ids_by_name.get(name, ())]

    @cached_property
    def _schema_ids_by_name(self) -> dict[str, list[int]]:
        """For each top-level name, the id of each schema that has it."""
        schema_ids = defaultdict(list)
        for schema_id, (_, schema) in self.file_set.schemas.items():
            for name in set(schema.names):
                schema_ids[name].append(schema_id)
        return schema_ids

    def partition_values(self, column: Column) -> ColumnVector | None:
        """Return each file's value of a partition column, or None for any other column.

        The value is null for a file that stores the column itself.
        """
        return self._partition_at(self._path_to(column))[1]

    def _partition_at(self, path: Path) -> tuple[Field, ColumnVector] | tuple[None, None]:
        """Return a partition column's field and each file's value, or two Nones for another column."""
        return self.file_set.partition_columns.get(path[0], (None, None)) if len(path) == 1 else (None, None)

    def _declared(self, path: Path, occurrence: int, whole: Schema) -> Field:
        """Return the field that a whole schema declares.

        A partition column that it omits may be asked for too.
        """
        if error := self._case_errors.get(path[0]):
            raise error
        if field := whole.field_at(path, occurrence) or self._partition_at(path)[0]:
            return field
        raise no_such_column(".".join(path), whole.names, "the schema")

    def _united(self, path: Path, occurrence: int, with_rows: StoredFields, found: StoredFields) -> Field:
        """Return the field that holds a column's values from all the files.

        A Spark table may have INT96 in some files and zoned timestamps in others. So if the types conflict,
        they are united again with the zone that Spark means by INT96.
        """
        try:
            return self._united_by_values(path, occurrence, with_rows, found)
        except ParquetError:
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
        """Unite a column's fields. If they conflict, try again without the files that have only nulls in it.

        pandas writes any column that has only nulls as floats.
        """
        try:
            return self._unified(path, occurrence, with_rows, found)
        except ParquetError:
            fields = {schema_id: field for schema_id, (_, field) in with_rows.items()}
            with_values = self.file_set.with_values(fields)
            if len(with_values) == len(with_rows):
                raise
        having_a_say = {schema_id: with_rows[schema_id] for schema_id in with_values}
        return self._unified(path, occurrence, having_a_say, found)

    def _unified(self, path: Path, occurrence: int, having_a_say: StoredFields, found: StoredFields) -> Field:
        """Return a field that holds the column's values from the files of the schemas `having_a_say`.

        It is nullable if any file lacks the column.
        """
        from parquet_vec.files.schemas.union import unify

        file_set = self.file_set
        fields = self._with_fixed_type(path, occurrence, list(having_a_say.values()))
        is_in_all = fields and len(having_a_say) + len(file_set.without_rows) == len(file_set.schemas)
        if not fields:
            fields = [(file_set.name, self._stand_in(path, found))]
        if self._overrides:
            from parquet_vec.plan.columns.declared_schema import retyped

            fields = [(file, retyped(field, path, self._overrides)) for file, field in fields]
        field = fields[0][1] if len(fields) == 1 else unify(fields)
        return field if is_in_all or field.nullable else replace(field, nullable=True)

    def _with_fixed_type(
        self, path: Path, occurrence: int, fields: list[tuple[str, Field]]
    ) -> list[tuple[str, Field]]:
        """Return the (file name, field) pairs to unite, given any type that more files have fixed."""
        fixed_types = self.file_set.fixed_types
        fixed = fixed_types and fixed_types.field_at(path, occurrence)
        if not fixed:
            return fields
        if not any(_has_int96(field) for _, field in fields):
            is_nullable = fixed.nullable or any(field.nullable for _, field in fields)
            return [(self.file_set.name, replace(fixed, nullable=is_nullable))]
        if self._options.int96_unit and _zones(fixed) == _zones(fields[0][1]):
            return fields
        # INT96 values may yet call for nanoseconds, and other files may have given the column a zone.
        return [("the dataset's schema", fixed), *fields]

    def _stand_in(self, path: Path, found: StoredFields) -> Field:
        """Return the field for a column that no file with rows has.

        It is that of a partition column, or else of a file without rows, or else of a file that is not being
        read.
        """
        if field := self._partition_at(path)[0]:
            return field
        if found:
            return next(iter(found.values()))[1]
        name = ".".join(path)
        elsewhere = self.file_set.find_elsewhere(name) or Schema([])
        field = elsewhere.find(name) if len(path) == 1 else elsewhere.field_at(path)
        if not field:
            raise no_such_column(name, self.names, self.file_set.name)
        return self._leaf_options.with_int96_units(field) if self._leaf_options else field

    def _check_name(self, name: str) -> None:
        """Raise unless a name in an option is that of a column, a struct's field or a leaf."""
        schemas = self._schemas
        if any(name in schema for schema in schemas) or name in self.file_set.partition_columns:
            return
        if self._whole is not None:
            from parquet_vec.plan.columns.leaf_options import leaf_paths

            is_known = any(name in leaf_paths(field, field.name) for field in self._whole)
        else:
            is_known = any(schema.leaves_at(name) for schema in schemas) or bool(
                self.file_set.find_elsewhere(name)
            )
        if not is_known:
            raise no_such_column(name, self.names, self.file_set.name)


def _declare(result_column: ResultColumn) -> None:
    """Finish a column of a declared type: note whether to check its rows, and give it a leaf."""
    from parquet_vec.plan.columns.declared_schema import constrains_rows

    result_column.is_checked = constrains_rows(result_column.field)
    if result_column.stored and not result_column.field.type.is_nested:
        stored = next(iter(result_column.stored.values()))
        result_column.field = replace(result_column.field, column=stored.column)


def _zones(field: Field) -> set[str | None]:
    return {leaf.type.tz for leaf in flat_fields(field) if leaf.type.kind == "timestamp"}


def _has_int96(field: Field) -> bool:
    return any(leaf.physical_type is _INT96 for leaf in field.leaves())

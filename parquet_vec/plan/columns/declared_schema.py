"""Applies the `schema` and `match_by` options to the files' columns.

The `schema` option is either a "whole schema", which lists every column of the result, or a dict that gives
the types of some columns.
"""

from __future__ import annotations

from collections.abc import Mapping
from copy import copy

from parquet_vec.errors import ParquetError
from parquet_vec.files.file_set import FileSet
from parquet_vec.files.schemas.conforming import case_mismatches
from parquet_vec.files.schemas.hints import without_types_of
from parquet_vec.files.schemas.renaming import has_no_ids, id_or_name, renamed_schema, renames_for
from parquet_vec.format.schema.field_trees import absent
from parquet_vec.format.schema.schema import Path, Schema
from parquet_vec.format.schema.types import DataType, Field
from parquet_vec.format.writers import pandas_index
from parquet_vec.options import ReadOptions


def as_declared(file_set: FileSet, options: ReadOptions) -> FileSet:
    """Return a copy of a file set with metadata that suits the declared types.

    If columns are matched by id, the copy's schemas also have the declared names.
    """
    schema = options.schema
    declared = copy(file_set)
    if isinstance(schema, Schema) and not any(file.footer.num_rows for file in file_set.files):
        declared.without_rows = set(file_set.schemas)
    if options.match_by == "field_id":
        if not isinstance(schema, Schema) or all(field.field_id is None for field in schema):
            raise ValueError('match_by="field_id" needs a whole schema whose fields have ids')
        declared.schemas = dict(file_set.schemas)
        for schema_id, (file, file_schema) in file_set.schemas.items():
            if schema_id not in declared.without_rows:
                declared.schemas[schema_id] = file, _matched_by_id(file_schema, schema, file)
    if not isinstance(schema, Schema):
        stored = [file_schema for _, file_schema in file_set.schemas.values()]
        declared.metadata = without_types_of(schema, file_set.metadata, stored)
        return declared
    _require_a_column(declared, schema, options.match_by)
    declared.metadata = schema.metadata
    frames = (metadata.get(pandas_index.KEY) for metadata in (schema.metadata, file_set.metadata))
    if len(file_set.files) > 1 or len(set(frames)) > 1:
        # Only all the footers together show whether the saved ranges hold, and a stream opens few at a time.
        declared.label_ranges = None
    return declared


def _require_a_column(file_set: FileSet, wanted: Schema, match_by: str) -> None:
    """Raise if no file has any column of a whole schema, since the result would be all nulls."""
    names = set(wanted.names)
    file_schemas = [
        schema
        for schema_id, (_, schema) in file_set.schemas.items()
        if schema_id not in file_set.without_rows
    ]
    if not file_schemas or file_set.has_fixed_schema or names <= file_set.partition_columns.keys():
        return
    if any(not names.isdisjoint(schema.names) for schema in file_schemas) or any(
        map(file_set.elsewhere.get, names)
    ):
        return
    if any(name in schema for name in names if "." in name for schema in file_schemas):  # a struct's field
        return
    for file, schema in file_set.search_all():
        matched = _matched_by_id(schema, wanted, file) if match_by == "field_id" else schema
        if shared := names.intersection(matched.names):
            file_set.elsewhere[shared.pop()] = matched  # so that a stream's later plans need not search
            return
    for error in case_errors(file_set, wanted).values():
        raise error
    missing = [name for name in wanted.names if name not in file_set.partition_columns]
    columns = "columns" if len(missing) == len(wanted) else "columns other than its Hive keys"
    raise ParquetError(f'no file has any of the schema\'s {columns}, such as "{missing[0]}"', file_set.name)


def case_errors(file_set: FileSet, wanted: Schema) -> dict[str, ParquetError]:
    """Return an error for each column of a whole schema that a file or a directory spells in another case."""
    errors: dict[str, ParquetError] = {}
    for schema_id, (file, schema) in file_set.schemas.items():
        if schema_id not in file_set.without_rows:
            stored_names = [*schema.names, *file_set.partition_columns]
            for name, problem in case_mismatches(stored_names, wanted.names).items():
                errors.setdefault(name, ParquetError(problem, file))
    return errors


def _matched_by_id(stored: Schema, wanted: Schema, file: str) -> Schema:
    """Return a file's schema with the names that the wanted schema gives to the same field ids."""
    if has_no_ids(stored, file):
        raise ParquetError('the columns have no field ids; read this file with match_by="name"', file)
    return renamed_schema(stored, renames_for(wanted, id_or_name), file)


def retyped(field: Field, path: Path, given: Mapping[Path, DataType]) -> Field:
    """Return the field at a path, with the types that a dict gives it or its struct fields."""
    if type := _given_type(path, given):
        return absent(field).with_type(type)
    if field.type.kind != "struct":
        return field
    children = (retyped(child, (*path, child.name), given) for child in field.type.children)
    return field.with_children(tuple(children))


def is_overridden(path: Path, given: Mapping[Path, DataType]) -> bool:
    """Return whether a dict gives the type of the field at a path, or of one of its struct fields."""
    return _given_type(path, given) is not None or any(other[: len(path)] == path for other in given)


def _given_type(path: Path, given: Mapping[Path, DataType]) -> DataType | None:
    """Return the type that a dict gives a field, either by itself or as part of a struct around it."""
    for length in range(len(path), 0, -1):
        if type := given.get(path[:length]):
            found = Schema([Field("", type)]).field_at(("", *path[length:]))
            return found.type if found else None
    return None


def constrains_rows(field: Field) -> bool:
    """Return whether a field demands more than types: no nulls, or lists of one length."""
    is_sized = field.type.kind == "list" and field.type.length is not None
    return is_sized or not field.nullable or any(map(constrains_rows, field.type.children))

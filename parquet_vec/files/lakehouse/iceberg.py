"""Describes a pyiceberg table, or a scan of one, by the Iceberg specification."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import numpy as np
from pyiceberg.expressions import AlwaysTrue
from pyiceberg.io.pyarrow import PyArrowFileIO
from pyiceberg.manifest import DataFileContent, FileFormat
from pyiceberg.schema import index_by_id
from pyiceberg.table import Table
from pyiceberg.transforms import IdentityTransform
from pyiceberg.types import StructType

from parquet_vec.errors import UnsupportedFeatureError
from parquet_vec.extras import is_instance
from parquet_vec.files.lakehouse.deleted_rows import DeletedRows
from parquet_vec.files.lakehouse.iceberg_deletes import deleted_rows
from parquet_vec.files.lakehouse.iceberg_filters import row_filter
from parquet_vec.files.lakehouse.locations import Locator, plain_location
from parquet_vec.files.lakehouse.table import Bounds, LakeTable, TableColumns, TableFile, comparable
from parquet_vec.files.schemas.renaming import id_or_name, renames_for
from parquet_vec.format.schema.schema import Path, Schema
from parquet_vec.format.schema.types import DataType, Field
from parquet_vec.interop.arrow.given_schema import given_schema
from parquet_vec.options import ReadOptions
from parquet_vec.storage.remote.redaction import redact

_EQUALITY_DELETES = "equality deletes"
_FILE = "\1file"  # No table has columns of these names.
_ROW = "\1row"


def describe(source: Any, options: ReadOptions, open_dataset: Callable[..., Any]) -> LakeTable:
    """Return the snapshot that a table or a scan has. `open_dataset` makes a dataset of a source."""
    scan = source.scan() if isinstance(source, Table) else source
    metadata = scan.table_metadata
    name = redact(plain_location(metadata.location))
    whole = scan.update(selected_fields=("*",)).projection()
    columns = _columns(scan.projection(), whole, metadata.name_mapping())
    is_log_stale = _has_remapped_name(metadata)
    tasks = _tasks(scan.update(row_filter=AlwaysTrue()) if is_log_stale else scan, name)
    locator = Locator(options, partial(_own_filesystem, scan.io))
    partitions = {
        spec_id: _identity_partitions(spec, columns.schema) for spec_id, spec in metadata.specs().items()
    }
    files = []
    for task, deleted in zip(tasks, deleted_rows(tasks, locator, open_dataset), strict=True):
        file = task.file
        values = {
            field.name: comparable(file.partition[position], field.type)
            for position, field in partitions[file.spec_id].items()
        }
        files.append(TableFile(locator.source(file.file_path, file.file_size_in_bytes), values, deleted))
    defaults = {field.name: None for fields in partitions.values() for field in fields.values()}
    defaults |= _defaults(whole, columns.schema, name)
    statistics = None if is_log_stale else _Statistics(task.file for task in tasks)
    table = LakeTable(name, columns, files, statistics, defaults, row_filter(scan, whole))
    if scan.limit is None:
        return table
    first = open_dataset(table).head(scan.limit, columns=[], file_column=_FILE, row_column=_ROW)
    return _with_only(table, tasks, first)


def _with_only(table: LakeTable, tasks: Sequence[Any], origins: Any) -> LakeTable:
    """Return a table in which all rows count as deleted, except those whose files and numbers are given."""
    names = origins[_FILE]
    codes = {name: code for code, name in enumerate(names.dictionary.to_pylist())}
    kept = [
        (file, task.file) for file, task in zip(table.files, tasks, strict=True) if file.source.name in codes
    ]
    files = []
    for file, data_file in kept:
        deleted = DeletedRows(data_file.record_count)
        rows = origins[_ROW].values[names.codes == codes[file.source.name]]
        deleted.add(np.delete(np.arange(deleted.size), rows))
        files.append(file._replace(deleted=deleted))
    statistics = table.statistics and _Statistics(data_file for _, data_file in kept)
    return replace(table, files=files, statistics=statistics)


def _has_remapped_name(metadata: Any) -> bool:
    """Return whether a table has a name mapping, and has ever given one field's name to another field.

    In a file without ids, the stored column then passes to the other field. Its metrics keep the first id.
    """
    if metadata.name_mapping() is None:
        return False
    first_ids: dict[tuple[int | None, str], int] = {}
    for schema in metadata.schemas:
        structs = {None: schema.as_struct()} | {
            field_id: field.field_type
            for field_id, field in index_by_id(schema).items()
            if isinstance(field.field_type, StructType)
        }
        for parent_id, struct_type in structs.items():
            for field in struct_type.fields:
                if first_ids.setdefault((parent_id, field.name), field.field_id) != field.field_id:
                    return True
    return False


def _tasks(scan: Any, name: str) -> list[Any]:
    """Return a scan's data files with their delete files, or raise if we cannot read them all."""
    refusal = UnsupportedFeatureError(f"the table has {_EQUALITY_DELETES}; compact it to apply them", name)
    try:
        tasks = list(scan.plan_files())
    except (ValueError, NotImplementedError) as error:
        if _EQUALITY_DELETES in str(error):
            raise refusal from None
        raise
    for task in tasks:
        for file in (task.file, *task.delete_files):
            if file.content == DataFileContent.EQUALITY_DELETES:
                raise refusal
            if file.file_format not in (FileFormat.PARQUET, FileFormat.PUFFIN):
                problem = f"this file of the table is {file.file_format.value}, not Parquet"
                raise UnsupportedFeatureError(problem, redact(file.file_path))
            if file.key_metadata:
                raise UnsupportedFeatureError("Iceberg has encrypted this file", redact(file.file_path))
    return tasks


def _columns(projection: Any, whole: Any, name_mapping: Any) -> TableColumns:
    """Return the columns of a scan. Those that it does not select are there too, for its filter to test."""
    schema = _converted(whole)
    by_name = None
    if name_mapping is not None:
        names = dict(_mapped_names(name_mapping))
        by_name = renames_for(schema, lambda field: names.get(field.field_id, ()))
    selected = None if projection == whole else _converted(projection)
    return TableColumns(schema, renames_for(schema, id_or_name), by_name, selected)


def _converted(iceberg_schema: Any) -> Schema:
    schema = given_schema(iceberg_schema.as_arrow())
    assert isinstance(schema, Schema)
    return schema


def _mapped_names(mapped_fields: Iterable[Any]) -> Iterator[tuple[int | None, list[str]]]:
    """Yield each id in a name mapping, at any depth, with the names that files without ids have for it."""
    for mapped in mapped_fields:
        yield mapped.field_id, mapped.names
        yield from _mapped_names(mapped.fields)


def _identity_partitions(spec: Any, schema: Schema) -> dict[int, Field]:
    """Return the columns whose own values a partition spec holds, by their positions in that spec."""
    by_id = {field.field_id: field for field in schema}
    return {
        position: by_id[field.source_id]
        for position, field in enumerate(spec.fields)
        if isinstance(field.transform, IdentityTransform) and field.source_id in by_id
    }


def _defaults(iceberg_schema: Any, schema: Schema, name: str) -> dict[str, Any]:
    """Return the value that each column with a default has in the files that are older than that column."""
    by_id = {field.field_id: field for field in schema}
    defaults = {}
    for field_id, iceberg_field in index_by_id(iceberg_schema).items():
        if iceberg_field.initial_default is None:
            continue
        field = by_id.get(field_id)
        if field is None or field.type.is_nested:
            path = iceberg_schema.find_column_name(field_id)
            raise UnsupportedFeatureError("a default is applied only to a flat column", name, column=path)
        defaults[field.name] = comparable(iceberg_field.initial_default, field.type)
    return defaults


def _own_filesystem(io: Any, location: str) -> tuple[Any, str]:
    """Return the filesystem that a table's `FileIO` would read a file from, and the path within it."""
    if isinstance(io, PyArrowFileIO):
        scheme, host, path = io.parse_location(location, io.properties)
        return io.fs_by_scheme(scheme, host), path
    if is_instance(io, "pyiceberg.io.fsspec", "FsspecFileIO"):
        url = urlsplit(location)
        return io.get_fs(url.scheme, url.hostname), location
    raise TypeError(f"we cannot read through a {type(io).__name__}; give storage_options or filesystem")


class _Statistics:
    """The metrics that manifests hold for each data file, by field id. It implements `LogStatistics`."""

    def __init__(self, files: Iterable[Any]) -> None:
        self._metrics: list[tuple[Mapping[Any, bytes], Mapping[Any, bytes], Mapping[Any, int], int]] = [
            (
                file.lower_bounds or {},
                file.upper_bounds or {},
                file.null_value_counts or {},
                file.record_count,
            )
            for file in files
        ]

    def bounds(self, path: Path, field: Field) -> Sequence[Bounds]:
        found = []
        for lows, highs, null_counts, rows in self._metrics:
            low = _bound(lows.get(field.field_id), field.type)
            high = _bound(highs.get(field.field_id), field.type)
            nulls = null_counts.get(field.field_id)
            found.append(Bounds(low, high, nulls == 0, nulls == rows))
        return found


def _bound(data: bytes | None, type: DataType) -> Any:
    """Decode a bound, which has the type that its column had when the file was written."""
    if data is None:
        return None
    match type.kind, len(data):
        case ("bool", 1):
            return int(any(data))
        case ("int" | "date" | "time", 4 | 8) | ("timestamp", 8):  # A timestamp of 4 bytes was a date.
            return int.from_bytes(data, "little", signed=True)
        case ("float", 4 | 8):
            return struct.unpack("<f" if len(data) == 4 else "<d", data)[0]
        case ("decimal", _):
            return int.from_bytes(data, "big", signed=True)
        case ("string" | "binary" | "fixed_binary", _):
            return data
    return None  # Writers disagree about the order of UUIDs.

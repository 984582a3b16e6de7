"""Describes a `deltalake.DeltaTable`, by the reader requirements of the Delta protocol."""

from __future__ import annotations

import json
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cache, partial
from typing import Any
from urllib.parse import unquote, urlsplit

import pyarrow as pa
import pyarrow.compute as pc

from parquet_vec.errors import UnsupportedFeatureError
from parquet_vec.files.lakehouse.deleted_rows import DeletedRows
from parquet_vec.files.lakehouse.delta_deletes import deleted_rows
from parquet_vec.files.lakehouse.locations import Locator, plain_location
from parquet_vec.files.lakehouse.table import Bounds, LakeTable, TableColumns, TableFile, comparable
from parquet_vec.files.schemas.renaming import id_or_name, in_any_case, renames_for
from parquet_vec.files.walk import each_of
from parquet_vec.format.schema.schema import Path, Schema
from parquet_vec.format.schema.times import PER_SECOND
from parquet_vec.format.schema.types import DataType, Field
from parquet_vec.format.writers.spark_hints import with_variants
from parquet_vec.interop.arrow.given_schema import given_schema
from parquet_vec.options import ReadOptions
from parquet_vec.storage.remote.redaction import redact
from parquet_vec.storage.source import Source

_NEWEST_READER_VERSION = 3
_READER_FEATURES = frozenset([
    "columnMapping", "deletionVectors", "timestampNtz", "typeWidening", "typeWidening-preview",
    "v2Checkpoint", "vacuumProtocolCheck", "variantType", "variantType-preview",
])  # fmt: skip
# deltalake writes a decimal's bounds as floats, which lose digits, and bytes have no form in JSON.
_KINDS_WITH_BOUNDS = {"bool", "int", "float", "string", "date", "timestamp"}
_TIE_BREAKERS = "\x7f\ufffd\U0010ffff"  # Spark ends an upper bound that it has cut short with one of these.


def describe(table: Any, options: ReadOptions) -> LakeTable:
    """Return the version of a table that the object has loaded."""
    root = unquote(table.table_uri).rstrip("/") + "/"
    name = redact(plain_location(root))
    features = _reader_features(table.protocol(), name)
    metadata = table.metadata()
    schema = _schema(table.schema())
    mode = "none"
    if "columnMapping" in features:
        mode = metadata.configuration.get("delta.columnMapping.mode", mode).lower()
    physical_names = {} if mode == "none" else _physical_names(table.schema().to_json())
    columns = _columns(schema, metadata.partition_columns, mode, physical_names, name)

    adds = pa.table(table.get_add_actions())
    # The library's order changes when a checkpoint is written, and a loader's state depends on ours.
    adds = adds.sort_by([("modification_time", "ascending"), ("path", "ascending")]).combine_chunks()
    locator = Locator(options, partial(_own_filesystem, cache(partial(_handler, table))))

    def locate(uri: str, size: int | None = None) -> Source:
        return locator.source(_location(uri, root), size)

    sources = list(map(locate, adds["path"].to_pylist(), adds["size_bytes"].to_pylist()))
    partition_values = _partition_values(adds, schema, metadata.partition_columns)
    deleted = _deleted_rows(adds, sources, locate) if "deletionVectors" in features else [None] * len(adds)
    files = list(map(TableFile, sources, partition_values, deleted))
    statistics = _Statistics(adds, schema, physical_names)
    return LakeTable(name, columns, files, statistics, defaults=dict.fromkeys(metadata.partition_columns))


def _reader_features(protocol: Any, name: str) -> set[str]:
    """Return the features that a reader of the table must apply, or raise if we do not apply them all."""
    version = protocol.min_reader_version
    if version > _NEWEST_READER_VERSION:
        raise UnsupportedFeatureError(f"the table needs version {version} of Delta's reader protocol", name)
    features = {"columnMapping"} if version == 2 else set(protocol.reader_features or ())
    if unknown := sorted(features - _READER_FEATURES):
        raise UnsupportedFeatureError(f"the table needs the reader feature {', '.join(unknown)}", name)
    return features


def _schema(delta_schema: Any) -> Schema:
    """Return a table's schema. deltalake's Arrow schema has plain structs for variants, unlike its JSON."""
    schema = given_schema(delta_schema.to_arrow())
    assert isinstance(schema, Schema)
    declared = [field["type"] for field in json.loads(delta_schema.to_json())["fields"]]
    return Schema(map(with_variants, schema, declared), schema.metadata)


def _physical_names(schema_json: str) -> dict[int | None, str]:
    """Return the name that files and statistics use for each field, at any depth, by the field's id."""
    names = {}

    def note(entry: dict[str, Any]) -> None:
        if "delta.columnMapping.physicalName" in entry:
            names[entry["delta.columnMapping.id"]] = entry["delta.columnMapping.physicalName"]

    json.loads(schema_json, object_hook=note)
    return names


def _columns(
    schema: Schema, partitions: list[str], mode: str, physical_names: Mapping[int | None, str], name: str
) -> TableColumns:
    def stored_names(field: Field) -> list[Hashable]:
        stored = physical_names.get(field.field_id, field.name)
        return [stored, in_any_case(stored)]  # Delta's names ignore case.

    # A partition column's values are those in the log, even if a file stores the column.
    stored = [field for field in schema if field.name not in partitions]
    if mode == "id":
        return TableColumns(schema, by_id=renames_for(stored, id_or_name), by_name=None)
    if mode not in ("none", "name"):
        raise UnsupportedFeatureError(f"the table has the column mapping mode {mode!r}", name)
    return TableColumns(schema, by_id=None, by_name=renames_for(stored, stored_names))


def _location(uri: str, root: str) -> str:
    """Return the unescaped path or URL that a URI in the log stands for. It may be relative to the root."""
    is_absolute = uri.startswith("/") or urlsplit(uri).scheme
    return unquote(uri) if is_absolute else root + unquote(uri)


def _handler(table: Any, directory: str) -> Any:
    """Return a pyarrow filesystem of a directory, through which deltalake applies the table's options."""
    from deltalake.fs import DeltaStorageHandler
    from pyarrow.fs import PyFileSystem

    return PyFileSystem(DeltaStorageHandler(directory, table._storage_options))


def _own_filesystem(filesystem_of: Any, location: str) -> tuple[Any, str]:
    """Return the filesystem of a file's bucket, and its path there. A clone's files lie outside its root."""
    scheme, _, rest = location.partition("://")
    bucket, _, path = rest.partition("/")
    return filesystem_of(f"{scheme}://{bucket}/"), path


def _partition_values(adds: pa.Table, schema: Schema, names: list[str]) -> list[dict[str, Any]]:
    """Return each file's partition values, by name."""
    values: list[dict[str, Any]] = [{} for _ in range(len(adds))]
    for name in names:
        column = _values(pc.struct_field(adds["partition"], [name]), schema.field(name).type)
        for of_file, value in zip(values, column, strict=True):
            of_file[name] = value
    return values


def _values(column: Any, type: DataType) -> list[Any]:
    """Return the values of an Arrow column of the log, in the form that `comparable` gives."""
    if pa.types.is_temporal(column.type):
        column = column.cast(f"int{column.type.bit_width}")
    return [comparable(value, type) for value in column.to_pylist()]


def _deleted_rows(
    adds: pa.Table, sources: list[Source], locate: Callable[[str], Source]
) -> list[DeletedRows | None]:
    """Return the deleted rows of each file that has a deletion vector."""
    descriptors = adds["deletion_vector"].to_pylist()
    row_counts = adds["num_records"].to_pylist()

    def read(number: int) -> DeletedRows | None:
        return descriptors[number] and deleted_rows(
            descriptors[number], row_counts[number], sources[number], locate
        )

    return each_of(read, range(len(sources)), any(source.is_remote for source in sources))


class _Statistics:
    """The per-file statistics of the log's add actions. It implements `LogStatistics`."""

    def __init__(self, adds: pa.Table, schema: Schema, physical_names: Mapping[int | None, str]) -> None:
        self._adds = adds
        self._schema = schema
        self._physical_names = physical_names

    def bounds(self, path: Path, field: Field) -> Sequence[Bounds]:
        type = field.type
        lows = highs = [None] * len(self._adds)
        if type.kind in _KINDS_WITH_BOUNDS:
            lows = _values(self._column("min", path), type)
            highs = [_widened(high, type) for high in _values(self._column("max", path), type)]
        null_counts = self._column("null_count", path).to_pylist()
        row_counts = self._adds["num_records"].to_pylist()
        return [
            Bounds(low, high, nulls == 0, nulls is not None and nulls == rows)
            for low, high, nulls, rows in zip(lows, highs, null_counts, row_counts, strict=True)
        ]

    def _column(self, statistic: str, path: Path) -> Any:
        """Return one statistic of a field for each file. It is null where the log has none."""
        fields = filter(None, (self._schema.field_at(path[: depth + 1]) for depth in range(len(path))))
        names = [
            self._physical_names.get(step.field_id, name) for step, name in zip(fields, path, strict=True)
        ]
        try:
            return pc.struct_field(self._adds[statistic], names)
        except (KeyError, pa.ArrowException):  # By default, only the first 32 columns have statistics.
            return pa.nulls(len(self._adds))


def _widened(high: Any, type: DataType) -> Any:
    """Return a true upper bound. The log cuts text short, and timestamps down to milliseconds."""
    if high is not None and type.kind == "timestamp":
        return high + PER_SECOND[type.unit or "us"] // 1000
    if high is not None and type.kind == "string":
        return high.decode().rstrip(_TIE_BREAKERS).encode() + b"\xff"
    return high

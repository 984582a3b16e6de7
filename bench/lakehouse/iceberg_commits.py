"""Commits to an Iceberg table that are written by hand, from the specification. The tests use these too."""

import json
import struct
import uuid
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat, ManifestContent, ManifestWriterV2
from pyiceberg.typedef import Record
from pyroaring import BitMap64

_PATH_ID = 2147483546
_POSITION_DELETES = pa.schema(
    [
        pa.field("file_path", pa.string(), nullable=False, metadata={"PARQUET:field_id": str(_PATH_ID)}),
        pa.field("pos", pa.int64(), nullable=False, metadata={"PARQUET:field_id": "2147483545"}),
    ]
)
Deletes = Mapping[str, Sequence[int]]
"""Ascending rows, by the path of their data file."""


def new_catalog(warehouse: str, **properties: str) -> SqlCatalog:
    """Return a catalog in memory that has the namespace "db"."""
    catalog = SqlCatalog("lake", uri="sqlite:///:memory:", warehouse=warehouse, **properties)
    catalog.create_namespace("db")
    return catalog


def position_deletes(table: Any, deletes: Deletes, partition: Record | None = None) -> DataFile:
    """Write a Parquet file of position deletes, and return its entry for a manifest."""
    parts = [
        pa.table([pa.repeat(path, len(rows)), pa.array(rows, pa.int64())], schema=_POSITION_DELETES)
        for path, rows in sorted(deletes.items())
    ]
    sink = pa.BufferOutputStream()
    pq.write_table(pa.concat_tables(parts), sink, compression="zstd")
    return _written(table, sink.getvalue().to_pybytes(), FileFormat.PARQUET, deletes, partition)


def deletion_vectors(table: Any, deletes: Deletes, partition: Record | None = None) -> DataFile:
    """Write a Puffin file of deletion vectors, and return its entry for a manifest."""
    data = b"PFA1"
    blobs = []
    for path, rows in deletes.items():
        vector = b"\xd1\xd3\x39\x64" + BitMap64(rows).serialize()
        blob = struct.pack(">I", len(vector)) + vector + struct.pack(">I", zlib.crc32(vector))
        properties = {"referenced-data-file": path, "cardinality": str(len(rows))}
        place = {"offset": len(data), "length": len(blob), "snapshot-id": -1, "sequence-number": -1}
        blobs.append({"type": "deletion-vector-v1", "fields": [], "properties": properties, **place})
        data += blob
    footer = json.dumps({"blobs": blobs}).encode()
    data += b"PFA1" + footer + struct.pack("<II", len(footer), 0) + b"PFA1"
    return _written(table, data, FileFormat.PUFFIN, deletes, partition)


def _written(table: Any, data: bytes, format: FileFormat, deletes: Deletes, partition: Any) -> DataFile:
    location = f"{table.location()}/data/{uuid.uuid4()}-deletes.{format.value.lower()}"
    with table.io.new_output(location).create() as file:
        file.write(data)
    return DataFile.from_args(
        content=DataFileContent.POSITION_DELETES,
        file_path=location,
        file_format=format,
        partition=partition or Record(),
        record_count=sum(map(len, deletes.values())),
        file_size_in_bytes=len(data),
        lower_bounds={_PATH_ID: min(deletes).encode()},
        upper_bounds={_PATH_ID: max(deletes).encode()},
    )


class _DeleteManifestWriter(ManifestWriterV2):
    def content(self) -> ManifestContent:
        return ManifestContent.DELETES

    @property
    def _meta(self) -> dict[str, str]:
        return super()._meta | {"content": "deletes"}


def commit_deletes(table: Any, *files: DataFile) -> None:
    """Commit a snapshot that adds a manifest of these delete files."""
    with table.transaction() as transaction, transaction.update_snapshot().fast_append() as snapshot:
        snapshot.new_manifest_writer = lambda spec: _DeleteManifestWriter(
            spec, table.schema(), snapshot.new_manifest_output(), snapshot.snapshot_id, "deflate"
        )
        for file in files:
            snapshot.append_data_file(file)

"""Reads the rows that an Iceberg table deletes by position: from Parquet files, or from deletion vectors."""

from __future__ import annotations

import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from pyiceberg.manifest import FileFormat
from pyiceberg.table.puffin import PuffinFile
from pyroaring import BitMap64

from parquet_vec.errors import CorruptFileError
from parquet_vec.files.lakehouse.deleted_rows import DeletedRows
from parquet_vec.files.lakehouse.locations import Locator
from parquet_vec.files.walk import each_of
from parquet_vec.format.schema.schema import Schema
from parquet_vec.format.schema.types import INT64, STRING, Field
from parquet_vec.kernels.rows.selection import mark_rows
from parquet_vec.kernels.runtime.memory import PADDING
from parquet_vec.stats import ReadStats
from parquet_vec.storage.source import Source
from parquet_vec.vectors import bitmaps

_POSITION_DELETES = Schema(
    [
        Field("file_path", STRING._replace(dictionary=True), nullable=False),
        Field("pos", INT64, nullable=False),
    ]
)
_POSITIONS_AT_ONCE = 1 << 20
_VECTOR_MAGIC = b"\xd1\xd3\x39\x64"

Positions = Iterator[tuple[str, np.ndarray]]
"""Pairs of a data file's path and some of its deleted rows."""


def deleted_rows(
    tasks: Sequence[Any], locator: Locator, open_dataset: Callable[..., Any]
) -> list[DeletedRows | None]:
    """Return the deleted rows of each task's data file. Each delete file is read once."""
    # A delete file applies only to the data files whose tasks list it, whatever others it names.
    targets: dict[Any, dict[str, int]] = defaultdict(dict)
    for task in tasks:
        for delete_file in task.delete_files:
            targets[delete_file][task.file.file_path] = task.file.record_count
    sources = {own: locator.source(own.file_path, own.file_size_in_bytes) for own in targets}

    def read(delete_file: Any) -> dict[str, np.ndarray]:
        source = sources[delete_file]
        if delete_file.file_format == FileFormat.PUFFIN:
            positions = _deletion_vectors(source, targets[delete_file])
        else:
            positions = _position_deletes(open_dataset(source, schema=_POSITION_DELETES))
        return _bitmaps(positions, targets[delete_file], source)

    bits: dict[str, np.ndarray] = {}
    for found in each_of(read, list(targets), any(source.is_remote for source in sources.values())):
        for path, own in found.items():
            bits[path] = own | bits.get(path, 0)
    files = [task.file for task in tasks]
    return [
        DeletedRows(bits[own.file_path], own.record_count) if own.file_path in bits else None for own in files
    ]


def _bitmaps(positions: Positions, row_counts: Mapping[str, int], source: Source) -> dict[str, np.ndarray]:
    """Return a bitmap of the deleted rows of each data file that has some, and is among `row_counts`."""
    bits = {}
    for path, rows in positions:
        if path not in row_counts or not len(rows):
            continue
        count = row_counts[path]
        if rows.min() < 0 or rows.max() >= count:
            raise CorruptFileError(f"it deletes a row outside a data file of {count:,} rows", source.name)
        if path not in bits:
            bits[path] = np.zeros(bitmaps.byte_length(count) + PADDING, np.uint8)
        mark_rows(rows, bits[path])
    return bits


def _position_deletes(dataset: Any) -> Positions:
    """Yield the positions in a Parquet file of position deletes, in which each path's rows are together."""
    for batch in dataset.iter_batches(_POSITIONS_AT_ONCE):
        paths = batch["file_path"]
        changes = np.flatnonzero(paths.codes[1:] != paths.codes[:-1]) + 1
        for start, stop in pairwise([0, *changes.tolist(), batch.num_rows]):
            yield paths[start], batch["pos"].values[start:stop]


def _deletion_vectors(source: Source, row_counts: Mapping[str, int]) -> Positions:
    """Yield the positions in a Puffin file's deletion vectors for some data files.

    The file may also hold a vector that a later one has replaced. That does no harm, since the later one
    must have all its rows.
    """
    data = source.open().read(0, source.size, ReadStats())
    try:
        puffin = PuffinFile(data)
        for blob in puffin.footer.blobs:
            path = blob.properties.get("referenced-data-file", "")
            if blob.type == "deletion-vector-v1" and path in row_counts:
                yield path, _vector_rows(puffin.get_blob_payload(blob), row_counts[path])
    except (ValueError, IndexError) as error:
        raise CorruptFileError(f"the deletion vectors are damaged: {error}", source.name) from None


def _vector_rows(blob: bytes, most: int) -> np.ndarray:
    """Decode a blob, which is a length, a magic number, a Roaring bitmap, and a checksum of those two."""
    checked = blob[4:-4]
    if not checked.startswith(_VECTOR_MAGIC) or zlib.crc32(checked) != int.from_bytes(blob[-4:], "big"):
        raise ValueError("a magic number or a checksum is wrong")
    rows = BitMap64.deserialize(checked[len(_VECTOR_MAGIC) :])
    if len(rows) > most:  # A few bytes can stand for billions of rows.
        raise ValueError(f"one has more than the {most:,} rows of its data file")
    return np.frombuffer(rows.to_array(), np.int64)

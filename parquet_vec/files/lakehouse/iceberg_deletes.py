"""Reads the rows that an Iceberg table deletes by position: from Parquet files, or from deletion vectors."""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from pyiceberg.manifest import FileFormat
from pyiceberg.table.puffin import PuffinFile

from parquet_vec.errors import CorruptFileError
from parquet_vec.files.lakehouse.deleted_rows import DeletedRows
from parquet_vec.files.lakehouse.deletion_vectors import unframed, vector_rows
from parquet_vec.files.lakehouse.locations import Locator
from parquet_vec.files.walk import each_of
from parquet_vec.format.schema.schema import Schema
from parquet_vec.format.schema.types import INT64, STRING, Field
from parquet_vec.stats import ReadStats
from parquet_vec.storage.source import Source

_POSITION_DELETES = Schema(
    [
        Field("file_path", STRING._replace(dictionary=True), nullable=False),
        Field("pos", INT64, nullable=False),
    ]
)
_POSITIONS_AT_ONCE = 1 << 20

Positions = Iterator[tuple[str, np.ndarray]]
"""Pairs of a data file's path and some of its deleted rows."""


def deleted_rows(
    tasks: Sequence[Any], locator: Locator, open_dataset: Callable[..., Any]
) -> list[DeletedRows | None]:
    """Return the deleted rows of each task's data file. Each delete file is read once."""
    deleted = [DeletedRows(task.file.record_count) if task.delete_files else None for task in tasks]
    # A delete file applies only to the data files whose tasks list it, whatever others it names.
    targets: dict[Any, dict[str, Any]] = defaultdict(dict)
    for task, rows in zip(tasks, deleted, strict=True):
        for delete_file in task.delete_files:
            targets[delete_file][task.file.file_path] = rows
    sources = {entry: locator.source(entry.file_path, entry.file_size_in_bytes) for entry in targets}

    lock = threading.Lock()

    def apply(delete_file: Any) -> None:
        source = sources[delete_file]
        by_path = targets[delete_file]
        if delete_file.file_format == FileFormat.PUFFIN:
            positions = _deletion_vectors(source, by_path)
        else:
            positions = _position_deletes(open_dataset(source, schema=_POSITION_DELETES))
        try:
            for path, rows in positions:
                if path in by_path:
                    with lock:
                        by_path[path].add(rows)
        except (ValueError, IndexError) as error:
            raise CorruptFileError(f"this delete file is damaged: {error}", source.name) from None

    each_of(apply, list(targets), any(source.is_remote for source in sources.values()))
    return deleted


def _position_deletes(dataset: Any) -> Positions:
    """Yield the positions in a Parquet file of position deletes, in which each path's rows are together."""
    for batch in dataset.iter_batches(_POSITIONS_AT_ONCE):
        paths = batch["file_path"]
        changes = np.flatnonzero(paths.codes[1:] != paths.codes[:-1]) + 1
        for start, stop in pairwise([0, *changes.tolist(), batch.num_rows]):
            yield paths[start], batch["pos"].values[start:stop]


def _deletion_vectors(source: Source, targets: Mapping[str, DeletedRows]) -> Positions:
    """Yield the positions in a Puffin file's deletion vectors for some data files.

    The file may also hold a vector that a later one has replaced. That does no harm, since the later one
    must have all its rows.
    """
    puffin = PuffinFile(source.open().read(0, source.size, ReadStats()))
    for blob in puffin.footer.blobs:
        path = blob.properties.get("referenced-data-file", "")
        if blob.type == "deletion-vector-v1" and path in targets:
            yield path, vector_rows(unframed(puffin.get_blob_payload(blob)), targets[path].size)

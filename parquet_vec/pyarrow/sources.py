"""Interprets the arguments that `ParquetFile` and `ParquetDataset` share."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.fs
from pyarrow.parquet import core as pq

from parquet_vec.errors import Limits
from parquet_vec.format.enums import PhysicalType
from parquet_vec.format.footer import MAGIC, Footer
from parquet_vec.format.schema.schema import Schema
from parquet_vec.format.schema.types import BINARY, STRING
from parquet_vec.kernels.tables import Chunk
from parquet_vec.system.platform import is_url
from parquet_vec.system.resources import USABLE_MEMORY

LIMITS = Limits(dictionary_bytes=USABLE_MEMORY)
"""pyarrow has no limit on dictionaries."""
_FEWEST_ROWS_FOR_CODES = 1 << 16
_MOST_BYTES_PER_CODE = 3
_PLAIN_TEXT = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())


def located(source: Any, filesystem: Any) -> tuple[Any, Any]:
    """Return a source and its filesystem. A URI goes to pyarrow's filesystems, which have its credentials."""
    if filesystem is None and isinstance(source, str) and is_url(source):
        filesystem, source = pyarrow.fs._resolve_filesystem_and_path(source)  # it knows fsspec+ and hf too
    return source, filesystem


def thread_count(use_threads: bool) -> int:
    """Return the threads that a read may use, which `pyarrow.set_cpu_count` limits."""
    return pa.cpu_count() if use_threads else 1


def footer_as_file(footer: Footer, options: Mapping[str, Any]) -> pq.ParquetFile:
    """Open a footer without its pages in pyarrow, which then says what types it would give the columns."""
    data = b"".join([MAGIC, footer.data, len(footer.data).to_bytes(4, "little"), MAGIC])
    return pq.ParquetFile(pa.BufferReader(data), **options)


def dictionary_paths(schema: Schema, read_dictionary: Iterable[str | int] | None) -> list[str]:
    """Return the leaves that pyarrow would read as dictionaries. It ignores all but text and bytes."""
    if read_dictionary is None:
        return []
    named = set(read_dictionary)
    leaves = (leaf for leaf in schema.columns if leaf.path in named or leaf.index in named)
    return [leaf.path for leaf in leaves if leaf.physical_type is PhysicalType.BYTE_ARRAY]


def repetitive_text(footer: Footer, schema: pa.Schema) -> list[str]:
    """Return the text columns of a large file that store little more than an index for each row.

    They are best read as codes, which take a quarter of the memory of views and become offsets sooner.
    """
    if footer.num_rows < _FEWEST_ROWS_FOR_CODES or footer.has_locked_chunks:
        return []
    chunks = footer.tables.chunks
    names = []
    for field in footer.schema:
        position = schema.get_field_index(field.name)
        if field.column and field.type in (STRING, BINARY) and position >= 0:
            own = chunks[field.column.index :: footer.leaf_count]
            is_small = own[:, Chunk.full_size].sum() <= _MOST_BYTES_PER_CODE * footer.num_rows
            if is_small and own[:, Chunk.dictionary_offset].all() and schema[position].type in _PLAIN_TEXT:
                names.append(field.name)
    return names

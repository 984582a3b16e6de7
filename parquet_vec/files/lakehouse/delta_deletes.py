"""Reads the deletion vectors that a Delta table's log describes.

deltalake can read them too, but it gives a flag for every row of every file at once, and is ten times slower.
"""

from __future__ import annotations

import base64
import uuid
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import quote

from parquet_vec.errors import CorruptFileError
from parquet_vec.files.lakehouse.deleted_rows import DeletedRows
from parquet_vec.files.lakehouse.deletion_vectors import FRAME_BYTES, unframed, vector_rows
from parquet_vec.stats import ReadStats
from parquet_vec.storage.source import Source

_UUID_CHARACTERS = 20
# Z85 differs from the standard library's Base85 only in its alphabet.
_FROM_Z85 = str.maketrans(
    "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#",
    "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~",
)


def deleted_rows(
    descriptor: Mapping[str, Any], file_rows: int | None, file: Source, locate: Callable[[str], Source]
) -> DeletedRows:
    """Return the rows of a data file's deletion vector. `locate` gives the source of a URI in the log."""
    try:
        if file_rows is None:
            raise ValueError("the log does not count the file's rows")
        rows = vector_rows(_vector(descriptor, locate), file_rows)
        if len(rows) != descriptor["cardinality"]:
            raise ValueError(f"it has {len(rows):,} rows, but the log says {descriptor['cardinality']:,}")
    except (ValueError, IndexError) as error:
        raise CorruptFileError(f"its deletion vector is damaged: {error}", file.name) from None
    deleted = DeletedRows(file_rows)
    deleted.add(rows)
    return deleted


def _vector(descriptor: Mapping[str, Any], locate: Callable[[str], Source]) -> bytes:
    """Return the bytes of a vector: from the log itself, or from a file that has a UUID or a URI."""
    text = descriptor["pathOrInlineDv"]
    size = descriptor["sizeInBytes"]
    match descriptor["storageType"]:
        case "i":
            return _from_z85(text)[:size]
        case "u":
            directory = text[:-_UUID_CHARACTERS]
            name = f"deletion_vector_{uuid.UUID(bytes=_from_z85(text[-_UUID_CHARACTERS:]))}.bin"
            source = locate(f"{quote(directory)}/{name}" if directory else name)
        case "p":
            source = locate(text)
        case other:
            raise ValueError(f"it has the storage type {other!r}")
    reader = source.open()
    offset = descriptor["offset"] or 0
    if min(offset, size) < 0 or offset + size + FRAME_BYTES > source.size:
        raise ValueError(f"it lies outside {source.name}")
    return unframed(reader.read(offset, size + FRAME_BYTES, ReadStats()))


def _from_z85(text: str) -> bytes:
    return base64.b85decode(text.translate(_FROM_Z85))

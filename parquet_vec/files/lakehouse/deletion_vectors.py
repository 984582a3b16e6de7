"""Decodes deletion vectors, which Delta Lake and Iceberg store alike. A damaged one raises `ValueError`."""

from __future__ import annotations

import zlib

import numpy as np
from pyroaring import BitMap64

_MAGIC = b"\xd1\xd3\x39\x64"
FRAME_BYTES = 8
"""In a file, a vector has its length in four bytes before it, and its checksum in four bytes after it."""


def unframed(framed: bytes) -> bytes:
    """Return the vector within some bytes of a file, after checking it against its checksum."""
    vector = framed[4:-4]
    if zlib.crc32(vector) != int.from_bytes(framed[-4:], "big"):
        raise ValueError("a checksum is wrong")
    return vector


def vector_rows(vector: bytes, file_rows: int) -> np.ndarray:
    """Return the ascending rows of a vector, which is a magic number and a Roaring bitmap of 64 bits."""
    if not vector.startswith(_MAGIC):
        raise ValueError("a magic number is wrong")
    rows = BitMap64.deserialize(vector[len(_MAGIC) :])
    if (
        rows and rows.max() >= file_rows
    ):  # This comes first, since a few bytes can stand for billions of rows.
        raise ValueError(f"it deletes a row outside a data file of {file_rows:,} rows")
    return np.frombuffer(rows.to_array(), np.int64)

"""The readers of PLAIN and BYTE_STREAM_SPLIT pages."""

from __future__ import annotations

import numpy as np

from parquet_vec.encodings.base import ValuesVectorReader
from parquet_vec.encodings.pages import Pages
from parquet_vec.encodings.workspace import Heap, Workspace
from parquet_vec.kernels.encodings import byte_stream_split, plain


class FixedWidthPlainVectorReader(ValuesVectorReader):
    """PLAIN values of one width."""

    is_copy = True

    def decode(self, pages: Pages, target: np.ndarray, workspace: Workspace, heap: Heap) -> None:
        if plain.decode_fixed(pages.table, self.width, target):
            raise pages.error()


class NumberPlainVectorReader(FixedWidthPlainVectorReader):
    """PLAIN INT32, INT64, INT96, FLOAT and DOUBLE values."""


class FixedLenByteArrayPlainVectorReader(FixedWidthPlainVectorReader):
    """PLAIN FIXED_LEN_BYTE_ARRAY values."""


class BooleanPlainVectorReader(ValuesVectorReader):
    """PLAIN booleans, a bit each."""

    def decode(self, pages: Pages, target: np.ndarray, workspace: Workspace, heap: Heap) -> None:
        if plain.decode_booleans(pages.table, target):
            raise pages.error()


class BinaryPlainVectorReader(ValuesVectorReader):
    """PLAIN byte arrays, each after its length."""

    points_into_pages = True

    def decode(self, pages: Pages, target: np.ndarray, workspace: Workspace, heap: Heap) -> None:
        if plain.decode_binary(pages.table, pages.room.buffer, pages.room.number, self.is_text, target):
            raise pages.error()


class ByteStreamSplitVectorReader(ValuesVectorReader):
    """BYTE_STREAM_SPLIT numbers and fixed-length byte arrays."""

    def decode(self, pages: Pages, target: np.ndarray, workspace: Workspace, heap: Heap) -> None:
        if byte_stream_split.decode(pages.table, self.width, target):
            raise pages.error()

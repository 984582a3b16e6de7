"""The readers of PLAIN and BYTE_STREAM_SPLIT pages."""

from __future__ import annotations

from parquet_vec.decode.encodings.base import Pages, ValuesVectorReader
from parquet_vec.format.enums import PhysicalType
from parquet_vec.format.schema.types import ColumnDescriptor
from parquet_vec.kernels import tables
from parquet_vec.kernels.encodings import byte_stream_split, plain


class FixedWidthPlainVectorReader(ValuesVectorReader):
    """PLAIN values of one width."""

    decoder = tables.FIXED

    def decode(self, pages: Pages) -> int:
        return plain.decode_fixed(pages.table)


class NumberPlainVectorReader(FixedWidthPlainVectorReader):
    """PLAIN INT32, INT64, INT96, FLOAT and DOUBLE values."""


class FixedLenByteArrayPlainVectorReader(FixedWidthPlainVectorReader):
    """PLAIN FIXED_LEN_BYTE_ARRAY values."""


def fixed_width_reader(column: ColumnDescriptor) -> FixedWidthPlainVectorReader:
    """Return the reader of a column's PLAIN values, which have one width."""
    has_bytes = column.physical_type == PhysicalType.FIXED_LEN_BYTE_ARRAY
    return FixedLenByteArrayPlainVectorReader(column) if has_bytes else NumberPlainVectorReader(column)


class BooleanPlainVectorReader(ValuesVectorReader):
    """PLAIN booleans, a bit each."""

    decoder = tables.BOOLEANS

    def decode(self, pages: Pages) -> int:
        return plain.decode_booleans(pages.table)


class BinaryPlainVectorReader(ValuesVectorReader):
    """PLAIN byte arrays, each after its length."""

    decoder = tables.PREFIXED

    def decode(self, pages: Pages) -> int:
        return plain.decode_binary(pages.table)


class ByteStreamSplitVectorReader(ValuesVectorReader):
    """BYTE_STREAM_SPLIT numbers and fixed-length byte arrays."""

    decoder = tables.SPLIT

    def decode(self, pages: Pages) -> int:
        return byte_stream_split.decode(pages.table)

"""The readers of the three delta encodings."""

from __future__ import annotations

from parquet_vec.encodings.base import ValuesVectorReader
from parquet_vec.encodings.heap import make_rooms
from parquet_vec.encodings.pages import Pages
from parquet_vec.format.types import ColumnDescriptor
from parquet_vec.kernels import tables
from parquet_vec.kernels.encodings import delta, delta_binary


class DeltaBinaryPackingVectorReader(ValuesVectorReader):
    """DELTA_BINARY_PACKED integers."""

    decoder = tables.DELTA

    def decode(self, pages: Pages) -> int:
        return delta.decode(pages.table)


class DeltaLengthByteArrayVectorReader(ValuesVectorReader):
    """DELTA_LENGTH_BYTE_ARRAY: the lengths, then the bytes."""

    decoder = tables.DELTA_LENGTHS

    def decode(self, pages: Pages) -> int:
        table = pages.table
        return delta_binary.read_lengths(table, self.decoder) or delta_binary.view_values(table, self.decoder)


class DeltaByteArrayVectorReader(ValuesVectorReader):
    """DELTA_BYTE_ARRAY: each value as a prefix of the one before it, and a suffix."""

    def __init__(self, column: ColumnDescriptor) -> None:
        super().__init__(column)
        self.decoder = tables.FIXED_PREFIXES if column.length else tables.DELTA_PREFIXES

    def decode(self, pages: Pages) -> int:
        table, decoder = pages.table, self.decoder
        largest = delta_binary.read_lengths(table, decoder) or delta_binary.measure(table, decoder)
        if largest < 0:
            return largest
        is_fixed = decoder == tables.FIXED_PREFIXES
        make_rooms(*pages)
        delta_binary.join(table, decoder, pages.workspace.scratch("joined values", largest * is_fixed))
        return 0 if is_fixed else delta_binary.view_values(table, decoder)

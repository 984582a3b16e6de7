"""The readers of the three delta encodings."""

from __future__ import annotations

from parquet_vec.decode.encodings.base import Pages, ValuesVectorReader
from parquet_vec.format.schema.types import ColumnDescriptor
from parquet_vec.kernels import tables
from parquet_vec.kernels.encodings import delta, delta_binary
from parquet_vec.kernels.runtime.memory import PADDING, bytes_at
from parquet_vec.kernels.tables import Page
from parquet_vec.kernels.text.views import address_of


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
        decoder = self.decoder
        return delta_binary.read_lengths(table, decoder, None) or delta_binary.view_values(table, decoder)


class DeltaByteArrayVectorReader(ValuesVectorReader):
    """DELTA_BYTE_ARRAY: each value as a prefix of the one before it, and a suffix."""

    previous_value = b""
    """The last value of the page before. Only parquet-mr before 1.8 writes pages that need it."""
    last_value = b""
    """After `init_from_page`: what the next page has for its `previous_value`."""

    def __init__(self, column: ColumnDescriptor) -> None:
        super().__init__(column)
        self.decoder = tables.FIXED_PREFIXES if column.length else tables.DELTA_PREFIXES

    def decode(self, pages: Pages) -> int:
        table = pages.table
        decoder = self.decoder
        previous = self.previous_value + bytes(PADDING)
        table[0, Page.found.carried] = address_of(previous)
        table[0, Page.found.carried_size] = len(self.previous_value)
        if (
            delta_binary.read_lengths(table, decoder, None)
            or (size := delta_binary.measure(table, decoder)) < 0
        ):
            return -1
        (suffixes,) = pages.buffers  # this keeps them alive until they are joined
        delta_binary.join(table, decoder, pages.give_body(size))
        del suffixes

        columns = [Page.counts.present, Page.memory.lengths, Page.memory.values_end]
        count, lengths, end = table[0, columns].tolist()
        self.last_value = self.previous_value
        if count:
            last_size = bytes_at(lengths, lengths + 4 * count).cast("I")[-1]
            self.last_value = bytes(bytes_at(end - last_size, end))
        return 0 if decoder == tables.FIXED_PREFIXES else delta_binary.view_values(table, decoder)

"""The readers of the three delta encodings."""

from __future__ import annotations

import numpy as np

from parquet_vec.decode.encodings.base import ValuesVectorReader
from parquet_vec.decode.encodings.pages import Pages
from parquet_vec.decode.values.text_buffers import add_text_buffers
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
        table, decoder = pages.table, self.decoder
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
        table, decoder = pages.table, self.decoder
        prefixes, portions = delta_binary.find_first_prefixes(table, decoder)
        carried = self._carry_values(pages) if prefixes else b""  # the table points into it until the join
        scratch = pages.workspace.scratch("skipped values", portions + len(carried)) if portions else None
        if delta_binary.read_lengths(table, decoder, scratch):
            return -1
        if (largest := delta_binary.measure(table, decoder)) < 0:
            return -1
        is_fixed = decoder == tables.FIXED_PREFIXES
        add_text_buffers(table, pages.text_of, pages.workspace)
        delta_binary.join(table, decoder, pages.workspace.scratch("joined values", largest * is_fixed))
        if not pages.values_before:
            self._note_last_value(*table[0, [Page.present, Page.lengths, Page.values_end]].tolist())
        return 0 if is_fixed else delta_binary.view_values(table, decoder)

    def _note_last_value(self, count: int, lengths: int, end: int) -> None:
        size = bytes_at(lengths, lengths + 4 * count).cast("I")[-1] if count else 0
        self.last_value = bytes(bytes_at(end - size, end)) if count else self.previous_value

    def _carry_values(self, pages: Pages) -> bytes:
        """Give each page that starts with a prefix the value before it."""
        table = pages.table
        rows = np.flatnonzero((table[:, Page.decoder] == self.decoder) & (table[:, Page.carried_size] > 0))
        values = pages.values_before(table[rows]) if pages.values_before else [self.previous_value]
        carried, sizes = b"".join([*values, bytes(PADDING)]), np.array(list(map(len, values)))
        table[rows, Page.carried] = address_of(carried) + sizes.cumsum() - sizes
        table[rows, Page.carried_size] = sizes
        return carried

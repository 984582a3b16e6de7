"""Estimates the bytes that DELTA_BYTE_ARRAY values gain once their shared prefixes are written out.

In every other encoding, a page is as large as the bytes of its values, or they have a known width. Here they
can be thousands of times larger, so a read that bounds its memory adds this gain to the size of each entry.
Only the pages tell it: the size statistics of Arrow C++ leave out each value that repeats the one before.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from parquet_vec.decode.leaf_buffers import LeafBuffers
from parquet_vec.decode.pages.stored_pages import StoredChunk
from parquet_vec.errors import ParquetError
from parquet_vec.format.enums import EncodingId
from parquet_vec.format.scanning import scanner_layout
from parquet_vec.format.schema.types import ColumnDescriptor
from parquet_vec.format.thrift import I32, Struct, field, list_of
from parquet_vec.kernels.encodings.delta_binary import sum_first_prefixes
from parquet_vec.kernels.pages.headers import PageLocation
from parquet_vec.kernels.runtime.memory import PADDING
from parquet_vec.kernels.statistics import ChunkEncodings, scan_prefix_bytes
from parquet_vec.kernels.tables import MOST_PREFIX_BYTES

_MOST_VALUES_SAMPLED = 1 << 22  # of one page, whose header may claim any number
_VALUES_PER_AVERAGE = 4096


class _MetaData(Struct):
    encodings: Sequence[int] = field(2, list_of(I32), ())


class _Chunk(Struct):
    meta_data: _MetaData | None = field(3, _MetaData)


_LAYOUT = scanner_layout(_Chunk, {"meta_data.encodings": ChunkEncodings.start})


def stated_prefix_bytes(row_groups: np.ndarray, leaves: np.ndarray) -> np.ndarray:
    """Return the gain of an entry in each chunk of these leaves, or -1 where pages must be sampled."""
    gains = np.empty((len(row_groups), len(leaves)), np.int64)
    scan_prefix_bytes(row_groups, leaves, _LAYOUT, gains)
    return gains


def has_prefixed_text(row_groups: np.ndarray, column: ColumnDescriptor) -> bool:
    """Return True if any of a column's chunks may hold far more text than its size in the footer."""
    return bool((stated_prefix_bytes(row_groups, LeafBuffers([column], {}).table) < 0).any())


def sampled_prefix_bytes(chunk: StoredChunk, page_locations: np.ndarray) -> int:
    """Return the average gain of an entry in the stretch of these pages where that is largest.

    Every page is decompressed for this, since the long values may all be in one of them.
    """
    may_have_prefixes = (page_locations[:, PageLocation.is_dictionary] == 0) & (
        page_locations[:, PageLocation.has_indices] == 0
    )
    pages = page_locations[may_have_prefixes].tolist()
    return max((_prefix_bytes_of_page(chunk, page_location) for page_location in pages), default=0)


def _prefix_bytes_of_page(chunk: StoredChunk, page_location: list[int]) -> int:
    try:
        page = chunk.page_at(
            page_location[PageLocation.start],
            page_location[PageLocation.page],
            page_location[PageLocation.stop],
        )
        if not page.is_data or page.details.encoding != EncodingId.DELTA_BYTE_ARRAY:
            return 0
        values = chunk.encoded_values(page, verifies_checksum=False)
    except ParquetError:
        return 0  # decoding reports the damage, after the rows that come before it
    lengths = np.zeros(min(page.details.num_values, _MOST_VALUES_SAMPLED), np.uint32)
    if not sum_first_prefixes(b"".join([values, bytes(PADDING)]), len(values), lengths):
        return 0
    sums = np.add.reduceat(lengths, np.arange(0, len(lengths), _VALUES_PER_AVERAGE), dtype=np.int64)
    gain = int(sums.max()) // min(len(lengths), _VALUES_PER_AVERAGE)
    return min(gain, len(values), MOST_PREFIX_BYTES)  # no prefix is longer than its page

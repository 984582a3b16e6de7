"""Scans the statistics and encodings of column chunks, which a footer's first scan leaves out.

Only the reads that need them pay for this.
"""

from __future__ import annotations

from parquet_vec.kernels.encodings.varint import read_varint, read_zigzag
from parquet_vec.kernels.runtime.flow import stack_space
from parquet_vec.kernels.runtime.jit import Input, Output, helper, kernel
from parquet_vec.kernels.runtime.memory import choose, least, load_u8, store_i64
from parquet_vec.kernels.runtime.rows import Row, Rows, row_at
from parquet_vec.kernels.tables import MOST_PREFIX_BYTES, Leaf, RowGroup, chunk_at
from parquet_vec.kernels.thrift import I64, clear_row, scan_struct


class ChunkStatistics(Row):
    """What a footer says of one chunk's values. An absent number is negative.

    Each bound takes two columns: the address of its bytes, and their number.
    """

    physical_type: int
    entries: int
    dictionary_offset: int
    elsewhere: int
    elsewhere_size: int
    """The length of the name of another file that holds the chunk's pages."""
    bloom_offset: int
    column_index_offset: int
    null_count: int
    nan_count: int
    low: int
    low_size: int
    high: int
    high_size: int
    old_low: int
    old_low_size: int
    old_high: int
    old_high_size: int
    """The `old_` bounds are the deprecated `min` and `max`. The others are `min_value` and `max_value`."""
    histogram: int
    histogram_end: int
    histogram_size: int
    """The length of the histogram of definition levels, whose two ends count from the chunk's struct."""
    confirmed_nulls: int
    """The null count if the histogram agrees with it, or else negative. Writers have got the count wrong."""


class ChunkEncodings(Row):
    """Where a chunk's list of encodings lies, counted from the start of its struct."""

    start: int
    end: int
    count: int


_encodings_at = row_at(ChunkEncodings)
_ENCODINGS_BYTES = ChunkEncodings.nbytes
_spare_encodings = stack_space(_ENCODINGS_BYTES)
_BYTE_ARRAY, _FIXED_LEN_BYTE_ARRAY = 6, 7
_LISTED_DELTA_BYTE_ARRAY = 14  # the encoding's number, 7, as a zigzag varint
_LONGEST_CHUNK = 1 << 32  # a decrypted chunk's struct lies outside its footer, whose end is no bound
_ROW_BYTES = ChunkStatistics.nbytes


@helper
def _nulls_by_histogram(position: int, size: int, rows: int) -> int:
    """Return how many entries a histogram puts below the highest definition level.

    The histogram is a Thrift list of `size` counts at `position`. Return -1 unless they add up to `rows`.
    """
    header = load_u8(position)
    position += 1
    if header & 15 != I64:
        return -1
    if header >> 4 == 15:
        _, position = read_varint(position)
    total = count = 0
    for _ in range(size):
        count, position = read_zigzag(position)
        if not 0 <= count <= rows - total:
            return -1
        total += count
    return choose(total == rows, rows - count, -1)


@kernel
def scan_statistics(
    row_groups: Rows[RowGroup], column: int, layout: Input, table: Rows[ChunkStatistics]
) -> None:
    """Fill a row of `table` with the statistics of one column's chunk in each row group.

    `layout` has the rules for `scan_struct`. The footer's scan has already shown that each chunk is sound
    Thrift.
    """
    for number in range(row_groups.size):
        row_group = row_groups[number]
        row = table[number]
        start = row_group.footer + chunk_at(row_group.chunks)[column].position
        clear_row(row.at, _ROW_BYTES)
        scan_struct(start, start + _LONGEST_CHUNK, layout.start, row.at, 0)
        row.low += start
        row.high += start
        row.old_low += start
        row.old_high += start
        if row.histogram_size > 0:
            nulls = _nulls_by_histogram(start + row.histogram, row.histogram_size, row_group.rows)
            row.confirmed_nulls = choose(nulls == row.null_count, nulls, -1)


@helper
def _prefix_bytes(row_group: RowGroup, leaf: Leaf, layout: int) -> int:
    """Return a chunk's `Span.prefix_bytes`, which is zero unless its encodings include DELTA_BYTE_ARRAY."""
    start = row_group.footer + chunk_at(row_group.chunks)[leaf.column].position
    found = _encodings_at(_spare_encodings())
    clear_row(found.at, _ENCODINGS_BYTES)
    scan_struct(start, start + _LONGEST_CHUNK, layout, found.at, 0)
    has_prefixes = 0
    for position in range(found.start + 1, found.end):
        has_prefixes |= load_u8(start, position) == _LISTED_DELTA_BYTE_ARRAY
    if not has_prefixes:
        return 0
    if leaf.physical_type == _FIXED_LEN_BYTE_ARRAY:
        return least(leaf.stored_width, MOST_PREFIX_BYTES)
    return -1


@kernel
def scan_prefix_bytes(
    row_groups: Rows[RowGroup], leaves: Rows[Leaf], layout: Input, estimates: Output
) -> None:
    """Write to `estimates` an int64 `Span.prefix_bytes` for each leaf of each row group."""
    count = 0
    for row_group in row_groups:
        for leaf in leaves:
            estimate = 0
            if leaf.physical_type >= _BYTE_ARRAY:
                estimate = _prefix_bytes(row_group, leaf, layout.start)
            store_i64(estimates.start, count, estimate)
            count += 1

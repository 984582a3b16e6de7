"""What a footer says of its column chunks beyond the chunk table, scanned only for reads that need it."""

from __future__ import annotations

from parquet_vec.kernels.encodings.varint import read_varint, read_zigzag
from parquet_vec.kernels.runtime.flow import stack_space
from parquet_vec.kernels.runtime.jit import Input, Output, helper, kernel
from parquet_vec.kernels.runtime.memory import choose, least, load_u8, store_i64
from parquet_vec.kernels.runtime.rows import Row, Rows, row_at
from parquet_vec.kernels.tables import MOST_PREFIX_BYTES, Leaf, RowGroup, chunk_at
from parquet_vec.kernels.thrift import I64, clear_row, scan_struct


class ChunkStatistics(Row):
    """A number is negative where it is absent. Each bound is an address, and a size."""

    physical_type: int
    entries: int
    dictionary_offset: int
    elsewhere: int
    elsewhere_size: int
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
    histogram: int
    histogram_end: int
    histogram_size: int
    confirmed_nulls: int
    """The null count, if the histogram of definition levels agrees: writers have got it wrong by itself."""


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
_LONGEST_CHUNK = 1 << 32  # one that has been decrypted lies outside its footer
_ROW_BYTES = ChunkStatistics.nbytes


@helper
def _nulls_by_histogram(position: int, size: int, rows: int) -> int:
    """The entries below the highest level, if a list of counts adds up to the rows; or else -1."""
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
    """Fill a row for each row group's chunk of a column. The footer's scan has shown that each is sound
    Thrift."""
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
def scan_prefix_bytes(row_groups: Rows[RowGroup], leaves: Rows[Leaf], layout: Input, gains: Output) -> None:
    """Write the `prefix_bytes` of the span of each leaf of each row group."""
    count = 0
    for row_group in row_groups:
        for leaf in leaves:
            gain = 0
            if leaf.physical_type >= _BYTE_ARRAY:
                gain = _prefix_bytes(row_group, leaf, layout.start)
            store_i64(gains.start, count, gain)
            count += 1

"""The statistics of one leaf's chunks, scanned from their footers into a table."""

from __future__ import annotations

from parquet_vec.kernels.encodings.varint import read_varint, read_zigzag
from parquet_vec.kernels.runtime.jit import Input, helper, kernel
from parquet_vec.kernels.runtime.memory import choose, load_u8
from parquet_vec.kernels.runtime.rows import Row, Rows
from parquet_vec.kernels.tables import Part, chunk_at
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


_LONGEST_CHUNK = 1 << 32  # one that has been decrypted lies outside its footer
_ROW_BYTES = ChunkStatistics.nbytes


@helper
def _nulls_by_histogram(position: int, size: int, rows: int) -> int:
    """The entries below the highest level, if a list of counts adds up to the rows; or else -1."""
    header, position = load_u8(position), position + 1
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
def scan_statistics(parts: Rows[Part], column: int, layout: Input, table: Rows[ChunkStatistics]) -> None:
    """Fill a row for each part's chunk of a column. The footer's scan has shown that each is sound Thrift."""
    for number in range(parts.size):
        part, row = parts[number], table[number]
        start = part.footer + chunk_at(part.chunks)[column].position
        clear_row(row.at, _ROW_BYTES)
        scan_struct(start, start + _LONGEST_CHUNK, layout.start, row.at, 0)
        row.low, row.high, row.old_low, row.old_high = (
            row.low + start, row.high + start, row.old_low + start, row.old_high + start,
        )  # fmt: skip
        if row.histogram_size > 0:
            nulls = _nulls_by_histogram(start + row.histogram, row.histogram_size, part.rows)
            row.confirmed_nulls = choose(nulls == row.null_count, nulls, -1)

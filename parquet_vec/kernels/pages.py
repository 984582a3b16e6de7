"""The page table, through which a run of pages reaches the kernels that decode it.

`locate` turns header rows into its rows: the addresses of each page's sections, in which V1 and V2 pages
look the same.
"""

from __future__ import annotations

from parquet_vec.kernels.runs import (
    DEFINITION_ENCODING,
    DEFINITION_SIZE,
    FULL_SIZE,
    HEADER_BYTES,
    OFFSET,
    REPETITION_ENCODING,
    REPETITION_SIZE,
    VALUE_COUNT,
    level_bytes,
)
from parquet_vec.kernels.runtime.faults import BAD_LEVELS_LENGTH, MISPLACED, fault
from parquet_vec.kernels.runtime.jit import Input, Output, brief_kernel, helper
from parquet_vec.kernels.runtime.memory import least, load_i64, load_u32, store_i64

# A row of the page table. Each section's address is followed by that of its end. COUNT includes nulls,
# and PRESENT does not. A kernel leaves in STATUS the address after what it read, or a fault.
REPETITION, DEFINITION, VALUES, VALUES_END, COUNT, PRESENT, STATUS = 0, 2, 4, 5, 6, 7, 8
PAGE_FIELDS = 9
PAGE_BYTES = 8 * PAGE_FIELDS

_BIT_PACKED = 4

# Where a run's pages are: as stored; decompressed into a second buffer; or, given as a positive width,
# with the bytes that plain values of that width would take moved there.
IN_PLACE, DECOMPRESSED = 0, -1


@helper
def report(page: int, status: int) -> int:
    """Record a page's status, and return whether it is a fault."""
    store_i64(page, STATUS, status)
    return 1 if status < 0 else 0


@helper
def _mark_levels(
    page: int, section: int, position: int, end: int, size: int, encoding: int, width: int
) -> int:
    """Record one section of levels and return the position after it, which may be past `end`.

    In a V1 page its size follows from its encoding, or from four bytes before it.
    """
    if size < 0:
        size = (load_i64(page, COUNT) * width + 7) >> 3
        if width and encoding != _BIT_PACKED:
            size = load_u32(least(position, end))
            position += 4
    store_i64(page, section, position)
    store_i64(page, section + 1, position + size)
    return position + size


@brief_kernel
def locate(
    headers: Input,
    stored: Input,
    first: int,
    second: Input,
    placement: int,
    repetition_width: int,
    definition_width: int,
    pages: Output,
) -> int:
    """Fill the page table. `stored` holds the file's bytes from offset `first` on. Return 1 for a fault."""
    page, moved = pages.start, second.start
    for row in range(headers.start, headers.end, HEADER_BYTES):
        count, size = load_i64(row, VALUE_COUNT), load_i64(row, FULL_SIZE)
        store_i64(page, COUNT, count)
        store_i64(page, PRESENT, count)
        store_i64(page, STATUS, 0)  # a wrong guess at the placement may have left a fault
        start, left_behind = stored.start + load_i64(row, OFFSET) - first, size
        if placement > 0:
            left_behind = size - count * placement
        elif placement == DECOMPRESSED and load_i64(row, REPETITION_SIZE) >= 0:
            left_behind = level_bytes(row)
        elif placement == DECOMPRESSED:
            start, moved = moved, moved + size
        end = start + left_behind
        levels, encoding = load_i64(row, REPETITION_SIZE), load_i64(row, REPETITION_ENCODING)
        position = _mark_levels(page, REPETITION, start, end, levels, encoding, repetition_width)
        levels, encoding = load_i64(row, DEFINITION_SIZE), load_i64(row, DEFINITION_ENCODING)
        position = _mark_levels(page, DEFINITION, position, end, levels, encoding, definition_width)
        if placement > 0 and position != end:
            return report(page, fault(MISPLACED, 0))
        if position > end:
            return report(page, fault(BAD_LEVELS_LENGTH, position - start))
        if left_behind < size:
            position, moved = moved, moved + size - left_behind
            end = moved
        store_i64(page, VALUES, position)
        store_i64(page, VALUES_END, end)
        page += PAGE_BYTES
    return 0

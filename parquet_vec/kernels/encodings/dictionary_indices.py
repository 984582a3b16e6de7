"""PLAIN_DICTIONARY and RLE_DICTIONARY: a byte with the width of the indices, and then their hybrid runs."""

from __future__ import annotations

from parquet_vec.kernels.compute.gather import gather_eight, is_common_width
from parquet_vec.kernels.encodings.bit_packing import (
    fits_lanes,
    group_plan,
    read_bits,
    unpack_group,
)
from parquet_vec.kernels.encodings.hybrid import PACKED, read_run
from parquet_vec.kernels.runtime.faults import BAD_INDEX, BAD_WIDTH, TRUNCATED, fault
from parquet_vec.kernels.runtime.jit import GroupPlan, U8x16, helper, kernel
from parquet_vec.kernels.runtime.memory import (
    choose,
    copy_bytes,
    least,
    load_i64,
    load_u8,
    load_u32,
    store_i32,
)
from parquet_vec.kernels.runtime.rows import Rows
from parquet_vec.kernels.runtime.simd import (
    greater_lanes,
    greatest_lane,
    lesser_lanes,
    load_bytes,
    repeat_byte,
    repeat_lane,
    repeat_word,
    store_register,
)
from parquet_vec.kernels.tables import INDICES, Page, is_sparse, report

WIDTH_IN_PAGE = -1
"""The `index_width` which says that each page gives the width in its first byte."""


@helper
def _gather_groups(
    data: int, bits: int, plan: GroupPlan, groups: int, table: int, size: int, width: int, target: int
) -> int:
    """Write the table's entries for some groups of eight packed indices, and return the greatest index.

    Indices are clamped to the table's `size`, so the caller can check the greatest afterwards. If `table` is
    zero, the indices themselves are written.
    """
    last = repeat_lane(size - 1)
    greatest = repeat_lane(0)
    for _ in range(groups):
        indices = unpack_group(data, bits, plan)
        greatest = greater_lanes(greatest, indices)
        if table:
            gather_eight(table, width, lesser_lanes(indices, last), target)
        else:
            store_register(target, 0, indices)
        data += bits
        target += 8 * width
    return greatest_lane(greatest)


@helper
def _repeat_entry(table: int, width: int, index: int) -> U8x16:
    """Return a register full of copies of one entry, or of the index if `table` is zero.

    The table need not be padded.
    """
    if width == 16:
        return load_bytes(table, index)
    if width == 8:
        return repeat_word(load_i64(table, index))
    if width == 4:
        return repeat_word((load_u32(table, index) if table else index) * 0x1_0000_0001)
    return repeat_byte(load_u8(table, index))


@helper
def _look_up(
    position: int, end: int, bits: int, count: int, table: int, size: int, width: int, target: int
) -> int:
    """Decode exactly `count` indices of `bits` bits, and write their entries of `width` bytes to `target`.

    The table has `size` entries. If `table` is zero, the checked indices themselves are written, as int32.
    Return the address after the last run that was read, or a fault.
    """
    is_wide = is_common_width(width) and fits_lanes(bits) and size > 0
    plan = group_plan(bits)
    total = count
    while count > 0:
        length, value, data, position = read_run(position, end, bits, count)
        if length < 0:
            return fault(TRUNCATED, total - count)
        done = 0
        greatest = value
        if is_wide and value == PACKED:
            done = length & ~7
            # Constants give each common case a loop of its own.
            if not table:
                greatest = _gather_groups(data, bits, plan, length >> 3, 0, size, 4, target)
            elif width == 4:
                greatest = _gather_groups(data, bits, plan, length >> 3, table, size, 4, target)
            elif width == 8:
                greatest = _gather_groups(data, bits, plan, length >> 3, table, size, 8, target)
            elif width == 16:
                greatest = _gather_groups(data, bits, plan, length >> 3, table, size, 16, target)
            else:
                greatest = _gather_groups(data, bits, plan, length >> 3, table, size, 1, target)
        elif is_wide and value < size:
            entries = _repeat_entry(table, width, value)
            # Stores may pass the end of the run, but not that of the page.
            filled = least(length * width + 127, count * width) & ~127
            for line in range(target, target + filled, 128):
                for register in range(8):
                    store_register(line, register, entries)
            done = length if filled >= length * width else filled // width
        while done < length and greatest < size:
            greatest = read_bits(data, done * bits, bits) if value == PACKED else value
            if not table:
                store_i32(target, done, greatest)
            elif greatest < size:
                copy_bytes(target + done * width, table + greatest * width, width)
            done += 1
        if greatest >= size:
            return fault(BAD_INDEX, greatest)
        count -= length
        target += length * width
    return position


@helper
def find_indices(page: Page, index_width: int) -> tuple[int, int]:
    """Return the bit width of a page's indices, or a fault, and the address at which their runs start."""
    start = page.memory.values
    bits = index_width
    if index_width == WIDTH_IN_PAGE:
        if page.counts.present == 0:
            return 0, start
        if start >= page.memory.values_end:
            return fault(TRUNCATED, 0), start
        bits = load_u8(start)
        start += 1
    return (bits if bits <= 32 else fault(BAD_WIDTH, bits)), start


@kernel
def decode_indices(pages: Rows[Page], index_width: int) -> int:
    """Write the dictionary entry for each index of the pages that have indices, except sparse pages.

    A page that `keeps_indices`, or has no table, gets the checked indices themselves. A file's pages state
    the bit width of their indices, so for them `index_width` is `WIDTH_IN_PAGE`.
    """
    for page in pages:
        if page.plan.decoder != INDICES or is_sparse(page):
            continue
        table = choose(page.plan.keeps_indices, 0, page.found.table)
        width = choose(page.plan.keeps_indices, 4, page.found.width)
        status, start = find_indices(page, index_width)
        if status >= 0:
            end = page.memory.values_end
            size = page.found.table_size
            status = _look_up(start, end, status, page.counts.present, table, size, width, page.found.decoded)
        if report(page, status):
            return -1
    return 0


@helper
def read_wanted_indices(page: Page) -> int:
    """Replace each of a sparse page's `positions` with the checked index of the value at that position.

    No other index is unpacked. Return the address after the last run that was read, or a fault.
    """
    bits, position = find_indices(page, WIDTH_IN_PAGE)
    if bits < 0:
        return bits
    first = length = value = data = 0
    for entry in range(page.memory.positions, page.memory.positions + 4 * page.counts.picked, 4):
        while load_u32(entry) >= first + length:
            first += length
            length, value, data, position = read_run(
                position, page.memory.values_end, bits, page.counts.present - first
            )
            if length < 0:
                return fault(TRUNCATED, first)
        index = read_bits(data, (load_u32(entry) - first) * bits, bits) if value == PACKED else value
        if index >= page.found.table_size:
            return fault(BAD_INDEX, index)
        store_i32(entry, 0, index)
    return position

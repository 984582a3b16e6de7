"""PLAIN_DICTIONARY and RLE_DICTIONARY: a byte with the width of the keys, and then their hybrid runs."""

from __future__ import annotations

from parquet_vec.kernels.compute.gather import gather_eight, is_common_width
from parquet_vec.kernels.encodings.bit_packing import (
    fits_lanes,
    group_plan,
    read_bits,
    unpack_group,
)
from parquet_vec.kernels.encodings.hybrid import PACKED, read_run
from parquet_vec.kernels.runtime.faults import BAD_KEY, BAD_WIDTH, TRUNCATED, fault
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
from parquet_vec.kernels.tables import KEYS, Page, is_sparse, report

WIDTH_IN_PAGE = -1


@helper
def _gather_groups(
    data: int, bits: int, plan: GroupPlan, groups: int, table: int, size: int, width: int, target: int
) -> int:
    """Write the entries of groups of eight packed keys, and return the greatest key.

    Keys are clamped to the table, so the caller can check that one afterwards.
    """
    last, greatest = repeat_lane(size - 1), repeat_lane(0)
    for _ in range(groups):
        keys = unpack_group(data, bits, plan)
        greatest = greater_lanes(greatest, keys)
        if table:
            gather_eight(table, width, lesser_lanes(keys, last), target)
        else:
            store_register(target, 0, keys)
        data, target = data + bits, target + 8 * width
    return greatest_lane(greatest)


@helper
def _repeat_entry(table: int, width: int, key: int) -> U8x16:
    """A register full of one entry. The table need not be padded."""
    if width == 16:
        return load_bytes(table, key)
    if width == 8:
        return repeat_word(load_i64(table, key))
    if width == 4:
        return repeat_word((load_u32(table, key) if table else key) * 0x1_0000_0001)
    return repeat_byte(load_u8(table, key))


@helper
def _look_up(
    position: int, end: int, bits: int, count: int, table: int, size: int, width: int, target: int
) -> int:
    """Write exactly `count` entries of a table of `size`; with no table, the checked keys themselves."""
    is_wide = is_common_width(width) and fits_lanes(bits) and size > 0
    plan, total = group_plan(bits), count
    while count > 0:
        length, value, data, position = read_run(position, end, bits, count)
        if length < 0:
            return fault(TRUNCATED, total - count)
        done, greatest = 0, value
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
            for block in range(target, target + filled, 128):
                for register in range(8):
                    store_register(block, register, entries)
            done = length if filled >= length * width else filled // width
        while done < length and greatest < size:
            greatest = read_bits(data, done * bits, bits) if value == PACKED else value
            if not table:
                store_i32(target, done, greatest)
            elif greatest < size:
                copy_bytes(target + done * width, table + greatest * width, width)
            done += 1
        if greatest >= size:
            return fault(BAD_KEY, greatest)
        count, target = count - length, target + length * width
    return position


@helper
def find_keys(page: Page, key_width: int) -> tuple[int, int]:
    """The width of a page's keys, or a fault; and where their runs start."""
    start, bits = page.values, key_width
    if key_width == WIDTH_IN_PAGE:
        if page.present == 0:
            return 0, start
        if start >= page.values_end:
            return fault(TRUNCATED, 0), start
        bits, start = load_u8(start), start + 1
    return (bits if bits <= 32 else fault(BAD_WIDTH, bits)), start


@kernel
def decode_keys(pages: Rows[Page], key_width: int) -> int:
    """Write the table entry of each key; or the checked keys, for a page that keeps them or has no table.

    Dictionary pages state their own key width: pass `WIDTH_IN_PAGE`. Sparse pages are left out.
    """
    for page in pages:
        if page.decoder != KEYS or is_sparse(page):
            continue
        table, width = choose(page.keeps_keys, 0, page.table), choose(page.keeps_keys, 4, page.width)
        status, start = find_keys(page, key_width)
        if status >= 0:
            end, size = page.values_end, page.table_size
            status = _look_up(start, end, status, page.present, table, size, width, page.decoded)
        if report(page, status):
            return -1
    return 0


@helper
def read_wanted_keys(page: Page) -> int:
    """Put the checked key of each wanted value in the place of its position. No other key is unpacked."""
    bits, position = find_keys(page, WIDTH_IN_PAGE)
    if bits < 0:
        return bits
    first = length = value = data = 0
    for entry in range(page.positions, page.positions + 4 * page.picked, 4):
        while load_u32(entry) >= first + length:
            first += length
            length, value, data, position = read_run(position, page.values_end, bits, page.present - first)
            if length < 0:
                return fault(TRUNCATED, first)
        key = read_bits(data, (load_u32(entry) - first) * bits, bits) if value == PACKED else value
        if key >= page.table_size:
            return fault(BAD_KEY, key)
        store_i32(entry, 0, key)
    return position

"""The RLE / bit-packing hybrid, which holds levels, dictionary keys and booleans.

run        := varint(groups << 1 | 1) <groups of eight bit-packed values>
            | varint(length << 1) <the repeated value, in whole bytes>
"""

from __future__ import annotations

from parquet_vec.kernels.compute.bitmap import STEP, count_bits
from parquet_vec.kernels.compute.gather import gather_eight, is_common_width
from parquet_vec.kernels.encodings.bit_packing import (
    bits_as_bytes,
    fits_lanes,
    group_plan,
    read_bits,
    unpack_group,
)
from parquet_vec.kernels.encodings.varint import read_varint
from parquet_vec.kernels.runtime.faults import BAD_KEY, BAD_LEVEL, BAD_WIDTH, TRUNCATED, fault
from parquet_vec.kernels.runtime.jit import Plan, U8x16, helper, kernel
from parquet_vec.kernels.runtime.memory import (
    bit_length,
    choose,
    copy_bytes,
    fill_bytes,
    least,
    load_i64,
    load_u8,
    load_u32,
    low_bits,
    store_i32,
    store_i64,
    store_u8,
)
from parquet_vec.kernels.runtime.rows import Rows
from parquet_vec.kernels.runtime.simd import (
    greater_lanes,
    greatest_lane,
    lesser_lanes,
    load_bytes,
    low_bytes,
    repeat_byte,
    repeat_lane,
    repeat_word,
    store_register,
)
from parquet_vec.kernels.tables import BIT_LEVELS, BYTE_LEVELS, KEYS, RUNS, Leaf, Page, is_sparse, report

PACKED = -1
WIDTH_IN_PAGE = -1


@helper
def read_run(position: int, end: int, width: int, wanted: int) -> tuple[int, int, int, int]:
    """Return a run's length, its value or `PACKED`, where its data starts, and where the next run does.

    The length is at most `wanted`, and negative if the bytes end before the run does.
    """
    header, data = read_varint(position)
    length = header >> 1 & 0x7FFF_FFFF
    if header & 1:
        # Some writers cut the last group short, so only the values that are wanted must be there.
        after, length, value = data + length * width, least(8 * length, wanted), PACKED
        needed = data + (length * width + 7 >> 3)
    else:
        after, length = data + (width + 7 >> 3), least(length, wanted)
        value, needed = low_bits(load_i64(data), width + 7 & ~7), after
    return (length if needed <= end else -1), value, data, least(after, end)


@helper
def _write_bits(position: int, end: int, count: int, bitmap: int) -> int:
    """Write values of width 1 to a padded bitmap: packed runs already are one."""
    bit = pending = 0
    while bit < count:
        length, value, data, position = read_run(position, end, 1, count - bit)
        if length < 0:
            return fault(TRUNCATED, bit)
        if value > 1:
            return fault(BAD_LEVEL, value)
        if value != PACKED and length > 8 * STEP:
            store_u8(bitmap, bit >> 3, pending | -value << (bit & 7))
            fill_bytes(bitmap + (bit >> 3) + 1, -value, (length >> 3) + 1)
            bit += length
            pending, length = low_bits(-value, bit & 7), 0
        while length > 0:
            step = least(length, STEP)
            pending |= low_bits(choose(value == PACKED, load_i64(data), -value), step) << (bit & 7)
            store_i64(bitmap + (bit >> 3), 0, pending)
            pending >>= (bit & 7) + step & ~7
            bit, length, data = bit + step, length - step, data + STEP // 8
    return position


@kernel
def decode_validity(pages: Rows[Page]) -> int:
    """Write definition levels of at most 1 as a bitmap, and count the values that are present."""
    for page in pages:
        if page.level_form == BIT_LEVELS:
            if report(page, _write_bits(page.definitions, page.definitions_end, page.count, page.validity)):
                return -1
            page.present = page.kept = count_bits(page.validity, 0, page.count)
    return 0


@helper
def _write_bytes(position: int, end: int, width: int, bound: int, count: int, target: int) -> int:
    """Write exactly `count` values of at most `bound`, a byte each."""
    plan, greatest, stop = group_plan(width), repeat_lane(0), target + count
    as_bytes = bits_as_bytes()
    while target < stop:
        length, value, data, position = read_run(position, end, width, stop - target)
        if length < 0:
            return fault(TRUNCATED, count - (stop - target))
        if value == PACKED:
            for group in range(length >> 3):
                if width == 1:  # so the bound is 1, and nothing can pass it
                    store_i64(target, group, load_i64(as_bytes, load_u8(data, group)))
                else:
                    levels = unpack_group(data + group * width, width, plan)
                    greatest = greater_lanes(greatest, levels)
                    store_i64(target, group, low_bytes(levels))
            for index in range(length & ~7, length):
                greatest = greater_lanes(greatest, repeat_lane(read_bits(data, index * width, width)))
                store_u8(target, index, read_bits(data, index * width, width))
        elif value > bound:
            return fault(BAD_LEVEL, value)
        elif length <= 32 and target + 32 <= stop:
            store_register(target, 0, repeat_byte(value))
            store_register(target, 1, repeat_byte(value))
        else:
            fill_bytes(target, value, length)
        target += length
    return position if greatest_lane(greatest) <= bound else fault(BAD_LEVEL, greatest_lane(greatest))


@kernel
def decode_levels(pages: Rows[Page], leaves: Rows[Leaf]) -> int:
    """Write the definition and then the repetition levels of nested leaves, a byte each."""
    for page in pages:
        if page.level_form != BYTE_LEVELS:
            continue
        leaf = leaves[page.leaf]
        start, end, bound, target = page.definitions, page.definitions_end, leaf.max_definition, page.levels
        for _ in range(1 + (leaf.max_repetition > 0)):
            if report(page, _write_bytes(start, end, bit_length(bound), bound, page.count, target)):
                return -1
            start, end, bound, target = (
                page.repetitions,
                page.repetitions_end,
                leaf.max_repetition,
                target + page.count,
            )
    return 0


@kernel
def decode_booleans(pages: Rows[Page]) -> int:
    """Write booleans, which come after a four-byte length, a byte each."""
    for page in pages:
        if page.decoder == RUNS:
            start, end = page.values, page.values_end
            start, end = least(start + 4, end), least(start + 4 + load_u32(start), end)
            if report(page, _write_bytes(start, end, 1, 1, page.present, page.decoded)):
                return -1
    return 0


@helper
def _gather_groups(
    data: int, bits: int, plan: Plan, groups: int, table: int, size: int, width: int, target: int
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
    for entry in range(page.positions, page.positions + 4 * page.kept, 4):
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

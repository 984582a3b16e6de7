"""The RLE / bit-packing hybrid, which holds levels and booleans, and the indices of `dictionary_indices.py`.

run        := varint(groups << 1 | 1) <groups of eight bit-packed values>
            | varint(length << 1) <the repeated value, in whole bytes>
"""

from __future__ import annotations

from parquet_vec.kernels.compute.bitmap import STEP, count_bits
from parquet_vec.kernels.encodings.bit_packing import (
    bits_as_bytes,
    group_plan,
    read_bits,
    unpack_group,
)
from parquet_vec.kernels.encodings.varint import read_varint
from parquet_vec.kernels.runtime.faults import BAD_LEVEL, TRUNCATED, fault
from parquet_vec.kernels.runtime.jit import helper, kernel
from parquet_vec.kernels.runtime.memory import (
    bit_length,
    choose,
    fill_bytes,
    least,
    load_i64,
    load_u8,
    load_u32,
    low_bits,
    store_i64,
    store_u8,
)
from parquet_vec.kernels.runtime.rows import Rows
from parquet_vec.kernels.runtime.simd import (
    greater_lanes,
    greatest_lane,
    low_bytes,
    repeat_byte,
    repeat_lane,
    store_register,
)
from parquet_vec.kernels.tables import BIT_LEVELS, BYTE_LEVELS, RUNS, Leaf, Page, report

PACKED = -1
"""What `read_run` gives as the value of a bit-packed run."""


@helper
def read_run(position: int, end: int, width: int, wanted: int) -> tuple[int, int, int, int]:
    """Read the header of the run at `position`, and return `(length, value, data, after)`.

    `length` is the number of its values but at most `wanted`, or -1 if the bytes end too soon. `value` is the
    repeated value, or `PACKED`. `data` is the address after the header, and `after` is that of the next run.
    """
    header, data = read_varint(position)
    length = header >> 1 & 0x7FFF_FFFF
    if header & 1:
        # Some writers cut the last group short, so only the values that are wanted must be there.
        after = data + length * width
        length = least(8 * length, wanted)
        value = PACKED
        needed = data + (length * width + 7 >> 3)
    else:
        after = data + (width + 7 >> 3)
        length = least(length, wanted)
        value = low_bits(load_i64(data), width + 7 & ~7)
        needed = after
    return (length if needed <= end else -1), value, data, least(after, end)


@helper
def _write_bits(position: int, end: int, count: int, bitmap: int) -> int:
    """Decode `count` values of one bit to a padded bitmap. Return the address after their runs, or a fault.

    A packed run is a bitmap already, so it only has to be shifted.
    """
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
            pending = low_bits(-value, bit & 7)
            length = 0
        while length > 0:
            step = least(length, STEP)
            pending |= low_bits(choose(value == PACKED, load_i64(data), -value), step) << (bit & 7)
            store_i64(bitmap + (bit >> 3), 0, pending)
            pending >>= (bit & 7) + step & ~7
            bit += step
            length -= step
            data += STEP // 8
    return position


@kernel
def decode_validity(pages: Rows[Page]) -> int:
    """Write definition levels of at most 1 as a bitmap, and count the values that are present."""
    for page in pages:
        if page.plan.level_form == BIT_LEVELS:
            start, end = page.memory.definitions, page.memory.definitions_end
            if report(page, _write_bits(start, end, page.plan.count, page.memory.validity)):
                return -1
            page.counts.present = page.counts.picked = count_bits(page.memory.validity, 0, page.plan.count)
    return 0


@helper
def _write_bytes(position: int, end: int, width: int, bound: int, count: int, target: int) -> int:
    """Decode exactly `count` values of `width` bits to a byte each.

    Return the address after their runs, or a fault, as for a value above `bound`.
    """
    plan = group_plan(width)
    greatest = repeat_lane(0)
    stop = target + count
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
        if page.plan.level_form != BYTE_LEVELS:
            continue
        leaf = leaves[page.leaf]
        start = page.memory.definitions
        end = page.memory.definitions_end
        bound = leaf.max_definition
        target = page.memory.levels
        for _ in range(1 + (leaf.max_repetition > 0)):
            if report(page, _write_bytes(start, end, bit_length(bound), bound, page.plan.count, target)):
                return -1
            start = page.memory.repetitions
            end = page.memory.repetitions_end
            bound = leaf.max_repetition
            target += page.plan.count
    return 0


@helper
def boolean_runs(page: Page) -> tuple[int, int]:
    """Return where the runs of a page of RLE booleans start and end. They follow a four-byte length."""
    start, end = page.memory.values, page.memory.values_end
    return least(start + 4, end), least(start + 4 + load_u32(start), end)


@kernel
def decode_booleans(pages: Rows[Page]) -> int:
    """Decode the pages of RLE booleans to a byte for each value."""
    for page in pages:
        if page.plan.decoder == RUNS:
            start, end = boolean_runs(page)
            if report(page, _write_bytes(start, end, 1, 1, page.counts.present, page.found.decoded)):
                return -1
    return 0

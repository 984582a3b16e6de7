"""DELTA_BINARY_PACKED.

stream := varint(values in a block) varint(miniblocks in a block) varint(count) zigzag(first value) block*
block  := zigzag(least delta) <a width byte for each miniblock> <bit-packed deltas, less the least>
"""

from __future__ import annotations

from parquet_vec.kernels.encodings.bit_packing import (
    fits_lanes,
    group_plan,
    read_bits,
    read_wide_bits,
    unpack_group,
)
from parquet_vec.kernels.encodings.varint import read_varint, read_zigzag
from parquet_vec.kernels.runtime.faults import BAD_DELTA_HEADER, BAD_WIDTH, TRUNCATED, fault
from parquet_vec.kernels.runtime.jit import GroupPlan, helper, kernel
from parquet_vec.kernels.runtime.memory import (
    least,
    load_u8,
    low_bits,
    store_i32,
    store_i64,
)
from parquet_vec.kernels.runtime.rows import Rows
from parquet_vec.kernels.runtime.simd import (
    greatest_lane,
    plus_last_lane,
    repeat_lane,
    running_sums,
    store_register,
)
from parquet_vec.kernels.tables import DELTA, Page, report


@helper
def _store(target: int, index: int, width: int, value: int) -> None:
    if width == 4:
        store_i32(target, index, value)
    else:
        store_i64(target, index, value)


@helper
def _sum_groups_of_int32(
    source: int, bits: int, plan: GroupPlan, groups: int, base: int, value: int, target: int
) -> int:
    """Write the int32 values of whole groups of deltas, as `_sum_miniblock` does, and return the last."""
    previous = repeat_lane(value)
    for group in range(groups):
        sums = running_sums(unpack_group(source + group * bits, bits, plan) + base)
        store_register(target, group, sums + previous)
        previous = plus_last_lane(previous, sums)
    return greatest_lane(previous)


@helper
def _sum_skipping(
    source: int, bits: int, count: int, skipped: int, base: int, value: int, width: int, target: int
) -> int:
    """Add up deltas as `_sum_miniblock` does, but write none of the first `skipped` values.

    Skipped deltas of zero bits are added in one step, so the time follows their bytes and not their number.
    """
    first = 0 if bits else least(skipped, count)
    value += first * base
    for index in range(first, count):
        value += base + read_wide_bits(source, index * bits, bits)
        if index >= skipped:
            _store(target, index, width, value)
    return value


@helper
def _sum_miniblock(source: int, bits: int, count: int, base: int, value: int, width: int, target: int) -> int:
    """Write the `count` values that follow `value`, in `width` bytes each, and return the last.

    Each is the one before plus `base` plus a delta of `bits` bits from `source`. Sums wrap, as the format
    asks.
    """
    groups = count >> 3 if count > 0 and bits <= 56 else 0
    if width == 4 and fits_lanes(bits):
        value = _sum_groups_of_int32(source, bits, group_plan(bits), groups, base, value, target)
    elif width == 8 and bits <= 14:  # one word holds four deltas
        for half in range(2 * groups):
            word = read_bits(source, 4 * half * bits, 56)
            for lane in range(4):
                value += base + low_bits(word >> lane * bits, bits)
                store_i64(target, 4 * half + lane, value)
    else:
        for group in range(groups):
            for lane in range(8):
                value += base + read_bits(source + group * bits, lane * bits, bits)
                _store(target, 8 * group + lane, width, value)
    for index in range(8 * groups, count):
        value += base + read_wide_bits(source, index * bits, bits)
        _store(target, index, width, value)
    return value


@helper
def read_deltas(position: int, end: int, skipped: int, count: int, width: int, target: int) -> int:
    """Write exactly `count` integers of `width` bytes: those that follow the stream's first `skipped`.

    Return the address after the whole stream, or a fault.
    """
    if count == 0 and position == end:
        return position
    count = skipped + count
    target -= skipped * width
    block_size, position = read_varint(position)
    miniblocks, position = read_varint(position)
    total, position = read_varint(position)
    value, position = read_zigzag(position)
    if position > end:
        return fault(TRUNCATED, 0)
    if not 0 < miniblocks <= block_size < 1 << 31 or block_size % (8 * miniblocks) or total < 0:
        return fault(BAD_DELTA_HEADER, 0)
    if total < count:
        return fault(TRUNCATED, total)
    if count > 0 and not skipped:
        _store(target, 0, width, value)
    done = 1
    miniblock_size = block_size // miniblocks
    while done < total:
        base, widths = read_zigzag(position)
        position = widths + miniblocks
        if position > end:
            return fault(TRUNCATED, done)
        for miniblock in range(miniblocks):
            if done >= total:  # the widths of unused miniblocks may be anything
                break
            bits = load_u8(widths, miniblock)
            stored = least(miniblock_size, total - done)
            if bits > 64:  # DuckDB takes INT32 differences in 64 bits, so any width suits either type
                return fault(BAD_WIDTH, bits)
            if position + (stored * bits + 7 >> 3) > end:
                return fault(TRUNCATED, done)
            wanted = least(stored, count - done)
            output = target + done * width
            if done < skipped:
                value = _sum_skipping(position, bits, wanted, skipped - done, base, value, width, output)
            else:
                value = _sum_miniblock(position, bits, wanted, base, value, width, output)
            position = least(position + (miniblock_size >> 3) * bits, end)
            done += stored
    return position


@kernel
def decode(pages: Rows[Page]) -> int:
    """Decode the DELTA_BINARY_PACKED pages to integers of 4 or 8 bytes."""
    for page in pages:
        if page.plan.decoder == DELTA:
            start, end = page.memory.values, page.memory.values_end
            skipped = page.counts.skipped_values
            count = page.counts.present
            if report(page, read_deltas(start, end, skipped, count, page.found.width, page.found.decoded)):
                return -1
    return 0

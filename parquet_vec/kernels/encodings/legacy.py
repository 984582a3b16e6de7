"""Retired encodings of small integers: BIT_PACKED, and parquet-mr's runs of bounded integers."""

from __future__ import annotations

from parquet_vec.kernels.encodings.bit_packing import read_bits
from parquet_vec.kernels.pages.headers import BIT_PACKED
from parquet_vec.kernels.runtime.faults import BAD_LEVEL, TRUNCATED, fault
from parquet_vec.kernels.runtime.jit import Output, helper, kernel
from parquet_vec.kernels.runtime.memory import (
    bit_length,
    least,
    load_i64,
    low_bits,
    store_i32,
    store_i64,
    store_u8,
    swap_bytes,
)
from parquet_vec.kernels.runtime.rows import Rows
from parquet_vec.kernels.tables import Leaf, Page, report


@helper
def _read_big_endian(start: int, bit: int, width: int) -> int:
    return low_bits(swap_bytes(load_i64(start + (bit >> 3))) >> 64 - (bit & 7) - width, width)


@helper
def _as_hybrid(start: int, count: int, width: int, target: int) -> int:
    """Write BIT_PACKED levels as packed runs of the hybrid encoding, and return their end."""
    for first in range(0, count, 8):
        group = 0
        for index in range(least(count - first, 8)):
            group |= _read_big_endian(start, (first + index) * width, width) << index * width
        store_u8(target, 0, 1 << 1 | 1)
        store_i64(target + 1, 0, group)
        target += 1 + width
    return target


@kernel
def rewrite_levels(pages: Rows[Page], leaves: Rows[Leaf], scratch: Output) -> None:
    """Rewrite BIT_PACKED levels in the hybrid encoding, so that one decoder serves all pages.

    They are written to `scratch`, where the levels of an entry take at most three bytes.
    """
    position = scratch.start
    for page in pages:
        leaf = leaves[page.leaf]
        if page.plan.level_form and page.header.repetition_encoding == BIT_PACKED and leaf.max_repetition:
            end = _as_hybrid(
                page.memory.repetitions, page.header.stored_count, bit_length(leaf.max_repetition), position
            )
            page.memory.repetitions = position
            page.memory.repetitions_end = end
            position = end
        if page.plan.level_form and page.header.definition_encoding == BIT_PACKED:
            end = _as_hybrid(
                page.memory.definitions, page.header.stored_count, bit_length(leaf.max_definition), position
            )
            page.memory.definitions = position
            page.memory.definitions_end = end
            position = end


@helper
def _unpack_page(
    start: int, end: int, width: int, big_endian: int, bound: int, count: int, target: int
) -> int:
    after = start + (count * width + 7 >> 3)
    if after > end:
        return fault(TRUNCATED, 8 * (end - start) // width)
    for index in range(count):
        bit = index * width
        value = read_bits(start, bit, width)
        if big_endian and width:
            value = _read_big_endian(start, bit, width)
        if value > bound:
            return fault(BAD_LEVEL, value)
        store_i32(target, index, value)
    return after


@kernel
def decode_bit_packed(pages: Rows[Page], width: int, big_endian: int, bound: int) -> int:
    """Decode every page's bit-packed values to int32. A value above `bound` is a fault.

    The values are packed from the most significant bit if `big_endian` is set, and otherwise from the least.
    """
    for page in pages:
        start, end = page.memory.values, page.memory.values_end
        after = _unpack_page(start, end, width, big_endian, bound, page.counts.present, page.found.decoded)
        if report(page, after):
            return -1
    return 0


@helper
def _read_bounded(start: int, end: int, width: int, bound: int, count: int, target: int) -> int:
    """Decode `count` values from runs of bounded integers to int32. Return `end`, or a fault.

    run := <1 bit: whether it repeats> <the value, in `width` bits> [varint(length), 8 bits at a time]
    """
    bit = 0
    bits = 8 * (end - start)
    done = 0
    while done < count:
        more = read_bits(start, bit, 1)
        value = read_bits(start, bit + 1, width)
        length = 0
        bit += 1 + width
        shift = 0
        is_single = not more
        while more and shift < 35:
            length |= read_bits(start, bit, 7) << shift
            more = read_bits(start, bit + 7, 1)
            bit += 8
            shift += 7
        if more or bit > bits:
            return fault(TRUNCATED, done)
        if value > bound:
            return fault(BAD_LEVEL, value)
        stop = least(done + (1 if is_single else length), count)
        for index in range(done, stop):
            store_i32(target, index, value)
        done = stop
    return end


@kernel
def decode_bounded(pages: Rows[Page], width: int, bound: int) -> int:
    """Decode every page's runs of bounded integers to int32. A value above `bound` is a fault."""
    for page in pages:
        start, end = page.memory.values, page.memory.values_end
        if report(page, _read_bounded(start, end, width, bound, page.counts.present, page.found.decoded)):
            return -1
    return 0

"""Retired encodings of small integers: BIT_PACKED, and parquet-mr's runs of bounded integers."""

from __future__ import annotations

from parquet_vec.kernels.encodings.bit_packing import read_bits
from parquet_vec.kernels.pages import COUNT, PAGE_BYTES, report
from parquet_vec.kernels.runtime.faults import BAD_LEVEL, TRUNCATED, fault
from parquet_vec.kernels.runtime.jit import Output, helper, kernel
from parquet_vec.kernels.runtime.memory import least, load_i64, low_bits, store_i32, swap_bytes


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
            value = low_bits(swap_bytes(load_i64(start + (bit >> 3))) >> 64 - (bit & 7) - width, width)
        if value > bound:
            return fault(BAD_LEVEL, value)
        store_i32(target, index, value)
    return after


@kernel
def decode_bit_packed(
    pages: Output, section: int, width: int, big_endian: int, bound: int, target: Output
) -> int:
    """Write values of at most `bound`, packed from the most or the least significant bit, as int32."""
    position = target.start
    for page in range(pages.start, pages.end, PAGE_BYTES):
        start, end, count = load_i64(page, section), load_i64(page, section + 1), load_i64(page, COUNT)
        if report(page, _unpack_page(start, end, width, big_endian, bound, count, position)):
            return -1
        position += 4 * count
    return 0


@helper
def _read_bounded(start: int, end: int, width: int, bound: int, count: int, target: int) -> int:
    """run := <1 bit: whether it repeats> <the value, in `width` bits> [varint(length), 8 bits at a time]"""
    bit, bits, done = 0, 8 * (end - start), 0
    while done < count:
        more, value, length = read_bits(start, bit, 1), read_bits(start, bit + 1, width), 0
        bit += 1 + width
        shift, is_single = 0, not more
        while more and shift < 35:
            length |= read_bits(start, bit, 7) << shift
            more, bit, shift = read_bits(start, bit + 7, 1), bit + 8, shift + 7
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
def decode_bounded(pages: Output, section: int, width: int, bound: int, target: Output) -> int:
    """Write runs of values of at most `bound` as int32."""
    position = target.start
    for page in range(pages.start, pages.end, PAGE_BYTES):
        start, end, count = load_i64(page, section), load_i64(page, section + 1), load_i64(page, COUNT)
        if report(page, _read_bounded(start, end, width, bound, count, position)):
            return -1
        position += 4 * count
    return 0

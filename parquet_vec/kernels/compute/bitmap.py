"""Bitmaps, least significant bit first. Nothing here touches a byte outside the bits that it is given."""

from __future__ import annotations

from parquet_vec.kernels.runtime.jit import Input, Output, helper, kernel
from parquet_vec.kernels.runtime.memory import (
    count_ones,
    load_i64,
    load_u8,
    shift_right_unsigned,
    store_i64,
    store_u8,
)

STEP = 56
"""The bits that one word load gives, wherever they start."""


@helper
def get_bit(bits: int, index: int) -> int:
    """One bit."""
    return load_u8(bits, index >> 3) >> (index & 7) & 1


@helper
def put_bit(bits: int, index: int, value: int) -> None:
    """Set one bit to 0 or 1."""
    store_u8(bits, index >> 3, load_u8(bits, index >> 3) & ~(1 << (index & 7)) | value << (index & 7))


@helper
def count_bits(bits: int, start: int, count: int) -> int:
    """The number of set bits in a range."""
    if count <= 0:
        return 0
    stop = start + count
    position, last = bits + (start >> 3), bits + (stop - 1 >> 3)
    outside = load_u8(position) & (1 << (start & 7)) - 1 | load_u8(last) >> (stop - 1 & 7) + 1 << 8
    words = last + 1 - position >> 3
    total = -count_ones(outside)
    for index in range(words):
        total += count_ones(load_i64(position, index))
    for byte in range(position + 8 * words, last + 1):
        total += count_ones(load_u8(byte))
    return total


@kernel
def count_range(bits: Input, start: int, count: int) -> int:
    """The number of set bits in a range."""
    return count_bits(bits.start, start, count)


@kernel
def copy_range(source: Input, start: int, target: Output, target_start: int, count: int) -> None:
    """Copy `count` bits from one bitmap to another."""
    done = 0
    while done < count:
        bit, target_bit = start + done, target_start + done
        if target_bit & 7 == 0 and count - done >= 72:
            word = shift_right_unsigned(load_i64(source.start + (bit >> 3)), bit & 7)
            store_i64(target.start + (target_bit >> 3), 0, word)
            done += STEP
        else:
            put_bit(target.start, target_bit, get_bit(source.start, bit))
            done += 1

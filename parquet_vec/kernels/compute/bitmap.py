"""Bitmaps, least significant bit first. Unless one is padded, no byte outside the given bits is touched.

Helpers take a bitmap's address and a bit's index. For a selection, the address is 0 and the index is the
selection plus the row.
"""

from __future__ import annotations

from parquet_vec.kernels.runtime.jit import Input, Output, helper, kernel
from parquet_vec.kernels.runtime.memory import (
    count_ones,
    fill_bytes,
    load_i64,
    load_u8,
    low_bits,
    shift_right_unsigned,
    store_i64,
    store_u8,
)

STEP = 56
"""How many bits one load of a word is sure to give, wherever in a byte they start."""


@helper
def get_bit(bits: int, index: int) -> int:
    """Return the bit at `index` of the bitmap at the address `bits`."""
    # The address is a sum, since LLVM takes an index from the address 0 for a mistake.
    return load_u8(bits + (index >> 3)) >> (index & 7) & 1


@helper
def put_bit(bits: int, index: int, value: int) -> None:
    """Set the bit at `index` of the bitmap at the address `bits` to `value`, which is 0 or 1."""
    store_u8(bits, index >> 3, load_u8(bits, index >> 3) & ~(1 << (index & 7)) | value << (index & 7))


@helper
def count_bits(bits: int, start: int, count: int) -> int:
    """Return how many of the `count` bits from `start` on are set."""
    if count <= 0:
        return 0
    stop = start + count
    position = bits + (start >> 3)
    last = bits + (stop - 1 >> 3)
    outside = load_u8(position) & (1 << (start & 7)) - 1 | load_u8(last) >> (stop - 1 & 7) + 1 << 8
    words = last + 1 - position >> 3
    total = -count_ones(outside)
    for index in range(words):
        total += count_ones(load_i64(position, index))
    for byte in range(position + 8 * words, last + 1):
        total += count_ones(load_u8(byte))
    return total


@helper
def append_bits(source: int, count: int, bitmap: int, bit: int) -> None:
    """Append the first `count` bits of `source` to a bitmap that has `bit` bits so far.

    Both bitmaps are padded. If `source` is 0, ones are appended.
    """
    position = bitmap + (bit >> 3)
    shift = bit & 7
    pending = low_bits(load_u8(position), shift)
    if not source:
        store_u8(position, 0, pending | -1 << shift)
        fill_bytes(position + 1, -1, (count >> 3) + 1)
        return
    for index in range((count + shift >> 6) + 1):
        word = load_i64(source, index)
        store_i64(position, index, pending | word << shift)
        pending = shift_right_unsigned(shift_right_unsigned(word, 1), 63 - shift)


@kernel
def count_range(bits: Input, start: int, count: int) -> int:
    """Return how many of a buffer's `count` bits from `start` on are set."""
    return count_bits(bits.start, start, count)


@helper
def copy_bits(source: int, start: int, target: int, target_start: int, count: int) -> None:
    """Copy `count` bits from one bitmap to another."""
    done = 0
    while done < count:
        bit, target_bit = start + done, target_start + done
        if target_bit & 7 == 0 and count - done >= 72:
            word = shift_right_unsigned(load_i64(source + (bit >> 3)), bit & 7)
            store_i64(target + (target_bit >> 3), 0, word)
            done += STEP
        else:
            put_bit(target, target_bit, get_bit(source, bit))
            done += 1


@kernel
def copy_range(source: Input, start: int, target: Output, target_start: int, count: int) -> None:
    """Copy `count` bits from bit `start` of one buffer to bit `target_start` of another."""
    copy_bits(source.start, start, target.start, target_start, count)

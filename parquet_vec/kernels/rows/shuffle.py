"""Random orders. A loader's saved state counts on them, so they never change within one of its versions."""

from __future__ import annotations

from parquet_vec.kernels.runtime.jit import Output, helper, kernel
from parquet_vec.kernels.runtime.memory import (
    bit_length,
    load_i32,
    low_bits,
    multiply_and_fold,
    shift_right_unsigned,
    store_i32,
    store_i64,
)

# The first 63 bits of the fractions of the square roots of 2 and 3, made odd.
_STRIDE = 0x3504F333F9DE6485
_FLIPS = 0x5DB3D742C265539D


@helper
def _random(key: int, counter: int) -> int:
    """Return 32 random bits, which depend only on `key` and `counter`."""
    word = key + counter * _STRIDE
    return low_bits(multiply_and_fold(word, word ^ _FLIPS), 32)


@kernel
def permute(key: int, order: Output) -> None:
    """Fill an int32 array with a random order of its positions, by the Fisher-Yates shuffle."""
    for index in range(order.end - order.start >> 2):
        other = shift_right_unsigned(_random(key, index) * (index + 1), 32)
        store_i32(order.start, index, load_i32(order.start, other))
        store_i32(order.start, other, index)


@kernel
def spread_ranks(key: int, ranks: Output) -> None:
    """Give each item a distinct int64 rank, such that any run of ranks is spread over all the items.

    The items are halved again and again, and a coin for each half decides which of its own halves goes first.
    The order then takes from the two in turn. This is Owen's scrambling of the van der Corput sequence.
    """
    count = ranks.end - ranks.start >> 3
    for index in range(count):
        start = 0
        stop = count
        rank = 0
        node = 1
        for level in range(bit_length(count)):
            coins = _random(key, node)
            middle = start + stop + (coins >> 1 & 1) >> 1
            is_upper = 1 if index >= middle else 0
            start, stop = (middle, stop) if is_upper else (start, middle)
            rank |= (is_upper ^ coins & 1) << level
            node = 2 * node + is_upper
        store_i64(ranks.start, index, rank)

"""Selects the rows of a dataset's random share. Users count on getting the same rows from every release."""

from __future__ import annotations

from parquet_vec.kernels.runtime.jit import Output, helper, kernel
from parquet_vec.kernels.runtime.memory import bit_length, greatest, load_u8, low_bits, store_u8
from parquet_vec.kernels.runtime.rows import Row, Rows

# The first 63 bits of the fractions of the square roots of 2, 3, 5 and 7, made odd.
_FIRST, _SECOND, _THIRD, _FOURTH = (
    0x3504F333F9DE6485,
    0x5DB3D742C265539D,
    0x1E3779B97F4A7C15,
    0x52A7FA9D2F8E9B79,
)
_FEWEST_BITS = 6  # Scrambling fewer bits than this would favour some orders of a tiny file's rows.


class Draw(Row):
    """A random order of `count` rows, of which the places from `start` up to `stop` are kept."""

    key: int
    count: int
    start: int
    stop: int


@helper
def _scramble(number: int, key: int, factor: int, bits: int) -> int:
    """Map the numbers of so many bits to each other, one to one."""
    number = low_bits((number + key) * factor, bits)
    return number ^ number >> (bits >> 1)


@helper
def _place_of(row: int, count: int, key: int) -> int:
    """Return a row's place in a random order of `count` rows, without making that order.

    Scrambling is repeated until the result is below `count`, which keeps it one to one.
    """
    bits = greatest(bit_length(count - 1), _FEWEST_BITS)
    while True:
        row = _scramble(row, key, _FIRST, bits)
        row = _scramble(row, key >> 12, _SECOND, bits)
        row = _scramble(row, key >> 24, _THIRD, bits)
        row = _scramble(row, key >> 36, _FOURTH, bits)
        if row < count:
            return row


@kernel
def mark_drawn(draws: Rows[Draw], first_row: int, rows: int, selection: Output, first_bit: int) -> None:
    """Select those of a file's rows that every draw keeps. Each draw is among the rows that the last kept.

    The `rows` rows from `first_row` on must be within the first draw's count.
    """
    for index in range(rows):
        place = first_row + index
        is_kept = 1
        for draw in draws:
            if is_kept:
                place = _place_of(place, draw.count, draw.key) - draw.start
                is_kept = (place >= 0) & (place < draw.stop - draw.start)
        bit = first_bit + index
        store_u8(selection.start, bit >> 3, load_u8(selection.start, bit >> 3) | is_kept << (bit & 7))

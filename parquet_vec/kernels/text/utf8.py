"""UTF-8 validation, a register at a time, by Keiser and Lemire's method of three table look-ups."""

from __future__ import annotations

from parquet_vec.kernels.runtime.jit import U8xN, helper
from parquet_vec.kernels.runtime.memory import constant_table, divide_unsigned
from parquet_vec.kernels.runtime.simd import (
    bytes_before,
    greatest_lane,
    has_high_bit,
    load_bytes,
    load_widest,
    repeat_byte,
    repeat_to_widest,
    shuffle_bytes,
    widest_size,
)

_ANY = "0123456789ABCDEF"
_ASCII = "01234567"
_TRAILING = "89AB"
_LEADING = "CDEF"

# Each rule names pairs of bytes, by the first one's high and low nibbles and the second one's high nibble.
_FORBIDDEN_PAIRS = [
    (_LEADING, _ANY, _ASCII + _LEADING),  # a sequence that ends at once
    (_ASCII, _ANY, _TRAILING),  # a trailing byte with no sequence
    ("C", "01", _TRAILING),  # two bytes where one would do
    ("E", "0", "89"),  # three where two would
    ("E", "D", "AB"),  # a surrogate
    ("F", "056789ABCDEF", "8"),  # four where three would, or past U+10FFFF
    ("F", "456789ABCDEF", "9AB"),  # past U+10FFFF
    (_TRAILING, _ANY, _TRAILING),  # required at a sequence's third and fourth byte, else forbidden
]
_STRIDE = 128
OVERREAD = 32
"""How far past its end `is_utf8` may load."""
_one_before, _two_before, _three_before = map(bytes_before, (1, 2, 3))


@constant_table
def _rules() -> bytes:
    """Return a table with, for each value of each of the three nibbles, a bit for each rule that names it."""
    return bytes(
        sum(1 << bit for bit, rule in enumerate(_FORBIDDEN_PAIRS) if nibble in rule[part])
        for part in range(3)
        for nibble in _ANY
    )


@constant_table
def _ones_then_zeros() -> bytes:
    return b"\xff" * OVERREAD + bytes(OVERREAD)


@helper
def _broken_rules(previous: U8xN, current: U8xN, first: U8xN, second: U8xN, third: U8xN) -> U8xN:
    """Return a register that is zero at each byte of `current` that may follow the bytes before it.

    `previous` is the register before it. `first`, `second` and `third` are the tables of the three nibbles.
    """
    before = _one_before(previous, current)
    pairs = (
        shuffle_bytes(first, before >> 4)
        & shuffle_bytes(second, before & 15)
        & shuffle_bytes(third, current >> 4)
    )
    is_late = (_two_before(previous, current) >= 0xE0) | (_three_before(previous, current) >= 0xF0)
    return pairs ^ (is_late & 0x80)


@helper
def is_utf8(position: int, end: int) -> int:
    """Return whether the padded bytes from `position` to `end` are valid UTF-8."""
    rules = _rules()
    size = widest_size()
    first, second = repeat_to_widest(load_bytes(rules, 0)), repeat_to_widest(load_bytes(rules, 1))
    third = repeat_to_widest(load_bytes(rules, 2))
    previous = broken = repeat_to_widest(repeat_byte(0))
    while position + _STRIDE <= end:
        # Most text is mostly ASCII. The bytes before a stride count too, as they may leave a sequence open.
        merged = previous
        for register in range(divide_unsigned(_STRIDE, size)):
            merged = merged | load_widest(position, register)
        if has_high_bit(merged):
            for register in range(divide_unsigned(_STRIDE, size)):
                current = load_widest(position, register)
                broken = broken | _broken_rules(previous, current, first, second, third)
                previous = current
        position += _STRIDE
    while position + size <= end:
        current = load_widest(position)
        broken = broken | _broken_rules(previous, current, first, second, third)
        previous = current
        position += size
    # The zeros after the end show a sequence that is cut short.
    last = load_widest(position) & load_widest(_ones_then_zeros() + OVERREAD - (end - position))
    return 0 if greatest_lane(broken | _broken_rules(previous, last, first, second, third)) else 1

"""Comparisons that NumPy lacks. Each kernel writes one byte, 0 or 1, for each value.

`accepted` has one bit for each outcome that counts as a match: `LESS`, `EQUAL` and `GREATER`.
"""

from __future__ import annotations

from parquet_vec.kernels.compute.bitmap import get_bit
from parquet_vec.kernels.compute.intern import bytes_of, find_slot, hash_bytes, same_bytes
from parquet_vec.kernels.runtime.flow import stack_space
from parquet_vec.kernels.runtime.jit import Input, Output, helper, kernel
from parquet_vec.kernels.runtime.memory import (
    choose,
    least,
    load_i64,
    load_u8,
    load_u32,
    prefetch,
    shift_right_unsigned,
    store_i32,
    store_u8,
    swap_bytes,
)
from parquet_vec.kernels.text.views import MAX_INLINE, VIEW_BYTES, view_data

LESS, EQUAL, GREATER = 1, 2, 4
_SIGN = -(1 << 63)  # flipping it makes a signed comparison order unsigned words
_BLOCK = 64
_digest_space = stack_space(4 * _BLOCK)


@helper
def _order(one: int, other: int) -> int:
    return choose(one < other, LESS, choose(one > other, GREATER, EQUAL))


@helper
def _order_bytes(one: int, length: int, other: int, other_length: int) -> int:
    shared, offset = least(length, other_length), 0
    while offset + 8 <= shared:
        word, other_word = load_i64(one + offset), load_i64(other + offset)
        if word != other_word:
            return _order(swap_bytes(word) ^ _SIGN, swap_bytes(other_word) ^ _SIGN)
        offset += 8
    while offset < shared:
        if load_u8(one, offset) != load_u8(other, offset):
            return _order(load_u8(one, offset), load_u8(other, offset))
        offset += 1
    return _order(length, other_length)


@kernel
def order_views(
    views: Input, addresses: Input, literal: Input, prefix: int, accepted: int, out: Output
) -> None:
    """Compare byte strings with a literal.

    `prefix` is the literal's first four bytes, filled with zeros and read as a big-endian number.
    """
    for index in range(out.end - out.start):
        view = views.start + VIEW_BYTES * index
        outcome = _order(shift_right_unsigned(swap_bytes(load_u32(view, 1)), 32), prefix)
        if outcome == EQUAL:
            data = view_data(view, addresses.start)
            outcome = _order_bytes(data, load_u32(view), literal.start, literal.end - literal.start)
        store_u8(out.start, index, outcome & accepted != 0)


@kernel
def order_fixed(values: Input, width: int, literal: Input, accepted: int, out: Output) -> None:
    """Compare byte strings of one width with a literal of any length."""
    for index in range(out.end - out.start):
        outcome = _order_bytes(
            values.start + width * index, width, literal.start, literal.end - literal.start
        )
        store_u8(out.start, index, outcome & accepted != 0)


@kernel
def order_wide_integers(values: Input, width: int, literal: Input, accepted: int, out: Output) -> None:
    """Compare signed little-endian integers of several words with a literal of the same width."""
    top = (width >> 3) - 1
    for index in range(out.end - out.start):
        value, outcome = values.start + width * index, EQUAL
        for word in range(top + 1):
            flip = choose(word == top, 0, _SIGN)
            here = _order(load_i64(value, word) ^ flip, load_i64(literal.start, word) ^ flip)
            outcome = choose(here == EQUAL, outcome, here)
        store_u8(out.start, index, outcome & accepted != 0)


@kernel
def equal_views(views: Input, addresses: Input, literal_view: Input, literal: Input, out: Output) -> None:
    """Find the byte strings that equal a literal, given both as a view and as its bytes."""
    head, tail, length = (
        load_i64(literal_view.start, 0),
        load_i64(literal_view.start, 1),
        literal.end - literal.start,
    )
    if length <= MAX_INLINE:
        for index in range(out.end - out.start):
            view = views.start + VIEW_BYTES * index
            store_u8(out.start, index, (load_i64(view, 0) ^ head | load_i64(view, 1) ^ tail) == 0)
        return
    for index in range(out.end - out.start):
        view, found = views.start + VIEW_BYTES * index, 0
        if load_i64(view) == head:
            found = same_bytes(view_data(view, addresses.start), literal.start, length)
        store_u8(out.start, index, found)


@kernel
def find_interned(
    values: Input,
    addresses: Input,
    width: int,
    table: Input,
    seed: int,
    distinct: Input,
    text: Input,
    out: Output,
) -> None:
    """Find the values that are in a table which `intern` has filled, and which has a free slot."""
    mask, size, digests = (table.end - table.start >> 3) - 1, out.end - out.start, _digest_space()
    for first in range(0, size, _BLOCK):
        # Hashing first lets the slots of many values be on their way from memory at once.
        for index in range(least(size - first, _BLOCK)):
            _, data, length, _ = bytes_of(values.start + (first + index) * width, addresses.start, width)
            store_i32(digests, index, hash_bytes(data, length, seed))
            prefetch(table.start + 8 * (load_u32(digests, index) & mask))
        for index in range(least(size - first, _BLOCK)):
            value, digest = values.start + (first + index) * width, load_u32(digests, index)
            slot = find_slot(
                value, addresses.start, width, digest, table.start, mask, distinct.start, text.start
            )
            store_u8(out.start, first + index, load_i64(table.start, slot) != 0)


@kernel
def find_in_bitmap(values: Input, width: int, first: int, bitmap: Input, last: int, out: Output) -> None:
    """Find the integers, of 4 or 8 bytes, that are `first` plus the place of a set bit, at most `last`."""
    for index in range(out.end - out.start):
        if width == 8:
            place = load_i64(values.start, index) - first
        else:
            place = load_u32(values.start, index) - first & 0xFFFF_FFFF
        is_inside = place ^ _SIGN <= last ^ _SIGN
        store_u8(out.start, index, get_bit(bitmap.start, choose(is_inside, place, 0)) & is_inside)

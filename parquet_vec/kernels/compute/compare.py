"""Tests values against a filter's literals. Each kernel writes to `out` one byte, 0 or 1, for each value.

`accepted` has one bit for each outcome that counts as a match: `LESS`, `EQUAL` and `GREATER`. With views,
`addresses` has the addresses of their buffers.
"""

from __future__ import annotations

from parquet_vec.kernels.compute.bitmap import get_bit
from parquet_vec.kernels.compute.intern import bytes_of, find_slot, hash_bytes, same_bytes
from parquet_vec.kernels.runtime.flow import stack_space
from parquet_vec.kernels.runtime.jit import Input, Output, helper, kernel
from parquet_vec.kernels.runtime.memory import (
    Address,
    buffer_at,
    choose,
    fill_bytes,
    least,
    load_i64,
    load_u8,
    load_u16,
    load_u32,
    prefetch,
    shift_right_unsigned,
    store_i32,
    store_u8,
    swap_bytes,
)
from parquet_vec.kernels.runtime.rows import Row, Rows
from parquet_vec.kernels.text.views import MAX_INLINE, VIEW_BYTES, view_data

LESS, EQUAL, GREATER = 1, 2, 4
# The kinds of `Term`. Each but the first has its kernel here.
NOTHING, IN_RANGE, IN_BITMAP, INTERNED, EQUAL_VIEW, VIEW_ORDER, FIXED_ORDER, WIDE_ORDER = range(8)
_SIGN = -(1 << 63)  # flipping it makes a signed comparison order unsigned words
_HASHED_AT_ONCE = 64
_STRIDE = 4096
_any_space = stack_space(_STRIDE)
_one_space = stack_space(_STRIDE)
_digest_space = stack_space(4 * _HASHED_AT_ONCE)


class Term(Row):
    """One way for a value to match. A predicate is an OR of consecutive terms, and a test an AND of those."""

    kind: int
    width: int
    ends_predicate: int
    is_negated: int
    """In a predicate's last term, whether the predicate passes the values that none of its terms match."""
    first: int
    span: int
    """For a range or a bitmap, its first number and the distance to its last, which wraps around."""
    is_float: int
    literal: Address
    literal_size: int
    literal_view: Address
    """The address and the size of the literal's bytes, and the address of a view of them."""
    prefix: int
    """The literal's first four bytes, as `order_views` takes them."""
    accepted: int
    is_signed: int
    table: Address
    table_size: int
    """The address of the bitmap or the hash table, and its size in bytes."""
    seed: int
    distinct: Address
    text: Address
    has_views: int
    """The hash table's seed, distinct values and text, as in `intern.py`, and whether it holds views."""


@helper
def _order(one: int, other: int) -> int:
    return choose(one < other, LESS, choose(one > other, GREATER, EQUAL))


@helper
def _order_bytes(one: int, length: int, other: int, other_length: int) -> int:
    shared = least(length, other_length)
    offset = 0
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
def order_wide_integers(
    values: Input, width: int, is_signed: int, literal: Input, accepted: int, out: Output
) -> None:
    """Compare little-endian integers of several words with a literal of the same width."""
    top = (width >> 3) - 1
    for index in range(out.end - out.start):
        value = values.start + width * index
        outcome = EQUAL
        for word in range(top + 1):
            flip = 0 if word == top and is_signed else _SIGN
            here = _order(load_i64(value, word) ^ flip, load_i64(literal.start, word) ^ flip)
            outcome = choose(here == EQUAL, outcome, here)
        store_u8(out.start, index, outcome & accepted != 0)


@kernel
def equal_views(views: Input, addresses: Input, literal_view: Input, literal: Input, out: Output) -> None:
    """Find the byte strings that equal a literal, given both as a view and as its bytes."""
    head, tail = load_i64(literal_view.start, 0), load_i64(literal_view.start, 1)
    length = literal.end - literal.start
    if length <= MAX_INLINE:
        for index in range(out.end - out.start):
            view = views.start + VIEW_BYTES * index
            store_u8(out.start, index, (load_i64(view, 0) ^ head | load_i64(view, 1) ^ tail) == 0)
        return
    for index in range(out.end - out.start):
        view = views.start + VIEW_BYTES * index
        found = 0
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
    mask = (table.end - table.start >> 3) - 1
    size = out.end - out.start
    digests = _digest_space()
    for first in range(0, size, _HASHED_AT_ONCE):
        # Hashing first lets the slots of many values be on their way from memory at once.
        for index in range(least(size - first, _HASHED_AT_ONCE)):
            _, data, length, _ = bytes_of(values.start + (first + index) * width, addresses.start, width)
            store_i32(digests, index, hash_bytes(data, length, seed))
            prefetch(table.start + 8 * (load_u32(digests, index) & mask))
        for index in range(least(size - first, _HASHED_AT_ONCE)):
            value = values.start + (first + index) * width
            digest = load_u32(digests, index)
            slot = find_slot(
                value, addresses.start, width, digest, table.start, mask, distinct.start, text.start
            )
            store_u8(out.start, first + index, load_i64(table.start, slot) != 0)


@kernel
def find_in_bitmap(values: Input, width: int, first: int, bitmap: Input, last: int, out: Output) -> None:
    """Find the integers, of 4 or 8 bytes, whose bits are set in a bitmap.

    Bit 0 stands for the integer `first`, and `last` is the index of the bitmap's last bit.
    """
    for index in range(out.end - out.start):
        if width == 8:
            bit = load_i64(values.start, index) - first
        else:
            bit = load_u32(values.start, index) - first & 0xFFFF_FFFF
        is_inside = bit ^ _SIGN <= last ^ _SIGN
        store_u8(out.start, index, get_bit(bitmap.start, choose(is_inside, bit, 0)) & is_inside)


@helper
def _mark_range(values: int, width: int, is_float: int, first: int, span: int, count: int, out: int) -> None:
    sign = 1 << 8 * width - 1
    mask = sign | sign - 1
    flipped = sign - 1 if is_float else 0
    for index in range(count):
        if width == 8:
            number = load_i64(values, index)
        elif width == 4:
            number = load_u32(values, index)
        else:
            number = load_u16(values, index) if width == 2 else load_u8(values, index)
        number ^= flipped if number & sign else 0
        store_u8(out, index, (number - first & mask) ^ _SIGN <= (span & mask) ^ _SIGN)


@kernel
def find_in_range(values: Input, width: int, is_float: int, first: int, span: int, out: Output) -> None:
    """Find the numbers that are at most `span` past `first`, in arithmetic that wraps around at their width.

    A float counts as its bits, of which all but the sign are flipped if it is negative. That keeps the order.
    """
    count = out.end - out.start
    # Constants give each common width a loop of its own.
    if width == 8:
        _mark_range(values.start, 8, is_float, first, span, count, out.start)
    elif width == 4:
        _mark_range(values.start, 4, is_float, first, span, count, out.start)
    else:
        _mark_range(values.start, width, is_float, first, span, count, out.start)


@helper
def _match_term(term: Term, values: Output, addresses: Input, out: Output) -> None:
    literal = buffer_at(term.literal, term.literal_size)
    table = buffer_at(term.table, term.table_size)
    if term.kind == IN_RANGE:
        find_in_range(values, term.width, term.is_float, term.first, term.span, out)
    elif term.kind == IN_BITMAP:
        find_in_bitmap(values, term.width, term.first, table, term.span, out)
    elif term.kind == INTERNED:
        buffers = buffer_at(addresses.start if term.has_views else 0, 0)
        distinct = buffer_at(term.distinct, 0)
        text = buffer_at(term.text, 0)
        find_interned(values, buffers, term.width, table, term.seed, distinct, text, out)
    elif term.kind == EQUAL_VIEW:
        equal_views(values, addresses, buffer_at(term.literal_view, VIEW_BYTES), literal, out)
    elif term.kind == VIEW_ORDER:
        order_views(values, addresses, literal, term.prefix, term.accepted, out)
    elif term.kind == FIXED_ORDER:
        order_fixed(values, term.width, literal, term.accepted, out)
    elif term.kind == WIDE_ORDER:
        order_wide_integers(values, term.width, term.is_signed, literal, term.accepted, out)
    else:
        fill_bytes(out.start, 0, out.end - out.start)


@kernel
def test_values(terms: Rows[Term], values: Input, addresses: Input, out: Output) -> None:
    """Find the values that pass every predicate of a table of terms."""
    matches_any = _any_space()
    matches_one = _one_space()
    size = out.end - out.start
    fill_bytes(out.start, 1, size)
    for first in range(0, size, _STRIDE):
        count = least(size - first, _STRIDE)
        verdicts = out.start + first
        starts_predicate = 1
        for term in terms:
            stride_values = buffer_at(values.start + first * term.width, count * term.width)
            _match_term(
                term,
                stride_values,
                addresses,
                buffer_at(matches_any if starts_predicate else matches_one, count),
            )
            if not starts_predicate:
                for index in range(count):
                    store_u8(matches_any, index, load_u8(matches_any, index) | load_u8(matches_one, index))
            starts_predicate = term.ends_predicate
            if term.ends_predicate:
                is_negated = term.is_negated
                for index in range(count):
                    passes = load_u8(matches_any, index) ^ is_negated
                    store_u8(verdicts, index, load_u8(verdicts, index) & passes)

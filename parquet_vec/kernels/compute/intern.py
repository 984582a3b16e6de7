"""A hash table that gives each distinct value a code. Values are equal if their bytes are.

A slot of the table is a word that has a 32-bit hash in its high half and the code plus one in its low half. A
free slot is zero. A code is the value's place in the array `distinct`.

Values are `width` bytes each. If `addresses` is given they are views, and it has at least one entry. The
distinct views point into one buffer of their own, `text`.
"""

from __future__ import annotations

from parquet_vec.kernels.runtime.jit import Input, Output, helper, kernel
from parquet_vec.kernels.runtime.memory import (
    choose,
    copy_bytes,
    least,
    load_i64,
    load_u8,
    load_u32,
    multiply_and_fold,
    prefetch,
    shift_right_unsigned,
    store_i32,
    store_i64,
)
from parquet_vec.kernels.text.views import MAX_INLINE, move_value, view_data

VALUES_PER_STEP = 1 << 15
"""Values are interned so many at a time, since there must be space for all of them to be new."""
SLOTS_PER_VALUE = 2
"""A table has at least so many slots for each value that it holds."""
_MIXER = 0x2545_F491_4F6C_DD1D


@helper
def _short_word(data: int, length: int) -> int:
    """Return a word that holds every byte of a value of one to seven bytes, some of them twice."""
    if length >= 4:
        return load_u32(data) | load_u32(data + length - 4) << 32
    return load_u8(data) | load_u8(data, length >> 1) << 8 | load_u8(data, length - 1) << 16


@helper
def _four_words(data: int, length: int) -> tuple[int, int, int, int]:
    """Return four words that cover the first 16 and the last 16 bytes of a value of eight or more.

    The words overlap in a short value, so that there is no branch.
    """
    inner = least(length - 8, 8)
    last = data + length - 8
    return load_i64(data), load_i64(data + inner), load_i64(last - inner), load_i64(last)


@helper
def hash_bytes(data: int, length: int, seed: int) -> int:
    """Return a 32-bit hash of the `length` bytes at `data`, of which there must be at least one."""
    state = seed + length
    if length < 8:
        state = multiply_and_fold(state ^ _short_word(data, length), _MIXER)
    else:
        first, second, third, fourth = _four_words(data, length)
        state = multiply_and_fold(state ^ first, seed ^ _MIXER ^ second)
        state += multiply_and_fold(~seed ^ third, seed ^ ~_MIXER ^ fourth)
        while length > 32:
            data += 16
            length -= 16
            state += multiply_and_fold(state ^ load_i64(data), seed ^ _MIXER ^ load_i64(data, 1))
    return shift_right_unsigned(state * _MIXER, 32)


@helper
def same_bytes(one: int, other: int, length: int) -> int:
    """Return whether the `length` bytes at two addresses are equal. There must be at least one."""
    if length < 8:
        return 1 if _short_word(one, length) == _short_word(other, length) else 0
    first, second, third, fourth = _four_words(one, length)
    other_first, other_second, other_third, other_fourth = _four_words(other, length)
    difference = first ^ other_first | second ^ other_second | third ^ other_third | fourth ^ other_fourth
    while length > 32:
        one += 16
        other += 16
        length -= 16
        difference |= load_i64(one) ^ load_i64(other) | load_i64(one, 1) ^ load_i64(other, 1)
    return 0 if difference else 1


@helper
def bytes_of(value: int, addresses: int, width: int) -> tuple[int, int, int, int]:
    """Return `(size, data, length, is_long)` for the value or view at the address `value`.

    `size` is the value's own length. `data` and `length` give the bytes that identify it, which for a short
    view are the whole view. `is_long` says that it is a view whose bytes lie in a buffer.
    """
    if not addresses:
        return width, value, width, 0
    size = load_u32(value)
    is_long = 1 if size > MAX_INLINE else 0
    return size, choose(is_long, view_data(value, addresses), value), choose(is_long, size, width), is_long


@helper
def find_slot(
    value: int, addresses: int, width: int, digest: int, table: int, mask: int, distinct: int, text: int
) -> int:
    """Return the number of the slot that holds a value, or else of the free slot where it belongs.

    `digest` is the value's hash, and `mask` is the number of slots less one.
    """
    slot = digest & mask
    entry = load_i64(table, slot)
    while entry:
        if shift_right_unsigned(entry, 32) == digest:
            size, data, length, is_long = bytes_of(value, addresses, width)
            known = distinct + ((entry & 0xFFFF_FFFF) - 1) * width
            known_data = choose(is_long, text + load_u32(known, 3), known) if addresses else known
            if (not addresses or load_u32(known) == size) and same_bytes(known_data, data, length):
                break
        slot = slot + 1 & mask
        entry = load_i64(table, slot)
    return slot


@kernel
def intern(
    values: Input,
    addresses: Input,
    width: int,
    table: Output,
    seed: int,
    distinct: Output,
    size: int,
    text: Output,
    text_size: int,
    keep_duplicates: int,
    codes: Output,
) -> tuple[int, int, int]:
    """Write each value's int32 code, and append new values to `distinct`, which holds `size` so far.

    The caller has made space for all the values to be new. `text_size` bytes of `text` are in use. With
    `keep_duplicates`, a repeated value is appended too, though its code is the first one's.

    Return the new `size` and `text_size`, and the number of bytes hashed.
    """
    mask = (table.end - table.start >> 3) - 1
    hashed = 0
    count = (values.end - values.start) // width
    # Hashing first lets the slots of many values be on their way from memory at once.
    for index in range(count):
        value_size, data, length, _ = bytes_of(values.start + index * width, addresses.start, width)
        store_i32(codes.start, index, hash_bytes(data, length, seed))
        hashed += value_size
    for index in range(count):
        prefetch(table.start + 8 * (load_u32(codes.start, least(index + 16, count - 1)) & mask))
        value = values.start + index * width
        digest = load_u32(codes.start, index)
        slot = find_slot(value, addresses.start, width, digest, table.start, mask, distinct.start, text.start)
        entry = load_i64(table.start, slot)
        if not entry:
            store_i64(table.start, slot, digest << 32 | size + 1)
        store_i32(codes.start, index, (load_i64(table.start, slot) & 0xFFFF_FFFF) - 1)
        if not entry or keep_duplicates:
            copy_bytes(distinct.start + size * width, value, width)
            _, _, length, is_long = bytes_of(value, addresses.start, width)
            if is_long:
                move_value(distinct.start + size * width, addresses.start, text.start, 0, text_size)
                text_size += length
            size += 1
    return size, text_size, hashed


@kernel
def grow(table: Input, larger: Output) -> None:
    """Copy a table's slots to a `larger` table of zeros, by the hashes that they hold. No value is read."""
    mask = (larger.end - larger.start >> 3) - 1
    for position in range(table.start, table.end, 8):
        entry = load_i64(position)
        if entry:
            slot = shift_right_unsigned(entry, 32) & mask
            while load_i64(larger.start, slot):
                slot = slot + 1 & mask
            store_i64(larger.start, slot, entry)


@kernel
def same_views(views: Input, addresses: Input, others: Input, other_addresses: Input) -> int:
    """Return whether two arrays of views, of the same length, hold the same values in the same order."""
    for offset in range(0, views.end - views.start, 16):
        one, other = views.start + offset, others.start + offset
        length = load_u32(one)
        if load_i64(one) != load_i64(other):
            return 0
        if length and not same_bytes(
            view_data(one, addresses.start), view_data(other, other_addresses.start), length
        ):
            return 0
    return 1

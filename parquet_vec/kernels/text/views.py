"""Arrow's 16-byte views of byte strings.

A *view* starts with its value's length, in 4 bytes. A value of at most 12 bytes follows, filled out with
zeros. A *long* value lies in a buffer, and its view has its first 4 bytes, the buffer's index and an offset
into it. Kernels take the buffers as `addresses`, an int64 array of where each starts.

A buffer's *origin* is the number for which `origin + (address << 32)` is the last word of a view, with the
index and the offset of a value at that address.
"""

from __future__ import annotations

from parquet_vec.kernels.runtime.faults import BAD_LENGTH, NOT_UTF8, TRUNCATED, fault
from parquet_vec.kernels.runtime.jit import Input, Output, brief_kernel, helper, kernel
from parquet_vec.kernels.runtime.memory import (
    choose,
    constant_table,
    copy_bytes,
    least,
    load_i32,
    load_i64,
    load_u8,
    load_u32,
    load_u32_past,
    prefetch,
    store_i32,
    store_i64,
    store_u8,
)
from parquet_vec.kernels.runtime.simd import load_bytes, store_register
from parquet_vec.kernels.text.utf8 import is_utf8

VIEW_BYTES = 16
MAX_INLINE = 12
_PREFETCH_DISTANCE = 2048


@constant_table
def _masks() -> bytes:
    """Return, for each length up to `MAX_INLINE`, a mask of the bytes that a view of that length uses."""
    return b"".join((b"\xff" * (4 + length)).ljust(VIEW_BYTES, b"\0") for length in range(MAX_INLINE + 1))


@helper
def origin_of(buffer: int, index: int) -> int:
    """Return the origin of the buffer that has this address and index."""
    return index - (buffer << 32)


@helper
def _store_view(view: int, head: int, data: int, length: int, origin: int, masks: int) -> None:
    """Write the view of the value at `data`, in a padded buffer.

    `head` is a word of the value's length and the four bytes at `data`, and `masks` is the table `_masks`.
    """
    mask = masks + VIEW_BYTES * choose(length > MAX_INLINE, MAX_INLINE, length)
    tail = choose(length > MAX_INLINE, origin + (data << 32), load_i64(data + 4) & load_i64(mask, 1))
    store_i64(view, 0, head & load_i64(mask, 0))
    store_i64(view, 1, tail)


@helper
def view_data(view: int, addresses: int) -> int:
    """Return the address of a view's bytes. `addresses` must have at least one entry, whatever the view is.

    Long and short values take turns unpredictably, so there is no branch on that.
    """
    is_long = 1 if load_u32(view) > MAX_INLINE else 0
    return choose(is_long, load_i64(addresses, load_u32(view, 2) * is_long) + load_u32(view, 3), view + 4)


@helper
def view_prefixed(
    position: int, end: int, count: int, is_text: int, origin: int, views: int
) -> tuple[int, int]:
    """Write to `views` the views of `count` values that each follow a four-byte length in a padded buffer.

    If `is_text`, the values must be UTF-8. Return the address after them or a fault, and whether any is long.
    """
    # A length below 128 is ASCII, so all the values between two longer ones are checked as one text.
    unchecked = position
    valid = 1
    masks = _masks()
    has_long = 0
    data = position
    length = 0
    view, views_end = views, views + VIEW_BYTES * count
    while view < views_end:
        length = load_u32_past(data, length)
        data = position + 4
        if data + length > end:
            return fault(TRUNCATED, (view - views) // VIEW_BYTES), 0
        if length >= 0x80 and is_text:
            valid &= is_utf8(unchecked, position)
            unchecked = data
        prefetch(position + _PREFETCH_DISTANCE)
        _store_view(view, load_i64(position), data, length, origin, masks)
        has_long = choose(length > MAX_INLINE, 1, has_long)
        position = data + length
        view += VIEW_BYTES
    is_sound = not is_text or valid & is_utf8(unchecked, position) != 0
    return (position if is_sound else fault(NOT_UTF8, 0)), has_long


@helper
def view_some_prefixed(
    position: int, end: int, wanted: int, count: int, is_text: int, origin: int, views: int
) -> int:
    """Write the views of only some length-prefixed values, as `view_prefixed` does for all.

    `wanted` is the address of their `count` ascending int32 positions. Return the address after the last of
    them, or a fault.
    """
    data = position
    length = 0
    passed = 0
    for index in range(count):
        while passed <= load_u32(wanted, index):
            prefetch(position + _PREFETCH_DISTANCE)
            length = load_u32_past(data, length)
            data = position + 4
            position = data + length
            if position > end:
                return fault(TRUNCATED, passed)
            passed += 1
        if is_text and not is_utf8(data, position):
            return fault(NOT_UTF8, 0)
        _store_view(views + VIEW_BYTES * index, load_i64(data - 4), data, length, origin, _masks())
    return position


@helper
def view_packed(
    start: int, end: int, lengths: int, count: int, is_text: int, origin: int, views: int
) -> tuple[int, int]:
    """Write the views of `count` values that lie back to back, and whose int32 lengths are at `lengths`.

    The other parameters and the results are those of `view_prefixed`.
    """
    position = start
    splits_character = 0
    masks = _masks()
    has_long = 0
    for index in range(count):
        length = load_u32(lengths, index)
        if position + length > end:
            return fault(BAD_LENGTH, length), 0
        splits_character |= choose(load_u8(position) & 0xC0 == 0x80, length, 0)
        prefetch(position + _PREFETCH_DISTANCE)
        head = length | load_u32(position) << 32
        _store_view(views + VIEW_BYTES * index, head, position, length, origin, masks)
        has_long = choose(length > MAX_INLINE, 1, has_long)
        position += length
    is_sound = not is_text or (splits_character == 0 and is_utf8(start, position) != 0)
    return (position if is_sound else fault(NOT_UTF8, 0)), has_long


@brief_kernel
def address_of(buffer: Input) -> int:
    """Return the address at which a buffer starts."""
    return buffer.start


@brief_kernel
def first_origin(buffer: Input) -> int:
    """Return the origin that a buffer has if its index is 0."""
    return origin_of(buffer.start, 0)


@kernel
def count_prefixed(data: Input) -> int:
    """Return the number of length-prefixed values in a padded buffer, or -1 if it ends inside one."""
    position = data.start
    count = 0
    while position < data.end:
        position += 4 + load_u32(position)
        count += 1
    return count if position == data.end else -1


@kernel
def view_buffer(data: Input, is_text: int, views: Output) -> int:
    """Fill `views` from the length-prefixed values of a padded buffer, which gets index 0.

    Return the address after the values, or a fault.
    """
    count = (views.end - views.start) // VIEW_BYTES
    after, _ = view_prefixed(data.start, data.end, count, is_text, origin_of(data.start, 0), views.start)
    return after


@kernel
def sum_lengths(views: Input, offsets: Output) -> int:
    """Fill an int32 or int64 array with the offsets that the values would have back to back.

    The array has one more number than there are views. Return that last one, which is the total length.
    """
    total = 0
    count = (views.end - views.start) // VIEW_BYTES
    is_wide = offsets.end - offsets.start == 8 * (count + 1)
    for index in range(count + 1):
        total += load_u32(views.start + VIEW_BYTES * (index - 1)) if index else 0
        if is_wide:
            store_i64(offsets.start, index, total)
        else:
            store_i32(offsets.start, index, total)
    return total


@kernel
def concatenate(views: Input, addresses: Input, nuls: int, data: Output) -> None:
    """Write the views' values back to back in the padded buffer `data`, with `nuls` (0 or 1) NULs after each.

    Lengths are unpredictable, so up to 64 bytes are copied without a branch, in pieces that overlap.
    """
    position = data.start
    for view in range(views.start, views.end, VIEW_BYTES):
        length = load_u32(view)
        source = view_data(view, addresses.start)
        size = choose(length > MAX_INLINE, length, MAX_INLINE)
        if size > 64:
            copy_bytes(position, source, size)
        else:
            # The sources need not be padded. So for a value of under 16 bytes the wide loads read the view
            # instead, and the two words that are stored next overwrite that with the value.
            wide_source = choose(size >= 16, source, view)
            last = choose(size >= 16, size - 16, 0)
            for piece in range(4):
                offset = least(16 * piece, last)
                store_register(position + offset, 0, load_bytes(wide_source + offset))
            store_i64(position, 0, load_i64(source))
            store_i64(position + size - 8, 0, load_i64(source + size - 8))
        store_u8(position, length, 0)
        position += length + nuls


@kernel
def count_outside(views: Input) -> int:
    """Return the total length of the values that are too long for their views."""
    total = 0
    for view in range(views.start, views.end, VIEW_BYTES):
        total += choose(load_u32(view) > MAX_INLINE, load_u32(view), 0)
    return total


@helper
def _copy_long_value(target: int, source: int, length: int) -> None:
    """Copy exactly `length` bytes, which must be at least eight.

    Lengths are unpredictable, so the usual ones are copied in pieces that overlap.
    """
    if length > 64:
        copy_bytes(target, source, length)
    elif length >= 16:
        for piece in range(4):
            offset = least(16 * piece, length - 16)
            store_register(target + offset, 0, load_bytes(source + offset))
    else:
        store_i64(target, 0, load_i64(source))
        store_i64(target + length - 8, 0, load_i64(source + length - 8))


@helper
def move_value(view: int, addresses: int, buffer: int, index: int, offset: int) -> None:
    """Copy a long value to an offset in the buffer of that address and index, and point its view there."""
    _copy_long_value(buffer + offset, view_data(view, addresses), load_u32(view))
    store_i64(view, 1, index | offset << 32)


@kernel
def relocate(views: Output, addresses: Input, buffer: Output) -> None:
    """Copy long values to `buffer`, which gets index 0, and point their views there until it is full."""
    view = views.start
    offset = 0
    while view < views.end:
        length = load_u32(view)
        if length > MAX_INLINE:
            if buffer.start + offset + length > buffer.end:
                break
            move_value(view, addresses.start, buffer.start, 0, offset)
            offset += length
        view += VIEW_BYTES


@kernel
def renumber(views: Output, added: int) -> None:
    """Add a number to the buffer index in the view of each long value."""
    for view in range(views.start, views.end, VIEW_BYTES):
        store_i32(view, 2, load_i32(view, 2) + choose(load_u32(view) > MAX_INLINE, added, 0))


@kernel
def mark_buffers(views: Input, used: Output) -> None:
    """Set to 1 the byte of `used` for each buffer that a view points into."""
    for view in range(views.start, views.end, VIEW_BYTES):
        if load_u32(view) > MAX_INLINE:
            store_u8(used.start, load_u32(view, 2), 1)

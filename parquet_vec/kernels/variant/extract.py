"""Follows one path into each of many encoded values, and copies out the primitive at its end."""

from __future__ import annotations

from parquet_vec.kernels.compute.utf8 import is_utf8
from parquet_vec.kernels.compute.views import MAX_INLINE, VIEW_BYTES, view_data
from parquet_vec.kernels.runtime.flow import stack_space
from parquet_vec.kernels.runtime.jit import Input, Output, helper, kernel
from parquet_vec.kernels.runtime.memory import (
    constant_table,
    copy_bytes,
    load_i32,
    load_i64,
    load_u8,
    load_u32,
    prefetch,
    store_i32,
    store_i64,
    store_u8,
)
from parquet_vec.kernels.variant.encoding import (
    ARRAY,
    BAD_OFFSET,
    BAD_SCALE,
    BINARY,
    CUT_SHORT,
    DECIMAL4,
    DECIMAL16,
    FALSE,
    INT8,
    INT64,
    MAX_SCALE,
    NEWER_TYPE,
    NOT_UTF8,
    NULL,
    OBJECT,
    PAYLOAD_BYTES,
    REPEATED_NAME,
    SHORT_STRING,
    STRING,
    TRUE,
    UUID,
    compare_names,
    find_name,
    load_sized,
    open_container,
    open_metadata,
)

SLOT_BYTES = 16
FIRST_SCALE = 24
"""A decimal's tag is this plus its scale. An integer's is `INT64`, a boolean's `TRUE`, else the type."""
_ABSENT = 0
_ROWS_AHEAD = 16
_tail_space = stack_space(48)


@constant_table
def _payload_bytes() -> bytes:
    return PAYLOAD_BYTES


@helper
def _field(
    start: int,
    end: int,
    key: int,
    length: int,
    names: int,
    name_offsets: int,
    name_width: int,
    metadata_end: int,
) -> tuple[int, int]:
    """The bounds of an object's field; or a fault, or `_ABSENT`.

    All names are looked at, which finds a repeated one and needs no trust in their order. Writers differ
    on that: Java's order of text is not that of its bytes.
    """
    count, ids, id_width, offsets, width, size = open_container(start, end)
    if count < 0:
        return count, 0
    found = -1
    for index in range(count):
        id = load_sized(ids, index, id_width)
        own_length, name = find_name(id, names, name_offsets, name_width, metadata_end)
        if own_length < 0:
            return own_length, 0
        if own_length == length and compare_names(name, length, key, length) == 0:
            if found >= 0:
                return REPEATED_NAME, 0
            found = index
    if found < 0:
        return _ABSENT, 0
    values, first = offsets + (count + 1) * width, load_sized(offsets, found, width)
    if first >= size:
        return BAD_OFFSET, 0
    return values + first, values + size


@helper
def _element(start: int, end: int, index: int) -> tuple[int, int]:
    """As `_field`, for an array. An index below zero counts from its end."""
    count, _, _, offsets, width, size = open_container(start, end)
    if count < 0:
        return count, 0
    position = index + count if index < 0 else index
    if position < 0 or position >= count:
        return _ABSENT, 0
    first, after = load_sized(offsets, position, width), load_sized(offsets, position + 1, width)
    if first >= after or after > size:
        return BAD_OFFSET, 0
    values = offsets + (count + 1) * width
    return values + first, values + after


@helper
def _is_text(start: int, end: int) -> int:
    """As `is_utf8`, for bytes without padding: the last few characters are checked in a copy."""
    cut = start
    if end - start > 20:
        cut = end - 16
        while cut > end - 19 and load_u8(cut) & 0xC0 == 0x80:
            cut -= 1
        if not is_utf8(start, cut):
            return 0
    tail = _tail_space()
    copy_bytes(tail, cut, end - cut)
    return is_utf8(tail, tail + end - cut)


@helper
def _copy_number(slot: int, start: int, size: int) -> None:
    """Into 16 bytes, with its sign."""
    if size >= 8:
        low = load_i64(start)
    elif size == 4:
        low = load_i32(start)
    else:
        low = (load_sized(start, 0, size) << 64 - 8 * size) >> 64 - 8 * size
    store_i64(slot, 0, low)
    store_i64(slot, 1, load_i64(start, 1) if size == 16 else low >> 63)


@helper
def _copy_primitive(start: int, end: int, wanted: int, view: int, addresses: int, slot: int) -> int:
    """Fill the slot, if a bit in `wanted` has the value's tag. Return that tag; else NULL, or a fault."""
    header, data = load_u8(start), start + 1
    if header & 3 >= OBJECT:
        return NULL
    type, size = STRING, header >> 2
    if header & 3 != SHORT_STRING:
        type = header >> 2
        if type > UUID:
            return NEWER_TYPE
        size = load_u8(_payload_bytes(), type)
        if BINARY <= type <= STRING and data + 4 <= end:
            size, data = load_u32(data), data + 4
    if data + size > end:
        return CUT_SHORT
    tag = TRUE if type == FALSE else INT64 if INT8 <= type <= INT64 else type
    if DECIMAL4 <= type <= DECIMAL16:
        if load_u8(data) > MAX_SCALE:
            return BAD_SCALE
        tag, data, size = FIRST_SCALE + load_u8(data), data + 1, size - 1
    if not wanted >> tag & 1:
        return NULL
    if tag == TRUE:
        store_u8(slot, 0, 1 if type == TRUE else 0)
    elif not BINARY <= tag <= STRING:
        _copy_number(slot, data, size)
    elif tag == STRING and not _is_text(data, data + size):
        return NOT_UTF8
    elif size <= MAX_INLINE:
        store_i32(slot, 0, size)
        copy_bytes(slot + 4, data, size)
    else:  # so the whole value is too long for its view as well, and lies in a buffer
        store_i64(slot, 0, size | load_u32(data) << 32)
        store_i64(slot, 1, load_i64(view, 1) + (data - view_data(view, addresses) << 32))
    return tag


@kernel
def extract(
    rows: Input,
    positions: Input,
    values: Input,
    value_addresses: Input,
    metadata: Input,
    metadata_addresses: Input,
    steps: Input,
    keys: Input,
    wanted: int,
    tags: Output,
    slots: Output,
) -> int:
    """For each of the `rows`, set its tag and fill its zeroed slot from the value at its position.

    A step is two words: a key's length and its offset in `keys`, or -1 and an index. Text becomes a view
    into the values' buffers. Return a bit for each tag that was set, or a fault.
    """
    seen, count = 0, (rows.end - rows.start) // 8
    for number in range(count):
        if number + _ROWS_AHEAD < count:
            coming = values.start + VIEW_BYTES * load_i64(positions.start, number + _ROWS_AHEAD)
            prefetch(view_data(coming, value_addresses.start))
        row = load_i64(rows.start, number)
        view = values.start + VIEW_BYTES * load_i64(positions.start, number)
        start, names_view = view_data(view, value_addresses.start), metadata.start + VIEW_BYTES * row
        end, text = start + load_u32(view), view_data(names_view, metadata_addresses.start)
        metadata_end = text + load_u32(names_view)
        names, name_offsets, name_width = open_metadata(text, metadata_end)
        if names < 0 or start == end:
            return names if names < 0 else CUT_SHORT
        step = steps.start
        while step < steps.end and start > 0:
            length, argument = load_i64(step, 0), load_i64(step, 1)
            if load_u8(start) & 3 != (ARRAY if length < 0 else OBJECT):
                start = _ABSENT
            elif length < 0:
                start, end = _element(start, end, argument)
            else:
                key = keys.start + argument
                start, end = _field(start, end, key, length, names, name_offsets, name_width, metadata_end)
            step += 16
        tag = start
        if start > 0:
            slot = slots.start + SLOT_BYTES * row
            tag = _copy_primitive(start, end, wanted, view, value_addresses.start, slot)
        if tag < 0:
            return tag
        store_u8(tags.start, row, tag)
        seen |= 1 << tag
    return seen

"""Follows one path into each of many encoded values, and copies out the value at its end."""

from __future__ import annotations

from parquet_vec.kernels.runtime.jit import Input, Output, helper, kernel
from parquet_vec.kernels.runtime.memory import (
    load_i64,
    load_u8,
    load_u32,
    prefetch,
    store_u8,
)
from parquet_vec.kernels.text.views import VIEW_BYTES, view_data
from parquet_vec.kernels.variant.encoding import (
    ARRAY,
    BAD_OFFSET,
    CUT_SHORT,
    OBJECT,
    REPEATED_NAME,
    compare_names,
    find_name,
    load_sized,
    open_container,
    open_metadata,
)
from parquet_vec.kernels.variant.slots import SLOT_BYTES, copy_encoded, copy_primitive

ENCODED = 0
"""The value of `wanted` that asks for any value as it is encoded, and not for primitives of some tags."""
_ABSENT = 0
_ROWS_AHEAD = 16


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
    """Return where the value of an object's field starts, and an address that it cannot pass.

    The field's name is the `length` bytes at `key`. The first result is `_ABSENT` if the object has no such
    field, or else it may be a fault.

    All names are looked at, which finds a repeated one and needs no trust in their order. Writers differ on
    that: Java's order of text is not that of its bytes.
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
    values = offsets + (count + 1) * width
    first = load_sized(offsets, found, width)
    if first >= size:
        return BAD_OFFSET, 0
    return values + first, values + size


@helper
def _element(start: int, end: int, index: int) -> tuple[int, int]:
    """Return where an array's element starts and ends. An `index` below zero counts from the array's end.

    The first result is `_ABSENT` if the array has no such element, or else it may be a fault.
    """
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
    """Follow a path into the values of some rows, and write each row's tag and slot for what is there.

    `rows` and `positions` are int64. A row has its view in `metadata`, its byte in `tags` and its zeroed slot
    in `slots`, while its position says which view of `values` it has. `slots.py` explains tags and slots.
    `wanted` has a bit for each tag to extract, or is `ENCODED`. A row with no such value gets the tag zero.

    Each of the `steps` is two words: a key's length and its offset in `keys`, or -1 and an array's index.
    Text becomes a view into the values' buffers. Return a bit for each tag that was set, or a fault.
    """
    seen = 0
    count = (rows.end - rows.start) // 8
    for number in range(count):
        if number + _ROWS_AHEAD < count:
            coming = values.start + VIEW_BYTES * load_i64(positions.start, number + _ROWS_AHEAD)
            prefetch(view_data(coming, value_addresses.start))
        row = load_i64(rows.start, number)
        view = values.start + VIEW_BYTES * load_i64(positions.start, number)
        start = view_data(view, value_addresses.start)
        names_view = metadata.start + VIEW_BYTES * row
        end = start + load_u32(view)
        metadata_start = view_data(names_view, metadata_addresses.start)
        metadata_end = metadata_start + load_u32(names_view)
        names, name_offsets, name_width = open_metadata(metadata_start, metadata_end)
        if names < 0 or start == end:
            return names if names < 0 else CUT_SHORT
        step = steps.start
        while step < steps.end and start > 0:
            length = load_i64(step, 0)
            argument = load_i64(step, 1)
            if load_u8(start) & 3 != (ARRAY if length < 0 else OBJECT):
                start = _ABSENT
            elif length < 0:
                start, end = _element(start, end, argument)
            else:
                key = keys.start + argument
                start, end = _field(start, end, key, length, names, name_offsets, name_width, metadata_end)
            step += 16
        tag = start
        slot = slots.start + SLOT_BYTES * row
        if start > 0 and wanted == ENCODED:
            tag = copy_encoded(slot, start, end, view, value_addresses.start)
        elif start > 0:
            tag = copy_primitive(slot, start, end, view, value_addresses.start, wanted)
        if tag < 0:
            return tag
        store_u8(tags.start, row, tag)
        seen |= 1 << tag
    return seen

"""Encodes shredded values as VARIANTs, each after its 4-byte length.

`is_valid` has a byte for each row, and a row that is not valid gets the length zero. Each kernel returns the
total size, lengths included. It is called first with None as `target`, and then with a buffer of that size.

Counts, ids and offsets are all written in four bytes, which the format allows for a value of any size.
"""

from __future__ import annotations

from parquet_vec.kernels.runtime.jit import Input, Output, helper, kernel
from parquet_vec.kernels.runtime.memory import (
    copy_bytes,
    load_i64,
    load_u8,
    load_u32,
    store_i32,
    store_i64,
    store_u8,
)
from parquet_vec.kernels.text.views import VIEW_BYTES, view_data
from parquet_vec.kernels.variant.encoding import (
    ARRAY,
    BAD_OFFSET,
    FALSE,
    OBJECT,
    REPEATED_NAME,
    TRUE,
    UNLISTED_NAME,
    compare_names,
    find_name,
    load_sized,
    open_container,
    open_metadata,
)

_WIDE_ARRAY = ARRAY | 0b111 << 2
_WIDE_OBJECT = OBJECT | 0b11111 << 2
_FIELD_WORDS = 5


@helper
def _begin(output: int, size: int, header: int, count: int) -> None:
    """Write a value's length and, unless that is zero, its header byte and the 4-byte count that follows."""
    store_i32(output, 0, size)
    if size:
        store_u8(output, 4, header)
        store_i32(output + 5, 0, count)


@kernel
def encode_fixed(is_valid: Input, values: Input, head: Input, size: int, target: Output) -> int:
    """Encode primitives of `size` bytes, each as `head` and then the low bytes of its value.

    A `size` of 1 means booleans, whose value is in their header.
    """
    output = target.start
    count = is_valid.end - is_valid.start
    head_size = head.end - head.start
    width = (values.end - values.start) // count
    for row in range(count):
        length = size * load_u8(is_valid.start, row)
        value = values.start + width * row
        if target.start:
            store_i32(output, 0, length)
            if length == 1:
                store_u8(output, 4, (TRUE if load_u8(value) else FALSE) << 2)
            elif length:
                copy_bytes(output + 4, head.start, head_size)
                copy_bytes(output + 4 + head_size, value, size - head_size)
        output += 4 + length
    return output - target.start


@kernel
def encode_bytes(is_valid: Input, views: Input, addresses: Input, header: int, target: Output) -> int:
    """Encode the values of some views as text or as binary, whichever the byte `header` says."""
    output = target.start
    for row in range(is_valid.end - is_valid.start):
        view = views.start + VIEW_BYTES * row
        size = (5 + load_u32(view)) * load_u8(is_valid.start, row)
        if target.start:
            _begin(output, size, header, size - 5)
            if size:
                copy_bytes(output + 9, view_data(view, addresses.start), size - 5)
        output += 4 + size
    return output - target.start


@kernel
def encode_arrays(is_valid: Input, offsets: Input, items: Input, addresses: Input, target: Output) -> int:
    """Encode lists as arrays. `items` has views of their encoded items, which the int64 `offsets` divide."""
    output = target.start
    for row in range(is_valid.end - is_valid.start):
        first = load_i64(offsets.start, row)
        size = 0
        count = load_i64(offsets.start, row + 1) - first
        if load_u8(is_valid.start, row):
            values = output + 13 + 4 * count
            used = 0
            for index in range(count):
                item = items.start + VIEW_BYTES * (first + index)
                if target.start:
                    store_i32(output + 9, index, used)
                    copy_bytes(values + used, view_data(item, addresses.start), load_u32(item))
                used += load_u32(item)
            if target.start:
                store_i32(output + 9, count, used)
            size = 9 + 4 * count + used
        if target.start:
            _begin(output, size, _WIDE_ARRAY, count)
        output += 4 + size
    return output - target.start


@helper
def _id_of(field: int, names: int, offsets: int, width: int, end: int) -> int:
    """Return the id of a field's name in a row's metadata, or a fault.

    The search starts at the id that the name had last time, which is kept in the field's fifth word.
    """
    id = load_i64(field, 4)
    for _ in range(names):
        id = id if id < names else 0
        length, name = find_name(id, names, offsets, width, end)
        if length < 0:
            return length
        if compare_names(name, length, load_i64(field, 2), load_i64(field, 3)) == 0:
            store_i64(field, 4, id)
            return id
        id += 1
    return UNLISTED_NAME


@helper
def _write_object(
    output: int,
    total: int,
    row: int,
    first: int,
    last: int,
    rest: int,
    end: int,
    metadata_view: int,
    addresses: int,
) -> int:
    """Write one row's object from its ids on, at `output`. Return 0, or a fault.

    Its `total` fields are merged in order of name from two sources: the shredded fields that are described
    between the addresses `first` and `last`, and the encoded object, if any, between `rest` and `end`.
    """
    metadata = view_data(metadata_view, addresses)
    metadata_end = metadata + load_u32(metadata_view)
    names, name_offsets, name_width = open_metadata(metadata, metadata_end)
    if names < 0:
        return names
    count = 0
    ids = 0
    id_width = 0
    offsets = 0
    width = 0
    size = 0
    if rest < end:
        count, ids, id_width, offsets, width, size = open_container(rest, end)
    values = output + 4 + 8 * total
    field = first
    index = 0
    used = size
    copy_bytes(values, offsets + (count + 1) * width, size)  # whole, so that their offsets stay right
    for position in range(total):
        while field < last and not load_u32(load_i64(field, 0) + VIEW_BYTES * row):
            field += 8 * _FIELD_WORDS
        order = 1
        id = 0
        offset = used
        if index < count:
            id = load_sized(ids, index, id_width)
            length, name = find_name(id, names, name_offsets, name_width, metadata_end)
            if length < 0:
                return length
            order = (
                compare_names(name, length, load_i64(field, 2), load_i64(field, 3)) if field < last else -1
            )
        if order == 0:
            return REPEATED_NAME
        if order < 0:
            offset = load_sized(offsets, index, width)
            if offset >= size:
                return BAD_OFFSET
            index += 1
        else:
            id = _id_of(field, names, name_offsets, name_width, metadata_end)
            if id < 0:
                return id
            field_view = load_i64(field, 0) + VIEW_BYTES * row
            copy_bytes(values + used, view_data(field_view, load_i64(field, 1)), load_u32(field_view))
            used += load_u32(field_view)
            field += 8 * _FIELD_WORDS
        store_i32(output, position, id)
        store_i32(output, total + position, offset)
    store_i32(output, 2 * total, used)
    return 0


@kernel
def encode_objects(
    is_valid: Input,
    fields: Output,
    rest: Input,
    rest_addresses: Input,
    metadata: Input,
    metadata_addresses: Input,
    target: Output,
) -> int:
    """Encode objects from their shredded fields and their other fields. Return the size, or a fault.

    `rest` has a view for each row, of an encoded object with the other fields, or of nothing.

    `fields` has five words for each shredded field, in order of name: the addresses of the views of its
    encoded values, of their buffers' addresses and of its name; the name's length; and a zero. An empty value
    means that the row lacks the field.
    """
    output = target.start
    for row in range(is_valid.end - is_valid.start):
        total = 0
        size = 0
        if load_u8(is_valid.start, row):
            view = rest.start + VIEW_BYTES * row
            start = view_data(view, rest_addresses.start)
            end = start + load_u32(view)
            if start < end:
                total, _, _, _, _, size = open_container(start, end)
                if total < 0:
                    return total
            for field in range(fields.start, fields.end, 8 * _FIELD_WORDS):
                length = load_u32(load_i64(field, 0) + VIEW_BYTES * row)
                total += 1 if length else 0
                size += length
            size += 9 + 8 * total
            if target.start:
                metadata_view = metadata.start + VIEW_BYTES * row
                status = _write_object(
                    output + 9,
                    total,
                    row,
                    fields.start,
                    fields.end,
                    start,
                    end,
                    metadata_view,
                    metadata_addresses.start,
                )
                if status < 0:
                    return status
        if target.start:
            _begin(output, size, _WIDE_OBJECT, total)
        output += 4 + size
    return output - target.start

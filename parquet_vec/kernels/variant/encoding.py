"""Reads the parts of a VARIANT. A helper checks what it returns, and reads nothing past its `end`.

    metadata:  header, count, count + 1 offsets, the names' bytes
    value:     header, whose low two bits choose among the following
    primitive: bytes as its type says; text and binary have a 4-byte length first
    short:     as many bytes of text as the header says
    object:    count, count ids of names, count + 1 offsets, values in any order
    array:     count, count + 1 offsets, values

A header also gives the widths of the counts, ids and offsets that follow it.

The faults here are this module's own negative numbers, and not those of `runtime/faults.py`.
"""

from __future__ import annotations

from parquet_vec.kernels.runtime.jit import helper
from parquet_vec.kernels.runtime.memory import constant_table, load_u8, load_u32

PRIMITIVE, SHORT_STRING, OBJECT, ARRAY = range(4)
(
    NULL, TRUE, FALSE, INT8, INT16, INT32, INT64, DOUBLE, DECIMAL4, DECIMAL8, DECIMAL16, DATE, INSTANT_MICROS,
    LOCAL_MICROS, FLOAT, BINARY, STRING, TIME, INSTANT_NANOS, LOCAL_NANOS, UUID,
) = range(21)  # fmt: skip
PAYLOAD_BYTES = bytes([0, 0, 0, 1, 2, 4, 8, 8, 5, 9, 17, 4, 8, 8, 4, 4, 4, 8, 8, 8, 16])
"""The bytes after each primitive's header. They include a decimal's scale, but for text and binary
they are only the length.
"""
VERSION = 1
MAX_SCALE = 38

(
    CUT_SHORT, BAD_METADATA, BAD_ID, BAD_OFFSET, BAD_SCALE, NOT_UTF8, REPEATED_NAME, UNLISTED_NAME,
    NEWER_VERSION, NEWER_TYPE,
) = range(-1, -11, -1)  # fmt: skip


@helper
def load_sized(start: int, index: int, width: int) -> int:
    """Return element `index` of an array of unsigned little-endian numbers of `width` bytes, from 1 to 4."""
    if width == 1:
        return load_u8(start, index)
    address = start + index * width
    number = load_u8(address) | load_u8(address, 1) << 8
    if width > 2:
        number |= load_u8(address, 2) << 16
    if width > 3:
        number |= load_u8(address, 3) << 24
    return number


@helper
def open_metadata(start: int, end: int) -> tuple[int, int, int]:
    """Check the header of some metadata, and return `(count, offsets, width)`.

    `count` is the number of names, or a fault. `offsets` is the address of their offsets, of `width` bytes
    each.
    """
    if start >= end:
        return BAD_METADATA, 0, 0
    header = load_u8(start)
    width = (header >> 6) + 1
    if header & 15 != VERSION:
        return NEWER_VERSION, 0, 0
    offsets = start + 1 + width
    if offsets > end:
        return BAD_METADATA, 0, 0
    count = load_sized(start + 1, 0, width)
    if count and offsets + (count + 1) * width > end:
        return BAD_METADATA, 0, 0
    return count, offsets, width


@helper
def find_name(id: int, count: int, offsets: int, width: int, end: int) -> tuple[int, int]:
    """Return the length of the name with this `id`, or a fault, and the name's address.

    `count`, `offsets` and `width` are the results of `open_metadata`.
    """
    if id >= count:
        return BAD_ID, 0
    first, after = load_sized(offsets, id, width), load_sized(offsets, id + 1, width)
    names = offsets + (count + 1) * width
    if first > after or names + after > end:
        return BAD_METADATA, 0
    return after - first, names + first


@helper
def compare_names(one: int, one_length: int, other: int, other_length: int) -> int:
    """Return a negative number, zero or a positive one, as one name sorts before, with or after the other."""
    index = 0
    while index < one_length and index < other_length:
        difference = load_u8(one, index) - load_u8(other, index)
        if difference:
            return difference
        index += 1
    return one_length - other_length


@constant_table
def _payload_bytes() -> bytes:
    return PAYLOAD_BYTES


@helper
def open_primitive(start: int, end: int) -> tuple[int, int, int]:
    """Check a primitive or a short string, and return `(type, data, size)`.

    `type` is its type, which is `STRING` for a short string, or a fault. It has `size` bytes at `data`.
    """
    header = load_u8(start)
    data = start + 1
    type = STRING
    size = header >> 2
    if header & 3 != SHORT_STRING:
        type = header >> 2
        if type > UUID:
            return NEWER_TYPE, 0, 0
        size = load_u8(_payload_bytes(), type)
        if BINARY <= type <= STRING and data + 4 <= end:
            size = load_u32(data)
            data += 4
    return type if data + size <= end else CUT_SHORT, data, size


@helper
def open_container(start: int, end: int) -> tuple[int, int, int, int, int, int]:
    """Check the header of an object or an array, and return `(count, ids, id_width, offsets, width, size)`.

    `count` is the number of its values, or a fault. `ids` and `offsets` are the addresses of those two
    arrays, whose numbers have `id_width` and `width` bytes. The values follow the offsets, and take `size`
    bytes.
    """
    header = load_u8(start)
    is_object = header & 3 == OBJECT
    id_width = (header >> 4 & 3) + 1 if is_object else 0
    count_width = 4 if header & (64 if is_object else 16) else 1
    ids = start + 1 + count_width
    width = (header >> 2 & 3) + 1
    if ids > end:
        return CUT_SHORT, 0, 0, 0, 0, 0
    count = load_sized(start + 1, 0, count_width)
    offsets = ids + count * id_width
    values = offsets + (count + 1) * width
    if values > end:
        return CUT_SHORT, 0, 0, 0, 0, 0
    size = load_sized(offsets, count, width)
    if values + size > end:
        return CUT_SHORT, 0, 0, 0, 0, 0
    return count, ids, id_width, offsets, width, size

"""Copies one encoded value into a zeroed slot of 16 bytes, as a signed number or as a view.

A *tag* says what a slot holds. It is the primitive's type, except that every integer has `INT64`, both
booleans have `TRUE`, and a decimal has `FIRST_SCALE` plus its scale.

`view` is the view of the row's whole value, of which this one is a part, and `addresses` has its buffers.
"""

from __future__ import annotations

from parquet_vec.kernels.runtime.flow import stack_space
from parquet_vec.kernels.runtime.jit import helper
from parquet_vec.kernels.runtime.memory import (
    copy_bytes,
    load_i32,
    load_i64,
    load_u8,
    load_u32,
    store_i32,
    store_i64,
    store_u8,
)
from parquet_vec.kernels.text.utf8 import OVERREAD, is_utf8
from parquet_vec.kernels.text.views import MAX_INLINE, view_data
from parquet_vec.kernels.variant.encoding import (
    BAD_SCALE,
    BINARY,
    DECIMAL4,
    DECIMAL16,
    FALSE,
    INT8,
    INT64,
    MAX_SCALE,
    NOT_UTF8,
    NULL,
    OBJECT,
    STRING,
    TRUE,
    load_sized,
    open_container,
    open_primitive,
)

SLOT_BYTES = 16
FIRST_SCALE = 24
"""The tag of a decimal whose scale is zero."""
_tail_space = stack_space(2 * OVERREAD + 8)


@helper
def _is_text(start: int, end: int) -> int:
    """Return whether bytes that have no padding are UTF-8. The last few characters are checked in a copy."""
    cut = start
    if end - start > OVERREAD + 4:
        cut = end - OVERREAD
        while cut > end - OVERREAD - 3 and load_u8(cut) & 0xC0 == 0x80:
            cut -= 1
        if not is_utf8(start, cut):
            return 0
    tail = _tail_space()
    copy_bytes(tail, cut, end - cut)
    return is_utf8(tail, tail + end - cut)


@helper
def _copy_number(slot: int, start: int, size: int) -> None:
    """Copy a little-endian number of `size` bytes to a slot, and extend its sign to all 16 bytes."""
    if size >= 8:
        low = load_i64(start)
    elif size == 4:
        low = load_i32(start)
    else:
        low = (load_sized(start, 0, size) << 64 - 8 * size) >> 64 - 8 * size
    store_i64(slot, 0, low)
    store_i64(slot, 1, load_i64(start, 1) if size == 16 else low >> 63)


@helper
def _copy_view(slot: int, data: int, size: int, view: int, addresses: int) -> None:
    if size <= MAX_INLINE:
        store_i32(slot, 0, size)
        copy_bytes(slot + 4, data, size)
    else:  # so the whole value is too long for its view as well, and lies in a buffer
        store_i64(slot, 0, size | load_u32(data) << 32)
        store_i64(slot, 1, load_i64(view, 1) + (data - view_data(view, addresses) << 32))


@helper
def copy_encoded(slot: int, start: int, end: int, view: int, addresses: int) -> int:
    """Write to a slot a view of the encoding of the value at `start`. Return the tag `BINARY`, or a fault."""
    if load_u8(start) & 3 >= OBJECT:
        status, _, _, offsets, width, size = open_container(start, end)
        data = offsets + (status + 1) * width
    else:
        status, data, size = open_primitive(start, end)
    if status < 0:
        return status
    _copy_view(slot, start, data + size - start, view, addresses)
    return BINARY


@helper
def copy_primitive(slot: int, start: int, end: int, view: int, addresses: int, wanted: int) -> int:
    """Copy the primitive at `start` to a slot if `wanted` has the bit of its tag, and return that tag.

    Return `NULL` for any other value, or a fault for a damaged one.
    """
    if load_u8(start) & 3 >= OBJECT:
        return NULL
    type, data, size = open_primitive(start, end)
    if type < 0:
        return type
    tag = TRUE if type == FALSE else INT64 if INT8 <= type <= INT64 else type
    if DECIMAL4 <= type <= DECIMAL16:
        if load_u8(data) > MAX_SCALE:
            return BAD_SCALE
        tag = FIRST_SCALE + load_u8(data)
        data += 1
        size -= 1
    if not wanted >> tag & 1:
        return NULL
    if tag == TRUE:
        store_u8(slot, 0, 1 if type == TRUE else 0)
    elif not BINARY <= tag <= STRING:
        _copy_number(slot, data, size)
    elif tag == STRING and not _is_text(data, data + size):
        return NOT_UTF8
    else:
        _copy_view(slot, data, size, view, addresses)
    return tag

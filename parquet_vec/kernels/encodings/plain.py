"""PLAIN: values back to back. Booleans are bit-packed, and byte arrays follow a four-byte length."""

from __future__ import annotations

from parquet_vec.kernels.compute.views import VIEW_BYTES, origin_of, view_prefixed
from parquet_vec.kernels.encodings.bit_packing import bits_as_bytes
from parquet_vec.kernels.pages import PAGE_BYTES, PRESENT, VALUES, VALUES_END, report
from parquet_vec.kernels.runtime.faults import TRUNCATED, fault
from parquet_vec.kernels.runtime.jit import Input, Output, kernel
from parquet_vec.kernels.runtime.memory import copy_bytes, load_i64, load_u8, store_i64


@kernel
def decode_fixed(pages: Output, width: int, target: Output) -> int:
    """Copy values of `width` bytes, unless they were read straight into their place."""
    position = target.start
    for page in range(pages.start, pages.end, PAGE_BYTES):
        start, end, size = load_i64(page, VALUES), load_i64(page, VALUES_END), width * load_i64(page, PRESENT)
        if report(page, start + size if start + size <= end else fault(TRUNCATED, (end - start) // width)):
            return -1
        if position != start:
            copy_bytes(position, start, size)
        position += size
    return 0


@kernel
def decode_booleans(pages: Output, target: Output) -> int:
    """Write each bit as a byte."""
    position, as_bytes = target.start, bits_as_bytes()
    for page in range(pages.start, pages.end, PAGE_BYTES):
        start, end, count = load_i64(page, VALUES), load_i64(page, VALUES_END), load_i64(page, PRESENT)
        after = start + (count + 7 >> 3)
        if report(page, after if after <= end else fault(TRUNCATED, 8 * (end - start))):
            return -1
        for byte in range(count >> 3):
            store_i64(position, byte, load_i64(as_bytes, load_u8(start, byte)))
        copy_bytes(position + (count & ~7), as_bytes + 8 * load_u8(start, count >> 3), count & 7)
        position += count
    return 0


@kernel
def decode_binary(pages: Output, buffer: Input, index: int, is_text: int, views: Output) -> int:
    """Write views into the pages themselves, which lie in the buffer of that index."""
    position, origin = views.start, origin_of(buffer.start, index)
    for page in range(pages.start, pages.end, PAGE_BYTES):
        start, end, count = load_i64(page, VALUES), load_i64(page, VALUES_END), load_i64(page, PRESENT)
        if report(page, view_prefixed(start, end, count, is_text, origin, position)):
            return -1
        position += VIEW_BYTES * count
    return 0

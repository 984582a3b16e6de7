"""DELTA_LENGTH_BYTE_ARRAY and DELTA_BYTE_ARRAY, after their lengths have been decoded.

The first is lengths and then the bytes. The second is prefix lengths and then suffixes in the first form;
each value starts with a prefix of the one before it.
"""

from __future__ import annotations

from parquet_vec.kernels.compute.views import VIEW_BYTES, origin_of, view_packed
from parquet_vec.kernels.pages import PAGE_BYTES, PRESENT, VALUES, VALUES_END, report
from parquet_vec.kernels.runtime.faults import BAD_LENGTH, BAD_PREFIX, fault
from parquet_vec.kernels.runtime.jit import Input, Output, helper, kernel
from parquet_vec.kernels.runtime.memory import load_i64, load_u32, store_i32, store_i64
from parquet_vec.kernels.runtime.simd import load_bytes, store_register


@kernel
def view_values(pages: Output, lengths: Input, buffer: Input, index: int, is_text: int, views: Output) -> int:
    """Write views of the values that lie back to back in each page, within the buffer of that index."""
    done, origin = 0, origin_of(buffer.start, index)
    for page in range(pages.start, pages.end, PAGE_BYTES):
        start, end, count = load_i64(page, VALUES), load_i64(page, VALUES_END), load_i64(page, PRESENT)
        page_lengths, page_views = lengths.start + 4 * done, views.start + VIEW_BYTES * done
        if report(page, view_packed(start, end, page_lengths, count, is_text, origin, page_views)):
            return -1
        done += count
    return 0


@kernel
def measure(pages: Output, prefixes: Input, suffixes: Input, fixed_length: int) -> int:
    """Check all lengths, against `fixed_length` too unless it is 0. Return the values' total size, or -1."""
    total = done = 0
    for page in range(pages.start, pages.end, PAGE_BYTES):
        position, length, count = load_i64(page, VALUES), 0, load_i64(page, PRESENT)
        for index in range(done, done + count):
            prefix, suffix = load_u32(prefixes.start, index), load_u32(suffixes.start, index)
            if prefix > length:
                return -report(page, fault(BAD_PREFIX, prefix))
            length = prefix + suffix
            position += suffix
            if position > load_i64(page, VALUES_END) or (fixed_length and length != fixed_length):
                return -report(page, fault(BAD_LENGTH, length))
            total += length
        report(page, position)
        done += count
    return total


@helper
def _copy_roughly(target: int, source: int, size: int) -> None:
    """Copy whole registers: up to 32 bytes more than `size`."""
    store_register(target, 0, load_bytes(source, 0))
    for offset in range(16, size, 16):
        store_register(target + offset, 0, load_bytes(source + offset))


@kernel
def join(pages: Output, prefixes: Input, suffixes: Output, target: Output) -> None:
    """Write the measured values back to back into a padded buffer.

    The suffix lengths become the whole lengths, and each page then points to its values in the buffer.
    """
    position = previous = target.start
    done = 0
    for page in range(pages.start, pages.end, PAGE_BYTES):
        source, count = load_i64(page, VALUES), load_i64(page, PRESENT)
        store_i64(page, VALUES, position)
        for index in range(done, done + count):
            prefix, suffix = load_u32(prefixes.start, index), load_u32(suffixes.start, index)
            _copy_roughly(position, previous, prefix)
            _copy_roughly(position + prefix, source, suffix)
            store_i32(suffixes.start, index, prefix + suffix)
            previous, position, source = position, position + prefix + suffix, source + suffix
        store_i64(page, VALUES_END, position)
        done += count

"""DELTA_LENGTH_BYTE_ARRAY and DELTA_BYTE_ARRAY.

DELTA_LENGTH_BYTE_ARRAY is the values' lengths, and then their bytes. In DELTA_BYTE_ARRAY each value starts
with a prefix of the one before it. It is the prefixes' lengths, and then the suffixes as
DELTA_LENGTH_BYTE_ARRAY. All lengths are DELTA_BINARY_PACKED.

`decode_shared_prefixes`, in `tasks/rare_steps.py`, calls the kernels for DELTA_BYTE_ARRAY in their order.
"""

from __future__ import annotations

from parquet_vec.kernels.encodings.delta import read_deltas
from parquet_vec.kernels.encodings.delta_cursor import (
    CURSOR_BYTES,
    advance,
    cursor_at,
    repeats_ahead,
    start_cursor,
)
from parquet_vec.kernels.encodings.varint import read_varint
from parquet_vec.kernels.runtime.faults import BAD_LENGTH, BAD_PREFIX, LARGE_VALUES, fault
from parquet_vec.kernels.runtime.flow import stack_space
from parquet_vec.kernels.runtime.jit import Input, Output, helper, kernel
from parquet_vec.kernels.runtime.memory import (
    choose,
    copy_bytes,
    fill_bytes,
    greatest,
    least,
    load_u32,
    store_i32,
)
from parquet_vec.kernels.runtime.rows import Rows
from parquet_vec.kernels.runtime.simd import load_bytes, store_register
from parquet_vec.kernels.tables import DELTA_LENGTHS, DELTA_PREFIXES, FIXED_PREFIXES, Page, report
from parquet_vec.kernels.text.views import view_packed

_MOST_BYTES = (1 << 31) - 1
_OVERSHOOT = 16
_two_cursors = stack_space(2 * CURSOR_BYTES)


@helper
def _has_prefixes(page: Page) -> int:
    return 1 if page.plan.decoder == DELTA_PREFIXES or page.plan.decoder == FIXED_PREFIXES else 0


@kernel
def find_first_prefixes(pages: Rows[Page], decoder: int) -> tuple[int, int]:
    """Set each page's `carried_size` to the length of its first value's prefix.

    Return the sum of those lengths, and the bytes of encoded values in the portions that skip some values.
    """
    cursor = cursor_at(_two_cursors())
    prefixes = 0
    portions = 0
    for page in pages:
        if page.plan.decoder == decoder and page.counts.present:
            start_cursor(cursor, page.memory.values)
            page.found.carried_size = choose(cursor.data <= page.memory.values_end, cursor.value, 0)
            prefixes += page.found.carried_size
            portions += choose(page.counts.skipped_values, page.memory.values_end - page.memory.values, 0)
    return prefixes, portions


@kernel
def sum_first_prefixes(values: Input, size: int, lengths: Output) -> int:
    """Return the sum of a page's first prefix lengths, or zero if they are damaged.

    `values` is padded, and has the `size` bytes that follow the page's levels. `lengths` is int32 scratch,
    and as many lengths are added as fit in it.
    """
    _, position = read_varint(values.start)
    _, position = read_varint(position)
    count, _ = read_varint(position)
    count = least(greatest(count, 0), (lengths.end - lengths.start) >> 2)
    if read_deltas(values.start, values.start + size, 0, count, 4, lengths.start) < 0:
        return 0
    total = 0
    for index in range(count):
        total += least(load_u32(lengths.start, index), size)
    return total


@helper
def _pass_skipped(page: Page, first_list: int, last_list: int, target: int) -> int:
    """Pass the values that a portion skips, and return where its own bytes start, or a fault.

    `first_list` and `last_list` are the addresses of the page's lists of lengths, and are equal if it has
    only one. With prefixes, the last skipped value is built at `target`, and becomes the portion's `carried`
    value.

    In sound data, a value that differs from the one before adds bytes or takes some away. Equal values are
    passed together, so the time follows the page's bytes and not the number of its values.
    """
    prefixes = cursor_at(_two_cursors())
    has_prefixes = _has_prefixes(page)
    suffixes = prefixes[1]
    position = page.memory.values
    length = page.found.carried_size
    left = page.counts.skipped_values
    start_cursor(prefixes, first_list)
    start_cursor(suffixes, last_list)
    copy_bytes(target, page.found.carried, length)
    while left:
        prefix, suffix = prefixes.value * has_prefixes, suffixes.value
        if prefix > length:
            return fault(BAD_PREFIX, prefix)
        length = prefix + suffix
        if position + suffix > page.memory.values_end:
            return fault(BAD_LENGTH, length)
        copy_bytes(target + prefix, position, suffix * has_prefixes)
        equal = least(least(repeats_ahead(prefixes), repeats_ahead(suffixes)), left)
        step = choose((suffix == 0) & (equal > 0), equal, 1)
        advance(prefixes, step)
        advance(suffixes, step)
        position += suffix
        left -= step
    page.found.carried, page.found.carried_size = target, length * has_prefixes
    return position


@kernel
def read_lengths(pages: Rows[Page], decoder: int, scratch: Output) -> int:
    """Decode each page's one or two lists of lengths, and move its `memory.values` past them.

    With prefixes, `scratch` must have space for the bytes of the portions, and for the values that they
    carry.
    """
    target = scratch.start
    for page in pages:
        if page.plan.decoder != decoder:
            continue
        first_list = last_list = page.memory.values
        skipped = page.counts.skipped_values
        count = page.counts.present
        for half in range(1 + _has_prefixes(page)):
            lengths = page.memory.lengths + 4 * count * half
            last_list = page.memory.values
            if report(page, read_deltas(last_list, page.memory.values_end, skipped, count, 4, lengths)):
                return -1
            page.memory.values = page.found.read_end
        if skipped and count:
            if report(page, _pass_skipped(page, first_list, last_list, target)):
                return -1
            page.memory.values = page.found.read_end
            target += page.found.carried_size
    return 0


@kernel
def view_values(pages: Rows[Page], decoder: int) -> int:
    """Write views of each page's values, which lie back to back and whose lengths have been decoded."""
    for page in pages:
        if page.plan.decoder == decoder:
            after, page.found.has_long = view_packed(
                page.memory.values,
                page.memory.values_end,
                page.memory.lengths,
                page.counts.present,
                page.plan.is_text,
                page.memory.origin,
                page.found.decoded,
            )
            if (after < 0 or decoder == DELTA_LENGTHS) and report(page, after):
                return -1
    return 0


@kernel
def measure(pages: Rows[Page], decoder: int) -> int:
    """Check each page's prefix and suffix lengths, and set `text_bytes` if its values vary in length.

    Return the most bytes that one page's whole values take, or -1 for a fault.
    """
    largest = 0
    for page in pages:
        if page.plan.decoder != decoder:
            continue
        position = page.memory.values
        length = page.found.carried_size
        total = 0
        count = page.counts.present
        fixed_length = choose(decoder == FIXED_PREFIXES, page.found.width, 0)
        for index in range(count):
            prefix = load_u32(page.memory.lengths, index)
            suffix = load_u32(page.memory.lengths, count + index)
            if prefix > length:
                return -report(page, fault(BAD_PREFIX, prefix))
            length = prefix + suffix
            position += suffix
            if position > page.memory.values_end or (fixed_length and length != fixed_length):
                return -report(page, fault(BAD_LENGTH, length))
            total += length
        if report(page, position if total <= _MOST_BYTES else fault(LARGE_VALUES, total)):
            return -1
        page.memory.text_bytes = 0 if fixed_length else total + _OVERSHOOT
        largest = greatest(largest, total)
    return largest


@helper
def _copy_roughly(target: int, source: int, size: int) -> None:
    """Copy `size` bytes in whole registers, and so up to `_OVERSHOOT` bytes more."""
    store_register(target, 0, load_bytes(source, 0))
    for offset in range(16, size, 16):
        store_register(target + offset, 0, load_bytes(source + offset))


@kernel
def join(pages: Rows[Page], decoder: int, scratch: Output) -> None:
    """Join each prefix to its suffix, and write the values back to back. `measure` must have checked them.

    Values of varying length go to the page's body. Those of a fixed length go through `scratch` to
    `found.decoded`. The prefix lengths become the whole lengths, and `memory.values` then points to the
    joined values.
    """
    for page in pages:
        if page.plan.decoder != decoder:
            continue
        source = page.memory.values
        lengths = page.memory.lengths
        count = page.counts.present
        page.memory.values = position = page.memory.body if decoder == DELTA_PREFIXES else scratch.start
        previous = choose(page.found.carried_size, page.found.carried, position)
        for index in range(count):
            prefix, suffix = load_u32(lengths, index), load_u32(lengths, count + index)
            _copy_roughly(position, previous, prefix)
            _copy_roughly(position + prefix, source, suffix)
            store_i32(lengths, index, prefix + suffix)
            previous = position
            position = position + prefix + suffix
            source += suffix
        page.memory.values_end = position
        fill_bytes(position, 0, _OVERSHOOT)  # these bytes are part of a text buffer too
        if decoder == FIXED_PREFIXES:
            copy_bytes(page.found.decoded, page.memory.values, position - page.memory.values)

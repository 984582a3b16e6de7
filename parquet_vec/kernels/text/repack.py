"""Copies the values that views point at into new buffers. A value that several views share is copied once."""

from __future__ import annotations

from parquet_vec.kernels.runtime.jit import Input, Output, kernel
from parquet_vec.kernels.runtime.memory import choose, load_i64, load_u32, multiply_and_fold, store_i64
from parquet_vec.kernels.text.views import MAX_INLINE, VIEW_BYTES, move_value, view_data

SLOT_WORDS = 2
"""A slot of the hash table has the address that a value came from, and that of the first view of it."""
_MIXER = 0x2545F4914F6CDD1D


@kernel
def survey(views: Input) -> tuple[int, int, int]:
    """Return the number of long values, their bytes, and whether any starts before the previous one ends.

    If none does, no two views share a value.
    """
    count = size = end = steps_back = 0
    for view in range(views.start, views.end, VIEW_BYTES):
        length, start = load_u32(view), load_u32(view, 2) << 32 | load_u32(view, 3)
        is_long = 1 if length > MAX_INLINE else 0
        count += is_long
        size += length * is_long
        steps_back |= is_long if start < end else 0
        end = choose(is_long, start + length, end)
    return count, size, steps_back


@kernel
def relocate_once(
    views: Output, addresses: Input, slots: Output, vacancies: int, buffer: Output, index: int
) -> tuple[int, int, int]:
    """Copy long values to `buffer`, whose number is `index`, and point their views there until it is full.

    `slots` is a hash table of the values that have been copied. It is all zeros at first, and its number of
    slots is a power of two. `vacancies` is how many more it may take, which is fewer than it has free, so
    that every search ends.

    Return the number of views that are done, the bytes used in `buffer`, and the vacancies that are left.
    """
    mask = (slots.end - slots.start) // (8 * SLOT_WORDS) - 1
    view = views.start
    offset = 0
    while view < views.end:
        length = load_u32(view)
        if length > MAX_INLINE:
            source = view_data(view, addresses.start)
            slot = multiply_and_fold(source, _MIXER) & mask
            first = load_i64(slots.start, SLOT_WORDS * slot + 1)
            while first and (load_i64(slots.start, SLOT_WORDS * slot) != source or load_u32(first) != length):
                slot = (slot + 1) & mask
                first = load_i64(slots.start, SLOT_WORDS * slot + 1)
            if first:
                store_i64(view, 1, load_i64(first, 1))
            elif buffer.start + offset + length > buffer.end:
                break
            else:
                move_value(view, addresses.start, buffer.start, index, offset)
                offset += length
                if vacancies:
                    store_i64(slots.start, SLOT_WORDS * slot, source)
                    store_i64(slots.start, SLOT_WORDS * slot + 1, view)
                    vacancies -= 1
        view += VIEW_BYTES
    return (view - views.start) // VIEW_BYTES, offset, vacancies

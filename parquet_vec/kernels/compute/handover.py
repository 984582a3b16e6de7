"""Copies into the layouts that other libraries take."""

from __future__ import annotations

from parquet_vec.kernels.runtime.jit import Input, Output, kernel
from parquet_vec.kernels.runtime.memory import load_i64, multiply_and_fold, store_i64
from parquet_vec.kernels.text.views import VIEW_BYTES

_HEAD_SEED, _TAIL_SEED = 0x2545F4914F6CDD1D, 0x1B03738712FAD5C9


@kernel
def group_equal_views(views: Input, slots: Output, firsts: Output, groups: Output) -> int:
    """Write each view's group and each group's first row. Return their number, or -1 if `firsts` fills up.

    All are int64, and `slots` is a power of two of zeros. A collision only splits a group.
    """
    mask, found = (slots.end - slots.start) // 8 - 1, 1
    store_i64(firsts.start, 0, 0)
    for row in range((views.end - views.start) // VIEW_BYTES):
        head, tail = load_i64(views.start, 2 * row), load_i64(views.start, 2 * row + 1)
        slot = multiply_and_fold(head ^ _HEAD_SEED, tail ^ _TAIL_SEED) & mask
        group = load_i64(slots.start, slot)
        first = views.start + VIEW_BYTES * load_i64(firsts.start, group)
        if load_i64(first, 0) != head or load_i64(first, 1) != tail:
            if firsts.start + 8 * found == firsts.end:
                return -1
            group = found
            found += 1
            store_i64(firsts.start, group, row)
            store_i64(slots.start, slot, group)
        store_i64(groups.start, row, group)
    return found


@kernel
def widen_to_128_bits(values: Input, wide: Output) -> None:
    """Sign-extend int64 values."""
    for index in range((values.end - values.start) // 8):
        value = load_i64(values.start, index)
        store_i64(wide.start, 2 * index, value)
        store_i64(wide.start, 2 * index + 1, value >> 63)

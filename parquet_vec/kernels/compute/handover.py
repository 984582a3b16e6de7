"""Copies values into the layouts that other libraries take."""

from __future__ import annotations

from parquet_vec.kernels.runtime.jit import Input, Output, helper, kernel
from parquet_vec.kernels.runtime.memory import (
    copy_bytes,
    load_i32,
    load_i64,
    load_u8,
    multiply_and_fold,
    store_i32,
    store_i64,
)
from parquet_vec.kernels.runtime.simd import load_bytes, store_register
from parquet_vec.kernels.text.views import VIEW_BYTES

_HEAD_SEED, _TAIL_SEED = 0x2545F4914F6CDD1D, 0x1B03738712FAD5C9


@kernel
def group_equal_views(views: Input, slots: Output, firsts: Output, groups: Output) -> int:
    """Group the views that have the same 16 bytes. Return the number of groups, or -1 if `firsts` fills up.

    `groups` gets each view's group, and `firsts` gets each group's first row. `slots` is a hash table of
    zeros, whose length is a power of two. All three are int64. A collision only splits a group in two.
    """
    mask = (slots.end - slots.start) // 8 - 1
    found = 1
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
    """Write each int64 value to `wide` as a signed integer of 128 bits."""
    for index in range((values.end - values.start) // 8):
        value = load_i64(values.start, index)
        store_i64(wide.start, 2 * index, value)
        store_i64(wide.start, 2 * index + 1, value >> 63)


@helper
def _is_present(validity: int, has_nulls: int, row: int) -> int:
    return load_u8(validity, row >> 3) >> (row & 7) & 1 if has_nulls else 1


@kernel
def sum_label_lengths(codes: Input, validity: Input, label_offsets: Input) -> int:
    """Return the total length of the labels that the rows' int32 `codes` name, leaving out nulls.

    `label_offsets` are int64, and every code has a label. `validity` is empty if there are no nulls.
    """
    has_nulls = validity.end - validity.start
    total = 0
    for row in range((codes.end - codes.start) // 4):
        label = label_offsets.start + 8 * load_i32(codes.start, row)
        total += (load_i64(label, 1) - load_i64(label, 0)) * _is_present(validity.start, has_nulls, row)
    return total


@kernel
def concatenate_labels(
    codes: Input, validity: Input, label_offsets: Input, labels: Input, offsets: Output, data: Output
) -> None:
    """Write each row's label into `data`, and its int32 or int64 offset into `offsets`.

    `labels` and `data` are padded, so a short label is copied as 32 bytes whatever its length.
    """
    count = (codes.end - codes.start) // 4
    is_wide = offsets.end - offsets.start == 8 * (count + 1)
    has_nulls = validity.end - validity.start
    total = 0
    for row in range(count + 1):
        if is_wide:
            store_i64(offsets.start, row, total)
        else:
            store_i32(offsets.start, row, total)
        if row == count:
            break
        label = label_offsets.start + 8 * load_i32(codes.start, row)
        source = labels.start + load_i64(label, 0)
        length = (load_i64(label, 1) - load_i64(label, 0)) * _is_present(validity.start, has_nulls, row)
        if length > 32:
            copy_bytes(data.start + total, source, length)
        else:
            store_register(data.start + total, 0, load_bytes(source))
            store_register(data.start + total + 16, 0, load_bytes(source + 16))
        total += length

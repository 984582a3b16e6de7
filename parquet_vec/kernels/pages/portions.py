"""A page of a few bytes can hold billions of equal values, so such a page is decoded a portion at a time.

`kernels/spans/cutting.py` makes each portion a span of its own, which reads the whole page. The kernels
here then drop the entries before the portion. A portion is many times larger than its page, so that costs
little, and nothing is kept from one portion to the next.
"""

from __future__ import annotations

from parquet_vec.kernels.compute.bitmap import copy_bits
from parquet_vec.kernels.encodings.bit_packing import read_bits
from parquet_vec.kernels.encodings.dictionary_indices import WIDTH_IN_PAGE, find_indices
from parquet_vec.kernels.encodings.hybrid import PACKED, boolean_runs, read_run
from parquet_vec.kernels.encodings.varint import read_varint
from parquet_vec.kernels.runtime.faults import TRUNCATED, fault
from parquet_vec.kernels.runtime.jit import Output, helper, kernel
from parquet_vec.kernels.runtime.memory import (
    bit_length,
    choose,
    copy_bytes,
    least,
    load_u32,
    store_i32,
    store_i64,
    store_u8,
)
from parquet_vec.kernels.runtime.rows import Rows
from parquet_vec.kernels.tables import BOOLEANS, FIXED, INDICES, PREFIXED, RUNS, Leaf, Page, report

SECTION_GROWTH = 96
"""The most bytes by which a section of levels or values grows when it is rewritten."""


@helper
def _write_header(target: int, header: int) -> int:
    """Write a run's header as a varint of five bytes, and return the position after it."""
    for index in range(5):
        store_u8(target, index, header >> 7 * index & 0x7F | choose(index < 4, 0x80, 0))
    return target + 5


@helper
def _drop_from_runs(
    position: int, end: int, width: int, count: int, level: int, target: int
) -> tuple[int, int]:
    """Copy hybrid runs of `width` bits to `target`, without their first `count` values.

    Return the end of the copy or a fault, and how many of the dropped values equal `level`. That number is
    right only if `level` is above zero.
    """
    found = done = 0
    while done < count:
        header, _ = read_varint(position)
        length, value, data, position = read_run(position, end, width, count - done)
        if length < 0:
            return fault(TRUNCATED, done), 0
        done += length
        found += length * (value == level)
        whole = header >> 1 & 0x7FFF_FFFF
        if value == PACKED and level > 0:
            for index in range(length):
                found += read_bits(data, index * width, width) == level
        if done == count and value != PACKED:
            target = _write_header(target, whole - length << 1)
            position = data
        elif done == count:
            groups = length + 7 >> 3
            for index in range(length, 8 * groups):  # the rest of a group becomes runs of one
                if data + ((index + 1) * width + 7 >> 3) <= end:
                    store_i64(target, 0, read_bits(data, index * width, width) << 8 | 1 << 1)
                    target += 1 + (width + 7 >> 3)
            target = _write_header(target, whole - groups << 1 | 1)
            position = least(data + groups * width, end)
    copy_bytes(target, position, end - position)
    return target + end - position, found


@kernel
def drop_levels(pages: Rows[Page], leaves: Rows[Leaf], scratch: Output) -> int:
    """Rewrite each portion's levels to `scratch` without the entries that it skips.

    Set `skipped_values` to the number of values among those entries. Return -1 for a fault.
    """
    target = scratch.start
    for page in pages:
        leaf = leaves[page.leaf]
        if not page.plan.skipped or not page.plan.level_form:
            continue
        if leaf.max_repetition:
            width = bit_length(leaf.max_repetition)
            end, _ = _drop_from_runs(
                page.memory.repetitions, page.memory.repetitions_end, width, page.plan.skipped, 0, target
            )
            if report(page, end):
                return -1
            page.memory.repetitions = target
            page.memory.repetitions_end = end
            target = end
        width = bit_length(leaf.max_definition)
        level = leaf.max_definition
        end, present = _drop_from_runs(
            page.memory.definitions, page.memory.definitions_end, width, page.plan.skipped, level, target
        )
        if report(page, end):
            return -1
        page.memory.definitions = target
        page.memory.definitions_end = end
        page.counts.skipped_values = present
        target = end
    return 0


@helper
def _pass_prefixed(position: int, end: int, count: int) -> int:
    """Return the address after `count` values that each follow a four-byte length, or a fault."""
    for index in range(count):
        position += 4 + load_u32(position)
        if position > end:
            return fault(TRUNCATED, index)
    return position


@kernel
def drop_values(pages: Rows[Page], scratch: Output) -> int:
    """Make each portion's encoded values start after those that it skips. Return -1 for a fault.

    This handles PLAIN values, RLE booleans and indices. The other decoders skip values themselves.
    """
    target = scratch.start
    for page in pages:
        start = page.memory.values
        end = page.memory.values_end
        count = page.counts.skipped_values
        if not count or not page.counts.present:
            continue
        if page.plan.decoder == FIXED:
            start = least(start + count * page.found.width, end)
        elif page.plan.decoder == PREFIXED:
            start = _pass_prefixed(start, end, count)
        elif page.plan.decoder == BOOLEANS:
            bits = least(8 * (end - start) - count, page.counts.present)
            copy_bits(start, count, target, 0, bits)
            start = choose(bits < page.counts.present, fault(TRUNCATED, 0), target)
            end = target + (bits + 7 >> 3)
        elif page.plan.decoder == RUNS:
            start, end = boolean_runs(page)
            end, _ = _drop_from_runs(start, end, 1, count, 0, target + 4)
            start = target
            store_i32(target, 0, end - target - 4)
        elif page.plan.decoder == INDICES:
            width, start = find_indices(page, WIDTH_IN_PAGE)
            if report(page, width):
                return -1
            end, _ = _drop_from_runs(start, end, width, count, 0, target + 1)
            start = target
            store_u8(target, 0, width)
        if report(page, least(start, end)):
            return -1
        page.memory.values = start
        page.memory.values_end = end
        target = choose(start == target, end, target)
    return 0

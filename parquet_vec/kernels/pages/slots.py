"""Appends pages to their leaves: first their slots, in file order, and then the values that go in those."""

from __future__ import annotations

from parquet_vec.kernels.compute.bitmap import append_bits, copy_bits, count_bits
from parquet_vec.kernels.compute.spread import spread
from parquet_vec.kernels.pages.sections import bitmap_bytes, positions_bytes
from parquet_vec.kernels.runtime.faults import TOO_MANY_VALUES, fault
from parquet_vec.kernels.runtime.jit import Input, Output, brief_kernel, kernel
from parquet_vec.kernels.runtime.memory import buffer_at, choose, copy_bytes, least
from parquet_vec.kernels.runtime.rows import Rows
from parquet_vec.kernels.tables import INDICES, Leaf, Page, dense_of, report
from parquet_vec.kernels.text.views import renumber

_LARGEST_ARRAY = 1 << 60  # no allocation succeeds, and the size cannot overflow
_ALIGNMENT = 64


@brief_kernel
def lay_out(leaves: Rows[Leaf], first: int, most: int, memory: Output) -> tuple[int, int]:
    """Place the values and validity of some leaves, from `first` on, in `memory`. None only measures it.

    It takes one leaf, or as many as fit in `most` bytes. Return the leaf after them, and their size.
    """
    stop, size = first, 0
    while stop < leaves.size:
        leaf = leaves[stop]
        values = least(leaf.capacity, _LARGEST_ARRAY // leaf.width) * leaf.width + 7 & ~7
        own = (
            values + choose(leaf.max_definition, bitmap_bytes(leaf.capacity), 0) + _ALIGNMENT - 1
            & -_ALIGNMENT
        )
        if stop > first and size + own > most:
            break
        leaf.offset, leaf.values = size, memory.start + size
        leaf.validity = choose(leaf.max_definition, leaf.values + values, 0)
        stop, size = stop + 1, size + own
    return stop, size


@kernel
def carry_over(old: Rows[Leaf], new: Rows[Leaf]) -> None:
    """Copy what has not been taken of each leaf to the front of its new arrays."""
    for number in range(old.size):
        source, leaf = old[number], new[number]
        slot, entry = source.taken_slots, source.taken_entries
        leaf.size, leaf.entries, leaf.rows = (
            source.size - slot,
            source.entries - entry,
            source.rows - source.taken_rows,
        )
        leaf.taken_slots = leaf.taken_entries = leaf.taken_rows = leaf.nulls = 0
        if not leaf.entries:
            continue
        copy_bytes(leaf.values, source.values + slot * leaf.width, leaf.size * leaf.width)
        if leaf.validity:
            copy_bits(source.validity, slot, leaf.validity, 0, leaf.size)
            leaf.nulls = leaf.size - count_bits(leaf.validity, 0, leaf.size)
        if leaf.definitions:
            copy_bytes(leaf.definitions, source.definitions + entry, leaf.entries)
        if leaf.repetitions:
            copy_bytes(leaf.repetitions, source.repetitions + entry, leaf.entries)


@kernel
def append_slots(pages: Rows[Page], leaves: Rows[Leaf]) -> tuple[int, int]:
    """Append each page's levels and validity to its leaf. Return the data pages or -1, and their nulls."""
    count = nulls = 0
    for page in pages:
        leaf = leaves[page.leaf]
        page.slot, page.target = leaf.size, leaf.values + leaf.size * leaf.width
        if page.is_dictionary:
            continue
        if leaf.entries + page.entries > leaf.capacity:
            return -report(page, fault(TOO_MANY_VALUES, page.count)), 0
        if leaf.validity:
            append_bits(
                choose(page.picked < page.slots, page.validity, 0), page.slots, leaf.validity, leaf.size
            )
        if leaf.definitions:
            copy_bytes(leaf.definitions + leaf.entries, page.levels, page.entries)
        if leaf.repetitions:
            copy_bytes(leaf.repetitions + leaf.entries, page.levels + page.count, page.entries)
        if page.keeps_indices:
            page.decoded = page.positions + choose(page.selection, positions_bytes(page.count), 0)
        elif page.decoder == INDICES or not page.selection | leaf.is_transformed | leaf.conversion:
            # Plain values are spread over nulls from where they lie.
            stays = page.may_stay and page.picked < page.slots
            page.decoded = 0 if stays else dense_of(page, leaf)
        leaf.size, leaf.entries, leaf.rows = (
            leaf.size + page.slots,
            leaf.entries + page.entries,
            leaf.rows + page.rows,
        )
        leaf.nulls += page.slots - page.picked
        count, nulls = count + 1, nulls + page.slots - page.picked
    return count, nulls


@kernel
def join_values(pages: Rows[Page], has_views: int) -> tuple[int, int]:
    """Move together the dictionary entries and plain values of some pages, for Python to take in one array.

    Each of those pages becomes the next buffer of the views. Return the array's address and its length.
    """
    start = count = buffer = 0
    for page in pages:
        if page.decoder == INDICES:
            continue
        if not start:
            start = page.decoded
        target = start + count * page.width
        if page.decoded != target:
            copy_bytes(target, page.decoded, page.picked * page.width)
        if has_views and buffer:
            renumber(buffer_at(target, page.picked * page.width), buffer)
        count += page.picked
        buffer += 1
    return start, count


@brief_kernel
def replace_values(pages: Rows[Page], values: Input, width: int) -> None:
    """Point those pages to what their values have become. None makes each dictionary its own indices."""
    position = values.start
    for page in pages:
        if page.decoder != INDICES:
            page.decoded, position = choose(values.start, position, 0), position + page.picked * width


@brief_kernel
def link_dictionaries(pages: Rows[Page], leaves: Rows[Leaf]) -> None:
    """Give each page of indices the dictionary of its chunk, which an earlier task may have left."""
    for page in pages:
        leaf = leaves[page.leaf]
        if page.is_dictionary:
            leaf.table, leaf.table_size, leaf.table_row_group_id = page.decoded, page.count, page.row_group_id
            leaf.table_buffer = page.buffer
        elif page.decoder == INDICES:
            has_entries = (leaf.table_row_group_id == page.row_group_id) & (leaf.table_size > 0)
            page.table_size = choose(has_entries, leaf.table_size, 0)
            page.table, page.width = choose(has_entries, leaf.table, page.stored), leaf.width
            page.buffer = choose(has_entries, leaf.table_buffer, 0)


@kernel
def fill_slots(pages: Rows[Page], leaves: Rows[Leaf], moves: Input) -> None:
    """Move each page's values to their slots, and zero the slots of nulls."""
    for page in pages:
        if page.is_dictionary:
            continue
        leaf = leaves[page.leaf]
        if page.picked < page.slots:
            values = choose(page.picked, page.decoded, page.target)  # even none must be readable
            spread(values, leaf.width, moves.start, page.validity, page.slots, page.target)
        elif page.decoded != page.target:
            copy_bytes(page.target, page.decoded, page.picked * leaf.width)

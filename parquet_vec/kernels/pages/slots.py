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
    """Place the values and validity of some leaves, from the leaf `first` on, in `memory`.

    This takes as many leaves as fit in `most` bytes, and at least one. Return the number of the leaf after
    them, and the bytes that they take. Pass None as `memory` to find that size.
    """
    stop = first
    size = 0
    while stop < leaves.size:
        leaf = leaves[stop]
        values = least(leaf.capacity, _LARGEST_ARRAY // leaf.width) * leaf.width + 7 & ~7
        leaf_size = (
            values + choose(leaf.max_definition, bitmap_bytes(leaf.capacity), 0) + _ALIGNMENT - 1
            & -_ALIGNMENT
        )
        if stop > first and size + leaf_size > most:
            break
        leaf.offset = size
        leaf.values = memory.start + size
        leaf.validity = choose(leaf.max_definition, leaf.values + values, 0)
        stop += 1
        size += leaf_size
    return stop, size


@brief_kernel
def mark_taken(leaves: Rows[Leaf], rows: int) -> None:
    """Count `rows` more rows of each leaf as handed out. The caller counts a list's slots and entries."""
    for leaf in leaves:
        leaf.taken_rows += rows
        if not leaf.max_repetition:
            leaf.taken_slots += rows
            leaf.taken_entries += rows


@kernel
def carry_over(old: Rows[Leaf], new: Rows[Leaf]) -> None:
    """Copy the slots and levels that each leaf has not yet handed out to the front of its new arrays."""
    for number in range(old.size):
        source = old[number]
        leaf = new[number]
        slot = source.taken_slots
        entry = source.taken_entries
        leaf.size = source.size - slot
        leaf.entries = source.entries - entry
        leaf.rows = source.rows - source.taken_rows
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
    """Give each page its slots in its leaf, and append its levels and validity there.

    Return the number of data pages or -1 for a fault, and the number of nulls in their slots.
    """
    count = nulls = 0
    for page in pages:
        leaf = leaves[page.leaf]
        counts = page.counts
        memory = page.memory
        counts.slot = leaf.size
        counts.target = leaf.values + leaf.size * leaf.width
        if page.plan.is_dictionary:
            continue
        if leaf.entries + counts.entries > leaf.capacity:
            return -report(page, fault(TOO_MANY_VALUES, page.plan.count)), 0
        own_nulls = counts.slots - counts.picked
        if leaf.validity:
            append_bits(choose(own_nulls, memory.validity, 0), counts.slots, leaf.validity, leaf.size)
        if leaf.definitions:
            copy_bytes(leaf.definitions + leaf.entries, memory.levels, counts.entries)
        if leaf.repetitions:
            copy_bytes(leaf.repetitions + leaf.entries, memory.levels + page.plan.count, counts.entries)
        if page.plan.keeps_indices:
            behind_positions = choose(page.plan.selection, positions_bytes(page.plan.count), 0)
            page.found.decoded = memory.positions + behind_positions
        elif page.plan.decoder == INDICES or not (
            page.plan.selection or leaf.is_transformed or leaf.conversion
        ):
            # Plain values are spread over nulls from where they lie.
            page.found.decoded = 0 if page.plan.may_stay and own_nulls else dense_of(page, leaf)
        leaf.size += counts.slots
        leaf.entries += counts.entries
        leaf.rows += counts.rows
        leaf.nulls += own_nulls
        count += 1
        nulls += own_nulls
    return count, nulls


@kernel
def join_values(pages: Rows[Page], has_views: int) -> tuple[int, int]:
    """Move the dictionary entries and plain values of some pages together, for Python to take as one array.

    If they are views, each page's get the next buffer index, from 0. Return the array's address and length.
    """
    start = count = buffer = 0
    for page in pages:
        if page.plan.decoder == INDICES:
            continue
        if not start:
            start = page.found.decoded
        target = start + count * page.found.width
        if page.found.decoded != target:
            copy_bytes(target, page.found.decoded, page.counts.picked * page.found.width)
        if has_views and buffer:
            renumber(buffer_at(target, page.counts.picked * page.found.width), buffer)
        count += page.counts.picked
        buffer += 1
    return start, count


@brief_kernel
def replace_values(pages: Rows[Page], values: Input, width: int) -> None:
    """Point the pages that `join_values` has joined to their new `values`, which Python has made.

    Each new value has `width` bytes. If `values` is None, each dictionary index stands for itself.
    """
    position = values.start
    for page in pages:
        if page.plan.decoder != INDICES:
            page.found.decoded = choose(values.start, position, 0)
            position += page.counts.picked * width


@brief_kernel
def link_dictionaries(pages: Rows[Page], leaves: Rows[Leaf]) -> None:
    """Give each page of indices the dictionary of its chunk, which an earlier task may have left."""
    for page in pages:
        leaf = leaves[page.leaf]
        if page.plan.is_dictionary:
            leaf.table = page.found.decoded
            leaf.table_size = page.plan.count
            leaf.table_row_group_id = page.row_group_id
            leaf.table_buffer = page.memory.buffer
        elif page.plan.decoder == INDICES:
            has_entries = leaf.table_row_group_id == page.row_group_id and leaf.table_size > 0
            page.found.table_size = choose(has_entries, leaf.table_size, 0)
            page.found.table = choose(has_entries, leaf.table, page.memory.stored)
            page.found.width = leaf.width
            page.memory.buffer = choose(has_entries, leaf.table_buffer, 0)


@kernel
def fill_slots(pages: Rows[Page], leaves: Rows[Leaf], moves: Input) -> None:
    """Move each page's values to their slots, and zero the slots of nulls. `moves` is `all_moves()`."""
    for page in pages:
        if page.plan.is_dictionary:
            continue
        leaf = leaves[page.leaf]
        counts = page.counts
        if counts.picked < counts.slots:
            # `spread` loads from the values even if there are none, so they need a readable address.
            values = choose(counts.picked, page.found.decoded, counts.target)
            spread(values, leaf.width, moves.start, page.memory.validity, counts.slots, counts.target)
        elif page.found.decoded != counts.target:
            copy_bytes(counts.target, page.found.decoded, counts.picked * leaf.width)

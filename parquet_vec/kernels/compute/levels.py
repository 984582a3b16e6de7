"""Turns repetition and definition levels, a byte each in padded arrays, into validity and offsets.

A field inside `depth` lists has a slot at each entry that starts an item of the innermost list. Such an entry
has a repetition level of at most `depth`, and a definition level of at least `slot_level`. The slot is null
if the definition level is below the field's own.
"""

from __future__ import annotations

from parquet_vec.kernels.compute.bitmap import STEP, get_bit
from parquet_vec.kernels.runtime.faults import BAD_NESTING, ROW_COUNT, STARTS_IN_ROW, fault
from parquet_vec.kernels.runtime.jit import Input, Output, helper, kernel
from parquet_vec.kernels.runtime.memory import (
    count_ones,
    least,
    load_u8,
    low_bits,
    lowest_one,
    store_i64,
)
from parquet_vec.kernels.runtime.rows import Rows
from parquet_vec.kernels.runtime.simd import bytes_at_least, load_bytes, repeat_byte, sum_lanes
from parquet_vec.kernels.tables import BYTE_LEVELS, Leaf, Page, Span, report

_BYTES_PER_TALLY = 63 * 64  # each lane counts to at most 252


@helper
def _reaching(definitions: int, done: int, level: int) -> int:
    """Return a bit for each of the 64 entries from `done` on, set if its definition is at least `level`.

    If `definitions` is zero, every entry is defined.
    """
    return bytes_at_least(definitions + done, level) if definitions and level else -1


@helper
def append_validity(bitmap: int, bit: int, slots: int, defined: int) -> int:
    """Append to a padded bitmap the bit of the word `defined` at each set bit of the word `slots`.

    The bitmap has `bit` bits so far. Return its new number of bits.
    """
    count = count_ones(slots)
    nulls = slots & ~defined
    validity = low_bits(-1, count)
    if slots == validity:
        validity = slots & defined
        nulls = 0
    while nulls:
        validity ^= 1 << count_ones(slots & (nulls & -nulls) - 1)
        nulls &= nulls - 1
    store_i64(bitmap + (bit >> 3), 0, low_bits(load_u8(bitmap, bit >> 3), bit & 7) | validity << (bit & 7))
    return bit + count


@helper
def find_slots(page: Page, leaf: Leaf) -> None:
    """Count the slots of a page's wanted entries, and write their validity unless all have values."""
    slots = entries = page.counts.entries
    if page.counts.picked < entries:
        slots = 0
        definitions = page.memory.levels
        slot_level = leaf.slot_level
        level = leaf.max_definition
        for done in range(0, entries, STEP):
            taken = low_bits(_reaching(definitions, done, slot_level), least(entries - done, STEP))
            slots = append_validity(page.memory.validity, slots, taken, _reaching(definitions, done, level))
    page.counts.slots = slots


@helper
def _count_at_least(levels: int, count: int, level: int) -> int:
    total = 0
    whole = count & ~63
    for start in range(0, whole, _BYTES_PER_TALLY):
        tally = repeat_byte(0)
        for line in range(levels + start, levels + least(start + _BYTES_PER_TALLY, whole), 64):
            first_half = (load_bytes(line, 0) >= level) + (load_bytes(line, 1) >= level)
            tally = tally - (first_half + (load_bytes(line, 2) >= level) + (load_bytes(line, 3) >= level))
        total += sum_lanes(tally)
    return total + count_ones(low_bits(bytes_at_least(levels + whole, level), count & 63))


@kernel
def count_at_least(levels: Input, count: int, level: int) -> int:
    """Return how many of the first `count` levels are at least `level`."""
    return _count_at_least(levels.start, count, level)


@kernel
def count_entries(pages: Rows[Page], leaves: Rows[Leaf]) -> None:
    """Count the values, rows and slots of the pages of nested leaves."""
    for page in pages:
        if page.plan.level_form == BYTE_LEVELS:
            leaf = leaves[page.leaf]
            levels = page.memory.levels
            count = page.plan.count
            page.counts.present = page.counts.picked = _count_at_least(levels, count, leaf.max_definition)
            if leaf.max_repetition:
                page.counts.rows -= _count_at_least(levels + count, count, 1)
            if not page.plan.selection:
                find_slots(page, leaf)


@kernel
def follow_rows(pages: Rows[Page], spans: Rows[Span], leaves: Rows[Leaf]) -> int:
    """Find where each page of a repeated leaf lies among its chunk's rows, and check the number of rows.

    Each page's selection is moved on to the first row that starts in it. Return -1 for a fault.
    """
    for page in pages:
        leaf = leaves[page.leaf]
        if page.plan.is_dictionary or not leaf.max_repetition:
            continue
        if page.plan.row >= 0 and load_u8(page.memory.levels + page.plan.count):
            return -report(page, fault(STARTS_IN_ROW, 0))
        row = page.plan.row if page.plan.row >= 0 else leaf.chunk_row
        if row >= 0:
            leaf.chunk_row = stop = row + page.counts.rows
            if stop > spans[page.span].chunk_rows or 0 <= page.plan.row_stop != stop:
                return -report(page, fault(ROW_COUNT, stop))
            is_wanted = get_bit(0, page.plan.selection + stop - 1) if page.plan.selection else 1
            leaf.is_open = is_wanted & (page.plan.row_stop < 0)
            page.plan.selection += row if page.plan.selection else 0
    return 0


@kernel
def find_row(repetitions: Input, count: int, row: int) -> int:
    """Return the entry at which a row starts among `count` repetition levels, or `count` if it does not."""
    for done in range(0, count, STEP):
        starts = low_bits(~bytes_at_least(repetitions.start + done, 1), least(count - done, STEP))
        if count_ones(starts) > row:
            for _ in range(row):
                starts &= starts - 1
            return done + lowest_one(starts)
        row -= count_ones(starts)
    return count


@kernel
def assemble(
    repetitions: Input,
    definitions: Input,
    count: int,
    depth: int,
    slot_level: int,
    level: int,
    is_innermost: int,
    size: int,
    bitmap: Output,
    offsets: Output,
) -> int:
    """Write a field's validity to `bitmap` and, unless `offsets` is None, a list's int64 offsets.

    There are `count` entries, and either array of levels may be None. `level` is the field's own definition
    level, `size` is the most slots that it may have, and `is_innermost` says that a list has no list inside
    it.

    Return the number of slots, or a fault if it would pass `size` or the levels contradict each other.
    """
    slot = items = had_item = 0
    for done in range(0, count, STEP):
        repetition = repetitions.start + done
        entries = low_bits(-1, least(count - done, STEP))
        continues = bytes_at_least(repetition, depth + 1) & entries if repetitions.start else 0
        slots = ~continues & _reaching(definitions.start, done, slot_level) & entries
        if slot + count_ones(slots) > size:
            return fault(BAD_NESTING, 0)
        if offsets.start:
            has_item = _reaching(definitions.start, done, level + 1) & entries
            if continues & ~(has_item & (has_item << 1 | had_item)):  # only a list with items can go on
                return fault(BAD_NESTING, 0)
            had_item = has_item >> STEP - 1
            item_starts = has_item if is_innermost else has_item & ~bytes_at_least(repetition, depth + 2)
            left = slots
            row = slot
            while left:
                store_i64(offsets.start, row, items + count_ones(item_starts & (left & -left) - 1))
                left &= left - 1
                row += 1
            items += count_ones(item_starts)
        if slots:
            slot = append_validity(bitmap.start, slot, slots, _reaching(definitions.start, done, level))
    if offsets.start:
        store_i64(offsets.start, slot, items)
    return slot

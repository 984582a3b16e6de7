"""Makes selections of rows, and keeps only the selected rows of pages.

A selection (see `tables.py`) points into a padded bitmap, which has a bit for each row of some row groups.
The `mark_` kernels set bits in such a bitmap, which they take as a whole buffer.
"""

from __future__ import annotations

import struct

from parquet_vec.kernels.compute.bitmap import STEP, count_bits, get_bit, put_bit
from parquet_vec.kernels.compute.levels import append_validity, find_slots
from parquet_vec.kernels.encodings.bit_packing import read_bits
from parquet_vec.kernels.pages.sections import bitmap_bytes
from parquet_vec.kernels.runtime.jit import Input, Output, helper, kernel
from parquet_vec.kernels.runtime.memory import (
    constant_table,
    count_ones,
    fill_bytes,
    least,
    load_i64,
    load_u8,
    load_u32,
    low_bits,
    lowest_one,
    store_i32,
    store_i64,
    store_u8,
)
from parquet_vec.kernels.runtime.rows import Rows
from parquet_vec.kernels.runtime.simd import bytes_at_least, load_lanes, store_register
from parquet_vec.kernels.tables import BYTE_LEVELS, Leaf, Page, RowGroup

_FEW_BITS = 4


@constant_table
def _ones_of_bytes() -> bytes:
    """Return a table of where each byte's set bits are, as eight int32, and then of how many each has."""
    ones = [[bit for bit in range(8) if byte >> bit & 1] for byte in range(256)]
    return b"".join(struct.pack("<8i", *(positions + [0] * 8)[:8]) for positions in ones) + bytes(
        map(len, ones)
    )


@helper
def _list_ones(word: int, first: int, table: int, positions: int) -> None:
    """Write as int32 `first` plus the place of each set bit of `word`, and then up to eight junk numbers.

    How many bits there are is unpredictable, so no loop depends on it.
    """
    if count_ones(word) <= _FEW_BITS:
        for index in range(_FEW_BITS):
            store_i32(positions, index, first + lowest_one(word))
            word &= word - 1
        return
    for shift in range(0, STEP, 8):
        byte = word >> shift & 0xFF
        store_register(positions, 0, load_lanes(table, byte) + (first + shift))
        positions += 4 * load_u8(table + 32 * 256, byte)


@helper
def _among_values(wanted: int, present: int, nulls: int) -> int:
    """Return the bits of `wanted` with those at the `nulls` taken out, so that there is one for each value.

    `present` has the other rows, and includes all of `wanted`. The loop is over the wanted rows or the nulls,
    whichever are fewer.
    """
    if count_ones(wanted) < count_ones(nulls):
        moved = 0
        while wanted:
            moved |= 1 << count_ones(present & (wanted & -wanted) - 1)
            wanted &= wanted - 1
        return moved
    while nulls:
        below = (nulls & -nulls) - 1
        wanted = wanted & below | wanted >> 1 & ~below
        nulls = (nulls & nulls - 1) >> 1
    return wanted


@kernel
def select_slots(pages: Rows[Page]) -> None:
    """Keep the validity of the wanted rows of flat leaves' pages, and list their values' `positions`."""
    table = _ones_of_bytes()
    for page in pages:
        if not page.plan.selection or page.plan.level_form == BYTE_LEVELS:
            continue
        count = page.plan.count
        positions = page.memory.positions
        selection = page.plan.selection
        validity = page.memory.validity if page.counts.present < count else 0
        page.memory.validity += bitmap_bytes(count)
        slots = picked = passed = 0
        for done in range(0, count, STEP):
            step = least(count - done, STEP)
            wanted = read_bits(0, selection + done, step)
            values = step
            if validity:
                present = read_bits(validity, done, step)
                slots = append_validity(page.memory.validity, slots, wanted, present)
                wanted = _among_values(wanted & present, present, low_bits(~present, step))
                values = count_ones(present)
            _list_ones(wanted, passed, table, positions + 4 * picked)
            picked += count_ones(wanted)
            passed += values
        page.counts.entries = page.counts.rows = page.counts.slots = slots if validity else picked
        page.counts.picked = picked


@kernel
def select_entries(pages: Rows[Page], leaves: Rows[Leaf]) -> None:
    """Keep the levels of the wanted rows of nested leaves' pages, and list their values' `positions`."""
    for page in pages:
        if not page.plan.selection or page.plan.level_form != BYTE_LEVELS:
            continue
        leaf = leaves[page.leaf]
        definitions = page.memory.levels
        positions = page.memory.positions
        row = page.plan.selection - 1
        repetitions = definitions + page.plan.count if leaf.max_repetition else 0
        level = leaf.max_definition
        entries = picked = passed = 0
        for index in range(page.plan.count):
            repetition = load_u8(repetitions, index) if repetitions else 0
            definition = load_u8(definitions, index)
            row += repetition == 0
            wanted = get_bit(0, row)
            if repetitions:
                store_u8(repetitions, entries, repetition)
            store_u8(definitions, entries, definition)
            store_i32(positions, picked, passed)
            entries += wanted
            picked += wanted & (definition == level)
            passed += definition == level
        page.counts.entries = entries
        page.counts.picked = picked
        page.counts.rows = count_bits(0, page.plan.selection, page.counts.rows)
        find_slots(page, leaf)


@kernel
def list_flags(flags: Input, positions: Output) -> int:
    """Write the int32 position of each byte of `flags` that is not zero, and return their number.

    `positions` is padded, and has space for a position for every flag.
    """
    table = _ones_of_bytes()
    count = 0
    size = flags.end - flags.start
    done = 0
    while done + 64 <= size:
        word = low_bits(bytes_at_least(flags.start + done, 1), STEP)
        _list_ones(word, done, table, positions.start + 4 * count)
        count += count_ones(word)
        done += STEP
    for index in range(done, size):
        store_i32(positions.start, count, index)
        count += load_u8(flags.start, index) != 0
    return count


@kernel
def number_positions(positions: Input, first: int, numbers: Output) -> None:
    """Fill an int32 array with zeros, except that the int32 `positions` get the numbers from `first` on."""
    fill_bytes(numbers.start, 0, numbers.end - numbers.start)
    for index in range(positions.end - positions.start >> 2):
        store_i32(numbers.start, load_u32(positions.start, index), first + index)


@kernel
def mark_matches(candidates: Input, row: int, flags: Input, matches: Output) -> int:
    """Set in the bitmap `matches` the bits of the candidate rows whose flags are set.

    `candidates` is a bitmap, or None for all rows. `flags` has a byte, 0 or 1, for each of the next
    candidates from `row` on. Return the row from which to go on with further flags.
    """
    flag = flags.start
    while flag < flags.end:
        wanted = read_bits(candidates.start, row, STEP) if candidates.start else low_bits(-1, STEP)
        if wanted == low_bits(-1, STEP) and flag + 64 <= flags.end:
            word = matches.start + (row >> 3)
            store_i64(word, 0, load_i64(word) | low_bits(bytes_at_least(flag, 1), STEP) << (row & 7))
            flag += STEP
            wanted = 0
        while wanted:
            if flag == flags.end:
                return row + lowest_one(wanted)
            put_bit(matches.start, row + lowest_one(wanted), load_u8(flag))
            wanted &= wanted - 1
            flag += 1
        row += STEP
    return row


@kernel
def mark_rows(rows: Input, selection: Output) -> None:
    """Set the bits of some int64 `rows` in a bitmap."""
    for row in range(rows.start, rows.end, 8):
        put_bit(selection.start, load_i64(row), 1)


@helper
def _mark(selection: int, source: int, start: int, stop: int) -> None:
    """Set a bitmap's bits from `start` to `stop`, or only those that the selection `source` has, if any."""
    for row in range(start, stop, STEP):
        word = selection + (row >> 3)
        rows = least(stop - row, STEP)
        bits = read_bits(0, source + row - start, rows) if source else low_bits(-1, rows)
        store_i64(word, 0, load_i64(word) | bits << (row & 7))


@kernel
def mark_ranges(ranges: Input, selection: Output) -> None:
    """Set the bits of some ranges of rows in a bitmap. Each range is an int64 start and stop."""
    for pair in range(ranges.start, ranges.end, 16):
        _mark(selection.start, 0, load_i64(pair, 0), load_i64(pair, 1))


@kernel
def mark_wanted(row_groups: Rows[RowGroup], selection: Output) -> None:
    """Set the bits of the wanted rows in a bitmap of all the row groups' rows."""
    row = 0
    for row_group in row_groups:
        if row_group.wanted:
            _mark(selection.start, row_group.selection, row, row + row_group.rows)
        row += row_group.rows


@kernel
def want_marked(row_groups: Rows[RowGroup], selection: Input) -> None:
    """Make each row group want just the rows that are set in a bitmap of all the row groups' rows.

    Their selections then point into the bitmap.
    """
    first = 8 * selection.start
    for row_group in row_groups:
        start = first
        stop = first + row_group.rows
        row_group.wanted = count_bits(0, first, row_group.rows)
        row_group.selection = first if 0 < row_group.wanted < row_group.rows else 0
        if row_group.selection:
            while not read_bits(0, start, STEP):
                start += STEP
            start += lowest_one(read_bits(0, start, STEP))
            while stop - STEP > start and not read_bits(0, stop - STEP, STEP):
                stop -= STEP
            while not get_bit(0, stop - 1):
                stop -= 1
        row_group.wanted_start = start - first
        row_group.wanted_stop = stop - first
        first += row_group.rows

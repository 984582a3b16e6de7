"""Keep only some rows. Selections point into padded bitmaps, which have a bit for each row of some parts."""

from __future__ import annotations

from parquet_vec.kernels.compute.bitmap import STEP, count_bits, get_bit, put_bit
from parquet_vec.kernels.compute.levels import append_validity, find_slots
from parquet_vec.kernels.encodings.bit_packing import read_bits
from parquet_vec.kernels.pages import bitmap_bytes
from parquet_vec.kernels.runtime.jit import Input, Output, helper, kernel
from parquet_vec.kernels.runtime.memory import (
    count_ones,
    least,
    load_i64,
    load_u8,
    low_bits,
    lowest_one,
    store_i32,
    store_i64,
    store_u8,
)
from parquet_vec.kernels.runtime.rows import Rows
from parquet_vec.kernels.runtime.simd import bytes_at_least
from parquet_vec.kernels.tables import BYTE_LEVELS, Leaf, Page, Part


@kernel
def select_slots(pages: Rows[Page]) -> None:
    """For pages of flat leaves: keep the wanted rows' validity, and list where their values are."""
    for page in pages:
        if not page.selection or page.level_form == BYTE_LEVELS:
            continue
        count, positions, selection = page.count, page.positions, page.selection
        validity = page.validity if page.present < count else 0
        page.validity += bitmap_bytes(count)
        slots = kept = passed = 0
        for done in range(0, count, STEP):
            step = least(count - done, STEP)
            wanted, present = read_bits(0, selection + done, step), low_bits(-1, step)
            if validity:
                present = read_bits(validity, done, step)
                slots = append_validity(page.validity, slots, wanted, present)
            if present == low_bits(-1, step):
                while wanted:
                    store_i32(positions, kept, passed + lowest_one(wanted))
                    wanted, kept = wanted & wanted - 1, kept + 1
            wanted &= present
            while wanted:
                store_i32(positions, kept, passed + count_ones(present & (wanted & -wanted) - 1))
                wanted, kept = wanted & wanted - 1, kept + 1
            passed += count_ones(present)
        page.entries = page.rows = page.slots = slots if validity else kept
        page.kept = kept


@kernel
def select_entries(pages: Rows[Page], leaves: Rows[Leaf]) -> None:
    """For pages of nested leaves: move the wanted rows' levels to the front, and list where values are."""
    for page in pages:
        if not page.selection or page.level_form != BYTE_LEVELS:
            continue
        leaf, definitions, positions, row = leaves[page.leaf], page.levels, page.positions, page.selection - 1
        repetitions, level = definitions + page.count if leaf.max_repetition else 0, leaf.max_definition
        entries = kept = passed = 0
        for index in range(page.count):
            repetition = load_u8(repetitions, index) if repetitions else 0
            definition = load_u8(definitions, index)
            row += repetition == 0
            wanted = get_bit(0, row)
            if repetitions:
                store_u8(repetitions, entries, repetition)
            store_u8(definitions, entries, definition)
            store_i32(positions, kept, passed)
            entries += wanted
            kept += wanted & (definition == level)
            passed += definition == level
        page.entries, page.kept, page.rows = entries, kept, count_bits(0, page.selection, page.rows)
        find_slots(page, leaf)


@kernel
def mark_matches(candidates: Input, row: int, flags: Input, matches: Output) -> int:
    """Set the bits of the candidates whose flags, a byte each, are set; return the row after the last.

    There is a flag for each of the next candidates from `row` on. None stands for all rows.
    """
    flag = flags.start
    while flag < flags.end:
        wanted = read_bits(candidates.start, row, STEP) if candidates.start else low_bits(-1, STEP)
        if wanted == low_bits(-1, STEP) and flag + 64 <= flags.end:
            word = matches.start + (row >> 3)
            store_i64(word, 0, load_i64(word) | low_bits(bytes_at_least(flag, 1), STEP) << (row & 7))
            flag, wanted = flag + STEP, 0
        while wanted:
            if flag == flags.end:
                return row + lowest_one(wanted)
            put_bit(matches.start, row + lowest_one(wanted), load_u8(flag))
            wanted, flag = wanted & wanted - 1, flag + 1
        row += STEP
    return row


@kernel
def mark_rows(rows: Input, selection: Output) -> None:
    """Select rows, given as int64."""
    for row in range(rows.start, rows.end, 8):
        put_bit(selection.start, load_i64(row), 1)


@helper
def _mark(selection: int, source: int, start: int, stop: int) -> None:
    """Select the rows from `start` to `stop`; if there is another selection, only those that it has."""
    for row in range(start, stop, STEP):
        word, rows = selection + (row >> 3), least(stop - row, STEP)
        bits = read_bits(0, source + row - start, rows) if source else low_bits(-1, rows)
        store_i64(word, 0, load_i64(word) | bits << (row & 7))


@kernel
def mark_ranges(ranges: Input, selection: Output) -> None:
    """Select rows, given as int64 pairs of a start and a stop."""
    for pair in range(ranges.start, ranges.end, 16):
        _mark(selection.start, 0, load_i64(pair, 0), load_i64(pair, 1))


@kernel
def mark_wanted(parts: Rows[Part], selection: Output) -> None:
    """Select the rows that are wanted of each part."""
    row = 0
    for part in parts:
        if part.wanted:
            _mark(selection.start, part.selection, row, row + part.rows)
        row += part.rows


@kernel
def want_marked(parts: Rows[Part], selection: Input) -> None:
    """Make each part want its selected rows."""
    first = 8 * selection.start
    for part in parts:
        start, stop, part.wanted = first, first + part.rows, count_bits(0, first, part.rows)
        part.selection = first if 0 < part.wanted < part.rows else 0
        if part.selection:
            while not read_bits(0, start, STEP):
                start += STEP
            start += lowest_one(read_bits(0, start, STEP))
            while stop - STEP > start and not read_bits(0, stop - STEP, STEP):
                stop -= STEP
            while not get_bit(0, stop - 1):
                stop -= 1
        part.wanted_start, part.wanted_stop, first = start - first, stop - first, first + part.rows

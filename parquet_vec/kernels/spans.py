"""Works on tables of spans: lists and cuts them, and divides them among steps, tasks and byte ranges."""

from __future__ import annotations

from parquet_vec.kernels.compute.bitmap import count_bits
from parquet_vec.kernels.pages.headers import PageLocation
from parquet_vec.kernels.runtime.faults import BAD_CHUNK, fault
from parquet_vec.kernels.runtime.jit import Input, Output, brief_kernel, helper, kernel
from parquet_vec.kernels.runtime.memory import (
    choose,
    copy_bytes,
    greatest,
    least,
    load_i64,
    load_u8,
    store_i64,
)
from parquet_vec.kernels.runtime.rows import Row, Rows
from parquet_vec.kernels.snappy.lanes import LANES
from parquet_vec.kernels.tables import MOST_CLAIMED, SPAN_BYTES, ByteRange, Leaf, RowGroup, Span, chunk_at

_FIRST_BYTE = 4  # after the magic
_SNAPPY, _LZO = 1, 3
_CODECS = 8
_FEW_ROWS = 256
WORK_OF_CHUNK = 512


@helper
def _sizes(span: Span, leaf: Leaf) -> int:
    """Set the span's work, and return the memory that its decoded values take."""
    entries, width = least(span.entry_stop - span.entry, MOST_CLAIMED), least(leaf.width, 1 << 16)
    uses_scratch = leaf.is_transformed | span.selection | (leaf.max_repetition + leaf.max_definition > 1)
    stored, values = least(span.stop - span.start, MOST_CLAIMED), least(entries * width, MOST_CLAIMED)
    span.work = (
        WORK_OF_CHUNK + stored + span.full_size + choose(uses_scratch, values >> 1, values >> 3) + entries
    )
    return span.full_size + values


@helper
def _add_size(span: Span, page_bytes: int, entries: int) -> None:
    """Add to the span's `full_size` some pages, and the prefixes of so many entries."""
    prefixes = least(entries, MOST_CLAIMED) * greatest(span.prefix_bytes, 0)
    span.full_size = least(span.full_size + least(page_bytes, MOST_CLAIMED) + prefixes, MOST_CLAIMED)


@kernel
def list_spans(
    row_groups: Rows[RowGroup],
    leaves: Rows[Leaf],
    prefix_bytes: Input,
    most_work: int,
    most_memory: int,
    smallest_narrow: int,
    spans: Rows[Span],
) -> int:
    """Fill a span for each leaf of each row group. Return how many pass a bound, and so must be cut.

    `prefix_bytes` has a number for each span, or is None to leave shared prefixes out of their sizes.
    """
    index = large = 0
    for row_group in row_groups:
        is_narrow = (row_group.wanted < _FEW_ROWS) | (
            2 * (row_group.wanted_stop - row_group.wanted_start) < row_group.rows
        )
        for number in range(leaves.size):
            span = spans[index]
            leaf = leaves[number]
            chunk = chunk_at(row_group.chunks)[leaf.column]
            # Writers give 0 for a page that is absent, and for some that are there.
            start = choose(chunk.data_offset >= _FIRST_BYTE, chunk.data_offset, row_group.limit)
            start = least(
                choose(chunk.dictionary_offset >= _FIRST_BYTE, chunk.dictionary_offset, start), start
            )
            most_entries = choose(leaf.max_repetition, (1 << 62) - 1, row_group.rows)
            is_unlocked = (chunk.encryption < 0) | (chunk.cipher > 0)
            is_sound = (
                is_unlocked & (chunk.elsewhere_size <= 0) & (start < row_group.limit)
                & (chunk.codec | chunk.stored_size >= 0) & (chunk.codec < _CODECS) & (chunk.codec != _LZO)
                & (chunk.entries >= row_group.rows) & (chunk.entries <= most_entries)
            )  # fmt: skip
            span.leaf = number
            span.file = row_group.file
            span.row_group = row_group.number
            span.row_group_id = row_group.first_row
            span.cipher = choose(chunk.cipher > 0, chunk.cipher, 0)
            span.first_data_page = start < chunk.data_offset
            span.start, span.limit, span.codec = start, row_group.limit, chunk.codec
            span.stop = start + choose(is_sound, least(chunk.stored_size, row_group.limit - start), 0)
            span.page = span.entry = span.row = span.is_cut = span.range = span.skipped = span.left = 0
            span.ends_indices = 1
            span.entry_stop = choose(is_sound, chunk.entries, 0)
            span.wanted_stop = choose(leaf.max_repetition, span.entry_stop, row_group.wanted_stop)
            span.row_stop = span.chunk_rows = row_group.rows
            span.selection, span.wanted, span.index_size = (
                row_group.selection,
                row_group.wanted,
                chunk.index_size,
            )
            span.prefix_bytes = load_i64(prefix_bytes.start, index) if prefix_bytes.start else 0
            span.full_size = 0
            _add_size(span, greatest(chunk.full_size, 0), span.entry_stop)
            span.status = choose(is_sound, 0, fault(BAD_CHUNK, 0))
            span.is_narrow = is_narrow & (row_group.selection != 0)
            is_large = (_sizes(span, leaf) > most_memory) | (span.work > most_work) | (span.prefix_bytes < 0)
            span.must_be_cut = is_sound & (is_large | span.is_narrow & (span.stop - start >= smallest_narrow))
            large += span.must_be_cut
            index += 1
    return large


@helper
def _wanted_rows(whole: Span, page_location: PageLocation, is_flat: int) -> int:
    """The wanted rows of a page. Where they are not known, its share of the entries stands in."""
    row, stop = page_location.entry, page_location.entry_stop
    if page_location.row | page_location.row_stop >= 0 and not is_flat:
        row, stop = page_location.row, page_location.row_stop
    elif not is_flat:
        share = whole.chunk_rows / whole.entry_stop
        row, stop = least(int(row * share), whole.chunk_rows), least(int(stop * share), whole.chunk_rows)
    return count_bits(0, whole.selection + row, stop - row) if whole.selection else stop - row


@brief_kernel
def cut_span(
    given: Rows[Span],
    leaves: Rows[Leaf],
    page_locations: Rows[PageLocation],
    most_memory: int,
    spans: Rows[Span],
) -> int:
    """Join the pages of one span into smaller spans, less those that nothing wants. Return how many."""
    whole, count, memory, dictionary, index = given[0], 0, 0, -1, 0
    leaf, span, last_with_indices = leaves[whole.leaf], spans[0], 0
    while index < page_locations.size:
        page_location = page_locations[index]
        wanted = choose(
            page_location.is_dictionary, 0, _wanted_rows(whole, page_location, leaf.max_repetition == 0)
        )
        if page_location.is_dictionary and not whole.is_cut:
            dictionary, index = index, index + 1
            continue
        if not wanted | leaf.max_repetition | page_location.is_dictionary:
            index += 1
            continue
        if page_location.has_indices and dictionary >= 0:  # it is read only if a wanted page needs it
            page_location, wanted, dictionary = page_locations[dictionary], 0, -1
        else:
            index += 1
        is_apart = count == 0 or page_location.skipped | page_location.left | span.skipped | span.left != 0
        if is_apart or memory >= most_memory or span.stop != page_location.start or span.row_stop >= 0:
            span, count = spans[count], count + 1
            copy_bytes(span.at, whole.at, SPAN_BYTES)
            span.start, span.page, span.entry, span.row = (
                page_location.start,
                page_location.page,
                page_location.entry,
                page_location.row,
            )
            span.skipped, span.left = page_location.skipped, page_location.left
            span.is_cut, span.must_be_cut, span.ends_indices, span.wanted, span.full_size = 1, 0, 0, 0, 0
        span.stop, span.row_stop = page_location.stop, page_location.row_stop
        span.entry_stop = span.wanted_stop = page_location.entry_stop
        span.wanted += wanted
        _add_size(
            span,
            page_location.full_size,
            choose(page_location.has_indices, 0, page_location.entry_stop - page_location.entry),
        )
        memory, last_with_indices = (
            _sizes(span, leaf),
            choose(page_location.has_indices, count, last_with_indices),
        )
    if last_with_indices:
        spans[last_with_indices - 1].ends_indices = whole.ends_indices
    for index in range(count if leaf.max_repetition else 0):  # picking a list's entries is slow
        span = spans[index]
        is_whole = (span.row >= 0) & (span.wanted == span.row_stop - span.row)
        span.selection = choose(is_whole, 0, span.selection)
    return count


@brief_kernel
def tally(spans: Rows[Span], leaves: Rows[Leaf]) -> tuple[int, int]:
    """Add up for each leaf what the spans need. Return their work, and the first one with a fault or -1."""
    for leaf in leaves:
        leaf.capacity, leaf.page_bytes, leaf.work, leaf.spans = leaf.entries - leaf.taken_entries, 0, 0, 0
    work, faulty = 0, -1
    for index in range(spans.size - 1, -1, -1):
        span = spans[index]
        leaf = leaves[span.leaf]
        entries = choose(
            span.status, 0, choose(leaf.max_repetition, span.entry_stop - span.entry, span.wanted)
        )
        leaf.capacity = least(leaf.capacity + entries, 1 << 62)
        leaf.page_bytes += choose(span.selection, 0, span.full_size)
        leaf.work, leaf.spans, work = leaf.work + span.work, leaf.spans + 1, work + span.work
        faulty = choose(span.status, index, faulty)
    return work, faulty


class Cursor(Row):
    """A leaf's waiting spans, as places in a list that has the rows of all spans, by leaf."""

    next: int
    stop: int


@brief_kernel
def pop_spans(
    spans: Rows[Span],
    by_leaf: Input,
    cursors: Rows[Cursor],
    leaves: Rows[Leaf],
    failed: Input,
    rows: int,
    doubles: int,
    step_entries: int,
    popped: Output,
) -> int:
    """List the next spans of each leaf that has not `failed`, until it would have `rows`. Return how many.

    A repeated leaf takes at least as many entries as it holds if it `doubles`. Given `step_entries`, it
    takes about that many at most, or as many as it holds.
    """
    count = 0
    for number in range(leaves.size):
        leaf, cursor = leaves[number], cursors[number]
        missing, held = rows - leaf.rows + leaf.taken_rows + leaf.is_open, leaf.entries - leaf.taken_entries
        if missing <= 0 or load_u8(failed.start, number):
            continue
        entries, fewest, most = 0, 0, 1 << 62
        if leaf.max_repetition:
            # The rows in a list's pages are only a guess, and falling short costs a copy of those before.
            missing, fewest = missing + (missing >> 4) + 1, held * doubles
            most = choose(step_entries, greatest(held, step_entries), most)
        while cursor.next < cursor.stop and (missing > 0 or entries < fewest) and entries < most:
            span = spans[load_i64(by_leaf.start, cursor.next)]
            store_i64(popped.start, count, load_i64(by_leaf.start, cursor.next))
            missing -= least(span.wanted, MOST_CLAIMED)
            entries += least(span.entry_stop - span.entry, MOST_CLAIMED)
            count, cursor.next = count + 1, cursor.next + 1
    return count


@helper
def _fewest_spans(spans: Rows[Span], first: int, threads: int) -> int:
    """Snappy wants a span for each lane, unless that would leave another thread none of the leaf's."""
    if spans[first].prefix_bytes:  # such spans may take far more memory than their pages do
        return 1
    left = 0
    for row in range(first, least(first + LANES * threads, spans.size)):
        left += spans[row].leaf == spans[first].leaf
    return choose(spans[first].codec == _SNAPPY, least(LANES, (left + threads - 1) // threads), 1)


@brief_kernel
def end_tasks(
    spans: Rows[Span], work: int, smallest: int, usual: int, largest: int, threads: int, stops: Output
) -> int:
    """Write the row at which each task ends, and return how many tasks there are.

    The last ones are small, so that the threads end together.
    """
    count = stop = 0
    while stop < spans.size:
        first, done, fewest = stop, 0, _fewest_spans(spans, stop, threads)
        enough = choose(threads > 1, greatest(least(work // (2 * threads), usual), smallest), usual)
        while stop < spans.size and done < choose(stop - first < fewest, largest, enough):
            stop, done = stop + 1, done + spans[stop].work
        store_i64(stops.start, count, stop)
        count, work = count + 1, work - done
    return count


@brief_kernel
def join_ranges(spans: Rows[Span], gap: int, ranges: Rows[ByteRange]) -> tuple[int, int, int]:
    """Cover the spans with ranges. Return their number and size, and whether the spans' leaves ascend."""
    count = size = leaf = 0
    latest = ranges[0]
    ascends = 1
    for span in spans:
        if not (count > 0 and span.file == latest.file and latest.start <= span.start <= latest.stop + gap):
            latest = ranges[count]
            latest.file = span.file
            latest.start = latest.stop = span.start
            count += 1
        more = choose(span.stop > latest.stop, span.stop - latest.stop, 0)
        latest.stop += more
        size += more
        span.range = count - 1
        ascends &= span.leaf >= leaf
        leaf = span.leaf
    return count, size, ascends

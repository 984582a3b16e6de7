"""Works on tables of spans: lists and cuts them, and divides them among steps, tasks and byte ranges."""

from __future__ import annotations

from parquet_vec.kernels.compute.bitmap import count_bits
from parquet_vec.kernels.pages.headers import PAGE_LOCATION_BYTES, PageLocation
from parquet_vec.kernels.runtime.faults import BAD_CHUNK, fault
from parquet_vec.kernels.runtime.jit import Input, Output, brief_kernel, helper, kernel
from parquet_vec.kernels.runtime.memory import (
    choose,
    copy_bytes,
    fill_bytes,
    greatest,
    least,
    load_i64,
    load_u8,
    store_i64,
)
from parquet_vec.kernels.runtime.rows import Row, Rows
from parquet_vec.kernels.snappy.lanes import LANES
from parquet_vec.kernels.tables import (
    MOST_CLAIMED,
    PAGE_BYTES,
    SPAN_BYTES,
    ByteRange,
    Leaf,
    RowGroup,
    Span,
    chunk_at,
)
from parquet_vec.kernels.tasks.state import Task

_FIRST_BYTE = 4  # after the magic
SNAPPY, ZSTD = 1, 6
_FEW_ROWS = 256
_NEARLY_ONE = 0.99  # for rounding up
WORK_OF_CHUNK = 512
_SPARE_TEXT = 4 << 10
MOST_PORTIONS = 4096
"""A chunk gains at most so many spans."""
_USUAL_PAGE = 2 << 10
_USUAL_DICTIONARY = 1 << 20


@helper
def _sizes(span: Span, leaf: Leaf) -> int:
    """Set the span's work, and return the memory that its decoded values take."""
    entries = least(span.entry_stop - span.entry, MOST_CLAIMED)
    width = least(leaf.width, 1 << 16)
    uses_scratch = leaf.is_transformed | span.selection | (leaf.max_repetition + leaf.max_definition > 1)
    stored = least(span.stop - span.start, MOST_CLAIMED)
    values = least(entries * width, MOST_CLAIMED)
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
    readable_codecs: int,
    prefix_bytes: Input,
    most_work: int,
    most_memory: int,
    smallest_narrow: int,
    spans: Rows[Span],
) -> int:
    """Fill a span for each leaf of each row group. Return how many pass a bound, and so must be cut.

    `readable_codecs` has a bit for each codec that a chunk may have. `prefix_bytes` has a number for each
    span, or is None to leave shared prefixes out of their sizes.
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
            is_readable = 0 <= chunk.codec < 64 and readable_codecs >> chunk.codec & 1 == 1
            is_sound = (
                is_unlocked & is_readable & (chunk.elsewhere_size <= 0) & (start < row_group.limit)
                & (chunk.stored_size >= 0) & (row_group.rows <= chunk.entries <= most_entries)
            )  # fmt: skip
            span.leaf = number
            span.file = row_group.file
            span.row_group = row_group.number
            span.row_group_id = row_group.first_row
            span.cipher = choose(chunk.cipher > 0, chunk.cipher, 0)
            span.first_data_page = start < chunk.data_offset
            span.start = start
            span.limit = row_group.limit
            span.codec = chunk.codec
            span.stop = start + choose(is_sound, least(chunk.stored_size, row_group.limit - start), 0)
            span.page = span.entry = span.row = span.range = 0
            span.skipped = span.left = span.dictionary_size = 0
            span.is_cut = span.is_tested = 0
            span.ends_indices = 1
            span.entry_stop = choose(is_sound, chunk.entries, 0)
            span.wanted_stop = choose(leaf.max_repetition, span.entry_stop, row_group.wanted_stop)
            span.row_stop = span.chunk_rows = row_group.rows
            span.selection = row_group.selection
            span.wanted = row_group.wanted
            span.index_size = chunk.index_size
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


@brief_kernel
def widest_row(spans: Rows[Span], leaves: Rows[Leaf]) -> int:
    """Return about the bytes of a decoded row, in the widest of the row groups that `list_spans` listed."""
    widest = 0
    for first in range(0, spans.size, leaves.size):
        size = 0.0  # a float, since a footer's numbers could overflow an integer
        for number in range(leaves.size):
            span = spans[first + number]
            leaf = leaves[number]
            size += 1.0 * span.entry_stop * leaf.width + span.full_size * leaf.has_views
        size /= greatest(spans[first].chunk_rows, 1)
        widest = greatest(widest, int(size + _NEARLY_ONE) if size < MOST_CLAIMED else MOST_CLAIMED)
    return widest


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
def divide_pages(
    page_locations: Rows[PageLocation],
    width: int,
    least_bytes: int,
    times_the_page: int,
    portions: Rows[PageLocation],
) -> int:
    """Copy the page locations, with several for each whose values take too much memory. Return how many."""
    count = 0
    entries = 0
    if page_locations.size:
        entries = page_locations[page_locations.size - 1].entry_stop - page_locations[0].entry
    for page_location in page_locations:
        page_bytes = greatest(page_location.full_size, page_location.stop - page_location.start)
        size = greatest(least_bytes, times_the_page * page_bytes) // width
        size = greatest(size, entries // MOST_PORTIONS + 1)
        left = page_location.entry_stop - page_location.entry
        number = choose(page_location.is_divisible & (left >= 2 * size), left // size, 1)
        for index in range(number):
            portion = portions[count]
            count += 1
            copy_bytes(portion.at, page_location.at, PAGE_LOCATION_BYTES)
            before, after = left * index // number, left - left * (index + 1) // number
            portion.entry, portion.entry_stop = page_location.entry + before, page_location.entry_stop - after
            portion.skipped, portion.left = page_location.skipped + before, page_location.left + after
            portion.row = choose(before, -1, page_location.row)
            portion.row_stop = choose(after, -1, page_location.row_stop)
    return count


@brief_kernel
def cut_span(
    given: Rows[Span],
    leaves: Rows[Leaf],
    page_locations: Rows[PageLocation],
    most_memory: int,
    spans: Rows[Span],
) -> int:
    """Join the pages of one span into smaller spans, less those that nothing wants. Return how many."""
    whole = given[0]
    count = 0
    memory = 0
    dictionary = -1
    index = 0
    leaf = leaves[whole.leaf]
    span = spans[0]
    last_with_indices = 0
    while index < page_locations.size:
        page_location = page_locations[index]
        wanted = choose(
            page_location.is_dictionary, 0, _wanted_rows(whole, page_location, leaf.max_repetition == 0)
        )
        if page_location.is_dictionary and not whole.is_cut:
            dictionary = index
            index += 1
            continue
        if not wanted | leaf.max_repetition | page_location.is_dictionary:
            index += 1
            continue
        if page_location.has_indices and dictionary >= 0:  # it is read only if a wanted page needs it
            page_location = page_locations[dictionary]
            wanted = 0
            dictionary = -1
        else:
            index += 1
        is_apart = count == 0 or page_location.skipped | page_location.left | span.skipped | span.left != 0
        if is_apart or memory >= most_memory or span.stop != page_location.start or span.row_stop >= 0:
            span = spans[count]
            count += 1
            copy_bytes(span.at, whole.at, SPAN_BYTES)
            span.dictionary_size = 0
            span.start = page_location.start
            span.page = page_location.page
            span.entry = page_location.entry
            span.row = page_location.row
            span.skipped, span.left = page_location.skipped, page_location.left
            span.is_cut = 1
            span.must_be_cut = 0
            span.ends_indices = 0
            span.wanted = 0
            span.full_size = 0
        span.stop = page_location.stop
        span.row_stop = page_location.row_stop
        span.entry_stop = span.wanted_stop = page_location.entry_stop
        span.wanted += wanted
        if page_location.is_dictionary:
            span.dictionary_size = page_location.full_size
        _add_size(
            span,
            page_location.full_size,
            choose(page_location.has_indices, 0, page_location.entry_stop - page_location.entry),
        )
        memory = _sizes(span, leaf)
        last_with_indices = choose(page_location.has_indices, count, last_with_indices)
    if last_with_indices:
        spans[last_with_indices - 1].ends_indices = whole.ends_indices
    if leaf.max_repetition:  # picking a list's entries is slow, so a span that is all wanted skips that
        for index in range(count):
            span = spans[index]
            if span.row >= 0 and span.wanted == span.row_stop - span.row:
                span.selection = 0
    return count


@helper
def _text_to_expect(span: Span) -> int:
    """Estimate, generously, the bytes that a span of text takes in its leaf's text buffers."""
    if not span.selection:
        return span.full_size
    rows = span.chunk_rows
    if span.is_cut and span.row >= 0 and span.row_stop >= 0:
        rows = span.row_stop - span.row
    elif span.is_cut:
        rows = least(span.entry_stop - span.entry, rows)
    share = 1.25 * least(span.wanted, rows) / greatest(rows, 1)
    return least(span.full_size, int(share * span.full_size) + _SPARE_TEXT)


@brief_kernel
def tally(spans: Rows[Span], leaves: Rows[Leaf]) -> tuple[int, int]:
    """Add up for each leaf what the spans need. Return their work, and the first one with a fault or -1."""
    for leaf in leaves:
        leaf.capacity = leaf.entries - leaf.taken_entries
        leaf.page_bytes = 0
        leaf.work = 0
        leaf.spans = 0
    work = 0
    faulty = -1
    for index in range(spans.size - 1, -1, -1):
        span = spans[index]
        leaf = leaves[span.leaf]
        entries = choose(
            span.status, 0, choose(leaf.max_repetition, span.entry_stop - span.entry, span.wanted)
        )
        leaf.capacity = least(leaf.capacity + entries, 1 << 62)
        leaf.page_bytes += _text_to_expect(span)
        leaf.spans += 1
        leaf.work += span.work
        work += span.work
        faulty = choose(span.status, index, faulty)
    return work, faulty


class Cursor(Row):
    """A leaf's waiting spans, as places in a list that has the rows of all spans, by leaf."""

    next: int
    stop: int


@brief_kernel
def start_cursors(spans: Rows[Span], by_leaf: Output, cursors: Rows[Cursor]) -> None:
    """List the rows of some spans by leaf, as int64, and set each leaf's cursor to all of its own."""
    for cursor in cursors:
        cursor.stop = 0
    for span in spans:
        cursors[span.leaf].stop += 1
    total = 0
    for cursor in cursors:
        count = cursor.stop
        cursor.next = cursor.stop = total
        total += count
    for row in range(spans.size):
        cursor = cursors[spans[row].leaf]
        store_i64(by_leaf.start, cursor.stop, row)
        cursor.stop += 1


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
        leaf = leaves[number]
        cursor = cursors[number]
        missing = rows - leaf.rows + leaf.taken_rows + leaf.is_open
        held = leaf.entries - leaf.taken_entries
        if missing <= 0 or load_u8(failed.start, number):
            continue
        entries = 0
        fewest = 0
        most = 1 << 62
        if leaf.max_repetition:
            # The rows in a list's pages are only a guess, and falling short costs a copy of those before.
            missing += (missing >> 4) + 1
            fewest = held * doubles
            most = choose(step_entries, greatest(held, step_entries), most)
        while cursor.next < cursor.stop and (missing > 0 or entries < fewest) and entries < most:
            span = spans[load_i64(by_leaf.start, cursor.next)]
            store_i64(popped.start, count, load_i64(by_leaf.start, cursor.next))
            missing -= least(span.wanted, MOST_CLAIMED)
            entries += least(span.entry_stop - span.entry, MOST_CLAIMED)
            count += 1
            cursor.next += 1
    return count


@helper
def _fewest_spans(spans: Rows[Span], first: int, threads: int) -> int:
    """Snappy wants a span for each lane, unless that would leave another thread none of the leaf's."""
    if spans[first].prefix_bytes:  # such spans may take far more memory than their pages do
        return 1
    left = 0
    for row in range(first, least(first + LANES * threads, spans.size)):
        left += spans[row].leaf == spans[first].leaf
    return choose(spans[first].codec == SNAPPY, least(LANES, (left + threads - 1) // threads), 1)


@helper
def pages_to_expect(spans: int, stored_bytes: int) -> int:
    """Guess the rows that a task's page table needs."""
    return 2 * spans + least(stored_bytes // _USUAL_PAGE, 512) + 1


@helper
def _scratch_to_expect(span: Span, leaf: Leaf) -> int:
    """Estimate the scratch that a span takes, apart from its stored bytes and the page table."""
    entries = least(span.entry_stop - span.entry, MOST_CLAIMED)
    size = WORK_OF_CHUNK + (entries >> 2)
    if span.codec:
        size += span.full_size
    values = least(entries * least(leaf.stored_width + leaf.converted_width, 1 << 16), 4 * span.full_size)
    if span.selection or leaf.is_transformed or leaf.conversion:
        size += values
    elif span.first_data_page:
        size += least(least(values, _USUAL_DICTIONARY), 4 * span.dictionary_size if span.is_cut else values)
    if span.selection or leaf.copies_text:
        size += 8 * entries
    if leaf.max_repetition + leaf.max_definition > 1:
        size += 2 * entries
    return size


@brief_kernel
def dictionary_bytes_to_expect(spans: Rows[Span], leaves: Rows[Leaf]) -> int:
    """Estimate, generously, the bytes of the decoded dictionaries that must outlive their tasks."""
    size = 0
    for span in spans:
        if span.dictionary_size:
            leaf = leaves[span.leaf]
            # A value of four bytes or more becomes a slot, and its text may be kept too.
            growth = 1 + leaf.width // (4 if leaf.has_views or leaf.is_transformed else leaf.stored_width)
            size = least(size + least(growth, 16) * span.dictionary_size + WORK_OF_CHUNK, MOST_CLAIMED)
    return size


@brief_kernel
def sort_spans(spans: Rows[Span], ranks: Input, starts: Output, ordered: Rows[Span]) -> None:
    """Copy spans in order of their leaves' ranks, and otherwise in their own order.

    `ranks` has an int64 for each leaf, or is None for the leaves' own numbers. `starts` is scratch for
    counting, with an int64 for each possible rank and one more.
    """
    fill_bytes(starts.start, 0, starts.end - starts.start)
    for span in spans:
        rank = load_i64(ranks.start, span.leaf) if ranks.start else span.leaf
        store_i64(starts.start, rank + 1, load_i64(starts.start, rank + 1) + 1)
    for address in range(starts.start + 8, starts.end, 8):
        store_i64(address, 0, load_i64(address) + load_i64(address - 8))
    for span in spans:
        rank = load_i64(ranks.start, span.leaf) if ranks.start else span.leaf
        copy_bytes(ordered[load_i64(starts.start, rank)].at, span.at, SPAN_BYTES)
        store_i64(starts.start, rank, load_i64(starts.start, rank) + 1)


@brief_kernel
def list_tasks(
    spans: Rows[Span],
    leaves: Rows[Leaf],
    first_small: int,
    smallest: int,
    usual: int,
    largest: int,
    threads: int,
    tasks: Rows[Task],
) -> tuple[int, int, int, int]:
    """Divide spans among tasks. The last tasks are small, so that the threads end together.

    The spans before `first_small` are in order of leaf. Return the number of tasks, the most stored bytes
    and about the most other scratch that one takes, and a bit for each codec.
    """
    work = codecs = 0
    for span in spans:
        work += span.work
        codecs |= 1 << span.codec
    count = stop = most_stored = most_scratch = 0
    while stop < spans.size:
        task = tasks[count]
        task.first_span = first = stop
        task.work = task.turns_taken = task.waiter = stored = scratch = 0
        task.follows = (
            threads > 1 and first > 0 and (first > first_small or spans[first - 1].leaf == spans[first].leaf)
        )
        fewest = _fewest_spans(spans, first, threads)
        enough = greatest(least(work // (2 * threads), usual), smallest) if threads > 1 else usual
        while stop < spans.size and task.work < (largest if stop - first < fewest else enough):
            task.work += spans[stop].work
            scratch += _scratch_to_expect(spans[stop], leaves[spans[stop].leaf])
            stored += least(spans[stop].stop - spans[stop].start, MOST_CLAIMED)
            stop += 1
        most_stored = greatest(most_stored, stored)
        task.span_count = stop - first
        most_scratch = greatest(most_scratch, scratch + PAGE_BYTES * pages_to_expect(stop - first, task.work))
        work -= task.work
        count += 1
    return count, most_stored, most_scratch, codecs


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

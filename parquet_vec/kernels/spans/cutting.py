"""Cuts a span into smaller ones at its pages, and a huge page into portions."""

from __future__ import annotations

from parquet_vec.kernels.compute.bitmap import count_bits
from parquet_vec.kernels.pages.headers import PAGE_LOCATION_BYTES, PageLocation
from parquet_vec.kernels.runtime.jit import brief_kernel, helper
from parquet_vec.kernels.runtime.memory import choose, copy_bytes, greatest, least
from parquet_vec.kernels.runtime.rows import Rows
from parquet_vec.kernels.spans.listing import add_size, measure_span
from parquet_vec.kernels.tables import SPAN_BYTES, Leaf, Span

MOST_PORTIONS = 4096
"""A chunk gains at most so many spans."""


@brief_kernel
def divide_pages(
    page_locations: Rows[PageLocation],
    width: int,
    least_bytes: int,
    times_the_page: int,
    portions: Rows[PageLocation],
) -> int:
    """Copy page locations to `portions`, and divide each page whose values would take too much memory.

    A value takes `width` bytes. A portion's values take about `least_bytes` or more, and `times_the_page`
    times the page's own bytes or more. Return the number of rows written.
    """
    count = 0
    entries = 0
    if page_locations.size:
        entries = page_locations[page_locations.size - 1].entry_stop - page_locations[0].entry
    for page_location in page_locations:
        page_bytes = greatest(page_location.full_size, page_location.stop - page_location.start)
        portion_entries = greatest(least_bytes, times_the_page * page_bytes) // width
        portion_entries = greatest(portion_entries, entries // MOST_PORTIONS + 1)
        page_entries = page_location.entry_stop - page_location.entry
        portion_count = (
            page_entries // portion_entries
            if page_location.is_divisible and page_entries >= 2 * portion_entries
            else 1
        )
        for index in range(portion_count):
            portion = portions[count]
            count += 1
            copy_bytes(portion.at, page_location.at, PAGE_LOCATION_BYTES)
            before = page_entries * index // portion_count
            after = page_entries - page_entries * (index + 1) // portion_count
            portion.entry, portion.entry_stop = page_location.entry + before, page_location.entry_stop - after
            portion.skipped, portion.left = page_location.skipped + before, page_location.left + after
            portion.row = choose(before, -1, page_location.row)
            portion.row_stop = choose(after, -1, page_location.row_stop)
    return count


@helper
def _wanted_rows(whole: Span, page_location: PageLocation, is_flat: int) -> int:
    """Return how many of a page's rows are wanted.

    Where a list's rows are not known, they are estimated from the page's share of the chunk's entries.
    """
    row, stop = page_location.entry, page_location.entry_stop
    if not is_flat and page_location.row >= 0 and page_location.row_stop >= 0:
        row, stop = page_location.row, page_location.row_stop
    elif not is_flat:
        share = whole.chunk_rows / whole.entry_stop
        row, stop = least(int(row * share), whole.chunk_rows), least(int(stop * share), whole.chunk_rows)
    return count_bits(0, whole.selection + row, stop - row) if whole.selection else stop - row


@helper
def _start_span(span: Span, whole: Span, first: PageLocation) -> None:
    """Make `span` an empty part of `whole` that starts at a page."""
    copy_bytes(span.at, whole.at, SPAN_BYTES)
    span.start = first.start
    span.page = first.page
    span.entry = first.entry
    span.row = first.row
    span.skipped, span.left = first.skipped, first.left
    span.is_cut = 1
    span.must_be_cut = span.ends_indices = 0
    span.wanted = span.full_size = span.dictionary_size = 0


@helper
def _add_page(span: Span, page_location: PageLocation, wanted: int) -> None:
    """Extend a span over the page that follows it, which has so many wanted rows."""
    span.stop = page_location.stop
    span.row_stop = page_location.row_stop
    span.entry_stop = span.wanted_stop = page_location.entry_stop
    span.wanted += wanted
    if page_location.is_dictionary:
        span.dictionary_size = page_location.full_size
    entries_with_prefixes = 0 if page_location.has_indices else page_location.entry_stop - page_location.entry
    add_size(span, page_location.full_size, entries_with_prefixes)


@brief_kernel
def cut_span(
    given: Rows[Span],
    leaves: Rows[Leaf],
    page_locations: Rows[PageLocation],
    most_memory: int,
    spans: Rows[Span],
) -> int:
    """Cut the one span in `given` into smaller `spans` at its pages, and return their number.

    Pages that nothing wants are left out. A span takes no more pages once its decoded values take
    `most_memory` bytes.
    """
    whole = given[0]
    leaf = leaves[whole.leaf]
    span = spans[0]
    count = memory = index = 0
    dictionary = -1  # the dictionary page waits here until a wanted page needs it
    count_at_last_indices = 0
    while index < page_locations.size:
        page_location = page_locations[index]
        wanted = 0
        if not page_location.is_dictionary:
            wanted = _wanted_rows(whole, page_location, leaf.max_repetition == 0)
        if page_location.is_dictionary and not whole.is_cut:
            dictionary = index
            index += 1
            continue
        if not (wanted or leaf.max_repetition or page_location.is_dictionary):
            index += 1
            continue
        if page_location.has_indices and dictionary >= 0:
            page_location = page_locations[dictionary]  # the page itself has the next turn of the loop
            wanted = 0
            dictionary = -1
        else:
            index += 1

        # A portion of a page is always a span of its own.
        is_apart = count == 0 or page_location.skipped | page_location.left | span.skipped | span.left != 0
        if is_apart or memory >= most_memory or span.stop != page_location.start or span.row_stop >= 0:
            span = spans[count]
            count += 1
            _start_span(span, whole, page_location)
        _add_page(span, page_location, wanted)
        memory = measure_span(span, leaf)
        if page_location.has_indices:
            count_at_last_indices = count

    if count_at_last_indices:
        spans[count_at_last_indices - 1].ends_indices = whole.ends_indices
    if leaf.max_repetition:  # picking a list's entries is slow, so a span that is all wanted skips that
        for index in range(count):
            span = spans[index]
            if span.row >= 0 and span.wanted == span.row_stop - span.row:
                span.selection = 0
    return count

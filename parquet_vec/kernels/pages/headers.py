"""Page headers: each is scanned into a row of the page table, and checked before anything uses it."""

from __future__ import annotations

from parquet_vec.kernels.compute.bitmap import count_bits
from parquet_vec.kernels.runtime.faults import (
    BAD_ENCODING,
    BAD_HEADER,
    CUT_SHORT,
    EMPTY_PAGES,
    LARGE_PAGE,
    LATE_DICTIONARY,
    NOT_AUTHENTIC,
    PAGE_PAST_END,
    TOO_MANY_VALUES,
    fault,
)
from parquet_vec.kernels.runtime.flow import stack_space
from parquet_vec.kernels.runtime.jit import Input, Output, blocking_kernel, helper, kernel
from parquet_vec.kernels.runtime.memory import (
    choose,
    copy_bytes,
    fill_bytes,
    least,
    load_u8,
    read_at,
    store_i64,
)
from parquet_vec.kernels.runtime.rows import Row, Rows, row_at, rows_at
from parquet_vec.kernels.tables import INDICES, PAGE_BYTES, ByteRange, Leaf, Page, ScannedPage, Span, page_at
from parquet_vec.kernels.thrift import clear_row, scan_struct

# Compiled code takes plain numbers, so those of `format/enums.py` that it needs are here too.
DATA_PAGE, DICTIONARY_PAGE, DATA_PAGE_V2 = 0, 2, 3
PLAIN, _PLAIN_DICTIONARY, RLE, BIT_PACKED, _RLE_DICTIONARY = 0, 2, 3, 4, 8
ENCODINGS = 16
"""A table of decoders has so many bytes for each physical type."""
MOST_EMPTY_PAGES = 1024  # they cost time and yield nothing, and any number of chunks could share them
HEADER_GUESS = 256
"""Few headers are longer."""
TINY_PAGE = 2 << 10
"""Reading the pages between two headers costs less than another read, up to this size."""

CTR_OVERHEAD = 16
_SCANNED_BYTES = ScannedPage.nbytes
spare_page = stack_space(PAGE_BYTES)


class PageLocation(Row):
    """A page that has been found, but not read."""

    start: int
    stop: int
    page: int
    entry: int
    entry_stop: int
    row: int
    row_stop: int
    full_size: int
    is_dictionary: int
    has_indices: int
    is_divisible: int
    """Whether it is one data page, which `kernels/pages/portions.py` may divide."""
    skipped: int
    left: int
    """As in `Span`."""


class OpenedHeader(Row):
    """An encrypted page's header. Its plaintext follows this row, and the next such row follows that."""

    offset: int
    size: int
    body: int
    overhead: int
    """The bytes that its page loses when it is decrypted."""
    uncounted: int
    """Those of them that it leaves out of the page's size."""


opened_at, OPENED_BYTES = row_at(OpenedHeader), OpenedHeader.nbytes


PAGE_LOCATION_BYTES = PageLocation.nbytes
_locations_at, _spans_at = rows_at(PageLocation), rows_at(Span)


@helper
def _check(page: Page, span: Span, body: int, entry: int, max_size: int, overhead: int) -> int:
    """Settle what a header leaves to its chunk. Return the page's entries, or a fault."""
    is_v1, is_v2 = page.kind == DATA_PAGE, page.kind == DATA_PAGE_V2
    page.is_dictionary, count = page.kind == DICTIONARY_PAGE, page.count
    page.codec = choose(is_v2 & (page.is_compressed == 0), 0, span.codec)
    plain_size = page.stored_size - overhead
    # No tag covers an encrypted footer's choice of CTR, and a GCM page that is passed off so is too long.
    if overhead == CTR_OVERHEAD and page.codec == 0 and page.full_size != plain_size:
        return fault(NOT_AUTHENTIC, 0)
    page.full_size = choose(page.codec, page.full_size, plain_size)
    if is_v2:
        page.repetition_encoding = page.definition_encoding = RLE
    else:
        page.repetition_size = page.definition_size = 0
    is_data = is_v1 | is_v2
    own_header = choose(is_v1, page.v1_header, choose(is_v2, page.v2_header, page.dictionary_header))
    required = choose(is_data | page.is_dictionary, own_header | count | page.encoding, 0)
    if page.full_size > max_size:
        return fault(LARGE_PAGE, page.full_size)
    if body + page.stored_size > span.limit:
        return fault(PAGE_PAST_END, page.stored_size)
    sizes = plain_size | page.full_size | page.repetition_size | page.definition_size
    spare = least(plain_size, page.full_size) - page.repetition_size - page.definition_size
    # The three kinds of header share their columns, so a second one would overwrite the first.
    others = 1 - (page.v1_header >= 0) - (page.v2_header >= 0) - (page.dictionary_header >= 0)
    if page.kind | required | sizes | spare | others < 0:
        return fault(BAD_HEADER, 0)
    if page.is_dictionary:
        page.encoding = choose(page.encoding == _PLAIN_DICTIONARY, PLAIN, page.encoding)
        return choose(count <= 8 * page.full_size, 0, fault(TOO_MANY_VALUES, count))
    page.skipped = page.skipped_values = span.skipped
    page.stored_count, page.count = count, count - span.skipped - span.left
    fits = (page.count >= 0) & (page.count <= span.entry_stop - entry)
    # Index pages, and kinds newer than this reader, hold no values.
    return choose(is_data, choose(fits, page.count, fault(TOO_MANY_VALUES, count)), 0)


@helper
def read_header(
    page: Page, span: Span, origin: int, offset: int, stop: int, entry: int, layout: int, max_size: int
) -> int:
    """Read the header at an offset of a file whose bytes, up to `stop`, lie from `origin` on."""
    clear_row(page.at, _SCANNED_BYTES)
    start, end, overhead, opened = origin + offset, origin + stop, 0, opened_at(span.header)
    if span.cipher:
        if opened.offset != offset:
            return fault(NOT_AUTHENTIC, 0)
        start, overhead = opened[1].at, opened.overhead
        span.header = end = start + opened.size
    page.stored = scan_struct(start, end, layout, page.at, 0)
    if page.stored < 0:
        return choose(span.cipher, fault(BAD_HEADER, 0), page.stored)
    if span.cipher:
        page.stored, page.stored_size = origin + opened.body, page.stored_size + opened.uncounted
    return _check(page, span, page.stored - origin, entry, max_size, overhead)


@helper
def _check_order(page: Page, number: int, entry: int, has_dictionary: int, entries: int) -> int:
    """The page's entries, or else the fault of a page that should not be where it is."""
    is_late = (entries >= 0) & (page.is_dictionary != 0) & (entry + has_dictionary > 0)
    entries = choose(is_late, fault(LATE_DICTIONARY, 0), entries)
    return choose((entries == 0) & (number > entry + MOST_EMPTY_PAGES), fault(EMPTY_PAGES, 0), entries)


@kernel
def scan_pages(
    spans: Rows[Span],
    ranges: Rows[ByteRange],
    leaves: Rows[Leaf],
    layout: Input,
    decoders: Input,
    max_size: int,
    pages: Rows[Page],
) -> tuple[int, int]:
    """Fill a row for each page that holds wanted rows, and for each dictionary that one of them needs.

    Return how many rows that takes, which may be more than there are, and how many spans have a fault.
    """
    count = faulty = 0
    for index in range(spans.size):
        span = spans[index]
        leaf, origin = leaves[span.leaf], ranges[span.range].address - ranges[span.range].start
        offset, entry, number, row, first = span.start, span.entry, span.page, span.row, count
        has_dictionary = needs_dictionary = status = 0
        first_header = span.header
        while entry < span.wanted_stop or (span.is_cut and offset < span.stop):
            page = pages[least(count, pages.size - 1)]
            fill_bytes(page.at + _SCANNED_BYTES, 0, PAGE_BYTES - _SCANNED_BYTES)
            status = read_header(page, span, origin, offset, span.stop, entry, layout.start, max_size)
            entries = status = _check_order(page, number, entry, has_dictionary, status)
            offset = page.stored - origin + page.stored_size
            if status >= 0 and offset > span.stop:
                status = fault(CUT_SHORT, 0)
            if status < 0:
                break
            wanted = entries
            if span.selection and not leaf.max_repetition:
                wanted = count_bits(0, span.selection + entry, entries)
                page.selection = choose(wanted < entries, span.selection + entry, 0)
            if wanted | page.is_dictionary:
                known = least(page.encoding, ENCODINGS - 1)
                page.decoder = load_u8(decoders.start, ENCODINGS * leaf.physical_type + known)
                if (page.decoder == 0) | (page.decoder == INDICES) & page.is_dictionary:
                    status = fault(BAD_ENCODING, page.encoding)
                    break
                page.span, page.leaf, page.row_group_id, page.number = (
                    index,
                    span.leaf,
                    span.row_group_id,
                    number,
                )
                page.row, page.row_stop = row, choose(entry + entries == span.entry_stop, span.row_stop, -1)
                row, count = choose(entries, -1, row), count + 1
                has_dictionary |= page.is_dictionary
                needs_dictionary |= page.decoder == INDICES
            entry, number = entry + entries, number + 1
        span.header = first_header
        if status < 0:
            span.status, faulty = status, faulty + 1
            span.page = choose(status == fault(CUT_SHORT, 0), span.page, number)
        elif has_dictionary > needs_dictionary | span.is_cut and count <= pages.size:
            count -= 1
            copy_bytes(pages[first].at, pages[first][1].at, PAGE_BYTES * (count - first))
    return count, faulty


@blocking_kernel
def walk(
    cursor: Rows[Span],
    held: Input,
    held_start: int,
    pread: int,
    descriptor: int,
    buffer: Output,
    layout: Input,
    max_size: int,
    page_locations: Rows[PageLocation],
) -> tuple[int, int, int, int, int]:
    """List the pages of one span, and move its start past them, until `page_locations` or the headers at
    hand end.

    `held` has the file's bytes from an offset on. Given a descriptor, it reads others into `buffer`.
    Return the pages listed, the last header's status, that page's size, and the reads and bytes it took.
    """
    span, page = cursor[0], page_at(spare_page())
    origin, stop = held.start - held_start, held_start + held.end - held.start
    count = status = has_dictionary = reads = total = 0
    step, latest_read = TINY_PAGE, -1
    capacity = buffer.end - buffer.start
    header_size = 0
    while span.entry < span.wanted_stop and count < page_locations.size:
        offset, entry = span.start, span.entry
        status = read_header(
            page, span, origin, offset, least(stop, span.limit), entry, layout.start, max_size
        )
        known = stop - offset if latest_read == offset else 0
        if status == fault(CUT_SHORT, 0) and descriptor >= 0 and known < capacity and stop < span.limit:
            # Tiny pages are read along with their headers. Statistics can make a header long.
            size = capacity if step < TINY_PAGE or known else least(header_size + HEADER_GUESS, capacity)
            size = read_at(pread, descriptor, buffer.start, least(size, span.limit - offset), offset)
            if size <= known:
                break
            origin, stop, latest_read = buffer.start - offset, offset + size, offset
            reads += 1
            total += size
            continue
        status = _check_order(page, span.page, entry, has_dictionary, status)
        if status < 0:
            break
        page_location, step = page_locations[count], page.stored_size
        header_size = page.stored - origin - offset
        page_location.start, page_location.stop = offset, page.stored - origin + step
        page_location.page, page_location.entry, page_location.entry_stop = span.page, entry, entry + status
        page_location.row, page_location.row_stop = (
            span.row,
            choose(entry + status == span.entry_stop, span.row_stop, -1),
        )
        page_location.full_size, page_location.is_dictionary = page.full_size, page.is_dictionary
        page_location.is_divisible = status > 0
        page_location.skipped, page_location.left = span.skipped, span.left
        page_location.has_indices = (page.encoding == _PLAIN_DICTIONARY) | (page.encoding == _RLE_DICTIONARY)
        span.start, span.page, span.entry = page_location.stop, span.page + 1, entry + status
        span.row, has_dictionary = choose(status, -1, span.row), has_dictionary | page.is_dictionary
        count += (status | page.is_dictionary) != 0
    return count, status, step, reads, total


@blocking_kernel
def walk_each(
    cursors: Rows[Span],
    memory: Input,
    pread: int,
    descriptor: int,
    buffer: Output,
    layout: Input,
    max_size: int,
    page_locations: Rows[PageLocation],
    counts: Output,
) -> tuple[int, int]:
    """`walk` each of some spans of one file as far as can be, and write as an int64 how many pages it had.

    `memory` has the whole file, or is None. Return the reads and the bytes that it took.
    """
    first_location = page_locations[0].at
    done = all_reads = all_bytes = 0
    for row in range(cursors.size):
        free = _locations_at(first_location + done * PAGE_LOCATION_BYTES, page_locations.size - done)
        start = 0 if memory.start else cursors[row].start
        cursor = _spans_at(cursors[row].at, 1)
        count, _, _, reads, size = walk(
            cursor, memory, start, pread, descriptor, buffer, layout, max_size, free
        )
        store_i64(counts.start, row, count)
        done += count
        all_reads += reads
        all_bytes += size
    return all_reads, all_bytes

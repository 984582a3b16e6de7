"""Scans page headers into rows of the page table, and checks each before anything uses it.

`scan_pages` does so for the bytes that a task has read. A *walk* reads only the headers of a span, to find
where its pages are. Both take `layout`, which has the rules of `thrift.py` for a header.
"""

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
    Address,
    choose,
    copy_bytes,
    fill_bytes,
    least,
    load_u8,
    read_at,
    store_i64,
)
from parquet_vec.kernels.runtime.rows import Row, Rows, row_at, rows_at
from parquet_vec.kernels.tables import (
    INDICES,
    PAGE_BYTES,
    ByteRange,
    Leaf,
    Page,
    PageHeaderFields,
    Span,
    page_at,
)
from parquet_vec.kernels.thrift import clear_row, scan_struct

# Compiled code takes plain numbers, so those of `format/enums.py` that it needs are here too.
DATA_PAGE, DICTIONARY_PAGE, DATA_PAGE_V2 = 0, 2, 3
PLAIN, _PLAIN_DICTIONARY, RLE, BIT_PACKED, _RLE_DICTIONARY = 0, 2, 3, 4, 8
ENCODINGS = 16
"""A table of decoders has a byte for each of so many encodings, for each physical type."""
MOST_EMPTY_PAGES = 1024  # they cost time and yield nothing, and any number of chunks could share them
HEADER_GUESS = 256
"""How many bytes to read for a header. Few headers are longer."""
TINY_PAGE = 2 << 10
"""Up to this size, reading the page between two headers costs less than another read."""

CTR_OVERHEAD = 16
"""The bytes of a module's length and nonce, which are all that AES-CTR adds to a page."""
_HEADER_BYTES = PageHeaderFields.nbytes
spare_page = stack_space(PAGE_BYTES)


class PageLocation(Row):
    """A page that has been found, but not read. Columns that a `Span` has too mean the same here."""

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


class OpenedHeader(Row):
    """The decrypted header of an encrypted page. Its plaintext follows this row, and then the next row."""

    offset: int
    """The offset of the header's module in the file, or -1 in the row that ends a span's headers."""
    size: int
    """The bytes of its plaintext."""
    body: int
    """The offset in the file of the page's bytes, which follow the header's module."""
    overhead: int
    """The bytes that its page loses when it is decrypted."""
    uncounted: int
    """How many of those bytes the header leaves out of the page's stored size."""


class Walker(Row):
    """What a walk reads the headers of one file with."""

    pread: Address
    descriptor: int
    """The file's descriptor, or a negative number if the walk must make do with the bytes it is given."""
    buffer: Address
    capacity: int
    """The memory that it reads into, and the size of that."""
    layout: Address
    largest_page: int


opened_at = row_at(OpenedHeader)
OPENED_BYTES = OpenedHeader.nbytes


PAGE_LOCATION_BYTES = PageLocation.nbytes
_locations_at = rows_at(PageLocation)
_spans_at = rows_at(Span)


@helper
def _has_sound_header(page: Page, plain_size: int) -> int:
    """Return whether a header has its required fields, and sizes that agree. An absent field is negative."""
    header = page.header
    if least(header.kind, least(header.repetition_size, header.definition_size)) < 0:
        return 0
    if header.repetition_size + header.definition_size > least(plain_size, header.full_size):
        return 0
    # The three kinds of header share their columns, so a second one would overwrite the first.
    if (header.v1_header >= 0) + (header.v2_header >= 0) + (header.dictionary_header >= 0) > 1:
        return 0
    if header.kind == DATA_PAGE:
        header_of_kind = header.v1_header
    elif header.kind == DATA_PAGE_V2:
        header_of_kind = header.v2_header
    elif header.kind == DICTIONARY_PAGE:
        header_of_kind = header.dictionary_header
    else:
        return 1
    return least(header_of_kind, least(header.stored_count, header.encoding)) >= 0


@helper
def _check(page: Page, span: Span, body: int, entry: int, max_size: int, overhead: int) -> int:
    """Complete a scanned header from its span, and check it. Return the page's entries, or a fault.

    `body` is the offset after the header, `entry` is the page's first entry in its chunk, and `overhead` is
    what decryption will take off its size. Only a data page counts as having entries.
    """
    header = page.header
    plan = page.plan
    plan.is_dictionary = header.kind == DICTIONARY_PAGE
    plan.count = header.stored_count
    plan.codec = span.codec
    if header.kind == DATA_PAGE_V2:
        header.repetition_encoding = header.definition_encoding = RLE
        if header.is_compressed == 0:
            plan.codec = 0
    else:
        header.repetition_size = header.definition_size = 0

    plain_size = header.stored_size - overhead
    if not plan.codec:
        # No tag covers an encrypted footer's choice of CTR, but a GCM page passed off as CTR is too long.
        if overhead == CTR_OVERHEAD and header.full_size != plain_size:
            return fault(NOT_AUTHENTIC, 0)
        header.full_size = plain_size
    if header.full_size > max_size:
        return fault(LARGE_PAGE, header.full_size)
    if body + header.stored_size > span.limit:
        return fault(PAGE_PAST_END, header.stored_size)
    if not _has_sound_header(page, plain_size):
        return fault(BAD_HEADER, 0)

    if plan.is_dictionary:
        if header.encoding == _PLAIN_DICTIONARY:
            header.encoding = PLAIN
        # No value takes less than one bit.
        return fault(TOO_MANY_VALUES, plan.count) if plan.count > 8 * header.full_size else 0
    plan.skipped = page.counts.skipped_values = span.skipped
    plan.count -= span.skipped + span.left
    if header.kind != DATA_PAGE and header.kind != DATA_PAGE_V2:
        return 0  # index pages, and kinds newer than this reader, hold no values
    if not 0 <= plan.count <= span.entry_stop - entry:
        return fault(TOO_MANY_VALUES, header.stored_count)
    return plan.count


@kernel
def read_header(
    page: Page, span: Span, origin: int, offset: int, stop: int, entry: int, layout: int, max_size: int
) -> int:
    """Scan and check the page header at `offset` in a file. Return the page's entries, or a fault.

    The file's byte at an offset is at the address `origin + offset`, for offsets up to `stop`. `entry` is the
    page's first entry in its chunk, and `max_size` is the limit on a decompressed page. An encrypted span's
    header is taken from `span.header`, which moves on to the next.
    """
    clear_row(page.header.at, _HEADER_BYTES)
    start = origin + offset
    end = origin + stop
    overhead = 0
    opened = opened_at(span.header)
    if span.cipher:
        if opened.offset != offset:
            return fault(NOT_AUTHENTIC, 0)
        start = opened[1].at
        overhead = opened.overhead
        span.header = end = start + opened.size
    header_end = scan_struct(start, end, layout, page.at, 0)
    if header_end < 0:
        return choose(span.cipher, fault(BAD_HEADER, 0), header_end)
    page.memory.stored = header_end
    if span.cipher:
        page.memory.stored = origin + opened.body
        page.header.stored_size += opened.uncounted
    return _check(page, span, page.memory.stored - origin, entry, max_size, overhead)


@helper
def _check_order(page: Page, number: int, entry: int, has_dictionary: int, entries: int) -> int:
    """Return the page's entries, or else the fault of a page that should not be where it is."""
    if entries < 0:
        return entries
    if page.plan.is_dictionary and (entry or has_dictionary):
        return fault(LATE_DICTIONARY, 0)
    if not entries and number > entry + MOST_EMPTY_PAGES:
        return fault(EMPTY_PAGES, 0)
    return entries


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

    `decoders` has the decoder for each physical type and encoding. Return how many rows are needed, which may
    be more than `pages` has, and how many spans have been given a fault.
    """
    count = faulty = 0
    for index in range(spans.size):
        span = spans[index]
        leaf = leaves[span.leaf]
        origin = ranges[span.range].address - ranges[span.range].start
        offset = span.start
        entry = span.entry
        number = span.page
        row = span.row
        first = count
        has_dictionary = needs_dictionary = status = 0
        first_header = span.header
        while entry < span.wanted_stop or (span.is_cut and offset < span.stop):
            page = pages[least(count, pages.size - 1)]
            fill_bytes(page.at, 0, PAGE_BYTES)
            status = read_header(page, span, origin, offset, span.stop, entry, layout.start, max_size)
            entries = status = _check_order(page, number, entry, has_dictionary, status)
            offset = page.memory.stored - origin + page.header.stored_size
            if status >= 0 and offset > span.stop:
                status = fault(CUT_SHORT, 0)
            if status < 0:
                break
            wanted = entries
            if span.selection and not leaf.max_repetition:
                wanted = count_bits(0, span.selection + entry, entries)
                page.plan.selection = choose(wanted < entries, span.selection + entry, 0)
            if wanted or page.plan.is_dictionary:
                known = least(page.header.encoding, ENCODINGS - 1)
                page.plan.decoder = load_u8(decoders.start, ENCODINGS * leaf.physical_type + known)
                if not page.plan.decoder or (page.plan.is_dictionary and page.plan.decoder == INDICES):
                    status = fault(BAD_ENCODING, page.header.encoding)
                    break
                page.span = index
                page.leaf = span.leaf
                page.row_group_id = span.row_group_id
                page.number = number
                page.plan.row = row
                page.plan.row_stop = choose(entry + entries == span.entry_stop, span.row_stop, -1)
                row = choose(entries, -1, row)
                count += 1
                has_dictionary |= page.plan.is_dictionary
                needs_dictionary |= page.plan.decoder == INDICES
            entry += entries
            number += 1
        span.header = first_header
        if status < 0:
            span.status = status
            faulty += 1
            span.page = choose(status == fault(CUT_SHORT, 0), span.page, number)
        elif has_dictionary and not (needs_dictionary or span.is_cut) and count <= pages.size:
            count -= 1  # no wanted page needs the dictionary, so the later rows move up over its row
            copy_bytes(pages[first].at, pages[first][1].at, PAGE_BYTES * (count - first))
    return count, faulty


@blocking_kernel
def walk(
    walker: Walker, cursor: Rows[Span], held: Input, held_start: int, page_locations: Rows[PageLocation]
) -> tuple[int, int, int, int, int]:
    """List the pages of the one span in `cursor`, and move the span's start past them.

    `held` has the file's bytes from the offset `held_start` on, and the walker reads others if it can. The
    walk stops after the last wanted entry, at a fault, when `page_locations` is full, or when a header is not
    at hand. The results are, in order:

    - the number of pages listed
    - the entries of the last header that was read, or its fault
    - the stored size of the last page that was passed, or `TINY_PAGE` if none was
    - the number of reads, and the bytes that they brought in
    """
    span = cursor[0]
    page = page_at(spare_page())
    origin = held.start - held_start
    stop = held_start + held.end - held.start
    count = status = has_dictionary = reads = bytes_read = 0
    last_size = TINY_PAGE
    latest_read = -1
    descriptor = walker.descriptor
    buffer = walker.buffer
    capacity = walker.capacity
    header_size = 0
    while span.entry < span.wanted_stop and count < page_locations.size:
        offset = span.start
        entry = span.entry
        status = read_header(
            page, span, origin, offset, least(stop, span.limit), entry, walker.layout, walker.largest_page
        )
        known = stop - offset if latest_read == offset else 0
        if status == fault(CUT_SHORT, 0) and descriptor >= 0 and known < capacity and stop < span.limit:
            # Tiny pages are read along with their headers. Statistics can make a header long.
            size = capacity if last_size < TINY_PAGE or known else least(header_size + HEADER_GUESS, capacity)
            size = read_at(walker.pread, descriptor, buffer, least(size, span.limit - offset), offset)
            if size <= known:
                break
            origin = buffer - offset
            stop = offset + size
            latest_read = offset
            reads += 1
            bytes_read += size
            continue
        status = _check_order(page, span.page, entry, has_dictionary, status)
        if status < 0:
            break
        page_location = page_locations[count]
        last_size = page.header.stored_size
        header_size = page.memory.stored - origin - offset
        page_location.start = offset
        page_location.stop = page.memory.stored - origin + last_size
        page_location.page = span.page
        page_location.entry = entry
        page_location.entry_stop = entry + status
        page_location.row = span.row
        page_location.row_stop = choose(entry + status == span.entry_stop, span.row_stop, -1)
        page_location.full_size = page.header.full_size
        page_location.is_dictionary = page.plan.is_dictionary
        page_location.is_divisible = status > 0
        page_location.skipped, page_location.left = span.skipped, span.left
        encoding = page.header.encoding
        page_location.has_indices = (encoding == _PLAIN_DICTIONARY) | (encoding == _RLE_DICTIONARY)
        span.start = page_location.stop
        span.page += 1
        span.entry = entry + status
        span.row = choose(status, -1, span.row)
        has_dictionary |= page.plan.is_dictionary
        if status or page.plan.is_dictionary:
            count += 1
    return count, status, last_size, reads, bytes_read


@blocking_kernel
def walk_each(
    walker: Walker, cursors: Rows[Span], memory: Input, page_locations: Rows[PageLocation], counts: Output
) -> tuple[int, int]:
    """Walk each of some spans of one file as far as possible, and list all their pages in one table.

    `memory` has the whole file, or is None. `counts` gets the number of each span's pages, as int64. Return
    the number of reads, and the bytes that they brought in.
    """
    first_location = page_locations[0].at
    done = all_reads = all_bytes = 0
    for row in range(cursors.size):
        free = _locations_at(first_location + done * PAGE_LOCATION_BYTES, page_locations.size - done)
        start = 0 if memory.start else cursors[row].start
        cursor = _spans_at(cursors[row].at, 1)
        count, _, _, reads, size = walk(walker, cursor, memory, start, free)
        store_i64(counts.start, row, count)
        done += count
        all_reads += reads
        all_bytes += size
    return all_reads, all_bytes

"""Reads the values of large PLAIN pages that are not compressed from the file straight to where they belong.

Their place is known only once their levels are decoded. So at first such a range is read with a hole for
each page's values, and the holes are read later, to the leaf's slots or to its heap. That saves a copy.
"""

from __future__ import annotations

from parquet_vec.kernels.headers import DATA_PAGE, DATA_PAGE_V2, PLAIN, RLE, read_header, spare_page
from parquet_vec.kernels.pages import LEAST_CHECKSUM
from parquet_vec.kernels.runtime.jit import Input, brief_kernel, helper, kernel
from parquet_vec.kernels.runtime.memory import choose, greatest, least, load_u32, read_at
from parquet_vec.kernels.runtime.rows import Rows
from parquet_vec.kernels.tables import FIXED, Leaf, Page, Range, Span, page_at

_FRONT = 512  # nearly always a header and the levels of a page without nulls


@helper
def _hole_start(page: Page, leaf: Leaf, smallest: int, loaded: int) -> int:
    """Where a page's hole starts; its end if it has none. An address past `loaded` may be only a bound."""
    start, end = page.stored + page.repetition_size + page.definition_size, page.stored + page.stored_size
    is_plain = (
        (page.encoding == PLAIN) & (page.count > 0) & (page.codec == 0) & (page.checksum < LEAST_CHECKSUM)
    )
    if not is_plain or page.stored_size < smallest or page.kind != DATA_PAGE:
        return choose(is_plain & (page.stored_size >= smallest) & (page.kind == DATA_PAGE_V2), start, end)
    repeats, has_nulls = leaf.max_repetition > 0, leaf.max_definition > 0
    if repeats & (page.repetition_encoding != RLE) | has_nulls & (page.definition_encoding != RLE):
        return end
    for _ in range(repeats + has_nulls):
        if start + 4 > loaded:
            return least(start + 4, end)
        start = least(start + 4 + load_u32(start), end)
    return start


@helper
def _read(pread: int, own: Range, address: int, size: int, target: int) -> int:
    """Read the bytes whose place in a range is at `address`. Return whether they all came."""
    own.reads, own.bytes_read = own.reads + 1, own.bytes_read + size
    return 1 if read_at(pread, own.descriptor, target, size, address - own.address + own.start) == size else 0


@kernel
def read_around_holes(
    spans: Rows[Span],
    ranges: Rows[Range],
    number: int,
    leaves: Rows[Leaf],
    layout: Input,
    max_size: int,
    smallest: int,
    pread: int,
) -> int:
    """Read a range, less its holes. Return 0 if a header or a read fails: then read it in the usual way."""
    own, page = ranges[number], page_at(spare_page())
    origin, own.reads, own.bytes_read = own.address - own.start, 0, 0
    for span in spans:
        start = loaded = origin + span.start
        end, entry, needed = origin + span.stop, span.entry, 0
        while span.range == number and start < end:
            needed, loaded = least(greatest(needed, start + _FRONT), end), greatest(loaded, start)
            if loaded < needed and not _read(pread, own, loaded, needed - loaded, loaded):
                return 0
            loaded = greatest(loaded, needed)
            if loaded == end:  # so it has no more holes
                span.holes_stop = start
                break
            entries = read_header(
                page, span, origin, start - origin, loaded - origin, entry, layout.start, max_size
            )
            stop = page.stored + page.stored_size
            if entries < 0 or stop > end:
                return 0
            hole = _hole_start(page, leaves[span.leaf], smallest, loaded)
            if hole <= loaded:
                start, entry, span.holes_stop = stop, entry + entries, stop
            elif hole < stop:
                needed = hole + _FRONT
            else:  # plain values may follow a dictionary's keys, but are unlikely to follow other plain ones
                needed = choose((entries > 0) & (page.encoding == PLAIN), end, stop + (smallest >> 2))
    return 1


@brief_kernel
def find_holes(
    pages: Rows[Page], spans: Rows[Span], ranges: Rows[Range], leaves: Rows[Leaf], smallest: int
) -> None:
    """Set how many bytes each page lacks."""
    for page in pages:
        span, end = spans[page.span], page.stored + page.stored_size
        if ranges[span.range].descriptor >= 0 and end <= span.holes_stop:
            page.unread = end - _hole_start(page, leaves[page.leaf], smallest, end)


@kernel
def read_holes(
    pages: Rows[Page], spans: Rows[Span], ranges: Rows[Range], number: int, pread: int
) -> tuple[int, ...]:
    """Read the holes of a range's pages, which have their slots, until a read fails.

    Return whether one did; and the offset, address and size of the last hole, or else of the whole range.
    """
    own = ranges[number]
    offset, target, size = own.start, own.address, own.stop - own.start
    for page in pages:
        if page.unread and spans[page.span].range == number:
            size, page.unread = page.unread, 0
            if page.decoder == FIXED and page.decoded and size == page.present * page.width:
                page.values, page.values_end = page.decoded, page.decoded + size
            address, target = page.stored + page.stored_size - size, page.values_end - size
            offset = address - own.address + own.start
            if not _read(pread, own, address, size, target):
                return 1, offset, target, size
    return 0, offset, target, size

"""Finds where a chunk's pages are, and which rows each one holds.

The answer is always a table of `PageLocation`s, and the pages' headers are believed over any offset index.

- `walk_pages` goes from each header to the next, and does not read the pages between them.
- `wanted_pages_by_index` goes straight to the pages that hold wanted rows, and checks only those.
- `PageMaps` finds all the pages of a chunk once, for a read that comes back to it many times.

No V1 header tells the rows of a repeated leaf's page. `walk_pages` leaves those unknown, and the other two
count repetition levels, or take the rows from an index that agrees with them.
"""

from __future__ import annotations

import sys
import threading
from array import array
from bisect import bisect_left
from collections.abc import Callable
from functools import partial
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from parquet_vec.decode.leaf_buffers import LeafBuffers
from parquet_vec.decode.pages.codecs import READABLE_CODECS
from parquet_vec.decode.pages.stored_pages import StoredChunk, StoredPage
from parquet_vec.decode.row_groups import File, RowGroups, read_file
from parquet_vec.decode.tables import columns_of, copy_table, join_tables, take_rows
from parquet_vec.decode.workspace import Settings, Workspace
from parquet_vec.errors import CorruptFileError, ParquetError
from parquet_vec.format import scanning
from parquet_vec.format.enums import DATA_PAGE_V2, DICTIONARY_ENCODINGS, EncodingId
from parquet_vec.format.footer import Read
from parquet_vec.format.indexes.offset_index import OffsetIndex, read_offset_index
from parquet_vec.format.schema.types import ColumnDescriptor
from parquet_vec.kernels.compute.bitmap import count_range
from parquet_vec.kernels.files import read_at_each
from parquet_vec.kernels.pages import headers
from parquet_vec.kernels.pages.headers import HEADER_GUESS, TINY_PAGE, PageLocation, Walker
from parquet_vec.kernels.rows.ordinals import count_wanted_before
from parquet_vec.kernels.runtime import faults
from parquet_vec.kernels.spans.listing import list_spans
from parquet_vec.kernels.tables import Chunk, RowGroup, Span
from parquet_vec.kernels.text.views import address_of
from parquet_vec.storage.source import Reader
from parquet_vec.system.platform import PREAD

_READ_AHEAD = 32 << 10
_PAGES_AT_ONCE = 128
_MOST_PAGES_TOGETHER = 1 << 14
_MOST_BYTES_OF_MAPS = 32 << 20
_PEEK = 512
_SMALL_REMOTE_PAGE = 64 << 10  # another request costs more than such a page
_REMOTE_PEEK = 1 << 20
_RUN_HEADER_BYTES = 5
_UNKNOWN_ROWS = (-1, -1)


class WantedPages(NamedTuple):
    """The pages of a chunk that a read needs."""

    ranges: list[tuple[int, int]]
    """The start and stop of their bytes, which a remote read fetches before it asks for the page
    locations."""
    page_locations: Callable[[], np.ndarray | None]
    """Returns the pages, or None if they contradict the index that led to them."""


class _Rows(NamedTuple):
    """How many rows start in a page, and whether its first entry starts one."""

    number: int
    starts_row: bool


def largest_page(workspace: Workspace) -> int:
    """Return the limit on a page's size, as a kernel takes it."""
    return min(workspace.settings.limits.page_bytes, sys.maxsize)


def _walker(reader: Reader, workspace: Workspace) -> np.ndarray:
    """Return the `Walker` of an open file. It lasts until the workspace turns to another."""
    walker = Walker.zeros(1)[0]
    walker[Walker.pread] = PREAD
    walker[Walker.descriptor] = reader.descriptor if PREAD else -1
    if walker[Walker.descriptor] >= 0:
        walker[Walker.buffer] = address_of(workspace.scratch("headers", _READ_AHEAD))
        walker[Walker.capacity] = _READ_AHEAD
    walker[Walker.layout] = address_of(scanning.PAGE_HEADER)
    walker[Walker.largest_page] = largest_page(workspace)
    return walker


def walk_together(spans: np.ndarray, file: File, workspace: Workspace) -> list[np.ndarray | None]:
    """Find the pages of some spans of one file, in one call that lets go of the GIL.

    A span gets None if that call cannot find all its pages, so that it needs `walk_pages`.
    """
    reader = workspace.open(file.pages)
    walker = _walker(reader, workspace)
    if walker[Walker.descriptor] < 0 and reader.memory is None:
        return [None] * len(spans)
    rests = copy_table(spans)
    likely_pages = sum(
        (stop - start) // TINY_PAGE + 2 for start, stop in columns_of(spans, Span.start, Span.stop)
    )
    page_locations = PageLocation.empty(min(likely_pages, _MOST_PAGES_TOGETHER))
    counts = np.empty(len(spans), np.int64)
    reads, bytes_read = headers.walk_each(walker, rests, reader.memory, page_locations, counts)
    workspace.stats.read_calls += reads
    workspace.stats.bytes_read += bytes_read
    bounds = pairwise(accumulate(counts.tolist(), initial=0))
    ends = columns_of(rests, Span.entry, Span.wanted_stop)
    return [
        page_locations[first:stop] if entry >= wanted_stop else None
        for (first, stop), (entry, wanted_stop) in zip(bounds, ends, strict=True)
    ]


def walk_pages(
    span: np.ndarray, file: File, leaves: LeafBuffers, workspace: Workspace
) -> tuple[np.ndarray, np.ndarray]:
    """Find the pages of a table of one span, up to its last wanted entry.

    Return their page locations, and a span for the rest of the chunk, which has any fault that ended the
    walk.
    """
    reader = workspace.open(file.pages)
    stats = workspace.stats
    rest = span.copy()
    likely_stop = span.item(Span.stop)
    limit = span.item(Span.limit)
    held, held_start = (b"", span.item(Span.start)) if reader.memory is None else (reader.memory, 0)
    walker = _walker(reader, workspace)
    found: list[np.ndarray] = []
    if span.item(Span.cipher):
        cipher = file.footer.cipher(span.item(Span.row_group), leaves.columns[span.item(Span.leaf)].index)
        read = partial(reader.read, stats=stats)
        opened = cipher.open_headers(read, span.item(Span.start), likely_stop, span.item(Span.page))
        rest[0, Span.header] = address_of(opened)
    while rest.item(Span.entry) < rest.item(Span.wanted_stop):
        workspace.settings.stop_if_asked()
        page_locations = PageLocation.empty(_PAGES_AT_ONCE << min(len(found), 6))
        count, status, page_size, reads, bytes_read = headers.walk(
            walker, rest, held, held_start, page_locations
        )
        stats.read_calls += reads
        stats.bytes_read += bytes_read
        if count:
            found.append(copy_table(page_locations[:count]))
        if status >= 0:
            continue
        position = rest.item(Span.start)
        if faults.explain(status)[0] != faults.CUT_SHORT or limit <= max(position, held_start + len(held)):
            rest[0, Span.status] = status
            break
        # Statistics can make a header as long as the longest value.
        known = len(held) if position == held_start else 0
        size = 16 * known or (_READ_AHEAD if page_size < TINY_PAGE else HEADER_GUESS)
        size = min(size, (likely_stop if position + known < likely_stop else limit) - position)
        held, held_start = reader.read(position, size, stats), position
    if len(found) == 1:
        return found[0], rest
    return join_tables([PageLocation.empty(0), *found]), rest


def wanted_pages_by_index(chunk: StoredChunk, read: Read, selection: int) -> WantedPages | None:
    """Choose the pages that hold selected rows. Return None without a sound index, or if it saves little."""
    index = read_offset_index(chunk.footer, chunk.row_group, chunk.description, read)
    if index is None:
        return None
    offsets, sizes, first_rows = index
    wanted = {
        number
        for number, (start, stop) in enumerate(pairwise(first_rows))
        if count_range(None, selection + start, stop - start)
    }
    checked = set(wanted)
    if chunk.column.max_repetition_level:  # only the next page can tell that a row ends with this one
        checked |= {number + 1 for number in wanted if number + 1 < len(offsets)}
    if 2 * len(checked) > len(offsets) + 2:
        return None
    numbers = sorted(checked)
    ranges = [(chunk.start, offsets[0])]
    ranges += [(offsets[number], offsets[number] + sizes[number]) for number in numbers]
    return WantedPages(ranges, partial(_verified_page_locations, chunk, index, numbers, wanted))


def _verified_page_locations(
    chunk: StoredChunk, index: OffsetIndex, checked: list[int], wanted: set[int]
) -> np.ndarray | None:
    """Return the dictionary page and the wanted pages, if each checked page is as the index says."""
    offsets, sizes, first_rows = index
    repeats = chunk.column.max_repetition_level > 0
    has_dictionary = offsets[0] > chunk.start
    page_locations = []
    entry = 0
    try:
        if has_dictionary:
            page = chunk.page_at(chunk.start, 0, offsets[0])
            if not page.is_dictionary or page.stop != offsets[0]:
                return None
            page_locations.append(_page_location_of(page, 0, (0, -1)))
        for number in checked:
            stop = offsets[number] + sizes[number]
            row, row_stop = first_rows[number : number + 2]
            page = chunk.page_at(offsets[number], number + has_dictionary, stop)
            if not page.is_data or page.stop != stop:
                return None
            rows = _rows_by_levels(chunk, page) if repeats else _Rows(page.details.num_values, True)
            if rows != _Rows(row_stop - row, True):
                return None
            if number not in wanted:
                continue
            if repeats:  # its entries are only counted, since no index tells where they lie in the chunk
                page_locations.append(_page_location_of(page, entry, (row, row_stop)))
                entry += page.details.num_values
            else:
                page_locations.append(_page_location_of(page, row, _UNKNOWN_ROWS))
    except CorruptFileError:
        return None  # if the page is what is damaged, the walk will say so
    return np.array(page_locations, np.int64).reshape(-1, len(PageLocation.names))


class PageMap(NamedTuple):
    """All the pages of a chunk, and the row at which each starts. `first_rows` ends with the row count."""

    page_locations: np.ndarray
    first_rows: np.ndarray

    def select(self, selection: int) -> WantedPages:
        """Choose the pages that hold selected rows, and the dictionary page if they need it."""
        before = np.empty_like(self.first_rows)
        count_wanted_before(selection, self.first_rows, before)
        pages = [page for page, (start, stop) in enumerate(pairwise(before.tolist())) if start < stop]
        has_indices = self.page_locations[:, PageLocation.has_indices].data
        if self.page_locations[0, PageLocation.is_dictionary] and any(map(has_indices.__getitem__, pages)):
            pages.insert(0, 0)
        needed = take_rows(self.page_locations, pages)
        ranges = [(start, stop) for start, stop in columns_of(needed, PageLocation.start, PageLocation.stop)]
        return WantedPages(ranges, lambda: needed)


class PageMaps:
    """The maps of one plan's chunks, each made at first use. Threads share it, and the oldest are dropped.

    A loader's order follows from these maps, so a change to them needs a new version of its saved state.
    """

    def __init__(self) -> None:
        self._maps: dict[tuple[int, int], PageMap] = {}
        self._bytes = 0
        self._lock = threading.Lock()

    def of(self, row_group: RowGroups, column: ColumnDescriptor, workspace: Workspace) -> PageMap | None:
        """Return the map of a leaf of one row group, or None for damage, which decoding explains."""
        key = row_group.table.item(RowGroup.first_row), column.index
        if found := self._maps.get(key):
            return found
        try:
            page_locations = _all_page_locations(row_group, column, workspace)
        except ParquetError:
            return None
        if page_locations is None:
            return None
        rows = page_locations[:, PageLocation.row if column.max_repetition_level else PageLocation.entry]
        found = PageMap(page_locations, np.append(rows, row_group.table.item(RowGroup.rows)))
        with self._lock:
            if self._maps.setdefault(key, found) is found:
                self._bytes += page_locations.nbytes
            while self._bytes > _MOST_BYTES_OF_MAPS and len(self._maps) > 1:
                self._bytes -= self._maps.pop(next(iter(self._maps))).page_locations.nbytes
        return found

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return PageMaps, ()


def _all_page_locations(
    row_groups: RowGroups, column: ColumnDescriptor, workspace: Workspace
) -> np.ndarray | None:
    """Find every page of a leaf of one row group. Return None, or raise, if they are damaged."""
    file = row_groups.files[row_groups.table.item(RowGroup.file)]
    leaves = LeafBuffers([column], {})
    span = Span.empty(1)
    list_spans(row_groups.table, leaves.table, READABLE_CODECS, None, 0, 0, 0, span)
    span[0, Span.wanted_stop] = span[0, Span.entry_stop]
    # The kernel is quicker, but cannot count a list's rows, and takes a request for each remote page.
    if not (column.max_repetition_level or file.pages.is_remote):
        if span.item(Span.status):
            return None
        page_locations, rest = walk_pages(span, file, leaves, workspace)
        return None if rest.item(Span.status) else page_locations

    footer = file.footer
    row_group = row_groups.table.item(RowGroup.number)
    reader = _HeaderReader(file, workspace)
    chunk = StoredChunk(footer, row_group, column, reader.read)
    index = None
    if workspace.settings.use_indexes:
        index = read_offset_index(footer, row_group, chunk.description, partial(read_file, file, workspace))
    size = footer.tables.chunks.item(footer.first_chunk(row_group) + column.index, Chunk.stored_size)
    reader.expect(chunk.start + size, [chunk.start, *index.offsets] if index else [])
    if not (file.pages.is_remote or span.item(Span.status) or span.item(Span.cipher)):
        reader.read_ahead(span)
    if column.max_repetition_level:
        return _list_page_locations(chunk, index, reader.read, workspace.settings)
    found = []
    entry = 0
    for page in chunk.pages():
        workspace.settings.stop_if_asked()
        if page.is_dictionary or (page.is_data and page.details.num_values):
            found.append(_page_location_of(page, entry, _UNKNOWN_ROWS))
            entry = found[-1][PageLocation.entry_stop]
    return np.array(found, np.int64)


class _HeaderReader:
    """Reads a little more than it is asked for, since the bytes after a header are asked for next."""

    def __init__(self, file: File, workspace: Workspace) -> None:
        self._file = file
        self._workspace = workspace
        self._prefetched: object = None
        self._peeks: dict[int, bytes] = {}
        """The first bytes of the pages that `read_ahead` has found, by their starts."""
        self._chunk_stop = 0
        self._bytes = b""
        self._bytes_start = 0
        self._latest_start = -_SMALL_REMOTE_PAGE

    def expect(self, chunk_stop: int, page_starts: list[int]) -> None:
        """Note where the chunk is said to end, and fetch at once the headers whose places are known."""
        limit = self._file.footer.start
        self._chunk_stop = min(chunk_stop, limit)
        if page_starts:
            peeks = [(start, min(start + _PEEK, limit)) for start in page_starts]
            self._prefetched = self._workspace.open(self._file.pages).prefetch(peeks, self._workspace.stats)

    def read_ahead(self, span: np.ndarray) -> None:
        """Read the headers of a local span's pages in two calls, each of which waits once for the GIL."""
        descriptor = self._workspace.open(self._file.pages).descriptor
        if descriptor < 0 or not PREAD:
            return
        (page_locations,) = walk_together(span, self._file, self._workspace)
        starts = [] if page_locations is None else page_locations[:, PageLocation.start].tolist()
        peeks = memoryview(bytearray(len(starts) * _PEEK))
        count = read_at_each(PREAD, descriptor, array("q", starts), _PEEK, peeks)
        self._workspace.stats.read_calls += count
        self._workspace.stats.bytes_read += count * _PEEK
        for number, start in enumerate(starts[:count]):
            self._peeks[start] = peeks[number * _PEEK : (number + 1) * _PEEK].tobytes()

    def read(self, start: int, size: int) -> bytes:
        """Return some bytes of the file."""
        if start in self._peeks:
            self._bytes = self._peeks.pop(start)
            self._bytes_start = start
        is_near = start - self._latest_start < _SMALL_REMOTE_PAGE
        self._latest_start = start
        if not self._bytes_start <= start <= start + size <= self._bytes_start + len(self._bytes):
            reads_on = is_near and self._file.pages.is_remote and not self._prefetched
            more = min(_REMOTE_PEEK if reads_on else _PEEK, self._chunk_stop - start)
            self._bytes = read_file(self._file, self._workspace, start, max(size, more))
            self._bytes_start = start
        offset = start - self._bytes_start
        return self._bytes[offset : offset + size]


def _list_page_locations(
    chunk: StoredChunk, index: OffsetIndex | None, read: Read, settings: Settings
) -> np.ndarray | None:
    """Find the pages of a repeated leaf, and their rows.

    Counting levels takes decompressing, so V2 headers or the index are believed if their rows add up.
    """
    chunk_rows = chunk.footer.group_rows(chunk.row_group)
    dictionaries = []
    pages = []
    counts: list[_Rows | None] = []
    for page in chunk.pages():
        settings.stop_if_asked()
        if page.is_dictionary:
            dictionaries.append(page)
        elif page.is_data and page.details.num_values:
            pages.append(page)
            if page.details.num_values == chunk.entries:
                counts.append(_Rows(chunk_rows, True))
            elif rows := _rows_by_v2_header(chunk, page, read):
                counts.append(rows)
            else:
                counts.append(_rows_by_index(index, page) if index else _rows_by_levels(chunk, page))
    is_believed = all(rows and rows.starts_row for rows in counts)
    if is_believed and index and len(pages) > 1 and pages[1].header.type != DATA_PAGE_V2:
        # A writer that lets rows run on does so nearly everywhere, so one page shows if its index heeds that.
        is_believed = _rows_by_levels(chunk, pages[1]) == counts[1]
    if not is_believed or _total(counts) != chunk_rows:
        counts = [_rows_by_levels(chunk, page) for page in pages]
    is_in_order = len(dictionaries) <= 1 and all(page.start < pages[0].start for page in dictionaries)
    if not (is_in_order and all(counts) and _total(counts) == chunk_rows):
        return None
    return _page_locations_of_whole_rows(dictionaries, pages, list(filter(None, counts)))


def _total(counts: list[_Rows | None]) -> int:
    return sum(rows.number for rows in counts if rows)


def _page_locations_of_whole_rows(
    dictionaries: list[StoredPage], pages: list[StoredPage], counts: list[_Rows]
) -> np.ndarray | None:
    """A page that starts inside a row is joined to the one before. Return None if the first one does."""
    page_locations = [_page_location_of(page, 0, (0, -1)) for page in dictionaries]
    entry = row = 0
    for page, rows in zip(pages, counts, strict=True):
        location = _page_location_of(page, entry, (row, row + rows.number))
        if rows.starts_row:
            page_locations.append(location)
        elif entry == 0:
            return None
        else:
            joined = page_locations[-1]
            for end in (PageLocation.stop, PageLocation.entry_stop, PageLocation.row_stop):
                joined[end] = location[end]
            joined[PageLocation.full_size] += location[PageLocation.full_size]
            joined[PageLocation.has_indices] |= location[PageLocation.has_indices]
            joined[PageLocation.is_divisible] = False
        entry += page.details.num_values
        row += rows.number
    return np.array(page_locations, np.int64)


def _rows_by_levels(chunk: StoredChunk, page: StoredPage) -> _Rows | None:
    """Count by a data page's repetition levels. Return None if it has none, or its header is unsound."""
    from parquet_vec.decode.encodings.registry import levels_reader

    count = page.details.num_values
    size = page.level_sizes[0]
    if not 0 < count <= chunk.entries or (size is not None and size < 0):
        return None
    encoding = page.details.repetition_level_encoding if size is None else EncodingId.RLE
    reader = levels_reader(encoding, chunk.column.max_repetition_level)
    reader.init_from_page(count, chunk.contents(page, verifies_checksum=False), 0, size)
    vector = reader.allocate_vector(count)
    reader.read_vector(vector)
    levels = np.asarray(vector)
    return _Rows(count - int(np.count_nonzero(levels)), not levels[0])


def _rows_by_v2_header(chunk: StoredChunk, page: StoredPage, read: Read) -> _Rows | None:
    """A V2 page's levels are not compressed, and the first of them follows the header of its run."""
    size = min(page.level_sizes[0] or 0, _RUN_HEADER_BYTES + 1, page.stop - page.body)
    if size <= 0 or chunk.description.crypto_metadata:
        return None
    if not 0 < page.details.num_rows <= page.details.num_values:
        return None
    levels = read(page.body, size)
    first = next((position + 1 for position, byte in enumerate(levels) if byte < 0x80), size)
    mask = (1 << chunk.column.max_repetition_level.bit_length()) - 1
    return _Rows(page.details.num_rows, not levels[first] & mask) if first < size else None


def _rows_by_index(index: OffsetIndex, page: StoredPage) -> _Rows | None:
    number = bisect_left(index.offsets, page.start)
    if index.offsets[number : number + 1] != [page.start]:
        return None
    return _Rows(index.first_rows[number + 1] - index.first_rows[number], True)


def _page_location_of(page: StoredPage, entry: int, rows: tuple[int, int]) -> list[int]:
    """Return the `PageLocation` of a page, given its first entry and the range of its rows."""
    is_data = page.is_data
    page_location = [0] * len(PageLocation.names)
    page_location[PageLocation.start], page_location[PageLocation.stop] = page.start, page.stop
    page_location[PageLocation.page] = page.number
    page_location[PageLocation.entry] = entry
    page_location[PageLocation.entry_stop] = entry + page.details.num_values if is_data else entry
    page_location[PageLocation.row], page_location[PageLocation.row_stop] = rows
    page_location[PageLocation.full_size] = max(page.header.uncompressed_page_size, 0)
    page_location[PageLocation.is_divisible] = is_data
    page_location[PageLocation.is_dictionary] = not is_data
    page_location[PageLocation.has_indices] = is_data and page.details.encoding in DICTIONARY_ENCODINGS
    return page_location

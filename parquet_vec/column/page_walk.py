"""Walks a chunk's page headers, and hands out its data pages in runs."""

from __future__ import annotations

import sys
from collections.abc import Generator, Iterator

from parquet_vec.column.chunk import Chunk, Run, Span
from parquet_vec.column.header_trail import HEADER_GUESS, HeaderTrail
from parquet_vec.encodings.pages import fault_error
from parquet_vec.encodings.workspace import Workspace
from parquet_vec.errors import CorruptFileError, LimitExceededError, ParquetError
from parquet_vec.format.enums import DICTIONARY_PAGE, EncodingId
from parquet_vec.format.page_header import HEADER_ROW, PageHeaderDecoder
from parquet_vec.format.structs import PageHeader
from parquet_vec.kernels.runs import (
    ENCODING,
    HEADER_BYTES,
    PAGE_TYPE,
    RUN_BYTES,
    STORED_SIZE,
    next_run,
)
from parquet_vec.kernels.runtime import faults
from parquet_vec.storage.window import Window

READ_AHEAD = 256 << 10
"""So little of a chunk is read at once, whatever its pages are."""
SPARSE_READ_AHEAD = 32 << 10
"""The same, for a read that may want few of them."""
_TINY_PAGE, _SMALL_PAGE, _LARGE_PAGE = 2 << 10, 64 << 10, 128 << 10
_MOST_EMPTY_PAGES = 1024  # they cost time and yield nothing, and any number of chunks could share them
_READ_IN_PLACE = {int(EncodingId.PLAIN), int(EncodingId.DELTA_LENGTH_BYTE_ARRAY)}
_new_run = tuple.__new__


class PageWalker:
    """Reads headers through a window, which then often holds their pages too."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.window = Window(workspace.scratch, workspace.stats)
        self.run_entries = RUN_BYTES
        """A run ends once it has this many entries. The caller may change it between runs."""
        self.headers = PageHeaderDecoder()

    def read_header(self, position: int, stop: int, limit: int) -> tuple[PageHeader, int]:
        """Return a header and the position after it. It is likely to end by `stop`, and must by `limit`."""
        size = 0
        while position + size < limit:
            # Statistics can make a header as long as the longest value.
            size = min(16 * size or HEADER_GUESS, (stop if position + size < stop else limit) - position)
            if found := self.headers.decode(self.window.peek(position, size)):
                return found[0], position + found[1]
        raise CorruptFileError("the pages end before all the chunk's values are found")

    def walk(self, chunk: Chunk, span: Span | None = None, is_for_others: bool = False) -> Iterator[Run]:
        """The runs of a chunk or of a span of it, less the flat pages that hold no wanted row.

        The walk ends on the chunk's value count, not on its size.
        """
        self.window.open(chunk.part.source)
        position, span_stop, page, entry = span or (chunk.start, sys.maxsize, 0, 0)
        stop, selection = min(span_stop, chunk.stop), chunk.flat_selection
        last_wanted = selection.stop if selection else chunk.entries
        is_sparse = is_for_others or (span is None and chunk.selection is not None and chunk.is_sparse)
        row: int | None = entry
        rows = bytearray()
        while entry < last_wanted and position < span_stop and not chunk.is_finished:
            try:
                rows, position = self._read_rows(chunk, position, stop, rows, is_sparse, last_wanted - entry)
            except ParquetError as error:
                raise chunk.locate(error, page) from None
            entry, row = yield from self.runs_in(rows, chunk, page, entry, row, ends_chunk=span is None)
            page += len(rows) // HEADER_BYTES
            if page > entry + _MOST_EMPTY_PAGES and span is None:
                raise chunk.locate(LimitExceededError(f"over {_MOST_EMPTY_PAGES} pages hold no values"), page)

    def _read_rows(
        self, chunk: Chunk, position: int, stop: int, earlier: bytearray, is_sparse: bool, entries: int
    ) -> tuple[bytearray, int]:
        """The rows of the next pages. The `earlier` rows, or else the first header, tell how to read them."""
        window, stats, trail = self.window, self.workspace.stats, HeaderTrail(self.headers, position, entries)
        reader, rows, start, ahead = window.open(chunk.part.source), trail.rows, position, stop - position
        if ahead > (SPARSE_READ_AHEAD if is_sparse else READ_AHEAD):
            if not earlier:
                trail.follow_by_reads(reader, stats, position + 1, stop)
                start = position if trail.position - position < _LARGE_PAGE else trail.position
            ahead = _bytes_to_read_ahead(rows or earlier, chunk, is_sparse)
        if start < (horizon := min(start + ahead, stop)):
            window.load(start, horizon, spare=_LARGE_PAGE if horizon < stop else 0)
            trail.follow_in_memory(window.view[: window.stop - window.start], window.start, horizon)
        else:
            trail.follow_by_reads(reader, stats, min(position + RUN_BYTES, stop), stop)
        if rows:
            return rows, trail.position
        # The header is long, damaged, or past the size that the footer gives the chunk.
        length = self.read_header(position, stop, chunk.limit)[1] - position
        return rows, position + self.headers.append_row(rows, window.peek(position, length), position)[0]

    def runs_in(
        self, rows: bytearray, chunk: Chunk, page: int, entry: int, row: int | None, ends_chunk: bool
    ) -> Generator[Run, None, tuple[int, int | None]]:
        """Check rows and yield their runs, given the page, entry and row that they start at.

        Return the entry after them, and the row if it is still known.
        """
        selected, total = chunk.flat_selection and chunk.flat_selection.bits, chunk.entries
        max_size = min(self.workspace.settings.limits.page_bytes, sys.maxsize)
        bounds = total, chunk.codec != 0, chunk.limit, max_size, selected
        index, count, is_flat = 0, len(rows) // HEADER_BYTES, not chunk.column.max_repetition_level
        while index < count and not chunk.is_finished:
            found = next_run(rows, index, entry, *bounds, self.run_entries)
            first, index, status, entry, entries = found[:5]
            headers = rows[first * HEADER_BYTES : index * HEADER_BYTES]
            if status < 0 or (status and (entry or chunk.dictionary)):
                raise chunk.locate(self._header_error(status), page + first)
            if status:  # it is read only if a wanted page needs it
                chunk.dictionary = _new_run(Run, (None, headers, page + first, None, False, *found[3:]))
            elif entries:
                place = page + first, entry if is_flat else row, ends_chunk and entry + entries == total
                yield _new_run(Run, (chunk, headers, *place, *found[3:]))
                entry, row = entry + entries, None
        return entry, row

    def _header_error(self, status: int) -> ParquetError:
        if status > 0:
            return CorruptFileError("a dictionary page is not the first page of its chunk")
        kind, detail = faults.explain(status)
        if kind == faults.LARGE_PAGE:
            return self.workspace.settings.limits.exceeded("page_bytes", detail, "the page's size")
        return fault_error(status)


def _bytes_to_read_ahead(rows: bytearray, chunk: Chunk, is_sparse: bool) -> int:
    """Pages that will pass through the window anyway may as well bring the next headers with them.

    So may small ones: a second copy of them costs less than a read for each header, which passes the GIL on.
    """
    if not rows:
        return 0
    last = HEADER_ROW.unpack_from(rows, len(rows) - HEADER_BYTES)
    size, is_dictionary = last[STORED_SIZE], last[PAGE_TYPE] == DICTIONARY_PAGE
    if is_sparse:
        return SPARSE_READ_AHEAD if size < _TINY_PAGE and not is_dictionary else 0
    passes_through = size < _LARGE_PAGE and (chunk.codec or last[ENCODING] not in _READ_IN_PLACE)
    return RUN_BYTES if is_dictionary or size < _SMALL_PAGE or passes_through else 0

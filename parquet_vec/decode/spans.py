"""Lists the spans that a read decodes. A span is a whole column chunk, or some consecutive pages of one.

A chunk is cut at its pages if it is large, so that threads can share it and a stream can take it in steps,
or if few of its pages hold wanted rows.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import accumulate, groupby
from typing import NamedTuple

import numpy as np

from parquet_vec.decode.leaf_buffers import LeafBuffers
from parquet_vec.decode.pages.codecs import READABLE_CODECS
from parquet_vec.decode.pages.page_finder import (
    PageMap,
    WantedPages,
    walk_pages,
    walk_together,
    wanted_pages_by_index,
)
from parquet_vec.decode.pages.stored_pages import StoredChunk
from parquet_vec.decode.row_groups import File, RowGroups, prefetch, read_file
from parquet_vec.decode.tables import join_tables, rows_with, take_rows
from parquet_vec.decode.workspace import Workspace
from parquet_vec.kernels.pages.headers import PageLocation
from parquet_vec.kernels.runtime.rows import TABLE_DTYPE
from parquet_vec.kernels.spans import cutting, listing
from parquet_vec.kernels.tables import MOST_CLAIMED, Leaf, Span
from parquet_vec.system import pool

_NEVER = 1 << 62
_MOST_WORK = 16 << 20
"""A table's chunk is cut if it is larger. Finding its pages first takes a small read for each."""
_MOST_STREAMED = 2 << 20
"""A stream's chunk is cut if it takes more memory than this, once it is decoded."""
_MOST_STREAMED_IN_ALL = 32 << 20
"""A stream's chunk is also cut if it takes more than its leaf's share of this."""
_CUT_SPAN_MEMORY = 256 << 10
"""The pages of a chunk that is cut are joined into spans of about this much decoded memory."""
_SMALLEST_PARTIAL_READ = 32 << 10
"""A smaller chunk is read whole, however few of its rows are wanted."""
_SMALLEST_PORTION = 1 << 20
"""The values of a portion of a page take at least so many bytes."""
_PORTION_TO_PAGE = 32
"""They also take at least so many times the bytes of the page, since each portion reads all of it."""
_LEAST_WIDTH = 4  # narrower values need more scratch than space


class _Request(NamedTuple):
    file: int
    start: int
    stop: int


def _most_work(chunks: int, threads: int) -> int:
    """Return the work above which a chunk is cut. Few chunks are cut finer, so that threads end together."""
    if threads == 1 or chunks >= 16 * threads:
        return _MOST_WORK
    return _MOST_WORK // 2 if chunks >= 2 * threads else _MOST_WORK // 8


class ChunkSpans:
    """The chunks of some leaves in some row groups, before they are cut.

    Making this starts to fetch any remote bytes that they need, and those stay for as long as it is kept.
    """

    def __init__(
        self,
        row_groups: RowGroups,
        leaves: LeafBuffers,
        is_for_stream: bool,
        workspace: Workspace,
        threads: int = 1,
    ) -> None:
        self.row_groups = row_groups
        # A wide file's spans take megabytes, which `malloc` would get afresh from the system for each read.
        count = len(row_groups) * len(leaves.table)
        spans = np.ndarray((count, len(Span.names)), TABLE_DTYPE, pool.empty(count * Span.nbytes))
        self.whole = spans
        """A span for each whole chunk, by row group and then by leaf."""
        self.fetched: list[object] = []
        """Keeps the remote bytes alive."""
        self._leaves = leaves
        self._workspace = workspace
        self._wanted_pages: dict[int, WantedPages] = {}
        """By row of `whole`, for the chunks whose pages are known from a map or an index."""

        share = max(_MOST_STREAMED_IN_ALL // len(leaves.table), _CUT_SPAN_MEMORY)
        most_memory = min(share, _MOST_STREAMED) if is_for_stream else _NEVER
        most_work = _most_work(len(spans), threads)
        # Shared prefixes do not matter to a table, which holds all its values anyway unless they are mapped.
        gains = None
        if is_for_stream or leaves.mappers:
            from parquet_vec.decode.pages.shared_prefixes import stated_prefix_bytes

            gains = stated_prefix_bytes(row_groups.table, leaves.table)
        self._count_to_cut = listing.list_spans(
            row_groups.table,
            leaves.table,
            READABLE_CODECS,
            gains,
            most_work,
            most_memory,
            _SMALLEST_PARTIAL_READ,
            spans,
        )

        is_remote = row_groups.remote_files
        if workspace.settings.page_maps:
            self._use_page_maps(workspace.settings.page_maps)
        # A local chunk is worth an index only if it is narrow, and `list_spans` has counted those.
        may_skip_pages = self._count_to_cut or is_remote is not None
        if may_skip_pages and workspace.settings.use_indexes and row_groups.is_selective:
            self._use_offset_indexes(self._rows_worth_an_index(is_remote))
        if is_remote is not None:
            self._prefetch(self._requests(np.flatnonzero(is_remote[spans[:, Span.file]])))

    def bytes_per_row(self) -> int:
        """Estimate the memory of a decoded row of all the leaves, in the row group where that is most.

        Call `cut` first, which finds the size of the prefixes that text shares.
        """
        return listing.widest_row(self.whole, self._leaves.table)

    def cut(self) -> np.ndarray:
        """Return the spans by row group and then by leaf, less pages known to hold no wanted row."""
        spans = self.whole
        if not (self._count_to_cut or self._wanted_pages):
            return spans
        rows = sorted({*rows_with(spans, Span.must_be_cut), *self._wanted_pages})
        walked = self._walk([row for row in rows if row not in self._wanted_pages])
        pieces: list[np.ndarray] = []
        done = 0
        for row in rows:
            page_locations = (
                self._wanted_pages[row].page_locations() if row in self._wanted_pages else walked.get(row)
            )
            span = spans[row : row + 1]
            cut = cut_span(
                span, _CUT_SPAN_MEMORY, self.row_groups.files, self._leaves, self._workspace, page_locations
            )
            pieces += [spans[done:row], cut]
            done = row + 1
        return join_tables([*pieces, spans[done:]])

    def _walk(self, rows: list[int]) -> dict[int, np.ndarray | None]:
        """Find the pages of the chunks in some rows of `whole`, with one call for each file."""
        spans = self.whole
        in_plaintext = [row for row in rows if not spans.item(row, Span.cipher)]
        walked: dict[int, np.ndarray | None] = {}
        for file, group in groupby(in_plaintext, lambda row: spans.item(row, Span.file)):
            self._workspace.settings.stop_if_asked()
            of_file = list(group)
            found = walk_together(take_rows(spans, of_file), self.row_groups.files[file], self._workspace)
            walked.update(zip(of_file, found, strict=True))
        return walked

    def _use_page_maps(self, maps: Mapping[tuple[int, int], PageMap | None]) -> None:
        spans = self.whole[:, [Span.row_group_id, Span.leaf, Span.selection, Span.status]].tolist()
        for row, (row_group, leaf, selection, status) in enumerate(spans):
            page_map = maps.get((row_group, self._leaves.columns[leaf].index))
            if page_map and selection and not status:
                self._wanted_pages[row] = page_map.select(selection)

    def _rows_worth_an_index(self, is_remote: np.ndarray | None) -> list[int]:
        """An index pays where many pages may be unwanted, or where any may be and the file is remote."""
        spans = self.whole
        if max(spans[:, Span.index_size].tolist(), default=0) <= 0:
            return []
        may_save = spans[:, Span.is_narrow] != 0
        if is_remote is not None:
            may_save |= is_remote[spans[:, Span.file]] & (spans[:, Span.selection] != 0)
        may_save &= spans[:, Span.stop] - spans[:, Span.start] >= _SMALLEST_PARTIAL_READ
        may_save &= spans[:, Span.index_size] > 0
        return [row for row in np.flatnonzero(may_save).tolist() if row not in self._wanted_pages]

    def _use_offset_indexes(self, rows: list[int]) -> None:
        """All the indexes are asked for before any is read, so that remote requests overlap."""
        if not rows:
            return
        chunks = []
        requests = []
        for row, span in zip(rows, self.whole[rows].tolist(), strict=True):
            file = self.row_groups.files[span[Span.file]]
            read = partial(read_file, file, self._workspace)
            chunk = StoredChunk(
                file.footer, span[Span.row_group], self._leaves.columns[span[Span.leaf]], read
            )
            chunks.append((row, chunk, read, span[Span.selection]))
            start = chunk.description.offset_index_offset
            requests.append(_Request(span[Span.file], start, start + span[Span.index_size]))
        self._prefetch(requests)
        for row, chunk, read, selection in chunks:
            if pages := wanted_pages_by_index(chunk, read, selection):
                self._wanted_pages[row] = pages

    def _requests(self, rows: np.ndarray) -> list[_Request]:
        """Return the byte ranges that some chunks need."""
        requests = []
        chunks = self.whole[rows][:, [Span.file, Span.start, Span.stop]].tolist()
        for row, (file, start, stop) in zip(rows.tolist(), chunks, strict=True):
            ranges = self._wanted_pages[row].ranges if row in self._wanted_pages else [(start, stop)]
            requests += [_Request(file, *ends) for ends in ranges]
        return requests

    def _prefetch(self, requests: list[_Request]) -> None:
        """A window fetches ahead at most twice its own size. Its tasks ask for the rest themselves."""
        if window_bytes := self._workspace.settings.window_bytes:
            totals = list(accumulate(request.stop - request.start for request in requests))
            requests = requests[: bisect_right(totals, 2 * window_bytes)]
        self.fetched += prefetch(self.row_groups.files, requests, self._workspace)


def cut_span(
    span: np.ndarray,
    size: int,
    files: Sequence[File],
    leaves: LeafBuffers,
    workspace: Workspace,
    page_locations: np.ndarray | None = None,
) -> np.ndarray:
    """Cut a table of one span into spans of about `size` decoded bytes. Zero gives a span for each page.

    Its pages are found by their headers, unless their `page_locations` are given. If a header is damaged,
    the last span that is returned has the fault.
    """
    file = files[span.item(Span.file)]
    rest = None
    if page_locations is None:
        page_locations, rest = walk_pages(span, file, leaves, workspace)
    if span.item(Span.prefix_bytes) < 0:
        _add_shared_prefixes(span, page_locations, file, leaves, workspace)

    leaf = leaves.table[span.item(Span.leaf)]
    # Where rows are dropped, each task copies the dictionary's text that it uses. Spans that are at least as
    # large as the dictionary keep those copies in proportion.
    is_copied = (
        leaf.item(Leaf.copies_text)
        and len(page_locations)
        and page_locations.item(PageLocation.is_dictionary)
    )
    copied = page_locations.item(PageLocation.full_size) if is_copied else 0
    width = max(leaf.item(Leaf.width), span.item(Span.prefix_bytes), _LEAST_WIDTH)
    portions = PageLocation.empty(len(page_locations) + cutting.MOST_PORTIONS)
    least_bytes = max(_SMALLEST_PORTION, copied)
    count = cutting.divide_pages(page_locations, width, least_bytes, _PORTION_TO_PAGE, portions)

    spans = Span.empty(count + 1)
    count = cutting.cut_span(span, leaves.table, portions[:count], size and max(size, copied), spans)
    if rest is None or not rest.item(Span.status):
        return spans[:count]
    rest[0, Span.wanted] = max(span.item(Span.wanted) - spans[:count, Span.wanted].sum(), 1)
    spans[count] = rest[0]
    return spans[: count + 1]


def _add_shared_prefixes(
    span: np.ndarray, page_locations: np.ndarray, file: File, leaves: LeafBuffers, workspace: Workspace
) -> None:
    """Sample the pages of a table of one span, and add to its size the prefixes that their values share."""
    from parquet_vec.decode.pages.shared_prefixes import sampled_prefix_bytes

    column = leaves.columns[span.item(Span.leaf)]
    chunk = StoredChunk(file.footer, span.item(Span.row_group), column, partial(read_file, file, workspace))
    gain = sampled_prefix_bytes(chunk, page_locations)
    span[0, Span.prefix_bytes] = gain
    span[0, Span.full_size] += gain * min(span.item(Span.entry_stop), MOST_CLAIMED)

"""From some parts and leaves to spans of pages: whole chunks, or large ones cut at their pages."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from parquet_vec.column.leaf_buffers import LeafBuffers
from parquet_vec.column.page_selection import PageSelector
from parquet_vec.column.page_walk import walk_pages
from parquet_vec.column.parts import File, Parts, prefetch, read_file
from parquet_vec.column.shared_prefixes import sampled_prefix_bytes, stated_prefix_bytes
from parquet_vec.column.stored_pages import StoredChunk
from parquet_vec.encodings.workspace import Workspace
from parquet_vec.kernels import spans as span_kernels
from parquet_vec.kernels.headers import Extent
from parquet_vec.kernels.portions import MOST_PORTIONS, divide_pages
from parquet_vec.kernels.tables import MOST_CLAIMED, Leaf, Span

_NEVER = 1 << 62
_MOST_WORK = 16 << 20
"""A table's chunk is cut if it is larger. Finding its pages first takes a small read for each."""
_SHARES = 8
"""If there are too few chunks to keep the threads busy, that bound is so many times lower."""
_MOST_STREAMED, _MOST_STREAMED_IN_ALL = 2 << 20, 32 << 20
"""A stream's chunk is cut if it takes more memory than the first, or than its leaf's share of the second."""
_CUT_SPAN_MEMORY = 256 << 10
_SMALLEST_READ_IN_PART = 32 << 10
_SMALLEST_PORTION, _PORTION_TO_PAGE = 1 << 20, 32
"""A portion's values take at least so many bytes, and so many times those of its page."""
_LEAST_WIDTH = 4  # narrower values need more scratch than room


class _Request(NamedTuple):
    file: int
    start: int
    stop: int


class ChunkSpans:
    """A span for each chunk. Remote bytes are on their way from the start, and stay while this is kept."""

    def __init__(
        self, parts: Parts, leaves: LeafBuffers, is_for_stream: bool, workspace: Workspace, threads: int = 1
    ) -> None:
        self.parts, self._leaves, self._workspace = parts, leaves, workspace
        self.whole = spans = Span.empty(len(parts) * len(leaves.table))
        share = max(_MOST_STREAMED_IN_ALL // len(leaves.table), _CUT_SPAN_MEMORY)
        most_memory = min(share, _MOST_STREAMED) if is_for_stream else _NEVER
        most_work = _MOST_WORK // _SHARES if threads > 1 and len(spans) < 2 * threads else _MOST_WORK
        # A table holds all its values anyway, unless they are mapped.
        gains = stated_prefix_bytes(parts.table, leaves.table) if is_for_stream or leaves.mappers else None
        self._large = span_kernels.list_spans(
            parts.table, leaves.table, gains, most_work, most_memory, _SMALLEST_READ_IN_PART, spans
        )
        self._selectors: dict[int, PageSelector] = {}
        self.fetched: list[object] = []
        is_remote = parts.remote_files
        if workspace.settings.page_maps:
            self._select_mapped_pages(workspace.settings.page_maps)
        if parts.is_selective and workspace.settings.use_indexes:
            may_save = spans[:, Span.is_narrow] != 0
            if is_remote is not None:
                may_save |= is_remote[spans[:, Span.file]] & (spans[:, Span.selection] != 0)
            may_save &= spans[:, Span.stop] - spans[:, Span.start] >= _SMALLEST_READ_IN_PART
            self._open_indexes(
                [row for row in np.flatnonzero(may_save).tolist() if row not in self._selectors]
            )
        if is_remote is not None:
            self._prefetch(self._ranges(np.flatnonzero(is_remote[spans[:, Span.file]])))

    def bytes_per_row(self) -> float:
        """About the memory that a row of all the leaves takes, in the part where that is most."""
        table, spans = self._leaves.table, self.whole.reshape(len(self.parts), -1, len(Span.names))
        size = spans[:, :, Span.entry_stop] * table[:, Leaf.width].astype(float)
        size[:, list(self._leaves.heaps)] += spans[:, list(self._leaves.heaps), Span.full_size]
        return (size.sum(axis=1) / spans[:, 0, Span.chunk_rows]).max()

    def cut(self) -> np.ndarray:
        """The spans, by part and then by leaf, less the pages that are known to hold no wanted row."""
        spans, done, pieces = self.whole, 0, list[np.ndarray]()
        if not (self._large or self._selectors):
            return spans
        for row in sorted({*np.flatnonzero(spans[:, Span.must_be_cut]).tolist(), *self._selectors}):
            span, selector = spans[row : row + 1], self._selectors.get(row)
            extents = selector.extents() if selector else None
            cut = cut_span(span, _CUT_SPAN_MEMORY, self.parts.files, self._leaves, self._workspace, extents)
            pieces += spans[done:row], cut
            done = row + 1
        return np.concatenate([*pieces, spans[done:]])

    def _select_mapped_pages(self, maps: Mapping[tuple[int, int], Any]) -> None:
        spans = self.whole[:, [Span.part, Span.leaf, Span.selection, Span.status]].tolist()
        for row, (part, leaf, selection, status) in enumerate(spans):
            if selection and not status and (found := maps.get((part, self._leaves.columns[leaf].index))):
                self._selectors[row] = found.select(selection)

    def _open_indexes(self, rows: list[int]) -> None:
        chunks, indexes, workspace = {}, [], self._workspace
        for row, span in zip(rows, self.whole[rows].tolist(), strict=True):
            file, column = self.parts.files[span[Span.file]], self._leaves.columns[span[Span.leaf]]
            if span[Span.index_size] > 0:
                read = partial(read_file, file, workspace)
                chunk = StoredChunk(file.footer, span[Span.row_group], column, read)
                chunks[row] = chunk, read, span[Span.selection]
                start = chunk.description.offset_index_offset
                indexes.append(_Request(span[Span.file], start, start + span[Span.index_size]))
        self._prefetch(indexes)
        opened = {row: PageSelector.open(*given) for row, given in chunks.items()}
        self._selectors |= {row: selector for row, selector in opened.items() if selector}

    def _ranges(self, rows: np.ndarray) -> Iterable[_Request]:
        chunks = self.whole[rows][:, [Span.file, Span.start, Span.stop]].tolist()
        for row, (file, *whole) in zip(rows.tolist(), chunks, strict=True):
            ranges = self._selectors[row].ranges() if row in self._selectors else [whole]
            yield from (_Request(file, start, stop) for start, stop in ranges)

    def _prefetch(self, requests: Iterable[_Request]) -> None:
        if most := 2 * self._workspace.settings.window_bytes:  # tasks ask for the rest themselves
            requests = list(requests)
            totals = accumulate(request.stop - request.start for request in requests)
            requests = requests[: bisect_right(list(totals), most)]
        self.fetched += prefetch(self.parts.files, requests, self._workspace)


def cut_span(
    span: np.ndarray,
    size: int,
    files: Sequence[File],
    leaves: LeafBuffers,
    workspace: Workspace,
    extents: np.ndarray | None = None,
) -> np.ndarray:
    """Cut a table of one span into spans of about `size`. If a header is damaged, the last has its fault."""
    rest = None
    if extents is None:
        extents, rest = walk_pages(span, files[span.item(Span.file)], leaves, workspace)
    if span.item(Span.prefix_bytes) < 0:
        file = files[span.item(Span.file)]
        column = leaves.columns[span.item(Span.leaf)]
        chunk = StoredChunk(
            file.footer, span.item(Span.row_group), column, partial(read_file, file, workspace)
        )
        span[0, Span.prefix_bytes] = gain = sampled_prefix_bytes(chunk, extents)
        span[0, Span.full_size] += gain * min(span.item(Span.entry_stop), MOST_CLAIMED)
    leaf, portions = leaves.table[span.item(Span.leaf)], Extent.empty(len(extents) + MOST_PORTIONS)
    # Each task copies the entries that it uses, so no span is smaller than a dictionary of such text.
    is_copied = leaf.item(Leaf.copies_text) and len(extents) and extents.item(Extent.is_dictionary)
    copied = extents.item(Extent.full_size) if is_copied else 0
    width = max(leaf.item(Leaf.width), span.item(Span.prefix_bytes), _LEAST_WIDTH)
    smallest = max(_SMALLEST_PORTION, copied)
    extents = portions[: divide_pages(extents, width, smallest, _PORTION_TO_PAGE, portions)]
    spans = Span.empty(len(extents) + 1)
    count = span_kernels.cut_span(span, leaves.table, extents, size and max(size, copied), spans)
    if rest is None or not rest.item(Span.status):
        return spans[:count]
    rest[0, Span.wanted] = max(span.item(Span.wanted) - spans[:count, Span.wanted].sum(), 1)
    spans[count] = rest[0]
    return spans[: count + 1]

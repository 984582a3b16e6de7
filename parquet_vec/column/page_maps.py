"""Where each page of a chunk lies, and which rows it holds: for reads that come back to it many times."""

from __future__ import annotations

import threading
from functools import partial

import numpy as np

from parquet_vec.column.leaf_buffers import LeafBuffers
from parquet_vec.column.list_pages import list_extents
from parquet_vec.column.page_selection import extent_of
from parquet_vec.column.page_walk import walk_pages
from parquet_vec.column.parts import File, Parts
from parquet_vec.column.stored_pages import StoredChunk
from parquet_vec.encodings.workspace import Workspace
from parquet_vec.errors import ParquetError
from parquet_vec.format.offset_index import read_offset_index
from parquet_vec.format.types import ColumnDescriptor
from parquet_vec.kernels.compute.ordinals import count_wanted_before
from parquet_vec.kernels.headers import Extent
from parquet_vec.kernels.spans import list_spans
from parquet_vec.kernels.tables import Chunk, Part, Span

_MOST_BYTES_KEPT = 32 << 20
_PEEK = 512
_SMALL_REMOTE_PAGE, _REMOTE_PEEK = 64 << 10, 1 << 20  # another request costs more than such a page


class PageMap:
    """A chunk's `extents`, and the row at which each starts; `first_rows` ends with the row count."""

    def __init__(self, extents: np.ndarray, first_rows: np.ndarray) -> None:
        self.extents, self.first_rows = extents, first_rows

    def select(self, selection: int) -> MappedPages:
        """The pages that hold selected rows, and the dictionary if they need it."""
        before = np.empty_like(self.first_rows)
        count_wanted_before(selection, self.first_rows, before)
        is_needed = before[1:] > before[:-1]
        if self.extents[0, Extent.is_dictionary]:
            is_needed[0] = self.extents[is_needed, Extent.has_keys].any()
        return MappedPages(self.extents[is_needed])


class MappedPages:
    """As a `PageSelector`, with nothing left to check."""

    def __init__(self, extents: np.ndarray) -> None:
        self._extents = extents

    def ranges(self) -> list[tuple[int, int]]:
        """The bytes that the read will need."""
        return self._extents[:, [Extent.start, Extent.stop]].tolist()

    def extents(self) -> np.ndarray:
        """The pages."""
        return self._extents


class PageMaps:
    """The maps of one plan's chunks, each made at first use. Threads share it, and the oldest are dropped."""

    def __init__(self) -> None:
        self._maps: dict[tuple[int, int], PageMap] = {}
        self._bytes, self._lock = 0, threading.Lock()

    def of(self, part: Parts, column: ColumnDescriptor, workspace: Workspace) -> PageMap | None:
        """The map of a leaf of one part. None if it is damaged, which decoding will then explain."""
        key = part.table.item(Part.first_row), column.index
        if found := self._maps.get(key):
            return found
        try:
            extents = _find_extents(part, column, workspace)
        except ParquetError:
            return None
        if extents is None:
            return None
        rows = extents[:, Extent.row if column.max_repetition_level else Extent.entry]
        found = PageMap(extents, np.append(rows, part.table.item(Part.rows)))
        with self._lock:
            self._bytes += extents.nbytes * (self._maps.setdefault(key, found) is found)
            while self._bytes > _MOST_BYTES_KEPT and len(self._maps) > 1:
                self._bytes -= self._maps.pop(next(iter(self._maps))).extents.nbytes
        return found

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return PageMaps, ()


def _find_extents(part: Parts, column: ColumnDescriptor, workspace: Workspace) -> np.ndarray | None:
    file = part.files[part.table.item(Part.file)]
    if not (column.max_repetition_level or file.pages.is_remote):
        return _walk(part, file, column, workspace)
    reader, row_group = workspace.open(file.pages), part.table.item(Part.row_group)
    read = partial(reader.read, stats=workspace.stats)
    chunk = StoredChunk(file.footer, row_group, column, peeker := _Peeker(file, workspace))
    uses_index = workspace.settings.use_indexes
    index = read_offset_index(file.footer, row_group, chunk.description, read) if uses_index else None
    size = file.footer.tables.chunks.item(
        file.footer.first_chunk(row_group) + column.index, Chunk.stored_size
    )
    peeker.stop = min(chunk.start + size, file.footer.start)
    if index:
        peeks = [(start, min(start + _PEEK, file.footer.start)) for start in [chunk.start, *index.offsets]]
        peeker.held = reader.prefetch(peeks, workspace.stats)
    if column.max_repetition_level:
        return list_extents(chunk, index, peeker, workspace.settings)
    found, entry = [], 0
    for page in chunk.pages():
        workspace.settings.stop_if_asked()
        count = page.details.num_values if page.is_data else 0
        if count or page.is_dictionary:
            found.append(extent_of(page, entry, entry := entry + count, -1, -1))
    return np.array(found, np.int64)


def _walk(part: Parts, file: File, column: ColumnDescriptor, workspace: Workspace) -> np.ndarray | None:
    """The kernel is quicker, but cannot count a list's rows, and takes a request for each remote page."""
    leaves = LeafBuffers([column], {})
    list_spans(part.table, leaves.table, None, 0, 0, 0, span := Span.empty(1))
    span[0, Span.wanted_stop] = span[0, Span.entry_stop]
    if span.item(Span.status):
        return None
    extents, rest = walk_pages(span, file, leaves, workspace)
    return None if rest.item(Span.status) else extents


class _Peeker:
    """Reads a little more than it is asked for, since the bytes after a header are asked for next."""

    held: object = None
    stop = 0
    """Where the chunk is said to end."""

    def __init__(self, file: File, workspace: Workspace) -> None:
        self._file, self._workspace = file, workspace
        self._start, self._bytes, self._latest = 0, b"", -_SMALL_REMOTE_PAGE

    def __call__(self, start: int, size: int) -> bytes:
        is_near, self._latest = start - self._latest < _SMALL_REMOTE_PAGE, start
        if not self._start <= start <= start + size <= self._start + len(self._bytes):
            reads_on = is_near and self._file.pages.is_remote and not self.held
            more = min(_REMOTE_PEEK if reads_on else _PEEK, self.stop - start)
            reader = self._workspace.open(self._file.pages)
            self._start, self._bytes = start, reader.read(start, max(size, more), self._workspace.stats)
        return self._bytes[start - self._start : start - self._start + size]

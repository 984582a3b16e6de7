"""Uses a chunk's offset index to find only the pages that hold wanted rows."""

from __future__ import annotations

import numpy as np

from parquet_vec.column.stored_pages import StoredChunk, StoredPage
from parquet_vec.encodings.registry import levels_reader
from parquet_vec.errors import CorruptFileError
from parquet_vec.format.enums import DICTIONARY_ENCODINGS, EncodingId
from parquet_vec.format.footer import Read
from parquet_vec.format.offset_index import OffsetIndex, read_offset_index
from parquet_vec.kernels.compute.bitmap import count_range
from parquet_vec.kernels.headers import Extent

Counted = tuple[int, bool]
"""How many rows start in a page, and whether its first entry starts one."""


class PageSelector:
    """Pages are believed over the index: it is used only if each page that it leads to is as it says."""

    def __init__(self, chunk: StoredChunk, index: OffsetIndex, selection: int) -> None:
        self._chunk, self._index, self._repeats = chunk, index, chunk.column.max_repetition_level > 0
        rows = enumerate(zip(index.first_rows, index.first_rows[1:], strict=False))
        self._wanted = {
            page for page, (start, stop) in rows if count_range(None, selection + start, stop - start)
        }
        # Only the next page can tell that a row ends with this one.
        following = {page + 1 for page in self._wanted if self._repeats} - {len(index.offsets)}
        self._checked = sorted(self._wanted | following)

    @classmethod
    def open(cls, chunk: StoredChunk, read: Read, selection: int) -> PageSelector | None:
        """The selector, unless the chunk has no sound index or that would save little."""
        index = read_offset_index(chunk.footer, chunk.row_group, chunk.description, read)
        selector = cls(chunk, index, selection) if index else None
        return (
            selector if selector and 2 * len(selector._checked) <= len(selector._index.offsets) + 2 else None
        )

    def ranges(self) -> list[tuple[int, int]]:
        """The bytes that the read will need."""
        offsets, sizes, _ = self._index
        pages = [(offsets[page], offsets[page] + sizes[page]) for page in self._checked]
        return [(self._chunk.start, offsets[0]), *pages]

    def extents(self) -> np.ndarray | None:
        """The dictionary page and the wanted pages; None if the index does not hold."""
        try:
            return self._extents()
        except CorruptFileError:
            return None  # if the page is what is damaged, the walk will say so

    def _extents(self) -> np.ndarray | None:
        chunk, (offsets, sizes, first_rows) = self._chunk, self._index
        has_dictionary, found, entry = offsets[0] > chunk.start, [], 0
        if has_dictionary:
            page = chunk.page_at(chunk.start, 0, offsets[0])
            if not page.is_dictionary or page.stop != offsets[0]:
                return None
            found.append(extent_of(page, 0, 0, 0, -1))
        for number in self._checked:
            stop, rows = offsets[number] + sizes[number], (first_rows[number], first_rows[number + 1])
            page = chunk.page_at(offsets[number], number + has_dictionary, stop)
            if not page.is_data or page.stop != stop or self._rows_in(page) != rows[1] - rows[0]:
                return None
            if number in self._wanted:
                # A repeated leaf's entries are only counted, since no index tells where they lie.
                entries = (entry, entry := entry + page.details.num_values)
                found.append(
                    extent_of(page, *entries, *rows) if self._repeats else extent_of(page, *rows, -1, -1)
                )
        return np.array(found, np.int64).reshape(-1, len(Extent.names))

    def _rows_in(self, page: StoredPage) -> int | None:
        """None if the page does not start a row."""
        if not self._repeats:
            return page.details.num_values
        rows, starts_row = count_rows(self._chunk, page) or (0, False)
        return rows if starts_row else None


def count_rows(chunk: StoredChunk, page: StoredPage) -> Counted | None:
    """By the repetition levels of a data page; None if it has none, or its header is unsound."""
    count, (size, _) = page.details.num_values, page.level_sizes
    if not 0 < count <= chunk.entries or (size is not None and size < 0):
        return None
    encoding = page.details.repetition_level_encoding if size is None else EncodingId.RLE
    reader = levels_reader(encoding, chunk.column.max_repetition_level)
    reader.init_from_page(count, chunk.contents(page, verifies_checksum=False), 0, size)
    reader.read_vector(vector := reader.allocate_vector(count))
    levels = np.asarray(vector)
    return count - int(np.count_nonzero(levels)), not levels[0]


def extent_of(page: StoredPage, entry: int, entry_stop: int, row: int, row_stop: int) -> list[int]:
    """A page's `Extent`."""
    extent = [0] * len(Extent.names)
    extent[Extent.start], extent[Extent.stop], extent[Extent.page] = page.start, page.stop, page.number
    extent[Extent.entry], extent[Extent.entry_stop] = entry, entry_stop
    extent[Extent.row], extent[Extent.row_stop] = row, row_stop
    extent[Extent.full_size] = max(page.header.uncompressed_page_size, 0)
    is_data = extent[Extent.is_divisible] = page.is_data
    extent[Extent.is_dictionary] = not is_data
    extent[Extent.has_keys] = is_data and page.details.encoding in DICTIONARY_ENCODINGS
    return extent

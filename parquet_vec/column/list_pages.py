"""The rows in each page of a repeated leaf, which no V1 header tells."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable

import numpy as np

from parquet_vec.column.page_selection import Counted, count_rows, extent_of
from parquet_vec.column.stored_pages import StoredChunk, StoredPage
from parquet_vec.encodings.workspace import Settings
from parquet_vec.format.enums import DATA_PAGE_V2
from parquet_vec.format.footer import Read
from parquet_vec.format.offset_index import OffsetIndex
from parquet_vec.kernels.headers import Extent

_RUN_HEADER_BYTES = 5


def list_extents(
    chunk: StoredChunk, index: OffsetIndex | None, read: Read, settings: Settings
) -> np.ndarray | None:
    """The chunk's pages, each with whole rows: one that starts inside a row is joined to the one before.

    Counting levels takes decompressing, so V2 headers or the index come first if they add up.
    """
    rows, dictionary, pages, counts = chunk.footer.group_rows(chunk.row_group), [], [], list[Counted | None]()
    for page in chunk.pages():
        settings.stop_if_asked()
        if page.is_dictionary:
            dictionary.append(page)
        elif page.is_data and page.details.num_values:
            pages.append(page)
            is_all = page.details.num_values == chunk.entries
            counts.append((rows, True) if is_all else _told(chunk, page, read) or _indexed(page, index))
            if not index and not counts[-1]:
                counts[-1] = count_rows(chunk, page)
    # A writer that lets rows run on does so nearly everywhere, so one page shows whether an index heeds that.
    is_believed = all(count and count[1] for count in counts) and (
        len(pages) == 1
        or pages[1].header.type == DATA_PAGE_V2
        or not index
        or count_rows(chunk, pages[1]) == counts[1]
    )
    if not (is_believed and _total(counts) == rows):
        counts = [count_rows(chunk, page) for page in pages]
    is_in_order = len(dictionary) <= 1 and all(page.start < pages[0].start for page in dictionary)
    if not (is_in_order and all(counts) and _total(counts) == rows):
        return None
    return _joined(
        [extent_of(page, 0, 0, 0, -1) for page in dictionary], zip(pages, filter(None, counts), strict=True)
    )


def _total(counts: list[Counted | None]) -> int:
    return sum(count[0] for count in counts if count)


def _told(chunk: StoredChunk, page: StoredPage, read: Read) -> Counted | None:
    """By a V2 header. The levels are not compressed, and the first follows the header of its run."""
    size = min(page.level_sizes[0] or 0, _RUN_HEADER_BYTES + 1, page.stop - page.body)
    if (
        size <= 0
        or chunk.description.crypto_metadata
        or not 0 < page.details.num_rows <= page.details.num_values
    ):
        return None
    levels = read(page.body, size)
    first = next((place + 1 for place, byte in enumerate(levels) if byte < 0x80), size)
    mask = (1 << chunk.column.max_repetition_level.bit_length()) - 1
    return (page.details.num_rows, not levels[first] & mask) if first < size else None


def _indexed(page: StoredPage, index: OffsetIndex | None) -> Counted | None:
    number = bisect_left(index.offsets, page.start) if index else 0
    if not index or index.offsets[number : number + 1] != [page.start]:
        return None
    return index.first_rows[number + 1] - index.first_rows[number], True


def _joined(extents: list[list[int]], pages: Iterable[tuple[StoredPage, Counted]]) -> np.ndarray | None:
    entry = row = 0
    for page, (rows, starts_row) in pages:
        own = extent_of(page, entry, entry := entry + page.details.num_values, row, row := row + rows)
        if starts_row:
            extents.append(own)
            continue
        if not own[Extent.entry]:
            return None
        joined = extents[-1]
        joined[Extent.stop], joined[Extent.entry_stop], joined[Extent.row_stop] = page.stop, entry, row
        joined[Extent.full_size] += own[Extent.full_size]
        joined[Extent.has_keys] |= own[Extent.has_keys]
        joined[Extent.is_divisible] = False
    return np.array(extents, np.int64)

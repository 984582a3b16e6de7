"""Reads the offset index, which says where each data page of a chunk lies and which rows it holds."""

from __future__ import annotations

import operator
from typing import NamedTuple

from parquet_vec.errors import CorruptFileError
from parquet_vec.format import structs, thrift
from parquet_vec.format.enums import Module
from parquet_vec.format.footer import MAGIC, Footer, Read


class OffsetIndex(NamedTuple):
    """The locations of a chunk's data pages.

    A page's size includes its header. `first_rows` has one more entry, the row group's row count.
    """

    offsets: list[int]
    sizes: list[int]
    first_rows: list[int]


def read_offset_index(
    footer: Footer, row_group: int, chunk: structs.ColumnChunk, read: Read
) -> OffsetIndex | None:
    """Return the chunk's offset index, or None if it has none or it contradicts itself or the footer."""
    start, length = chunk.offset_index_offset, chunk.offset_index_length
    if not (chunk.meta_data and 0 < start < start + length <= footer.start):
        return None
    data = read(start, length)
    if cipher := chunk.meta_data.cipher:
        data = cipher.open(data, Module.OFFSET_INDEX)
    try:
        pages = thrift.decode(structs.OffsetIndex, data)[0].page_locations
    except CorruptFileError:
        return None
    offsets = [page.offset for page in pages]
    sizes = [page.compressed_page_size for page in pages]
    first_rows = [*(page.first_row_index for page in pages), footer.group_rows(row_group)]
    is_sound = (
        pages
        and first_rows[0] == 0
        and all(map(operator.lt, first_rows, first_rows[1:]))
        and min(sizes) > 0
        and list(map(operator.add, offsets[:-1], sizes)) == offsets[1:]
        and chunk_start(chunk.meta_data) <= offsets[0]
        and offsets[-1] + sizes[-1] <= footer.start
    )
    return OffsetIndex(offsets, sizes, first_rows) if is_sound else None


def chunk_start(meta: structs.ColumnMetaData) -> int:
    """Return the offset of a chunk's first page, which is the lower of its valid page offsets.

    Writers give an offset of 0 for a page that is absent, and sometimes for one that is present.
    """
    dictionary = meta.dictionary_page_offset
    data = meta.data_page_offset
    return dictionary if dictionary >= len(MAGIC) and not len(MAGIC) <= data < dictionary else data

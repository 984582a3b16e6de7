"""The offset index: where each data page of a column chunk lies, and which rows it holds."""

from __future__ import annotations

import operator
from typing import NamedTuple

from parquet_vec.errors import CorruptFileError
from parquet_vec.format import structs, thrift
from parquet_vec.format.enums import Module
from parquet_vec.format.footer import MAGIC, Footer, Read


class OffsetIndex(NamedTuple):
    """Sizes include the header. `first_rows` ends with the row count."""

    offsets: list[int]
    sizes: list[int]
    first_rows: list[int]


def read_offset_index(
    footer: Footer, row_group: int, chunk: structs.ColumnChunk, read: Read
) -> OffsetIndex | None:
    """The chunk's index; None if it has none, or one that contradicts itself or the footer."""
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
    offsets, sizes = [page.offset for page in pages], [page.compressed_page_size for page in pages]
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
    """The lowest valid offset. Writers give 0 for a page that is absent, and for some that are there."""
    dictionary, data = meta.dictionary_page_offset, meta.data_page_offset
    return dictionary if dictionary >= len(MAGIC) and not len(MAGIC) <= data < dictionary else data

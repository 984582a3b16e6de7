"""Shows why a file is big or slow, from its footer and page headers. Nothing is decompressed."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from parquet_vec.decode.pages.stored_pages import StoredChunk
from parquet_vec.decode.row_groups import File
from parquet_vec.format.enums import DATA_PAGE, DATA_PAGE_V2, DICTIONARY_PAGE, INDEX_PAGE, EncodingId, name_of
from parquet_vec.format.schema.schema import Schema
from parquet_vec.format.schema.types import ColumnDescriptor
from parquet_vec.format.structs import NO_CHECKSUM
from parquet_vec.inspect.metadata import FileMetaData
from parquet_vec.stats import ReadStats

_PAGE_TYPES = {
    DATA_PAGE: "DATA_PAGE",
    INDEX_PAGE: "INDEX_PAGE",
    DICTIONARY_PAGE: "DICTIONARY_PAGE",
    DATA_PAGE_V2: "DATA_PAGE_V2",
}


class PageInfo(NamedTuple):
    """What a page's header says. Sizes are in bytes."""

    column: str
    row_group: int
    page: int
    """The position in its chunk, as errors give it: the dictionary page, if there is one, is 0."""
    type: str
    encoding: str | None
    num_values: int
    """The number of entries. In a data page, that includes nulls."""
    offset: int
    """Where the header starts in the file."""
    header_size: int
    compressed_size: int
    uncompressed_size: int
    has_checksum: bool

    @property
    def is_data(self) -> bool:
        """Whether the page holds rows."""
        return self.type.startswith("DATA_PAGE")


class ColumnSize(NamedTuple):
    """How one leaf is stored, over all row groups. Sizes are in bytes, page headers included."""

    column: str
    type: str
    compressed_size: int
    uncompressed_size: int
    dictionary_size: int
    """The part of `compressed_size` that is dictionary pages."""
    data_pages: int
    compression: tuple[str, ...]
    encodings: tuple[str, ...]
    """The encodings of the values in data pages."""
    chunks: int
    fallback_chunks: int
    """Chunks that have a dictionary, and also data pages that do not use it."""
    chunks_with_statistics: int
    chunks_with_column_index: int
    chunks_with_offset_index: int
    chunks_with_bloom_filter: int


def list_pages(file: File, column: str | int) -> list[PageInfo]:
    """Return the pages of a leaf, or of each leaf of a nested column."""
    leaves = _leaves(file.footer.schema, column)
    return [page for leaf in leaves for chunk in _pages_by_chunk(file, leaf) for page in chunk]


def column_sizes(file: File) -> list[ColumnSize]:
    """Return a summary of each leaf's pages and indexes."""
    metadata = FileMetaData(file.footer)
    return [_summarize(leaf, _pages_by_chunk(file, leaf), metadata) for leaf in file.footer.schema.columns]


def _leaves(schema: Schema, column: str | int) -> list[ColumnDescriptor]:
    field = schema.find(column) if isinstance(column, str) else None
    return list(field.leaves()) if field else [schema.column(column)]


def _pages_by_chunk(file: File, leaf: ColumnDescriptor) -> list[list[PageInfo]]:
    """Return a leaf's pages in each row group. A row group without rows has none."""
    footer = file.footer
    reader = file.pages.open()
    read = partial(reader.read, stats=ReadStats())
    chunks = [
        list(_pages(StoredChunk(footer, number, leaf, read))) if footer.group_rows(number) else []
        for number in range(footer.num_row_groups)
    ]
    reader.check_unchanged()
    return chunks


def _pages(chunk: StoredChunk) -> Iterator[PageInfo]:
    for number, start, body, header, details in chunk.pages():
        yield PageInfo(
            column=chunk.column.path,
            row_group=chunk.row_group,
            page=number,
            type=_PAGE_TYPES.get(header.type, f"number {header.type}"),
            encoding=details and name_of(EncodingId, details.encoding),
            num_values=details.num_values if details else 0,
            offset=start,
            header_size=body - start,
            compressed_size=header.compressed_page_size,
            uncompressed_size=header.uncompressed_page_size,
            has_checksum=header.crc not in (NO_CHECKSUM, 0),
        )


def _summarize(leaf: ColumnDescriptor, chunks: list[list[PageInfo]], metadata: FileMetaData) -> ColumnSize:
    pages = [page for chunk in chunks for page in chunk]
    groups = map(metadata.row_group, range(len(chunks)))
    stored = [group.column(leaf.index) for group in groups if leaf.index < group.num_columns]
    return ColumnSize(
        column=leaf.path,
        type=str(leaf.logical_type),
        compressed_size=sum(page.header_size + page.compressed_size for page in pages),
        uncompressed_size=sum(page.header_size + page.uncompressed_size for page in pages),
        dictionary_size=sum(p.header_size + p.compressed_size for p in pages if p.type == "DICTIONARY_PAGE"),
        data_pages=sum(page.is_data for page in pages),
        compression=tuple(dict.fromkeys(chunk.compression for chunk in stored)),
        encodings=tuple(dict.fromkeys(str(page.encoding) for page in pages if page.is_data)),
        chunks=len(chunks),
        fallback_chunks=sum(map(_falls_back, chunks)),
        chunks_with_statistics=sum(chunk.is_stats_set for chunk in stored),
        chunks_with_column_index=sum(chunk.has_column_index for chunk in stored),
        chunks_with_offset_index=sum(chunk.has_offset_index for chunk in stored),
        chunks_with_bloom_filter=sum((chunk.bloom_filter_offset or 0) > 0 for chunk in stored),
    )


def _falls_back(pages: list[PageInfo]) -> bool:
    """Return True if a chunk has a dictionary, and also data pages that do not use it."""
    has_dictionary = any(page.type == "DICTIONARY_PAGE" for page in pages)
    return has_dictionary and any(p.is_data and not str(p.encoding).endswith("DICTIONARY") for p in pages)

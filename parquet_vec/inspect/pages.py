"""Why a file is big or slow, from its footer and page headers. Nothing is decompressed."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from parquet_vec.column.chunk import Chunk, Part
from parquet_vec.column.page_walk import PageWalker
from parquet_vec.encodings.workspace import Settings, Workspace
from parquet_vec.errors import CorruptFileError, Limits, ParquetError
from parquet_vec.format.enums import DATA_PAGE, DATA_PAGE_V2, DICTIONARY_PAGE, INDEX_PAGE, EncodingId, name_of
from parquet_vec.format.schema import Schema
from parquet_vec.format.structs import NO_CHECKSUM, PageHeader
from parquet_vec.format.types import ColumnDescriptor
from parquet_vec.inspect.metadata import FileMetaData
from parquet_vec.sources.dataset import File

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
    """Nulls included; in a dictionary page, its entries."""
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
    """Of the values in data pages."""
    chunks: int
    fallback_chunks: int
    """Chunks that have a dictionary, and also data pages that do not use it."""
    chunks_with_statistics: int
    chunks_with_column_index: int
    chunks_with_offset_index: int
    chunks_with_bloom_filter: int


def list_pages(file: File, column: str | int, limits: Limits) -> list[PageInfo]:
    """The pages of a leaf, or of each leaf of a nested column."""
    walker = PageWalker(Workspace(Settings(limits)))
    leaves = _leaves(file.footer.schema, column)
    return [page for leaf in leaves for chunk in _pages_by_chunk(file, leaf, walker) for page in chunk]


def column_sizes(file: File, limits: Limits) -> list[ColumnSize]:
    """A summary of each leaf's pages and indexes."""
    walker, metadata = PageWalker(Workspace(Settings(limits))), FileMetaData(file.footer)
    leaves = file.footer.schema.columns
    return [_summarize(leaf, _pages_by_chunk(file, leaf, walker), metadata) for leaf in leaves]


def whole_part(file: File, row_group: int) -> Part:
    """All the rows of a row group."""
    return Part(file.pages, file.footer, 0, row_group, file.footer.row_groups[row_group].num_rows)


def _leaves(schema: Schema, column: str | int) -> list[ColumnDescriptor]:
    field = schema.find(column) if isinstance(column, str) else None
    return list(field.leaves()) if field else [schema.column(column)]


def _pages_by_chunk(file: File, leaf: ColumnDescriptor, walker: PageWalker) -> list[list[PageInfo]]:
    walker.window.open(file.pages)
    parts = (whole_part(file, number) for number in range(len(file.footer.row_groups)))
    leaf = replace(leaf, refusal=None)  # its pages can be listed, whatever its values mean
    chunks = [list(_pages(Chunk(part, leaf), walker)) if part.rows else [] for part in parts]
    walker.window.check()
    return chunks


def _pages(chunk: Chunk, walker: PageWalker) -> Iterator[PageInfo]:
    position, number, entries = chunk.start, 0, 0
    while entries < chunk.entries:
        try:
            header, body = walker.read_header(position, chunk.stop, chunk.limit)
            encoding, count = _encoding_and_count(header)
            if not 0 <= header.compressed_page_size <= chunk.limit - body:
                raise CorruptFileError(f"a page of {header.compressed_page_size:,} bytes is outside the file")
        except ParquetError as error:
            raise chunk.locate(error, number) from None
        page = PageInfo(
            column=chunk.column.path,
            row_group=chunk.part.row_group,
            page=number,
            type=_PAGE_TYPES.get(header.type, f"number {header.type}"),
            encoding=encoding,
            num_values=count,
            offset=position,
            header_size=body - position,
            compressed_size=header.compressed_page_size,
            uncompressed_size=header.uncompressed_page_size,
            has_checksum=header.crc != NO_CHECKSUM,
        )
        yield page
        position, number, entries = body + page.compressed_size, number + 1, entries + count * page.is_data


def _encoding_and_count(header: PageHeader) -> tuple[str | None, int]:
    details: dict[int, Any] = {
        DATA_PAGE: header.data_page_header,
        DATA_PAGE_V2: header.data_page_header_v2,
        DICTIONARY_PAGE: header.dictionary_page_header,
    }
    if header.type >= 0 and header.type not in details:
        return None, 0
    given = details.get(header.type)
    if given is None or given.num_values < 0:
        raise CorruptFileError("the page header is incomplete")
    return name_of(EncodingId, given.encoding), given.num_values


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
    has_dictionary = any(page.type == "DICTIONARY_PAGE" for page in pages)
    return has_dictionary and any(p.is_data and not str(p.encoding).endswith("DICTIONARY") for p in pages)

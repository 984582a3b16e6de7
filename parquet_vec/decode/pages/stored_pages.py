"""Reads a chunk's pages one at a time in plain Python, for inspection, `PageReader` and index checks."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from parquet_vec.decode.pages import codecs
from parquet_vec.errors import CorruptFileError, DecryptionError, ParquetError, UnsupportedFeatureError
from parquet_vec.format import thrift
from parquet_vec.format.enums import DATA_PAGE, DATA_PAGE_V2, DICTIONARY_PAGE, Codec, EncodingId, name_of
from parquet_vec.format.footer import MAGIC, Footer, Read
from parquet_vec.format.indexes.offset_index import chunk_start
from parquet_vec.format.schema.types import ColumnDescriptor
from parquet_vec.format.structs import NO_CHECKSUM, ColumnChunk, PageHeader
from parquet_vec.kernels.pages.headers import HEADER_GUESS


class StoredPage(NamedTuple):
    """Where a page's header and body start, and what the header says."""

    number: int
    start: int
    body: int
    header: PageHeader
    details: Any
    """The header of a data or dictionary page; None for any other kind."""

    @property
    def stop(self) -> int:
        """Where the next page starts."""
        return self.body + self.header.compressed_page_size

    @property
    def is_data(self) -> bool:
        """Whether the page holds rows."""
        return self.header.type in (DATA_PAGE, DATA_PAGE_V2)

    @property
    def is_dictionary(self) -> bool:
        """Whether the page holds a dictionary."""
        return self.header.type == DICTIONARY_PAGE

    @property
    def level_sizes(self) -> tuple[int, int] | tuple[None, None]:
        """The bytes of a V2 page's repetition and definition levels."""
        if self.header.type != DATA_PAGE_V2:
            return None, None
        return self.details.repetition_levels_byte_length, self.details.definition_levels_byte_length


class StoredChunk:
    """One leaf of one row group, whose entry in the footer is checked at once."""

    def __init__(self, footer: Footer, row_group: int, column: ColumnDescriptor, read: Read) -> None:
        self.footer = footer
        self.row_group = row_group
        self.column = column
        self._read = read
        try:
            if footer.decryption is not None:
                footer.require_key(row_group, column)
            self.description: ColumnChunk = footer.chunk(row_group, column.index)
            meta = self.description.meta_data
            if self.description.crypto_metadata:
                footer.require_key(row_group, column)
            if path := self.description.file_path:
                raise UnsupportedFeatureError(f"the column's pages are in another file, {path}")
            if meta is None or meta.codec < 0 or meta.total_compressed_size < 0:
                raise CorruptFileError("the column chunk's metadata is missing or incomplete")
            self.start = chunk_start(meta)
            self.entries = meta.num_values
            rows = footer.group_rows(row_group)
            if not len(MAGIC) <= self.start < footer.start:
                raise CorruptFileError(f"the column chunk starts at byte {self.start:,}, outside the data")
            if self.entries != rows and not (column.max_repetition_level and rows < self.entries < 1 << 62):
                raise CorruptFileError(f"the column chunk has {self.entries:,} values for {rows:,} rows")
        except ParquetError as error:
            self.locate(error)
            raise
        self.codec = meta.codec
        self._cipher = meta.cipher

    def locate(self, error: ParquetError, page: int | None = None) -> ParquetError:
        """Add this chunk's place to an error."""
        return error.at(self.footer.name, self.row_group, self.column.path, page)

    def pages(self) -> Iterator[StoredPage]:
        """Yield the pages up to the chunk's last value. Its size is not used, as writers misstate it."""
        position = self.start
        number = 0
        entries = 0
        while entries < self.entries:
            page = self.page_at(position, number)
            if page.is_data and (entries := entries + page.details.num_values) > self.entries:
                problem = (
                    f"the page claims {page.details.num_values:,} values, which is more than it can have"
                )
                raise self.locate(CorruptFileError(problem), number)
            yield page
            position = page.stop
            number += 1

    def page_at(self, start: int, number: int, likely_stop: int | None = None) -> StoredPage:
        """Return the page whose header starts at an offset."""
        try:
            header, body = self._header_at(start, number, likely_stop or self.footer.start)
            if not 0 <= header.compressed_page_size <= self.footer.start - body:
                raise CorruptFileError(f"a page of {header.compressed_page_size:,} bytes is outside the file")
            details: Any = {
                DATA_PAGE: header.data_page_header,
                DATA_PAGE_V2: header.data_page_header_v2,
                DICTIONARY_PAGE: header.dictionary_page_header,
            }.get(header.type)
            if header.type < 0 or (details and details.num_values < 0):
                raise CorruptFileError("the page header is incomplete")
        except ParquetError as error:
            raise self.locate(error, number) from None
        return StoredPage(number, start, body, header, details)

    def _header_at(self, start: int, number: int, likely_stop: int) -> tuple[PageHeader, int]:
        size = 0
        limit = self.footer.start
        if self._cipher:
            return self._cipher.header_at(self._read, start, limit, number)
        while start + size < limit:
            # Statistics can make a header as long as the longest value.
            size = min(
                16 * size or HEADER_GUESS, (likely_stop if start + size < likely_stop else limit) - start
            )
            if found := thrift.decode_if_whole(PageHeader, self._read(start, size)):
                return found[0], start + found[1]
        raise CorruptFileError("the pages end before all the chunk's values are found")

    def encoded_values(self, page: StoredPage, verifies_checksum: bool) -> memoryview:
        """Return the bytes of a data page that follow its levels, decompressed."""
        data = memoryview(self.contents(page, verifies_checksum))
        if page.level_sizes[0] is not None:
            offset = sum(page.level_sizes)
        else:
            offset = 0
            for encoding, max_level in (
                (page.details.repetition_level_encoding, self.column.max_repetition_level),
                (page.details.definition_level_encoding, self.column.max_definition_level),
            ):
                if encoding == EncodingId.BIT_PACKED:
                    offset += (page.details.num_values * max_level.bit_length() + 7) // 8
                elif max_level:
                    offset += 4 + int.from_bytes(data[offset : offset + 4], "little")
        if not 0 <= offset <= len(data):
            raise self.locate(CorruptFileError("the page header's sizes contradict each other"), page.number)
        return data[offset:]

    def contents(self, page: StoredPage, verifies_checksum: bool) -> bytes:
        """Return a page's bytes decompressed: its levels and then its values."""
        header = page.header
        stored = self._read(page.body, page.stop - page.body)
        try:
            sizes = [size or 0 for size in page.level_sizes]
            plaintext = self._cipher and self._cipher.decrypt_page(stored, page.number, sum(sizes))
            if verifies_checksum and header.crc != NO_CHECKSUM:
                codecs.verify_checksum(stored, header.crc)
            stored = stored if plaintext is None else plaintext
            if self.codec == Codec.UNCOMPRESSED or (
                header.type == DATA_PAGE_V2 and not page.details.is_compressed
            ):
                if self._cipher and len(stored) != header.uncompressed_page_size:
                    raise DecryptionError.mismatch("the page", "header")
                return stored
            if min(sizes) < 0 or sum(sizes) > min(len(stored), header.uncompressed_page_size):
                raise CorruptFileError("the page header's sizes contradict each other")
            self.footer.limits.check("page_bytes", header.uncompressed_page_size, "the page's size")
            codecs.check_supported(codec := name_of(Codec, self.codec))
            values = bytearray(header.uncompressed_page_size - sum(sizes))
            if values:
                codecs.decompress(codec, memoryview(stored)[sum(sizes) :], memoryview(values))
            return stored[: sum(sizes)] + values
        except ParquetError as error:
            raise self.locate(error, page.number) from None

"""Goes through the raw pages of one column, for engines that decode them by hand."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from parquet_vec.decode.encodings.registry import Encoding, values_reader
from parquet_vec.decode.pages.stored_pages import StoredChunk, StoredPage
from parquet_vec.decode.row_groups import RowGroups, read_file
from parquet_vec.decode.values.casting import cast
from parquet_vec.decode.workspace import Workspace
from parquet_vec.errors import CorruptFileError, ParquetError, UnsupportedFeatureError
from parquet_vec.format.enums import EncodingId
from parquet_vec.format.schema.types import ColumnDescriptor
from parquet_vec.kernels.tables import RowGroup
from parquet_vec.plan.columns.result_column import ResultColumn
from parquet_vec.vectors.base import ColumnVector


class DataPage(NamedTuple):
    """A data page. `data` is decompressed: repetition levels, definition levels, then values."""

    row_group: int
    value_count: int
    """The number of entries in the page, including nulls."""
    encoding: Any
    repetition_level_encoding: Any
    definition_level_encoding: Any
    repetition_levels_length: int | None
    """The bytes of the levels. It is None in a V1 page, where RLE levels start with their own length."""
    definition_levels_length: int | None
    data: bytes

    def __repr__(self) -> str:
        contents = f"{self.value_count:,} values, {self.encoding.name}, {len(self.data):,} bytes"
        return f"<DataPage of row group {self.row_group}: {contents}>"


class _Place(NamedTuple):
    """A data page, with its chunk and that chunk's dictionary page."""

    chunk: StoredChunk
    page: StoredPage
    dictionary: StoredPage | None


class PageCursor:
    """Goes through the data pages of a column with one leaf, across row groups."""

    def __init__(self, result_column: ResultColumn, row_groups: RowGroups, workspace: Workspace) -> None:
        self._workspace = workspace
        self._pages = _data_pages(result_column, row_groups, workspace)
        self._place: _Place | None = None
        self._has_looked_ahead = False
        self._dictionary: tuple[StoredPage, ColumnVector] | None = None

    def read_page(self) -> DataPage | None:
        """Return the next data page, or None after the last."""
        if not self._has_looked_ahead:
            self._place = next(self._pages, None)
        self._has_looked_ahead = False
        if self._place is None:
            return None
        chunk, page, _ = self._place
        details = page.details
        sizes = page.level_sizes
        levels = EncodingId.RLE, EncodingId.RLE  # Only a V1 page names the encodings of its levels.
        if sizes[0] is None:
            levels = details.repetition_level_encoding, details.definition_level_encoding
        try:
            values, repetitions, definitions = map(_encoding, (details.encoding, *levels))
        except ParquetError as error:
            raise chunk.locate(error, page.number) from None
        data = self._contents(chunk, page)
        return DataPage(
            chunk.row_group, details.num_values, values, repetitions, definitions, sizes[0], sizes[1], data
        )

    def read_dictionary_page(self) -> ColumnVector | None:
        """Return the dictionary of the latest page's chunk, or None if it has none.

        Before any page has been read, it is the dictionary of the first page's chunk.
        """
        if self._place is None and not self._has_looked_ahead:
            self._place = next(self._pages, None)
            self._has_looked_ahead = True
        if self._place is None or self._place.dictionary is None:
            return None
        page = self._place.dictionary
        if not (self._dictionary and self._dictionary[0] is page):
            chunk = self._place.chunk
            try:
                self._dictionary = page, _decode_dictionary(chunk.column, page, self._contents(chunk, page))
            except ParquetError as error:
                raise chunk.locate(error, page.number) from None
        return self._dictionary[1]

    def _contents(self, chunk: StoredChunk, page: StoredPage) -> bytes:
        data = chunk.contents(page, self._workspace.settings.verify_checksums)
        self._workspace.check_source()
        return data


def _data_pages(result_column: ResultColumn, row_groups: RowGroups, workspace: Workspace) -> Iterator[_Place]:
    """Yield each data page that has entries, in the files that store the column."""
    for number, row_group in row_groups.table[:, [RowGroup.file, RowGroup.number]].tolist():
        file = row_groups.files[number]
        dictionary = None
        if field := result_column.in_file(file.footer):
            chunk = StoredChunk(
                file.footer, row_group, next(field.leaves()), partial(read_file, file, workspace)
            )
            if chunk.column.refusal:
                raise chunk.locate(UnsupportedFeatureError(chunk.column.refusal))
            for page in chunk.pages():
                if page.is_dictionary:
                    dictionary = page
                elif page.is_data and page.details.num_values:
                    yield _Place(chunk, page, dictionary)


def _decode_dictionary(column: ColumnDescriptor, page: StoredPage, data: bytes) -> ColumnVector:
    encoding = page.details.encoding
    count = page.details.num_values
    if count > 8 * len(data):  # No value takes less than one bit.
        raise CorruptFileError(f"the dictionary claims {count:,} values, which is more than it can have")
    required = replace(column, max_definition_level=0)
    reader = values_reader(
        EncodingId.PLAIN if encoding == EncodingId.PLAIN_DICTIONARY else encoding, required
    )
    reader.init_from_page(count, data)
    vector = reader.allocate_vector(count)
    reader.read_vector(vector)
    return cast(vector.take(np.arange(count)), column.logical_type.as_values())


def _encoding(number: int) -> Any:
    try:
        return Encoding(number)
    except ValueError:
        raise UnsupportedFeatureError(f"the encoding number {number} is not supported") from None

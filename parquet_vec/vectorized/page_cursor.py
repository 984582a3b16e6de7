"""The pages of one column, for engines that decode them by hand."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from parquet_vec.column.chunk import Chunk, Part, Run
from parquet_vec.column.page_loader import PageLoader
from parquet_vec.column.page_walk import PageWalker
from parquet_vec.column.value_decoder import ValueDecoder
from parquet_vec.encodings.registry import Encoding
from parquet_vec.errors import ParquetError, UnsupportedFeatureError
from parquet_vec.format.page_header import HEADER_ROW
from parquet_vec.kernels.runs import DEFINITION_SIZE, REPETITION_SIZE
from parquet_vec.plan.projection import Output
from parquet_vec.vectors.base import ColumnVector


class DataPage(NamedTuple):
    """A data page. `data` is decompressed: repetition levels, definition levels, then values."""

    row_group: int
    value_count: int
    """Nulls included."""
    encoding: Any
    repetition_level_encoding: Any
    definition_level_encoding: Any
    repetition_levels_length: int | None
    """None in a V1 page, where RLE levels start with their own length."""
    definition_levels_length: int | None
    data: bytes

    def __repr__(self) -> str:
        contents = f"{self.value_count:,} values, {self.encoding.name}, {len(self.data):,} bytes"
        return f"<DataPage of row group {self.row_group}: {contents}>"


class PageCursor:
    """Goes through the data pages of a column with one leaf, across row groups."""

    def __init__(self, output: Output, parts: Iterable[Part], walker: PageWalker) -> None:
        self._walker = walker
        fields = ((part, output.in_file(part.footer)) for part in parts)
        chunks = (Chunk(part, next(field.leaves())) for part, field in fields if field)
        self._runs: Iterator[Run] = (run for chunk in chunks for run in walker.walk(chunk))
        self._run: Run | None = None
        self._has_looked_ahead = False
        self._dictionary: tuple[Chunk, ColumnVector] | None = None

    def _advance(self) -> None:
        self._walker.run_entries = 1
        self._run = next(self._runs, None)

    def read_page(self) -> DataPage | None:
        """The next data page; None after the last."""
        if not self._has_looked_ahead:
            self._advance()
        self._has_looked_ahead, run = False, self._run
        if run is None:
            return None
        try:
            encodings = list(map(_encoding, (run.encoding, run.repetition_encoding, run.definition_encoding)))
            data = PageLoader(run.chunk.column, self._walker.window, self._walker.workspace).page_bytes(run)
            self._walker.window.check()
        except ParquetError as error:
            raise run.chunk.locate(error, run.first_page) from None
        header = HEADER_ROW.unpack(run.headers)
        sizes = [None if header[size] < 0 else header[size] for size in (REPETITION_SIZE, DEFINITION_SIZE)]
        return DataPage(run.chunk.part.row_group, run.entries, *encodings, *sizes, data)  # type: ignore[call-arg]

    def read_dictionary_page(self) -> ColumnVector | None:
        """The dictionary of the chunk that the latest page is from, or the first page will be; else None."""
        if self._run is None and not self._has_looked_ahead:
            self._advance()
            self._has_looked_ahead = True
        chunk = self._run and self._run.chunk
        if not (chunk and chunk.dictionary):
            return None
        if not (self._dictionary and self._dictionary[0] is chunk):
            column = replace(chunk.column, logical_type=chunk.column.logical_type.as_values())
            self._dictionary = chunk, ValueDecoder(column, self._walker).read_dictionary(chunk)
        return self._dictionary[1]


def _encoding(number: int) -> Any:
    try:
        return Encoding(number)
    except ValueError:
        raise UnsupportedFeatureError(f"the encoding number {number} is not supported") from None

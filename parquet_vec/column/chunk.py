"""The units that a column is read in: the wanted rows of a row group, its chunks, and runs of pages."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from parquet_vec.errors import CorruptFileError, ParquetError, UnsupportedFeatureError
from parquet_vec.format.enums import Codec, name_of
from parquet_vec.format.footer import MAGIC, Footer
from parquet_vec.format.offset_index import chunk_start
from parquet_vec.format.structs import ColumnChunk
from parquet_vec.format.types import ColumnDescriptor
from parquet_vec.kernels.compute import bitmap
from parquet_vec.kernels.runs import HEADER_BYTES
from parquet_vec.storage.source import Source

_FEW_ROWS = 256
_FIRST_BYTE = len(MAGIC)
_CODEC_NAMES = {int(codec): codec.name for codec in Codec}


class Selection(NamedTuple):
    """Some rows of a row group: a padded bitmap, with `size` bits set, all from `start` to `stop`."""

    bits: np.ndarray
    size: int
    start: int
    stop: int

    def count_in(self, row: int, rows: int) -> int:
        """How many of the `rows` rows from `row` on are selected."""
        return bitmap.count_range(self.bits, row, rows)


class Part(NamedTuple):
    """The wanted rows of one row group: `rows` of them, and all if there is no `selection`."""

    source: Source
    footer: Footer
    file_number: int
    row_group: int
    rows: int
    selection: Selection | None = None
    fetched: object = None
    """Keeps the remote bytes that a filter has read, since the result may need them too."""


class Span(NamedTuple):
    """Consecutive pages of a chunk: their bytes, and the number and first row of the first one."""

    start: int
    stop: int
    page: int
    row: int


class Chunk:
    """One column of a part."""

    __slots__ = (
        "codec", "column", "dictionary", "entries", "flat_selection", "full_size", "is_finished",
        "key_ranges", "limit", "part", "rows", "selection", "start", "stop",
    )  # fmt: skip

    def __init__(self, part: Part, column: ColumnDescriptor) -> None:
        footer, row_group, selection = part.footer, part.row_group, part.selection
        self.part, self.column, self.selection, self.limit = part, column, selection, footer.start
        self.flat_selection = None if column.max_repetition_level else selection
        self.rows = rows = footer.row_groups[row_group].num_rows
        try:
            chunk = footer.chunk(row_group, column.index)
            meta = chunk.meta_data
            if chunk.crypto_metadata:
                raise UnsupportedFeatureError("the column is encrypted, and encryption is not supported")
            if column.refusal:
                raise UnsupportedFeatureError(column.refusal)
            if chunk.file_path:
                raise UnsupportedFeatureError(f"the column's pages are in another file, {chunk.file_path}")
            if meta is None or (codec := meta.codec) < 0 or (size := meta.total_compressed_size) < 0:
                raise CorruptFileError("the column chunk's metadata is missing or incomplete")
            self.start = start = chunk_start(meta)
            if not _FIRST_BYTE <= start < self.limit:
                raise CorruptFileError(f"the column chunk starts at byte {start:,}, outside the data")
            self.entries = entries = meta.num_values
            if entries != rows and not (column.max_repetition_level and rows < entries < 1 << 62):
                raise CorruptFileError(f"the column chunk has {entries:,} values for {rows:,} rows")
        except ParquetError as error:
            raise self.locate(error) from None
        # Only a hint: some writers leave the dictionary page, or its header, out of the size.
        self.stop = start + size if start + size < self.limit else self.limit
        self.full_size = full_size if (full_size := meta.total_uncompressed_size) > 0 else 0
        self.codec = codec and (_CODEC_NAMES.get(codec) or name_of(Codec, codec))
        self.dictionary: Run | None = None
        """The dictionary page, once the walk has passed it."""
        self.key_ranges: np.ndarray | None = None
        """In joined chunks: for each data page, the start and size of its part of the dictionary."""
        self.is_finished = False
        """Set to end the walk early, when no later page has a wanted row."""

    @property
    def description(self) -> ColumnChunk:
        """Its entry in the footer. Few reads need that again, and keeping thousands slows the collector."""
        return self.part.footer.chunk(self.part.row_group, self.column.index)

    @property
    def is_sparse(self) -> bool:
        """Whether the wanted rows are so few, or so close together, that many pages may have none."""
        wanted = self.selection
        return wanted is not None and (
            wanted.size < _FEW_ROWS or 2 * (wanted.stop - wanted.start) < self.rows
        )

    def locate(self, error: ParquetError, page: int | None = None) -> ParquetError:
        """Add this chunk's place to an error."""
        return error.at(self.part.source.name, self.part.row_group, self.column.path, page)


class Run(NamedTuple):
    """Consecutive pages of one encoding, which kernels decode in one call."""

    chunk: Any
    """None for a dictionary page, which its chunk refers to."""
    headers: bytearray
    """A header row for each page."""
    first_page: int
    first_row: int | None
    """None where only the repetition levels of the pages before can tell."""
    is_last: bool
    first_entry: int
    entries: int
    start: int
    """The end of the first header."""
    stop: int
    full_size: int
    level_bytes: int
    """The bytes of V2 levels, which are never compressed."""
    is_compressed: int
    has_checksum: int
    encoding: int
    repetition_encoding: int
    definition_encoding: int

    @property
    def pages(self) -> int:
        """The number of pages."""
        return len(self.headers) // HEADER_BYTES

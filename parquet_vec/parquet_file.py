"""`ParquetFile`: one file, with its footer parsed once."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, Self, Unpack

from parquet_vec.files.discovery import single_file
from parquet_vec.files.file_set import FileSet
from parquet_vec.files.opening import open_file
from parquet_vec.format.footer import Footer
from parquet_vec.format.schema.schema import Schema
from parquet_vec.option_help import shows_options
from parquet_vec.options import DEFAULT_BATCH_SIZE, DEFAULTS
from parquet_vec.plan.plan import Plan
from parquet_vec.read.int96 import with_int96_units_settled
from parquet_vec.read.table import read_plan
from parquet_vec.stats import ReadStats
from parquet_vec.storage.source import Reader
from parquet_vec.table import Table

if TYPE_CHECKING:
    import pyarrow as pa

    from parquet_vec.inspect.metadata import FileMetaData
    from parquet_vec.inspect.pages import ColumnSize, PageInfo
    from parquet_vec.option_types import Options, OptionsWithoutColumns, OptionsWithoutColumnsOrRowGroups
    from parquet_vec.read.stream.batch_reader import BatchReader

_ROWS_PER_CONVERSION = 4096
_AS_OPENED: Any = ...
"""Stands for "as given to `ParquetFile`" in the options that pyarrow takes by position.

None cannot be their default, because it would reset an option that the file was opened with.
"""


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not _AS_OPENED}


class ParquetFile:
    """A file to inspect, and to read any number of times. Thread-safe, fork-safe and picklable.

    Options given here are the defaults of its reads.
    """

    @shows_options
    def __init__(self, source: Any, **options: Unpack[Options]) -> None:
        self._options = chosen = DEFAULTS.updated(options)
        opened = single_file(source, chosen.filesystem, chosen.storage_options)
        opened.is_mapped = chosen.memory_map
        self._reader: Reader | None = opened.open()
        self._file = open_file(opened, self._reader, chosen.limits, ReadStats(), decryption=chosen.decryption)
        self.closed = False

    @property
    def schema(self) -> Schema:
        """The file's columns. `schema.column(path)` describes a leaf."""
        return self._file.footer.schema

    @property
    def schema_arrow(self) -> pa.Schema:
        """The file's columns as a `pyarrow.Schema`."""
        return self.schema.to_arrow_schema()

    @property
    def metadata(self) -> FileMetaData:
        """The footer: row groups, column chunks and statistics, by pyarrow's names."""
        from parquet_vec.inspect.metadata import FileMetaData

        return FileMetaData(self._file.footer)

    @property
    def footer(self) -> Footer:
        """The parsed footer, which is for this package's own use. `metadata` is the public view of it."""
        return self._file.footer

    @property
    def num_rows(self) -> int:
        """The rows in all row groups."""
        return self._file.footer.num_rows

    @property
    def num_row_groups(self) -> int:
        """The number of row groups."""
        return self._file.footer.num_row_groups

    @shows_options
    def read(self, columns: Any = _AS_OPENED, **options: Unpack[OptionsWithoutColumns]) -> Table:
        """Read into a `Table`."""
        return read_plan(self._plan(options | _given(columns=columns)), ReadStats())

    @shows_options
    def read_row_group(
        self, i: int, columns: Any = _AS_OPENED, **options: Unpack[OptionsWithoutColumnsOrRowGroups]
    ) -> Table:
        """Read one row group."""
        return self.read(columns, row_groups=[i], **options)

    @shows_options
    def read_row_groups(
        self,
        row_groups: Iterable[int],
        columns: Any = _AS_OPENED,
        **options: Unpack[OptionsWithoutColumnsOrRowGroups],
    ) -> Table:
        """Read these row groups, in this order."""
        return self.read(columns, row_groups=row_groups, **options)

    @shows_options
    def iter_batches(
        self,
        batch_size: int = DEFAULT_BATCH_SIZE,
        row_groups: Any = _AS_OPENED,
        columns: Any = _AS_OPENED,
        **options: Unpack[OptionsWithoutColumnsOrRowGroups],
    ) -> BatchReader:
        """Read as tables of `batch_size` rows, in flat memory."""
        from parquet_vec.read.stream.batch_reader import BatchReader

        plan = self._plan({**options, **_given(row_groups=row_groups, columns=columns)})
        stats = ReadStats()
        return BatchReader(with_int96_units_settled(plan, stats), batch_size, stats)

    def scan_contents(self, columns: Any = _AS_OPENED, batch_size: int = DEFAULT_BATCH_SIZE) -> int:
        """Decode the columns, keep nothing, and return the number of rows."""
        return sum(map(len, self.iter_batches(batch_size, columns=columns)))

    @shows_options
    def iter_rows(
        self, batch_size: int = _ROWS_PER_CONVERSION, **options: Unpack[Options]
    ) -> Iterator[dict[str, Any]]:
        """Read as a dict for each row, converting `batch_size` rows at a time."""
        from parquet_vec.read.stream.batch_reader import RowIterator

        return RowIterator(self.iter_batches(batch_size, **options))

    def pages(self, column: str | int) -> list[PageInfo]:
        """Return a named tuple for each page of a column, from the headers alone.

        An integer is a leaf's number.
        """
        from parquet_vec.inspect.pages import list_pages

        self._open()
        return list_pages(self._file, column)

    def column_sizes(self) -> list[ColumnSize]:
        """Return a named tuple of each leaf's sizes, encodings and indexes. This reads every page header."""
        from parquet_vec.inspect.pages import column_sizes

        self._open()
        return column_sizes(self._file)

    def close(self) -> None:
        """Let go of the file. Reads that have started keep it open until they end."""
        self._reader = None
        self.closed = True

    def _open(self) -> Reader:
        if self.closed:
            raise ValueError(f"{self._file.source.name} is closed")
        reader = self._reader = self._reader or self._file.source.open()
        return reader

    def _plan(self, options: dict[str, Any]) -> Plan:
        chosen = self._options.updated(options)
        reader = self._open()
        file = self._file
        if chosen.decryption is not file.footer.decryption:
            file = open_file(file.source, reader, chosen.limits, ReadStats(), decryption=chosen.decryption)
        return Plan(FileSet([file], reader), chosen)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_reader": None}

    def __repr__(self) -> str:
        shape = f"{self.num_rows:,} rows, {len(self.schema)} columns, {self.num_row_groups} row groups"
        return f"<ParquetFile {self._file.source.name!r}: {shape}>"

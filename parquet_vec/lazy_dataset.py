"""`Dataset`: files that are listed once, and read any number of times."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from parquet_vec.extras import require
from parquet_vec.format.schema import Schema
from parquet_vec.options import DEFAULTS, positive
from parquet_vec.plan.plan import Plan
from parquet_vec.read.batches import DEFAULT_BATCH_SIZE, BatchReader
from parquet_vec.read.int96 import with_int96_units_settled
from parquet_vec.read.splits import DEFAULT_SPLIT_BYTES, Split, split_plan
from parquet_vec.read.table_read import read_plan
from parquet_vec.sources.file_set import open_file_set
from parquet_vec.stats import ReadStats
from parquet_vec.table import Table

if TYPE_CHECKING:
    import polars as pl


class Dataset:
    """Files to read any number of times, as `dataset` gives them. Thread-safe and picklable."""

    def __init__(self, source: Any, **options: Any) -> None:
        self.options = DEFAULTS.updated(options)
        """The defaults of its reads."""
        if isinstance(source, Dataset):
            self.options, self._file_set = source.options.narrowed(options), source._file_set
        else:
            self._file_set = open_file_set(source, self.options, ReadStats())

    @property
    def files(self) -> list[str]:
        """The paths or URLs of the files, in the order in which they are read."""
        return [file.source.name for file in self._file_set.files]

    @property
    def schema(self) -> Schema:
        """The columns that a read with no further options gives."""
        return with_int96_units_settled(self.plan({}, ReadStats()), ReadStats()).schema

    def read(self, **options: Any) -> Table:
        """Read into a `Table`."""
        stats = ReadStats()
        return read_plan(self.plan(options, stats), stats)

    def iter_batches(self, batch_size: int = DEFAULT_BATCH_SIZE, **options: Any) -> BatchReader:
        """Read as tables of `batch_size` rows, in flat memory."""
        stats = ReadStats()
        return BatchReader(self.plan(options, stats), batch_size, stats)

    def plan_splits(self, *, target_bytes: int = DEFAULT_SPLIT_BYTES, **options: Any) -> list[Split]:
        """Divide a read into `Split`s of about `target_bytes`."""
        return split_plan(self.plan(options, ReadStats()), positive("target_bytes", target_bytes))

    def head(self, n: int = 5, **options: Any) -> Table:
        """The first `n` rows of a read."""
        with self.iter_batches(max(n, 1), **options) as batches:
            batch = next(batches, None)
        return self.read(**options | {"rows": slice(0)}) if batch is None else batch[:n]

    def count_rows(self, filters: Any = None) -> int:
        """The number of rows that match."""
        return self.read(columns=[], filters=filters).num_rows

    def with_fixed_schema(self) -> Dataset:
        """A dataset of the same files whose reads all have this one's types, whatever their filters."""
        return self

    def plan(self, given: Mapping[str, Any], stats: ReadStats) -> Plan:
        """Open the files that a read with these options needs, and plan it."""
        return Plan(self._file_set, self.options.narrowed(given))

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """A new scan of all the rows."""
        return self.with_fixed_schema().iter_batches().__arrow_c_stream__(requested_schema)

    def scan_polars(self) -> pl.LazyFrame:
        """A lazy frame that passes its columns, row limit and predicates down to the reader."""
        require("polars")
        from parquet_vec.read.polars_scan import scan_polars

        return scan_polars(self.with_fixed_schema())


def dataset(source: Any, **options: Any) -> Dataset:
    """List the files of a source, and open none. The options are the defaults of the dataset's reads."""
    return Dataset(source, **options)

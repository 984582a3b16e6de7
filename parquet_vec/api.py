"""The public read functions. Their options are the fields of `ReadOptions`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from parquet_vec.format.schema.schema import Schema
from parquet_vec.lazy_dataset import Dataset
from parquet_vec.options import DEFAULT_BATCH_SIZE, DEFAULT_SPLIT_BYTES
from parquet_vec.table import Table

if TYPE_CHECKING:
    from parquet_vec.inspect.metadata import FileMetaData
    from parquet_vec.read.splits import Split
    from parquet_vec.read.stream.batch_reader import BatchReader


def read_table(source: Any, **options: Any) -> Table:
    """Read a file, buffer, file object, URL, directory, glob or `Split`, or several, into a `Table`.

    The options, such as `columns` and `filters`, are the fields of `ReadOptions`.
    """
    return Dataset(source, **options).read()


def iter_batches(source: Any, batch_size: int = DEFAULT_BATCH_SIZE, **options: Any) -> BatchReader:
    """Read a source as tables of `batch_size` rows, in flat memory. It takes what `read_table` takes."""
    return Dataset(source, **options).iter_batches(batch_size)


def plan_splits(source: Any, *, target_bytes: int = DEFAULT_SPLIT_BYTES, **options: Any) -> list[Split]:
    """Divide a read into `Split`s of about `target_bytes`. It takes what `read_table` takes.

    Row groups that partition columns, statistics or bloom filters rule out are in no split.
    """
    return Dataset(source, **options).plan_splits(target_bytes=target_bytes)


def read_metadata(source: Any, **options: Any) -> FileMetaData:
    """The footer of one file, as `ParquetFile.metadata` gives it."""
    from parquet_vec.parquet_file import ParquetFile

    with ParquetFile(source, **options) as file:
        return file.metadata


def read_schema(source: Any, **options: Any) -> Schema:
    """The columns that `read_table` gives for a source."""
    return Dataset(source, **options).schema

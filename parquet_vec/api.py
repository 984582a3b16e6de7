"""The public read functions."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Unpack

from parquet_vec.files.discovery import opened_if_file
from parquet_vec.format.schema.schema import Schema
from parquet_vec.lazy_dataset import Dataset
from parquet_vec.option_help import shows_options
from parquet_vec.options import DEFAULT_BATCH_SIZE, DEFAULT_SPLIT_BYTES
from parquet_vec.table import Table

if TYPE_CHECKING:
    from parquet_vec.inspect.metadata import FileMetaData
    from parquet_vec.option_types import Options
    from parquet_vec.read.splits import Split
    from parquet_vec.read.stream.batch_reader import BatchReader


@shows_options
def read_table(source: Any, **options: Unpack[Options]) -> Table:
    """Read a file, buffer, file object, URL, directory, glob or `Split`, or several, into a `Table`."""
    return Dataset(opened_if_file(source, options), **options).read()


@shows_options
def iter_batches(
    source: Any, batch_size: int = DEFAULT_BATCH_SIZE, **options: Unpack[Options]
) -> BatchReader:
    """Read a source as tables of `batch_size` rows, in flat memory."""
    return Dataset(opened_if_file(source, options), **options).iter_batches(batch_size)


@shows_options
def plan_splits(
    source: Any, *, target_bytes: int = DEFAULT_SPLIT_BYTES, **options: Unpack[Options]
) -> list[Split]:
    """Divide a read into `Split`s of about `target_bytes`.

    Row groups that partition columns, statistics or bloom filters rule out are in no split.
    """
    return Dataset(source, **options).plan_splits(target_bytes=target_bytes)


@shows_options
def read_metadata(source: Any, **options: Unpack[Options]) -> FileMetaData:
    """The footer of one file, as `ParquetFile.metadata` gives it."""
    from parquet_vec.parquet_file import ParquetFile

    with ParquetFile(source, **options) as file:
        return file.metadata


@shows_options
def read_schema(source: Any, **options: Unpack[Options]) -> Schema:
    """The columns that `read_table` gives for a source."""
    return Dataset(source, **options).schema

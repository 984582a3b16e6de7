"""`pyarrow.parquet`'s other ways to read, so that a program needs only its import changed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from parquet_vec.api import read_table
from parquet_vec.lazy_dataset import Dataset
from parquet_vec.table import Table


def read_pandas(source: Any, columns: Sequence[str] | None = None, **options: Any) -> Table:
    """`read_table`, whose `to_pandas` always has the saved index."""
    return read_table(source, columns=columns, **options)


class ParquetDataset(Dataset):
    """`dataset`, with pyarrow's arguments."""

    def __init__(self, path_or_paths: Any, filesystem: Any = None, **options: Any) -> None:
        super().__init__(path_or_paths, filesystem=filesystem, **options)

    def read(self, columns: Sequence[str] | None = None, **options: Any) -> Table:
        """Read into a `Table`."""
        return super().read(**options if columns is None else {**options, "columns": columns})

    read_pandas = read

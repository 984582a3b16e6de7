"""`pyarrow.parquet`'s other ways to read, so that a program needs only its import changed."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Unpack

from parquet_vec.api import read_table
from parquet_vec.lazy_dataset import Dataset
from parquet_vec.option_help import shows_options
from parquet_vec.table import Table

if TYPE_CHECKING:
    from parquet_vec.option_types import OptionsWithoutColumns, OptionsWithoutFilesystem


@shows_options
def read_pandas(
    source: Any, columns: Iterable[str] | None = None, **options: Unpack[OptionsWithoutColumns]
) -> Table:
    """`read_table`, whose `to_pandas` always has the saved index."""
    return read_table(source, columns=columns, **options)


class ParquetDataset(Dataset):
    """`dataset`, with pyarrow's arguments."""

    @shows_options
    def __init__(
        self, path_or_paths: Any, filesystem: Any = None, **options: Unpack[OptionsWithoutFilesystem]
    ) -> None:
        super().__init__(path_or_paths, filesystem=filesystem, **options)

    @shows_options
    def read(self, columns: Iterable[str] | None = None, **options: Unpack[OptionsWithoutColumns]) -> Table:
        """Read into a `Table`."""
        return super().read(**options if columns is None else {**options, "columns": columns})

    read_pandas = read

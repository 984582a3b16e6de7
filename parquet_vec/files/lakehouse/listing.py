"""Lists the files of a Delta Lake or Iceberg table for a dataset."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from parquet_vec.extras import is_instance, require
from parquet_vec.files.found_files import FoundFiles
from parquet_vec.files.lakehouse.table import LakeTable
from parquet_vec.files.listing import Listing
from parquet_vec.options import ReadOptions
from parquet_vec.storage.source import BufferSource

# This is the Thrift of a footer with version 1, a schema that is only a root, and no row groups.
_EMPTY_FOOTER = b"\x15\x02\x19\x1c\x48\x06schema\x15\x00\x00\x16\x00\x19\x0c\x00"
_EMPTY_FILE = b"PAR1" + _EMPTY_FOOTER + len(_EMPTY_FOOTER).to_bytes(4, "little") + b"PAR1"


class TableListing(Listing):
    """The files of a table, followed by an empty file in memory.

    Every plan needs a file, so that one stands in if the table has none, or if filters rule them all out.
    """

    def __init__(self, source: Any, options: ReadOptions, open_dataset: Callable[..., Any]) -> None:
        """List a table. `open_dataset` makes a dataset of any source, for the rows that this must read."""
        self.table = table = _describe(source, options, open_dataset)
        self.table_columns = table.columns
        self.options = options if table.filters is None else options.narrowed({"filters": table.filters})
        self.opened = {}
        found = FoundFiles()
        for file in table.files:
            found.add_source(file.source)
        self._take(found.add_source(BufferSource(_EMPTY_FILE, table.name, counts_reads=False)))

    @property
    def names(self) -> list[str]:
        return [file.source.name for file in self.table.files]

    def __repr__(self) -> str:
        count = len(self.table.files)
        return (
            f"<Dataset of {count:,} {'file' if count == 1 else 'files'}, from the table {self.table.name!r}>"
        )


def _describe(source: Any, options: ReadOptions, open_dataset: Callable[..., Any]) -> LakeTable:
    if isinstance(source, LakeTable):
        return source
    require("pyarrow")
    if is_instance(source, "deltalake", "DeltaTable"):
        require("deltalake")
        from parquet_vec.files.lakehouse import delta

        return delta.describe(source, options)
    require("pyiceberg")
    from parquet_vec.files.lakehouse import iceberg

    return iceberg.describe(source, options, open_dataset)

"""`ParquetFile`, whose metadata is pyarrow's and whose reads are ours."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa
from pyarrow.parquet import core as pq

from parquet_vec import parquet_file
from parquet_vec.pyarrow.errors import (
    UnsupportedReadError,
    as_pyarrow_errors,
    checked_decryption,
    refuse_memory_pool,
)
from parquet_vec.pyarrow.sources import (
    LIMITS,
    dictionary_paths,
    footer_as_file,
    located,
    repetitive_text,
    thread_count,
)
from parquet_vec.pyarrow.tables import Column, Decoded
from parquet_vec.table import Table

Names = Sequence[str] | None


class ParquetFile(pq.ParquetFile):
    """One file to inspect and read. It takes the arguments of `pyarrow.parquet.ParquetFile`."""

    def __init__(
        self,
        source: Any,
        *,
        metadata: pq.FileMetaData | None = None,
        filesystem: Any = None,
        decryption_properties: Any = None,
        page_checksum_verification: bool = True,
        memory_pool: None = None,
        **options: Any,
    ) -> None:
        refuse_memory_pool(memory_pool)
        decryption = checked_decryption(decryption_properties)
        source, filesystem = located(source, filesystem)
        if decryption is None:
            super().__init__(source, filesystem=filesystem, **options)
        with as_pyarrow_errors():
            self._file = parquet_file.ParquetFile(
                source,
                filesystem=filesystem,
                decryption=decryption,
                limits=LIMITS,
                page_checksum_verification=page_checksum_verification,
                memory_map=options.get("memory_map"),
            )
            self._dictionaries = dictionary_paths(self._file.schema, options.get("read_dictionary"))
        self._int96_unit = options.get("coerce_int96_timestamp_unit")
        if decryption is not None:
            decrypted = footer_as_file(self._file.footer, {}).metadata
            super().__init__(source, metadata=decrypted, filesystem=filesystem, **options)
        if metadata is not None and not metadata.equals(self.metadata):
            raise UnsupportedReadError("metadata must be that of the file's own footer")

    def read(self, columns: Names = None, use_threads: bool = True, use_pandas_metadata: bool = False) -> Any:
        """Read the file into a `pyarrow.Table`."""
        return self.read_row_groups(range(self.num_row_groups), columns, use_threads, use_pandas_metadata)

    def read_row_group(
        self, i: int, columns: Names = None, use_threads: bool = True, use_pandas_metadata: bool = False
    ) -> pa.Table:
        """Read one row group into a `pyarrow.Table`."""
        return self.read_row_groups([i], columns, use_threads, use_pandas_metadata)

    def read_row_groups(
        self,
        row_groups: Iterable[int],
        columns: Names = None,
        use_threads: bool = True,
        use_pandas_metadata: bool = False,
    ) -> pa.Table:
        """Read some row groups, in this order, into a `pyarrow.Table`."""
        schema, options = self._choose(row_groups, columns, use_threads, use_pandas_metadata)
        with as_pyarrow_errors():
            if "schema" not in options:
                options["read_dictionary"] = self._dictionaries + repetitive_text(self._file.footer, schema)
            table = self._file.read(int96_unit=self._int96_unit, **options)
            decoded = _decoded(table, schema, options["threads"])
            del table  # so that each vector is freed once it has been converted
            return decoded.to_table()

    def iter_batches(
        self,
        batch_size: int = 65536,
        row_groups: Iterable[int] | None = None,
        columns: Names = None,
        use_threads: bool = True,
        use_pandas_metadata: bool = False,
    ) -> Iterator[pa.RecordBatch]:
        """Read as `pyarrow.RecordBatch`es of at most `batch_size` rows, in flat memory."""
        if batch_size <= 0:
            raise ValueError("batch_size must be greater than zero")
        schema, options = self._choose(row_groups, columns, use_threads, use_pandas_metadata)
        # pyarrow's batches end with each row group if they have a dictionary.
        mode = "aligned" if any(map(pa.types.is_dictionary, schema.types)) else "per_batch"
        with as_pyarrow_errors():
            unit = self._int96_unit or "ns"  # every batch must have the same type
            tables = self._file.iter_batches(batch_size, dictionary_mode=mode, int96_unit=unit, **options)
        return _record_batches(tables, schema)

    def scan_contents(self, columns: Names = None, batch_size: int = 65536) -> int:
        """Decode the columns, keep nothing, and return the number of rows."""
        _, options = self._choose(None, columns, use_threads=True, use_pandas_metadata=False)
        with as_pyarrow_errors():
            return sum(map(len, self._file.iter_batches(batch_size, dictionary_mode="per_batch", **options)))

    def close(self, force: bool = False) -> None:
        """Close the file. A file object that the caller opened stays open, unless `force` is true."""
        super().close(force)
        if self.closed:
            self._file.close()

    def _choose(
        self, row_groups: Iterable[int] | None, columns: Names, use_threads: bool, use_pandas_metadata: bool
    ) -> tuple[pa.Schema, dict[str, Any]]:
        """Return the schema that pyarrow gives a read, and our options for the same read."""
        numbers = None if row_groups is None else list(row_groups)
        if numbers and min(numbers) < 0:
            raise pa.ArrowInvalid(f"a row group's number cannot be negative, but is {min(numbers)}")
        schema = super().read_row_groups([], columns, False, use_pandas_metadata).schema
        options = {"row_groups": numbers, "threads": thread_count(use_threads)}
        if columns is None:
            return schema, options | {"read_dictionary": self._dictionaries}
        whole = self.schema_arrow
        if all(whole.get_field_index(f.name) >= 0 and whole.field(f.name) == f for f in schema):
            return schema, options | {"columns": schema.names, "read_dictionary": self._dictionaries}
        # Only some leaves of a nested column are wanted, or several columns have one name.
        return schema, options | {"schema": schema}


def _decoded(table: Table, schema: pa.Schema, threads: int) -> Decoded:
    return Decoded(list(map(Column, schema, table.columns)), table.num_rows, schema.metadata, threads)


def _record_batches(tables: Any, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    with as_pyarrow_errors(), tables:
        for table in tables:
            yield from _decoded(table, schema, threads=1).to_table().to_batches()

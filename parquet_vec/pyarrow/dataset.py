"""`read_table` and `ParquetDataset`, which read a file, a directory or a list of files."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa
from pyarrow.parquet import core as pq

from parquet_vec.api import read_metadata
from parquet_vec.files.opening import Opener
from parquet_vec.format.footer import Footer
from parquet_vec.format.schema.schema import Schema, occurrences
from parquet_vec.format.writers import pandas_index
from parquet_vec.plan.files.file_choice import partition_filter_for
from parquet_vec.pyarrow.differing_files import in_schema_order, is_widened, with_common_dtypes
from parquet_vec.pyarrow.errors import as_pyarrow_errors, checked_decryption, refuse_memory_pool
from parquet_vec.pyarrow.partitions import Keys, list_files
from parquet_vec.pyarrow.sources import (
    LIMITS,
    dictionary_paths,
    footer_as_file,
    located,
    repetitive_text,
    thread_count,
)
from parquet_vec.pyarrow.tables import Column, Decoded
from parquet_vec.stats import ReadStats
from parquet_vec.table import Table


class Files:
    """The listed files of a source, with the `schema` that pyarrow gives them.

    The arguments are those of `pyarrow.parquet.ParquetDataset`. `file_options` only shape that schema.
    """

    def __init__(
        self,
        source: Any,
        filesystem: Any = None,
        schema: pa.Schema | None = None,
        *,
        filters: Any = None,
        partitioning: Any = "hive",
        ignore_prefixes: Sequence[str] | None = None,
        memory_map: bool = False,
        decryption_properties: Any = None,
        page_checksum_verification: bool = True,
        **file_options: Any,
    ) -> None:
        self._source, self._filesystem = located(source, filesystem)
        self._declared = schema
        self._int96_unit = file_options.get("coerce_int96_timestamp_unit")
        self._filters = None if filters is None else pq.filters_to_expression(filters)
        self._uses_directories = partitioning is not None
        dataset, theirs = list_files(
            self._source,
            self._filesystem,
            partitioning,
            ignore_prefixes,
            limits=LIMITS,
            memory_map=memory_map,
            decryption=checked_decryption(decryption_properties),
            page_checksum_verification=page_checksum_verification,
        )
        self._is_empty = dataset is None
        if dataset is None:
            self.schema = theirs.schema if schema is None else schema
            return
        if dataset.listing.table_columns:  # The first file's schema is not that of the table.
            raise TypeError("read a Delta Lake or Iceberg table with parquet_vec.read_table")
        self._dataset = dataset
        (self._first,) = self._footers(1)
        has_keys = self._uses_directories and schema is None
        declared = theirs.partitioning if theirs and partitioning != "hive" else None
        self._keys = Keys(dataset.listing.partitions if has_keys else None, declared, self._first)
        self._dictionaries = dictionary_paths(self._first.schema, file_options.get("read_dictionary"))
        file_options |= {"buffer_size": 0, "read_dictionary": self._dictionaries}
        stored = footer_as_file(self._first, file_options).schema_arrow
        self.schema = pa.schema([*stored, *self._keys.fields], stored.metadata) if schema is None else schema

    def read(self, columns: Any, use_threads: bool, use_pandas_metadata: bool) -> Decoded:
        """Decode some columns, or all of them if `columns` is None."""
        if isinstance(columns, dict):
            return self._computed(columns, use_threads)
        if isinstance(columns, str):
            raise ValueError(f"columns must be a list of column names, not {columns!r}")
        metadata = self.schema.metadata
        if self._is_empty:
            fields = self.schema if columns is None else map(self.schema.field, columns)
            return Decoded([Column(field, pa.nulls(0, field.type)) for field in fields], 0, metadata, 1)
        if use_pandas_metadata and pandas_index.KEY not in (metadata or {}):
            metadata = self._with_common_frame(metadata)
        if use_pandas_metadata and columns is not None:
            index = pandas_index.index_names(pandas_index.split_index(metadata or {})[0])
            columns = [*columns, *(name for name in index if name not in columns)]
        threads = thread_count(use_threads)
        coded = self._repetitive_text()
        table = self._read_table(columns, threads, coded)
        has_chunks = table.num_rows or not self._rules_out_every_directory()
        may_differ = len(self._dataset.listing.found) > 1 and self._declared is None
        found = []
        for position, (name, occurrence) in enumerate(occurrences(table.schema.names)):
            own = table.schema.field(position)
            field = self._their_field(name, occurrence)
            if field is None or (
                may_differ and name not in coded and is_widened(own, table.schema, self._first.schema)
            ):
                field = Schema([own], table.schema.metadata).to_arrow_schema().field(0)
            values = table.column(position) if has_chunks else pa.chunked_array([], field.type)
            found.append(Column(field.with_nullable(True) if own.nullable else field, values))
        if may_differ:
            metadata = with_common_dtypes(metadata, table.schema)
        if may_differ and columns is None:
            found = in_schema_order(found, self.schema, len(self._keys.fields), table.num_rows)
        return Decoded(found, table.num_rows, metadata, threads)

    def _footers(self, count: int) -> list[Footer]:
        """Return the footers of the first files. The listing keeps them for the read."""
        listing = self._dataset.listing
        opener = Opener(listing, listing.options, ReadStats(), is_for_reading=True)
        return [file.footer for file in opener.open(list(map(listing.found.source, range(count))))]

    def _repetitive_text(self) -> set[str]:
        """Return the text columns to read as codes. Many of pyarrow's functions in filters take no codes."""
        if self._filters is not None or self._declared is not None:
            return set()
        names = set(repetitive_text(self._first, self.schema))
        if names:
            for footer in self._footers(len(self._dataset.listing.found))[1:]:
                names.intersection_update(repetitive_text(footer, self.schema))
        return names

    def _read_table(self, columns: Any, threads: int, coded: set[str]) -> Table:
        dictionaries = dict.fromkeys([*self._dictionaries, *coded] if self._declared is None else [])
        dictionaries |= self._keys.labels
        try:
            return self._dataset.read(
                columns=columns,
                filters=self._filters,
                schema=self._declared,
                partitioning=(self._keys.types or "hive") if self._uses_directories else None,
                read_dictionary=dictionaries,
                int96_unit=self._int96_unit,
                threads=threads,
            )
        except TypeError:
            if self._filters is not None:  # pyarrow raises its own error if the filter is at fault
                self.schema.empty_table().filter(self._filters)
            raise

    def _rules_out_every_directory(self) -> bool:
        """Return whether the filter leaves pyarrow no file to read. Its keys then have no labels."""
        partitions = self._dataset.listing.partitions
        if not (partitions and self._keys.labels):
            return False
        options = self._dataset.options.narrowed({"filters": self._filters, "partitioning": self._keys.types})
        by_keys = partition_filter_for(options)
        if by_keys is None:
            return False
        return not by_keys.verdicts(partitions, by_keys.columns(partitions, self._first)).any()

    def _their_field(self, name: str, occurrence: int) -> pa.Field | None:
        """Return pyarrow's field for a column or a dotted name, or None if the first file lacks it."""
        if positions := self.schema.get_all_field_indices(name):
            return self.schema.field(positions[occurrence if occurrence < len(positions) else 0])
        field = None
        children = self.schema
        for step in self._first.schema.path_to(name) or ():
            if children.get_field_index(step) < 0:
                return None
            field = children.field(step)
            children = getattr(field.type, "storage_type", field.type)
        return field

    def _computed(self, expressions: dict[str, Any], use_threads: bool) -> Decoded:
        """Read all the columns, and have pyarrow compute others from them."""
        from pyarrow.dataset import dataset

        stored = self.read(None, use_threads, use_pandas_metadata=False).to_table()
        table = dataset(stored).to_table(columns=expressions)
        return Decoded(list(map(Column, table.schema, table.columns)), len(table), table.schema.metadata, 1)

    def _with_common_frame(self, metadata: Any) -> Any:
        """Add the pandas metadata that a directory keeps in a file of its own, if it does."""
        if not isinstance(self._source, str | os.PathLike):
            return metadata
        path = os.fsdecode(self._source)
        if self._first.name.endswith(path):  # the source is a file
            return metadata
        for name in ("_common_metadata", "_metadata"):
            with suppress(FileNotFoundError, NotADirectoryError):
                common = read_metadata(f"{path}/{name}", filesystem=self._filesystem).metadata or {}
                if pandas_index.KEY in common:
                    return (metadata or {}) | {pandas_index.KEY: common[pandas_index.KEY]}
        return metadata


class ParquetDataset(pq.ParquetDataset):
    """Files to read as one table. It takes the arguments of `pyarrow.parquet.ParquetDataset`."""

    def __init__(
        self, path_or_paths: Any, filesystem: Any = None, schema: pa.Schema | None = None, **options: Any
    ) -> None:
        with as_pyarrow_errors():
            self._files = Files(path_or_paths, filesystem, schema, **options)
        if options.pop("decryption_properties", None) is not None:  # pyarrow cannot read the footers
            schema = self._files.schema
            options["partitioning"] = None
        super().__init__(path_or_paths, filesystem, schema, **options)

    def read(
        self,
        columns: Any = None,
        use_threads: bool = True,
        use_pandas_metadata: bool = False,
        memory_pool: None = None,
    ) -> pa.Table:
        """Read the files into a `pyarrow.Table`."""
        refuse_memory_pool(memory_pool)
        with as_pyarrow_errors():
            return self._files.read(columns, use_threads, use_pandas_metadata).to_table()


def decode(
    source: Any,
    *,
    columns: Any = None,
    use_threads: bool = True,
    use_pandas_metadata: bool = False,
    memory_pool: None = None,
    **options: Any,
) -> Decoded:
    """Do all of `read_table` but the conversion of the columns."""
    refuse_memory_pool(memory_pool)
    return Files(source, **options).read(columns, use_threads, use_pandas_metadata)


def read_table(source: Any, *, columns: Any = None, filters: Any = None, **options: Any) -> pa.Table:
    """Read a file, a directory or a list of files. It takes the arguments of `pyarrow.parquet.read_table`."""
    with as_pyarrow_errors():
        return decode(source, columns=columns, filters=filters, **options).to_table()


def read_pandas(source: Any, columns: Any = None, **options: Any) -> pa.Table:
    """Read as `read_table` does, and add the columns of the index that pandas saved."""
    return read_table(source, columns=columns, use_pandas_metadata=True, **options)

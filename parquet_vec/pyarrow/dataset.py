"""`read_table` and `ParquetDataset`, which read a file, a directory or a list of files."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import pyarrow as pa
from pyarrow.parquet import core as pq

from parquet_vec.api import read_metadata
from parquet_vec.files.opening import Opener
from parquet_vec.format.schema.field_trees import map_flat
from parquet_vec.format.schema.types import DataType, Field
from parquet_vec.format.writers import arrow_schema, pandas_index
from parquet_vec.lazy_dataset import Dataset
from parquet_vec.pyarrow.errors import as_pyarrow_errors, checked_decryption, refuse_memory_pool
from parquet_vec.pyarrow.partitions import hive_directories, inferred_fields
from parquet_vec.pyarrow.sources import (
    dictionary_paths,
    footer_as_file,
    located,
    thread_count,
    without_wrapping,
)
from parquet_vec.pyarrow.tables import Column, Decoded
from parquet_vec.stats import ReadStats
from parquet_vec.table import Table


class Files:
    """The listed files of a source, with the schema that pyarrow gives them.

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
        self._source, self._filesystem = source, filesystem = located(source, filesystem)
        self._declared = schema
        self._int96_unit = file_options.get("coerce_int96_timestamp_unit")
        self._filters = None if filters is None else pq.filters_to_expression(filters)
        list_files = partial(
            Dataset,
            memory_map=memory_map,
            decryption=checked_decryption(decryption_properties),
            page_checksum_verification=page_checksum_verification,
        )
        self._dataset: Dataset | None = None
        """None if the source is an empty directory."""
        found = None
        if partitioning in ("hive", None) and ignore_prefixes is None:
            with suppress(FileNotFoundError):  # pyarrow then tells an empty directory from a missing one
                self._dataset = list_files(source, filesystem=filesystem)
        if self._dataset is None:
            found = pq.ParquetDataset(
                source, filesystem, schema, partitioning=partitioning, ignore_prefixes=ignore_prefixes
            )
            if not found.files:
                self.schema = found.schema
                return
            if isinstance(source, str | list | os.PathLike):
                self._dataset = list_files(found.files, filesystem=found.filesystem)
                self._dataset.listing.set_directories(hive_directories(found))
            else:
                self._dataset = list_files(source)
        listing = self._dataset.listing
        opener = Opener(listing, listing.options, ReadStats(), is_for_reading=True)
        self._first = opener.open([listing.found.source(0)])[0].footer
        partitions = listing.partitions
        self._keys = []
        """The fields of the partition columns that the first file does not store."""
        if partitions and partitioning is not None and schema is None:
            self._keys = inferred_fields(partitions, self._first)
            if found and partitioning != "hive":
                self._keys = [found.schema.field(key.name) for key in self._keys]
        self._has_keys = partitioning is not None
        self._dictionaries = dictionary_paths(self._first.schema, file_options.get("read_dictionary")) or []
        file_options |= {"buffer_size": 0, "read_dictionary": self._dictionaries}
        stored = footer_as_file(self._first, file_options).schema_arrow
        self.schema = pa.schema([*stored, *self._keys], stored.metadata) if schema is None else schema

    def read(self, columns: Any, use_threads: bool, use_pandas_metadata: bool) -> Decoded:
        """Decode some columns, or all of them if `columns` is None."""
        threads = thread_count(use_threads)
        metadata = self.schema.metadata
        if use_pandas_metadata and pandas_index.KEY not in (metadata or {}):
            metadata = self._with_common_frame(metadata)
        if isinstance(columns, dict):
            return self._computed(columns, use_threads)
        if columns is not None and use_pandas_metadata:
            index = pandas_index.index_names(pandas_index.split_index(metadata or {})[0])
            columns = [*columns, *(name for name in index if name not in columns)]
        if self._dataset is None:
            fields = self.schema if columns is None else map(self.schema.field, columns)
            return Decoded([Column(field, pa.nulls(0, field.type)) for field in fields], 0, metadata, 1)
        read = partial(self._dataset.read, columns=columns, threads=threads, **self._options())
        try:
            table = without_wrapping(read, self._int96_unit)
        except TypeError:
            if self._filters is not None:  # pyarrow raises its own error if the filter is at fault
                self.schema.empty_table().filter(self._filters)
            raise
        found = [self._column(table, position, columns is None) for position in range(table.num_columns)]
        if len(self._dataset.listing.found) > 1 and self._declared is None:
            if columns is None:
                found = self._like_first_file(found, table.num_rows)
            metadata = _with_common_dtypes(metadata, table)
        return Decoded(found, table.num_rows, metadata, threads)

    def _options(self) -> dict[str, Any]:
        """Return our options for a read of these files."""
        types = {key.name: getattr(key.type, "value_type", key.type) for key in self._keys}
        dictionaries = [key.name for key in self._keys if pa.types.is_dictionary(key.type)]
        return {
            "filters": self._filters,
            "schema": self._declared,
            "partitioning": (types or "hive") if self._has_keys else None,
            "read_dictionary": (self._dictionaries + dictionaries or None)
            if self._declared is None
            else None,
        }

    def _column(self, table: Table, position: int, is_whole_read: bool) -> Column:
        """Pair a column with pyarrow's field, unless later files have made it wider than the first file's."""
        own = table.schema.field(position)
        path = self._first.schema.path_to(own.name) or (own.name,)
        if own.name in self.schema.names:
            path = (own.name,)
        namesakes = self.schema.get_all_field_indices(path[0])
        if not namesakes or self._is_widened(own, path, table):
            field = table.select([position]).schema.to_arrow_schema().field(0)
            return Column(field.with_name(path[-1]), table.column(position))
        has_namesakes = is_whole_read and len(namesakes) > 1
        field = self.schema.field(
            namesakes[table.schema.names[:position].count(own.name) if has_namesakes else 0]
        )
        for name in path[1:]:
            field = getattr(field.type, "storage_type", field.type).field(name)
        return Column(field.with_nullable(True) if own.nullable else field, table.column(position))

    def _is_widened(self, own: Field, path: tuple[str, ...], table: Table) -> bool:
        """Return whether the first file's type for a column would change the values of other files."""
        assert self._dataset is not None
        first = self._first.schema.field_at(path)
        if first is None or self._declared is not None or len(self._dataset.listing.found) == 1:
            return False
        if arrow_schema.KEY in self._first.metadata and arrow_schema.KEY not in table.schema.metadata:
            return True
        return first.type.ordered != own.type.ordered or _type_of_values(first) != _type_of_values(own)

    def _like_first_file(self, columns: list[Column], num_rows: int) -> list[Column]:
        """Put the columns in the first file's order, with any that only the files ruled out by a filter have.

        The unnamed index of a later file is left out, since the first file's metadata does not describe it.
        """
        places = {name: place for place, name in enumerate(self.schema.names)}
        names = {column.field.name for column in columns}
        absent = [field.with_nullable(True) for field in self.schema if field.name not in names]
        columns = columns + [Column(field, pa.nulls(num_rows, field.type)) for field in absent]
        before_keys = len(self.schema) - len(self._keys) - 0.5
        if names != places.keys() or len(places) == len(self.schema):
            columns.sort(key=lambda column: places.get(column.field.name, before_keys))
        return [
            column
            for column in columns
            if column.field.name in places or not column.field.name.startswith(pandas_index.UNNAMED_LEVEL)
        ]

    def _computed(self, expressions: dict[str, Any], use_threads: bool) -> Decoded:
        """Read all the columns, and have pyarrow compute others from them."""
        from pyarrow.dataset import dataset

        table = dataset(self.read(None, use_threads, False).to_table()).to_table(columns=expressions)
        return Decoded(list(map(Column, table.schema, table.columns)), len(table), table.schema.metadata, 1)

    def _with_common_frame(self, metadata: Any) -> Any:
        """Add the pandas metadata that a directory keeps in a file of its own, if it does."""
        if self._dataset is None or not isinstance(self._source, str | os.PathLike):
            return metadata
        directory = os.fsdecode(self._source)
        if self._dataset.listing.found.name(0).endswith(directory):
            return metadata
        for name in ("_common_metadata", "_metadata"):
            with suppress(FileNotFoundError, NotADirectoryError):
                common = read_metadata(f"{directory}/{name}", filesystem=self._filesystem).metadata or {}
                if pandas_index.KEY in common:
                    return (metadata or {}) | {pandas_index.KEY: common[pandas_index.KEY]}
        return metadata


def _type_of_values(field: Field) -> DataType:
    return map_flat(field, lambda leaf: leaf.with_type(leaf.type.as_values())).type


def _with_common_dtypes(metadata: Any, table: Table) -> Any:
    """Replace the first file's pandas dtypes with those that suit all the files."""
    common = table.schema.metadata.get(pandas_index.KEY)
    if not (common and metadata) or metadata.get(pandas_index.KEY, common) == common:
        return metadata
    with suppress(*pandas_index.BROKEN):
        frame = json.loads(metadata[pandas_index.KEY])
        entries = {pandas_index.stored_name(entry): entry for entry in json.loads(common)["columns"]}
        columns = [entries.get(pandas_index.stored_name(entry), entry) for entry in frame["columns"]]
        if columns != frame["columns"]:
            return metadata | {pandas_index.KEY: json.dumps(frame | {"columns": columns}).encode()}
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

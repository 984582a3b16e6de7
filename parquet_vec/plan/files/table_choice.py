"""Chooses and opens the files of a Delta Lake or Iceberg table, and adds what its log says of them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from parquet_vec.decode.row_groups import File
from parquet_vec.errors import CorruptFileError
from parquet_vec.files.file_set import FileSet
from parquet_vec.files.lakehouse.listing import TableListing
from parquet_vec.files.lakehouse.table import TableColumns, TableFile
from parquet_vec.files.listing import Listing
from parquet_vec.format.schema.schema import Schema, no_such_column
from parquet_vec.options import ReadOptions
from parquet_vec.plan.columns.declared_schema import retyped
from parquet_vec.plan.files.file_choice import FileChoice
from parquet_vec.plan.files.log_filter import LogFilter


def table_options(options: ReadOptions, columns: TableColumns) -> ReadOptions:
    """Return a read's options with a whole schema: the caller's, or else the table's with any overrides."""
    schema = columns.with_selected_fields()
    if isinstance(options.schema, Schema) and options.schema != schema:
        if options.match_by != "name":
            raise ValueError("a schema is matched to a table's columns by name; leave match_by out")
        wanted = options.schema.names
        if wanted and not any(name in schema for name in wanted):  # The result would be all nulls.
            raise no_such_column(wanted[0], schema.names, "the table")
        return options
    if isinstance(options.schema, dict):
        overrides = {}
        for name, type in options.schema.items():
            if (path := schema.path_to(name)) is None:
                raise no_such_column(name, schema.names, "the table")
            overrides[path] = type
        schema = Schema(retyped(field, (field.name,), overrides) for field in schema)
    names = options.columns
    if names is None and columns.selected is not None:
        names = columns.selected.names
    return options._replace(schema=schema, match_by="name", columns=names)


class TableChoice(FileChoice):
    """The files of a table that one read needs. If it needs none, it has the listing's empty file."""

    def __init__(self, listing: Listing, options: ReadOptions, *arguments: Any, **keywords: Any) -> None:
        assert isinstance(listing, TableListing)
        super().__init__(listing, options, *arguments, **keywords)
        self._table = table = listing.table
        self._files = [*table.files, TableFile(listing.found.source(len(table.files)), {}, None)]
        numbers: Sequence[int] = range(len(table.files))
        # Row numbers count over all the files, so none may be ruled out.
        if options.filters and options.rows is None and options.row_groups is None:
            numbers = LogFilter(table, options).remaining()
        self.numbers = numbers or [len(table.files)]

    def rows_in(self, number: int, file: File) -> int:
        deleted = self._files[number].deleted
        return file.footer.num_rows - (deleted.count(0, file.footer.num_rows) if deleted else 0)

    def file_set(self, numbers: Sequence[int]) -> FileSet:
        file_set = super().file_set(numbers)
        files = [self._files[number] for number in numbers]
        for (source, _, deleted), opened in zip(files, file_set.files, strict=True):
            rows = opened.footer.num_rows
            if deleted and deleted.size > rows:
                problem = f"it has {rows:,} rows, but the table's deletes are for {deleted.size:,}"
                raise CorruptFileError(problem, source.name)
        file_set.join_table(self._table.columns, [file.deleted for file in files])
        file_set.partition_columns = self._table.constant_columns(files)
        return file_set

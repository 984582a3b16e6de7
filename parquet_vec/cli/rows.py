"""`head` and `cat`."""

from functools import partial
from typing import Annotated, Any

from typer import BadParameter, Option

from parquet_vec.cli.arguments import AsJson, Columns, Filters, Source
from parquet_vec.cli.conditions import Column, parse_condition
from parquet_vec.cli.output import csv_line, json_line, write, write_table
from parquet_vec.cli.values import json_values
from parquet_vec.options import DEFAULTS
from parquet_vec.plan.plan import Plan
from parquet_vec.read.batches import BatchReader
from parquet_vec.sources.discovery import find_files
from parquet_vec.sources.file_set import FileSet, open_file_set
from parquet_vec.stats import ReadStats
from parquet_vec.table import Table
from parquet_vec.vectors.python_values import records

_BATCH_SIZE = 4096


def head(
    source: Source,
    count: Annotated[int, Option("--rows", "-n", min=1, metavar="N", help="How many rows.")] = 10,
    columns: Columns = None,
    filters: Filters = None,
    as_json: AsJson = False,
) -> None:
    """Show the first rows as a table."""
    with _open(source, columns, filters, count, rows=None if filters else slice(count)) as batches:
        names, batch = batches.schema.names, next(batches, None)
    if not as_json:
        write_table(names, list(map(json_values, batch)) if batch else [[]] * len(names))
    elif batch:
        _write_json_lines(batch)


def cat(
    source: Source,
    columns: Columns = None,
    filters: Filters = None,
    as_csv: Annotated[bool, Option("--csv", help="Print CSV.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print JSON Lines, which is the default.")] = False,
) -> None:
    """Stream all rows as JSON Lines or CSV."""
    if as_csv and as_json:
        raise BadParameter("give --csv or --json, not both")
    with _open(source, columns, filters, _BATCH_SIZE) as batches:
        if as_csv:
            write([csv_line(batches.schema.names)])
        for batch in batches:
            (_write_csv if as_csv else _write_json_lines)(batch)


def _write_json_lines(batch: Table) -> None:
    write(map(json_line, records(batch.column_names, list(map(json_values, batch)), batch.num_rows)))


def _write_csv(batch: Table) -> None:
    write(map(csv_line, zip(*map(json_values, batch), strict=True)))


def _open(source: str, columns: Columns, filters: Filters, batch_size: int, **options: Any) -> BatchReader:
    """The footers are read first, since names and filter values are understood by the schema."""
    stats = ReadStats()
    file_set = open_file_set(source, DEFAULTS, stats)
    if columns:
        options["columns"] = [name for given in columns for name in _split_names(given, file_set)]
    options["filters"] = [
        parse_condition(text, partial(_describe, source, file_set)) for text in filters or ()
    ]
    options["dictionary_mode"] = "per_batch"
    return BatchReader(Plan(file_set, DEFAULTS.updated(options)), batch_size, stats)


def _split_names(given: str, file_set: FileSet) -> list[str]:
    return [given] if given in file_set.names else [name.strip() for name in given.split(",")]


def _describe(source: str, file_set: FileSet, column: str) -> Column:
    type = Plan(file_set, DEFAULTS.updated({"columns": [column]})).schema.field(0).type
    # The dataset does not keep the directory's value for a file that also stores the key.
    files = find_files(source, None, None) if type.is_text and column in file_set.keys else []
    return Column(type, {key for file in files if (key := file.keys.get(column)) is not None})

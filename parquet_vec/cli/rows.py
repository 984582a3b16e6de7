"""The commands that read rows: `head`, `tail`, `cat` and `count`."""

import sys
from collections import deque
from collections.abc import Sequence
from functools import partial
from itertools import islice
from typing import Any

import click
import numpy as np

from parquet_vec.cli.arguments import (
    columns_option,
    filters_option,
    json_option,
    rows_option,
    source_argument,
)
from parquet_vec.cli.conditions import Column, parse_condition
from parquet_vec.cli.export.formats import Csv, JsonLines, json_line
from parquet_vec.cli.export.lines import write_rows
from parquet_vec.cli.export.values import json_values
from parquet_vec.cli.output import write, write_table
from parquet_vec.files.discovery import find_files
from parquet_vec.kernels.tables import RowGroup
from parquet_vec.lazy_dataset import Dataset
from parquet_vec.plan.plan import Plan
from parquet_vec.read.stream.batch_reader import BatchReader
from parquet_vec.read.table import read_plan
from parquet_vec.stats import ReadStats
from parquet_vec.table import Table

_BATCH_BYTES = 32 << 20
_CELL_BYTES = 16
_FEWEST_BATCH_ROWS = 16
_MOST_BATCH_ROWS = 1 << 16


@click.command()
@source_argument
@rows_option
@columns_option
@filters_option
@json_option
def head(source: Any, wanted: int, columns: Sequence[str], filters: Sequence[str], as_json: bool) -> None:
    """Show the first rows as a table."""
    if filters:
        with BatchReader(plan_read(source, columns, filters), wanted, ReadStats()) as batches:
            return _show(batches.schema.names, list(islice(batches, 1)), as_json)
    dataset = Dataset(source)
    table = dataset.head(wanted, columns=_split_names(columns, dataset) or None)
    _show(table.schema.names, [table], as_json)


@click.command()
@source_argument
@rows_option
@columns_option
@filters_option
@json_option
def tail(source: Any, wanted: int, columns: Sequence[str], filters: Sequence[str], as_json: bool) -> None:
    """Show the last rows as a table."""
    plan = plan_read(source, columns, filters, rows=None if filters else slice(-wanted, None))
    with BatchReader(plan, max(wanted, batch_size_for(plan)), ReadStats()) as batches:
        last: list[Table] = []
        for batch in reversed(deque(batches, 2)):
            if missing := wanted - sum(kept.num_rows for kept in last):
                last.insert(0, batch[-missing:])
        _show(batches.schema.names, last, as_json)


@click.command()
@source_argument
@columns_option
@filters_option
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines, which is the default.")
@click.option(
    "--allow-formulas", is_flag=True, help="In CSV, put no ' before text that a spreadsheet would run."
)
def cat(
    source: Any,
    columns: Sequence[str],
    filters: Sequence[str],
    as_csv: bool,
    as_json: bool,
    allow_formulas: bool,
) -> None:
    """Stream all rows as JSON Lines or CSV."""
    if as_csv and as_json:
        raise click.UsageError("give --csv or --json, not both")
    format = Csv(allow_formulas, sys.stdout.isatty()) if as_csv else JsonLines()
    plan = plan_read(source, columns, filters)
    with BatchReader(plan, batch_size_for(plan), ReadStats()) as batches:
        write(format.heading(batches.schema.names))
        write_rows(batches, format)


@click.command()
@source_argument
@filters_option
@json_option
def count(source: Any, filters: Sequence[str], as_json: bool) -> None:
    """Count the rows."""
    rows = read_plan(plan_read(source, (), filters, columns=[]), ReadStats()).num_rows
    write([json_line({"rows": rows} if as_json else rows)])


def _show(names: Sequence[str], batches: list[Table], as_json: bool) -> None:
    if as_json:
        write_rows(batches, JsonLines())
        return
    columns: list[list[Any]] = [[] for _ in names]
    for batch in batches:
        for column, vector in zip(columns, batch, strict=True):
            column += json_values(vector)
    write_table(names, columns)


def batch_size_for(plan: Plan) -> int:
    """Return a batch size that makes the fixed cost of each column small, but is lower for long rows."""
    row_groups = plan.row_groups.table
    row_bytes = int(
        (row_groups[:, RowGroup.byte_size] // np.maximum(row_groups[:, RowGroup.rows], 1)).max(initial=1)
    )
    rows = min(_BATCH_BYTES // max(row_bytes, _CELL_BYTES * len(plan.result_columns)), _MOST_BATCH_ROWS)
    return max(rows, _FEWEST_BATCH_ROWS)


def plan_read(source: Any, columns: Sequence[str], filters: Sequence[str], /, **options: Any) -> Plan:
    """Plan a read. Column names and filter values are interpreted with the schema of all the files."""
    dataset = Dataset(source, dictionary_mode="per_batch")
    if columns:
        options["columns"] = _split_names(columns, dataset)
    options["filters"] = [parse_condition(text, partial(_describe, source, dataset)) for text in filters]
    return dataset.plan(options, ReadStats())


def _split_names(columns: Sequence[str], dataset: Dataset) -> list[str]:
    names: list[str] = []
    for given in columns:
        is_list = "," in given and given not in dataset.head(0).schema.names
        names += map(str.strip, given.split(",")) if is_list else [given]
    return names


def _describe(source: Any, dataset: Dataset, column: str) -> Column:
    type = Dataset(dataset, columns=[column]).schema.field(0).type
    # The dataset does not keep the directory's value for a file that also stores the column.
    files = (
        find_files(source, None, None) if type.is_text and any("=" in name for name in dataset.files) else []
    )
    return Column(type, {value for file in files if (value := file.partition_values.get(column)) is not None})

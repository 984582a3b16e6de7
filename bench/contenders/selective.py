"""Parts of files, many files, and a slow store."""

import operator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from bench.contenders.libraries import ARROW_RS, DUCKDB, POLARS, PYARROW, connection, sql_source
from bench.contenders.slow_store import SlowStore
from bench.contenders.whole import (
    duckdb_entries,
    polars_entries,
    pyarrow_entries,
    read_arrow_rs,
    read_ours,
    read_pyarrow,
)
from bench.model import Entry, ours

_OPERATORS = {"=": operator.eq, "<": operator.lt}


def value_at(path: Path, column: str, quantile: float) -> Any:
    """The column's own value at that quantile."""
    values = pq.read_table(path, columns=[column])[column].drop_null().sort()
    return values[int(quantile * len(values))].as_py()


def _pyarrow_filtered(path: Path, threads: int, filters: Any) -> list[Entry]:
    read_table = partial(pq.read_table, path, filters=filters, use_threads=threads > 1)
    return [
        Entry(PYARROW, read_table, "read_table"),
        Entry(PYARROW, partial(read_table, memory_map=True, pre_buffer=False), "memory_map"),
    ]


def compared(path: Path, threads: int, column: str, op: str, value: Any) -> list[Entry]:
    """The rows where `column` compares so with the value. arro3 cannot filter."""
    filters = [(column, op, value)]
    return [
        ours(partial(read_ours, path, threads, filters=filters)),
        *polars_entries(lambda: pl.scan_parquet(path).filter(_OPERATORS[op](pl.col(column), value))),
        *_pyarrow_filtered(path, threads, filters),
        *duckdb_entries(f"FROM {sql_source(path)} WHERE {column} {op} {duckdb.ConstantExpression(value)}"),
    ]


def filtered(path: Path, *, threads: int, column: str, op: str, quantile: float) -> list[Entry]:
    """The rows where `column` compares so with its own value at that quantile."""
    return compared(path, threads, column, op, value_at(path, column, quantile))


def among(path: Path, *, threads: int, column: str, count: int) -> list[Entry]:
    """The rows whose `column`, which ascends, is in a NumPy array of random values of its own."""
    values = pq.read_table(path, columns=[column])[column].to_numpy()
    wanted = np.random.default_rng(len(values)).choice(values, min(count, len(values) // 2), replace=False)
    for views in (False, True):
        connection(views).register("wanted", pa.table({"value": wanted}))
    joins = duckdb_entries(f"FROM {sql_source(path)} WHERE {column} IN (FROM wanted)")
    return [
        ours(partial(read_ours, path, threads, filters=[(column, "in", wanted)])),
        *polars_entries(lambda: pl.scan_parquet(path).filter(pl.col(column).is_in(wanted))),
        *_pyarrow_filtered(path, threads, ds.field(column).isin(wanted)),
        *[replace(join, arrange=lambda table: pl.from_arrow(table).sort(column)) for join in joins],
    ]


def scattered_rows(path: Path, *, threads: int, count: int) -> list[Entry]:
    """Random rows, in file order."""
    total = pq.read_metadata(path).num_rows
    rows = sorted(np.random.default_rng(total).choice(total, count, replace=False).tolist())
    sql = f"FROM {sql_source(path)} WHERE file_row_number IN {tuple(rows)} ORDER BY file_row_number"

    def by_row_index() -> pl.LazyFrame:
        return pl.scan_parquet(path, row_index_name="row").filter(pl.col("row").is_in(rows)).drop("row")

    return [
        ours(partial(read_ours, path, threads, rows=rows)),
        *polars_entries(by_row_index),
        Entry(POLARS, lambda: pl.scan_parquet(path).gather(rows).collect(), "gather"),
        Entry(PYARROW, lambda: ds.dataset(path).take(rows, use_threads=threads > 1), "dataset"),
        *duckdb_entries(sql),
    ]


def some_columns(path: Path, *, threads: int, columns: list[str]) -> list[Entry]:
    """A few columns."""
    return [
        ours(partial(read_ours, path, threads, columns=columns)),
        *polars_entries(lambda: pl.scan_parquet(path).select(columns)),
        *pyarrow_entries(path, threads, columns),
        *duckdb_entries(f"SELECT {', '.join(columns)} FROM {sql_source(path)}"),
    ]


def directory(path: Path, *, threads: int) -> list[Entry]:
    """Every file of a directory, as one table."""

    def file_by_file() -> pa.Table:
        return pa.concat_tables(read_pyarrow(file, 1, pre_buffer=False) for file in sorted(path.iterdir()))

    def from_arrow_rs() -> list[Any]:
        return [read_arrow_rs(file, 8192) for file in sorted(path.iterdir())]

    return [
        ours(partial(read_ours, path, threads)),
        *polars_entries(partial(pl.scan_parquet, path)),
        Entry(PYARROW, partial(pq.read_table, path, use_threads=threads > 1), "read_table"),
        Entry(PYARROW, file_by_file, "file by file"),
        Entry(ARROW_RS, from_arrow_rs, "file by file"),
        *duckdb_entries(f"FROM {sql_source(path)}"),
    ]


def remote(path: Path, *, threads: int, columns: list[str]) -> list[Entry]:
    """A few columns through the slow store. Polars takes fsspec only as a file object, read whole."""
    store = SlowStore()
    url = store.unstrip_protocol(str(path))
    database = connection(True)
    if not database.filesystem_is_registered(store.protocol):
        database.register_filesystem(store)

    def from_polars() -> Any:
        with store.open(url) as file:
            return pl.read_parquet(file, columns=columns)

    options = {"columns": columns, "filesystem": store}
    sql = f"SELECT {', '.join(columns)} FROM {sql_source(url)}"
    return [
        ours(partial(read_ours, str(path), threads, **options)),
        Entry(POLARS, from_polars, "file object"),
        Entry(PYARROW, partial(pq.read_table, str(path), use_threads=threads > 1, **options), "read_table"),
        Entry(PYARROW, partial(read_pyarrow, str(path), threads, **options), "ParquetFile"),
        Entry(DUCKDB, lambda: database.sql(sql).to_arrow_table()),
    ]

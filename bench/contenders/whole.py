"""Whole files, read to memory. A library is imported only when one of its entries runs."""

from functools import partial
from pathlib import Path
from typing import Any

from bench.contenders.libraries import ARROW_RS, DUCKDB, POLARS, PYARROW, connection, library, pv, sql_source
from bench.model import MAPPED, Entry, Role, ours


def read_ours(path: Path | str, threads: int, **options: Any) -> Any:
    """Our table."""
    return pv().read_table(path, threads=threads, **options)


def read_pyarrow(path: Path, threads: int, columns: list[str] | None = None, **options: Any) -> Any:
    """pyarrow's table, without its dataset layer."""
    return library("pyarrow.parquet").ParquetFile(path, **options).read(columns, use_threads=threads > 1)


def pyarrow_entries(path: Path, threads: int, columns: list[str] | None = None) -> list[Entry]:
    """pyarrow's ways to read some columns of one file."""
    mapped = partial(read_pyarrow, path, threads, columns, pre_buffer=False, memory_map=True)

    def read_table() -> Any:
        return library("pyarrow.parquet").read_table(path, columns=columns, use_threads=threads > 1)

    return [
        Entry(PYARROW, mapped, "ParquetFile, memory_map"),
        Entry(PYARROW, lambda: mapped(binary_type=library("pyarrow").binary_view()), "memory_map, views"),
        Entry(PYARROW, read_table, "read_table"),
    ]


def polars_entries(query: Any) -> list[Entry]:
    """Both of Polars' engines on the lazy frame that `query` builds."""
    return [
        Entry(POLARS, lambda engine=engine: query().collect(engine=engine), engine)
        for engine in ("in-memory", "streaming")
    ]


def duckdb_entries(sql: str) -> list[Entry]:
    """DuckDB's ways to answer with an Arrow table."""
    return [
        Entry(DUCKDB, lambda views=views: connection(views).sql(sql).to_arrow_table(), setting)
        for views, setting in [(False, "offsets"), (True, "views")]
    ]


def read_arrow_rs(path: Path, batch_size: int) -> Any:
    """arrow-rs's table."""
    return library("arro3.io").read_parquet(path, batch_size=batch_size).read_all()


def whole(path: Path, *, threads: int, mapped: bool = False) -> list[Entry]:
    """Each library to its own table. arrow-rs decodes on one thread whatever is asked."""
    beside = Entry(MAPPED, partial(read_ours, path, threads, memory_map=True), role=Role.REFERENCE)
    return [
        ours(partial(read_ours, path, threads)),
        *([beside] if mapped else []),
        *polars_entries(lambda: library("polars").scan_parquet(path, glob=False)),
        *pyarrow_entries(path, threads),
        *duckdb_entries(f"FROM {sql_source(path)}"),
        *[Entry(ARROW_RS, partial(read_arrow_rs, path, n), f"batches of {n}") for n in (8192, 131_072)],
    ]


def without_check(path: Path, *, threads: int, **switch: Any) -> list[Entry]:
    """Our default read, against our read with the option that turns one check off."""
    read = partial(read_ours, path, threads)
    return [ours(read), Entry("unchecked", partial(read, **switch))]

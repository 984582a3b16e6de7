"""Set-up of the libraries. Each is imported at first use, so that a new process loads only its own."""

from collections.abc import Collection
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

RIVALS = PYARROW, POLARS, DUCKDB, ARROW_RS = "pyarrow", "Polars", "DuckDB", "arrow-rs"

library = cache(import_module)


def configure(threads: int, names: Collection[str] = RIVALS) -> None:
    """Give these rivals this many threads."""
    if POLARS in names and (size := library("polars").thread_pool_size()) != threads:
        raise RuntimeError(f"Polars has {size} threads, not {threads}")
    if PYARROW in names:
        library("pyarrow").set_cpu_count(threads)
    if DUCKDB in names:
        for views in (False, True):
            connection(views).execute(f"SET threads = {threads}")


@cache
def connection(views: bool) -> Any:
    """A reused connection that keeps nothing of a file between queries; its text as Arrow views or not."""
    config = {"enable_external_file_cache": False, "parquet_metadata_cache": False}
    if views:
        config |= {"arrow_output_version": "1.4", "produce_arrow_string_view": True}
    settings = ";".join(f"SET {name} = {value!r}" for name, value in config.items())
    return library("duckdb").connect().execute(settings)


def sql_source(path: Path | str) -> str:
    """A file, or the files of a directory, for a FROM clause."""
    pattern = Path(path, "*.parquet") if Path(path).is_dir() else path
    return "read_parquet('{}')".format(str(pattern).replace("'", "''"))


def pv() -> ModuleType:
    """Our package, imported inside a run so that a broken build is reported like any other failure."""
    return library("parquet_vec")

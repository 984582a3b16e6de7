"""Whole reads of one file, or of a list of files, from S3 or a web server that nginx plays."""

import os
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import duckdb
import fsspec
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.fs
import pyarrow.parquet as pq

from bench.contenders import nginx
from bench.contenders.libraries import DUCKDB, POLARS, PYARROW, RIVALS
from bench.contenders.local_s3 import S3Clients
from bench.contenders.whole import polars_entries, read_ours
from bench.model import OURS, Entry, ours

_MANY_REQUESTS = 128
_POLARS_LIMITS = (
    "POLARS_MAX_CONCURRENT_SCANS",
    "POLARS_NUM_READERS_PRE_INIT",
    "POLARS_ROW_GROUP_PREFETCH_SIZE",
)


def from_store(
    path: Path, *, threads: int, protocol: str, delay_seconds: float = 0, rivals: Collection[str] = RIVALS
) -> list[Entry]:
    """Each library is given the files' URLs. All keep their connections, and none keeps a file's bytes."""
    endpoint = nginx.serve(path.parent, delay_seconds)
    clients = S3Clients(endpoint)
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    keys = [f"{nginx.BUCKET}/{file.relative_to(path.parent)}" for file in files]
    if protocol == "s3":
        urls = [f"s3://{key}" for key in keys]
        options = clients.s3fs_options
        scan = partial(pl.scan_parquet, storage_options=clients.polars_options, credential_provider=None)
        others = _pyarrow_entries(keys, pyarrow.fs.S3FileSystem(**clients.pyarrow_options), threads)
        others.append(_duckdb_entry(urls, fsspec.filesystem("s3", **options), threads))
    else:
        urls = [f"{endpoint}/{key}" for key in keys]
        options = {}
        scan = pl.scan_parquet
        others = _pyarrow_entries(urls, fsspec.filesystem("http"), threads)
    entries = [
        ours(partial(read_ours, urls if path.is_dir() else urls[0], threads, storage_options=options)),
        *_polars_entries(partial(scan, urls, glob=False)),
        *others,
    ]
    return [entry for entry in entries if entry.name in (OURS, *rivals)]


def _polars_entries(query: Any) -> list[Entry]:
    """Polars as it comes, and with leave to read many files at once."""

    def read_many_at_once() -> pl.DataFrame:
        with patch.dict(os.environ, dict.fromkeys(_POLARS_LIMITS, str(_MANY_REQUESTS))):
            return query().collect(engine="streaming")

    return [*polars_entries(query), Entry(POLARS, read_many_at_once, f"{_MANY_REQUESTS} scans")]


def _pyarrow_entries(paths: list[str], filesystem: Any, threads: int) -> list[Entry]:
    """pyarrow with its default number of threads for requests, and with many."""
    default_count = pa.io_thread_count()

    def read(io_threads: int) -> pa.Table:
        pa.set_io_thread_count(io_threads)
        try:
            if len(paths) == 1:
                file = pq.ParquetFile(paths[0], filesystem=filesystem, pre_buffer=True)
                return file.read(use_threads=threads > 1)
            dataset = ds.dataset(paths, filesystem=filesystem, format="parquet")
            return dataset.to_table(fragment_readahead=io_threads)
        finally:
            pa.set_io_thread_count(default_count)

    counts = (default_count, _MANY_REQUESTS)
    return [Entry(PYARROW, partial(read, count), f"{count} I/O threads") for count in counts]


def _duckdb_entry(urls: list[str], filesystem: Any, threads: int) -> Entry:
    """DuckDB's own client is an extension that it would download, so it gets s3fs.

    It cannot read from fsspec's HTTP filesystem, which tells no modification time.
    """
    config = {"threads": threads, "autoinstall_known_extensions": False, "autoload_known_extensions": False}
    connection = duckdb.connect(config=config).execute("SET enable_external_file_cache = false")
    connection.register_filesystem(filesystem)
    return Entry(DUCKDB, lambda: connection.read_parquet(urls).to_arrow_table(), "s3fs")

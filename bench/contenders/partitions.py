"""One partition, or the first rows, of a directory of Hive partitions: on this machine, and on S3."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.fs

from bench.contenders.libraries import DUCKDB, PYARROW, pv
from bench.contenders.local_s3 import local_s3, uploaded
from bench.contenders.whole import duckdb_entries, polars_entries
from bench.model import Entry, ours

FIRST_ROWS = 5
Partition = tuple[str, int] | None
"""A key and its value; None stands for the first rows."""


def _ours(dataset: Callable[..., Any], partition: Partition) -> Entry:
    if partition is None:
        return ours(lambda: dataset().head(FIRST_ROWS))
    return ours(lambda: dataset().read(filters=[(partition[0], "==", partition[1])]))


def _ours_afresh(source: Any, partition: Partition, **options: Any) -> Entry:
    if partition is None:
        return _ours(lambda: pv().dataset(source, **options), None)
    return ours(lambda: pv().read_table(source, filters=[(partition[0], "==", partition[1])], **options))


def _polars(frame: Callable[[], pl.LazyFrame], partition: Partition) -> list[Entry]:
    if partition is None:
        return polars_entries(lambda: frame().head(FIRST_ROWS))
    return polars_entries(lambda: frame().filter(pl.col(partition[0]) == partition[1]))


def _pyarrow(dataset: Callable[[], ds.Dataset], partition: Partition, threads: int) -> list[Entry]:
    def read(**options: Any) -> pa.Table:
        condition = ds.field(partition[0]) == partition[1]
        return dataset().to_table(filter=condition, use_threads=threads > 1, **options)

    def file_by_file() -> pa.Table:
        whole, tables, missing = dataset(), [], FIRST_ROWS
        for fragment in whole.get_fragments():
            tables.append(
                ds.Scanner.from_fragment(fragment, schema=whole.schema, use_threads=False).head(missing)
            )
            if not (missing := missing - len(tables[-1])):
                break
        return pa.concat_tables(tables)

    unbuffered = ds.ParquetFragmentScanOptions(pre_buffer=False)
    if partition is None:  # `Dataset.head` opens every file, however little it is told to read ahead
        return [Entry(PYARROW, file_by_file, "file by file")]
    return [
        Entry(PYARROW, read, "defaults"),
        Entry(PYARROW, partial(read, fragment_scan_options=unbuffered), "no pre_buffer"),
    ]


def _sql(files: str | list[str], partition: Partition) -> str:
    rest = f"LIMIT {FIRST_ROWS}" if partition is None else "WHERE {} = {}".format(*partition)
    return f"FROM read_parquet({files!r}, hive_partitioning = true) {rest}"


def _pattern(path: Path) -> str:
    """A wildcard for each level, which DuckDB follows faster than `**`."""
    return "*/" * (len(next(path.rglob("*.parquet")).relative_to(path).parts) - 1) + "*.parquet"


def afresh(path: Path, *, threads: int, partition: Partition) -> list[Entry]:
    """From the directory's name on."""
    return [
        _ours_afresh(path, partition, threads=threads),
        *_polars(partial(pl.scan_parquet, path, hive_partitioning=True), partition),
        *_pyarrow(partial(ds.dataset, path, partitioning="hive"), partition, threads),
        *duckdb_entries(_sql(f"{path}/{_pattern(path)}", partition)),
    ]


def already_used(path: Path, *, threads: int, partition: Partition) -> list[Entry]:
    """Each library keeps what it can of the listing and the footers: in a dataset, a frame or a cache."""
    own, theirs = pv().dataset(path, threads=threads), ds.dataset(path, partitioning="hive")
    for fragment in theirs.get_fragments():
        fragment.ensure_complete_metadata()
    frame = pl.scan_parquet(path, hive_partitioning=True)
    frame.collect_schema()
    connection = duckdb.connect(config={"threads": threads}).execute("SET parquet_metadata_cache = true")
    queries = {"glob": _sql(f"{path}/{_pattern(path)}", partition), "list": _sql(own.files, partition)}
    return [
        _ours(lambda: own, partition),
        *_polars(lambda: frame, partition),
        *_pyarrow(lambda: theirs, partition, threads),
        *[Entry(DUCKDB, connection.sql(sql).to_arrow_table, name) for name, sql in queries.items()],
    ]


def on_s3(path: Path, *, threads: int, partition: Partition) -> list[Entry]:
    """Counts requests. DuckDB's own client is an extension that it would download, so it gets s3fs."""
    import s3fs

    server, prefix = local_s3(), uploaded(path)
    url = f"s3://{prefix}"
    frame = partial(pl.scan_parquet, url, storage_options=server.polars_options, credential_provider=None)
    filesystem = pyarrow.fs.S3FileSystem(**server.pyarrow_options)

    def by_duckdb() -> Any:
        config = {"threads": 1, "autoinstall_known_extensions": False, "autoload_known_extensions": False}
        with duckdb.connect(config=config) as connection:
            connection.register_filesystem(s3fs.S3FileSystem(skip_instance_cache=True, **server.s3fs_options))
            return connection.sql(_sql(url + _pattern(path), partition)).to_arrow_table()

    entries = [
        _ours_afresh(url, partition, threads=threads, storage_options=server.s3fs_options),
        *_polars(partial(frame, hive_partitioning=True), partition),
        *_pyarrow(
            partial(ds.dataset, prefix, filesystem=filesystem, partitioning="hive"), partition, threads
        ),
        Entry(DUCKDB, by_duckdb, "s3fs"),
    ]
    return [replace(entry, clock=partial(server.requests_of, entry.run)) for entry in entries]

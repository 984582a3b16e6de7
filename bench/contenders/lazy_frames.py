"""One Polars query, over our scan and over Polars' own."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import polars as pl

from bench.contenders.libraries import pv
from bench.contenders.selective import value_at
from bench.contenders.tpch import QUERIES
from bench.contenders.whole import polars_entries
from bench.model import Entry, ours

Query = Callable[[pl.LazyFrame], pl.LazyFrame]


def _entries(path: Path, threads: int, query: Query) -> list[Entry]:
    def from_ours(engine: str) -> pl.DataFrame:
        return query(pv().dataset(path, threads=threads).scan_polars()).collect(engine=engine)

    return [
        *[ours(partial(from_ours, engine), setting=engine) for engine in ("in-memory", "streaming")],
        *polars_entries(lambda: query(pl.scan_parquet(path))),
    ]


def tpch(path: Path, *, threads: int, name: str) -> list[Entry]:
    """A TPC-H query of lineitem alone."""
    return _entries(path, threads, lambda lineitem: QUERIES[name][2](lineitem, None))


def totals_by_city(path: Path, *, threads: int, column: str, share: float) -> list[Entry]:
    """Totals for each city, of the share of the rows where `column` is highest."""
    wanted = pl.col(column) >= value_at(path, column, 1 - share)
    totals = pl.col("count").cast(pl.Int64).sum(), pl.col("amount").max(), pl.len()
    return _entries(path, threads, lambda rows: rows.filter(wanted).group_by("city").agg(totals).sort("city"))

"""The TPC-H loops fed by us and by pyarrow, and the same queries in DuckDB and Polars."""

from collections.abc import Iterator
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from bench.contenders import tpch_loops
from bench.contenders.libraries import DUCKDB, POLARS, PYARROW, connection, pv, sql_source
from bench.contenders.streams import PYARROW_SETTINGS, stream_ours, stream_pyarrow
from bench.contenders.tpch_loops import HIGH_PRIORITIES, Q1_LAST_DAY, SHIP_MODES, YEAR_END, YEAR_START
from bench.model import Entry, Role, ours

_BATCH_SIZE = 65_536


def _feed_ours(threads: int, path: Path, numbers: list[str], texts: list[str]) -> Iterator[Any]:
    return stream_ours(path, threads, batch_size=_BATCH_SIZE, columns=numbers + texts, read_dictionary=texts)


def _integers(array: pa.Array) -> np.ndarray:
    """The array's own memory; of a 128-bit decimal, the low words."""
    width = array.type.byte_width
    words = np.frombuffer(array.buffers()[1], f"i{min(width, 8)}")[:: max(width // 8, 1)]
    return words[array.offset : array.offset + len(array)]


def _dictionary_vector(array: pa.DictionaryArray) -> Any:
    """The array's own codes, and a copy of its few labels."""
    encoded = [label.encode() for label in array.dictionary.to_pylist()]
    labels = pv().BinaryColumnVector.from_values(encoded, pv().DataType("string"))
    return pv().DictionaryVector(_integers(array.indices), labels)


def _feed_pyarrow(
    threads: int, options: dict[str, Any], path: Path, numbers: list[str], texts: list[str]
) -> Iterator[list[Any]]:
    for batch in stream_pyarrow(
        path, threads, _BATCH_SIZE, numbers + texts, read_dictionary=texts, **options
    ):
        arrays = [_integers(batch[name]) for name in numbers]
        yield arrays + [_dictionary_vector(batch[name]) for name in texts]


def _cents(name: str) -> pl.Expr:
    return pl.col(name).to_physical().cast(pl.Int64)


def _in_year(name: str) -> pl.Expr:
    return pl.col(name).is_between(YEAR_START, YEAR_END, closed="left")


def _polars_q1(lineitem: pl.LazyFrame, orders: pl.LazyFrame) -> pl.LazyFrame:
    quantity, price, discount, tax = map(_cents, ["l_quantity", "l_extendedprice", "l_discount", "l_tax"])
    discounted = price * (100 - discount)
    terms = [quantity, price, discounted, discounted * (100 + tax), discount]
    keys = ["l_returnflag", "l_linestatus"]
    groups = lineitem.filter(pl.col("l_shipdate") <= Q1_LAST_DAY).group_by(keys)
    return groups.agg(*[term.sum().alias(str(n)) for n, term in enumerate(terms)], pl.len()).sort(keys)


def _polars_q6(lineitem: pl.LazyFrame, orders: pl.LazyFrame) -> pl.LazyFrame:
    discounted = pl.col("l_discount").is_between(Decimal("0.05"), Decimal("0.07"))
    wanted = lineitem.filter(_in_year("l_shipdate"), discounted, pl.col("l_quantity") < 24)
    return wanted.select((_cents("l_extendedprice") * _cents("l_discount")).sum())


def _polars_q12(lineitem: pl.LazyFrame, orders: pl.LazyFrame) -> pl.LazyFrame:
    late = pl.col("l_commitdate").is_between("l_shipdate", "l_receiptdate", closed="none")
    wanted = lineitem.filter(pl.col("l_shipmode").is_in(SHIP_MODES), late, _in_year("l_receiptdate"))
    high = pl.col("o_orderpriority").is_in(HIGH_PRIORITIES)
    groups = wanted.join(orders, left_on="l_orderkey", right_on="o_orderkey").group_by("l_shipmode")
    return groups.agg(high=high.sum(), low=(~high).sum()).sort("l_shipmode")


_SQL_Q1 = f"""
    SELECT l_returnflag, l_linestatus, sum(l_quantity) * 100, sum(l_extendedprice) * 100,
        sum(l_extendedprice * (1 - l_discount)) * 10000,
        sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)) * 1000000, sum(l_discount) * 100, count(*)
    FROM {{lineitem}} WHERE l_shipdate <= DATE '{Q1_LAST_DAY}' GROUP BY ALL ORDER BY ALL"""
_SQL_Q6 = f"""
    SELECT sum(l_extendedprice * l_discount) * 10000 FROM {{lineitem}}
    WHERE l_shipdate >= DATE '{YEAR_START}' AND l_shipdate < DATE '{YEAR_END}'
        AND l_discount BETWEEN 0.05 AND 0.07 AND l_quantity < 24"""
_SQL_Q12 = f"""
    SELECT l_shipmode, count_if(o_orderpriority IN {tuple(HIGH_PRIORITIES)}),
        count_if(o_orderpriority NOT IN {tuple(HIGH_PRIORITIES)})
    FROM {{lineitem}} JOIN {{orders}} ON l_orderkey = o_orderkey
    WHERE l_shipmode IN {tuple(SHIP_MODES)} AND l_shipdate < l_commitdate AND l_commitdate < l_receiptdate
        AND l_receiptdate >= DATE '{YEAR_START}' AND l_receiptdate < DATE '{YEAR_END}'
    GROUP BY ALL ORDER BY ALL"""

QUERIES = {
    "q1": (tpch_loops.q1, _SQL_Q1, _polars_q1),
    "q6": (tpch_loops.q6, _SQL_Q6, _polars_q6),
    "q12": (tpch_loops.q12, _SQL_Q12, _polars_q12),
}


def query(lineitem: Path, orders: Path, *, threads: int, name: str) -> list[Entry]:
    """The ratio is between the two feeds; the loop with nothing to read, and the engines, are beside them."""
    loop, sql, plan = QUERIES[name]
    sql = sql.format(lineitem=sql_source(lineitem), orders=sql_source(orders))

    def from_polars(engine: str) -> list[tuple]:
        return plan(pl.scan_parquet(lineitem), pl.scan_parquet(orders)).collect(engine=engine).rows()

    decoded: dict[Path, list[Any]] = {}

    def from_memory(path: Path, numbers: list[str], texts: list[str]) -> Iterator[Any]:
        if path not in decoded:
            decoded[path] = list(_feed_ours(threads, path, numbers, texts))
        return iter(decoded[path])

    return [
        ours(partial(loop, partial(_feed_ours, threads), lineitem, orders)),
        *[
            Entry(PYARROW, partial(loop, partial(_feed_pyarrow, threads, options), lineitem, orders), setting)
            for setting, options in PYARROW_SETTINGS.items()
        ],
        Entry("loop alone", partial(loop, from_memory, lineitem, orders), role=Role.REFERENCE),
        Entry(DUCKDB, lambda: connection(False).execute(sql).fetchall(), role=Role.REFERENCE),
        *[Entry(POLARS, partial(from_polars, e), e, Role.REFERENCE) for e in ("in-memory", "streaming")],
    ]

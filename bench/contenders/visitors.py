"""How often a visitor moves from each section of a site to each other, counted from a log of page views.

A loop only remembers each visitor's last section. A dataframe has to gather each visitor's rows first.
All contenders know that the log is in order of time, and the loop also that visitors have small numbers.
"""

from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from numba import njit

from bench.contenders.libraries import DUCKDB, POLARS, connection, sql_source
from bench.contenders.streams import stream_ours
from bench.model import Entry, ours

_SECTIONS = ["/search", "/product/", "/cart", "/checkout/"]
"""These are numbered from 1, in this order. Any other page is in section `_ELSEWHERE`."""
_NOT_SEEN, _ELSEWHERE = 0, 5


@njit(cache=True)
def _section(url, row):
    if url.startswith(row, b"/search"):
        return 1
    if url.startswith(row, b"/product/"):
        return 2
    if url.startswith(row, b"/cart"):
        return 3
    return 4 if url.startswith(row, b"/checkout/") else _ELSEWHERE


@njit(nogil=True, cache=True)
def _follow(views, last_section, moves):
    for row in range(len(views)):
        visitor = views["visitor"][row]
        section = _section(views["url"], row)
        moves[last_section[visitor], section] += 1
        last_section[visitor] = section


def _from_loop(path: Path, threads: int) -> list[tuple]:
    last_section = np.zeros(0, np.uint8)
    moves = np.zeros((_ELSEWHERE + 1, _ELSEWHERE + 1), np.int64)
    for views in stream_ours(path, threads, columns=["visitor", "url"]):
        last_section.resize(max(len(last_section), views["visitor"].values.max() + 1), refcheck=False)
        _follow(views, last_section, moves)
    return [(*move, int(count)) for move, count in np.ndenumerate(moves) if count]


def _from_polars(path: Path, engine: str) -> list[tuple]:
    section = pl.lit(_ELSEWHERE, pl.UInt8)
    for number, prefix in enumerate(_SECTIONS, 1):
        section = pl.when(pl.col("url").str.starts_with(prefix)).then(number).otherwise(section)
    views = pl.scan_parquet(path).select("visitor", section=section)
    previous = pl.col("section").shift(fill_value=_NOT_SEEN).over("visitor")
    moves = views.group_by(previous.alias("previous"), "section").len()
    return moves.sort("previous", "section").collect(engine=engine).rows()


def _from_duckdb(path: Path) -> list[tuple]:
    cases = " ".join(f"WHEN starts_with(url, '{prefix}') THEN {n}" for n, prefix in enumerate(_SECTIONS, 1))
    query = f"""
        WITH views AS (
            SELECT file_row_number AS position, visitor,
                (CASE {cases} ELSE {_ELSEWHERE} END)::UTINYINT AS section
            FROM {sql_source(path)}
        ), moves AS (
            SELECT lag(section, 1, {_NOT_SEEN}) OVER (PARTITION BY visitor ORDER BY position), section
            FROM views
        )
        SELECT *, count(*) FROM moves GROUP BY ALL ORDER BY ALL"""
    return connection(False).execute(query).fetchall()


def moves_between_sections(path: Path, *, threads: int) -> list[Entry]:
    """Each gives rows of the previous section, the next one and a count."""
    return [
        ours(partial(_from_loop, path, threads)),
        *[
            Entry(POLARS, partial(_from_polars, path, engine), engine)
            for engine in ("in-memory", "streaming")
        ],
        Entry(DUCKDB, partial(_from_duckdb, path)),
    ]

"""One path of a VARIANT column as a typed column, from files that DuckDB has shredded and has not."""

from dataclasses import dataclass
from pathlib import Path

import duckdb
import pyarrow as pa

from bench.cases.case import Case
from bench.contenders.libraries import DUCKDB, connection, sql_source
from bench.contenders.whole import read_ours
from bench.data.columns import Column, draw_table
from bench.data.files import Data
from bench.model import Entry, ours

_COLUMNS = {
    "id": Column("sequence"), "amount": Column("double", 0.1), "count": Column("int32"),
    "time": Column("timestamp"), "flag": Column("bool"), "city": Column("labels-100", 0.1),
    "tag": Column("labels-100"), "note": Column("text"),
}  # fmt: skip
_EVENT = """{'id': id, 'amount': amount, 'count': count, 'time': time::TIMESTAMP, 'flag': flag, 'note': note,
    'user': {'city': city, 'tags': [tag, 'b', 'c'][:id % 4]}}"""
# Our path and type, and DuckDB's ways to ask for the same.
_PATHS = {
    "integer": ("id", "int64", ["v.id::BIGINT"]),
    "text": ("user.city", "string", ["v.user.city::VARCHAR"]),
    "element": ("user.tags[0]", "string", ["v.user.tags[1]::VARCHAR"]),
}


@dataclass(frozen=True)
class Events:
    """Column "v" of objects, with DuckDB's own choice of shredding or with none."""

    is_shredded: bool
    rows: int = 250_000

    def write(self, path: Path, data: Data) -> None:
        """Write it at `path`."""
        flat = draw_table(_COLUMNS, data.generator(), max(int(data.reshape(self.rows) * data.scale), 100))
        options = "" if self.is_shredded else "(SHREDDING {'v': 'NULL'})"
        query = f"COPY (SELECT {_EVENT}::VARIANT AS v FROM flat) TO ? {options}"
        duckdb.connect().register("flat", flat).execute(query, [str(path)])


def extracted(file: Path, *, threads: int, path: str, type: str, expressions: list[str]) -> list[Entry]:
    """From the file's name to the finished column."""

    def ask(expression: str, views: bool) -> pa.Table:
        return (
            connection(views).sql(f"SELECT {expression} AS vector FROM {sql_source(file)}").to_arrow_table()
        )

    return [
        ours(lambda: read_ours(file, threads)["v"].extract(path, type)),
        *[
            Entry(DUCKDB, lambda e=expression, views=views: ask(e, views), "views" if views else "offsets")
            for expression in expressions
            for views in (False, True)
        ],
    ]


CASES = [
    Case(
        f"variant/{layout}-{name}",
        [Events(layout == "shredded")],
        extracted,
        {"path": p, "type": t, "expressions": e},
        rounds=2,
    )
    for layout in ("shredded", "encoded")
    for name, (p, t, e) in _PATHS.items()
]

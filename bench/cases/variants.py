"""One path of a VARIANT column as a typed column, from files that DuckDB has shredded and has not."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import duckdb

from bench.cases.case import Case
from bench.contenders.libraries import sql_source
from bench.contenders.whole import duckdb_entries, read_ours
from bench.data.columns import Column, draw_table
from bench.data.files import Data
from bench.model import Entry, Role, ours

_COLUMNS = {
    "id": Column("sequence"), "amount": Column("double", 0.1), "count": Column("int32"),
    "time": Column("timestamp"), "flag": Column("bool"), "city": Column("labels-100", 0.1),
    "tag": Column("labels-100"), "note": Column("text"),
}  # fmt: skip
_EVENT = """{'id': id, 'amount': amount, 'count': count, 'time': time::TIMESTAMP, 'flag': flag, 'note': note,
    'user': {'city': city, 'tags': [tag, 'b', 'c'][:id % 4]}}"""
# The column that we read, the path in that and its type; and DuckDB's ways to ask for the same.
_JOBS = {
    "integer": {
        "column": "v.id",
        "path": "",
        "type": "int64",
        "sql": ["v.id::BIGINT", "variant_extract_string(v, 'id')::BIGINT"],
    },
    "text": {
        "column": "v.user.city",
        "path": "",
        "type": "string",
        "sql": ["v.user.city::VARCHAR", "variant_extract_string(v.user, 'city')"],
    },
    "element": {"column": "v.user.tags", "path": "[0]", "type": "string", "sql": ["v.user.tags[1]::VARCHAR"]},
}


@dataclass(frozen=True)
class Events:
    """Column "v" of objects, with DuckDB's own choice of shredding or with none."""

    is_shredded: bool
    rows: int = 200_000

    def write(self, path: Path, data: Data) -> None:
        """Write it at `path`."""
        flat = draw_table(_COLUMNS, data.generator(), max(int(data.reshape(self.rows) * data.scale), 100))
        options = "" if self.is_shredded else "(SHREDDING {'v': 'NULL'})"
        query = f"COPY (SELECT {_EVENT}::VARIANT AS v FROM flat) TO ? {options}"
        duckdb.connect().register("flat", flat).execute(query, [str(path)])


def extracted(file: Path, *, threads: int, column: str, path: str, type: str, sql: list[str]) -> list[Entry]:
    """From the file's name to the finished column. Each reader is told the path, and may skip the rest."""

    def from_whole_column() -> Any:
        return read_ours(file, threads)["v"].extract(column.removeprefix("v.") + path, type)

    return [
        ours(lambda: read_ours(file, threads, columns=[column])[0].extract(path, type)),
        Entry("whole column", from_whole_column, role=Role.REFERENCE),
        *[
            replace(entry, setting=f"{expression}, {entry.setting}")
            for expression in sql
            for entry in duckdb_entries(f"SELECT {expression} AS vector FROM {sql_source(file)}")
        ],
    ]


CASES = [
    Case(f"variant/{layout}-{name}", [Events(layout == "shredded")], extracted, job, rounds=2)
    for layout in ("shredded", "encoded")
    for name, job in _JOBS.items()
]

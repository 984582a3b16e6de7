"""The headline: five kinds of table, as three libraries write them when they are given no options."""

from itertools import product

from bench.cases.case import Case
from bench.contenders.new_process import first_read
from bench.data.files import Default
from bench.data.tables import TABLES

KINDS = [*TABLES, "lineitem"]
_SNAPPY = list(product(KINDS, ["pyarrow", "duckdb"]))
_WARM_UP_SHARE = 0.001

CASES = [
    *[Case(f"snappy/{kind}-{writer}", [Default(kind, writer)]) for kind, writer in _SNAPPY],
    *[
        Case(
            f"new-process/{kind}-{writer}",
            [Default(kind, writer), Default(kind, writer, _WARM_UP_SHARE)],
            first_read,
            rounds=3,
            warm_up=False,
        )
        for kind, writer in _SNAPPY
    ],
    *[Case(f"zstd/{kind}-polars", [Default(kind, "polars")]) for kind in KINDS],
]

"""Filters, rows, a few columns and a slow store."""

from functools import partial

from bench.cases.case import Case
from bench.cases.files import MILLION, MIXED, TINY_FILES, TINY_GROUPS, WIDE
from bench.contenders.selective import among, filtered, remote, scattered_rows, some_columns
from bench.data.files import Random
from bench.measure.floor import floor

_FILES = {
    name: Random(MIXED, MILLION, {"row_group_size": 250_000, "write_page_index": indexed})
    for name, indexed in [("page-index", True), ("no-index", False)]
}
_JOBS = {
    "point-lookup": (filtered, {"column": "id", "op": "=", "quantile": 0.61}),
    "2%-scattered": (filtered, {"column": "count", "op": "<", "quantile": 0.02}),
    "string-equality": (filtered, {"column": "city", "op": "=", "quantile": 0.5}),
    "20-rows": (scattered_rows, {"count": 20}),
}
# These match a few rows in every page, so every page must be read and decompressed.
_FLOORS = dict.fromkeys(["2%-scattered", "string-equality"], partial(floor, result_width=0))
_FEW_AMOUNTS = {"column": "amount", "op": "<", "quantile": 0.02}

CASES = [
    *[
        Case(f"selective/{job}-{name}", [_FILES[name]], *_JOBS[job], floor=_FLOORS.get(job))
        for job in _JOBS
        for name in _FILES
    ],
    *[
        Case(
            f"selective/{name}",
            [_FILES["no-index"]],
            filtered,
            {"column": column, "op": "<", "quantile": share},
        )
        for name, column, share in [
            ("2%-text", "note", 0.02),
            ("50%-numbers", "amount", 0.5),
            ("50%-text", "note", 0.5),
        ]
    ],
    Case("selective/in-200000-ids", [_FILES["no-index"]], among, {"column": "id", "count": 200_000}),
    Case("selective/2-of-3000-columns", [WIDE], some_columns, {"columns": ["c17", "c2500"]}),
    Case("tiny-parts/2%-of-2000-row-groups", [TINY_GROUPS], filtered, _FEW_AMOUNTS, "selective"),
    Case("tiny-parts/2%-of-800-files", [TINY_FILES], filtered, _FEW_AMOUNTS, "selective"),
    Case("remote/30-ms-store", [_FILES["page-index"]], remote, {"columns": ["id", "city"]}, "other-files"),
]

"""Filtered aggregates through `scan_polars`."""

from bench.cases.case import Case
from bench.cases.files import MILLION, MIXED
from bench.contenders.lazy_frames import totals_by_city, tpch
from bench.data.files import Default, Random

_TRIPS = Random({name: MIXED[name] for name in ("id", "amount", "count", "city")}, 4 * MILLION)

CASES = [
    *[
        Case(f"scan-polars/{name}-{writer}", [Default("lineitem", writer)], tpch, {"name": name})
        for name, writer in [("q1", "pyarrow"), ("q6", "pyarrow"), ("q6", "polars")]
    ],
    *[
        Case(f"scan-polars/{name}", [_TRIPS], totals_by_city, {"column": column, "share": share})
        for name, column, share in [
            ("10%-clustered", "id", 0.1),
            ("2%-scattered", "amount", 0.02),
            ("50%-scattered", "amount", 0.5),
        ]
    ],
]

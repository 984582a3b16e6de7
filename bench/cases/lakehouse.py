"""Whole Delta Lake and Iceberg tables on this machine, with deleted rows and without."""

from bench.cases.case import Case
from bench.cases.files import MILLION, MIXED
from bench.contenders.lakehouse import against_library, against_polars, table_floor
from bench.lakehouse.tables import Delta, Iceberg

_TABLES = {
    f"{kind.__name__.lower()}{suffix}": kind(MIXED, 8 * MILLION, 8, deleted)
    for kind in (Delta, Iceberg)
    for suffix, deleted in [("", 0.0), ("-with-deletes", 0.02)]
}

CASES = [
    Case(f"{suite}/{name}", [table], contenders, floor=table_floor)
    for suite, contenders in [("lake-library", against_library), ("lake-polars", against_polars)]
    for name, table in _TABLES.items()
]

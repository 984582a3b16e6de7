"""The default-written tables, through the stand-ins for pyarrow and pandas."""

from itertools import product

from bench.cases.case import Case
from bench.cases.defaults import KINDS
from bench.contenders.swap import FRAMES, TABLES, swap
from bench.data.files import Default

_FILES = {
    f"{kind}-{writer}": Default(kind, writer)
    for kind, writer in product(KINDS, ["pyarrow", "duckdb", "polars"])
}

CASES = [
    *[Case(f"swap-pyarrow/{name}", [file], swap, {"readers": TABLES}) for name, file in _FILES.items()],
    *[Case(f"swap-pandas/{name}", [file], swap, {"readers": FRAMES}) for name, file in _FILES.items()],
]

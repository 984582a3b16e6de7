"""The default-written tables, through the stand-ins for pyarrow and pandas."""

from itertools import product

from bench.cases.case import Case
from bench.cases.defaults import KINDS
from bench.contenders.swap import FRAMES, TABLES, swap
from bench.contenders.whole_job import whole_job
from bench.data.files import Default
from bench.data.installed import Installed
from bench.model import OURS

_FILES = {
    f"{kind}-{writer}": Default(kind, writer)
    for kind, writer in product(KINDS, ["pyarrow", "duckdb", "polars"])
}
_PROGRAMS = {
    (OURS, ""): "import parquet_vec as pv; result = pv.read_parquet(path, use_threads=threads > 1)",
    ("pandas", ""): "import pandas as pd; result = pd.read_parquet(path, use_threads=threads > 1)",
}

CASES = [
    *[Case(f"swap-pyarrow/{name}", [file], swap, {"readers": TABLES}) for name, file in _FILES.items()],
    *[Case(f"swap-pandas/{name}", [file], swap, {"readers": FRAMES}) for name, file in _FILES.items()],
    *[
        Case(
            f"swap-job/{name}",
            [file, Installed()],
            whole_job,
            {"programs": _PROGRAMS},
            rounds=3,
            warm_up=False,
        )
        for name, file in _FILES.items()
    ],
]

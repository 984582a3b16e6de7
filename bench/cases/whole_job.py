"""Whole processes on a fresh install, with their imports."""

from itertools import product

from bench.cases.case import Case
from bench.cases.defaults import KINDS
from bench.cases.files import MIXED
from bench.contenders.whole_job import FRAMES, TABLES, whole_job
from bench.data.files import Default, Random, Recipe
from bench.data.installed import Installed

_SMALL = Random({name: MIXED[name] for name in ("id", "amount", "note")}, 2000, exact=True)
_LARGE = Default("lineitem", "pyarrow", share=14)
_DEFAULT_WRITTEN = {
    f"{kind}-{writer}": Default(kind, writer)
    for kind, writer in product(KINDS, ["pyarrow", "duckdb", "polars"])
}


def _case(name: str, file: Recipe, programs: dict, rounds: int) -> Case:
    return Case(name, [file, Installed()], whole_job, {"programs": programs}, rounds=rounds, warm_up=False)


CASES = [
    _case("job-large/500-mb-lineitem", _LARGE, TABLES, rounds=3),
    *[_case(f"job-tables/{name}", file, TABLES, rounds=3) for name, file in _DEFAULT_WRITTEN.items()],
    _case("job-small/2000-row-file", _SMALL, TABLES, rounds=9),
    *[_case(f"job-pandas/{name}", file, FRAMES, rounds=3) for name, file in _DEFAULT_WRITTEN.items()],
]

"""Small, wide and finely divided files, at pyarrow's defaults but for their shape."""

from dataclasses import replace
from functools import partial

from bench.cases.case import Case
from bench.cases.files import MILLION, MIXED, TINY_FILES, WIDE
from bench.contenders.new_schema import TAG, lookup_in_new_schema, new_schema
from bench.contenders.selective import directory, filtered
from bench.contenders.whole import whole
from bench.data.files import Random

_ROW_GROUPS = Random(MIXED, 500_000, {"row_group_size": 250})
_LOOKUP = {"column": f"id_{TAG}", "op": "=", "quantile": 0.61}
_JOBS = {
    "2000-row-file": (Random(MIXED, 2000, exact=True), whole),
    "3000-columns": (WIDE, whole),
    "2000-row-groups": (_ROW_GROUPS, whole),
    "700-row-pages": (Random(MIXED, MILLION, {"max_rows_per_page": 700}, exact=True), whole),
    "800-files": (TINY_FILES, directory),
}


def _tagged(file: Random) -> list[Random]:
    return [replace(file, columns={f"{name}_{TAG}": column for name, column in file.columns.items()})]


_case = partial(Case, gil=True)
_renaming_case = partial(Case, gil=True, copies=True)

CASES = [
    *[_case(f"small/{name}", _tagged(file), job) for name, (file, job) in _JOBS.items()],
    _case("small/lookup-in-2000-row-groups", _tagged(_ROW_GROUPS), filtered, _LOOKUP),
    *[
        _renaming_case(f"small/{name}-new-schema", _tagged(file), new_schema, {"contenders": job})
        for name, (file, job) in _JOBS.items()
    ],
    _renaming_case(
        "small/lookup-in-2000-row-groups-new-schema", _tagged(_ROW_GROUPS), lookup_in_new_schema, _LOOKUP
    ),
]

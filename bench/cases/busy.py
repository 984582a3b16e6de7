"""Reads beside a busy Python thread."""

from functools import partial
from itertools import product

from bench.cases import dictionaries, epochs, selective
from bench.cases.case import Case
from bench.cases.defaults import KINDS
from bench.contenders.busy import busy, default_streams, hand_offs
from bench.contenders.whole import whole
from bench.data.files import Default

_FILES = {
    f"{kind}-{writer}": Default(kind, writer)
    for kind, writer in product(KINDS, ["pyarrow", "duckdb", "polars"])
}
_OTHERS = (
    "selective/2%-scattered-no-index",
    "selective/string-equality-no-index",
    "selective/2%-text",
    "one-dictionary/60-values",
    "one-dictionary/10000-values",
    "epochs/token-lists",
    "epochs/mixed-table",
)


def _made_busy(case: Case) -> Case:
    name = f"busy/{case.name.replace('/', '-')}"
    return Case(name, case.files, partial(busy, case.contenders), case.options, rounds=case.rounds)


CASES = [
    *[Case(f"busy/table-{name}", [file], partial(busy, whole)) for name, file in _FILES.items()],
    *[Case(f"busy/stream-{name}", [file], partial(busy, default_streams)) for name, file in _FILES.items()],
    *[
        _made_busy(case)
        for case in (*selective.CASES, *dictionaries.CASES, *epochs.CASES)
        if case.name in _OTHERS
    ],
    *[
        Case(
            f"hand-offs/lineitem-{writer}",
            [Default("lineitem", writer), Default("lineitem", writer, 0.25)],
            hand_offs,
            rounds=45,  # one hand-off makes the busy thread sleep up to three times, by chance
            unit="hand-offs",
        )
        for writer in ("pyarrow", "polars")
    ],
]

"""Every case, as rows in tables."""

from fnmatch import fnmatchcase

from bench.cases import (
    busy,
    defaults,
    dictionaries,
    encrypted,
    epochs,
    lakehouse,
    lazy_frames,
    loops,
    partitions,
    selective,
    small,
    stores,
    streams,
    swap,
    variants,
    whole,
    whole_job,
)
from bench.cases.case import Case

CASES = [*defaults.CASES, *small.CASES, *whole.CASES, *dictionaries.CASES, *selective.CASES, *streams.CASES]
CASES += [*lazy_frames.CASES, *variants.CASES]
CASES += partitions.CASES
CASES += stores.CASES
CASES += lakehouse.CASES
CASES += encrypted.CASES
CASES += epochs.CASES
CASES += loops.CASES
CASES += busy.CASES
CASES += whole_job.CASES
CASES += swap.CASES


def select(patterns: list[str]) -> list[Case]:
    """The cases whose name, suite or summary row matches one of these globs."""
    return [
        case
        for case in CASES
        if any(fnmatchcase(name, glob) for name in (case.name, case.suite, case.row) for glob in patterns)
    ]

"""One dictionary for a column, and the dictionary modes."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from bench.cases.case import Case
from bench.cases.files import MILLION, single
from bench.contenders.dictionaries import modes, one_dictionary
from bench.measure.floor import floor

_BATCH = 65_536
_CODES_FLOOR = partial(floor, result_width=4)


def _one_dictionary(distinct: int) -> Case:
    many_groups = single(f"labels-{distinct}", rows=5 * MILLION, row_group_size=100_000)
    return Case(f"one-dictionary/{distinct}-values", [many_groups], one_dictionary, floor=_CODES_FLOOR)


def _modes(distinct: int) -> Iterator[Case]:
    kind = f"labels-{distinct}"
    crossing = single(kind, row_group_size=50_000)
    aligned = replace(single(kind, row_group_size=2 * _BATCH), exact=True)
    fallback = single(kind, row_group_size=50_000, dictionary_pagesize_limit=1024)
    tiny_groups = single(kind, rows=MILLION, row_group_size=2000)
    for name, file, options in [
        ("aligned", aligned, {}),
        ("crossing", crossing, {}),
        ("crossing-8192", crossing, {"size": 8192}),
        ("plain-fallback", fallback, {"plain": True}),
        ("group-by", crossing, {"group_by": True}),
        ("group-by-tiny-chunks", tiny_groups, {"group_by": True}),
    ]:
        yield Case(
            f"modes/{distinct}-{name}", [file], modes, {"size": _BATCH, "distinct": distinct} | options
        )


_EQUAL_DICTIONARIES = replace(single("labels-in-turn", row_group_size=50_000), exact=True)

CASES = [
    _one_dictionary(60),
    _one_dictionary(10_000),
    *_modes(100),
    *_modes(10_000),
    Case("modes/100-equal-dictionaries", [_EQUAL_DICTIONARIES], modes, {"size": _BATCH, "distinct": 100}),
]

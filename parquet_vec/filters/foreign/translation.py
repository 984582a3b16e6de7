"""The result of translating another library's predicate, and the ways to combine such results.

A translation passes at least the rows that the predicate passes. A term that is not recognised passes all
rows, and the other library then filters them. So a gap in a translator costs time, and never a row.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from parquet_vec.filters.conditions import Column, Condition

MIRRORED = {"==": "==", "!=": "!=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
"""For each operator, the one that means the same when the two sides change places."""
OPPOSITE = {"==": "!=", "!=": "==", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}
"""For each operator, the one that holds wherever it fails, provided that neither side is null or NaN."""
DEEPEST = 100
"""Terms that are nested deeper than this are left to the other library."""
_MOST_CONJUNCTIONS = 8  # each conjunction decodes its columns again, and an AND of ORs multiplies them


class Translation(NamedTuple):
    """An OR of ANDs of conditions. Unless `is_exact`, the other library must filter the rows that pass."""

    conjunctions: list[list[Condition]]
    is_exact: bool = True


UNKNOWN = Translation([[]], is_exact=False)
"""The translation of a term that is not recognised. It passes every row."""


def column_at(path: Sequence[str]) -> Column:
    """Return what a condition calls a column, or a struct field below one."""
    return path[0] if len(path) == 1 else tuple(path)


def exact_floats(values: Iterable[float]) -> list[Fraction | float]:
    """Return floats as fractions, which are not rounded to the width of a narrower column as floats are."""
    return [Fraction(value) if math.isfinite(value) else value for value in values]


def where(column: Column, op: str, value: Any = None) -> Translation:
    """Return the translation that consists of one condition."""
    return Translation([[Condition(column, op, value)]])


def all_of(parts: Iterable[Translation]) -> Translation:
    """Return the AND of translations.

    Any that would make the result too long is left to the other library.
    """
    conjunctions: list[list[Condition]] = [[]]
    is_exact = True
    for part in sorted(parts, key=lambda part: len(part.conjunctions)):
        counts = len(conjunctions), len(part.conjunctions)
        if min(counts) > 1 and counts[0] * counts[1] > _MOST_CONJUNCTIONS:
            return Translation(conjunctions, is_exact=False)
        conjunctions = [ours + theirs for ours in conjunctions for theirs in part.conjunctions]
        is_exact &= part.is_exact
    return Translation(conjunctions, is_exact)


def any_of(parts: Iterable[Translation]) -> Translation:
    """Return the OR of translations. Equalities on one column are merged into a single `in` condition."""
    members: dict[Column, list[Any]] = {}
    conjunctions = []
    is_exact = True
    for part in parts:
        is_exact &= part.is_exact
        for conjunction in part.conjunctions:
            match conjunction:
                case []:
                    return UNKNOWN
                case [Condition(column, "==", value)]:
                    members.setdefault(column, []).append(value)
                case [Condition(column, "in", values)]:
                    members.setdefault(column, []).extend(values)
                case _:
                    conjunctions.append(conjunction)
    lists = [[Condition(column, "in", tuple(values))] for column, values in members.items()]
    return Translation(lists + conjunctions, is_exact)


def among(column: Column, values: Iterable[Any], negated: bool, with_nulls: bool) -> Translation:
    """Return the translation that passes the listed values or, if `negated`, all other values.

    Nulls pass if `with_nulls` is true, whether or not the test is negated.
    """
    members = (*values, None) if with_nulls != negated else tuple(values)
    return where(column, "not in" if negated else "in", members)

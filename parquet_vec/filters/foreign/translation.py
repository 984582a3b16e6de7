"""Another library's predicate, as conditions of ours that let through every row that it does."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from parquet_vec.filters.conditions import Column, Condition

MIRRORED = {"==": "==", "!=": "!=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
"""The operator for when the two sides change places."""
OPPOSITE = {"==": "!=", "!=": "==", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}
"""The operator that holds where another fails, if both sides are ordered values."""
DEEPEST = 100
"""What is nested deeper is left to the other library."""
_MOST_CONJUNCTIONS = 8  # each decodes its columns anew, and an AND of ORs multiplies them


class Translation(NamedTuple):
    """An OR of ANDs. Unless it `is_exact`, the other library has to sift its rows."""

    conjunctions: list[list[Condition]]
    is_exact: bool = True


UNKNOWN = Translation([[]], is_exact=False)


def column_at(path: Sequence[str]) -> Column:
    """Return what a condition calls a column, or a struct field below one."""
    return path[0] if len(path) == 1 else tuple(path)


def exact_floats(values: Iterable[float]) -> list[Fraction | float]:
    """Floats as literals that are never rounded to a narrower column."""
    return [Fraction(value) if math.isfinite(value) else value for value in values]


def where(column: Column, op: str, value: Any = None) -> Translation:
    """One condition."""
    return Translation([[Condition(column, op, value)]])


def all_of(parts: Iterable[Translation]) -> Translation:
    """The AND. A part that would make it too long is left to the other library."""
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
    """The OR, in which a column's equalities are one list."""
    members: dict[Column, list[Any]] = {}
    conjunctions, is_exact = [], True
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
    """The values in a list or, if `negated`, all others; and the nulls too if `with_nulls`."""
    members = (*values, None) if with_nulls != negated else tuple(values)
    return where(column, "not in" if negated else "in", members)

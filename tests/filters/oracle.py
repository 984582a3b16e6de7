"""Filters as plain Python, and strategies for them."""

import operator
import struct
from datetime import date, datetime, timedelta
from decimal import Context, Decimal

from hypothesis import strategies as st

COMPARISONS = {
    "==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt,
    ">=": operator.ge,
}  # fmt: skip
_EXACT = Context(prec=200)


def holds(value, op, literal):
    """Whether one value passes: SQL for nulls and IEEE for NaN, except that a list can hold either."""
    if op in ("is", "is not"):
        return (value is None) == (op == "is")
    if op in ("in", "not in"):
        is_among = any(value == member or (value != value and member != member) for member in literal)
        return is_among == (op == "in")
    return value is not None and COMPARISONS[op](value, literal)


def as_written(literal, bits):
    """A literal, or a list of them, with each float as a float column of that width would store it."""
    if isinstance(literal, list):
        return [as_written(member, bits) for member in literal]
    if not isinstance(literal, float) or bits not in (16, 32):
        return literal
    code = "<e" if bits == 16 else "<f"
    try:
        return struct.unpack(code, struct.pack(code, literal))[0]
    except OverflowError:
        return literal


def matching(columns, filters, float_bits=None):
    """The numbers of the rows of a dict of lists that pass an OR of ANDs."""
    bits = (float_bits or {}).get
    filters = [[(name, op, as_written(value, bits(name))) for name, op, value in group] for group in filters]
    rows = range(len(next(iter(columns.values()))))
    return [
        row
        for row in rows
        if any(all(holds(columns[name][row], op, value) for name, op, value in group) for group in filters)
    ]


def _near(value):
    """The value, and others that a column of its type may or may not be able to hold."""
    if isinstance(value, bool):
        return [True, False]
    if isinstance(value, int):
        return [value, value - 1, value + 1, value + 0.5, float(value), value + 2**64]
    if isinstance(value, float):
        return [value, -value, value * (1 + 2**-30), value + 0.1, 0, float("inf"), float("nan")]
    if isinstance(value, Decimal):
        return [value, _EXACT.add(value, Decimal("1e-30")), _EXACT.subtract(value, 1), int(value)]
    if isinstance(value, str | bytes):
        return [value, value[:-1], value + value[:1], value[:4], value[1:] + value[:1]]
    if isinstance(value, datetime | timedelta):
        return [value, value + timedelta(microseconds=1), value - timedelta(days=1)]
    if isinstance(value, date):
        return [value, value.replace(day=1)]
    return [value]


def conditions(name, values):
    """Conditions on a column, with literals at and around its values."""
    nulls = st.tuples(st.just(name), st.sampled_from(["is", "is not"]), st.none())
    present = [value for value in values if value is not None]
    if not present:
        return nulls
    literals = st.sampled_from(present) | st.sampled_from(present).map(_near).flatmap(st.sampled_from)
    single = st.tuples(st.just(name), st.sampled_from(list(COMPARISONS)), literals)
    members = st.lists(literals | st.none(), max_size=8)
    several = st.tuples(st.just(name), st.sampled_from(["in", "not in"]), members)
    return st.one_of(single, several, single.map(tuple), nulls)


def filters(columns):
    """An OR of ANDs on a dict of lists."""
    any_condition = st.one_of([conditions(name, values) for name, values in columns.items()])
    return st.lists(st.lists(any_condition, min_size=1, max_size=2), min_size=1, max_size=3)

import math
import random
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from fractions import Fraction
from uuid import UUID

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from parquet_vec.filters.conditions import parse_filters
from parquet_vec.filters.predicate import bind
from parquet_vec.format.schema.types import (
    BINARY,
    BOOL,
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    NULL,
    STRING,
    DataType,
    Field,
)
from parquet_vec.vectors.binary import BinaryColumnVector
from parquet_vec.vectors.layout import flat_vector, layout_of
from tests.filters.oracle import COMPARISONS, as_written, conditions, holds

DATE, NAIVE, ZONED = (
    DataType("date", 32),
    DataType("timestamp", 64, "ns"),
    DataType("timestamp", 64, "ms", "UTC"),
)
CENTS = DataType("decimal", 32, precision=5, scale=2)
FLOAT16 = DataType("float", 16, length=2)


def vector_of(type, keys):
    layout = layout_of(type)
    if layout.is_views:
        return BinaryColumnVector.from_values(keys, type)
    if type.kind == "float":
        data = np.array(keys, f"f{type.bits // 8}").tobytes()
    elif type.length:
        data = b"".join(keys)
    else:
        data = b"".join(key.to_bytes(layout.width, "little", signed=type.kind != "uint") for key in keys)
    return flat_vector(type, np.frombuffer(data, layout.dtype).reshape(-1, *layout.row_shape))


def bound(type, op, literal):
    return bind(parse_filters([("x", op, literal)])[0][0], type)


def kept(type, keys, op, literal):
    return [
        key
        for key, hit in zip(keys, bound(type, op, literal).evaluate(vector_of(type, keys)), strict=True)
        if hit
    ]


def _signed(bits):
    return st.integers(-(1 << bits - 1), (1 << bits - 1) - 1) | st.integers(-2, 2)


_ALIKE = st.lists(st.sampled_from(b"\0a\xff"), max_size=20).map(bytes)
KEYS = {
    BOOL: st.booleans(),
    DataType("int", 8): _signed(8),
    INT32: _signed(32),
    INT64: _signed(64),
    DataType("uint", 32): st.integers(0, 2**32 - 1),
    DataType("uint", 64): st.integers(0, 2**64 - 1),
    FLOAT16: st.floats(width=16),
    FLOAT32: st.floats(width=32),
    FLOAT64: st.floats(),
    BINARY: _ALIKE | _ALIKE.map(b"a shared prefix".__add__),
    DataType("fixed_binary", length=3): st.binary(min_size=3, max_size=3),
    DataType("fixed_binary", length=19): st.binary(min_size=2, max_size=2).map((b"\xff" * 17).__add__),
}


@pytest.mark.parametrize("type", KEYS, ids=str)
@given(data=st.data())
def test_evaluation_and_bounds_agree_with_python(type, data):
    keys = data.draw(st.lists(KEYS[type], min_size=1, max_size=30))
    for _, op, literal in data.draw(st.lists(conditions("x", keys), min_size=4, max_size=4)):
        meant = as_written(literal, type.bits) if type.kind == "float" else literal
        predicate, expected = bound(type, op, literal), [holds(key, op, meant) for key in keys]
        assert predicate.evaluate(vector_of(type, keys)).tolist() == expected
        assert predicate.matches_any_value is None or set(expected) == {predicate.matches_any_value}
        for key, hit in zip(keys, expected, strict=True):
            bounds = np.array([key], object)
            assert (
                predicate.may_match_between(bounds, bounds) if key == key else predicate.matches_nan
            ) == hit


@pytest.mark.parametrize("bits", [128, 256])
@pytest.mark.parametrize("op", COMPARISONS)
def test_wide_decimals_compare_as_signed_numbers(bits, op):
    keys = sorted(
        {sign * 2**power + step for sign in (1, -1) for power in (0, 63, 64, bits - 3) for step in (-1, 0)}
    )
    for key in keys:
        expected = [other for other in keys if holds(other, op, key)]
        assert kept(DataType("decimal", bits, precision=38, scale=0), keys, op, key) == expected


@pytest.mark.parametrize(
    ("type", "keys", "op", "literal", "expected"),
    [
        (INT32, [2, 3], "<", 2.5, [2]),
        (INT32, [2, 3], "in", [2.5, 3.0, Decimal(7), 2**70], [3]),
        (INT32, [2, 3], ">", Decimal("-1e999999999"), [2, 3]),
        (INT32, [0, 1], "<", Decimal("1e-999999999"), [0]),
        (INT64, [2**53, 2**53 + 1], "==", float(2**53), [2**53]),
        (INT64, [1, 2], "==", np.int8(2), [2]),
        (DataType("int", 8), [-128, 127], "<", 300, [-128, 127]),
        (DataType("uint", 64), [0, 2**64 - 1], ">", -1, [0, 2**64 - 1]),
        (FLOAT64, [2.0**53], "<", 2**53 + 1, [2.0**53]),
        (FLOAT64, [1e308, math.inf], ">", 10**400, [math.inf]),
        (FLOAT32, [0.5], "<", Fraction(1, 2) + Fraction(1, 10**12), [0.5]),
        (FLOAT32, [0.5, 0.25], "==", np.float32(0.5), [0.5]),
        (FLOAT64, [1.0, 0.0], ">", Fraction(1, 3), [1.0]),
        (CENTS, [149, 150, 151], "==", Decimal("1.5"), [150]),
        (CENTS, [149, 150, 151], ">", "1.495", [150, 151]),
        (CENTS, [100, 101], "<=", 1, [100]),
        (DATE, [0, 1, 2], ">=", "1970-01-02", [1, 2]),
        (DATE, [0, 1, 2], ">=", datetime(1970, 1, 2, 0, 0, 1), [2]),
        (DATE, [0, 31], "==", np.datetime64("1970-02"), [31]),
        (NAIVE, [0, 1, 1000], "==", pd.Timestamp(1), [1]),
        (NAIVE, [0, 1, 1000], "==", "1970-01-01T00:00:00.000000001", [1]),
        (NAIVE, [0, 1, 1000], "in", np.array([1, 2], "M8[us]"), [1000]),
        (NAIVE, [-1, 0], "<", date(1970, 1, 1), [-1]),
        (NAIVE, [2**63 - 1], "<", datetime.max, [2**63 - 1]),
        (ZONED, [0, 1], "==", datetime(1970, 1, 1, 9, tzinfo=timezone(timedelta(hours=9))), [0]),
        (ZONED, [0, 1], "==", pd.Timestamp("1970-01-01T09:00:00.001", tz="Asia/Tokyo"), [1]),
        (ZONED, [0, 1], ">", "1970-01-01T00:00:00.0005Z", [1]),
        (DataType("time", 32, "ms"), [999, 1000], "<", time(0, 0, 1), [999]),
        (DataType("time", 64, "ns"), [1, 2], "==", "00:00:00.000000002", [2]),
        (DataType("duration", 64, "s"), [-2, -1], "<", timedelta(seconds=-1.5), [-2]),
        (DataType("duration", 64, "ns"), [1, 2], "==", pd.Timedelta(2), [2]),
        (STRING, [b"z", "é".encode()], ">", "z", ["é".encode()]),
        (STRING._replace(dictionary=True), [b"a", b"b"], "!=", "a", [b"b"]),
        (DataType("uuid", length=16), [bytes(16), b"\1" * 16], "==", UUID(int=0), [bytes(16)]),
        (DataType("uuid", length=16), [bytes(16), b"\1" * 16], ">", str(UUID(int=0)), [b"\1" * 16]),
    ],
)
def test_literals_compare_exactly(type, keys, op, literal, expected):
    assert kept(type, keys, op, literal) == expected


@pytest.mark.parametrize(
    ("type", "keys", "op", "literal", "expected"),
    [
        (FLOAT32, [0.6, 0.7, 0.8], ">=", 0.7, [0.7, 0.8]),
        (FLOAT32, [0.1, 0.2], "<=", 0.1, [0.1]),
        (FLOAT32, [0.1, 0.2], "!=", 0.1, [0.2]),
        (FLOAT32, [0.1, 0.2, 0.3], "in", (0.1, 0.2), [0.1, 0.2]),
        (FLOAT32, [0.1, 0.2, 0.3], "not in", np.array([0.1, 0.2]), [0.3]),
        (FLOAT16, [0.1, 0.2], "==", np.float32(0.1), [0.1]),
        (FLOAT64, [0.1, 0.2], "==", Decimal("0.1"), [0.1]),
        (FLOAT32, [3e38, math.inf], ">", 1e300, [math.inf]),
        (FLOAT32, [3e38, math.inf], "==", 1e300, []),
        (FLOAT16, [-math.inf, 65504.0], ">=", -1e5, [65504.0]),
        (FLOAT64, [1e308, math.inf], "<=", Decimal("1e309"), [1e308]),
        (CENTS, [9, 10, 1999], "in", [0.1, 19.99], [10, 1999]),
        (CENTS, [69, 70, 71], "<=", np.float32(0.7), [69, 70]),
        (CENTS, [10, 11], ">", 0.105, [11]),
        (CENTS, [1], "<", math.inf, [1]),
        (CENTS, [1], "!=", math.nan, [1]),
    ],
)
def test_a_float_means_the_value_that_was_written_with_its_digits(type, keys, op, literal, expected):
    assert kept(type, keys, op, literal) == expected


@pytest.mark.parametrize(
    ("type", "literal", "error", "message"),
    [
        (CENTS, "much", ValueError, "not a number"),
        (ZONED, datetime(2024, 1, 1), TypeError, "tzinfo=UTC"),
        (ZONED, "2024-01-01", TypeError, "no time zone"),
        (NAIVE, datetime(2024, 1, 1, tzinfo=UTC), TypeError, "leave the zone out"),
        (NAIVE, pd.NaT, ValueError, "NaT"),
        (NAIVE, 5, TypeError, "give a date"),
        (DATE, "yesterday", ValueError, "yesterday"),
        (INT32, "5", TypeError, "give a number"),
        (STRING, 5, TypeError, "give a str"),
        (DataType("list", children=(Field("item", INT32),)), 1, TypeError, "nested"),
    ],
)
def test_an_unsuited_literal_names_the_column_and_the_remedy(type, literal, error, message):
    with pytest.raises(error, match=f'filter on "x".*{message}'):
        bound(type, "==", literal)


@pytest.mark.parametrize("op", [*COMPARISONS, "is", "is not"])
def test_a_null_matches_only_is_none(op):
    literal = None if op.startswith("is") else 1
    assert bound(INT32, op, literal).matches_null == bound(NULL, op, literal).matches_null == (op == "is")
    assert bound(NULL, op, literal).matches_any_value is (op == "is")


@pytest.mark.parametrize(
    ("type", "make"),
    [
        (INT64, lambda number: number << 32),
        (FLOAT32, float),
        (BINARY, lambda number: b"%d" % number),
        (BINARY, lambda number: b"the same start, %05d, and the same end" % number),
        (DataType("fixed_binary", length=11), lambda number: b"%011d" % number),
    ],
)
def test_in_takes_thousands_of_literals(type, make):
    chosen = random.Random(0).sample(range(20_000), 5000)
    keys = list(map(make, range(20_000)))
    assert kept(type, keys, "in", map(make, chosen)) == list(map(make, sorted(chosen)))

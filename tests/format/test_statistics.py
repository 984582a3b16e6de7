import math
import struct
from datetime import datetime, timedelta
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest

from parquet_vec.format.schema.types import BINARY, FLOAT64, INT64, DataType
from tests.filters.prune import Pruner
from tests.support.builder import Chunk, column_file, leaf, statistics, text
from tests.support.pages import Page
from tests.support.writers import write, write_fastparquet, write_row_groups

NAN = math.nan
TOTAL_ORDER = {"column_orders": [{"IEEE_754_TOTAL_ORDER": {}}]}


def int32(number):
    return struct.pack("<i", number)


def double(number):
    return struct.pack("<d", number)


def crafted(node, values, stated, **footer):
    return Pruner(column_file(node, Chunk([Page(values)], meta={"statistics": stated}), footer=footer))


def grouped(*groups, type=None, read_as=None):
    return Pruner(write_row_groups([{"x": pa.array(values, type)} for values in groups]), read_as=read_as)


@pytest.mark.parametrize(
    ("op", "value", "expected"),
    [
        ("==", 5, [1]),
        ("==", 4, []),
        ("!=", 5, [0, 2]),
        ("<", 5, [0]),
        ("<=", 5, [0, 1]),
        (">", 5, [2]),
        (">=", 9.5, []),
        ("in", [0, 2, 6, 9], [0, 2]),
        ("not in", [1, 3, 5], [0, 2, 3]),
        ("not in", [1, 3, 5, None], [0, 2]),
        ("in", [5, None], [1, 2, 3]),
        ("is", None, [2, 3]),
        ("is not", None, [0, 1, 2]),
    ],
)
def test_bounds_and_null_counts_rule_out_row_groups(op, value, expected):
    assert grouped([1, 3], [5, 5], [7, None, 9], [None], type=pa.int32()).groups(op, value) == expected


@pytest.mark.parametrize(
    ("type", "low", "high"),
    [
        (pa.bool_(), False, True),
        (pa.uint32(), 1, 2**32 - 1),
        (pa.uint64(), 1, 2**64 - 1),
        (pa.int8(), -128, 1),
        (pa.float16(), -1.5, 2.0),
        (pa.decimal128(30, 2), Decimal("-0.01"), Decimal("2.56")),
        (pa.string(), "z", "é"),
        (pa.binary(2), b"\x7f\0", b"\x80\0"),
        (pa.duration("s"), timedelta(-1), timedelta(1)),
    ],
)
def test_each_type_is_pruned_in_its_own_order(type, low, high):
    pruner = grouped([low], [high], [low, high], type=type)
    assert (pruner.groups("<", high), pruner.groups(">", low)) == ([0, 2], [1, 2])


@pytest.mark.parametrize(
    ("type", "low", "high", "read_as"),
    [
        (pa.uint32(), 1, 2**32 - 1, INT64),
        (pa.int32(), 1, 2, FLOAT64),
        (pa.float32(), 0.5, 1.5, FLOAT64),
        (
            pa.decimal128(4, 1),
            Decimal("0.1"),
            Decimal("0.2"),
            DataType("decimal", 128, precision=30, scale=5),
        ),
        (pa.timestamp("ms"), datetime(2020, 1, 1), datetime(2021, 1, 1), DataType("timestamp", 64, "ns")),
        (pa.duration("s"), timedelta(1), timedelta(2), DataType("duration", 64, "us")),
        (pa.string(), b"a", b"b", BINARY),
    ],
)
def test_bounds_are_converted_to_a_wider_type(type, low, high, read_as):
    pruner = grouped([low], [high], type=type, read_as=read_as)
    assert (pruner.groups("==", low), pruner.groups(">", low)) == ([0], [1])


@pytest.mark.parametrize(("op", "value"), [("!=", 3.0), ("not in", [3.0])])
def test_a_nan_left_out_of_the_bounds_still_differs_from_them(op, value):
    stated = statistics([3.0], "DOUBLE")
    assert crafted(leaf("x", "DOUBLE"), [3.0, NAN], stated).groups(op, value) == [0]
    assert crafted(leaf("x", "DOUBLE"), [3.0, NAN], stated | {"nan_count": 1}).groups(op, value) == [0]
    assert crafted(leaf("x", "DOUBLE"), [3.0], stated | {"nan_count": 0}).groups(op, value) == []


@pytest.mark.parametrize(("low", "high"), [(NAN, 1.0), (5.0, NAN), (NAN, NAN)])
def test_a_nan_bound_says_nothing(low, high):
    stated = {"min_value": double(low), "max_value": double(high)}
    assert crafted(leaf("x", "DOUBLE"), [NAN, 3.0], stated).groups("==", 3) == [0]


def test_nan_bounds_in_the_total_order_mean_only_nans():
    stated = {"min_value": double(NAN), "max_value": double(NAN), "nan_count": 1}
    pruner = crafted(leaf("x", "DOUBLE"), [NAN], stated, **TOTAL_ORDER)
    assert (pruner.groups("<", math.inf), pruner.groups("!=", 1)) == ([], [0])


@pytest.mark.parametrize("footer", [{}, TOTAL_ORDER])
@pytest.mark.parametrize("zero", [0.0, -0.0])
@pytest.mark.parametrize("op", ["==", "<=", ">="])
def test_both_zeros_are_equal(op, zero, footer):
    assert crafted(leaf("x", "DOUBLE"), [zero], statistics([zero], "DOUBLE"), **footer).groups(op, -zero) == [
        0
    ]


def test_deprecated_bounds_are_used_only_where_signed_order_is_right():
    assert crafted(leaf(), [1, 2], {"min": int32(1), "max": int32(2)}).groups(">", 2) == []
    assert crafted(text(), [b"a", "bé".encode(), b"bz"], {"min": b"a", "max": b"bz"}).groups("==", "bé") == [
        0
    ]
    decimal = leaf("x", "FIXED_LEN_BYTE_ARRAY", converted="DECIMAL", type_length=2, precision=4, scale=0)
    values = [b"\0\1", b"\0\x80", b"\1\0"]
    assert crafted(decimal, values, {"min": b"\0\x80", "max": b"\1\0"}).groups("==", 1) == [0]


def test_fastparquet_bounds_are_used_except_for_categoricals():
    values = [2, 1, 5, 3]
    frame = pd.DataFrame({"x": pd.Categorical(values, categories=values), "y": values})
    data = write_fastparquet(frame, stats=True)
    assert Pruner(data, "x").groups("==", 5) == [0]
    assert Pruner(data, "y").groups("==", 6) == []


def test_truncated_bounds_enclose_longer_values():
    stated = {
        "min_value": b"Bl",
        "max_value": b"Bm",
        "is_min_value_exact": False,
        "is_max_value_exact": False,
    }
    pruner = crafted(text(), [b"Blart"], stated)
    assert (pruner.groups("==", "Blart"), pruner.groups("!=", "Bl"), pruner.groups(">", "Bm")) == (
        [0],
        [0],
        [],
    )


def test_bounds_of_an_unknown_order_or_type_are_ignored():
    stated = statistics([1], "INT32")
    assert crafted(leaf(), [5], stated, column_orders=[{9: ("Empty", {})}]).groups("==", 5) == [0]
    assert crafted(leaf(), [5], stated, **TOTAL_ORDER).groups("==", 5) == [0]
    assert crafted(leaf(logicalType={99: ("Empty", {})}), [5], stated).groups("==", 5) == [0]
    assert crafted(text(), [b"b"], statistics([b"a"], "BYTE_ARRAY"), column_orders=None).groups(
        "==", "b"
    ) == [0]


def test_int96_bounds_are_ignored():
    data = write({"x": [datetime(2020, 1, 1)]}, use_deprecated_int96_timestamps=True)
    assert Pruner(data).groups(">", datetime(2021, 1, 1)) == [0]


@pytest.mark.parametrize(
    "stated",
    [
        {},
        {"min_value": int32(9), "max_value": int32(1)},
        {"min_value": b"\x09", "max_value": b"\x09"},
        {"min_value": b"", "max_value": b""},
        {"min_value": int32(9)},
    ],
)
def test_damaged_bounds_are_dropped(stated):
    assert crafted(leaf(), [5], stated).groups("==", 5) == [0]


def test_sign_extended_unsigned_bounds_are_dropped():
    assert crafted(leaf(converted="UINT_8"), [-56], statistics([-56], "INT32")).groups("==", 200) == [0]


@pytest.mark.parametrize("null_count", [None, 0, 2, 7, -1])
@pytest.mark.parametrize(("op", "value"), [("is", None), ("is not", None), ("==", 5)])
def test_an_absent_or_wrong_null_count_loses_no_row(null_count, op, value):
    assert crafted(leaf(repetition="optional"), [5, None], {"null_count": null_count}).groups(op, value) == [
        0
    ]


def test_a_struct_field_is_null_where_its_parent_is():
    schema = pa.schema([("s", pa.struct([pa.field("x", pa.int32(), nullable=False)]))])
    tables = [pa.table({"s": rows}, schema) for rows in ([{"x": 1}], [{"x": 1}, None])]
    assert Pruner(write_row_groups(tables), "s.x").groups("is", None) == [1]

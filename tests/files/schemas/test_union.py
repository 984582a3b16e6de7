"""The common type of a column that files store differently, and the widening of values to it."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from parquet_vec.decode.values.casting import cast
from parquet_vec.errors import ParquetError
from parquet_vec.files.schemas.conforming import conform
from parquet_vec.files.schemas.union import unify
from parquet_vec.format.enums import PhysicalType
from parquet_vec.format.schema.annotations import decimal_of
from parquet_vec.format.schema.types import (
    BINARY,
    BOOL,
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    NULL,
    STRING,
    ColumnDescriptor,
    DataType,
    Field,
)
from parquet_vec.vectors.layout import flat_vector, layout_of

INTEGERS = [DataType(kind, bits) for kind in ("int", "uint") for bits in (8, 16, 32, 64)]
INT8, INT16, _, _, UINT8, _, UINT32, UINT64 = INTEGERS
FLOAT16 = DataType("float", 16, length=2)


def decimal(precision, scale, bits=None):
    return DataType("decimal", bits or decimal_of(precision, scale).bits, precision=precision, scale=scale)


def timestamp(unit, tz=None):
    return DataType("timestamp", 64, unit, tz)


def leaf(name, type, index=0):
    column = ColumnDescriptor(index, name, PhysicalType.INT32, 0, 0, 0, 0, type, type)
    return Field(name, type, False, column=column)


def struct(**types):
    return DataType("struct", children=tuple(leaf(name, types[name], n) for n, name in enumerate(types)))


def list_of(type, length=None, name="element"):
    return DataType("list", length=length, children=(leaf(name, type),))


def map_of(**parts):
    return DataType("map", children=(Field("key_value", struct(**parts), False),))


def common(*types):
    return unify([(f"file{number}", Field("x", type, False)) for number, type in enumerate(types)])


@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [
        (INT8, INT64, INT64),
        (UINT8, UINT64, UINT64),
        (UINT8, INT8, INT16),
        (UINT32, INT8, INT64),
        (FLOAT16, FLOAT32, FLOAT32),
        (INT16, FLOAT32, FLOAT32),
        (INT32, FLOAT32, FLOAT64),
        (INT64, FLOAT32, FLOAT64),
        (decimal(9, 2, 32), decimal(5, 4, 32), decimal(11, 4)),
        (decimal(38, 0), decimal(38, 38), decimal(76, 38)),
        (INT64, decimal(3, 1), decimal(20, 1)),
        (timestamp("ms"), timestamp("ns"), timestamp("ns")),
        (timestamp("us", "Asia/Tokyo"), timestamp("ms", "Europe/Oslo"), timestamp("us", "UTC")),
        (DataType("time", 32, "ms"), DataType("time", 64, "us"), DataType("time", 64, "us")),
        (STRING, BINARY, BINARY),
        (NULL, list_of(INT8), list_of(INT8)),
        (list_of(INT8, 3), list_of(INT64, 3), list_of(INT64, 3)),
        (list_of(INT8, 3), list_of(INT8, 2), list_of(INT8)),
        (map_of(key=INT8, value=FLOAT64), map_of(key=INT64, value=FLOAT32), map_of(key=INT64, value=FLOAT64)),
        (STRING._replace(dictionary=True, ordered=True), STRING, STRING._replace(dictionary=True)),
    ],
)
def test_the_common_type_holds_both(left, right, expected):
    assert common(left, right).type == common(right, left).type == expected


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (INT64, UINT64),
        (INT32, STRING),
        (BOOL, INT8),
        (FLOAT64, decimal(5, 2)),
        (decimal(76, 0), decimal(2, 1)),
        (timestamp("us"), timestamp("us", "UTC")),
        (timestamp("us"), DataType("duration", 64, "us")),
        (DataType("date", 32), INT32),
        (list_of(INT32), INT32),
        (DataType("fixed_binary", length=2), DataType("fixed_binary", length=3)),
    ],
)
def test_types_without_a_lossless_union_are_refused(left, right):
    for types in [(left, right), (right, left)]:
        with pytest.raises(ParquetError, match=r"file1.*file0"):
            common(*types)


def test_a_conflict_names_the_field_and_the_two_files_that_disagree():
    with pytest.raises(ParquetError, match=r'file3, column "x.b": it is string here but int32 in file1'):
        common(struct(a=INT8), struct(b=INT32), struct(a=INT64), struct(b=STRING))


def test_a_null_type_makes_the_field_nullable():
    assert common(NULL, INT8).nullable
    assert not common(INT16, INT8).nullable


def test_a_struct_is_conformed_by_name_and_keeps_its_own_leaves():
    first, second = struct(a=INT64, b=STRING), struct(c=BOOL, a=INT8)
    target = common(first, second)
    assert target.type.children == (Field("a", INT64, False), Field("b", STRING), Field("c", BOOL))
    conformed = conform(Field("x", second, False), target)
    a, b, c = conformed.type.children
    assert conformed == target
    assert (a.column.index, a.column.stored_type, a.column.logical_type) == (1, INT8, INT64)
    assert (b.column, c.column.index) == (None, 0)


@pytest.mark.parametrize(
    "types",
    [
        (list_of(INT64, name="item"), list_of(INT8)),
        (map_of(key=INT8, value=INT64), map_of(k=INT8, v=INT8)),
    ],
)
def test_the_parts_of_lists_and_maps_match_by_position(types):
    conformed = conform(Field("x", types[1], False), common(*types))
    assert conformed.type == types[0]
    assert list(conformed.leaves())[-1].stored_type == INT8


def stored(numbers, type):
    layout = layout_of(type)
    data = b"".join(number.to_bytes(layout.width, "little", signed=type.kind != "uint") for number in numbers)
    return np.frombuffer(data, layout.dtype).reshape(-1, *layout.row_shape)


def widened(values, source, target):
    return cast(flat_vector(source, values), target).values


def bounds(type):
    return (
        (0, 2**type.bits - 1) if type.kind == "uint" else (-(2 ** (type.bits - 1)), 2 ** (type.bits - 1) - 1)
    )


@pytest.mark.parametrize("source", INTEGERS, ids=str)
def test_integers_keep_their_extremes_in_every_wider_type(source):
    numbers = [*bounds(source), 0, 1]
    others = [decimal(2, 0), decimal(30, 12), decimal(60, 40)]
    others += [FLOAT32, *INTEGERS[:7]] if source.bits < 64 else []
    for target in (common(source, other).type for other in others):
        result = widened(stored(numbers, source), source, target)
        if target.kind == "float":
            assert result.tolist() == numbers
        else:
            assert (
                result.tobytes() == stored([n * 10 ** (target.scale or 0) for n in numbers], target).tobytes()
            )


@pytest.mark.parametrize(
    ("narrow", "wide"), list(itertools.combinations_with_replacement([32, 64, 128, 256], 2))[1:]
)
@given(data=st.data())
def test_decimals_rescale_exactly_or_raise(narrow, wide, data):
    digits = data.draw(st.integers(0, wide * 3 // 10 - 1))
    most_digits = {32: 9, 64: 18, 128: 38, 256: 76}
    source, target = decimal(most_digits[narrow], 0, narrow), decimal(wide * 3 // 10 - 1, digits, wide)
    low, high = 1 - 10**target.precision, 10**target.precision - 1
    edges = [edge // 10**digits + step for edge in (low, high) for step in (-1, 0, 1)]
    numbers = [*edges, 0, -1, data.draw(st.integers(*bounds(source)))]
    for number in (number for number in numbers if abs(number) < 10**source.precision):
        values, scaled = stored([0, number], source), [0, number * 10**digits]
        if low <= scaled[1] <= high:
            assert widened(values, source, target).tobytes() == stored(scaled, target).tobytes()
        else:
            with pytest.raises(ParquetError, match="does not fit"):
                widened(values, source, target)


def test_floats_keep_their_special_values():
    numbers = np.array([0.1, -0.0, np.inf, np.nan], np.float16)
    result = widened(numbers.view(np.uint8).reshape(-1, 2), FLOAT16, FLOAT64)
    assert list(map(repr, result.tolist())) == list(map(repr, numbers.tolist()))


def test_times_move_to_the_finer_unit_and_never_wrap():
    milliseconds, nanoseconds = DataType("time", 32, "ms"), DataType("time", 64, "ns")
    assert widened(np.array([86_399_999], np.int32), milliseconds, nanoseconds).tolist() == [
        86_399_999_000_000
    ]
    last_day = np.array(["9999-12-31"], "datetime64[ms]").view(np.int64)
    with pytest.raises(
        ParquetError, match=r"timestamp\[ms\] value 9999-12-31T00:00:00.000 does not fit timestamp\[ns\]"
    ):
        widened(last_day, timestamp("ms"), timestamp("ns"))

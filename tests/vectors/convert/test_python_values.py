import datetime as dt
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import parquet_vec as pv
from parquet_vec.format.schema.types import DataType
from parquet_vec.vectors.fixed import LongColumnVector
from tests.support.handover import COLUMNS, read_by_pyarrow, run_without, vector_of, write


@pytest.mark.parametrize("name", COLUMNS)
def test_values_equal_pyarrows_whole_sliced_and_indexed(name):
    data = write(COLUMNS[name])
    vector, expected = pv.read_table(data)["a"], read_by_pyarrow(data)["a"].to_pylist()
    assert vector.to_pylist() == expected
    assert vector[1:].to_pylist() == expected[1:]
    assert vector[:0].to_pylist() == []
    assert [vector[row] for row in range(len(expected))] == expected


@pytest.mark.parametrize(
    "name", ["bool", "int8", "float32", "decimal38", "date", "time_us", "zoned", "offset"]
)
def test_values_print_as_pyarrows_do(name):
    assert list(map(str, vector_of(COLUMNS[name]))) == list(map(str, COLUMNS[name].to_pylist()))


@given(st.lists(st.none() | st.text()))
def test_any_text_comes_back(texts):
    assert vector_of(texts, pa.string()).to_pylist() == texts


@pytest.mark.parametrize("distinct", [1, 5, 700, 9000])
def test_repeated_text_comes_back(distinct):
    texts = [
        None if row % 11 == 3 else "é" * (row % distinct % 9) + str(row % distinct) for row in range(9000)
    ]
    assert vector_of(texts).to_pylist() == texts


def test_many_rows_of_few_values_come_back():
    rows = [
        {"text": f"é{row}", "day": dt.date(2020, 1, 1 + row % 9), "price": Decimal(row % 7 - 3).scaleb(-2)}
        for row in range(20_000)
    ]
    assert pv.read_table(write(pa.Table.from_pylist(rows))).to_pylist() == rows


@pytest.mark.parametrize(
    ("type", "count", "expected"),
    [
        (pa.date32(), 2_932_897, np.datetime64("10000-01-01")),
        (pa.date32(), -719_163, np.datetime64("0000-12-31")),
        (pa.timestamp("us"), 2**63 - 1, np.datetime64(2**63 - 1, "us")),
        (pa.timestamp("us"), -(2**63), -(2**63)),
        (pa.timestamp("ns"), -(2**63), -(2**63)),
        (pa.time64("us"), 86_400_000_000, np.timedelta64(1, "D")),
        (pa.time32("ms"), -1, np.timedelta64(-1, "ms")),
        (pa.time64("ns"), 1001, np.timedelta64(1001, "ns")),
        (pa.duration("s"), 2**62, np.timedelta64(2**62, "s")),
    ],
)
def test_a_value_that_datetime_cannot_hold_stays_exact(type, count, expected):
    stored = pa.array([count, 0], f"int{type.bit_width}").view(type)
    unusual, zero = vector_of(stored).to_pylist()
    assert isinstance(unusual, expected.__class__)
    assert unusual == expected
    assert zero == stored[1].as_py()


def test_the_last_day_in_an_eastern_zone_is_the_same_instant():
    moment = dt.datetime(9999, 12, 31, 23, 59, 59, tzinfo=dt.UTC)
    assert vector_of([moment], pa.timestamp("us", "Asia/Tokyo")).to_pylist() == [moment]


def test_nanoseconds_survive_without_pandas(tmp_path):
    (tmp_path / "a").write_bytes(write(pa.array([1], pa.timestamp("ns"))))
    printed = run_without(["pandas"], "print(pv.read_table(sys.argv[1])['a'][0])", tmp_path / "a")
    assert printed == "1970-01-01T00:00:00.000000001"


def test_a_decimal_beyond_its_precision_is_returned_as_stored():
    vector = LongColumnVector([-(2**63), 2**63 - 1], DataType("decimal", 64, precision=3, scale=2))
    assert vector.to_pylist() == [Decimal("-92233720368547758.08"), Decimal("92233720368547758.07")]


def test_a_struct_with_two_fields_of_one_name_is_refused():
    with pytest.raises(ValueError, match='named "x"'):
        vector_of(pa.StructArray.from_arrays([[1], [2]], ["x", "x"])).to_pylist()

import datetime as dt
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import parquet_vec as pv
from tests.support.handover import COLUMNS, vector_of, write

PAIRS = pa.list_(pa.int16(), 2)


@pytest.mark.parametrize(
    "dtype",
    ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "M8[D]", "M8[ns]", "m8[s]"],
)
def test_arrays_come_back_in_their_dtype(dtype):
    written = np.array([0, 1, -1]).astype(dtype)
    assert_array_equal(vector_of(pa.array(written)).to_numpy(), written, strict=True)


@pytest.mark.parametrize("dtype", ["?", "i4", "u4", "u8", "f2", "f8", "M8[us]"])
def test_no_copy_is_made_where_the_layout_allows(dtype):
    vector = vector_of(pa.array(np.ones(3, dtype)))
    assert np.shares_memory(vector.to_numpy(), vector.values)
    assert np.shares_memory(np.array(vector, copy=False), vector.values)
    assert not np.shares_memory(np.array(vector), vector.values)


def test_forbidding_a_needed_copy_raises():
    with pytest.raises(ValueError, match="without a copy"):
        np.array(vector_of([1], pa.int8()), copy=False)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1.5, None], np.array([1.5, np.nan])),
        ([dt.date(2020, 1, 2), None], np.array(["2020-01-02", "NaT"], "M8[D]")),
        ([dt.time(0, 0, 1), None], np.array([10**6, "NaT"], "m8[us]")),
        (["a", None], np.array(["a", None])),
        ([Decimal("1.5"), None], np.array([Decimal("1.5"), None])),
    ],
)
def test_a_null_becomes_the_dtypes_own(values, expected):
    assert_array_equal(vector_of(values).to_numpy(), expected, strict=True)


@pytest.mark.parametrize("values", [[1, None], [True, None], [[1, None]]])
def test_a_null_never_becomes_a_zero_unasked(values):
    with pytest.raises(ValueError, match="null_value"):
        vector_of(values).to_numpy()


def test_null_value_fills_a_copy():
    vector = vector_of([1, None], pa.int32())
    assert_array_equal(vector.to_numpy(null_value=-1), np.array([1, -1], "i4"), strict=True)
    assert_array_equal(vector.to_numpy(null_value=np.nan), np.array([1, np.nan]), strict=True)
    assert vector.values.tolist() == [1, 0]
    assert vector_of(["a", None]).to_numpy(null_value="").tolist() == ["a", ""]
    assert vector_of([True, None]).to_numpy(null_value=-1).tolist() == [1, -1]


def test_a_null_value_that_does_not_fit_is_refused():
    with pytest.raises(ValueError, match="does not fit in uint8"):
        vector_of([1, None], pa.uint8()).to_numpy(null_value=-1)


def test_the_dtype_asked_of_numpy_decides_on_nulls():
    assert_array_equal(np.asarray(vector_of([1, None]), float), [1, np.nan])
    assert np.asarray(vector_of([1, None]), object).tolist() == [1, None]
    with pytest.raises(ValueError, match="no value for a null"):
        np.asarray(vector_of([1.0, None]), int)


def test_a_dictionary_gives_its_values():
    table = pv.read_table(write(pa.array([7, None, 9, 7], pa.int8())), read_dictionary=["a"])
    assert_array_equal(table["a"].to_numpy(null_value=-1), np.array([7, -1, 9, 7], "i1"), strict=True)
    assert vector_of(COLUMNS["categorical"]).to_numpy().tolist() == ["x", None, "z"]


def test_fixed_size_lists_give_a_matrix():
    vector = vector_of([[1, 2], [3, 4]], pa.list_(pa.float32(), 2))
    assert_array_equal(vector.to_numpy(), np.array([[1, 2], [3, 4]], "f4"), strict=True)
    assert np.shares_memory(vector.to_numpy(), vector.items.values)
    assert vector[:0].to_numpy().shape == (0, 2)
    assert vector_of([[[1, 2]] * 3], pa.list_(PAIRS, 3)).to_numpy().shape == (1, 3, 2)


def test_a_null_row_of_a_matrix_follows_the_rule_for_nulls():
    assert_array_equal(vector_of(COLUMNS["fixed_list"]).to_numpy(), [[1, 2], [np.nan, np.nan], [3, 4]])
    assert vector_of([None, [1, 2]], PAIRS).to_numpy(null_value=9).tolist() == [[9, 9], [1, 2]]
    with pytest.raises(ValueError, match="null_value"):
        vector_of([None, [1, 2]], PAIRS).to_numpy()


def test_other_lists_give_a_matrix_only_at_their_width():
    assert vector_of([[1, 2], [3, 4]]).to_numpy(width=2).tolist() == [[1, 2], [3, 4]]
    assert [row.tolist() for row in vector_of([[1, 2], [3, 4]]).to_numpy()] == [[1, 2], [3, 4]]
    with pytest.raises(ValueError, match="row 0 has 1 items"):
        vector_of([[1], [2, 3, 4]]).to_numpy(width=2)
    with pytest.raises(TypeError, match="width is for lists"):
        vector_of([1]).to_numpy(width=1)

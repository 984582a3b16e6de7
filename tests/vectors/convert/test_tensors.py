"""DLPack and padded lists."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import parquet_vec as pv
from tests.support.versions import needs
from tests.support.writers import write

NUMBERS = ["bool", "int8", "uint16", "int32", "uint32", "int64", "uint64", "float16", "float32", "float64"]


def column(array, **options):
    return pv.read_table(write(pa.table({"x": array})), **options)["x"]


class OldConsumer:
    """Asks as libraries did before DLPack had versions."""

    def __init__(self, vector):
        self.vector = vector

    def __dlpack__(self, **_):
        return self.vector.__dlpack__(stream=None)


@pytest.mark.parametrize("dtype", NUMBERS)
def test_numbers_keep_their_dtype(dtype):
    values = np.array([3, 0, 1, 100], dtype)
    array = np.from_dlpack(column(values)[1:])
    assert (array.dtype, array.tolist()) == (values.dtype, values[1:].tolist())


@needs(numpy=(2, 1))
def test_fixed_size_lists_are_shared_and_read_only():
    values = np.arange(24, dtype=np.float32)
    vector = column(pa.FixedSizeListArray.from_arrays(pa.FixedSizeListArray.from_arrays(values, 2), 3))
    array = np.from_dlpack(vector[1:], copy=False)
    assert array.tolist() == values.reshape(4, 3, 2)[1:].tolist()
    assert np.shares_memory(array, vector.items.items.values)
    assert not array.flags.writeable


@needs(numpy=(2, 1))
def test_a_copy_goes_to_whoever_asks_for_one_or_cannot_be_told_of_read_only_memory():
    vector = column([1, 2, 3])
    for array in (np.from_dlpack(vector, copy=True), np.from_dlpack(OldConsumer(vector))):
        assert array.tolist() == [1, 2, 3]
        assert not np.shares_memory(array, vector.values)
    with pytest.raises(BufferError, match="without a copy"):
        np.from_dlpack(column(np.ones(3, np.int8)), copy=False)


@pytest.mark.parametrize(
    ("array", "advice"),
    [
        (pa.array([1.0, None]), "null_value"),
        (pa.array([[1, None]], pa.list_(pa.int32(), 2)), "null_value"),
        (pa.array([[1], [2, 3]]), "to_padded"),
        (pa.array(["a"]).dictionary_encode(), "to_codes"),
        (pa.array([1], pa.timestamp("ms")), "to_numpy"),
    ],
)
def test_dlpack_refuses_what_it_cannot_say(array, advice):
    with pytest.raises(BufferError, match=advice):
        np.from_dlpack(column(array))


@given(
    st.lists(st.none() | st.lists(st.none() | st.integers(0, 100), max_size=6), min_size=1),
    st.sampled_from(["int8", "uint16", "int32", "int64", "float32"]),
    st.none() | st.integers(0, 8),
)
def test_lists_are_cut_and_padded(lists, dtype, length):
    matrix, lengths = column(pa.array(lists, pa.list_(pa.from_numpy_dtype(dtype))))[1:].to_padded(length, 101)
    rows = [[101 if item is None else item for item in row or []][:length] for row in lists[1:]]
    width = max(map(len, rows), default=0) if length is None else length
    assert (matrix.shape, matrix.dtype) == ((len(rows), width), dtype)
    assert matrix.tolist() == [row + [101] * (width - len(row)) for row in rows]
    assert lengths.tolist() == list(map(len, rows))
    assert matrix.flags.writeable


def test_lists_of_points_and_of_labels_are_padded():
    points = pa.array([[[1, 2]], [], [[3, 4], [5, 6]]], pa.list_(pa.list_(pa.int32(), 2)))
    assert column(points).to_padded()[0].tolist() == [[[1, 2], [0, 0]], [[0, 0], [0, 0]], [[3, 4], [5, 6]]]
    labels = column(pa.ListArray.from_arrays([0, 2, 3], pa.array(["a", None, "b"]).dictionary_encode()))
    assert labels.to_padded(fill=-1)[0].tolist() == [[0, -1], [1, -1]]


@pytest.mark.parametrize("arguments", [{"fill": -1}, {"fill": 0.5}, {"fill": np.nan}, {"length": -1}])
def test_padding_refuses_what_would_come_out_wrong(arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))):
        column(pa.array([[1]], pa.list_(pa.uint16()))).to_padded(**arguments)


def test_padding_refuses_text():
    with pytest.raises(TypeError, match="lists of numbers"):
        column([["a"]]).to_padded()


def test_unsound_offsets_never_reach_a_kernel():
    vector = pv.ListVector(np.array([0, 9]), pv.LongColumnVector([1]), column([[1]]).type)
    for use in (vector.to_padded, lambda: vector.take([0])):
        with pytest.raises(IndexError, match="offsets"):
            use()

"""A part of a vector holds the bytes of its own rows, and no others."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import parquet_vec as pv
from parquet_vec.vectors.binary import BinaryColumnVector
from parquet_vec.vectors.combine import without_dropped_rows
from tests.support.handover import write


def held(vector):
    return b"".join(buffer.tobytes() for buffer in vector.buffers)


@given(st.lists(st.none() | st.binary(max_size=40), min_size=1), st.booleans(), st.data())
def test_buffers_hold_each_long_value_that_is_left_once(values, use_dictionary, data):
    vector = pv.read_table(write(pa.array(values, pa.binary()), use_dictionary=use_dictionary))["a"]
    rows = data.draw(st.lists(st.integers(0, len(values) - 1)))
    own = without_dropped_rows(vector.take(rows))
    assert own.to_pylist() == [values[row] for row in rows]
    distinct = {values[row] if use_dictionary else row: values[row] or b"" for row in rows}
    assert held(own) == b"".join(value for value in distinct.values() if len(value) > 12)


def test_a_value_that_many_rows_share_is_copied_once():
    vector = BinaryColumnVector.from_values([b"a" * 100_000, b"dropped" * 9, b"b" * 13])
    own = without_dropped_rows(vector.take(np.tile([2, 0], 500_000)))
    assert held(own) == b"b" * 13 + b"a" * 100_000
    assert own[-2:].to_pylist() == [b"b" * 13, b"a" * 100_000]


def test_values_may_overlap():
    text = bytes(range(60))
    spans = [(start, length) for start in range(20) for length in (13, 14, 40)]
    views = [[length, int.from_bytes(text[start : start + 4], "little"), 0, start] for start, length in spans]
    vector = BinaryColumnVector(np.array(views, "i4").view(np.uint8), [np.frombuffer(text, np.uint8)])
    assert without_dropped_rows(vector).to_pylist() == [text[start : start + n] for start, n in spans]


@pytest.mark.parametrize("use_dictionary", [False, True])
def test_nested_text_is_reached(use_dictionary):
    rows = [{"m": [(f"the key of row {n}", [f"the item of row {n}"])]} for n in range(3)]
    type = pa.struct({"m": pa.map_(pa.string(), pa.list_(pa.string()))})
    vector = pv.read_table(write(pa.array(rows, type), use_dictionary=use_dictionary))["a"]
    keys, lists = without_dropped_rows(vector[1:2])["m"].items.fields
    assert (held(keys), held(lists.items)) == (b"the key of row 1", b"the item of row 1")

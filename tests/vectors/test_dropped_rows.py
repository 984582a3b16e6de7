"""A part of a vector holds the bytes of its own rows, and no others."""

import pickle

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import parquet_vec as pv
from parquet_vec.vectors.binary import BinaryColumnVector
from parquet_vec.vectors.operations.combine import without_dropped_rows
from tests.support.handover import COLUMNS, write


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


OWN, OTHER = "this row's own long text", "another tenant's secret"
SHAPES = {
    "flat": lambda text: text,
    "short": lambda text: text[-6:],
    "list": lambda text: [text, None],
    "struct": lambda text: {"b": [{"c": text}]},
}


def through_ipc(table):
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()


WAYS_OUT = {
    "pickle": pickle.dumps,
    "capsule": lambda table: through_ipc(pa.table(table)),
    "array": lambda table: through_ipc(pa.table({"a": pa.array(table["a"])})),
    "to_arrow": lambda table: through_ipc(table.to_arrow()),
    "to_polars": lambda table: table.to_polars().write_ipc(None).getvalue(),
    "to_pandas": lambda table: pickle.dumps(table.to_pandas()),
}


@pytest.mark.parametrize("way", WAYS_OUT)
@pytest.mark.parametrize("as_codes", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_slice_leaves_with_only_its_own_text(shape, as_codes, way):
    texts = [OTHER, None, *[OWN] * 9, OTHER]
    data = write(pa.array([text and SHAPES[shape](text) for text in texts]))
    leaf = pv.ParquetFile(data).schema.column("a").path
    table = pv.read_table(data, read_dictionary=[leaf] * as_codes)
    for part in (table[1:-1], table[-2:0:-1]):
        written = WAYS_OUT[way](part)
        assert OWN[-6:].encode() in written
        assert b"secret" not in written


@pytest.mark.parametrize("protocol", [4, 5])
@pytest.mark.parametrize("name", COLUMNS)
def test_a_pickled_slice_has_its_values(name, protocol):
    vector = pv.read_table(write(COLUMNS[name]))["a"]
    for start, stop in [(0, 0), (0, 2), (1, None)]:
        loaded = pickle.loads(pickle.dumps(vector[start:stop], protocol))
        assert (loaded.type, loaded.to_pylist()) == (vector.type, COLUMNS[name].to_pylist()[start:stop])


def test_a_pickle_is_the_same_whatever_rows_were_around_it():
    def pickled(other):
        return pickle.dumps(pv.read_table(write(pa.array([[1], None, other, other])))["a"][:2])

    assert pickled(None) == pickled([7, 8])


def labels(vector):
    return pickle.loads(pickle.dumps(vector)).dictionary.to_pylist()


def test_unused_labels_stay_where_their_codes_have_a_meaning():
    plain = write(pa.array(["a", "b", "c"]))
    assert labels(pv.read_table(write(pa.array(["a", "b", "c"]).dictionary_encode()))["a"][2:]) == list("abc")
    assert labels(pv.read_table(plain, read_dictionary={"a": ["z", "b"]})["a"][2:]) == ["z", "b", "", "c"]
    assert labels(list(pv.iter_batches(plain, 2, read_dictionary=["a"]))[1]["a"]) == ["", "", "c"]
    batches = pv.iter_batches(plain, 2, read_dictionary=["a"], dictionary_mode="per_batch")
    assert labels(list(batches)[1]["a"]) == ["", "", "c"]


@given(st.lists(st.none() | st.integers(0, 200), min_size=1, max_size=200), st.data())
def test_dropping_labels_keeps_the_values(values, data):
    vector = pv.read_table(write(pa.array([*values, *range(99)], "int64")), read_dictionary=["a"])["a"]
    rows = data.draw(st.lists(st.integers(0, len(values) - 1)))
    loaded = pickle.loads(pickle.dumps(vector.take(rows)))
    assert loaded.to_pylist() == [values[row] for row in rows]
    assert sorted(pa.array(loaded).dictionary.to_pylist()) == sorted({values[row] for row in rows} - {None})
    assert not loaded.codes[loaded.is_null()].any()

"""Writing through one result changes no other."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import parquet_vec as pv
from parquet_vec import vectorized as vz
from tests.support.handover import COLUMNS, write


def arrays_of(vector):
    for name in ("values", "offsets", "validity"):
        if getattr(vector, name, None) is not None:
            yield getattr(vector, name)
    yield from getattr(vector, "buffers", ())
    children = [getattr(vector, name, None) for name in ("items", "dictionary")]
    for child in [*getattr(vector, "fields", ()), *children]:
        yield from () if child is None else arrays_of(child)


@pytest.mark.parametrize("name", COLUMNS)
def test_every_array_of_a_result_is_read_only(name):
    data = write(COLUMNS[name])
    whole = pv.read_table(data)["a"]
    vectors = [whole, whole[1:], whole[::-1], pickle.loads(pickle.dumps(whole))]
    vectors += [pv.read_table([data, write({"b": [1]}), data])["a"], next(pv.iter_batches(data, 2))["a"]]
    assert not any(array.flags.writeable for vector in vectors for array in arrays_of(vector))


@pytest.mark.parametrize("column", [[1.0, 3.0], pa.array([[1.0], [3.0]], pa.list_(pa.float64(), 1))])
def test_a_shared_array_is_read_only_unless_ones_own_is_asked_for(column):
    table = pv.read_table(write({"v": column}))
    for shared in (table["v"].to_numpy(), np.asarray(table["v"]), table.to_numpy()["v"]):
        with pytest.raises(ValueError, match="read-only"):
            shared -= 2
    for own in (table["v"].to_numpy(writable=True), np.array(table["v"]), table.to_numpy(writable=True)["v"]):
        own -= 2
        assert own.ravel().tolist() == [-1, 1]
    assert table["v"].to_numpy().ravel().tolist() == [1, 3]


def test_the_cells_of_a_writable_array_are_ones_own_too():
    vector = pv.read_table(write({"v": [[1, 2], [3]]}))["v"]
    vector.to_numpy(writable=True)[0][0] = 9
    assert vector.to_pylist() == [[1, 2], [3]]


def test_an_array_that_had_to_be_made_is_writable():
    table = pv.read_table(write({"coded": [1, 2], "nulls": [1.5, None]}), read_dictionary=["coded"])
    assert all(array.flags.writeable for array in table.to_numpy().values())


@pytest.mark.parametrize("protocol", [None, 4, 5])
def test_a_frame_can_be_assigned_to(protocol):
    moments = pd.to_datetime(["2024-01-01", "2024-02-01"])
    saved = pd.DataFrame({"i": [1, 2], "n": pd.array([1, 2]), "t": moments, "z": moments.tz_localize("UTC")})
    table = pv.read_table(saved.assign(p=moments.to_period("M")).to_parquet())
    before, frame = table.to_pydict(), table.to_pandas()
    frame = pickle.loads(pickle.dumps(frame, protocol)) if protocol else frame
    frame["n"].values[0] = 2
    frame.iloc[0] = frame.iloc[1]
    assert frame.iloc[0].tolist() == frame.iloc[1].tolist()
    assert table.to_pydict() == before


@pytest.mark.parametrize("column", [[1, 2], [[1], [2]]])
def test_a_vector_that_the_caller_allocated_is_writable(column):
    with vz.ParquetVectorizedRecordReader() as reader:
        reader.initialize(write({"v": column}))
        field = reader.schema.field("v")
        reader.read_vector(field, vector := vz.allocate_vector(field))
    values = getattr(vector, "items", vector).to_numpy()
    values += 1
    assert np.ravel(vector.to_pylist()).tolist() == [2, 3]


def test_a_dictionary_cannot_be_filled():
    dictionary = pv.read_table(write(pa.table({"s": ["a"]})), read_dictionary=["s"])["s"].dictionary
    with pytest.raises(TypeError, match="read-only"):
        dictionary.fill(b"\1\0\0\0z")

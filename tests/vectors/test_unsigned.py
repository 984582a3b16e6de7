"""`values` shows an unsigned integer as the number that was written."""

import pickle

import pyarrow as pa
import pytest

import parquet_vec as pv
from parquet_vec import vectorized as vz
from tests.support.handover import write


@pytest.fixture(params=[8, 16, 32, 64])
def column(request):
    bits = request.param
    return pa.array([2**bits - 1, 0, 2 ** (bits - 1), 7], f"uint{bits}")


@pytest.mark.parametrize("use_dictionary", [False, True])
def test_a_vector_and_all_that_is_made_of_it(column, use_dictionary):
    data, numbers = write(column, use_dictionary=use_dictionary, row_group_size=3), column.to_pylist()
    vector = pv.read_table(data)["a"]
    labelled = pv.read_table(data, read_dictionary=["a"])["a"]
    alike = [
        vector,
        vector[:],
        vector.take(range(4)),
        pickle.loads(pickle.dumps(vector)),
        pv.read_table([data, data], rows=slice(4))["a"],
        pv.read_table(data, filters=[("a", "!=", 1)])["a"],
        next(pv.iter_batches(data))["a"],
        next(iter(pv.Loader(data, 4, shuffle=False)))["a"],
        labelled.dictionary,
        labelled.expand(),
        pv.read_table(data, read_dictionary={"a": numbers})["a"].dictionary,
        pv.read_table(write(pa.ListArray.from_arrays([0, 4], column)))["a"].items,
    ]
    assert [each.values.tolist() for each in alike] == [numbers] * len(alike)


def test_a_refilled_vector(column):
    with vz.ParquetVectorizedRecordReader() as reader:
        reader.initialize(write(column))
        descriptor = reader.schema.column("a")
        vector = vz.allocate_vector(descriptor, 4)
        reader.read_vector(descriptor, vector)
    assert vector.values.tolist() == column.to_pylist()
    vector.fill(vector.values[::-1].tobytes())
    assert vector.values.tolist() == column.to_pylist()[::-1]


def test_a_cast_changes_the_sign_of_the_dtype():
    unsigned = pv.read_table(write(pa.array([4_000_000_000])), schema={"a": "uint32"})["a"]
    assert unsigned.values.tolist() == [4_000_000_000]
    assert pv.read_table(write(pa.array([200], "uint8")), schema={"a": "int32"})["a"].values.dtype == "int32"

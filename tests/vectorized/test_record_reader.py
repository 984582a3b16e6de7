"""A record reader with options, and what it does after an error or once it is closed."""

import numpy as np
import pyarrow as pa
import pytest

import parquet_vec as pv
from parquet_vec import vectorized as vz
from tests.support.damage import with_bad_checksum
from tests.support.writers import write


def drain(reader, column, capacity=500):
    vector, values = vz.allocate_vector(column, capacity), []
    while reader.read_vector(column, vector):
        values += vector.to_pylist()
    return values


def test_an_exact_name_wins_over_a_path_in_options_and_descriptors():
    data = write(pa.table({"a.b": ["exact"], "a": [{"b": "field"}]}))
    table = pv.read_table(data, read_dictionary=["a.b"])
    assert isinstance(table["a.b"], pv.DictionaryVector)
    assert isinstance(table["a"]["b"], pv.BinaryColumnVector)
    with vz.ParquetVectorizedRecordReader() as reader:
        reader.initialize(data)
        assert [drain(reader, leaf) for leaf in pv.ParquetFile(data).schema.columns] == [["exact"], ["field"]]


def test_an_error_in_a_filter_stops_every_column_for_good():
    with vz.ParquetVectorizedRecordReader() as reader:
        reader.initialize(with_bad_checksum(1), filters=[("a", "!=", 5)])
        for name in "aab":
            with pytest.raises(pv.CorruptFileError, match="checksum"):
                drain(reader, reader.schema.column(name))
        assert reader.progress < 1


def test_a_nested_vector_keeps_its_rows_while_another_is_filled():
    rows = pa.ListArray.from_arrays(np.arange(600_001, dtype=np.int32), np.arange(600_000))
    with vz.ParquetVectorizedRecordReader() as reader:
        reader.initialize(write(pa.table({"x": rows}), use_dictionary=False))
        column = reader.schema.column("x")
        first, other = vz.allocate_vector(column, 10), vz.allocate_vector(column, 1000)
        reader.read_vector(column, first)
        while reader.read_vector(column, other):
            pass
        assert first.to_pylist() == rows[:10].to_pylist()


def test_vectors_are_full_when_their_capacity_changes_with_a_dictionary_for_each():
    labels = [f"label {n % 7}" for n in range(4000)]
    with vz.ParquetVectorizedRecordReader() as reader:
        options = {"read_dictionary": ["s"], "dictionary_mode": "per_batch"}
        reader.initialize(write(pa.table({"s": labels}), row_group_size=1000), **options)
        column, values = reader.schema.column("s"), []
        for vector in [vz.allocate_vector(column, 300), vz.allocate_vector(column, 500)] * 5:
            assert reader.read_vector(column, vector) == vector.capacity
            values += vector.to_pylist()
    assert values == labels


def test_a_column_reader_ends_with_its_record_reader():
    with vz.ParquetVectorizedRecordReader() as reader:
        reader.initialize(write(pa.table({"x": range(100)})))
        column = reader.column_reader(reader.schema.column("x"))
        column.read_vector(vector := vz.allocate_vector(column.descriptor, 10))
    with pytest.raises(ValueError, match="closed"):
        column.read_vector(vector)

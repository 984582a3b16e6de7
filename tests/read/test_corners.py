"""Options and interfaces in combination."""

import asyncio
import gc
import os
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest

import parquet_vec as pv
from parquet_vec import vectorized as vz
from parquet_vec.storage.source import FileSource
from tests.support.threads import live_threads
from tests.support.writers import write

INT96 = {"use_deprecated_int96_timestamps": True, "store_schema": False}


def save(path, table, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(write(pa.table(table), **options))
    return path


def with_bad_checksum(row_group):
    table = pa.table({"a": np.arange(3000), "b": np.arange(3000)})
    options = {"use_dictionary": False, "compression": "none", "write_page_checksum": True}
    data = bytearray(write(table, row_group_size=1000, **options))
    data[pv.ParquetFile(bytes(data)).metadata.row_group(row_group).column(0).data_page_offset + 500] ^= 1
    return bytes(data)


def drain(reader, column, capacity=500):
    vector, values = vz.allocate_vector(column, capacity), []
    while reader.read_vector(column, vector):
        values += vector.to_pylist()
    return values


@pytest.mark.parametrize("op", ["==", "in"])
def test_an_int96_filter_finds_a_value_with_nanoseconds(op):
    data = write(pa.table({"t": pa.array([1000, 3001], pa.timestamp("ns"))}), row_group_size=1, **INT96)
    value = np.datetime64(3001, "ns")
    filters = [("t", op, [value] if op == "in" else value)]
    assert pv.read_table(data, filters=filters)["t"].values.tolist() == [3001]
    with pytest.raises(pv.ParquetError, match="int96_unit"):
        list(pv.iter_batches(data, filters=filters))


@pytest.mark.parametrize("options", [{"filters": [("k", "==", 2)]}, {"rows": [1]}])
def test_a_stream_takes_its_int96_unit_from_the_first_row_group_that_it_reads(options):
    table = pa.table({"k": [1, 2], "t": pa.array([1000, 3001], pa.timestamp("ns"))})
    (batch,) = pv.iter_batches(write(table, row_group_size=1, **INT96), **options)
    assert (batch["t"].unit, batch["t"].values.tolist()) == ("ns", [3001])


def test_columns_of_one_name_are_matched_by_their_order(tmp_path):
    save(tmp_path / "k=1/a", pa.table([[1], [2]], names=["a", "a"]))
    save(tmp_path / "k=1/b", pa.table([[0], [3], [4]], names=["b", "a", "a"]))
    assert [column.to_pylist() for column in pv.read_table(tmp_path)] == [[1, 3], [2, 4], [None, 0], [1, 1]]
    tables = map(pv.read_table, pv.plan_splits(tmp_path))
    assert [[column[0] for column in table] for table in tables] == [[1, 2, None, 1], [3, 4, 0, 1]]


def test_splits_agree_on_columns_that_were_not_planned(tmp_path):
    save(tmp_path / "a", {"x": [1], "y": pa.array([2], pa.int32())})
    save(tmp_path / "b", {"x": [3], "y": [4], "z": ["z"]})
    splits = pv.plan_splits(tmp_path, columns=["x"], read_dictionary=["z"])
    assert [pv.read_table(split).to_pydict() for split in splits] == [{"x": [1]}, {"x": [3]}]
    tables = [pv.read_table(split, columns=["y", "z"], read_dictionary=[]).to_arrow() for split in splits]
    assert pa.concat_tables(tables) == pa.table({"y": [2, 4], "z": [None, "z"]})


def test_a_stable_dictionary_does_not_shrink_in_a_file_without_the_column(tmp_path):
    save(tmp_path / "a", {"s": ["x", "y"] * 200_000})
    save(tmp_path / "b", {"i": np.zeros(3_000_000, np.int8)})
    batches = pv.iter_batches(tmp_path, 500_000, columns=["s"], read_dictionary=["s"])
    assert {batch["s"].dictionary.size for batch in batches} == {2}


def test_a_null_column_has_no_dictionary(tmp_path):
    save(tmp_path / "a", {"i": [1]})
    save(tmp_path / "b", {"n": pa.nulls(1)})
    assert pv.read_table(tmp_path, read_dictionary=["n"])["n"].to_pylist() == [None, None]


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


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="needs a list of open descriptors")
@pytest.mark.parametrize("filters", [None, [("a", "!=", 5)]])
def test_a_failed_stream_closes_its_file_without_the_collector(tmp_path, filters):
    (path := tmp_path / "f").write_bytes(with_bad_checksum(0))
    gc.collect()
    before = len(os.listdir("/proc/self/fd"))
    gc.disable()
    try:
        for _ in range(5):
            try:
                list(pv.iter_batches(path, filters=filters))
            except pv.CorruptFileError:
                continue
            pytest.fail("the damage went unnoticed")
        assert len(os.listdir("/proc/self/fd")) == before
    finally:
        gc.enable()


def test_concurrent_waits_get_different_batches():
    async def three():
        reader = pv.iter_batches(write(pa.table({"x": [0, 1, 2]})), 1)
        return await asyncio.gather(anext(reader), anext(reader), anext(reader))

    assert sorted(batch["x"][0] for batch in asyncio.run(three())) == [0, 1, 2]


def test_a_dictionary_cannot_be_filled():
    dictionary = pv.read_table(write(pa.table({"s": ["a"]})), read_dictionary=["s"])["s"].dictionary
    with pytest.raises(TypeError, match="read-only"):
        dictionary.fill(b"\1\0\0\0z")


@pytest.mark.parametrize("part", [lambda t: t["x"], lambda t: t["s"]["x"], lambda t: t["l"].items])
def test_a_table_with_a_resized_part_is_not_exported(part):
    table = pv.read_table(write(pa.table({"x": [1, 2], "s": [{"x": 1}, {"x": 2}], "l": [[1], [2]]})))
    part(table).fill(np.array([7]))
    with pytest.raises(pa.ArrowException, match="filled with 1 rows"):
        pa.table(table)


def test_threads_that_open_and_close_the_same_files_never_share_a_closed_one(tmp_path):
    source = FileSource(save(tmp_path / "f", {"x": [1]}))

    def read_magic(_):
        return {source.open().read(0, 4, pv.ReadStats()) for _ in range(5000)}

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(read_magic, range(4))) == [{b"PAR1"}] * 4


def test_a_consumer_that_stops_early_frees_the_streams_threads(tmp_path):
    path = save(tmp_path / "f", {"x": np.arange(2_000_000), "y": np.arange(2_000_000)}, use_dictionary=False)
    before = live_threads()
    consumer = pa.RecordBatchReader.from_stream(pv.iter_batches(path, threads=2))
    consumer.read_next_batch()
    started = live_threads() - before
    assert started
    consumer.close()
    for _ in range(3000):
        if not started & live_threads():
            break
        time.sleep(0.01)
    assert not started & live_threads()

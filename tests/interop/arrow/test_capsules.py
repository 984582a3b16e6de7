import gc
import weakref

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pytest

import parquet_vec as pv
from parquet_vec.format.schema import types
from parquet_vec.format.schema.types import DataType, Field
from parquet_vec.interop.arrow.capsules import export_stream
from parquet_vec.vectors.binary import BinaryColumnVector
from parquet_vec.vectors.dictionary import DictionaryVector
from parquet_vec.vectors.fixed import LongColumnVector
from parquet_vec.vectors.nested import ListVector, MapVector, StructVector
from tests.support.handover import COLUMNS, available, run_without, vector_of, write

NULL_THEN_VALUE = np.array([0b10], np.uint8)


class Stream:
    def __init__(self, schema, make_batches):
        self.schema, self.make_batches = schema, make_batches

    def __arrow_c_stream__(self, requested_schema=None):
        return export_stream(self.schema, self.make_batches)


@pytest.mark.parametrize("name", COLUMNS)
def test_arrays_and_streams_are_valid_and_hold_the_values(name):
    table = pv.read_table(write(COLUMNS[name]))
    for start in (0, 1, len(table)):
        for exported in (pa.array(table["a"][start:]), pa.table(table[start:])["a"]):
            exported.validate(full=True)
            assert exported.to_pylist() == COLUMNS[name].to_pylist()[start:]


@pytest.mark.parametrize(
    "name", available("string", "decimal9", "decimal18", "categorical", "fixed_list", "uuid", "struct")
)
def test_duckdb_queries_a_table(name):
    exported = pv.read_table(write(COLUMNS[name]))  # noqa: F841
    expected = [tuple(value) if isinstance(value, list) else value for value in COLUMNS[name].to_pylist()]
    assert [value for (value,) in duckdb.sql("select a from exported").fetchall()] == expected


def test_text_is_handed_over_as_its_own_views():
    vector = vector_of(COLUMNS["string"])
    array = pa.array(vector)
    assert array.type == pa.string_view()
    assert array.buffers()[1].address == vector.values.ctypes.data


def test_views_may_point_into_many_buffers():
    texts = [bytes([65 + number]) * 20 for number in range(6)]
    views = np.array([[20, int.from_bytes(text[:4], "little"), n, 0] for n, text in enumerate(texts)], "i4")
    vector = BinaryColumnVector(views.view(np.uint8), [np.frombuffer(text, np.uint8) for text in texts])
    assert pa.array(vector).to_pylist() == texts


def test_a_dictionarys_memory_lives_exactly_as_long_as_its_export():
    values = np.array([7, 9])
    alive = weakref.ref(values)
    array = pa.array(DictionaryVector(np.array([1, 0], "i4"), LongColumnVector(values)))
    del values
    gc.collect()
    assert alive() is not None
    assert array.to_pylist() == [9, 7]
    del array
    assert alive() is None


def test_an_empty_dictionary_under_nulls_is_valid():
    array = pa.array(DictionaryVector(np.zeros(2, "i4"), BinaryColumnVector(), np.zeros(1, np.uint8)))
    array.validate(full=True)
    assert array.to_pylist() == [None, None]


def test_a_refillable_vector_is_copied():
    vector = LongColumnVector([1, 2])
    vector.capacity = 2
    array = pa.array(vector)
    vector.fill(np.array([8, 9]))
    assert array.to_pylist() == [1, 2]


def test_a_list_that_contradicts_its_fixed_size_is_refused():
    type = DataType("list", length=2, children=(Field("item", types.INT64),))
    with pytest.raises(pv.ParquetError, match="has 1 items, but the embedded Arrow schema says 2"):
        pa.array(ListVector(np.array([0, 1, 4]), LongColumnVector([1, 2, 3, 4]), type))


def test_optional_map_keys_are_exported_unless_one_is_null():
    entry = DataType("struct", children=(Field("key", types.INT64), Field("value", types.INT64)))
    entries = StructVector([LongColumnVector([0, 1], None, NULL_THEN_VALUE), LongColumnVector([5, 6])], entry)
    maps = MapVector(np.arange(3), entries, DataType("map", children=(Field("entry", entry, False),)))
    assert pa.array(maps[1:]).to_pylist() == [[(1, 6)]]
    with pytest.raises(pv.ParquetError, match="null key"):
        pa.array(maps)


def test_a_stream_starts_only_when_it_is_pulled():
    table, starts = pv.read_table(write(pa.array([1, 2]))), []
    stream = Stream(table.schema, lambda: starts.append(1) or iter([table, table]))
    reader = pa.RecordBatchReader.from_stream(stream)
    assert starts == []
    assert reader.read_all()["a"].to_pylist() == [1, 2, 1, 2]
    assert duckdb.sql("select sum(a) from stream").fetchall() == [(6,)]
    assert starts == [1, 1]


@pytest.mark.parametrize("message", ["page 3 is bad", "page 3 is bad\0"])
@pytest.mark.parametrize(
    "consume", [pa.table, pl.DataFrame, lambda stream: duckdb.from_arrow(stream).fetchall()]
)
def test_an_error_in_mid_stream_reaches_the_consumer(consume, message):
    table = pv.read_table(write(pa.array([1])))

    def batches():
        yield table
        raise OSError(message)

    with pytest.raises((Exception, pl.exceptions.PanicException), match="page 3 is bad"):
        consume(Stream(table.schema, batches))


def test_a_batch_of_another_type_is_refused():
    schema, batch = pv.read_table(write(pa.array([1]))).schema, pv.read_table(write(pa.array([1], "int32")))
    with pytest.raises(pa.ArrowException, match="int32, but the schema says int64"):
        pa.table(Stream(schema, lambda: iter([batch])))


def test_polars_takes_a_table_without_pyarrow(tmp_path):
    (tmp_path / "a").write_bytes(write(pa.array(["x", None])))
    program = "import polars; print(polars.DataFrame(pv.read_table(sys.argv[1])).rows())"
    assert run_without(["pyarrow"], program, tmp_path / "a") == "[('x',), (None,)]"


@pytest.mark.parametrize("vector_of", [lambda t: t["x"], lambda t: t["s"]["x"], lambda t: t["l"].items])
def test_a_table_with_a_resized_vector_is_not_exported(vector_of):
    table = pv.read_table(write(pa.table({"x": [1, 2], "s": [{"x": 1}, {"x": 2}], "l": [[1], [2]]})))
    vector_of(table).fill(np.array([7]))
    with pytest.raises(pa.ArrowException, match="filled with 1 rows"):
        pa.table(table)

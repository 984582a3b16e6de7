"""What other libraries make of a table or a reader that they are simply given."""

import asyncio
import datetime as dt
import io
import pickle
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

import parquet_vec as pv
from tests.support.handover import COLUMNS, available, run_without, write
from tests.support.versions import has, needs

NUMBERS = write({"v": range(100), "w": range(100)}, row_group_size=10)


async def count_async(reader):
    return sum([len(batch) async for batch in reader])


COUNTS = {
    "for": lambda reader: sum(map(len, reader)),
    "async for": lambda reader: asyncio.run(count_async(reader)),
    "pyarrow": lambda reader: len(pa.table(reader)),
    "scanner": lambda reader: ds.Scanner.from_batches(pa.RecordBatchReader.from_stream(reader)).count_rows(),
    "polars": lambda reader: len(pl.DataFrame(reader)),
    "duckdb": lambda reader: duckdb.sql("select count(*) from reader").fetchall()[0][0],
}
if not has("polars", 2):  # it panics at a stream's error, or takes a reader for a sequence of rows
    del COUNTS["polars"]


@pytest.mark.parametrize("second", COUNTS)
@pytest.mark.parametrize("first", COUNTS)
def test_a_second_pass_over_a_reader_raises(first, second):
    reader = pv.iter_batches(NUMBERS, 10)
    assert COUNTS[first](reader) == 100
    with pytest.raises(Exception, match="read already"):
        COUNTS[second](reader)


@pytest.mark.parametrize("count", [*COUNTS.values(), next])
@pytest.mark.parametrize("batches", [0, 1])
def test_a_closed_reader_raises(count, batches):
    with pv.iter_batches(NUMBERS, 10) as reader:
        for _ in range(batches):
            next(reader)
    with pytest.raises(Exception, match=r"is closed|read already"):
        count(reader)


def test_the_rest_of_a_reader_is_no_arrow_stream():
    reader = pv.iter_batches(NUMBERS, 10)
    next(reader)
    with pytest.raises(pa.ArrowException, match="read already"):
        pa.table(reader)
    assert sum(map(len, reader)) == 90


def test_duckdb_cannot_scan_a_reader_twice():
    with duckdb.connect() as connection:
        connection.register("r", pv.iter_batches(NUMBERS, 10))
        with pytest.raises(duckdb.Error, match="read already"):
            connection.sql("select count(*) from r where v > (select avg(w) from r)").fetchall()
        connection.register("r", pv.iter_batches(NUMBERS, 10))
        assert len(connection.sql("from r limit 5").fetchall()) == 5
        with pytest.raises(duckdb.Error, match="read already"):
            connection.sql("select count(*) from r").fetchall()


@pytest.mark.parametrize("read", [pv.iter_batches, pv.read_table])
@needs(polars=2)
def test_polars_cannot_collect_one_stream_twice(read):
    lazy = pl.scan_arrow_c_stream(read(NUMBERS))
    assert len(lazy.collect()) == 100
    with pytest.raises(Exception, match="read already"):
        lazy.collect()


def test_a_second_loop_over_rows_raises():
    rows = pv.ParquetFile(NUMBERS).iter_rows()
    assert (next(rows), len(list(rows))) == ({"v": 0, "w": 0}, 99)
    with pytest.raises(ValueError, match="read already"):
        list(rows)


@pytest.mark.parametrize(
    ("columns", "dtype"),
    [
        ({"a": [1, 2, 3], "b": [4, 5, 6]}, "int64"),
        ({"a": [1, 2], "b": [0.5, 1.5]}, "float64"),
        ({"a": [2**53 + 1, 2], "b": [0.5, 1.5]}, "object"),
        ({"a": [1, None], "b": [3, 4]}, "object"),
        ({"a": [[1, 2], [3, 4]], "b": ["x", "y"], "c": [dt.date.min] * 2}, "object"),
    ],
)
def test_a_table_is_an_array_of_rows_by_columns(columns, dtype):
    table, rows = pv.read_table(write(columns)), list(map(list, zip(*columns.values(), strict=True)))
    assert (np.asarray(table).dtype, np.asarray(table).tolist()) == (dtype, rows)
    assert pd.DataFrame(table).to_numpy().tolist() == rows


@pytest.mark.parametrize("name", available("decimal9", "decimal18", "stored_decimal32", "stored_decimal64"))
def test_decimals_go_in_128_bits_unless_others_are_asked_for(name):
    table = pv.read_table(write(COLUMNS[name]))
    assert pa.array(table["a"]).type.bit_width == pa.table(table)["a"].type.bit_width == 128


@pytest.mark.parametrize("name", COLUMNS)
def test_the_written_type_can_be_requested(name):
    data, column = write(COLUMNS[name]), COLUMNS[name]
    schema = pa.schema({"a": column.type}, {"asked": "for"})
    for source in (pv.read_table(data), pv.iter_batches(data, 2)):
        table = pa.RecordBatchReader.from_stream(source, schema).read_all()
        table.validate(full=True)
        assert table.schema.equals(schema, check_metadata=True)
        assert table["a"].to_pylist() == column.to_pylist()


@pytest.mark.parametrize(
    ("name", "type"),
    [
        ("int8", pa.float64()),
        ("categorical", pa.string()),
        ("categorical", pa.dictionary(pa.int8(), pa.large_string())),
        ("list", pa.list_(pa.int16())),
        ("list_of_labels", pa.list_(pa.string())),
        *([("decimal18", pa.decimal64(18, 2))] if has("pyarrow", 19) else []),
        ("decimal9", pa.decimal128(20, 4)),
    ],
)
def test_another_type_can_be_requested(name, type):
    table = pv.read_table(write(COLUMNS[name]))
    streamed = pa.RecordBatchReader.from_stream(table, pa.schema({"a": type})).read_all()["a"]
    lone = pa.Array._import_from_c_capsule(*table["a"].__arrow_c_array__(type.__arrow_c_schema__()))
    for array in (streamed, lone):
        assert (array.type, array.to_pylist()) == (type, COLUMNS[name].to_pylist())


def test_a_request_that_would_change_the_data_raises():
    table = pv.read_table(write({"a": [1000, None]}))
    for schema in ({"a": pa.int8()}, {"b": pa.int64()}, [pa.field("a", pa.int64(), nullable=False)]):
        with pytest.raises((ValueError, pa.ArrowException)):
            pa.RecordBatchReader.from_stream(table, pa.schema(schema)).read_all()


def test_a_layout_can_be_requested_without_pyarrow(tmp_path):
    (tmp_path / "a").write_bytes(write({"a": ["x"], "b": [Decimal(1)]}))
    program = """import nanoarrow as na
wanted = na.struct({"a": na.string(), "b": na.float64()})
stream = na.c_array_stream(pv.read_table(sys.argv[1]), wanted)
print([child.format for child in stream.get_schema().children])"""
    assert run_without(["pyarrow"], program, tmp_path / "a") == "['u', 'd:1,0']"


@pytest.mark.parametrize("read", [pv.read_table, pv.iter_batches])
@needs(pyarrow=18)
def test_the_capsule_has_the_metadata_and_extension_types(read):
    tensor = pa.fixed_shape_tensor(pa.int8(), [1, 2])
    opaque = pa.opaque(pa.binary(), "shape", "vendor")
    fields = [pa.field("n", pa.int64(), metadata={"unit": "m"}), ("t", tensor), ("o", opaque)]
    schema = pa.schema(fields, {"owner": "us"})
    written = pa.table([[1], pa.array([[1, 2]], tensor), pa.array([b"x"], opaque)], schema=schema)
    data = write(written.replace_schema_metadata({"owner": "us", "not text": b"\xff"}))
    table = pa.table(read(data))
    assert table.equals(written)
    assert (table.schema.metadata, table.field("n").metadata) == ({b"owner": b"us"}, {b"unit": b"m"})
    assert duckdb.from_arrow(read(data)).fetchall() == [(1, (1, 2), b"x")]


@needs(pandas=3)
def test_pandas_takes_its_index_from_the_capsule():
    frame = pd.DataFrame(
        {
            "p": pd.period_range("2024", periods=2),
            "s": ["x", None],
            "c": pd.Categorical(["b", None], ["z", "b"], ordered=True),
        },
        pd.Index(["a", "b"], name="i"),
    )
    pd.testing.assert_frame_equal(pd.DataFrame.from_arrow(pv.read_table(frame.to_parquet())), frame)


@needs(polars=(1, 35))
def test_an_enum_reaches_polars_only_if_it_has_every_label():
    files = []
    for labels in (["b", "a"], ["c"]):
        pl.DataFrame({"e": pl.Series(labels, dtype=pl.Enum(labels))}).write_parquet(file := io.BytesIO())
        files.append(file.getvalue())
    assert pl.DataFrame(pv.read_table(files[0]))["e"].dtype == pl.Enum(["b", "a"])
    for read in (pv.read_table, pv.iter_batches):
        assert pl.DataFrame(read(files))["e"].to_list() == ["b", "a", "c"]


WRAPPERS = {
    "struct": (lambda type: pa.struct({"s": type}), lambda value: {"s": value}, 99),
    "list": (pa.list_, lambda value: [value], 49),
    "map": (lambda type: pa.map_(pa.int8(), type), lambda value: [(1, value)], 49),
}


@pytest.mark.parametrize("name", WRAPPERS)
def test_any_depth_within_the_limit_is_handed_over(name):
    wrap_type, wrap_value, depth = WRAPPERS[name]
    type, value = pa.string(), "text"
    for _ in range(depth):
        type, value = wrap_type(type), wrap_value(value)
    table = pv.read_table(write(pa.array([value, None], type), store_schema=False))
    arrow = table.to_arrow()
    arrow.validate(full=True)
    assert arrow["a"].to_pylist() == table["a"].to_pylist() == [value, None]
    assert pickle.loads(pickle.dumps(table[:1]))["a"].to_pylist() == [value]
    assert table.to_pandas()["a"].isna().tolist() == [False, True]

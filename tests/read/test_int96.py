"""Every way to read agrees on the unit of an INT96 column."""

import numpy as np
import pyarrow as pa
import pytest

import parquet_vec as pv
from parquet_vec.cli.main import main
from parquet_vec.vectorized import ParquetVectorizedRecordReader
from tests.support.writers import write


def int96_file(nanoseconds):
    """A file with a row group for each value."""
    column = pa.array(nanoseconds, pa.timestamp("ns"))
    return write({"t": column}, row_group_size=1, use_deprecated_int96_timestamps=True, store_schema=False)


def record_reader_schema(data):
    with ParquetVectorizedRecordReader() as reader:
        reader.initialize(data)
        return reader.schema


@pytest.mark.parametrize(("first", "unit"), [(1000, "us"), (1001, "ns")])
@pytest.mark.parametrize(
    "schema_of",
    [
        pv.read_schema,
        record_reader_schema,
        lambda data: pv.read_table(data).schema,
        lambda data: pv.iter_batches(data).schema,
        lambda data: pv.ParquetFile(data).iter_batches().schema,
        lambda data: pv.dataset(data).head(1, rows=[0]).schema,
        lambda data: pv.plan_splits(data)[0].schema,
        lambda data: pv.Loader(data, 1).schema,
    ],
    ids=["schema", "record reader", "table", "stream", "file's stream", "head", "split", "loader"],
)
def test_the_first_row_group_gives_the_unit(schema_of, first, unit):
    assert schema_of(int96_file([first, 2000])).field("t").type.unit == unit


def test_the_count_command_filters_on_nanoseconds_after_the_first_row_group(tmp_path, capsys):
    (tmp_path / "file").write_bytes(int96_file([1000, 2001]))
    assert main(["count", str(tmp_path / "file"), "-f", "t > 1970-01-01"]) == 0
    assert capsys.readouterr().out == "2\n"


INT96 = {"use_deprecated_int96_timestamps": True, "store_schema": False}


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

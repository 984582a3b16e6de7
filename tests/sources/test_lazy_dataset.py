"""`pv.dataset`: listed once, and read any number of times."""

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parquet_vec as pv


@pytest.fixture
def years(tmp_path):
    pq.write_to_dataset(pa.table({"x": range(6), "year": [1, 1, 2, 2, 3, 3]}), tmp_path, ["year"])
    return tmp_path


def test_a_dataset_is_read_in_every_way(years):
    dataset = pv.dataset(years, columns=["x"], filters=[("year", ">", 1)])
    assert dataset.schema.names == ["x"]
    assert dataset.read(filters=[("x", "<", 5)]).to_pydict() == {"x": [2, 3, 4]}
    assert dataset.head(3).to_pydict() == {"x": [2, 3, 4]}
    assert dataset.count_rows() == 4
    for _ in range(2):
        assert duckdb.sql("select sum(x) from dataset").fetchall() == [(14,)]

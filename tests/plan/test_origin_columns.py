"""`file_column` and `row_column` tell where each row is stored, in every kind of read."""

import pickle

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import parquet_vec as pv

ORIGIN = {"file_column": "file", "row_column": "row"}


@pytest.fixture
def written(tmp_path):
    """The rows of three files, with their origins."""
    rows = []
    for number, size in enumerate([25, 0, 12]):
        path = str(tmp_path / f"{number}.parquet")
        values = range(100 * number, 100 * number + size)
        pq.write_table(pa.table({"x": pa.array(values, pa.int64())}), path, row_group_size=10)
        rows += [{"x": x, "file": path, "row": row} for row, x in enumerate(values)]
    return rows


def rows_of(tables):
    return [row for table in tables for row in table.to_pylist()]


@pytest.mark.parametrize("schema", [None, pa.schema({"x": pa.int64()})])
def test_every_kind_of_read_gives_the_origins(tmp_path, written, schema):
    dataset = pv.dataset(tmp_path, schema=schema, **ORIGIN)
    splits = pickle.loads(pickle.dumps(dataset.plan_splits(target_bytes=1)))
    assert dataset.schema.names == ["x", "file", "row"]
    assert dataset.count_rows() == len(written)
    assert dataset.read().to_arrow().to_pylist() == rows_of(dataset.iter_batches(7)) == written
    assert rows_of(map(pv.read_table, splits)) == pv.read_table(splits).to_pylist() == written
    assert dataset.head(30).to_pylist() == written[:30]
    assert dataset.read(rows=[36, 11, 11]).to_pylist() == [written[36], written[11], written[11]]
    assert sorted(rows_of(pv.Loader(dataset, 5)), key=lambda row: row["x"]) == written


def test_filters_test_the_origins_and_do_not_renumber_the_rows(tmp_path, written):
    for filters, passes in [
        ([("x", ">", 20)], lambda row: row["x"] > 20),
        ([("row", "in", [3, 11])], lambda row: row["row"] in (3, 11)),
        ([("file", "==", written[-1]["file"]), ("row", "<", 2)], lambda row: row["x"] in (200, 201)),
        (pc.field("row") == pc.field("x"), lambda row: row["x"] < 100),
    ]:
        dataset = pv.dataset(tmp_path, filters=filters, **ORIGIN)
        expected = list(filter(passes, written))
        assert dataset.read().to_pylist() == rows_of(dataset.iter_batches(4)) == expected
        assert dataset.head(3).to_pylist() == expected[:3]


def test_columns_may_place_the_origins(tmp_path, written):
    assert pv.read_table(tmp_path, columns=["row", "x"], **ORIGIN).column_names == ["row", "x", "file"]
    with pv.ParquetFile(written[0]["file"], row_column="a.b") as file:
        assert file.read(columns=["a.b"], row_groups=[2]).to_pydict() == {"a.b": [20, 21, 22, 23, 24]}


def test_query_engines_get_only_the_columns_that_they_ask_for(tmp_path, written):
    from parquet_vec.dask import read_parquet

    lazy = pv.dataset(tmp_path, **ORIGIN).scan_polars()
    frame = read_parquet(tmp_path, **ORIGIN)
    assert lazy.collect().to_dicts() == frame.compute().to_dict("records") == written
    only_x = [{"x": row["x"]} for row in written]
    assert lazy.select("x").collect().to_dicts() == frame[["x"]].compute().to_dict("records") == only_x


@pytest.mark.usefixtures("written")
def test_a_name_that_is_taken_is_refused(tmp_path):
    for options in [{"file_column": "x"}, {"row_column": "x"}, {"file_column": "a", "row_column": "a"}]:
        with pytest.raises(ValueError, match="another name"):
            pv.read_table(tmp_path, **options)
    with pytest.raises(TypeError, match="must be a name"):
        pv.read_table(tmp_path, file_column=True)

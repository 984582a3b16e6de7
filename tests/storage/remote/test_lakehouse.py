"""A table in a store is read with the caller's credentials, or else with its own."""

import pickle

import pyarrow as pa
import pytest

import parquet_vec as pv

pytest.importorskip("deltalake")
pytest.importorskip("pyiceberg")

from deltalake import DeltaTable, write_deltalake

from bench.lakehouse.iceberg_commits import commit_deletes, new_catalog, position_deletes

ROWS = pa.table({"id": [1, 2], "part": ["a b%/é?"] * 2})


def delta_options(s3):
    return {
        "AWS_ACCESS_KEY_ID": s3.options["key"],
        "AWS_SECRET_ACCESS_KEY": s3.options["secret"],
        "AWS_ENDPOINT_URL": s3.options["endpoint_url"],
        "AWS_REGION": "us-east-1",
        "AWS_ALLOW_HTTP": "true",
    }


def assert_reads(table, s3, expected):
    """Read with the table's credentials and with the caller's, and with nothing but a split's pickle."""
    for options in ({}, {"storage_options": s3.options}):
        dataset = pv.dataset(table, **options)
        assert dataset.read().to_pylist() == expected
        assert pv.read_table(pickle.loads(pickle.dumps(dataset.plan_splits()))).to_pylist() == expected
        (file,) = dataset.files
        assert file.startswith(s3.url(""))
        assert dataset.head(1, file_column="file")["file"][0] == file


def test_deltalake_keeps_a_tables_options_where_we_look_for_them(s3):
    write_deltalake(s3.url("a table"), ROWS, partition_by="part", storage_options=delta_options(s3))
    table = DeltaTable(s3.url("a table"), storage_options=delta_options(s3))
    assert table._storage_options == delta_options(s3)
    assert_reads(table, s3, ROWS.to_pylist())


@pytest.mark.parametrize("io", ["pyarrow.PyArrowFileIO", "fsspec.FsspecFileIO"])
def test_an_iceberg_table_is_read_through_its_own_file_io(s3, io):
    properties = {
        "py-io-impl": f"pyiceberg.io.{io}",
        "s3.access-key-id": s3.options["key"],
        "s3.secret-access-key": s3.options["secret"],
        "s3.endpoint": s3.options["endpoint_url"],
        "s3.region": "us-east-1",
    }
    table = new_catalog(s3.url("warehouse"), **properties).create_table("db.t", ROWS.schema)
    table.update_spec().add_identity("part").commit()
    table.append(ROWS)
    (task,) = table.scan().plan_files()
    commit_deletes(table, position_deletes(table, {task.file.file_path: [0]}, task.file.partition))
    assert_reads(table, s3, ROWS.to_pylist()[1:])


def test_a_file_column_has_no_secret_of_a_url(web, tmp_path):
    write_deltalake(tmp_path, ROWS)
    url = web.put("f.parquet", next(tmp_path.glob("*.parquet")).read_bytes())
    signed = url.replace("://", "://user:password@") + "?signature=secret"
    assert pv.read_table(signed, file_column="file")["file"].to_pylist() == [url] * 2

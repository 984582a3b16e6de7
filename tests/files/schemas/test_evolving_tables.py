"""Tables whose files were written at different times."""

import cProfile
import datetime as dt

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parquet_vec as pv
from tests.support.directories import make

MOMENT = dt.datetime(2024, 3, 2, 10, tzinfo=dt.UTC)
SPARK = {"org.apache.spark.version": "3.5.1"}


@pytest.mark.parametrize("is_nested", [False, True])
def test_the_schema_takes_work_in_proportion_to_the_files_that_each_add_a_field(tmp_path, is_nested):
    def calls(count):
        files = {f"{n:03}": {"s": [{f"f{n}": 1}]} if is_nested else {f"f{n}": [1]} for n in range(count)}
        dataset = pv.dataset(make(tmp_path / str(count), files))
        with cProfile.Profile() as profile:
            schema = dataset.schema
        fields = schema["s"].type.children if is_nested else schema
        assert [field.name for field in fields] == [f"f{n}" for n in range(count)]
        return sum(entry.callcount for entry in profile.getstats())

    calls(2)  # which loads the kernels
    assert calls(200) < 6 * calls(40)


def test_the_schema_of_many_named_columns_takes_work_in_proportion_to_the_files(tmp_path):
    def calls(count):
        names = [f"f{n}" for n in range(count)]
        root = make(tmp_path / str(count), {name: {name: [1]} for name in names})
        with cProfile.Profile() as profile:
            assert pv.dataset(root, columns=names).schema.names == names
        return sum(entry.callcount for entry in profile.getstats())

    calls(2)  # which loads the kernels
    assert calls(200) < 6 * calls(40)


def timestamps(root, metadata):
    table = pa.table({"t": [MOMENT], "s": [{"t": MOMENT}]}).replace_schema_metadata(metadata)
    for name, is_int96 in (("a", True), ("b", False)):
        with pq.ParquetWriter(
            root / name, table.schema, use_deprecated_int96_timestamps=is_int96, store_schema=False
        ) as writer:
            writer.write_table(table)
            writer.add_key_value_metadata(metadata)
    return root


@pytest.mark.parametrize("options", [{}, {"int96_unit": "us"}, {"filters": [("t", "==", MOMENT)]}])
def test_sparks_int96_and_utc_microseconds_are_one_column(tmp_path, read, options):
    assert read(timestamps(tmp_path, SPARK), **options) == [{"t": MOMENT, "s": {"t": MOMENT}}] * 2


def test_int96_of_another_writer_may_be_local_time_and_so_conflicts(tmp_path):
    with pytest.raises(pv.ParquetError, match="no type holds both"):
        pv.read_table(timestamps(tmp_path, {"writer": "other"}))

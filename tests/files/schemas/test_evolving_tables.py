"""Tables whose files were written at different times, and the types of their keys in other libraries."""

import cProfile
import datetime as dt

import pandas as pd
import polars as pl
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


@pytest.mark.parametrize("labels", [[0, 1], [0.5, 1.5], pd.MultiIndex.from_tuples([("a", 0), ("a", 1)])])
def test_a_hive_key_leaves_the_other_column_labels_their_types(tmp_path, labels):
    frame = pd.DataFrame([[5, 6]], columns=labels)
    (tmp_path / "k=1").mkdir()
    frame.to_parquet(tmp_path / "k=1/f")
    frame[("k", "") if frame.columns.nlevels > 1 else "k"] = 1
    pd.testing.assert_frame_equal(pv.read_table(tmp_path).to_pandas(), frame)


@pytest.mark.parametrize(
    "texts",
    [
        ["2024-03-01", "2024-03-02", "__HIVE_DEFAULT_PARTITION__"],
        ["2024-03-01 10%3A00%3A00", "2024-03-02 10%3A00%3A00.5"],
        ["2024-03-01T10%3A00%3A00+02%3A00", "2024-03-02T10%3A00%3A00Z"],
        ["09%3A00%3A00", "10%3A00%3A00"],
        ["2024-03-01", "2024-03-02 10%3A00%3A00"],
        ["2024-03", "2024-04"],
    ],
)
def test_a_scan_types_dates_and_times_in_keys_as_polars_does(tmp_path, texts):
    make(tmp_path, {f"day={text}/f.parquet": {"x": [number]} for number, text in enumerate(texts)})
    ours, theirs = pv.dataset(tmp_path).scan_polars(), pl.scan_parquet(tmp_path)
    assert ours.collect_schema() == theirs.collect_schema()
    is_late = pl.col("day") >= theirs.collect()["day"][1]
    assert ours.filter(is_late).collect().equals(theirs.filter(is_late).collect())


def test_a_scan_prunes_by_dates_unless_the_key_is_given_as_text(tmp_path):
    make(
        tmp_path,
        {"day=2024-03-01/f": {"x": [1]}, "day=2024-03-02/f": {"x": [2]}, "day=2024-03-03/f": b"half"},
    )
    day = dt.date(2024, 3, 2)
    assert pv.dataset(tmp_path).scan_polars().filter(pl.col("day") == day).collect().rows() == [(2, day)]
    filtered = pv.dataset(tmp_path, filters=[("day", "==", "2024-03-02")])
    assert filtered.scan_polars().collect().rows() == [(2, day)]
    as_text = pv.dataset(tmp_path, partitioning={"day": str}).scan_polars()
    assert as_text.filter(pl.col("day") == "2024-03-02").collect().rows() == [(2, "2024-03-02")]

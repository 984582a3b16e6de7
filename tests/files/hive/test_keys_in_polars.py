"""`scan_polars` gives Hive keys the types that the scan of Polars does."""

import datetime as dt

import polars as pl
import pytest

import parquet_vec as pv
from tests.support.directories import make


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

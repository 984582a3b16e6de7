"""A saved dtype is applied only to the values that it was saved for."""

import datetime as dt
import io
from decimal import Decimal

import fastparquet
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

import parquet_vec as pv
from parquet_vec.dask import read_parquet
from tests.support.handover import write
from tests.support.versions import needs

DAYS = pd.to_datetime(["2024-02-01", "2024-03-01"])
KEYS = {
    "bool": [True, False],
    "boolean": pd.array([True, None]),
    "int8": np.array([1, 2], "i1"),
    "float": [1.0, 2.5],
    "digits": ["1", "2"],
    "naive": DAYS,
    "zoned": DAYS.tz_localize("Europe/Prague"),
    "date": DAYS.date,
    "time": [dt.time(1, 2), dt.time(3)],
    "span": DAYS - DAYS[0],
    "decimal": [Decimal("1.50"), Decimal("2.00")],
    "bytes": [b"a", b"b"],
    "category": pd.Categorical(["a", "b"]),
}


def saved(values, **options):
    return pd.DataFrame({"x": values}).to_parquet(**options)


@pytest.mark.parametrize("name", KEYS)
def test_a_partitioned_frame_comes_back_with_its_key_types(name, tmp_path):
    frame = pd.DataFrame({"x": [0.5, 1.5], "key": KEYS[name]})
    frame.to_parquet(tmp_path, partition_cols=["key"])
    assert_frame_equal(pv.read_table(tmp_path).to_pandas().sort_values("x", ignore_index=True), frame)
    lazy = read_parquet(tmp_path).compute(scheduler="sync")
    assert lazy.sort_values("x")["key"].tolist() == frame["key"].tolist()


@pytest.mark.parametrize("name", ["bool", "int8", "float", "digits", "naive", "zoned", "category"])
def test_so_does_one_that_fastparquet_partitioned(name, tmp_path):
    frame = pd.DataFrame({"x": [0.5, 1.5], "key": KEYS[name]})
    fastparquet.write(str(tmp_path), frame, file_scheme="hive", partition_on=["key"])
    assert_frame_equal(pv.read_table(tmp_path).to_pandas().sort_values("x", ignore_index=True), frame)


def test_a_saved_key_type_yields_to_the_option_and_to_the_directories(tmp_path):
    pd.DataFrame({"x": [1], "key": [True]}).to_parquet(tmp_path, partition_cols=["key"])
    assert pv.read_table(tmp_path, partitioning={"key": str})["key"].to_pylist() == ["true"]
    (tmp_path / "key=true").rename(tmp_path / "key=maybe")
    assert pv.read_table(tmp_path).to_pandas()["key"].tolist() == ["maybe"]


@pytest.mark.parametrize(
    "convert",
    [
        pv.Table.to_pandas,
        lambda table: table.to_arrow().to_pandas(),
        lambda table: pa.table(table).to_pandas(),
    ],
)
def test_periods_are_restored_only_if_all_files_have_the_same(convert):
    months, days = DAYS.to_period("M"), DAYS.to_period("D")
    for other in (saved(days), saved(days.asi8), write({"x": days.asi8})):
        assert convert(pv.read_table([saved(months), other]))["x"].tolist() == [*months.asi8, *days.asi8]
    longer = pd.DataFrame({"x": months[:1], "y": days[:1]}).to_parquet()
    frame = convert(pv.read_table([saved(months), longer]))
    assert frame["x"].tolist() == [*months, months[0]]
    assert frame["y"].tolist() == [pd.NaT, pd.NaT, days[0]]


def test_periods_read_as_codes_stay_periods():
    months = DAYS.to_period("M")
    assert pv.read_table(saved(months), read_dictionary=["x"]).to_pandas()["x"].tolist() == list(months)


def test_one_files_zone_and_attrs_are_not_given_to_another():
    frames = [pd.DataFrame({"x": DAYS.tz_localize(zone)}) for zone in ("Asia/Tokyo", "Europe/Prague")]
    frames[0].attrs = {"city": "Tokyo"}
    frame = pv.read_table([each.to_parquet() for each in frames]).to_pandas()
    assert (str(frame["x"].dt.tz), frame.attrs) == ("UTC", {})
    assert frame["x"].tolist() == [*frames[0]["x"], *frames[1]["x"]]


@pytest.mark.parametrize(
    ("second", "is_ordered"),
    [("ba", True), ("a", True), ("bac", True), ("ab", False), ("cd", False), ("bc", False)],
)
def test_categories_are_ordered_only_as_one_file_orders_them_all(second, is_ordered):
    files = [saved(pd.Categorical(list(labels), list(labels), ordered=True)) for labels in ("ba", second)]
    column = pv.read_table(files).to_pandas()["x"]
    assert (column.tolist(), column.cat.ordered) == (list("ba" + second), is_ordered)
    assert not pa.table(pv.iter_batches(files)).schema.field("x").type.ordered


def test_labels_stored_as_plain_values_have_lost_their_order():
    data = saved(pd.Categorical(["b", "z"], ["z", "b"], ordered=True), use_dictionary=False)
    column = pv.read_table(data).to_pandas()["x"]
    assert list(column) == ["b", "z"]
    assert not column.cat.ordered


def test_int96_has_the_zone_that_the_metadata_gives(tmp_path):
    frame = pd.DataFrame({"x": DAYS.tz_localize("Asia/Tokyo").as_unit("ns")})
    fastparquet.write(str(tmp_path / "a"), frame, times="int96")
    for source in (frame.to_parquet(use_deprecated_int96_timestamps=True), tmp_path / "a"):
        table = pv.read_table(source, filters=[("x", ">", frame["x"][0])])
        assert (table["x"].tz, table["x"].to_pylist()) == ("Asia/Tokyo", [frame["x"][1]])


@needs(polars=(1, 35))
@pytest.mark.parametrize(
    ("dtype", "values"),
    [("Int128", [5, None, -2, 256, -(2**127), 2**127 - 1]), ("UInt128", [5, None, 2, 256, 0, 2**128 - 1])],
)
def test_polars_128_bit_integers_are_integers(dtype, values):
    frame = pl.DataFrame({"x": pl.Series(values, dtype=getattr(pl, dtype))}).with_columns(
        y=pl.concat_list("x")
    )
    frame.write_parquet(file := io.BytesIO())
    table = pv.read_table(data := file.getvalue())
    assert table.to_pydict() == frame.to_dict(as_series=False)
    assert table.to_polars().equals(frame)
    assert table.to_polars().schema == frame.schema
    assert table["x"].to_numpy().tolist() == table.to_pandas()["x"].tolist() == values
    assert table.to_arrow()["x"].to_pylist() == values
    assert pa.table(table[:4])["x"].to_pylist() == values[:4]
    with pytest.raises(pa.ArrowException, match="39 digits"):
        pa.table(table)
    for condition, rows in [((">", 5), [3, 5]), (("in", [256, values[-1]]), [3, 5]), (("<=", 5), [0, 2, 4])]:
        for codes in ([], ["x"]):
            found = pv.read_table(data, filters=[("x", *condition)], read_dictionary=codes)
            assert found["x"].to_pylist() == found.to_polars()["x"].to_list() == [values[row] for row in rows]


def test_a_label_that_the_saved_type_cannot_hold_is_not_forced_into_it(tmp_path):
    (tmp_path / "key=1").mkdir()
    pd.DataFrame({True: [1]}).to_parquet(tmp_path / "key=1" / "a")
    assert list(pv.read_table(tmp_path).to_pandas().columns) == ["True", "key"]


@pytest.mark.parametrize("labels", [[0, 1], [0.5, 1.5], pd.MultiIndex.from_tuples([("a", 0), ("a", 1)])])
def test_a_hive_key_leaves_the_other_column_labels_their_types(tmp_path, labels):
    frame = pd.DataFrame([[5, 6]], columns=labels)
    (tmp_path / "k=1").mkdir()
    frame.to_parquet(tmp_path / "k=1/f")
    frame[("k", "") if frame.columns.nlevels > 1 else "k"] = 1
    pd.testing.assert_frame_equal(pv.read_table(tmp_path).to_pandas(), frame)

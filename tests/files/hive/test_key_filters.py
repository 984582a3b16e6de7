"""A filter on Hive keys rules out files before they are opened, and directories before they are listed."""

import datetime as dt

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given
from hypothesis import strategies as st

import parquet_vec as pv
from tests.support.directories import by_head, by_table, make

HALF_WRITTEN = b"PAR1 and no more"
ONE = [("k", "==", 1)]


@pytest.mark.parametrize(
    "filters", [ONE, pc.field("k") == 1, [[("k", "==", 1), ("x", ">", 0)], [("k", ">", 5)]]]
)
def test_of_the_files_that_are_ruled_out_only_the_first_is_opened(tmp_path, read, opened, filters):
    make(tmp_path, {"k=0/f": {"x": ["conflict"], "y": [2]}, "k=1/f": {"x": [1]}, "k=2/f": HALF_WRITTEN})
    assert read(tmp_path, filters=filters) == [{"x": 1, "k": 1}]
    assert opened == ["k=0/f", "k=1/f"]


def test_a_half_written_first_file_does_no_harm(tmp_path, read):
    make(tmp_path, {"k=0/f": HALF_WRITTEN, "k=1/f": {"x": [1]}})
    assert read(tmp_path, filters=ONE) == [{"x": 1, "k": 1}]


def test_naming_the_keys_spares_the_first_file(tmp_path, opened, listed):
    pl.DataFrame({"x": [1, 2, 3], "k": [0, 1, 2]}).write_parquet(tmp_path, partition_by="k")
    assert by_table(tmp_path, filters=ONE, partitioning={"k": int}) == [{"x": 2, "k": 1}]
    assert (len(opened), sorted(listed)) == (1, [".", "k=1"])


@pytest.mark.parametrize("pattern", ["", "*/*/*", "**/f"])
def test_directories_that_are_ruled_out_are_listed_only_for_the_first_file_and_deeper_keys(
    tmp_path, listed, pattern
):
    make(tmp_path, {f"k={k}/j={j}/f": {"x": [k]} for k in range(3) for j in (7, 8)})
    assert by_table(tmp_path / pattern, filters=ONE, columns=["x"]) == [{"x": 1}] * 2
    assert sorted(listed) == [".", "k=0", "k=0/j=7", "k=1", "k=1/j=7", "k=1/j=8"]
    listed.clear()
    assert by_table(tmp_path / pattern, filters=ONE) == [{"x": 1, "k": 1, "j": j} for j in (7, 8)]
    assert sorted(listed) == [".", "k=0", "k=0/j=7", "k=1", "k=1/j=7", "k=1/j=8", "k=2"]


def test_a_keys_type_does_not_depend_on_the_filter(tmp_path, read):
    make(tmp_path, {"k=1/j=10/f": {"x": [1]}, "k=02/j=09/f": {"x": [2]}})
    assert read(tmp_path, filters=ONE) == [{"x": 1, "k": "1", "j": "10"}]


def test_a_directory_without_files_has_no_say_in_a_keys_type(tmp_path, read):
    make(tmp_path, {"k=9/f": {"x": [1]}, "k=10/f": {"x": [2]}, "k=0a/_SUCCESS": b""})
    assert read(tmp_path, filters=[("k", "is", None)]) == []
    assert read(tmp_path, filters=[("k", ">", 9)]) == [{"x": 2, "k": 10}]
    with pytest.raises(TypeError, match="int64"):
        read(tmp_path, filters=[("k", "==", "9")])


def test_the_type_that_pandas_saved_decides_which_files_remain(tmp_path, read):
    days = pd.to_datetime(["2024-01-01", "2024-01-02"])
    pd.DataFrame({"x": [1, 2], "day": days}).to_parquet(tmp_path, partition_cols=["day"])
    assert read(tmp_path, filters=[("day", "==", "2024-01-02")]) == [{"x": 2, "day": dt.datetime(2024, 1, 2)}]


def test_a_column_that_only_other_files_have_is_null_if_asked_for(tmp_path, read):
    other = {"y": ["a"], "s": [{"a": 1, "b": 2}]}
    make(tmp_path, {"k=0/f": HALF_WRITTEN, "k=1/f": {"x": [1], "s": [{"a": 1}]}, "k=2/j=3/f": other})
    assert read(tmp_path, filters=ONE, columns=["y", "s.b", "j"]) == [{"y": None, "s.b": None, "j": None}]
    assert read(tmp_path, filters=[*ONE, ("y", "is", None)], columns=["x"], read_dictionary=["y"]) == [
        {"x": 1}
    ]
    assert str(pv.read_table(tmp_path, filters=ONE, columns=["y"])["y"].type) == "string"
    with pytest.raises(KeyError, match='no column "z"'):
        read(tmp_path, filters=ONE, columns=["z"])


def test_one_footer_types_an_empty_result(tmp_path, opened):
    make(tmp_path, {f"k={k}/f": {"x": [1.5]} for k in range(5)})
    table = pv.read_table(tmp_path, filters=[("k", "==", 9)])
    assert (str(table.schema), table.num_rows, len(opened)) == ("x: float64\nk: int64", 0, 1)
    make(tmp_path, {"k=0/f": HALF_WRITTEN})
    assert pv.read_table(tmp_path, filters=[("k", "==", 9)]) == table


def test_rows_count_over_the_whole_source(tmp_path, read):
    make(tmp_path, {f"k={k}/f": {"x": [2 * k, 2 * k + 1]} for k in range(3)})
    assert read(tmp_path, filters=ONE, rows=slice(1, 3)) == [{"x": 2, "k": 1}]


def test_a_key_that_the_first_file_stores_is_pruned_by_statistics(tmp_path):
    pl.DataFrame({"x": [1, 2, 3], "k": [0, 1, 2]}).write_parquet(tmp_path, partition_by="k")
    table = pv.read_table(tmp_path, filters=ONE)
    assert (table.to_pylist(), table.stats.row_groups_skipped) == ([{"x": 2, "k": 1}], 2)


@pytest.mark.parametrize(
    ("files", "value"),
    [
        ({"k=1/f": [2], "k=2/f": [1]}, 1),
        ({"k=1/f": [1], "k=2/f": [2, 7]}, 7),
        ({"k=1/f": [1], "k=2/k=7/f": [7]}, 7),
        ({"k=0/f": [0, 5], "k=10/f": [10, 15]}, 15),
        ({"k=Lima/f": ["Lima"], "k=New+York/f": ["New York"]}, "New York"),
        ({"k=a/f": ["a"], "k=__HIVE_DEFAULT_PARTITION__/f": [""]}, ""),
    ],
)
def test_stored_values_win_over_directories_that_say_otherwise(tmp_path, read, files, value):
    make(tmp_path, {name: {"k": values} for name, values in files.items()})
    assert read(tmp_path, filters=[("k", "==", value)]) == [{"k": value}]


def test_a_file_outside_the_partitions_may_store_the_key(tmp_path, read):
    make(tmp_path, {"k=1/f": {"x": [1]}, "k=2/f": {"x": [2]}, "old": {"x": [3, 4], "k": [1, 2]}})
    assert read(tmp_path, filters=ONE) == [{"x": 1, "k": 1}, {"x": 3, "k": 1}]


TEXTS = st.sampled_from(["1", "2", "10", "02", "NULL", "__HIVE_DEFAULT_PARTITION__"])
CONDITIONS = st.one_of(
    st.tuples(st.sampled_from("abx"), st.sampled_from(["==", "!=", "<", ">="]), st.sampled_from([1, 2, 10])),
    st.tuples(st.sampled_from("ab"), st.sampled_from(["is", "is not"]), st.none()),
)


@given(
    st.lists(st.tuples(TEXTS, TEXTS), min_size=1, max_size=5),
    st.lists(st.lists(CONDITIONS, min_size=1, max_size=2), min_size=1, max_size=2),
)
def test_ruling_files_out_changes_no_result(tmp_path_factory, directories, filters):
    files = {f"a={a}/b={b}/f": {"x": [1, 2]} for a, b in [("1", "1"), *directories]}
    root = make(tmp_path_factory.mktemp("set"), files)
    expected = pv.read_table(root, filters=filters, rows=slice(None))  # which opens them all
    assert pv.read_table(root, filters=filters) == expected
    assert by_head(root, filters=filters) == expected.to_pylist()
    assert pa.table(pv.dataset(root, filters=filters)).to_pylist() == expected.to_pylist()

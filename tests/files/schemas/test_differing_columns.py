"""Files whose columns differ, with repeated names, splits and dictionaries."""

import numpy as np
import pyarrow as pa

import parquet_vec as pv
from tests.support.directories import make


def test_columns_of_one_name_are_matched_by_their_order(tmp_path):
    make(tmp_path, {"k=1/a": pa.table([[1], [2]], names=["a", "a"])})
    make(tmp_path, {"k=1/b": pa.table([[0], [3], [4]], names=["b", "a", "a"])})
    assert [column.to_pylist() for column in pv.read_table(tmp_path)] == [[1, 3], [2, 4], [None, 0], [1, 1]]
    tables = map(pv.read_table, pv.plan_splits(tmp_path))
    assert [[column[0] for column in table] for table in tables] == [[1, 2, None, 1], [3, 4, 0, 1]]


def test_splits_agree_on_columns_that_were_not_planned(tmp_path):
    make(tmp_path, {"a": {"x": [1], "y": pa.array([2], pa.int32())}})
    make(tmp_path, {"b": {"x": [3], "y": [4], "z": ["z"]}})
    splits = pv.plan_splits(tmp_path, columns=["x"], read_dictionary=["z"])
    assert [pv.read_table(split).to_pydict() for split in splits] == [{"x": [1]}, {"x": [3]}]
    tables = [pv.read_table(split, columns=["y", "z"], read_dictionary=[]).to_arrow() for split in splits]
    assert pa.concat_tables(tables) == pa.table({"y": [2, 4], "z": [None, "z"]})


def test_a_stable_dictionary_does_not_shrink_in_a_file_without_the_column(tmp_path):
    make(tmp_path, {"a": {"s": ["x", "y"] * 200_000}})
    make(tmp_path, {"b": {"i": np.zeros(3_000_000, np.int8)}})
    batches = pv.iter_batches(tmp_path, 500_000, columns=["s"], read_dictionary=["s"])
    assert {batch["s"].dictionary.size for batch in batches} == {2}


def test_a_null_column_has_no_dictionary(tmp_path):
    make(tmp_path, {"a": {"i": [1]}})
    make(tmp_path, {"b": {"n": pa.nulls(1)}})
    assert pv.read_table(tmp_path, read_dictionary=["n"])["n"].to_pylist() == [None, None]

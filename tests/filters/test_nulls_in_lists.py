"""`in` and `not in` treat nulls as pyarrow's tuple filters do."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parquet_vec as pv
from tests.support.writers import write

VALUES = [1, 1, None, None, 1, None, 2, 2, 0, 2, 0, 2, 2, None, 0, 1]
"""In groups of two or four, some have only nulls, some have none, and some lack a value in their bounds."""
LISTS = [[1], [1, None], [None], [], [0, 1, 2], [7, None]]
LAYOUTS = {
    "statistics": {"row_group_size": 2},
    "bloom filters": {"row_group_size": 8, "bloom_filter_options": {"x": {"ndv": 10}}},
    "page index": {"write_page_index": True, "write_batch_size": 2, "data_page_size": 1},
}


def assert_as_in_pyarrow(source, table, op, members):
    filters = [("x", op, members)]
    expected = table.filter(pq.filters_to_expression(filters))["id"].to_pylist()
    assert sorted(pv.read_table(source, filters=filters)["id"].to_pylist()) == expected


@pytest.mark.parametrize("op", ["in", "not in"])
@pytest.mark.parametrize("members", LISTS, ids=str)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_null_is_in_a_list_only_if_the_list_has_none(op, members, layout):
    table = pa.table({"id": range(len(VALUES)), "x": VALUES})
    assert_as_in_pyarrow(write(table, **LAYOUTS[layout]), table, op, members)


@pytest.mark.parametrize("op", ["in", "not in"])
@pytest.mark.parametrize("members", LISTS, ids=str)
def test_null_hive_keys_and_missing_columns_count_as_nulls(tmp_path, op, members):
    table = pa.table({"id": range(4), "x": [1, 2, None, None]})
    pq.write_to_dataset(table, tmp_path, partition_cols=["x"])
    assert_as_in_pyarrow(tmp_path, table, op, members)
    narrow, wide = pa.array([1], pa.float32()), pa.array([2, None], pa.float64())
    files = [write({"id": [0], "x": narrow}), write({"id": [1, 2], "x": wide}), write({"id": [3]})]
    assert_as_in_pyarrow(files, table, op, members)


def test_a_bloom_filter_does_not_rule_out_nulls():
    data = write({"x": [0, None, 9]}, bloom_filter_options={"x": {"ndv": 10}})
    assert pv.read_table(data, filters=[("x", "in", [5, None])])["x"].to_pylist() == [None]

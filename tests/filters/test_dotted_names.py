"""A dot in a name is not a step into a struct."""

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import parquet_vec as pv
from tests.support.writers import write

ROWS = range(4)
LOOKALIKES = pa.table(
    {
        "a": [{"b": {"c": row}, "b.c": (row + 1) % 4} for row in ROWS],
        "a.b": [{"c": (row + 2) % 4} for row in ROWS],
        "a.b.c": [(row + 3) % 4 for row in ROWS],
        "id": ROWS,
    }
)
ROW_OF_ZERO = {("a", "b", "c"): 0, ("a", "b.c"): 3, ("a.b", "c"): 2, ("a.b.c",): 1}


@pytest.mark.parametrize(("path", "row"), ROW_OF_ZERO.items())
def test_an_expression_tests_the_field_at_exactly_its_path(path, row):
    table = pv.read_table(write(LOOKALIKES, row_group_size=1), filters=pc.field(*path) == 0)
    assert table.to_pylist() == [LOOKALIKES.to_pylist()[row]]
    assert table.stats.row_groups_skipped == 3


@pytest.mark.parametrize(("path", "row"), ROW_OF_ZERO.items())
def test_a_polars_predicate_tests_the_field_at_exactly_its_path(path, row):
    column = pl.col(path[0])
    for name in path[1:]:
        column = column.struct.field(name)
    inner_only = LOOKALIKES.drop_columns([name for name in ("a.b", "a.b.c") if name != path[0]])
    frame = pv.dataset(write(inner_only, row_group_size=1)).scan_polars()
    assert frame.filter(column == 0).collect()["id"].to_list() == [row]


def test_a_tested_field_does_not_stand_in_for_a_returned_column_of_its_dotted_name():
    texts = [f"{row:0200}" for row in range(2000)]
    data = write(
        {"a": [{"b": text} for text in texts], "a.b": texts[::-1]}, compression="zstd", use_dictionary=False
    )
    table = pv.read_table(data, columns=["a.b"], filters=pc.field("a", "b") == texts[0])
    assert table["a.b"].to_pylist() == [texts[-1]]


def test_a_name_means_the_same_column_in_every_file():
    files = [write({"a": [{"b": 1}]}), write({"a.b": [2]})]
    assert pv.read_table(files).to_pylist() == [{"a": {"b": 1}, "a.b": None}, {"a": None, "a.b": 2}]
    assert pv.read_table(files, filters=[("a.b", "==", 1)]).num_rows == 0
    assert pv.read_table(files, filters=pc.field("a", "b") == 2).num_rows == 0


def test_a_struct_field_is_not_a_hive_key_of_its_dotted_name(tmp_path):
    (tmp_path / "a.b=2").mkdir()
    (tmp_path / "a.b=2" / "0.parquet").write_bytes(write({"a": [{"b": 1}]}))
    expected = [{"a": {"b": 1}, "a.b": 2}]
    assert pv.read_table(tmp_path, filters=pc.field("a", "b") == 1).to_pylist() == expected
    assert pv.read_table(tmp_path, filters=[("a.b", "==", 2)]).to_pylist() == expected


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"binary_columns": ["a"]}, {"a": {"b": b"1"}, "a.b": "2"}),
        ({"binary_columns": ["a.b"]}, {"a": {"b": "1"}, "a.b": b"2"}),
        ({"schema": {"a.b": "int8"}}, {"a": {"b": "1"}, "a.b": 2}),
        ({"schema": {"a": pa.struct({"b": pa.int8()})}}, {"a": {"b": 1}, "a.b": "2"}),
    ],
)
def test_an_option_changes_only_the_column_that_it_names(options, expected):
    assert pv.read_table(write({"a": [{"b": "1"}], "a.b": ["2"]}), **options).to_pylist() == [expected]


def test_a_whole_schema_may_list_a_field_in_place_of_its_struct():
    data, struct = write({"a": [{"b": 1}]}), pa.struct({"b": pa.int64()})
    assert pv.read_table(data, schema=pa.schema({"a.b": pa.int8()})).to_pylist() == [{"a.b": 1}]
    with_both = pa.schema({"a": struct, "a.b": pa.int8()})
    assert pv.read_table(data, schema=with_both).to_pylist() == [{"a": {"b": 1}, "a.b": None}]


def test_a_leaf_keeps_the_dots_of_its_own_name():
    assert [leaf.name for leaf in pv.read_schema(write(LOOKALIKES)).columns] == [
        "c",
        "b.c",
        "c",
        "a.b.c",
        "id",
    ]


def test_a_cast_leaves_the_pandas_dtype_of_a_column_whose_name_begins_alike():
    frame = pd.DataFrame({"price": pd.array([1], "Int64"), "price.cents": [2]})
    assert pv.read_table(write(frame), schema={"price.cents": "int8"}).to_pandas()["price"].dtype == "Int64"


def test_a_field_keeps_its_arrow_type_beside_a_struct_whose_name_begins_alike():
    inner = pa.struct({"c": pa.large_string()})
    table = pa.table({"a": [{"x": 1}], "a.b": pa.array([{"c": "text"}], inner)})
    read = pv.read_table(write(table), columns=["a.b.c"])
    assert read.to_arrow().schema.types == [pa.large_string()]

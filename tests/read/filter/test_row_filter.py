import math
import tracemalloc
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import parquet_vec as pv
from tests.filters import oracle
from tests.support import strategies
from tests.support.builder import Chunk, column_file, leaf, statistics
from tests.support.compare import assert_same, joined
from tests.support.pages import Page, dictionary_pages
from tests.support.writers import (
    pyarrow_read,
    write,
    write_duckdb,
    write_fastparquet,
    write_polars,
    write_row_groups,
)

ROWS = 10_000
SORTED = pa.table({"id": np.arange(ROWS), "label": [f"the label of row {row}" for row in range(ROWS)]})
SMALL_PAGES = {"max_rows_per_page": 100, "use_dictionary": False}


def xs(source, *conditions, **options):
    return pv.read_table(source, filters=list(conditions), **options)["x"].to_pylist()


def numbered(draw, types):
    """A table of a column "x", perhaps sorted, a column "y" of few values, and the row numbers."""
    table = draw(strategies.tables(st.sampled_from(types)))
    if table.schema.types[0] != pa.float16() and draw(st.booleans()):
        table = table.sort_by("x")
    rows = range(table.num_rows)
    ys = pa.array([None if row % 11 == 0 else row // 20 for row in rows], pa.int32())
    return table.append_column("y", ys).append_column("row", pa.array(rows, pa.int64()))


def check_against_python(draw, data, table):
    columns = table.to_pydict()
    filters = draw(oracle.filters({"x": columns["x"], "y": columns["y"]}))
    type = getattr(table["x"].type, "value_type", table["x"].type)
    rows = oracle.matching(columns, filters, {"x": type.bit_width} if pa.types.is_floating(type) else {})
    unfiltered = pv.read_table(data).to_pydict()
    expected = {name: [values[row] for row in rows] for name, values in unfiltered.items()}
    assert_same(pv.read_table(data, filters=filters).to_pydict(), expected)
    assert_same(pv.read_table(data, filters=filters, use_statistics=False, threads=1).to_pydict(), expected)
    assert joined(pv.iter_batches(data, filters=filters, columns=["row"], batch_size=17), "row") == rows
    assert [row["row"] for row in pv.ParquetFile(data).iter_rows(filters=filters)] == rows
    splits = pv.plan_splits(data, filters=filters, target_bytes=1)
    assert joined([pv.read_table(split, filters=filters) for split in splits], "row") == rows


@pytest.mark.parametrize("type", strategies.FLAT_TYPES, ids=str)
@settings(max_examples=12)
@given(data=st.data(), layout=strategies.layouts())
def test_pruned_equals_unpruned_equals_python_for_any_type_and_layout(type, data, layout):
    table = numbered(data.draw, [type])
    layout["use_dictionary"] = data.draw(st.booleans())
    layout["dictionary_pagesize_limit"] = data.draw(st.sampled_from([1 << 20, 16]))
    layout["store_decimal_as_integer"] = data.draw(st.booleans())
    if type != pa.bool_() and data.draw(st.booleans()):
        layout["bloom_filter_options"] = {"x": {"ndv": 50}}
    check_against_python(data.draw, write(table, write_batch_size=8, **layout), table)


@pytest.mark.parametrize(
    "writer",
    [
        lambda table: write_polars(table, row_group_size=64, data_page_size=64),
        write_duckdb,
        lambda table: write_duckdb(table, "v2"),
    ],
    ids=["polars", "duckdb", "duckdb v2"],
)
@settings(max_examples=40)
@given(data=st.data())
def test_pruned_equals_unpruned_equals_python_for_other_writers(writer, data):
    table = numbered(data.draw, strategies.COMMON_TYPES)
    check_against_python(data.draw, writer(table), table)


@given(data=st.data())
def test_pruned_equals_unpruned_equals_python_for_fastparquet(data):
    table = numbered(data.draw, [pa.uint64(), pa.int32(), pa.float64(), pa.string()])
    frame = table.to_pandas().astype({"y": "Int32"})
    file = write_fastparquet(frame, row_group_offsets=64, stats=True, write_index=False)
    check_against_python(data.draw, file, pyarrow_read(file))


@given(data=st.data(), table=strategies.tables(strategies.nested_types()), layout=strategies.layouts())
def test_nested_columns_follow_a_filter_on_another_column(data, table, layout):
    keys = [row * 7 % 50 if row % 100 < 60 else -1 for row in range(table.num_rows)]
    file = write(table.append_column("key", pa.array(keys, pa.int32())), **layout)
    filters, values = data.draw(oracle.filters({"key": keys})), pv.read_table(file)["x"].to_pylist()
    expected = [values[row] for row in oracle.matching({"key": keys}, filters)]
    assert_same(pv.read_table(file, columns=["x"], filters=filters)["x"].to_pylist(), expected)
    assert_same(joined(pv.iter_batches(file, columns=["x"], filters=filters, batch_size=9), "x"), expected)


@pytest.mark.parametrize("values", [[[1], None, [], [None]], [{"a": 1}, None, {"a": None}, {"a": 2}]])
def test_a_nested_column_is_null_only_at_its_top(values):
    data = write({"x": values}, write_page_index=True)
    assert xs(data, ("x", "is", None)) == [None]
    assert xs(data, ("x", "is not", None)) == [values[0], *values[2:]]


@pytest.mark.parametrize("type", [pa.float16(), pa.float32(), pa.float64()], ids=str)
@pytest.mark.parametrize("use_dictionary", [True, False])
def test_a_nan_in_a_list_stands_for_any_nan(type, use_dictionary):
    options = {"bloom_filter_options": {"x": {"ndv": 50}}, "write_page_index": True}
    data = write({"x": pa.array([1.0, -math.nan, None, 3.0], type)}, use_dictionary=use_dictionary, **options)
    assert_same(xs(data, ("x", "in", [math.nan])), [math.nan])
    assert_same(xs(data, ("x", "in", [math.nan, 2, 9])), [math.nan])
    assert xs(data, ("x", "not in", [math.nan, 3])) == [1.0, None]
    assert xs(data, ("x", "==", math.nan)) == []


def test_a_struct_field_can_be_filtered_on():
    data = write({"x": [{"a": 1}, None, {"a": None}, {"a": 2}]})
    assert xs(data, ("x.a", ">", 1)) == [{"a": 2}]
    assert xs(data, ("x.a", "is", None)) == [None, {"a": None}]


def test_a_filter_column_need_not_be_returned():
    table = pv.read_table(write(SORTED), columns=["label"], filters=[("id", "==", 7)])
    assert table.to_pydict() == {"label": ["the label of row 7"]}
    assert pv.read_table(write(SORTED), columns=[], filters=[("id", "<", 7)]).num_rows == 7


def test_no_match_gives_an_empty_table_of_the_same_types():
    table = pv.read_table(write(SORTED), filters=[("id", "<", 0)])
    assert (table.num_rows, table.schema) == (0, pv.read_table(write(SORTED)).schema)


def test_a_dictionary_column_is_filtered_by_its_values():
    data = write_row_groups([{"x": ["a", "b", None]}, {"x": ["c", "b"]}])
    assert xs(data, ("x", ">=", "b"), read_dictionary=["x"]) == ["b", "c", "b"]


def test_literals_of_other_types_compare_exactly():
    assert xs(write({"x": pa.array([2, 3], pa.int8())}), ("x", "<", 2.5), ("x", "<", 300)) == [2]
    assert xs(write({"x": [date(2024, 1, 1), date(2024, 2, 1)]}), ("x", ">", "2024-01-15")) == [
        date(2024, 2, 1)
    ]


def test_int96_timestamps_are_filtered():
    moments = [datetime(1500, 1, 1), datetime(2020, 1, 1), datetime(9999, 12, 31)]
    data = write({"x": moments}, use_deprecated_int96_timestamps=True)
    assert xs(data, ("x", ">", "2019-01-01")) == moments[1:]


def test_wrong_filters_raise_even_where_no_row_would_be_read():
    data = write({"price": pa.array([], pa.decimal128(5, 2))})
    with pytest.raises(KeyError, match='did you mean "price"'):
        pv.read_table(data, filters=[("Price", "==", Decimal(1))])
    with pytest.raises(TypeError, match="a number"):
        pv.read_table(data, filters=[("price", "==", date(2024, 1, 1))])


def test_files_of_different_widths_and_columns_are_filtered_as_one(tmp_path):
    pq.write_table(pa.table({"x": pa.array([1, 2], pa.int8())}), tmp_path / "a.parquet")
    pq.write_table(pa.table({"x": [2, 2**40], "extra": ["p", "q"]}), tmp_path / "b.parquet")
    assert xs(tmp_path, ("x", "in", [2, 2**40])) == [2, 2, 2**40]
    assert xs(tmp_path, ("extra", "is", None)) == [1, 2]
    assert xs(tmp_path, ("extra", "!=", "p")) == [2**40]


@pytest.mark.parametrize("use_dictionary", [True, False])
def test_nan_matches_only_the_negations(use_dictionary):
    data = write({"x": [3.0, math.nan, 3.0]}, write_page_index=True, use_dictionary=use_dictionary)
    assert_same(xs(data, ("x", "!=", 3)), [math.nan])
    assert_same(xs(data, ("x", "not in", [3])), [math.nan])
    assert xs(data, ("x", "<=", math.inf)) == [3, 3]
    assert xs(data, ("x", "==", math.nan)) == []


def test_a_vocabulary_rounds_floats_as_a_filter_does():
    data = write({"x": pa.array([0.7, math.inf], pa.float32())})
    vector = pv.read_table(data, read_dictionary={"x": [math.nan, 0.7]})["x"]
    assert_same(vector.dictionary.to_pylist(), [math.nan, float(np.float32(0.7)), math.inf])
    with pytest.raises(ValueError, match="no value 1e"):
        pv.read_table(data, read_dictionary={"x": [1e300]})


def test_both_zeros_are_equal_in_statistics_dictionaries_and_bloom_filters():
    data = write({"x": [-1.0, -0.0, 1.0]}, bloom_filter_options={"x": {"ndv": 10}}, write_page_index=True)
    assert_same(xs(data, ("x", "==", 0.0)), [-0.0])


@pytest.mark.parametrize("null_count", [None, 0, 3])
def test_a_wrong_null_count_changes_no_result(null_count):
    stated = statistics([1, 2], "INT32") | {"null_count": null_count}
    data = column_file(leaf(repetition="optional"), Chunk([Page([1, None, 2])], meta={"statistics": stated}))
    assert (xs(data, ("x", "is", None)), xs(data, ("x", "<", 5))) == ([None], [1, 2])


def test_a_page_index_that_calls_every_page_null_is_dropped(corpus):
    path = corpus / "datapage_v1-uncompressed-checksum.parquet"
    expected = [value for value in pq.read_table(path)["a"].to_pylist() if value > 0]
    assert pv.read_table(path, filters=[("a", ">", 0)])["a"].to_pylist() == expected


def test_a_dictionary_does_not_rule_out_the_plain_pages_after_it():
    assert xs(column_file(leaf(), [*dictionary_pages([1, 9], [0, 1]), Page([5])]), ("x", "==", 5)) == [5]


def test_statistics_that_lie_can_be_turned_off():
    data = column_file(leaf(), Chunk([Page([1, 50])], meta={"statistics": statistics([1, 2], "INT32")}))
    assert xs(data, ("x", "==", 50), use_statistics=False) == [50]


def test_stats_count_the_row_groups_that_statistics_skip():
    data, filters = write(SORTED, row_group_size=1000), [[("id", "==", 1500)], [("id", ">=", 9999)]]
    pruned, unpruned = (pv.read_table(data, filters=filters, use_statistics=use) for use in (True, False))
    assert (pruned.stats.row_groups_skipped, unpruned.stats.row_groups_skipped) == (8, 0)
    assert pruned.stats.bytes_read < len(data) / 3


@pytest.mark.parametrize(
    "options",
    [{"use_dictionary": True}, {"use_dictionary": False, "bloom_filter_options": {"x": {"ndv": 1000}}}],
    ids=["dictionary", "bloom filter"],
)
def test_a_row_group_whose_bounds_enclose_an_absent_value_is_skipped(options):
    data = write_row_groups([{"x": [1, 9] * 50}, {"x": [1, 5, 9]}], **options)
    table = pv.read_table(data, columns=[], filters=[("x", "==", 5)])
    assert (table.num_rows, table.stats.row_groups_skipped, table.stats.pages_decoded) == (1, 1, 1)


def test_a_point_lookup_through_the_page_index_decodes_one_page_of_each_column():
    data = write(SORTED, write_page_index=True, **SMALL_PAGES)
    table = pv.read_table(data, columns=["label"], filters=[("id", "==", 5432)])
    assert (table["label"].to_pylist(), table.stats.pages_decoded) == (["the label of row 5432"], 2)
    assert table.stats.bytes_read < len(data) / 4


@pytest.mark.parametrize(("compression", "passes"), [("snappy", 1), ("none", 2)])
def test_a_tested_column_of_numbers_is_decoded_once_if_its_codec_has_work_to_do(compression, passes):
    data = write(SORTED, compression=compression, use_dictionary=False, max_rows_per_page=ROWS)
    table = pv.read_table(data, columns=["id"], filters=[("id", "in", [5, 5432])])
    assert (table["id"].to_pylist(), table.stats.pages_decoded) == ([5, 5432], passes)


def test_without_an_index_other_columns_are_decoded_only_in_pages_with_a_match():
    data = write(SORTED, write_page_index=False, **SMALL_PAGES)
    table = pv.read_table(data, columns=["label"], filters=[("id", "in", [5, 5432])])
    assert (table.num_rows, table.stats.pages_decoded) == (2, 100 + 2)


@pytest.mark.parametrize("use_dictionary", [True, False])
@pytest.mark.parametrize("selection", [{"filters": [("id", "in", [5, 1500])]}, {"rows": [1500, 5]}])
def test_a_small_result_keeps_no_large_buffer(selection, use_dictionary):
    texts = [f"{row:0400}" for row in range(2000)]
    data = write(
        {"id": range(2000), "text": texts, "items": [[t] for t in texts]}, use_dictionary=use_dictionary
    )
    pv.read_table(data, threads=1, **selection)  # kernels and reused scratch are not the result's
    tracemalloc.start()
    try:
        table = pv.read_table(data, threads=1, **selection)
        num_rows, with_table = table.num_rows, tracemalloc.get_traced_memory()[0]
        del table
        kept = with_table - tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert num_rows == 2
    assert kept < 50_000


@pytest.mark.parametrize("dtype", ["int8", "uint32", "int64", "uint64"])
@pytest.mark.parametrize("op", ["in", "not in"])
def test_a_list_of_ids_may_repeat_and_pass_the_range_of_the_type(dtype, op):
    limits = np.iinfo(dtype)
    values = [limits.min, limits.min + 1, 3, 4, limits.max - 1, limits.max]
    data = write({"x": np.array(values, dtype)}, row_group_size=2)
    beyond = [limits.max + 1, limits.min - 1, -(1 << 70), 4]
    for ids in ([], [3, 3, 300], beyond, *(np.array([limits.max, 3, 3], kind) for kind in (dtype, "uint64"))):
        expected = [value for value in values if (value in list(map(int, ids))) == (op == "in")]
        assert pv.read_table(data, filters=[("x", op, ids)])["x"].to_pylist() == expected

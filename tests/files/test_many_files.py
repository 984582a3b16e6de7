"""Many files as one table."""

import datetime as dt
import resource
from decimal import Decimal

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parquet_vec as pv
from tests.support.directories import by_table, make
from tests.support.writers import write

KEYED = pa.table(
    {
        "id": range(6),
        "year": [2023, 2023, 2024, 2024, None, -1],
        "city": ["a/b", "x+y z", "007", None, "100%", "é=ø"],
    }
)
WRITERS = {
    "pyarrow": lambda root: pq.write_to_dataset(KEYED, root, ["year", "city"]),
    "polars": lambda root: pl.from_arrow(KEYED).write_parquet(root, partition_by=["year", "city"]),
    "duckdb": lambda root: duckdb.from_arrow(KEYED).write_parquet(str(root), partition_by=["year", "city"]),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_a_partitioned_write_reads_back(tmp_path, read, writer):
    WRITERS[writer](tmp_path / "set")
    assert sorted(read(tmp_path / "set"), key=lambda row: row["id"]) == KEYED.to_pylist()


def test_a_filter_on_a_key_selects_its_files(tmp_path, read):
    make(tmp_path, {f"day=2024-01-0{n}/f": {"x": [n, -n]} for n in (1, 2, 3)})
    options = {"partitioning": {"day": dt.date}, "filters": [("day", ">", "2024-01-01"), ("x", ">", 0)]}
    assert read(tmp_path, **options) == [{"x": n, "day": dt.date(2024, 1, n)} for n in (2, 3)]
    assert read(tmp_path, columns=["x"], **options) == [{"x": 2}, {"x": 3}]


def test_keys_alone_and_no_keys(tmp_path, read):
    make(tmp_path, {"k=1/f": {"x": [1, 2]}, "k=2/f": {"x": [3]}})
    assert read(tmp_path, columns=["k"]) == [{"k": 1}, {"k": 1}, {"k": 2}]
    assert read(tmp_path, partitioning=None) == [{"x": 1}, {"x": 2}, {"x": 3}]


def test_a_stored_key_wins_and_the_directory_fills_in_for_files_without_it(tmp_path, read):
    make(tmp_path, {"k=1/f": {"x": [1], "k": ["one"]}, "k=2/f": {"x": [2]}})
    assert read(tmp_path) == [{"x": 1, "k": "one"}, {"x": 2, "k": "2"}]
    assert read(tmp_path, filters=[("k", "==", "one")]) == [{"x": 1, "k": "one"}]


def test_a_stored_key_need_not_match_its_directory(tmp_path, read):
    make(tmp_path, {"month=jan/f": {"month": [1]}, "month=feb/f": {"month": [2]}})
    assert read(tmp_path) == [{"month": 2}, {"month": 1}]


def test_columns_are_united_by_name(tmp_path, read):
    make(tmp_path, {"a": {"x": [1], "y": ["a"]}, "b": {"z": [[0.5]], "x": [2]}, "c": {"y": ["c"]}})
    rows = [{"x": 1, "y": "a", "z": None}, {"x": 2, "y": None, "z": [0.5]}, {"x": None, "y": "c", "z": None}]
    assert read(tmp_path) == rows
    assert read(tmp_path, columns=["z"]) == [{"z": row["z"]} for row in rows]
    assert read(tmp_path, filters=[("x", "is", None)]) == rows[2:]
    assert read(tmp_path, filters=[("x", "!=", 1)]) == rows[1:2]


NOON = dt.datetime(2024, 1, 1, 12)
WIDENINGS = {
    "int": (pa.array([-128, None], pa.int8()), pa.array([2**40])),
    "unsigned": (pa.array([2**32 - 1, None], pa.uint32()), pa.array([-1], pa.int8())),
    "small unsigned": (pa.array([255, None], pa.uint8()), pa.array([-1], pa.int8())),
    "float": (pa.array([1.5, None], pa.float32()), pa.array([0.1])),
    "int to float": (pa.array([2**31 - 1, None], pa.int32()), pa.array([0.5], pa.float32())),
    "int64 to float": (pa.array([-(2**63), None]), pa.array([0.5])),
    "decimal": (pa.array([Decimal("-1.5"), None]), pa.array([Decimal("1" * 30 + ".125")])),
    "timestamp": (pa.array([NOON, None], pa.timestamp("ms")), pa.array([NOON.replace(microsecond=1)])),
    "duration": (pa.array([3, None], pa.duration("ms")), pa.array([7], pa.duration("us"))),
    "binary": (pa.array([b"\xff", None]), pa.array([b"a"], pa.large_binary())),
    "dictionary": (pa.array(["a", None]).dictionary_encode(), pa.array(["b", "a"])),
    "null to text": (pa.nulls(2), pa.array(["a"])),
    "null to list": (pa.nulls(2), pa.array([[1]])),
    "null to struct": (pa.nulls(2), pa.array([{"a": 1}])),
    "list": (pa.array([[1, None], None], pa.list_(pa.int8())), pa.array([[2**40]])),
    "list of null to text": (pa.array([[], [None], None]), pa.array([["a"]])),
    "list of null to struct": (pa.array([[], [None, None], None]), pa.array([[{"a": 1, "b": "x"}]])),
    "list of null to list": (pa.array([[], [None, None], None]), pa.array([[[1], []]])),
    "struct of null to list": (pa.array([{"a": None}, None]), pa.array([{"a": ["x"]}])),
    "map": (
        pa.array([[(1, 1.5)], None], pa.map_(pa.int8(), pa.float32())),
        pa.array([[(300, 0.1)]], pa.map_(pa.int64(), pa.float64())),
    ),
}


@pytest.mark.parametrize("case", WIDENINGS)
def test_a_widened_column_keeps_every_value(tmp_path, read, case):
    first, second = WIDENINGS[case]
    make(tmp_path, {"a": {"x": first}, "b": {"x": second}, "c": {"x": first}})
    assert [row["x"] for row in read(tmp_path)] == first.to_pylist() + second.to_pylist() + first.to_pylist()


@pytest.mark.parametrize(
    "case", ["int", "unsigned", "float", "int to float", "decimal", "timestamp", "null to text"]
)
def test_a_filter_on_a_widened_column_finds_each_value(tmp_path, case):
    first, second = WIDENINGS[case]
    make(tmp_path, {"a": {"x": first}, "b": {"x": second}})
    for value in first.drop_null().to_pylist() + second.to_pylist():
        assert by_table(tmp_path, filters=[("x", "==", value)]) == [{"x": value}]


@pytest.mark.parametrize("case", [case for case in WIDENINGS if "null to" in case])
def test_nulls_are_found_where_a_file_has_only_the_null_type(tmp_path, read, case):
    first, second = WIDENINGS[case]
    make(tmp_path, {"a": {"x": first}, "b": {"x": second}})
    assert read(tmp_path, filters=[("x", "is", None)]) == [{"x": None}] * first.null_count


def test_int96_and_int64_timestamps_unite(tmp_path, read):
    pq.write_table(pa.table({"t": [NOON]}), tmp_path / "b", use_deprecated_int96_timestamps=True)
    make(tmp_path, {unit: {"t": pa.array([NOON], pa.timestamp(unit))} for unit in ("ms", "ns")})
    assert read(tmp_path) == [{"t": NOON}] * 3


def test_struct_fields_are_united_by_name(tmp_path, read):
    make(tmp_path, {"a": {"s": [[{"a": 1}, None]]}, "b": {"s": [[{"b": ["x"], "a": 2}]]}})
    assert read(tmp_path) == [{"s": [{"a": 1, "b": None}, None]}, {"s": [{"a": 2, "b": ["x"]}]}]


def test_a_struct_field_that_only_later_files_have_can_be_selected(tmp_path, read):
    make(tmp_path, {"a": {"s": [{"a": 1}]}, "b": {"s": [{"b": "x"}, None]}})
    assert read(tmp_path, columns=["s.b"]) == [{"s.b": None}, {"s.b": "x"}, {"s.b": None}]


def test_a_conflict_names_both_files_and_spares_other_columns(tmp_path, read):
    make(tmp_path, {"first": {"x": [1], "y": [1]}, "second": {"x": ["a"], "y": [2]}})
    with pytest.raises(pv.ParquetError, match=r'second, column "x".*first'):
        read(tmp_path)
    assert read(tmp_path, columns=["y"]) == [{"y": 1}, {"y": 2}]


def test_a_value_that_overflows_the_common_unit_names_its_file(tmp_path, read):
    make(
        tmp_path,
        {"far": {"t": [dt.datetime(9999, 12, 31)]}, "fine": {"t": pa.array([1], pa.timestamp("ns"))}},
    )
    with pytest.raises(pv.ParquetError, match=r'far.*column "t".*does not fit'):
        read(tmp_path)


@pytest.mark.parametrize("number", [2**53 + 1, 2**63 - 1, -(2**53) - 1])
def test_an_integer_that_no_float_holds_names_its_file_and_itself(tmp_path, read, number):
    make(tmp_path, {"floats": {"x": [0.5]}, "integers": {"x": [2**60, number]}})
    with pytest.raises(pv.ParquetError, match=f'integers.*column "x".*value {number} does not fit float64'):
        read(tmp_path)


def test_the_parts_of_a_pandas_frame_read_with_no_option(tmp_path):
    frames = [
        pd.DataFrame(columns) for columns in ({"n": [1], "s": ["a"]}, {"n": [None, 2], "s": ["b", "c"]})
    ]
    frames[0].to_parquet(tmp_path / "1")
    frames[1].to_parquet(tmp_path / "2")
    pd.DataFrame({"n": [], "s": []}).to_parquet(tmp_path / "0")
    pd.DataFrame(columns=["n", "s"]).to_parquet(tmp_path / "3")
    frames[0][frames[0].n > 1].to_parquet(tmp_path / "4")
    frames[0].iloc[[]].set_axis(pd.Index([], "int64")).to_parquet(tmp_path / "5")
    pd.testing.assert_frame_equal(pv.read_table(tmp_path).to_pandas(), pd.concat(frames, ignore_index=True))


def test_a_column_of_only_nulls_gives_way_where_types_conflict(tmp_path, read):
    for name, values in enumerate([[float("nan")], ["a"], [float("nan")] * 2]):
        pd.DataFrame({"x": values}).to_parquet(tmp_path / str(name))
    assert read(tmp_path) == [{"x": None}, {"x": "a"}, {"x": None}, {"x": None}]
    assert read(tmp_path, filters=[("x", "==", "a")]) == [{"x": "a"}]
    with pytest.raises(pv.ParquetError, match="no type holds both"):
        read(make(tmp_path, {"3": {"x": [None, 0.5]}}))


def test_a_file_without_rows_has_no_say_in_a_columns_type(tmp_path, read):
    empty = pa.schema({"x": pa.string(), "y": pa.int8(), "k": pa.bool_()}).empty_table()
    make(tmp_path, {"k=1/f": empty, "k=2/f": {"x": [1]}})
    assert read(tmp_path) == [{"x": 1, "y": None, "k": 2}]


def test_a_damaged_file_is_named(tmp_path, read):
    make(tmp_path, {"a": {"x": [1]}})
    (tmp_path / "broken").write_bytes(b"not a Parquet file")
    with pytest.raises(pv.CorruptFileError, match="broken"):
        read(tmp_path)


def test_rows_count_across_files(tmp_path):
    make(tmp_path, {f"k={n}/f": {"x": [2 * n, 2 * n + 1]} for n in range(3)})
    assert pv.read_table(tmp_path, rows=[5, 0, 5, 2]).to_pydict() == {"x": [5, 0, 5, 2], "k": [2, 0, 2, 1]}


def test_one_dictionary_spans_the_files(tmp_path):
    make(tmp_path, {"a": {"x": ["b", "a"]}, "b": {"x": ["c", "a"]}})
    column = pv.read_table(tmp_path, read_dictionary=["x"])["x"]
    assert column.to_pylist() == ["b", "a", "c", "a"]
    assert sorted(column.dictionary.to_pylist()) == ["a", "b", "c"]


def test_many_files_are_read_on_several_threads_only_if_they_are_large_or_held_in_memory():
    def threads(rows, files):
        data = write(pa.table({"x": range(rows)}))
        plan = pv.dataset([data] * files, threads=2).plan({}, stats := pv.ReadStats())
        with plan.workers(stats) as workers:
            return workers.threads

    assert (threads(1000, 400), threads(15_000, 400), threads(100_000, 4)) == (2, 1, 2)


def test_there_may_be_more_files_than_descriptors(tmp_path, read):
    data = write(pa.table({"x": [1]}))
    for number in range(600):
        (tmp_path / f"k={number:03}").mkdir()
        (tmp_path / f"k={number:03}" / "f").write_bytes(data)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    try:
        assert read(tmp_path) == [{"x": 1, "k": f"{number:03}"} for number in range(600)]
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)

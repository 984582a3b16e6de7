"""Hive keys that files store too, or that a path gives twice: no filter loses a row in silence."""

import datetime as dt
from contextlib import suppress
from decimal import Decimal

import polars as pl
import pyarrow as pa
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import parquet_vec as pv
from parquet_vec.cli.rows import count
from parquet_vec.dask import read_parquet
from parquet_vec.errors import ParquetError
from tests.support.directories import by_batches, by_dataset, by_head, by_splits, by_table, make

NULL = "__HIVE_DEFAULT_PARTITION__"
WHOLE = pa.schema({"x": pa.int64(), "k": pa.int64()})
ONE = [("k", "==", 1)]


def by_gradual_stream(source, **options):
    return by_batches(source, schema=WHOLE, **options)


def by_polars(source, filters=None, **options):
    scan = pv.dataset(source, **options).scan_polars()
    return (scan.filter(pl.col("k") == 1) if filters else scan).collect().to_dicts()


def by_dask(source, **options):
    return read_parquet(source, **options).compute(scheduler="synchronous").to_dict("records")


def by_loader(source, **options):
    return [row for batch in pv.Loader(source, 2, shuffle=False, **options) for row in batch.to_pylist()]


READS = [by_table, by_batches, by_gradual_stream, by_head, by_splits, by_dataset]
ALL_READS = [*READS, by_polars, by_dask, by_loader]


@pytest.mark.parametrize("read", ALL_READS)
def test_a_key_that_the_first_file_stores_is_an_ordinary_column(tmp_path, read):
    files = {"k=0/f": {"x": [0], "k": [0]}, "k=1/f": {"x": [1]}, "k=2/f": {"x": [2, 3], "k": [2, 1]}}
    assert read(make(tmp_path, files), filters=ONE) == [{"x": 1, "k": 1}, {"x": 3, "k": 1}]


def test_monthly_directories_keep_the_days_that_their_files_store(tmp_path):
    days = [dt.date(2024, 1, 1), dt.date(2024, 1, 20), dt.date(2024, 2, 1)]
    make(tmp_path, {"date=2024-01-01/f": {"date": days[:2]}, "date=2024-02-01/f": {"date": days[2:]}})
    assert (
        pv.read_table(tmp_path, filters=[("date", ">=", dt.date(2024, 1, 15))])["date"].to_pylist()
        == days[1:]
    )
    assert CliRunner().invoke(count, [str(tmp_path), "--filter", "date >= 2024-01-15"]).output == "2\n"


@pytest.mark.parametrize("read", ALL_READS)
@pytest.mark.parametrize(
    ("first", "other", "options", "problem"),
    [
        ({}, {"k=2/f": {"x": [2, 3], "k": [2, 1]}}, {}, "other values"),
        ({"k": [1]}, {"k=2/f": {"x": [2, 3], "k": [2, None]}}, {"partitioning": {"k": int}}, "other values"),
        ({}, {f"k={NULL}/f": {"x": [2], "k": [1]}}, {}, "other values"),
        ({}, {"k=2/k=3/f": {"x": [2]}}, {}, "two values"),
    ],
)
def test_a_file_that_contradicts_its_directory_raises_if_it_is_read(
    tmp_path, read, first, other, options, problem
):
    make(tmp_path, {"k=1/f": {"x": [1], **first}, **other})
    with pytest.raises(Exception, match=f'/f, column "k": .*{problem}'):  # Polars has its own class
        read(tmp_path, **options)
    if problem == "other values":
        assert read(tmp_path, filters=ONE, **options) == [{"x": 1, "k": 1}]


def test_the_command_line_refuses_a_path_with_two_values(tmp_path):
    make(tmp_path, {"k=2/k=1/f": {"x": [1]}})
    assert "two values" in str(CliRunner().invoke(count, [str(tmp_path)]).exception)


@pytest.mark.parametrize("has_statistics", [True, False])
@pytest.mark.parametrize(
    ("text", "type", "value"),
    [
        ("01", pa.int8(), 1),
        ("NaN", pa.float64(), float("nan")),
        ("0.1", pa.float32(), 0.1),
        ("true", pa.bool_(), True),
        ("1.50", pa.decimal128(4, 2), Decimal("1.5")),
        ("1970-01-01 00%3A00%3A00.000000001", pa.timestamp("ns"), 1),
        ("1970-01-01 09%3A00%3A00", pa.timestamp("ms", "Asia/Tokyo"), 0),
        ("a" * 200, pa.string(), "a" * 200),
        (NULL, pa.string(), None),
    ],
)
def test_a_file_that_agrees_with_its_directory_is_read(tmp_path, has_statistics, text, type, value):
    make(
        tmp_path,
        {f"k={text}/k={text}/f": {"k": pa.array([value] * 2, type)}},
        write_statistics=has_statistics,
    )
    assert pv.read_table(tmp_path, partitioning={"k": type}).num_rows == 2


def test_directories_that_decide_give_the_type_too(tmp_path, read):
    make(tmp_path, {"k=1/f": {"x": [1]}, "k=2/f": {"x": [2], "k": ["2"]}})
    assert read(tmp_path) == [{"x": 1, "k": 1}, {"x": 2, "k": 2}]
    assert read(tmp_path, filters=[("k", ">", 1)]) == [{"x": 2, "k": 2}]


VALUES = st.sampled_from([1, 2, 10, None])
STORED = st.one_of(st.just("nothing"), st.just("the same"), st.lists(VALUES, min_size=2, max_size=2))
FILES = st.lists(st.tuples(st.lists(VALUES, max_size=2), STORED), min_size=1, max_size=4)
TESTS = {
    "==": lambda value, literal: value == literal,
    "!=": lambda value, literal: value not in (None, literal),
    ">=": lambda value, literal: value is not None and value >= literal,
    "is": lambda value, _: value is None,
}


@settings(max_examples=150)
@given(
    FILES, st.sampled_from(list(TESTS)), st.sampled_from([1, 2, 10]), st.booleans(), st.sampled_from(READS)
)
def test_a_filtered_read_is_the_whole_read_filtered_or_one_of_them_raises(
    tmp_path_factory, layout, op, literal, is_named, read
):
    files = {"k=2/f": {"x": [-1]}}
    for number, (directories, stored) in enumerate(layout):
        path = "".join(f"k={NULL if value is None else value}/" for value in directories)
        columns = files[f"{path}{'az'[number % 2]}{number}"] = {"x": [2 * number, 2 * number + 1]}
        if stored != "nothing":
            inner = directories[-1] if directories else None
            columns["k"] = pa.array([inner] * 2 if stored == "the same" else stored, pa.int64())
    root = make(tmp_path_factory.mktemp("set"), files)
    options = {"partitioning": {"k": int}} if is_named else {}
    is_sound = all(len(set(path)) < 2 and isinstance(stored, str) for path, stored in layout)
    with suppress(*[] if is_sound else [ParquetError]):
        expected = [row["x"] for row in by_table(root, **options) if TESTS[op](row["k"], literal)]
        rows = read(root, filters=[("k", op, None if op == "is" else literal)], **options)
        assert [row["x"] for row in rows] == expected

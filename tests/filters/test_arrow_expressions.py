"""`pyarrow.compute` expressions as filters. The oracle is pyarrow's filter of a table in memory."""

import functools
import math
import operator
import pickle
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow.compute import field

import parquet_vec as pv
from tests.support.predicates import COMPARISONS, mixed_file
from tests.support.versions import has

TABLE, DATA = mixed_file()
FILE = pv.ParquetFile(DATA)
NUMBERS = [0, 1, -1, 3, 300, 2**24 + 1, 2**53 + 1, 2**63 - 1, 0.0, -0.0, 0.1, 2.5, 3.0, math.nan, math.inf]
NUMBERS += [
    pa.scalar(0.1, pa.float32()),
    pa.scalar(2**63, pa.uint64()),
    Decimal("0.1"),
    Decimal("2.501"),
    True,
]
MOMENTS = [
    date(1970, 1, 2),
    datetime(1970, 1, 2),
    datetime(1970, 1, 2, 0, 0, 0, 1),
    datetime(1970, 1, 2, tzinfo=UTC),
]
MOMENTS += [pa.scalar(1, pa.timestamp("ns", "Asia/Tokyo")), pa.scalar(1, pa.timestamp("ns"))]
TEXTS = ["", "a", "b", "1", "é", b"a", 1]
LITERALS = {
    **dict.fromkeys(["i8", "i64", "u64", "f32", "f64", "decimal", "flag", ("pair", "x")], NUMBERS),
    **dict.fromkeys(["day", "naive", "zoned"], MOMENTS),
    **dict.fromkeys(["text", "label", "bytes"], TEXTS),
    "clock": [time(0), time(0, 0, 0, 1), pa.scalar(1, pa.time64("ns"))],
    "span": [timedelta(0), timedelta(microseconds=1), timedelta(seconds=1)],
}


def expected(expression, table=TABLE):
    """The ids of the rows; None if pyarrow refuses the expression, as where a cast is not exact."""
    try:
        return table.filter(expression)["id"].to_pylist()
    except pa.ArrowException:
        return None


def ids(expression, source=FILE, **options):
    read = source.read if source is FILE else functools.partial(pv.read_table, source)
    return read(columns=["id"], filters=expression, **options)["id"].to_pylist()


def simple_tests(column):
    own = field(column)
    yield from (own.is_null(), own.is_null(nan_is_null=True), own.is_valid(), own.is_nan(), own.isin([]))
    for literal in [*LITERALS[column], None]:
        scalar = literal if isinstance(literal, pa.Scalar) else pa.scalar(literal)
        yield from (compare(own, scalar) for compare in COMPARISONS)
        yield from (pc.scalar(scalar) < own, own.isin(pa.array([scalar], scalar.type)))
        with_null = pa.array([scalar, pa.scalar(None, scalar.type)], scalar.type)
        yield from (own.isin(with_null), pc.is_in(own, with_null, skip_nulls=True))


@functools.cache
def valid_tests(column):
    return [test for test in simple_tests(column) if expected(test) is not None]


@pytest.mark.parametrize("stride", [5, pytest.param(1, marks=pytest.mark.slow)])
@pytest.mark.parametrize("column", LITERALS, ids=str)
def test_a_test_of_one_column_and_its_negation_mean_what_they_do_in_pyarrow(column, stride):
    if column == "decimal" and not has("pyarrow", 27):
        pytest.skip("an older pyarrow compares a decimal with a float differently")
    for test in valid_tests(column)[::stride]:
        assert (ids(test), ids(~test)) == (expected(test), expected(~test)), str(test)


BEYOND = [
    field("i8") < field("i64"),
    pc.match_substring(field("text"), "a"),
    field("i8") + 1.5 > 2,
    field("flag"),
]
BEYOND += [
    pc.list_value_length(field("items")) > 1,
    field("items").is_null(),
    pc.scalar(True),
    pc.scalar(False),
]
BEYOND += [field(1) > 0, field("f64").cast("float32", safe=False) == 2.5, pc.year(field("zoned")) == 1970]
LEAVES = st.sampled_from(list(LITERALS)).flatmap(lambda column: st.sampled_from(valid_tests(column)))
EXPRESSIONS = st.recursive(
    LEAVES | st.sampled_from(BEYOND),
    lambda inner: st.one_of(
        *[st.builds(join, inner, inner) for join in (operator.and_, operator.or_)], inner.map(operator.inv)
    ),
    max_leaves=8,
)


@settings(max_examples=150)
@given(EXPRESSIONS)
def test_any_expression_means_what_it_does_in_pyarrow(expression):
    wanted = expected(expression)
    assert ids(expression) == wanted
    assert [row["id"] for row in FILE.iter_rows(7, columns=["id"], filters=expression)] == wanted


def test_what_our_conditions_say_skips_row_groups_beside_what_pyarrow_evaluates():
    for expression in (
        field("id") < 8,
        (field("id") < 8) & (field("i8") < field("i64")),
        ~(field("id") >= 8),
    ):
        assert FILE.read(filters=expression).stats.row_groups_skipped == FILE.num_row_groups - 1


def test_a_plain_expression_is_not_evaluated_by_pyarrow(monkeypatch):
    plain = (
        (field("f32") > 0.1) & ~field("text").isin(["a"]) & ~(field("f64") < 1) & (field("pair", "x") != 1)
    )
    wanted = expected(plain)
    monkeypatch.setattr("pyarrow.acero.Declaration", None)
    assert ids(plain) == wanted


def test_a_long_chain_is_no_deeper_than_a_short_one():
    assert ids(functools.reduce(operator.or_, [field("id") == n for n in range(-1200, 3)])) == [0, 1, 2]


def test_an_expression_goes_with_rows_splits_and_a_datasets_own_filters(tmp_path):
    (path := tmp_path / "t").write_bytes(DATA)
    expression = field("i8") < field("i64")
    wanted = expected(expression)
    assert ids(expression, rows=range(40, 3, -1)) == [n for n in range(40, 3, -1) if n in wanted]
    splits = pickle.loads(pickle.dumps(pv.plan_splits(path, filters=expression, target_bytes=1)))
    assert [n for split in splits for n in pv.read_table(split)["id"].to_pylist()] == wanted
    either = [[("id", "<", 10)], [("id", ">", 30)]]
    for own, given_to_read in ((expression, either), (either, expression)):
        assert ids(given_to_read, pv.dataset(path, filters=own)) == [n for n in wanted if n < 10 or n > 30]


@pytest.mark.parametrize(
    "expression",
    [
        field("month") == 1,
        field("month").isin([1, 11]) | (field("id") * 2 > 4),
        (field("month") > field("id")) & (field("city") != "Oslo"),
        field("year") + 1 == 2025,
        ~field("city").isin(["Oslo"]),
        pc.utf8_length(field("city").cast("string")) == 4,
    ],
    ids=str,
)
def test_hive_keys_compare_as_in_pyarrow(tmp_path, expression):
    keys = [(2023, "01", "Oslo"), (2024, "02", "Bergen"), (2024, "11", "__HIVE_DEFAULT_PARTITION__")]
    for number, key in enumerate(keys):
        (folder := tmp_path / "year={}/month={}/city={}".format(*key)).mkdir(parents=True)
        pq.write_table(pa.table({"id": [number]}), folder / "part")
    table = pa.table(
        {"id": [0, 1, 2], "year": [2023, 2024, 2024], "month": [1, 2, 11], "city": ["Oslo", "Bergen", None]}
    )
    assert ids(expression, tmp_path) == expected(expression, table)


def test_a_field_is_not_taken_for_a_column_with_a_dot_in_its_name(tmp_path):
    pq.write_table(pa.table({"id": [0, 1], "a": [{"b": 0}, {"b": 1}], "a.b": [1, 0]}), tmp_path / "t")
    assert ids(field("a", "b") == 1, tmp_path / "t") == [1]
    assert ids(field("a.b") == 1, tmp_path / "t") == [0]


@pytest.mark.parametrize(
    ("expression", "error"),
    [
        (field("absent") > 1, KeyError),
        (field("absent") > field("id"), KeyError),
        (field("id") + 1, TypeError),
        (field("id") == "1", pa.ArrowNotImplementedError),
        (field("zoned") > datetime(2020, 1, 1), pa.ArrowNotImplementedError),
    ],
    ids=str,
)
def test_an_unsuited_expression_raises_before_any_batch(expression, error):
    with pytest.raises(error):
        FILE.iter_batches(filters=expression)

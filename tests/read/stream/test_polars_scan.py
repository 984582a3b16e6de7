"""`scan_polars`. The oracle is Polars' own query of the same rows in memory."""

import functools
import math
import operator
import pickle
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars import col
from polars.testing import assert_frame_equal

import parquet_vec as pv
from parquet_vec.filters.conditions import Condition
from parquet_vec.lazy_dataset import Dataset
from parquet_vec.read.stream.polars_scan import _Scan
from tests.support.predicates import COMPARISONS, mixed_file
from tests.support.processes import run_python
from tests.support.versions import has, needs

TABLE, DATA = mixed_file()
FRAME, OSLO = pl.from_arrow(TABLE), ZoneInfo("Europe/Oslo")
NUMBERS = [0, 3, 300, 2**53 + 1, 0.0, -0.0, 0.1, 2.5, math.nan, math.inf, np.float64(0.1), np.float32(0.1)]
NUMBERS += [Decimal("0.1"), Decimal("2.501"), True]
MOMENTS = [date(1970, 1, 2), datetime(1970, 1, 2), datetime(1970, 1, 2, 0, 0, 0, 1), np.datetime64(1, "ns")]
MOMENTS += [datetime(1970, 1, 1, 1, tzinfo=OSLO), datetime(1970, 1, 2, 1, tzinfo=OSLO)]
TEXTS = ["", "a", "b", "é", b"a"]
LITERALS = {
    **dict.fromkeys(["i8", "i64", "u64", "f32", "f64", "decimal", "flag", "pair.x"], NUMBERS),
    **dict.fromkeys(["day", "naive", "zoned"], MOMENTS),
    **dict.fromkeys(["text", "label", "bytes"], TEXTS),
    "clock": [time(0), time(0, 0, 0, 1)],
    "span": [timedelta(0), timedelta(microseconds=1), timedelta(seconds=1)],
}


@functools.cache
def scan():
    return pv.dataset(DATA).scan_polars()


def ids(frame, predicate):
    return frame.lazy().filter(predicate).select("id").collect()["id"].to_list()


@pytest.fixture
def reads(monkeypatch):
    """The options and the counts of each stream of a dataset."""
    noted, iter_batches = [], Dataset.iter_batches

    def noting(self, *arguments, **options):
        batches = iter_batches(self, *arguments, **options)
        noted.append((options, batches.stats))
        return batches

    monkeypatch.setattr(Dataset, "iter_batches", noting)
    return noted


def simple_tests(column):
    own = col("pair").struct.field("x") if column == "pair.x" else col(column)
    yield from (own.is_null(), own.is_not_null(), own.is_nan(), own.is_not_nan(), own.is_in([]))
    literals = LITERALS[column]
    for number, literal in enumerate(literals):
        yield from (compare(own, pl.lit(literal)) for compare in COMPARISONS)
        closed = ("both", "left", "right", "none")[number % 4]
        yield from (pl.lit(literal) < own, own.is_between(pl.lit(literals[0]), pl.lit(literal), closed))
        for listed in (pl.Series([literal]), pl.Series([literal]).extend_constant(None, 1)):
            if has("polars", (1, 35)):
                yield from (own.is_in(listed.implode(), nulls_equal=equal) for equal in (False, True))
            else:
                yield own.is_in(listed)


def is_valid(predicate):
    try:
        return ids(FRAME, predicate) is not None
    except pl.exceptions.PolarsError:
        return False


@functools.cache
def all_tests(column):
    return list(simple_tests(column))


@pytest.mark.parametrize("stride", [7, pytest.param(1, marks=pytest.mark.slow)])
@pytest.mark.parametrize("column", LITERALS)
def test_a_test_of_one_column_and_its_negation_mean_what_they_do_in_polars(column, stride):
    for test in filter(is_valid, all_tests(column)[::stride]):
        assert (ids(scan(), test), ids(scan(), ~test)) == (ids(FRAME, test), ids(FRAME, ~test)), str(test)


BEYOND = [col("i8") < col("i64"), col("text").str.contains("a"), col("items").list.len() > 1, col("flag")]
BEYOND += [
    col("i64") > col("i64").mean(),
    col("i64").cast(pl.Int8, strict=False) < 3,
    col("i8").ne_missing(1),
]
LEAVES = st.sampled_from(list(LITERALS)).flatmap(lambda column: st.sampled_from(all_tests(column)))
PREDICATES = st.recursive(
    LEAVES.filter(is_valid) | st.sampled_from(BEYOND),
    lambda inner: st.one_of(
        *[st.builds(join, inner, inner) for join in (operator.and_, operator.or_, operator.xor)],
        inner.map(operator.inv),
    ),
    max_leaves=8,
)


@settings(max_examples=100)
@given(PREDICATES)
def test_any_predicate_means_what_it_does_in_polars(predicate):
    assert ids(scan(), predicate) == ids(FRAME, predicate)


@given(st.floats(allow_nan=False, allow_infinity=False), st.sampled_from([pl.Float32, pl.Float64]))
def test_a_float_is_passed_down_to_its_last_bit(value, dtype):
    frame = pl.DataFrame({"id": [0], "x": pl.Series([value]).cast(dtype)})
    pq.write_table(frame.to_arrow(), sink := pa.BufferOutputStream())
    assert ids(pv.dataset(sink.getvalue()).scan_polars(), col("x") == frame["x"][0]) == [0]


@pytest.mark.parametrize(
    "predicate",
    [
        col("i8") == -128,
        col("i8").is_in(pl.Series([1, 300]).implode()),
        col("f32") > 0.1,
        col("f32") < np.float64(0.1),
        col("decimal").is_between(0, 1),
        col("flag"),
        col("day") < date(1970, 1, 1),
        col("zoned") > datetime(1970, 1, 1, 1, tzinfo=OSLO),
        col("clock") == time(0),
        col("span") > timedelta(0),
        col("label").is_in(["a"]),
        col("pair").struct.field("x").is_null(),
        ~((col("text") >= "a") | col("bytes").is_null()),
    ],
    ids=str,
)
@needs(polars=2)
def test_the_used_columns_and_conditions_for_the_matching_rows_are_passed_down(predicate, reads):
    wanted = ids(FRAME, predicate)
    assert ids(scan(), predicate & col("id").cast(pl.String).str.contains(".")) == wanted
    options = reads[-1][0]
    assert set(options["columns"]) == {"id", *predicate.meta.root_names()}
    conditions = [[Condition(*hint) for hint in hints] for hints in options["filters"]]
    assert pv.read_table(DATA, filters=conditions)["id"].to_pylist() == wanted


@pytest.mark.parametrize("engine", ["in-memory", "streaming"] if has("polars", (1, 25)) else ["cpu"])
@pytest.mark.parametrize(
    "query",
    [
        lambda frame: frame,
        lambda frame: frame.head(0),
        lambda frame: frame.head(20).filter(col("i8") > 0),
        lambda frame: frame.filter(col("i8") > 0).head(3),
        lambda frame: frame.filter(col("id") < 0),
        lambda frame: frame.slice(5, 4).select("text", "id"),
        lambda frame: frame.tail(3),
        lambda frame: frame.select(pl.len()),
        lambda frame: frame.with_row_index().filter(col("i8") > 0),
        lambda frame: frame.top_k(3, by="id").sort("id"),
        lambda frame: frame.filter(col("id").is_in(list(range(30, 90_000)))),
        lambda frame: frame.filter(
            col("id").map_batches(lambda ids: ids > 9, pl.Boolean, is_elementwise=True)
        ),
        lambda frame: pl.concat([frame.filter(col("id") < 2), frame.filter(col("id") > 45), frame]),
    ],
)
def test_a_query_gives_what_it_does_in_memory(query, engine):
    assert_frame_equal(query(scan()).collect(engine=engine), query(FRAME.lazy()).collect())


@needs(polars=(1, 35))
@pytest.mark.parametrize("codec", ["snappy", "zstd"])
def test_a_look_up_decodes_few_pages_of_the_other_columns(tmp_path, reads, codec):
    keys = np.random.default_rng(0).permutation(20_000)
    shape = {"max_rows_per_page": 200, "use_dictionary": False, "compression": codec}
    pq.write_table(pa.table({"key": keys, "id": np.arange(20_000), "more": keys}), tmp_path / "t", **shape)
    frame = pv.dataset(tmp_path / "t").scan_polars()
    assert frame.filter(col("key") == keys[777]).collect()["id"].to_list() == [777]
    assert reads[-1][1].pages_decoded < 110
    assert ids(frame, col("key") < 5) == np.flatnonzero(keys < 5).tolist()


@needs(polars=(1, 35))
def test_a_range_prunes_pages_and_decodes_no_column_twice(tmp_path, reads):
    shape = {"max_rows_per_page": 200, "use_dictionary": False, "write_page_index": True}
    pq.write_table(pa.table({"id": np.arange(20_000)}), tmp_path / "t", **shape)
    assert ids(pv.dataset(tmp_path / "t").scan_polars(), col("id") < 300) == list(range(300))
    assert reads[-1][1].pages_decoded == 2


@needs(polars=(1, 35))
def test_a_limit_ends_the_read(tmp_path, reads):
    pq.write_table(pa.table({"n": np.arange(3_000_000)}), tmp_path / "t", use_dictionary=False)
    assert pv.dataset(tmp_path / "t").scan_polars().head(2).collect()["n"].to_list() == [0, 1]
    assert sum(stats.bytes_read for _, stats in reads) < (tmp_path / "t").stat().st_size / 2


@needs(polars=(1, 35))
@pytest.mark.parametrize("predicate", [None, col("id") == 3], ids=["large rows", "rare matches"])
def test_the_first_frame_takes_a_bounded_share_of_a_large_source(tmp_path, predicate):
    table = pa.table({"id": np.arange(1000), "image": [bytes(4000)] * 1000})
    pq.write_table(table, tmp_path / "t", use_dictionary=False)
    frames = _Scan(pv.dataset([tmp_path / "t"] * 200, threads=1))(None, predicate, None, None)
    assert 0 < len(next(frames)) < (20_000 if predicate is None else 20)


@needs(polars=(1, 35))
@pytest.mark.parametrize(
    "options", [{"rows": [7, 2, 40, 2]}, {"schema": TABLE.select(["id", "text"]).schema}]
)
def test_reordered_rows_and_a_given_schema_are_scanned_too(options):
    dataset = pv.dataset([DATA] * 3, **options)
    assert ids(dataset.scan_polars(), col("id") < 9) == ids(dataset.read().to_polars(), col("id") < 9)


def test_a_datasets_own_options_come_first():
    frame = pv.dataset(
        DATA, columns=["i8", "id"], rows=slice(5, 40), filters=[("flag", "==", True)]
    ).scan_polars()
    wanted = FRAME[5:40].filter("flag").select("i8", "id")
    assert_frame_equal(frame.head(4).collect(), wanted.head(4))
    assert_frame_equal(
        pickle.loads(pickle.dumps(frame)).filter(col("id") > 6).collect(), wanted.filter(col("id") > 6)
    )
    own = pv.dataset(DATA, filters=[("id", ">", 1)]).scan_polars()
    assert ids(own, col("id") < 47) == list(range(2, 47))
    assert_frame_equal(frame.filter(col("i8") > 0).collect(), wanted.filter(col("i8") > 0))


@needs(polars=(1, 35))
def test_an_enum_compares_in_the_order_of_its_labels(tmp_path):
    frame = pl.DataFrame(
        {"id": [0, 1, 2], "size": pl.Series(["S", "M", "L"], dtype=pl.Enum(["S", "M", "L"]))}
    )
    frame.write_parquet(tmp_path / "t")
    sizes = pv.dataset(tmp_path / "t").scan_polars()
    assert_frame_equal(sizes.collect(), frame)
    assert (ids(sizes, col("size") > "S"), ids(sizes, col("size") == "M")) == ([1, 2], [1])


@needs(polars=(1, 35))
def test_the_schema_is_the_same_whichever_files_a_predicate_leaves(tmp_path):
    tables = [pa.table({"x": pa.array([0.1], pa.float32())}), pa.table({"x": [0.1], "^y.*$": ["new"]})]
    for key, table in enumerate(tables):
        (tmp_path / f"k={key}").mkdir()
        pq.write_table(table, tmp_path / f"k={key}" / "part")
    frame = pv.dataset(tmp_path).scan_polars()
    whole = pl.DataFrame({"x": [float(np.float32(0.1)), 0.1], "^y.*$": [None, "new"], "k": [0, 1]})
    for predicate in (col("k") == 0, col("x") == 0.1, col("x") > 0.1):
        assert_frame_equal(frame.filter(predicate).collect(), whole.filter(predicate))


@pytest.mark.parametrize(
    "condition", ["id < 8", "id < 8 and text in ('', 'a')", "id in (1, 5) and naive < '1971-01-01'"]
)
@needs(polars=2)
def test_duckdb_passes_its_filters_down_through_the_frame(condition, reads):
    database = duckdb.connect()
    database.register("lazy", scan())
    database.register("eager", TABLE)
    wanted = database.sql(f"select id from eager where {condition}").fetchall()
    for _ in range(2):
        assert database.sql(f"select id from lazy where {condition}").fetchall() == wanted
        assert reads[-1][1].row_groups_skipped == 5


def test_duckdb_queries_a_dataset_any_number_of_times():
    database = duckdb.connect()
    database.register("trips", pv.dataset(DATA, columns=["id"]))
    for _ in range(2):
        assert database.sql("select count(*) from trips a join trips b using (id)").fetchall() == [
            (len(TABLE),)
        ]


def test_a_damaged_page_fails_the_query_and_is_named(tmp_path):
    (tmp_path / "bad").write_bytes(DATA[:4] + b"\xff" * 20 + DATA[24:])
    error = pv.CorruptFileError if has("polars", 2) else pl.exceptions.ComputeError
    with pytest.raises(error, match=r'bad, row group 0, column "id"'):
        pv.dataset(tmp_path / "bad").scan_polars().collect()


def test_a_scan_that_is_under_way_is_stopped_as_the_program_ends(tmp_path):
    (tmp_path / "t").write_bytes(DATA)
    program = """
        import atexit, sys
        import parquet_vec as pv

        @atexit.register
        def pull():
            try:
                next(frames)
            except RuntimeError as error:
                print(error)

        from parquet_vec.read.stream.polars_scan import _Scan
        frames = _Scan(pv.dataset(sys.argv[1]))(["id"], None, None, None)
    """
    assert run_python(program, tmp_path / "t") == "the interpreter is exiting"

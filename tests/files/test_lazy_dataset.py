"""`pv.dataset`: listed once, and read any number of times."""

import io
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import parquet_vec as pv
from parquet_vec.cli.main import main
from tests.support.directories import make


@pytest.fixture
def years(tmp_path):
    return make(tmp_path, {f"year={n}/f": {"x": [2 * n, 2 * n + 1]} for n in range(8)})


def test_a_datasets_options_are_the_defaults_of_its_reads_and_filters_add_up(years):
    dataset = pv.dataset(years, columns=["x"], filters=[[("year", "==", 1)], [("year", "==", 3)]])
    assert dataset.schema.names == ["x"]
    assert dataset.read(filters=[("x", "<", 7)]).to_pydict() == {"x": [2, 3, 6]}
    assert dataset.read(columns=["year"], filters=None).to_pydict() == {"year": [1, 1, 3, 3]}
    assert dataset.head(3).to_pydict() == {"x": [2, 3, 6]}
    assert (dataset.count_rows(), dataset.count_rows([("x", ">", 2)])) == (4, 3)
    assert pv.read_table(dataset, filters=[("x", ">", 3)]).to_pydict() == {"x": [6, 7]}
    assert dataset.files == [str(years / f"year={n}/f") for n in range(8)]
    with pytest.raises(ValueError, match="give storage_options to dataset"):
        dataset.read(storage_options={"anon": True})


@pytest.mark.parametrize("rows_type", [list, np.array])
def test_changing_an_option_afterwards_changes_nothing_that_was_made_with_it(tmp_path, rows_type):
    make(tmp_path, {"k=1/f": {"x": [0, 1, 2, 3], "s": ["a", "b", "a", "b"], "b": [b"y"] * 4}})
    rows, members, literal, labels = rows_type([0, 1, 2]), [0, 1, 3], bytearray(b"y"), ["b", "a"]
    options = {
        "columns": ["x", "s", "k"],
        "filters": [["x", "in", members], ["b", "==", literal]],
        "row_groups": [0],
        "read_dictionary": {"s": labels},
        "schema": {"x": "float32"},
        "partitioning": {"k": str},
    }
    dataset, stream, splits, loader = (
        begin(tmp_path, rows=rows, **options)
        for begin in (
            pv.dataset,
            pv.iter_batches,
            pv.plan_splits,
            partial(pv.Loader, batch_size=9, shuffle=False),
        )
    )
    rows[0] = 3
    for given in (members, literal, labels, *options["filters"], *options.values()):
        given.clear()
    for table in (dataset.read(), *stream, pv.read_table(splits), *pickle.loads(pickle.dumps(loader))):
        assert table.to_pydict() == {"x": [0, 1], "s": ["a", "b"], "k": ["1", "1"]}
        assert (str(table["x"].type), table["s"].dictionary.to_pylist()) == ("float32", ["b", "a"])


def test_a_dataset_has_its_own_storage_options(years):
    given = {"auto_mkdir": False, "extra": {"names": []}}
    dataset = pv.dataset(years.as_uri(), storage_options=given)
    given["extra"]["names"].append("a")
    assert dataset.options.storage_options == {"auto_mkdir": False, "extra": {"names": []}}


def test_it_lists_once_and_reads_each_footer_at_its_first_need(years, opened, listed):
    dataset = pv.dataset(years)
    assert (len(dataset.files), len(listed), opened) == (8, 9, [])
    make(years, {"year=9/f": {"x": [0]}})
    dataset.read(filters=[("year", "==", 5)])
    assert opened == ["year=0/f", "year=5/f"]
    assert dataset.read()["x"].to_pylist() == dataset.read()["x"].to_pylist() == list(range(16))
    assert (len(opened), len(listed)) == (8, 9)


@pytest.mark.parametrize("use", [pv.Dataset.read, pv.Dataset.count_rows, pv.Dataset.head])
@pytest.mark.parametrize("travels", [False, True])
def test_a_file_that_has_changed_is_refused(years, use, travels):
    use(dataset := pv.dataset(years))
    make(years, {"year=0/f": {"x": [7, 7, 7]}})
    with pytest.raises(pv.CorruptFileError, match=r"year=0.*changed"):
        use(pickle.loads(pickle.dumps(dataset)) if travels else dataset)


def test_a_pickled_dataset_reads_the_same_files_from_another_working_directory(years, monkeypatch):
    monkeypatch.chdir(years)
    dataset = pv.dataset(".", filters=[("year", "==", 2)])
    fixed = dataset.with_fixed_schema()
    monkeypatch.chdir(years / "year=0")
    for each in pickle.loads(pickle.dumps([dataset, fixed])):
        assert each.read()["x"].to_pylist() == each.read(rows=[4, 5, 6])["x"].to_pylist() == [4, 5]


def test_threads_share_a_dataset(years):
    dataset = pv.dataset(years)
    with ThreadPoolExecutor(4) as pool:
        tables = pool.map(lambda n: dataset.read(filters=[("year", ">=", n % 8)]), range(32))
        assert [table["x"].to_pylist() for table in tables] == [list(range(n % 8 * 2, 16)) for n in range(32)]


@pytest.mark.parametrize(("n", "files"), [(0, 1), (2, 1), (5, 3), (16, 8), (99, 8)])
def test_head_opens_files_until_it_has_its_rows(years, opened, n, files):
    assert pv.dataset(years).head(n).to_pylist() == [{"x": x, "year": x // 2} for x in range(min(n, 16))]
    assert len(opened) == files


def test_head_stops_before_a_damaged_file_and_passes_over_empty_ones(tmp_path):
    files = {"a": {"x": pa.array([], pa.string())}, "b": {"x": [1]}, "c": {"x": [2, 3]}, "d": b"PAR1 half"}
    dataset = pv.dataset(make(tmp_path, files))
    assert dataset.head(3).to_pydict() == {"x": [1, 2, 3]}
    assert dataset.head(1, filters=[("x", ">", 2)]).to_pydict() == {"x": [3]}
    with pytest.raises(pv.CorruptFileError, match=r"d: .*cut short"):
        dataset.head(4)


@pytest.mark.parametrize("n", [0, 1, 4, 50])
@pytest.mark.parametrize(
    "options",
    [{"filters": [("x", "in", [3, 4, 9, 20, 29])]}, {"filters": [("x", "<", 0)]}, {"rows": [9, 2, 2, 25, 0]}],
)
def test_head_is_the_start_of_a_read(tmp_path, n, options):
    make(tmp_path, {f"f{k}": {"x": range(6 * k, 6 * k + 6)} for k in range(5)}, row_group_size=4)
    assert pv.dataset(tmp_path).head(n, **options) == pv.read_table(tmp_path, **options)[:n]


def test_counting_decodes_no_page(tmp_path):
    pd.DataFrame({"x": [1, 2]}, index=["a", "b"]).to_parquet(path := tmp_path / "f")
    data = path.read_bytes()
    pages = len(data) - 12 - pq.read_metadata(path).serialized_size
    dataset = pv.dataset(make(tmp_path / "set", {"k=1/f": data[:4] + b"\xff" * pages + data[4 + pages :]}))
    assert (dataset.count_rows(), dataset.count_rows([("k", "==", 1)])) == (2, 2)


def test_each_arrow_stream_is_a_new_scan(years):
    dataset = pv.dataset(years, filters=[("year", "<", 2)])
    for _ in range(2):
        assert duckdb.sql("select sum(x) from dataset").fetchall() == [(6,)]
    assert duckdb.sql("select count(*) from dataset a, dataset b").fetchall() == [(16,)]
    assert pa.table(dataset).to_pydict() == {"x": [0, 1, 2, 3], "year": [0, 0, 1, 1]}


def test_a_fixed_schema_is_kept_whichever_files_remain(tmp_path):
    dataset = pv.dataset(make(tmp_path, {"k=1/f": {"x": [1]}, "k=2/j=a/f": {"x": [0.5], "y": [{"a": "b"}]}}))
    fixed, first = dataset.with_fixed_schema(), [("k", "==", 1)]
    assert dataset.read(filters=first).schema.names == ["x", "k"]
    for table in fixed.read(filters=first), fixed.head(1):
        assert table.schema == dataset.schema
        assert table.to_pylist() == [{"x": 1.0, "y": None, "k": 1, "j": None}]


@pytest.mark.parametrize(
    "collect", [iter, set, tuple, np.array, pd.Series, lambda paths: dict.fromkeys(paths).keys()]
)
def test_any_iterable_of_paths_is_a_source(years, collect):
    paths = collect([str(years / f"year={n}/f") for n in (1, 4)])
    assert pv.read_table(paths).to_pydict() == {"x": [2, 3, 8, 9], "year": [1, 1, 4, 4]}


@pytest.mark.parametrize("options", [{}, {"filters": [("x", "!=", 5)]}, {"rows": slice(1, 11, 2)}])
def test_any_iterable_of_splits_is_a_source(tmp_path, options):
    make(
        tmp_path,
        {"k=a/f": {"x": range(6)}, "k=b/f": {"x": np.arange(6.0, 12), "y": range(6)}},
        row_group_size=2,
    )
    splits = [pickle.loads(pickle.dumps(s)) for s in pv.plan_splits(tmp_path, target_bytes=1, **options)]
    assert pv.read_table(iter(splits)) == pv.read_table(tmp_path, **options)
    rows = [row for split in splits[::-2] for row in pv.read_table(split).to_pylist()]
    assert [row for batch in pv.iter_batches(splits[::-2], 3) for row in batch.to_pylist()] == rows
    assert pv.dataset(splits[::-2]).head(2).to_pylist() == rows[:2]


def test_splits_of_different_plans_are_not_read_together(years):
    splits = pv.plan_splits(years)
    with pytest.raises(ValueError, match="different options"):
        pv.read_table([splits[0], *pv.plan_splits(years, filters=[("x", ">", 4)])])
    for mixed in [splits[0], years], [years, splits[0]]:
        with pytest.raises(TypeError, match=r"[sS]plit"):
            pv.read_table(mixed)


def test_a_files_schema_and_metadata_are_read_without_heavy_libraries(years):
    code = (
        "import sys, parquet_vec as pv; path = sys.argv[1];"
        "print(pv.read_schema(path).names, pv.read_metadata(path).num_rows,"
        "{'numba', 'pandas', 'pyarrow'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, years / "year=1/f"], text=True)
    assert printed.strip() == "['x'] 2 set()"


@pytest.mark.parametrize("schema", [None, pa.schema({"x": pa.int64(), "year": pa.int64()})])
def test_a_half_written_partition_fails_only_the_lazy_queries_that_reach_it(years, schema):
    pl = pytest.importorskip("polars")
    frame = pv.dataset(make(years, {"year=0/f": b"PAR1"}), schema=schema).scan_polars()
    assert frame.filter(pl.col("year") == 2).collect().rows() == [(4, 2), (5, 2)]
    with pytest.raises(pv.CorruptFileError, match="year=0"):
        frame.collect()


def test_a_fixed_schema_holds_for_files_that_the_datasets_filter_rules_out(tmp_path):
    make(tmp_path, {"k=1/f": {"x": [0.5], "y": [0]}, "k=2/f": {"x": [1]}})
    fixed = pv.dataset(pv.dataset(tmp_path), filters=[("k", "==", 2)]).with_fixed_schema()
    for options in ({"filters": [("k", "==", 3)]}, {"rows": [1]}):
        assert pa.schema(fixed.read(**options).schema) == pa.schema({"x": pa.int64(), "k": pa.int64()})


def test_listing_the_other_directories_changes_nothing_in_those_that_were_listed(years):
    dataset = pv.dataset(years, filters=[("year", "==", 2)])
    (years / "year=2/f").rename(years / "year=2/compacted")
    assert dataset.files == [str(years / f"year={n}/f") for n in range(8)]


@pytest.mark.parametrize("nulls", [pa.nulls(1), pa.nulls(1, pa.float64())])
@pytest.mark.parametrize(
    "condition", [pc.field("x") == "a", pc.field("x").isin(["a"]), pc.starts_with(pc.field("x"), "a")]
)
def test_a_filter_suits_a_column_that_has_only_nulls_in_the_files_opened_first(tmp_path, nulls, condition):
    make(tmp_path, {"k=1/f": {"x": nulls}, "k=2/f": {"x": ["a"]}, "k=3/f": b"PAR1"})
    dataset = pv.dataset(tmp_path, filters=condition & (pc.field("k") < 3))
    assert dataset.head().to_pydict() == {"x": ["a"], "k": [2]}
    dataset = pv.dataset(tmp_path, filters=condition & (pc.field("k") == 1))
    assert (dataset.read().num_rows, dataset.read().schema) == (0, dataset.schema)


def test_head_evaluates_an_expression_in_the_types_of_the_whole_read(tmp_path):
    dataset = pv.dataset(make(tmp_path, {"a": {"x": [1, 2]}, "b": {"x": [3.5]}}))
    assert dataset.head(1, filters=pc.field("x") / 2 > 0).to_pydict() == {"x": [1.0]}


def test_the_command_head_opens_only_the_files_of_its_rows(years, opened, capsys):
    assert main(["head", str(years), "-n2", "-c", "x,year", "--json"]) == 0
    assert (len(capsys.readouterr().out.splitlines()), opened) == (2, ["year=0/f"])


def test_splits_are_of_one_plan_only_if_their_long_lists_are_the_same(tmp_path):
    make(tmp_path, {"a": {"x": [1.0, 2.0]}, "b": {"x": [1.0, 2.0]}})
    ours, theirs = (
        pv.plan_splits(tmp_path, filters=pc.field("x").isin([np.nan, *range(9, 50), x, *range(50, 90)]))
        for x in (1, 2)
    )
    assert pv.read_table([ours[0], pickle.loads(pickle.dumps(ours[1]))])["x"].to_pylist() == [1, 1]
    with pytest.raises(ValueError, match="different options"):
        pv.read_table([ours[0], theirs[1]])


def test_a_file_outside_the_partitions_fails_a_filter_on_their_key(years):
    make(years, {"stray": {"x": [9]}})
    assert pv.read_table(years, filters=[("year", "==", 2)])["x"].to_pylist() == [4, 5]


def test_a_key_that_only_ruled_out_files_have_is_still_compared_by_value(tmp_path):
    make(tmp_path, {"year=1/f": {"x": [1]}, "year=2/month=01/f": {"x": [2]}})
    assert pv.read_table(tmp_path, filters=[("year", "==", 1), ("month", "==", 1)]).num_rows == 0


def test_a_dataset_is_pickled_while_it_is_read(years):
    dataset, unread = pv.dataset(years), list(range(8))
    dataset.read(filters=[("year", "==", unread.pop())])

    class Interrupted(pickle.Pickler):
        """Reads where another thread could."""

        def reducer_override(self, value):
            if type(value).__name__ == "FileSource" and unread:
                dataset.read(filters=[("year", "==", unread.pop())])
                dataset.with_fixed_schema()
            return NotImplemented

    Interrupted(pickled := io.BytesIO()).dump(dataset)
    assert pickle.loads(pickled.getvalue()).count_rows() == 16

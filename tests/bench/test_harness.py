import json
import time
from base64 import b64decode

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bench.__main__ import main
from bench.cases import CASES, select
from bench.cases.defaults import KINDS
from bench.cases.files import single
from bench.cases.targets import TARGETS
from bench.contenders.interner import Interner
from bench.contenders.new_process import python
from bench.data.files import Data, Default
from bench.data.text import source_lines
from bench.measure.equality import comparable, equal
from bench.measure.gil import gil_share
from bench.measure.race import race
from bench.model import Entry, Result, ours
from bench.report import tables

TABLE = pa.table({"n": [1, None, 3], "f": [0.5, float("nan"), 2.0], "s": ["a", "b", None]})


def race_against(rival, **fields):
    scores = race([ours(lambda: TABLE), Entry("rival", rival, **fields)], seconds=0)
    return Result("suite/case", "file", 1, scores)


def printed(result):
    return tables.markdown(list(tables.sheets([result])), [])


@pytest.mark.parametrize(
    "wrong",
    [
        TABLE.set_column(0, "n", [[1, 0, 3]]),
        TABLE.set_column(0, "n", [[1.5, None, 3]]),
        TABLE.set_column(2, "s", [["a", "B", None]]),
        TABLE.take([2, 1, 0]),
        TABLE.slice(0, 2),
        TABLE.drop_columns("s"),
    ],
    ids=["null", "fraction", "text", "order", "rows", "columns"],
)
def test_an_unequal_result_is_caught_and_gives_no_ratio(wrong):
    result = race_against(lambda: wrong)
    assert result.failed
    assert result.ratio is None
    assert "DIFFERS" in printed(result)


def test_equal_values_in_other_layouts_pass():
    assert not race_against(lambda: pl.from_arrow(TABLE).cast({"s": pl.Categorical, "n": pl.Int8})).failed
    assert not race_against(lambda: TABLE.to_batches(2), streams=True).failed


def test_a_stream_that_loses_a_batch_is_caught():
    assert race_against(lambda: TABLE.to_batches(2)[:1], streams=True).failed


def test_a_rival_that_cannot_read_is_shown_as_such():
    result = race_against(lambda: pq.read_table(pa.BufferReader(b"not Parquet")))
    assert not result.failed
    assert "| cannot |" in printed(result)


def test_cases_have_their_own_names_and_each_counts_in_one_row():
    assert len({case.name for case in CASES}) == len(CASES)
    assert {case.row for case in CASES} == TARGETS.keys() - {"file"}
    assert len(select(["classic-*/int32-*"])) == 12
    assert [len(select([row])) for row in ("snappy", "new-process", "zstd", "small")] == [10, 10, 5, 12]


def test_what_is_prepared_and_arranged_is_outside_the_run():
    steps = []
    entry = Entry("", lambda: steps.append("run"), prepare=lambda: steps.append("prepare"))
    entry.time()
    assert steps == ["prepare", "run"]
    assert not race_against(lambda: TABLE.take([2, 1, 0]), arrange=lambda table: table.take([2, 1, 0])).failed


@pytest.mark.parametrize(("warm_up", "expected"), [(True, 2.5), (False, 3)])
def test_the_first_run_counts_only_where_there_is_no_warm_up(warm_up, expected):
    [score] = race([ours(lambda: TABLE, clock=iter([9, 2, 3]).__next__)], 0, rounds=3, warm_up=warm_up)
    assert score.value == expected


def test_the_gil_is_found_held_in_python_and_released_in_a_sleep():
    assert gil_share(ours(lambda: sum(range(100_000)))) > 0.9
    assert gil_share(ours(lambda: time.sleep(0.05))) < 0.5


@pytest.mark.parametrize("case", ["small/2000-row-file-new-schema", "small/800-files-new-schema"])
def test_every_read_of_a_new_schema_has_new_names_and_the_same_values(tmp_path, case):
    [case] = select([case])
    path = Data(tmp_path, 0.003).path(case.files[0])
    original = pq.read_table(path)
    names = list(original.column_names)
    for entry in case.contenders(path, threads=1, **case.options) * 2:
        entry.prepare()
        frame = comparable(entry.answer())
        names += frame.columns
        assert equal(frame, comparable(original.rename_columns(frame.columns)))
    assert len(set(names)) == len(names)
    first = min(path.iterdir()) if path.is_dir() else path
    stored = pa.ipc.read_schema(pa.py_buffer(b64decode(pq.read_metadata(first).metadata[b"ARROW:schema"])))
    assert stored.names == frame.columns


def test_a_new_process_imports_no_library_before_its_own():
    code = "import sys, bench.contenders.new_process as race; race.whole('.', threads=1); print(*sys.modules)"
    imported = python("-c", code).split()
    assert {"parquet_vec", "numpy", "polars", "pyarrow", "duckdb", "arro3"}.isdisjoint(imported)


@pytest.mark.parametrize(
    "recipe", [single("int64"), *(Default(kind, "pyarrow") for kind in KINDS)], ids=["int64", *KINDS]
)
def test_files_are_seeded_and_the_confirming_set_differs(tmp_path, recipe):
    def read(folder, confirm=False):
        return pq.read_table(Data(tmp_path / folder, 0.002, confirm).path(recipe))

    assert read("a") == read("b")
    assert read("a").slice(0, 10) != read("a", confirm=True).slice(0, 10)


def test_the_two_sets_take_their_text_from_different_files():
    tuning, confirming = (
        set(source_lines(confirm)["path"].unique().to_pylist()) for confirm in (False, True)
    )
    assert min(len(tuning), len(confirming)) > 100
    assert tuning.isdisjoint(confirming)


def test_the_baselines_table_numbers_values_in_order_of_arrival():
    values = [b"shared prefix %d" % n for n in np.random.default_rng(0).integers(0, 300, 2000)]
    codes, first_seen = np.empty(len(values), np.int32), list(dict.fromkeys(values))
    offsets = np.cumsum([0, *map(len, values)])
    Interner(300).add(offsets, np.frombuffer(b"".join(values), np.uint8), codes)
    assert [first_seen[code] for code in codes] == values


def test_the_command_races_checks_and_reports(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("POLARS_MAX_THREADS", "2")  # so that the runner's own setting is undone afterwards
    figures, own = tmp_path / "out.json", tmp_path / "own.parquet"
    pq.write_table(TABLE, own)
    cases = [
        "snappy/measurements-duckdb",
        "new-process/measurements-duckdb",
        "small/lookup-in-2000-row-groups-new-schema",
        "modes/100-plain-fallback",
        "selective/in-200000-ids",
        "tpch/q6",
        "visitors/moves-between-sections",
    ]
    outputs = [f"--json={figures}", "--markdown"]
    status = main(
        ["-k", *cases, f"--file={own}", f"--data={tmp_path}", "--scale=0.002", "--seconds=0", *outputs]
    )
    assert status == 0, capsys.readouterr().out
    results = json.loads(figures.read_text())
    assert [result["case"] for result in results] == [*cases, "file/own.parquet"]
    assert not [score for result in results for score in result["scores"] if score["error"]]
    assert results[0]["floor"].keys() == {"read", "codec", "write"}
    assert 0 < results[0]["gil_share"] < 1
    assert len(results[1]["scores"]) == 5
    assert "## Summary" in capsys.readouterr().out


def test_one_unlucky_run_does_not_retire_the_fastest_rival():
    def rival(name, *seconds):
        return Entry(name, lambda: TABLE, clock=iter(seconds).__next__)

    rivals = [
        rival("unlucky", 2.4, 1, 1),
        rival("steady", 1.2, 1.2, 1.2),
        rival("slow", 2, 2),
        rival("far", 9),
    ]
    scores = race(rivals, 0, rounds=3, warm_up=False)
    assert [(score.value, score.repeats) for score in scores] == [(1, 3), (1.2, 3), (2, 2), (9, 1)]

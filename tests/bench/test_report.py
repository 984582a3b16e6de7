import json
import shutil

import pytest

import bench.__main__ as command
from bench.cases import select
from bench.model import OURS, Result, Role, Score
from bench.report import tables


def result(case, threads, ratio, gil_share=None):
    scores = [
        Score(OURS, Role.OURS, 1),
        Score("fast", Role.RIVAL, ratio),
        Score("slow", Role.RIVAL, 99),
        Score("beside", Role.REFERENCE, 0.1),
    ]
    return Result(case.name, case.row, threads, scores, gil_share=gil_share, measured_on="a machine")


def row_of(name, ratios, threads=1, gil_share=None):
    return [
        result(case, threads, ratio, gil_share) for case, ratio in zip(select([name]), ratios, strict=False)
    ]


def summary(results):
    [row] = tables.summary(results).rows
    return row


def test_ratios_are_to_the_fastest_rival_and_average_geometrically():
    row = summary(row_of("one-dictionary", [2, 8]) + row_of("one-dictionary", [9, 4], threads=2))
    assert (row["1 thread"], row["2 threads"]) == ("4.00x, 2.00x", "6.00x, 4.00x")
    assert (row["Target: mean, worst"], row["Verdict"]) == ("3x, 2x", "met")
    assert row["Worst case"] == "one-dictionary/60-values"


@pytest.mark.parametrize(
    ("two_threads", "gil_share", "verdict"),
    [
        ([2] * 5, 0.02, "met"),
        ([1.4] * 5, 0.02, "misses mean"),
        ([1, 9, 9, 9, 9], 0.02, "misses worst"),
        ([2] * 5, 0.04, "misses GIL"),
        ([2] * 4, 0.02, "incomplete"),
    ],
)
def test_a_row_must_meet_every_target_at_every_thread_count(two_threads, gil_share, verdict):
    results = row_of("zstd", [2] * 5, gil_share=gil_share) + row_of("zstd", two_threads, threads=2)
    assert summary(results)["Verdict"] == verdict


def test_a_result_that_differs_fails_its_row():
    results = row_of("zstd", [2] * 5)
    results[0].scores[1].differs = True
    assert (summary(results)["Count"], summary(results)["Verdict"]) == ("4 of 5", "FAILED")


def test_the_tiny_file_is_not_held_to_the_gil_limit():
    results = [result(case, 1, 3, 0.9 if "2000-row-file" in case.name else 0.2) for case in select(["small"])]
    assert (summary(results)["GIL (limit)"], summary(results)["Verdict"]) == ("20.0% (25%)", "met")


def test_publishing_a_suite_replaces_only_its_part(tmp_path, monkeypatch):
    (tmp_path / "bench").mkdir()
    (tmp_path / "docs").mkdir()
    page = tmp_path / "docs/performance.md"
    shutil.copy(command.ROOT / "docs/performance.md", page)
    monkeypatch.setattr(command, "ROOT", tmp_path)

    def publish(ratio, *rows):
        def run(cases, data, thread_counts, seconds):
            assert data.confirm
            return [result(case, threads, ratio) for threads in thread_counts for case in cases]

        monkeypatch.setattr(command, "run", run)
        assert command.main(["--publish", "-k", *rows]) == 0

    publish(3, "snappy", "new-process", "zstd")
    publish(7, "zstd")
    stored = json.loads((tmp_path / "bench/results.json").read_text())
    assert [entry["ratio"] for entry in stored] == ([3] * 20 + [7] * 5) * 2
    assert page.read_text().count("| 3.00x, 3.00x | 3.00x, 3.00x |") == 2
    assert page.read_text().count("| 7.00x, 7.00x | 7.00x, 7.00x |") == 1
    assert "## Method" in page.read_text()
    assert "| Cases | Count | 1 thread | 2 threads |\n" in page.read_text()
    assert "| Verdict |" in (tmp_path / "bench/results.md").read_text()
    assert (tmp_path / "bench/results.md").read_text().count("\n| lineitem-") == 10
    assert (tmp_path / "docs/performance.png").read_bytes().startswith(b"\x89PNG")

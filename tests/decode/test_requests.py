"""Tasks seldom need Python, and so the GIL, however large the file is."""

import os
import time
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parquet_vec as pv
from parquet_vec.decode.pages import codecs
from parquet_vec.decode.requests import Requests
from parquet_vec.kernels.tasks import state
from parquet_vec.plan.plan import Plan
from parquet_vec.system import platform
from tests.support.thresholds import CHECK_IN_MICROSECONDS

GROUP_ROWS = 50_000


def write_groups(path, groups, **options):
    rng = np.random.default_rng(groups)
    rows = groups * GROUP_ROWS
    labels = pa.array([f"a label that is long, {number}" for number in range(500)])
    numbers = pa.array(rng.integers(0, 10**15, rows))
    table = pa.table(
        {
            "number": numbers,
            "sparse": pa.array(rng.random(rows), mask=rng.random(rows) < 0.3),
            "label": labels.take(rng.integers(0, 500, rows)),
            "text": numbers.cast(pa.string()),
        }
    )
    pq.write_table(table, path, row_group_size=GROUP_ROWS, use_dictionary=["label"], **options)
    return table


@pytest.fixture
def requests(monkeypatch):
    """Counts each kind of request, apart from those that the clock causes."""
    counts, answer = Counter(), Requests.answer

    def count_and_answer(self, request, *numbers):
        counts[request] += request != state.CHECK_IN
        return answer(self, request, *numbers)

    monkeypatch.setattr(Requests, "answer", count_and_answer)
    return counts


@pytest.mark.parametrize(
    ("written", "options"),
    [
        ({}, {}),
        ({"write_page_checksum": True}, {}),
        ({"compression": "zstd"}, {}),
        ({}, {"filters": [("sparse", "<", 0.1)]}),
        ({}, {"filters": [("text", "<", "2")]}),
        ({}, {"read_dictionary": ["label"]}),
    ],
    ids=["snappy", "checksums", "zstd", "number filter", "text filter", "dictionary"],
)
def test_a_read_of_many_tasks_makes_only_a_few_requests(tmp_path, requests, written, options):
    if "compression" in written and not all(codecs.zstd_addresses()):
        pytest.skip("no library here exports Zstandard's functions")
    table = write_groups(path := tmp_path / "data.parquet", 16, **written)
    found = pv.read_table(path, threads=2, **options).to_arrow().cast(table.schema)
    assert found.equals(pq.read_table(path, filters=options.get("filters")))
    assert requests.total() <= 4, requests


@pytest.mark.parametrize("threads", [1, 2])
def test_tasks_ask_for_no_file_that_came_whole_with_its_footer(tmp_path, requests, threads):
    large = 50
    for number in range(100):
        values = np.random.default_rng(number).random(GROUP_ROWS if number == large else 3000)
        pq.write_table(pa.table({"x": values}), tmp_path / f"{number:03}.parquet")
    found = pv.read_table(tmp_path, threads=threads)
    assert found.to_arrow().equals(pq.read_table(tmp_path))
    assert requests[state.OPEN_FILE] == 1


@pytest.mark.skipif(not platform.PREAD, reason="kernels cannot read files on this system")
def test_an_epoch_finds_the_pages_of_a_list_without_a_read_from_python_for_each(tmp_path, monkeypatch):
    lists = pa.ListArray.from_arrays(np.arange(0, 400_001, 20), np.arange(400_000))
    options = {"data_page_version": "2.0", "data_page_size": 16 << 10, "use_dictionary": False}
    pq.write_table(pa.table({"lists": lists}), path := tmp_path / "data.parquet", **options)
    reads, pread = [], os.pread
    monkeypatch.setattr(os, "pread", lambda *arguments: reads.append(arguments) or pread(*arguments))
    batches = pv.Loader(path, 1000, buffer_bytes=2 << 20)
    assert sorted(row for batch in batches for row in batch["lists"].to_pylist()) == lists.to_pylist()
    assert len(reads) <= 2


def with_progress(monkeypatch, on_progress):
    make_workers = Plan.workers

    def workers_with_progress(*arguments):
        workers = make_workers(*arguments)
        workers.on_progress = on_progress
        return workers

    monkeypatch.setattr(Plan, "workers", workers_with_progress)


def test_progress_is_reported_as_a_growing_share(tmp_path, monkeypatch):
    write_groups(path := tmp_path / "data.parquet", 8)
    with_progress(monkeypatch, (shares := []).append)
    with CHECK_IN_MICROSECONDS.lowered_to(0):
        pv.read_table(path, threads=1)
    assert shares == sorted(shares)
    assert shares[0] == 0
    assert 0.5 < shares[-1] < 1


@pytest.mark.parametrize("threads", [1, 2, 64])
def test_an_interrupt_between_tasks_ends_the_read_and_leaves_nothing_locked(tmp_path, monkeypatch, threads):
    table = write_groups(path := tmp_path / "data.parquet", 8)

    def interrupt(share):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, CHECK_IN_MICROSECONDS.lowered_to(0):
        with_progress(patch, interrupt)
        with pytest.raises(KeyboardInterrupt):
            pv.read_table(path, threads=threads)
    assert pv.read_table(path, threads=threads).to_arrow().cast(table.schema).equals(table)


def test_threads_that_run_out_of_text_memory_together_do_not_use_up_the_limit(tmp_path, monkeypatch):
    table = pa.table({"text": pa.array(np.arange(10**15, 10**15 + 1_000_000)).cast(pa.string())})
    pq.write_table(table, path := tmp_path / "data.parquet", row_group_size=10_000, use_dictionary=False)
    limits = pv.Limits(result_bytes=pv.read_table(path).nbytes * 3 // 2)
    answer = Requests.answer

    def answer_late(self, request, *numbers):
        time.sleep(0.02 * (request == state.MORE_TEXT))  # the other threads ask meanwhile
        return answer(self, request, *numbers)

    monkeypatch.setattr(Requests, "answer", answer_late)
    assert pv.read_table(path, threads=64, limits=limits).to_arrow().cast(table.schema).equals(table)

"""How many threads a read starts, and how they share a file and an error."""

import io
import itertools
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest

import parquet_vec as pv
from parquet_vec.decode import requests
from parquet_vec.decode.workers import Workers
from parquet_vec.decode.workspace import Settings
from parquet_vec.kernels.tasks import state
from parquet_vec.read.stream import blocks
from parquet_vec.storage.source import FileSource
from parquet_vec.system import resources
from tests.support.directories import make
from tests.support.processes import linux_only, run_python
from tests.support.threads import live_threads
from tests.support.thresholds import small_thresholds
from tests.support.writers import write


class WatchedFile(io.FileIO):
    """Calls `on_read` with the number of each read."""

    reads = 0

    def on_read(self, number):
        pass

    def read(self, size=-1):
        self.reads += 1
        self.on_read(self.reads)
        return super().read(size)


@pytest.mark.parametrize(
    "source", [str, lambda path: path.read_bytes(), lambda path: io.BytesIO(path.read_bytes())]
)
def test_many_threads_read_one_file_at_once(large_file, source):
    path, expected = large_file
    file = pv.ParquetFile(source(path))

    def read(number):
        start = number * 20_000
        if number % 2:
            return file.read(rows=slice(start, None), threads=2).to_arrow()
        batches = file.iter_batches(filters=[("n", ">=", start)], threads=2)
        return pa.concat_tables(batch.to_arrow() for batch in batches)

    with ThreadPoolExecutor(8) as pool:
        for number, table in enumerate(pool.map(read, range(16))):
            assert table.equals(expected.slice(number * 20_000))


def test_an_error_in_one_task_stops_the_others(large_file):
    def fail_once(number):
        if number == 3:
            raise OSError("the disk is gone")

    with WatchedFile(large_file[0]) as source:
        file, threads = (
            pv.ParquetFile(source, threads=2, row_groups=list(range(12)) * 10),
            live_threads(),
        )
        file.read()
        whole, source.reads, source.on_read = source.reads, 0, fail_once
        with pytest.raises(OSError, match="the disk is gone"):
            file.read()
    assert source.reads < whole / 4
    assert live_threads() <= threads


def test_a_stream_of_one_block_makes_nothing_ahead(monkeypatch):
    started = []
    monkeypatch.setattr(Workers, "start_ahead", lambda _, function: started.append(function) or function)
    monkeypatch.setattr(blocks, "_LEAST_SECONDS_TO_USE", 0)
    assert sum(map(len, pv.iter_batches(write({"n": range(1000)}), 100, threads=2))) == 1000
    assert not started


def test_a_consumer_makes_its_next_block_itself_if_no_other_thread_has_begun_it():
    callers, has_begun, may_end = [], threading.Event(), threading.Event()
    with Workers(2, Settings(pv.Limits()), pv.ReadStats()) as workers:
        workers.start_ahead(lambda: has_begun.set() or may_end.wait(30))  # this occupies the other thread
        assert has_begun.wait(30)
        workers.start_ahead(lambda: callers.append(threading.get_ident()))()
        may_end.set()
    assert callers == [threading.get_ident()]


@small_thresholds()
def test_a_dictionary_does_not_overtake_an_earlier_one_behind_tasks_of_plain_values(monkeypatch):
    # Each chunk has a dictionary, a few pages of indices, and then plain pages.
    values = [number // 8 if number % 1200 < 400 else number for number in range(12_000)]
    data = write(
        {"x": values}, row_group_size=1200, dictionary_pagesize_limit=400, write_batch_size=100,
        max_rows_per_page=100, compression="gzip", data_page_version="2.0",
    )  # fmt: skip
    calls = itertools.count()

    def now_and_then_slowly(*arguments):
        time.sleep(0.005 if next(calls) % 5 == 0 else 0)
        requests.Requests.decompress(*arguments)

    monkeypatch.setitem(requests._ANSWERS, state.DECOMPRESS, now_and_then_slowly)
    assert pv.read_table(data, threads=16)["x"].to_pylist() == values


def threads_during_a_read(path):
    with WatchedFile(path) as source:
        readers = set()
        source.on_read = lambda _: (readers.add(threading.get_ident()), time.sleep(0.001))
        pv.read_table(source)
    return len(readers)


@linux_only
def test_the_default_threads_follow_cpu_affinity(large_file):
    allowed = os.sched_getaffinity(0)
    try:
        os.sched_setaffinity(0, [min(allowed)])
        assert threads_during_a_read(large_file[0]) == 1
    finally:
        os.sched_setaffinity(0, allowed)


@pytest.mark.parametrize("quota", [1, 2])
def test_the_default_threads_follow_the_containers_quota(large_file, monkeypatch, quota):
    monkeypatch.setattr(resources, "allowed_cpus", lambda: 64)
    monkeypatch.setattr(resources, "_cpu_quotas", lambda root: [quota])
    assert threads_during_a_read(large_file[0]) == quota


def test_threads_that_open_and_close_the_same_files_never_share_a_closed_one(tmp_path):
    source = FileSource(make(tmp_path, {"f": {"x": [1]}}) / "f")

    def read_magic(_):
        return {source.open().read(0, 4, pv.ReadStats()) for _ in range(5000)}

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(read_magic, range(4))) == [{b"PAR1"}] * 4


def test_a_dropped_stream_can_be_collected_on_a_thread_that_decodes_its_next_block(large_file):
    program = """
        import faulthandler, gc, sys, threading
        import parquet_vec as pv
        from parquet_vec.decode.requests import Requests
        from parquet_vec.decode.workers import Workers

        is_dropped, is_collected, makers = threading.Event(), threading.Event(), []
        start_ahead = Workers.start_ahead

        def start_once_dropped(workers, function):
            def make():
                is_dropped.wait()
                makers.append(threading.get_ident())
                return function()

            return start_ahead(workers, make)

        def collect_on_a_helper(requests, *numbers):
            if makers == [threading.get_ident()]:
                is_collected.wait(0.05)  # this leaves a task for a helper
            elif makers:
                gc.collect()
                is_collected.set()
            return answer(requests, *numbers)

        answer, Requests.answer = Requests.answer, collect_on_a_helper
        Workers.start_ahead = start_once_dropped
        gc.disable()
        with open(sys.argv[1], "rb") as file:
            cycle = [pv.iter_batches(bytearray(file.read()), 200_000, threads=4)]  # only Python reads this
        cycle.append(cycle)
        next(cycle[0])
        del cycle
        is_dropped.set()
        faulthandler.dump_traceback_later(120, exit=True)
        print(is_collected.wait())
    """
    assert run_python(program, large_file[0]) == "True"

"""Sharing a process: threads, fork, pickling, interrupts, leaks, and files that change."""

import io
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import nullcontext

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parquet_vec as pv
from parquet_vec.decode import workers
from parquet_vec.decode.workspace import Settings
from parquet_vec.stats import ReadStats
from parquet_vec.system import resources
from tests.support.builder import column_file, leaf
from tests.support.pages import Page
from tests.support.processes import output_of, run_python, start_python
from tests.support.threads import live_threads

ROWS = 600_000
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses /proc or CPU affinity")


def write(path, first=0):
    """Large enough for a read to use threads. Its size does not depend on `first`."""
    numbers = np.arange(first, first + ROWS)
    table = pa.table(
        {"n": numbers, "word": pa.array(["a", None, "more than twelve bytes"]).take(numbers % 3)}
    )
    pq.write_table(table, path, row_group_size=ROWS // 12, compression="none", use_dictionary=["word"])
    return table


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    path = tmp_path_factory.mktemp("guest") / "data.parquet"
    return path, write(path)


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
def test_many_threads_read_one_file_at_once(written, source):
    path, expected = written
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


def test_children_forked_during_threaded_reads_read_the_same_file(written):
    program = """
        import multiprocessing, sys, threading
        import parquet_vec as pv

        def total(_):
            return int(file.read(threads=2)["n"].values.sum())

        def keep_reading():
            while not done.is_set():
                total(None)

        file, done = pv.ParquetFile(sys.argv[1]), threading.Event()
        before = total(None)
        threading.Thread(target=keep_reading).start()
        with multiprocessing.get_context("fork").Pool(2, maxtasksperchild=1) as pool:
            totals = pool.map(total, range(8), chunksize=1)
        done.set()
        print(*{before, *totals, total(None)})
    """
    assert run_python(program, written[0]) == str(sum(range(ROWS)))


def test_a_spawned_process_takes_files_and_splits_and_returns_tables_and_errors(written):
    path, expected = written
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(pv.ParquetFile.read, pv.ParquetFile(path)).result().to_arrow().equals(expected)
        tables = list(pool.map(pv.read_table, pv.plan_splits(path, target_bytes=1 << 20)))
        error = pool.submit(pv.read_table, column_file(leaf(), [Page([1], body=b"")])).exception()
    assert len(tables) > 1
    assert pa.concat_tables(table.to_arrow() for table in tables).equals(expected)
    assert isinstance(error, pv.CorruptFileError)
    assert (error.file, error.row_group, error.column, error.page) == ("<buffer>", 0, "x", 0)


@pytest.mark.parametrize("kind", [pv.CorruptFileError, pv.UnsupportedFeatureError, pv.LimitExceededError])
def test_an_error_keeps_its_place_through_pickling(kind):
    error = pickle.loads(pickle.dumps(kind("wrong", "f.parquet", 1, "x", 2)))
    assert (type(error), str(error)) == (kind, 'f.parquet, row group 1, column "x", page 2: wrong')


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("read", ["file.read({})", "list(file.iter_batches({}))"])
def test_ctrl_c_stops_a_long_read_within_a_second(written, read, threads):
    # The filter matches nothing, so the read takes long and keeps little.
    options = f'filters=[("n", "<", 0)], use_statistics=False, threads={threads}, row_groups=[0] * repeats'
    program = f"""
        import signal, sys, time
        import parquet_vec as pv

        signal.signal(signal.SIGINT, signal.default_int_handler)
        file, repeats = pv.ParquetFile(sys.argv[1]), 20
        {read.format(options)}
        try:
            repeats = 100_000
            print(flush=True)
            {read.format(options)}
        except KeyboardInterrupt:
            print(time.time(), len(sys._current_frames()))
    """
    process = start_python(program, written[0])
    process.stdout.readline()
    time.sleep(0.7)
    sent = time.time()
    process.send_signal(signal.SIGINT)
    stopped, threads_left = output_of(process).split()
    assert float(stopped) - sent < 1
    assert threads_left == "1"


def test_an_error_in_one_task_stops_the_others(written):
    def fail_once(number):
        if number == 3:
            raise OSError("the disk is gone")

    with WatchedFile(written[0]) as source:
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


def test_a_stream_ends_if_its_consumer_is_interrupted_as_it_helps(monkeypatch):
    drain, consumer = workers.Workers._drain, threading.get_ident()
    helping = threading.Event()

    def interrupted(self, *arguments):
        if threading.get_ident() == consumer:
            helping.set()
            raise KeyboardInterrupt  # before the job can say that it has ended
        assert helping.wait(30)
        drain(self, *arguments)

    monkeypatch.setattr(workers.Workers, "_drain", interrupted)
    before = live_threads()
    with pytest.raises(KeyboardInterrupt), workers.Workers(2, Settings(pv.Limits()), ReadStats()) as pool:
        pool.start_ahead(lambda: pool.map(lambda item, _: item, [1, 2]))()
    assert live_threads() <= before


@linux_only
def test_ten_thousand_reads_leak_no_memory_descriptors_or_threads(written, tmp_path):
    pq.write_table(written[1].slice(0, 1000), small := tmp_path / "small.parquet")
    (damaged := tmp_path / "damaged.parquet").write_bytes(column_file(leaf(), [Page([1], body=b"")]))
    program = """
        import contextlib, gc, os, sys
        from pathlib import Path
        import parquet_vec as pv

        large, small, damaged = sys.argv[1:]

        def use(rounds):
            for round in range(rounds):
                pv.read_table(small).__arrow_c_stream__()
                pv.ParquetFile(small).read(read_dictionary=["word"], filters=[("n", ">", 5)])
                next(pv.iter_batches(small, 10))
                with contextlib.suppress(pv.CorruptFileError):
                    pv.read_table(damaged)
                if round % 50 == 0:
                    pv.read_table(large, threads=2)
                    next(pv.iter_batches(large, threads=2))
            held = [len(os.listdir(f"/proc/self/{name}")) for name in ("fd", "task")]
            gc.collect()
            pv.release_unused()
            resident = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")
            return *held, sys.getallocatedblocks(), resident

        before = use(250)
        print(*(now - then for now, then in zip(use(2500), before)))
    """
    descriptors, threads, objects, resident = map(
        int, run_python(program, written[0], small, damaged).split()
    )
    assert descriptors <= 0
    assert threads <= 0
    assert objects < 1000
    assert resident < 16 << 20


def cut_short(path):
    os.truncate(path, path.stat().st_size // 2)


def rewrite(path):
    write(other := path.with_name("other"), first=3)
    with path.open("r+b") as file:
        file.write(other.read_bytes())


def replace(path):
    write(other := path.with_name("other"), first=3)
    other.replace(path)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("change", [cut_short, rewrite, replace, os.unlink])
def test_a_file_that_changes_in_mid_stream_gives_its_old_rows_or_an_error(tmp_path, change, threads):
    expected = write(path := tmp_path / "data.parquet")
    batches = pv.iter_batches(path, 10_000, threads=threads)
    seen = [next(batches).to_arrow()]
    change(path)
    keeps_old_contents = change in (replace, os.unlink)
    with nullcontext() if keeps_old_contents else pytest.raises(pv.CorruptFileError, match=path.name):
        seen.extend(batch.to_arrow() for batch in batches)
    table = pa.concat_tables(seen)
    assert table.equals(expected if keeps_old_contents else expected.slice(0, table.num_rows))


@pytest.mark.parametrize("change", [cut_short, rewrite])
def test_a_file_that_changes_under_a_table_read_is_refused(tmp_path, monkeypatch, change):
    write(path := tmp_path / "data.parquet")
    changes, preadv = [change], os.preadv

    def read_then_change(*arguments):
        size = preadv(*arguments)
        while changes:
            changes.pop()(path)
        return size

    monkeypatch.setattr(os, "preadv", read_then_change)
    with pytest.raises(pv.CorruptFileError, match="has changed"):
        pv.read_table(path, threads=1)


def test_an_unpickled_file_refuses_other_contents(tmp_path):
    write(path := tmp_path / "data.parquet")
    pickled = pickle.dumps(pv.ParquetFile(path))
    replace(path)
    with pytest.raises(pv.CorruptFileError, match="has changed"):
        pickle.loads(pickled).read()


def threads_during_a_read(path):
    with WatchedFile(path) as source:
        readers = set()
        source.on_read = lambda _: (readers.add(threading.get_ident()), time.sleep(0.001))
        pv.read_table(source)
    return len(readers)


@linux_only
def test_the_default_threads_follow_cpu_affinity(written):
    allowed = os.sched_getaffinity(0)
    try:
        os.sched_setaffinity(0, [min(allowed)])
        assert threads_during_a_read(written[0]) == 1
    finally:
        os.sched_setaffinity(0, allowed)


@pytest.mark.parametrize("quota", [1, 2])
def test_the_default_threads_follow_the_containers_quota(written, monkeypatch, quota):
    monkeypatch.setattr(resources, "allowed_cpus", lambda: 64)
    monkeypatch.setattr(resources, "_cpu_quotas", lambda root: [quota])
    assert threads_during_a_read(written[0]) == quota

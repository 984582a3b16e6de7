"""Ctrl-C is never lost, and leaves nothing locked, wherever it strikes."""

import gc
import itertools
import signal
import sys
import threading
import time
from _thread import interrupt_main
from collections import deque
from operator import call

import numpy as np
import pytest

import parquet_vec as pv
from parquet_vec.decode import workers
from parquet_vec.decode.workers import Workers
from parquet_vec.decode.workspace import Settings
from parquet_vec.files.discovery import single_file
from parquet_vec.format.indexes.chunk_summaries import statistics_table
from parquet_vec.stats import ReadStats
from parquet_vec.system import pool, threads
from tests.filters.prune import footer_of
from tests.support.processes import output_of, run_python, start_python
from tests.support.threads import live_threads
from tests.support.writers import write

ROWS = 1_000_000


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("interrupts") / "data.parquet"
    path.write_bytes(write({"n": np.arange(ROWS)}, row_group_size=ROWS // 10, use_dictionary=False))
    return path


@pytest.fixture(autouse=True)
def ctrl_c_raises():
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.fixture(autouse=True)
def collector_paused():
    """A collection runs Hypothesis' callback and other tests' finalizers, which would swallow Ctrl-C."""
    gc.disable()
    yield
    gc.enable()


def started(stream):
    next(stream)
    return stream


def prefetched(_):
    pytest.importorskip("fsspec").filesystem("memory").pipe("/interrupts", bytes(100))
    reader = single_file("memory://interrupts").open()
    return reader.prefetch([(0, 10)], ReadStats())


DROPPED = {
    "a pooled array": lambda _: pool.empty(pool.SMALLEST_POOLED),
    "a huge array": lambda _: pool.empty(8 << 20),
    "a table": pv.read_table,
    "an open file": pv.ParquetFile,
    "a request": prefetched,
    "a stream": lambda path: started(pv.iter_batches(path, threads=1)),
    "a threaded stream": lambda path: started(pv.iter_batches(path, threads=2)),
    "rows": lambda path: started(pv.ParquetFile(path).iter_rows()),
}


@pytest.mark.parametrize("dropped", DROPPED)
def test_ctrl_c_is_not_lost_as_something_is_dropped(path, dropped):
    def interrupt_and_drop():
        deque(map(call, [interrupt_main, held.clear]))  # no Python code runs between the two
        for _ in range(1000):
            time.sleep(0.01)

    held = [DROPPED[dropped](path)]
    with pytest.raises(KeyboardInterrupt):
        interrupt_and_drop()


def interrupted(work, step):
    """Whether the work got as far as an interrupt at its `step`th call or return."""
    steps = itertools.count()

    def strike(frame, event, _):
        # These are where Python looks for signals.
        if event in ("call", "c_return") and next(steps) == step:
            raise KeyboardInterrupt

    try:
        sys.setprofile(strike)
        work()
    except KeyboardInterrupt:
        return True
    finally:
        sys.setprofile(None)
    assert next(steps) <= step
    return False


def test_ctrl_c_is_not_lost_as_a_filter_reads_statistics(path):
    footer = footer_of(path.read_bytes())
    column = footer.schema.column("n")
    statistics_table(footer.tables.row_groups, column)
    step = 0
    while interrupted(lambda: statistics_table(footer.tables.row_groups, column), step):
        step += 1
    assert step


def test_threads_end_wherever_their_owner_is_interrupted():
    def work():
        with Workers(3, Settings(pv.Limits()), ReadStats()) as workers:

            def squares():
                return workers.map(lambda number, _: time.sleep(0.0001) or number * number, [1, 2, 3, 4])

            results = squares(), workers.start_ahead(squares)()
        assert results == ([1, 4, 9, 16],) * 2

    before, step = live_threads(), 0
    while interrupted(work, step):
        step += 1
    assert step > 50
    for _ in range(3000):
        if live_threads() <= before:
            break
        time.sleep(0.01)
    assert live_threads() <= before


def test_remote_reads_go_on_wherever_one_is_interrupted():
    pytest.importorskip("fsspec").filesystem("memory").pipe("/interrupts", bytes(range(100)))
    reader = single_file("memory://interrupts").open()

    def work():
        assert reader.read(3, 2, ReadStats()) == b"\3\4"

    assert sum(interrupted(work, step) for step in range(100)) > 20
    work()


def test_reads_work_where_no_thread_can_be_started(path, monkeypatch):
    def refuse(*_):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threads, "start_new_thread", refuse)
    assert np.array_equal(pv.read_table(path, threads=2)["n"].values, np.arange(ROWS))
    assert sum(batch.num_rows for batch in pv.iter_batches(path, threads=2)) == ROWS


def test_exit_handlers_may_read_and_a_stream_may_be_left_open(path):
    program = """
        import atexit, sys

        @atexit.register
        def finish():
            print(1000 + sum(batch.num_rows for batch in resumed), end=" ")
            print(pv.read_table(sys.argv[1], threads=2).num_rows)

        import parquet_vec as pv

        resumed, abandoned = (pv.iter_batches(sys.argv[1], 1000, threads=2) for _ in range(2))
        next(resumed), next(abandoned)
    """
    assert run_python(program, path) == f"{ROWS} {ROWS}"


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("read", ["file.read({})", "list(file.iter_batches({}))"])
def test_ctrl_c_stops_a_long_read_within_a_second(large_file, read, threads):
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
    process = start_python(program, large_file[0])
    process.stdout.readline()
    time.sleep(0.7)
    sent = time.time()
    process.send_signal(signal.SIGINT)
    stopped, threads_left = output_of(process).split()
    assert float(stopped) - sent < 1
    assert threads_left == "1"


def test_a_stream_ends_if_its_consumer_is_interrupted_as_it_helps(monkeypatch):
    drain, consumer = workers.Workers._drain, threading.get_ident()
    has_begun, helping = threading.Event(), threading.Event()

    def interrupted(self, *arguments):
        if threading.get_ident() == consumer:
            helping.set()
            raise KeyboardInterrupt  # before the job can say that it has ended
        has_begun.set()
        assert helping.wait(30)
        drain(self, *arguments)

    monkeypatch.setattr(workers.Workers, "_drain", interrupted)
    before = live_threads()
    with workers.Workers(2, Settings(pv.Limits()), ReadStats()) as pool:
        wait_for_result = pool.start_ahead(lambda: pool.map(lambda item, _: item, [1, 2]))
        assert has_begun.wait(30)
        with pytest.raises(KeyboardInterrupt):
            wait_for_result()
    assert live_threads() <= before

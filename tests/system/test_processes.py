"""Files, splits, tables and errors pass between processes."""

import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor

import pyarrow as pa
import pytest

import parquet_vec as pv
from tests.support.builder import column_file, leaf
from tests.support.large_files import LARGE_ROWS
from tests.support.pages import Page
from tests.support.processes import run_python
from tests.support.writers import write


def test_children_forked_during_threaded_reads_read_the_same_file(large_file):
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
    assert run_python(program, large_file[0]) == str(sum(range(LARGE_ROWS)))


def test_a_spawned_process_takes_files_and_splits_and_returns_tables_and_errors(large_file):
    path, expected = large_file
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


@pytest.mark.parametrize(
    ("first", "conversion"), [("import parquet_vec", ""), ("import parquet_vec", ".to_pandas()"), ("", "")]
)
def test_an_exit_handler_can_make_the_first_read(tmp_path, first, conversion):
    (tmp_path / "file").write_bytes(write({"id": range(100)}))
    program = f"""
        import atexit, sys, threading
        {first}

        @atexit.register
        def read():
            import parquet_vec as pv

            print(len(pv.read_table(sys.argv[1]){conversion}))
    """
    assert run_python(program, tmp_path / "file") == "100"

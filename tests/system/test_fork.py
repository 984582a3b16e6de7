"""A child that is forked while another thread is in the middle of its first use of something."""

import pytest

from tests.support.processes import run_python
from tests.support.writers import write

PRELUDE = """
import importlib.machinery, io, os, signal, sys, threading, time
import parquet_vec as pv

path, is_midway = sys.argv[1], threading.Event()

def fork_during(work):
    thread = threading.Thread(target=work)
    thread.start()
    assert is_midway.wait(60)
    if not (child := os.fork()):
        signal.alarm(40)
        print(work(), flush=True)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
    thread.join()
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "file").write_bytes(write({"id": range(100)}))
    return tmp_path / "file"


@pytest.mark.parametrize("package", ["llvmlite.binding", "pyarrow"])
def test_a_child_can_import_what_its_parent_was_importing(path, package):
    program = f"""
execute = importlib.machinery.SourceFileLoader.exec_module

def slowly(loader, module):
    if module.__name__ == "{package}":
        is_midway.set()
        time.sleep(0.2)
        import logging
        logging.getLogger("takes the lock that the fork hook of logging takes too")
    execute(loader, module)

importlib.machinery.SourceFileLoader.exec_module = slowly
fork_during(lambda: pv.read_table(path).to_arrow().num_rows)
"""
    assert run_python(PRELUDE + program, path) == "100"


def test_a_child_can_count_the_matches_that_its_parent_was_counting(path):
    program = """
from parquet_vec.training import sources

find_matches = sources.find_matches

def slowly(*arguments):
    is_midway.set()
    time.sleep(0.2)
    return find_matches(*arguments)

sources.find_matches = slowly
batches = pv.Loader(path, 10, filters=[("id", "<", 35)])
fork_during(lambda: len(batches))
"""
    assert run_python(PRELUDE + program, path) == "4"


def test_a_fork_does_not_wait_for_an_import_that_is_not_ours(path, tmp_path):
    (tmp_path / "endless.py").write_text("import __main__\n__main__.is_midway.set()\n__main__.is_over.wait()")
    program = """
sys.path.append(os.path.dirname(path))
is_over = threading.Event()
threading.Thread(target=__import__, args=["endless"]).start()
is_midway.wait()
time.sleep = lambda seconds: print("waited")
if not os.fork():
    os._exit(0)
is_over.set()
print("forked")
"""
    assert run_python(PRELUDE + program, path) == "forked"


@pytest.mark.parametrize(
    "start",
    ["pv.iter_batches(path, 1000, threads=2)", "pv.Loader(path, 1000, buffer_bytes=1 << 20, threads=2)"],
)
def test_a_child_raises_where_it_would_wait_for_what_its_parent_reads_ahead(tmp_path, start):
    (tmp_path / "file").write_bytes(write({"id": range(1_000_000)}, use_dictionary=False))
    program = f"""
batches = iter({start})
rows = next(batches).num_rows
if not (child := os.fork()):
    signal.alarm(40)
    try:
        sum(map(len, batches))
    except RuntimeError as error:
        print("after fork" in str(error), end=" ", flush=True)
    os._exit(0)
os.waitpid(child, 0)
print(rows + sum(map(len, batches)))
"""
    assert run_python(PRELUDE + program, tmp_path / "file") == "True 1000000"


def test_a_fork_that_waits_for_pandas_to_be_imported_releases_only_the_locks_that_it_took(path):
    program = """
execute = importlib.machinery.SourceFileLoader.exec_module

def slowly(loader, module):
    if module.__name__ == "pandas":
        is_midway.set()
        time.sleep(0.2)
    execute(loader, module)

importlib.machinery.SourceFileLoader.exec_module = slowly
sys.unraisablehook = lambda ignored: print(ignored.exc_value, flush=True)
fork_during(lambda: len(pv.read_table(path).to_pandas()))
"""
    assert run_python(PRELUDE + program, path) == "100"

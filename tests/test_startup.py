"""What a process imports and compiles, and the cache of compiled kernels."""

import os
import pty
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parquet_vec as pv
from tests.support.builder import column_file, leaf
from tests.support.pages import Page
from tests.support.processes import output_of, run_python, start_python

# It prints the values read, and then the kernels that it had to compile.
READ = """
    import sys
    from numba.core import event
    import parquet_vec as pv

    with event.install_recorder("numba:compile") as recorder:
        print(pv.read_table(sys.argv[1]).to_pydict())
    functions = {record.data["dispatcher"].py_func for _, record in recorder.buffer}
    print(*sorted(f"{function.__module__}.{function.__name__}" for function in functions))
"""
VALUES = {"x": [1, 2, 3]}


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """A file that needs the fewest kernels."""
    path = tmp_path_factory.mktemp("startup") / "tiny.parquet"
    path.write_bytes(column_file(leaf(), [Page(VALUES["x"])]))
    return path


def compiled_by(process, values=VALUES):
    """The functions that a run of `READ` compiles. It must read the right values."""
    read, _, compiled = output_of(process).partition("\n")
    assert read == str(values)
    return set(compiled.split())


def start_read(path, cache, **options):
    return start_python(READ, path, environment={"NUMBA_CACHE_DIR": cache}, **options)


@pytest.fixture
def installed(tmp_path):
    """A folder with a copy of the package, which a process that starts there imports."""
    folder = tmp_path / "site"
    shutil.copytree(
        Path(pv.__file__).parent, folder / "parquet_vec", ignore=shutil.ignore_patterns("__pycache__")
    )
    return folder


def test_importing_and_reading_metadata_import_no_heavy_library(tmp_path):
    table = pa.table({"x": [1.5], "s": ["a"], "t": pa.array([1], pa.timestamp("us", "UTC")), "l": [[1]]})
    pq.write_table(table, path := tmp_path / "data.parquet")
    program = """
        import sys
        import parquet_vec as pv

        file = pv.ParquetFile(sys.argv[1])
        repr(file.schema), file.metadata.to_dict()
        print(file.num_rows, *{"numba", "pandas", "pyarrow"} & set(sys.modules))
    """
    assert run_python(program, path) == "1"


def test_a_first_read_compiles_only_what_it_needs_and_a_second_nothing(tmp_path):
    values = {"int": [1, None], "float": [0.5, 1.5], "string": ["a", "more than twelve bytes"]}
    pq.write_table(pa.table(values), path := tmp_path / "data.parquet")
    compiled = compiled_by(start_read(path, tmp_path / "cache"), values)
    modules = {name.split(".")[-2] for name in compiled}
    assert "hybrid" in modules
    assert not modules & {
        "delta",
        "delta_binary",
        "byte_stream_split",
        "legacy",
        "intern",
        "convert",
        "compare",
    }
    assert compiled_by(start_read(path, tmp_path / "cache"), values) == set()


def test_disabling_the_jit_affects_only_the_users_own_functions(tiny, tmp_path):
    program = """
        import sys, numba
        import parquet_vec as pv

        print(pv.read_table(sys.argv[1]).to_pydict(), type(numba.njit(lambda: 1)).__name__)
    """
    environment = {"NUMBA_DISABLE_JIT": 1, "NUMBA_CACHE_DIR": tmp_path}
    assert run_python(program, tiny, environment=environment) == f"{VALUES} function"


@pytest.mark.parametrize(("watcher", "notices"), [("terminal", 1), ("notebook", 1), ("log", 0)])
def test_a_slow_compile_says_so_once_to_whoever_watches(tiny, tmp_path, watcher, notices):
    program = f"""
        import itertools, sys
        import parquet_vec as pv
        from parquet_vec.kernels.runtime import cache

        cache.perf_counter = itertools.count(step=10).__next__  # every compile is slow
        if {watcher == "notebook"}:
            sys.modules["ipykernel"] = sys
        pv.read_table(sys.argv[1])
        print("done", file=sys.stderr)
    """
    ours, theirs = pty.openpty() if watcher == "terminal" else os.pipe()
    run_python(program, tiny, environment={"NUMBA_CACHE_DIR": tmp_path}, stderr=theirs)
    said = b""
    while b"done" not in said:
        said += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert said.count(b"compiling kernels") == notices


def test_a_read_only_install_caches_in_the_home_and_works_without_one(tiny, tmp_path, installed):
    # Permissions do not stop root, but nobody can make a folder where a file is.
    (installed / "parquet_vec" / "kernels" / "__pycache__").touch()

    def compiled_with(home):
        environment = {"HOME": home, "XDG_CACHE_HOME": home / ".cache", "NUMBA_CACHE_DIR": ""}
        return compiled_by(start_python(READ, tiny, environment=environment, cwd=installed))

    assert compiled_with(home=tiny)
    assert not list(tmp_path.rglob("*.nbc"))
    assert compiled_with(home=tmp_path / "home")
    assert not compiled_with(home=tmp_path / "home")


def test_eight_processes_start_at_once_on_an_empty_cache(tiny, tmp_path):
    processes = [start_read(tiny, tmp_path) for _ in range(8)]
    assert set().union(*map(compiled_by, processes))
    assert not compiled_by(start_read(tiny, tmp_path))


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda data: data[: len(data) // 2], id="cut short"),
        pytest.param(lambda data: data[:999] + bytes([data[999] ^ 1]) + data[1000:], id="one bit"),
    ],
)
def test_a_damaged_cache_is_compiled_again_and_mended(tiny, tmp_path, damage):
    needed = compiled_by(start_read(tiny, tmp_path))
    for path in tmp_path.rglob("*.nbc"):
        path.write_bytes(damage(path.read_bytes()))
    assert compiled_by(start_read(tiny, tmp_path)) == needed != set()
    assert not compiled_by(start_read(tiny, tmp_path))


def test_a_change_in_a_module_that_kernels_only_call_makes_the_cache_stale(tiny, tmp_path, installed):
    needed = compiled_by(start_read(tiny, tmp_path / "cache", cwd=installed))
    with (installed / "parquet_vec" / "kernels" / "runtime" / "memory.py").open("a") as source:
        source.write("# changed\n")
    assert compiled_by(start_read(tiny, tmp_path / "cache", cwd=installed)) == needed != set()

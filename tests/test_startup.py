"""What a process imports and compiles, and the compiled kernels in a wheel and in the cache."""

import os
import pty
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parquet_vec as pv
from parquet_vec.kernels.toolchain import processors
from tests.support.processes import output_of, run_python, start_python

# A copy of the package gets these modules, since a real read would take seconds to compile.
PROBES = {
    "constants.py": "FACTOR = 2",
    "callee.py": """
from parquet_vec.kernels.runtime.jit import helper
from .constants import FACTOR

@helper
def scale(number: "int") -> "int":
    return FACTOR * number
""",
    "probe.py": """
from parquet_vec.kernels.callee import scale
from parquet_vec.kernels.runtime.jit import kernel

@kernel
def probe(number: "int") -> "int":
    return scale(number) + 1
""",
    "caller.py": """
from parquet_vec.kernels.runtime.jit import kernel, kernel_named

probe = kernel_named("parquet_vec.kernels.probe.probe")

@kernel
def call_probe(number: "int") -> "int":
    return probe(number)
""",
}
PROBE = """
    import sys
    from parquet_vec.kernels.probe import probe

    print(probe(10), "compiled" if "numba" in sys.modules else "loaded")
"""
SHIP = """
    from parquet_vec.kernels.probe import probe
    from parquet_vec.kernels.toolchain import build, objects

    build.all_kernels = lambda: [probe]
    build.compile_for_wheel(objects.SHIPPED_FOLDER)
"""
ships = pytest.mark.skipif(not processors.shipped_targets(), reason="this platform ships no kernels")


class Copy:
    """A copy of the package, with a home of its own."""

    def __init__(self, folder, original):
        self.folder, self.kernels = folder, folder / "parquet_vec" / "kernels"
        shutil.copytree(original, folder / "parquet_vec", ignore=shutil.ignore_patterns("__pycache__"))

    def start(self, program=PROBE, **environment):
        defaults = {"HOME": self.folder / "home", "XDG_CACHE_HOME": "", "NUMBA_CACHE_DIR": ""}
        return start_python(program, environment=defaults | environment, cwd=self.folder)

    def run(self, program=PROBE, **options):
        return output_of(self.start(program, **options))

    def objects(self):
        return list(self.folder.rglob("*.kernel"))

    def edit(self, name, old, new):
        path = self.kernels / name
        path.write_text(path.read_text().replace(old, new))

    def make_read_only(self):
        # Permissions do not stop root, but nobody can make a folder where a file is.
        (self.kernels / "__pycache__").touch()


def with_probes(folder):
    copy = Copy(folder, Path(pv.__file__).parent)
    shutil.rmtree(copy.kernels / "compiled", ignore_errors=True)
    for name, source in PROBES.items():
        (copy.kernels / name).write_text(source)
    return copy


@pytest.fixture
def checkout(tmp_path):
    return with_probes(tmp_path)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    copy = with_probes(tmp_path_factory.mktemp("wheel"))
    copy.run(SHIP)
    return copy.folder / "parquet_vec"


@pytest.fixture
def installed(wheel, tmp_path):
    """A copy whose kernel is shipped, and was compiled in another folder."""
    return Copy(tmp_path, wheel)


def test_importing_and_reading_metadata_import_no_heavy_library(tmp_path):
    table = pa.table({"x": [1.5], "s": ["a"], "t": pa.array([1], pa.timestamp("us", "UTC")), "l": [[1]]})
    pq.write_table(table, path := tmp_path / "data.parquet")
    program = """
        import sys
        import parquet_vec as pv

        file = pv.ParquetFile(sys.argv[1])
        repr(file.schema), file.metadata.to_dict()
        print(file.num_rows, *{"llvmlite.binding", "numba", "pandas", "pyarrow"} & set(sys.modules))
    """
    assert run_python(program, path) == "1"


def test_a_first_read_compiles_only_what_it_needs_and_a_second_imports_no_numba(tmp_path):
    values = {"int": [1, None], "float": [0.5, 1.5], "string": ["a", "more than twelve bytes"]}
    pq.write_table(pa.table(values), path := tmp_path / "data.parquet")
    program = """
        import sys
        import parquet_vec as pv

        print(pv.read_table(sys.argv[1]).to_pydict(), "numba" in sys.modules)
    """
    environment = {"NUMBA_CACHE_DIR": tmp_path / "cache"}
    assert run_python(program, path, environment=environment) == f"{values} True"
    compiled = " ".join(path.name for path in tmp_path.rglob("*.kernel"))
    assert "hybrid" in compiled
    assert not [name for name in ("delta", "byte_stream_split", "variant", "intern") if name in compiled]
    assert run_python(program, path, environment=environment) == f"{values} False"


@ships
def test_a_shipped_kernel_needs_no_numba_no_home_and_nowhere_to_write(installed):
    installed.make_read_only()
    assert installed.run(HOME=os.devnull) == "21 loaded"


@ships
@pytest.mark.parametrize(
    ("name", "old", "new", "result"),
    [
        ("probe.py", "+ 1", "+ 2", 22),
        ("constants.py", "2", "3", 31),
        ("toolchain/entry_point.py", "\n\n\n", "\n\n\n\n", 21),
    ],
)
def test_an_edit_to_any_source_of_a_kernel_is_compiled_and_cached(installed, name, old, new, result):
    installed.edit(name, old, new)
    assert [installed.run(), installed.run()] == [f"{result} compiled", f"{result} loaded"]


@ships
def test_a_new_module_leaves_other_kernels_valid(installed):
    (installed.kernels / "unrelated.py").write_text("FACTOR = 5")
    assert installed.run() == "21 loaded"


@ships
@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda data: data[: len(data) // 2], id="cut short"),
        pytest.param(lambda data: data[:999] + bytes([data[999] ^ 1]) + data[1000:], id="one bit"),
    ],
)
def test_a_damaged_object_is_compiled_again(installed, damage):
    for path in installed.objects():
        path.write_bytes(damage(path.read_bytes()))
    assert installed.run() == "21 compiled"


def test_a_damaged_cache_is_mended(checkout):
    checkout.run()
    (cached,) = checkout.objects()
    cached.write_bytes(b"")
    assert [checkout.run(), checkout.run()] == ["21 compiled", "21 loaded"]


def test_code_from_before_an_edit_is_not_cached_as_if_it_were_newer(checkout):
    program = """
        from pathlib import Path
        from parquet_vec.kernels.probe import probe

        Path("parquet_vec/kernels/constants.py").write_text("FACTOR = 30")
        print(probe(10))
    """
    assert [checkout.run(program), checkout.run()] == ["21", "301 compiled"]


def test_the_source_of_a_named_kernel_is_imported_only_to_compile_it_and_only_if_unchanged(checkout):
    program = """
        import os, sys
        from parquet_vec.kernels.caller import call_probe

        with open("parquet_vec/kernels/probe.py", "a") as source:
            source.write(os.environ["EDIT"])
        try:
            print(call_probe(10), "parquet_vec.kernels.probe" in sys.modules)
        except RuntimeError as error:
            print(error)
    """
    assert "restart Python" in checkout.run(program, EDIT="FACTOR = 3")
    assert [checkout.run(program, EDIT=""), checkout.run(program, EDIT="")] == ["21 True", "21 False"]


def test_a_read_only_checkout_caches_in_the_home_and_works_without_one(checkout):
    checkout.make_read_only()
    assert checkout.run(HOME=os.devnull) == "21 compiled"
    assert not checkout.objects()
    assert [checkout.run(), checkout.run()] == ["21 compiled", "21 loaded"]
    assert checkout.objects()[0].is_relative_to(checkout.folder / "home" / ".cache" / "numba")


def test_several_processes_start_at_once_on_an_empty_cache(checkout):
    processes = [checkout.start() for _ in range(4)]
    assert {output_of(process).split()[0] for process in processes} == {"21"}
    assert checkout.run() == "21 loaded"


@pytest.mark.parametrize("state", ["compiling", "loading"])
def test_threads_ask_for_a_kernel_while_another_forks(checkout, state):
    program = """
        import os, signal, threading
        from parquet_vec.kernels.probe import probe
        import logging

        signal.alarm(200)
        results = []
        threads = [threading.Thread(target=lambda: results.append(probe(10))) for _ in range(4)]
        for thread in threads:
            thread.start()
        if not os.fork():
            signal.alarm(200)
            os._exit(probe(10))
        for thread in threads:
            thread.join()
        print(*results, os.waitstatus_to_exitcode(os.wait()[1]))
    """
    if state == "loading":
        checkout.run()
    assert checkout.run(program) == "21 21 21 21 21"


@pytest.mark.parametrize("state", ["compiling", "loading"])
def test_ctrl_c_while_llvm_is_locked_leaves_other_threads_able_to_load(checkout, state):
    program = """
        import signal, threading
        from llvmlite.binding.ffi import register_lock_callback
        from parquet_vec.kernels.probe import probe

        def interrupt_once(presses=[signal.SIGINT]):
            if presses:
                signal.pthread_kill(threading.main_thread().ident, presses.pop())

        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.alarm(200)
        register_lock_callback(interrupt_once, lambda: None)
        try:
            probe(10)
        except KeyboardInterrupt:
            print("interrupted")
        threading.Thread(target=lambda: print(probe(10))).start()
    """
    if state == "loading":
        checkout.run()
    assert checkout.run(program).split() == ["interrupted", "21"]


def test_a_collection_during_a_load_can_close_a_stream_that_waits_to_load(checkout):
    program = """
        import signal
        from llvmlite.binding.ffi import register_lock_callback
        from parquet_vec.kernels.probe import probe
        from parquet_vec.system.threads import Crew

        jobs = []

        def close_a_stream():
            if not jobs:
                jobs.append((crew := Crew(1)).start(lambda: probe(10)))
                crew.close()

        signal.alarm(200)
        register_lock_callback(close_a_stream, lambda: None)
        print(probe(10), jobs[0].result())
    """
    assert checkout.run(program) == "21 21"


def test_a_kernel_can_be_compiled_while_numba_compiles_a_users_function(checkout):
    program = """
        import signal, numba
        from parquet_vec.kernels.probe import probe

        def looked_up(): ...

        @numba.extending.overload(looked_up)
        def look_up_now():
            value = probe(10)
            return lambda: value

        signal.alarm(200)
        print(numba.njit(lambda: looked_up())())
    """
    assert checkout.run(program) == "21"


def test_a_kernel_can_be_loaded_while_its_caller_holds_the_import_lock(checkout):
    program = """
        import signal, sys
        from parquet_vec.kernels.probe import probe

        class Finder:
            def find_spec(self, name, *_):
                if name == "colorsys":
                    print(probe(10))

        sys.meta_path.insert(0, Finder())
        signal.alarm(200)
        import colorsys
    """
    assert checkout.run(program) == "21"


def test_a_kernel_can_be_loaded_by_the_last_collection_after_an_import_at_exit(checkout):
    program = """
        import atexit, gc, signal

        class Garbage:
            def __del__(self):
                print(self.probe(10))

        @atexit.register
        def leave_garbage():
            from parquet_vec.kernels.probe import probe

            gc.collect()
            garbage = Garbage()
            garbage.probe = probe
            garbage.cycle = garbage

        signal.alarm(200)
    """
    checkout.run()
    assert checkout.run(program) == "21"


def test_disabling_the_jit_affects_only_the_users_own_functions(checkout):
    program = PROBE + "    import numba; print(type(numba.njit(lambda: 1)).__name__)"
    assert checkout.run(program, NUMBA_DISABLE_JIT=1) == "21 compiled\nfunction"


@pytest.mark.parametrize(("watcher", "notices"), [("terminal", 1), ("notebook", 1), ("log", 0)])
def test_slow_compiles_are_announced_once_to_whoever_watches(watcher, notices):
    program = f"""
        import itertools, sys
        from parquet_vec.kernels.toolchain import notice

        notice.perf_counter = itertools.count(step=10).__next__  # every compile is slow
        if {watcher == "notebook"}:
            sys.modules["ipykernel"] = sys
        for _ in range(3):
            with notice.announcing_slow_compiles():
                pass
        print("done", file=sys.stderr)
    """
    ours, theirs = pty.openpty() if watcher == "terminal" else os.pipe()
    run_python(program, stderr=theirs)
    said = b""
    while b"done" not in said:
        said += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert said.count(b"compiling kernels") == notices

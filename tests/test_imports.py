"""A process imports only what its reads use, since imports are most of the time of a small job."""

import parquet_vec as pv
from tests.support.processes import run_python
from tests.support.writers import write

UNUSED_BY_A_PLAIN_READ = [
    "cli", "decode.encodings", "encryption", "files.hive", "files.schemas.union", "files.walk",
    "filters.predicate", "inspect", "interop.arrow", "kernels.encodings.delta", "kernels.tasks.driver",
    "parquet_file", "read.filter", "read.random", "read.splits", "read.stream", "storage.remote", "training",
    "vectorized", "vectors.convert.display", "vectors.variant",
]  # fmt: skip


def test_a_plain_read_imports_no_other_feature(tmp_path):
    (tmp_path / "file").write_bytes(write({"n": [1, None], "text": ["a", "b"]}))
    pv.read_table(tmp_path / "file")  # a process that has to compile also imports the kernels' source
    program = """
        import importlib.util, sys
        import parquet_vec as pv

        pv.read_table(sys.argv[1])
        names = [f"parquet_vec.{name}" for name in sys.argv[2:]]
        imported = [name for name in [*names, "pyarrow", "pandas", "rich"] if name in sys.modules]
        assert all(map(importlib.util.find_spec, names)), "a module of the list has been renamed"
        print(imported)
    """
    assert run_python(program, tmp_path / "file", *UNUSED_BY_A_PLAIN_READ) == "[]"


def test_every_public_name_can_be_the_first_that_is_used():
    program = """
        import os
        import parquet_vec as pv

        for name in pv.__all__:
            if not (child := os.fork()):
                os._exit(getattr(pv, name) is None)
            print(os.waitpid(child, 0)[1], flush=True)
    """
    assert run_python(program).split() == ["0"] * len(pv.__all__)

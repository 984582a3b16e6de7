"""A whole process that imports a library and reads one small file."""

import tempfile
from functools import partial
from pathlib import Path

from bench.contenders.libraries import PYARROW
from bench.contenders.new_process import python
from bench.model import Entry, ours


def _process(module: str, path: Path, **environment: str) -> str:
    code = f"import sys, {module}; print({module}.read_table(sys.argv[1]).num_rows)"
    return python("-c", code, path, **environment)


def _cold_process(path: Path) -> str:
    with tempfile.TemporaryDirectory() as empty:
        return _process("parquet_vec", path, NUMBA_CACHE_DIR=empty)


def startup(path: Path, *, threads: int, cold: bool) -> list[Entry]:
    """With our kernel cache empty or filled."""
    return [
        ours(partial(_cold_process, path) if cold else partial(_process, "parquet_vec", path)),
        Entry(PYARROW, partial(_process, "pyarrow.parquet", path)),
    ]

"""A whole process that starts Python, imports one library, reads one file and exits."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from bench.contenders.libraries import DUCKDB, POLARS, PYARROW
from bench.model import OURS, Entry, Role, time_once

# Each program leaves what it has read from `path` in `result`.
TABLES = {
    (OURS, ""): "import parquet_vec as pv; result = pv.read_table(path)",
    (POLARS, "read_parquet"): "import polars as pl; result = pl.read_parquet(path)",
    (POLARS, "streaming"): "import polars as pl; result = pl.scan_parquet(path).collect(engine='streaming')",
    (PYARROW, "ParquetFile, memory_map"): (
        "import pyarrow.parquet as pq\n"
        "result = pq.ParquetFile(path, memory_map=True, pre_buffer=False).read(use_threads=threads > 1)"
    ),
    (PYARROW, "memory_map, views"): (
        "import pyarrow as pa, pyarrow.parquet as pq\n"
        "file = pq.ParquetFile(path, memory_map=True, pre_buffer=False, binary_type=pa.binary_view())\n"
        "result = file.read(use_threads=threads > 1)"
    ),
    (DUCKDB, "to_arrow_table"): (
        "import duckdb\n"
        "connection = duckdb.connect(config={'threads': threads})\n"
        "connection.execute('SET enable_progress_bar = false')\n"
        "result = connection.read_parquet(path).to_arrow_table()"
    ),
}
FRAMES = {
    (OURS, ""): "import parquet_vec as pv; result = pv.read_parquet(path, use_threads=threads > 1)",
    ("pandas", ""): "import pandas as pd; result = pd.read_parquet(path, use_threads=threads > 1)",
}
# getrusage would not do: a child's peak starts at its parent's.
_PRINT_PEAK = "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"


def _in_this_process(program: str, path: Path, threads: int) -> Any:
    names = {"path": str(path), "threads": threads}
    exec(program, names)
    return names["result"]


def _in_new_process(program: str, path: Path, threads: int, installed: Path) -> str:
    """Run a program with no home and no cache of kernels, and return what it prints."""
    code = f"path = {str(path)!r}; threads = {threads}\n{program}"
    with tempfile.TemporaryDirectory() as empty:
        places = {"PYTHONPATH": str(installed), "HOME": empty, "NUMBA_CACHE_DIR": empty}
        return subprocess.check_output(
            [sys.executable, "-c", code], cwd=empty, env=os.environ | places, text=True
        )


def _peak_memory(program: str, *arguments: Any) -> dict[str, int]:
    if sys.platform != "linux":
        return {}
    return {"peak memory": int(_in_new_process(f"{program}\n{_PRINT_PEAK}", *arguments)) << 10}


def whole_job(path: Path, installed: Path, *, threads: int, programs: dict[Any, str]) -> list[Entry]:
    """Time each program in processes of its own, and compare the results in this one."""
    return [
        Entry(
            name,
            partial(_in_this_process, program, path, threads),
            setting,
            Role.OURS if name == OURS else Role.RIVAL,
            counts=partial(_peak_memory, program, path, threads, installed),
            clock=partial(time_once, partial(_in_new_process, program, path, threads, installed)),
        )
        for (name, setting), program in programs.items()
    ]

"""The stand-ins for `pyarrow.parquet` and `pandas.read_parquet`, against the functions that they replace."""

import sys
from functools import partial
from pathlib import Path

from bench.contenders.libraries import PYARROW, library
from bench.contenders.new_process import python
from bench.model import OURS, Entry, Role

# Each contender's module and function.
TABLES = {OURS: ("parquet_vec.pyarrow", "read_table"), PYARROW: ("pyarrow.parquet", "read_table")}
FRAMES = {OURS: ("parquet_vec", "read_parquet"), "pandas": ("pandas", "read_parquet")}
_PEAK_GROWTH = """
import pandas, pyarrow.dataset, parquet_vec.pyarrow, {module}

def in_bytes(name):
    return int(open("/proc/self/status").read().split(name)[1].split()[0]) << 10

before = in_bytes("VmRSS:")
{module}.{function}({path!r}, use_threads={threads} > 1)
print(in_bytes("VmHWM:") - before)
"""


def _read(module: str, function: str, path: Path, threads: int) -> object:
    return getattr(library(module), function)(path, use_threads=threads > 1)


def _peak_growth(module: str, function: str, path: Path, threads: int) -> dict[str, int]:
    """Return how far one read raises the peak memory of a new process that has done its imports."""
    if sys.platform != "linux":
        return {}
    program = _PEAK_GROWTH.format(module=module, function=function, path=str(path), threads=threads)
    return {"growth of peak memory": int(python("-c", program))}


def swap(path: Path, *, threads: int, readers: dict[str, tuple[str, str]]) -> list[Entry]:
    """The same call to either library."""
    return [
        Entry(
            name,
            partial(_read, *reader, path, threads),
            role=Role.OURS if name == OURS else Role.RIVAL,
            counts=partial(_peak_growth, *reader, path, threads),
        )
        for name, reader in readers.items()
    ]

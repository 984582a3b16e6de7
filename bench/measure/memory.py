"""How much further a process's peak memory rises when it streams a large file after a small one."""

import mmap
import re
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from bench.contenders.libraries import configure
from bench.contenders.streams import batches
from bench.measure.race import FAILURES
from bench.model import Entry, Role, Score, describe


def _peak_bytes() -> int:
    # getrusage would not do: a child's peak starts at its parent's.
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024


def _frugal_entries(path: Path, threads: int) -> dict[str, Entry]:
    return {entry.name: entry for entry in batches(path, threads=threads)}


def _growth(name: str, small: Path, large: Path, threads: int) -> int:
    configure(threads)
    _frugal_entries(small, threads)[name].work()
    before = _peak_bytes()
    _frugal_entries(large, threads)[name].work()
    return max(_peak_bytes() - before, mmap.PAGESIZE)  # a ratio needs more than zero


def peak_growth(small: Path, large: Path, threads: int) -> list[Score]:
    """Bytes for each streaming reader, each in a fresh process. Linux only."""
    scores = []
    for name, entry in _frugal_entries(small, threads).items():
        try:
            if entry.role == Role.OURS:
                entry.work()  # compiling in the measured process would raise its first peak
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                growth = process.submit(_growth, name, small, large, threads).result()
            scores.append(Score(name, entry.role, growth, entry.setting, repeats=1))
        except FAILURES as error:
            scores.append(Score(name, entry.role, error=describe(error)))
    return scores

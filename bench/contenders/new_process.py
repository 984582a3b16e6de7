"""The first large read of a new process. As a program, this module is that process."""

import os
import subprocess
import sys
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from time import perf_counter

from bench.contenders.libraries import configure
from bench.contenders.whole import read_ours, whole
from bench.model import Entry

_ROOT = Path(__file__).parents[2]


def python(*arguments: str | Path) -> str:
    """What a new interpreter prints. It inherits this one's CPUs."""
    done = subprocess.run([sys.executable, *arguments], cwd=_ROOT, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}")
    return done.stdout


def first_read(large: Path, tiny: Path, *, threads: int) -> list[Entry]:
    """The contenders of a whole read, each timed in a process that has only read the tiny file."""

    @cache
    def fill_caches() -> None:
        """Put our kernels on disk, and the files in the system's page cache."""
        for path in (tiny, large):
            read_ours(path, threads)

    def clock(number: int) -> float:
        return float(python("-m", __name__, large, tiny, str(threads), str(number)))

    entries = [
        replace(entry, clock=partial(clock, number))
        for number, entry in enumerate(whole(large, threads=threads))
    ]
    return [replace(entries[0], prepare=fill_caches), *entries[1:]]


def _main(large: Path, tiny: Path, threads: int, number: int) -> None:
    warm_up, entry = (whole(path, threads=threads)[number] for path in (tiny, large))
    configure(threads, [entry.name])
    warm_up.run()
    start = perf_counter()
    _result = entry.run()
    print(perf_counter() - start, flush=True)
    os._exit(0)  # an orderly exit takes longer than the read


if __name__ == "__main__":
    _main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4]))

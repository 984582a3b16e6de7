"""Results gathered into the rows of the summary, and what they were measured on."""

import os
import platform
from collections import Counter
from fnmatch import fnmatchcase
from importlib.metadata import version
from statistics import geometric_mean
from typing import NamedTuple

import cpuinfo

from bench.cases import CASES
from bench.cases.targets import GIL_EXEMPT, TARGETS, Target
from bench.data.files import Data
from bench.model import Result

_PACKAGES = ["parquet_vec", "numba", "numpy", "cramjam", "polars", "pyarrow", "duckdb", "arro3-io", "pandas"]
_CASE_COUNTS = Counter(case.row for case in CASES)


class Row(NamedTuple):
    """A row of the summary: its key in `TARGETS`, and its results at every thread count."""

    name: str
    results: list[Result]

    @property
    def target(self) -> Target:
        """What it aims for."""
        return TARGETS[self.name]

    @property
    def size(self) -> int:
        """How many cases it has, whether they ran or not."""
        return _CASE_COUNTS[self.name] or len({result.case for result in self.results})

    def ratios(self, threads: int) -> list[float]:
        """The ratios of the cases that have one."""
        return [result.ratio for result in self.results if result.ratio and result.threads == threads]

    @property
    def gil_share(self) -> float | None:
        """The highest share among the cases that the limit is for."""
        bound = [result for result in self.results if not fnmatchcase(result.case, GIL_EXEMPT)]
        return max((result.gil_share for result in bound if result.gil_share is not None), default=None)

    def misses(self, thread_counts: list[int]) -> list[str]:
        """The targets that it misses at any of these thread counts. It must have some."""
        ratios = list(filter(None, map(self.ratios, thread_counts)))
        missed = {
            "mean": any(geometric_mean(some) < self.target.mean for some in ratios),
            "worst": any(min(some) < self.target.worst for some in ratios),
            "GIL": self.target.gil and (self.gil_share or 0) >= self.target.gil,
        }
        return [name for name in missed if missed[name]]


def rows(results: list[Result]) -> list[Row]:
    """The rows that have results."""
    found = [Row(name, [result for result in results if result.row == name]) for name in TARGETS]
    return [row for row in found if row.results]


def thread_counts(results: list[Result]) -> list[int]:
    """Those at which any case ran."""
    return sorted({result.threads for result in results})


def thread_label(threads: int) -> str:
    """A thread count in words."""
    return f"{threads} thread{'s' * (threads > 1)}"


def environment(data: Data) -> str:
    """The hardware, the set of files and the versions, each part after a semicolon."""
    processor = cpuinfo.get_cpu_info().get("brand_raw") or platform.machine()
    versions = [f"Python {platform.python_version()}", *(f"{name} {version(name)}" for name in _PACKAGES)]
    files = f"the {'confirming' if data.confirm else 'tuning'} set at scale {data.scale:g}"
    return f"{processor}, {os.cpu_count()} CPUs, {platform.system()}; {files}; {', '.join(versions)}"

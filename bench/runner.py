"""Runs cases in one worker process for each thread count, since Polars sizes its pool at import."""

import gc
import os
import shutil
import tempfile
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

from rich.console import Console
from rich.progress import Progress

from bench.cases.case import Case
from bench.contenders.libraries import configure
from bench.contenders.whole import whole
from bench.data.files import Data
from bench.measure.floor import floor
from bench.measure.gil import gil_share
from bench.measure.memory import peak_growth
from bench.measure.race import race
from bench.model import OURS, Result, Role, Score
from bench.report.summary import environment

DEFAULT_SECONDS = 0.3


def _start_worker(threads: int) -> None:
    configure(threads)
    if hasattr(os, "sched_setaffinity"):
        # Rivals have I/O threads beside their pools; these must not borrow further CPUs.
        cpus = sorted(os.sched_getaffinity(0))[-threads:]
        for thread in os.listdir("/proc/self/task"):
            os.sched_setaffinity(int(thread), cpus)
    gc.freeze()  # otherwise every full collection walks all the imported libraries


def _measure(case: Case, paths: list[Path], threads: int, seconds: float) -> Result:
    if case.contenders is None:
        return Result(case.name, case.row, threads, peak_growth(*paths, threads), unit="B")
    entries = case.contenders(*paths, threads=threads, **case.options)
    scores = race(entries, seconds * (case.unit == "s"), case.rounds, case.warm_up)
    result = Result(case.name, case.row, threads, scores, case.unit)
    is_whole = case.contenders is whole
    if threads == 1 and result.best(Role.RIVAL) and (is_whole or case.floor):
        result.floor = (case.floor or floor)(*paths)
    if threads == 1 and not result.failed and (is_whole or case.gil):
        result.gil_share = gil_share(entries[0])
    return result


def _run_case(case: Case, paths: list[Path], threads: int, seconds: float) -> Result:
    if not case.copies:
        return _measure(case, paths, threads, seconds)
    with tempfile.TemporaryDirectory(dir=paths[0].parent) as folder:
        copies = [Path(folder, path.name) for path in paths]
        for path, copy in zip(paths, copies, strict=True):
            (shutil.copytree if path.is_dir() else shutil.copy)(path, copy)
        return _measure(case, copies, threads, seconds)


def _run_in_worker(jobs: list[tuple[Case, list[Path]]], threads: int, seconds: float) -> Iterator[Result]:
    os.environ["POLARS_MAX_THREADS"] = str(threads)
    waiting = list(jobs)
    while waiting:
        with ProcessPoolExecutor(1, get_context("spawn"), _start_worker, (threads,)) as worker:
            try:
                while waiting:
                    case, paths = waiting.pop(0)
                    yield worker.submit(_run_case, case, paths, threads, seconds).result()
            except BrokenExecutor:
                yield Result(case.name, case.row, threads, [Score(OURS, Role.OURS, error="the worker died")])


def run(cases: list[Case], data: Data, thread_counts: list[int], seconds: float) -> list[Result]:
    """Generate the missing files, then run every case at every thread count."""
    results = []
    with Progress(console=Console(stderr=True), transient=True, refresh_per_second=1) as progress:
        generating = progress.track(cases, description="Generating files")
        jobs = [(case, [data.path(file) for file in case.files]) for case in generating]
        for threads in thread_counts:
            racing = _run_in_worker(jobs, threads, seconds)
            results += progress.track(racing, len(jobs), description=f"Racing, threads: {threads}")
    measured_on = environment(data)
    return [replace(result, measured_on=measured_on) for result in results]

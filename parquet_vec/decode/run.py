"""Runs the tasks of a schedule: reserves their memory, makes the one kernel call, and takes in the results.

The tasks themselves are in `kernels/tasks/driver.py`, and what they ask of Python is in `requests.py`.
"""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import CancelledError

import numpy as np

from parquet_vec.decode.leaf_buffers import LeafBuffers
from parquet_vec.decode.pages import codecs
from parquet_vec.decode.pages.decoders import DECODER_TABLE
from parquet_vec.decode.pages.page_finder import largest_page
from parquet_vec.decode.requests import Requests
from parquet_vec.decode.row_groups import File
from parquet_vec.decode.schedule import Schedule
from parquet_vec.decode.workers import Workers
from parquet_vec.format import scanning
from parquet_vec.format.enums import Codec
from parquet_vec.kernels.compute.spread import all_moves
from parquet_vec.kernels.tables import Span
from parquet_vec.kernels.tasks.state import Control, HeldFile, Library, Run, Worker
from parquet_vec.kernels.tasks.threads import make_lock, run_tasks
from parquet_vec.kernels.text.views import address_of
from parquet_vec.system import platform, pool
from parquet_vec.system.threads import call_with_helpers, is_exiting

_CHECK_IN_MICROSECONDS = 200_000
_spare_locks: dict[bool, list[int]] = {False: [], True: []}
"""By whether they are held. None is ever freed, since a thread may still be leaving one as its run ends."""


def run_schedule(schedule: Schedule, files: Sequence[File], leaves: LeafBuffers, workers: Workers) -> None:
    """Append the wanted rows of a schedule's spans to their leaves, whose arrays have been allocated."""
    workers.settings.stop_if_asked()
    threads = min(workers.threads, len(schedule.tasks))
    workspaces = [workers.workspace, *workers.helper_workspaces][:threads]
    run = Run.zeros(1)[0]
    table = Worker.zeros(threads)
    requests = [
        Requests(table[number], run, schedule, files, leaves, workspace, workers.on_progress)
        for number, workspace in enumerate(workspaces)
    ]
    for of_thread in requests:
        of_thread.prepare(schedule.spans.item(0, Span.file))
    errors: list[BaseException] = []
    on_error = errors.append

    def answer(worker: int, request: int, first: int, second: int) -> int | None:
        return requests[worker].answer(request, first, second)

    def start() -> None:
        if is_exiting():  # the interpreter would not wait for helpers that began now
            run[Run.worker_count] = 1
        run_tasks(run)

    _describe_run(run, table, schedule, leaves, workers)
    if len(files) > 1:
        run[Run.first_file], held_files = _held_files(schedule.spans, files)
        run[Run.held_files] = address_of(held_files)
    run[Run.answer] = id(answer)
    run[Run.on_error] = id(on_error)
    run[Run.dictionaries] = leaves.start_run(schedule.spans, workers.workspace)
    if workers.settings.window_start:
        # The run has its memory, and has touched none. Windows differ in size, so what is left would pile up.
        pool.release_idle(before=workers.settings.window_start)
    try:
        workers.control[0, Control.run] = address_of(run)
        call_with_helpers(start, table[:, Worker.thread].data)
    finally:
        workers.control[0, Control.run] = 0
    _spare_locks[False].append(run.item(Run.mutex))
    _spare_locks[True] += table[:, Worker.alarm].tolist()

    for of_thread in requests:
        of_thread.finish()
    if errors or run[Run.has_failed] or run[Run.next_task] < len(schedule.tasks):
        leaves.abandon_run(workers.settings)
        if not errors:
            errors.append(SystemError("a kernel raised") if run[Run.has_failed] else CancelledError())
        workers.raise_first(errors)
    leaves.finish_run(schedule.spans, workers.workspace)


def _describe_run(
    run: np.ndarray, table: np.ndarray, schedule: Schedule, leaves: LeafBuffers, workers: Workers
) -> None:
    """Point a `Run` and its table of `Worker`s to each other, and to all that they share."""
    run[Run.tasks] = address_of(schedule.tasks)
    run[Run.task_count] = len(schedule.tasks)
    run[Run.spans] = address_of(schedule.spans)
    run[Run.leaves] = address_of(leaves.table)
    run[Run.leaf_count] = len(leaves.table)
    run[Run.workers] = address_of(table)
    run[Run.worker_count] = len(table)
    run[Run.control] = address_of(workers.control)
    run[Run.library] = address_of(_library(has_zstd=bool(schedule.codecs >> Codec.ZSTD & 1)))
    run[Run.largest_page] = largest_page(workers.workspace)
    run[Run.verifies_checksums] = workers.settings.verify_checksums
    run[Run.check_in_microseconds] = _CHECK_IN_MICROSECONDS
    run[Run.mutex] = _take_lock(is_held=False)
    for number in range(len(table)):
        table[number, Worker.run] = address_of(run)
        table[number, Worker.number] = number
        table[number, Worker.alarm] = _take_lock(is_held=True)


def _held_files(spans: np.ndarray, files: Sequence[File]) -> tuple[int, np.ndarray | None]:
    """Return the lowest file number of some spans, and a table with a `HeldFile` for each file from it on.

    The table is None if none of the files was read whole with its footer.
    """
    numbers = set(spans[:, Span.file].tolist())
    held = [number for number in numbers if files[number].pages is not files[number].source]
    if not held:
        return 0, None
    first = min(numbers)
    table = HeldFile.zeros(max(numbers) - first + 1)
    for number in held:
        memory = files[number].pages.open().memory
        assert memory is not None
        table[number - first, HeldFile.memory] = address_of(memory)
        table[number - first, HeldFile.size] = len(memory)
    return first, table


def _take_lock(is_held: bool) -> int:
    try:
        return _spare_locks[is_held].pop()
    except IndexError:
        if lock := make_lock(is_held):
            return lock
        raise MemoryError from None


_libraries: dict[bool, tuple[np.ndarray, bytes]] = {}


def _library(has_zstd: bool) -> np.ndarray:
    """Return a `Library` that lasts for ever. Zstandard's module is imported only for a run that needs it."""
    if has_zstd not in _libraries:
        library = Library.zeros(1)[0]
        moves = all_moves()
        for column, table in (
            (Library.header_layout, scanning.PAGE_HEADER),
            (Library.decoders, DECODER_TABLE),
            (Library.moves, moves),
        ):
            library[column : column + 2] = address_of(table), len(table)
        library[Library.pread] = platform.PREAD
        library[Library.fstat] = platform.FSTAT
        library[Library.clock_gettime] = platform.CLOCK_GETTIME
        library[Library.monotonic_clock] = platform.MONOTONIC_CLOCK
        library[Library.crc32] = codecs.crc32_address()
        if has_zstd:
            library[[Library.zstd_create, Library.zstd_decompress, Library.zstd_free]] = (
                codecs.zstd_addresses()
            )
        _libraries.setdefault(has_zstd, (library, moves))
    return _libraries[has_zstd][0]

"""The threads of one read. None outlives it, so there is nothing to leak, and nothing for `fork` to break.

Tasks that decode run in one kernel call, on threads that the kernel starts (`kernels/tasks/threads.py`).
Python's threads make a stream's next block, and call the functions that are given to `map`.

While a stream's consumer is at work, one thread fewer decodes. With one more, some thread would always lack a
CPU, and the block would wait for that one.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from functools import partial
from queue import SimpleQueue
from typing import Any, NoReturn, Self, TypeVar

from parquet_vec.decode.workspace import Settings, Workspace
from parquet_vec.kernels.tasks.state import Control
from parquet_vec.kernels.tasks.threads import allow_all_threads
from parquet_vec.stats import ReadStats
from parquet_vec.system.threads import Crew, Job

T = TypeVar("T")
R = TypeVar("R")


class Workers:
    """Runs tasks on the calling thread and on up to `threads - 1` others, each with a workspace of its own.

    No more than `threads` threads are ever busy. A further one would lack a CPU while it held a task, and
    all the others would wait for that task.
    """

    def __init__(self, threads: int, settings: Settings, stats: ReadStats) -> None:
        self.threads = threads
        self.settings = settings
        self.stats = stats
        self._workspaces: list[Workspace] = []
        self._crew = Crew(threads - 1) if threads > 1 else None
        self._ahead: Job[Any] | None = None
        self._for_owner: SimpleQueue[Job[None] | None] | None = None
        """While a function runs ahead, the jobs that its starter takes on when it comes for the result."""
        self.workspace = self.new_workspace()
        """The workspace of the thread that calls `run`."""
        self.helper_workspaces = [self.new_workspace() for _ in range(threads - 1)]
        self.control = Control.zeros(1)
        """What running tasks are told through."""
        self.control[0, Control.threads] = threads
        self.on_progress: Callable[[float], None] | None = None
        """Is called a few times each second while tasks run, with the share of them that is done.

        A table's tasks are one run, and each step of a stream or a filter is another. The call comes from
        the thread that started the run, and an exception ends the read.
        """

    def new_workspace(self) -> Workspace:
        """Return a new workspace, whose counts `collect` will include."""
        self._workspaces.append(Workspace(self.settings))
        return self._workspaces[-1]

    def start_ahead(self, function: Callable[[], R]) -> Callable[[], R]:
        """Start a function on another thread, and return a function that waits for its result.

        The thread that waits lends its CPU to the tasks meanwhile. If no other thread has begun the function
        when its result is asked for, the thread that asks calls it.
        """
        jobs: SimpleQueue[Job[None] | None] = SimpleQueue()
        begun = threading.Lock()

        def ahead() -> Any:
            try:
                return function() if begun.acquire(blocking=False) else None
            finally:
                jobs.put(None)

        def result() -> R:
            self.control[0, Control.threads] = self.threads
            if begun.acquire(blocking=False):
                self._for_owner = None
                return function()
            if self.control[0, Control.run]:
                allow_all_threads(self.control)
            while job := jobs.get():
                job.run()
            self._for_owner = None
            return coming.result()

        coming = Job(ahead)
        self._ahead = coming
        self._for_owner = jobs
        self.control[0, Control.threads] = max(self.threads - 1, 1)
        if self._crew:
            self._crew.offer(coming)
        return result

    def run(self, tasks: Sequence[Callable[[Workspace], Any]]) -> None:
        """Run all the tasks, which the threads draw in order. An error in one stops the others."""
        helpers = self.helper_workspaces[: max(len(tasks) - 1, 0)]
        if not (self._crew and helpers):
            for task in tasks:
                task(self.workspace)
            return
        errors: list[BaseException] = []
        drain = partial(self._drain, iter(tasks), threading.Lock(), errors)
        jobs = [Job(partial(drain, workspace)) for workspace in helpers]
        for job in jobs:
            if self._for_owner and job is jobs[0]:
                self._for_owner.put(job)
            else:
                self._crew.offer(job)
        drain(self.workspace)
        for job in jobs:
            job.withdraw()
        if errors:
            self.raise_first(errors)

    def raise_first(self, errors: list[BaseException]) -> NoReturn:
        """Raise what has stopped some tasks: Ctrl-C, or else the first error that is not a cancellation."""
        self.settings.has_failed_task = False
        errors.sort(key=lambda error: (isinstance(error, Exception), isinstance(error, CancelledError)))
        # The list is emptied, since the error's traceback refers to it. That cycle would keep memory alive.
        del errors[1:]
        raise errors.pop()

    def map(self, function: Callable[[T, Workspace], R], items: list[T]) -> list[R]:
        """Call a function for each item, on any of the threads, and return the results in order."""
        if self.threads == 1 or len(items) == 1:
            return [function(item, self.workspace) for item in items]
        results: list[Any] = [None] * len(items)

        def task(position: int, workspace: Workspace) -> None:
            results[position] = function(items[position], workspace)

        self.run([partial(task, position) for position in range(len(items))])
        return results

    def _drain(
        self, queue: Iterator[Any], lock: Any, errors: list[BaseException], workspace: Workspace
    ) -> None:
        """Run tasks from a shared queue, until it is empty or any thread has added to `errors`."""
        try:
            while True:
                if self.settings.is_cancelled or errors:
                    raise CancelledError
                with lock:
                    task = next(queue, None)
                if task is None:
                    return
                task(workspace)
        except BaseException as error:
            errors.append(error)
            self.settings.has_failed_task = True

    def collect(self) -> None:
        """Add the workspaces' counts to `stats`, and check that the files just read have not changed."""
        for workspace in self._workspaces:
            self.stats.take_from(workspace.stats)
        # A status that a kernel has taken saves a call to the system, and so a wait for the GIL.
        unchecked = [workspace for workspace in self._workspaces if workspace.has_unchecked_reads]
        open_files = [(workspace.reader, workspace.status) for workspace in unchecked if workspace.reader]
        for reader in {reader for reader, status in open_files if not reader.is_unchanged_by(status)}:
            reader.check_unchanged()
        for workspace in unchecked:
            workspace.has_unchecked_reads = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.settings.is_cancelled = True
        self.control[0, Control.is_cancelled] = True
        if self._crew and not self._crew.close():
            return
        if self._ahead:
            self._ahead.withdraw()
        self._ahead = self._for_owner = None
        for workspace in self._workspaces:
            workspace.release_source()

"""The threads of one read. None outlives it, so there is nothing to leak, and nothing for `fork` to break."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from functools import partial
from queue import SimpleQueue
from typing import Any, Self, TypeVar

from parquet_vec.encodings.workspace import Settings, Workspace
from parquet_vec.stats import ReadStats
from parquet_vec.system.threads import Crew, Job

T = TypeVar("T")
R = TypeVar("R")


class Workers:
    """Runs tasks on the calling thread and on up to `threads - 1` others, each with a workspace of its own.

    No more than `threads` are ever busy: one that the system set aside would keep all the others waiting.
    """

    def __init__(self, threads: int, settings: Settings, stats: ReadStats) -> None:
        self.threads, self.settings, self.stats = threads, settings, stats
        self._workspaces: list[Workspace] = []
        self._crew = Crew(threads - 1) if threads > 1 else None
        self._ahead: Job[Any] | None = None
        self._for_owner: SimpleQueue[Job[None] | None] | None = None
        """While work goes on ahead: what the thread that started it may do, once it comes for the result."""
        self.workspace = self.new_workspace()
        """The calling thread's."""
        self._helpers = [self.new_workspace() for _ in range(threads - 1)]

    def new_workspace(self) -> Workspace:
        """A workspace whose counts `collect` takes."""
        self._workspaces.append(Workspace(self.settings))
        return self._workspaces[-1]

    def start_ahead(self, function: Callable[[], R]) -> Callable[[], R]:
        """Start a function on another thread. Return what gives its result, and helps with its tasks."""
        jobs: SimpleQueue[Job[None] | None] = SimpleQueue()

        def ahead() -> R:
            try:
                return function()
            finally:
                jobs.put(None)

        def result() -> R:
            while job := jobs.get():
                job.run()
            self._for_owner = None
            return coming.result()

        coming = Job(ahead)
        self._ahead, self._for_owner = coming, jobs
        if self._crew and self._crew.offer(coming):
            return result
        self._for_owner = None
        return function

    def run(self, tasks: Iterable[Callable[[Workspace], Any]]) -> None:
        """Run all the tasks; they are drawn one at a time. An error in one stops the others."""
        helpers = self._helpers[: max(len(tasks) - 1, 0)] if isinstance(tasks, list) else self._helpers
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
            self.settings.has_failed_task = False
            # The first error that is no cancellation is the cause. The list must not keep it in a cycle.
            errors.sort(key=lambda error: (isinstance(error, Exception), isinstance(error, CancelledError)))
            del errors[1:]
            raise errors.pop()

    def map(self, function: Callable[[T, Workspace], R], items: list[T]) -> list[R]:
        """The function of each item, in order."""
        if self.threads == 1 or len(items) == 1:
            return [function(item, self.workspace) for item in items]
        results: list[Any] = [None] * len(items)

        def task(position: int) -> Callable[[Workspace], None]:
            return lambda workspace: results.__setitem__(position, function(items[position], workspace))

        self.run(list(map(task, range(len(items)))))
        return results

    def _drain(
        self, queue: Iterator[Any], lock: Any, errors: list[BaseException], workspace: Workspace
    ) -> None:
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
        """Take the workspaces' counts, and check that the files that they read have not changed."""
        for workspace in self._workspaces:
            self.stats.take_from(workspace.stats)
            workspace.check_source()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.settings.is_cancelled = True
        if self._crew and not self._crew.close():
            return
        if self._ahead:
            self._ahead.withdraw()
        self._ahead = self._for_owner = None
        for workspace in self._workspaces:
            workspace.release_source()

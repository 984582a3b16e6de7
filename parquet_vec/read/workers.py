"""The threads of one read. None outlives it, so there is nothing to leak, and nothing for `fork` to break."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from functools import cache, partial
from queue import SimpleQueue
from typing import Any, Self, TypeVar

from parquet_vec.column.page_walk import PageWalker
from parquet_vec.encodings.workspace import Settings, Workspace
from parquet_vec.stats import ReadStats

T = TypeVar("T")
R = TypeVar("R")


def usable_cpus() -> int:
    """The CPUs that this process may use, by its affinity and its container's quota."""
    return _count_cpus(frozenset(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None)


@cache
def _count_cpus(affinity: object) -> int:
    import loky  # slow to import and to ask, so only once for each affinity

    return loky.cpu_count()


class Workers:
    """Runs tasks on the calling thread and on up to `threads - 1` others, each with a walker of its own.

    No more than `threads` are ever busy: one that the system set aside would keep all the others waiting.
    """

    def __init__(self, threads: int, settings: Settings, stats: ReadStats) -> None:
        self.threads, self.settings, self.stats = threads, settings, stats
        self._walkers: list[PageWalker] = []
        self._pool: ThreadPoolExecutor | None = None
        self._for_owner: SimpleQueue[Callable[[], None] | None] | None = None
        """While work goes on ahead: what the thread that started it may do, once it comes for the result."""
        self._owner_is_done: SimpleQueue[None] = SimpleQueue()
        self.walker = self.new_walker()
        """The calling thread's."""
        self._helpers = [self.new_walker() for _ in range(threads - 1)]

    def new_walker(self) -> PageWalker:
        """A walker whose counts `collect` takes."""
        self._walkers.append(PageWalker(Workspace(self.settings)))
        return self._walkers[-1]

    def start_ahead(self, function: Callable[[], R]) -> Callable[[], R]:
        """Start a function on another thread. Return what gives its result, and helps with its tasks."""
        jobs = self._for_owner = SimpleQueue()

        def ahead() -> R:
            try:
                return function()
            finally:
                jobs.put(None)

        def result() -> R:
            while job := jobs.get():
                job()
            self._for_owner = None
            return coming.result()

        coming = self._submit(ahead)
        return result

    def _submit(self, function: Callable[[], R]) -> Future[R]:
        self._pool = self._pool or ThreadPoolExecutor(self.threads - 1, "parquet_vec")
        return self._pool.submit(function)

    def _offer_to_owner(self, job: Callable[[], None]) -> Callable[[], object] | None:
        """If work goes on ahead, offer its owner a job. Return what withdraws that, or waits for its end.

        Ctrl-C may strike the owner anywhere. A `Future`, whose locking is in Python, could stay locked.
        """
        if self._for_owner is None:
            return None
        claim, is_done = threading.Lock(), self._owner_is_done

        def run_unless_withdrawn() -> None:
            if claim.acquire(blocking=False):
                job()
                is_done.put(None)

        self._for_owner.put(run_unless_withdrawn)
        return lambda: claim.acquire(blocking=False) or is_done.get()

    def run(self, tasks: Iterable[Callable[[PageWalker], Any]]) -> None:
        """Run all the tasks; they are drawn one at a time. An error in one stops the others."""
        if self.threads == 1 or (isinstance(tasks, list) and len(tasks) == 1):
            for task in tasks:
                task(self.walker)
            return
        errors: list[BaseException] = []
        drain = partial(self._drain, iter(tasks), threading.Lock(), errors)
        settle = self._offer_to_owner(partial(drain, self._helpers[0]))
        helpers = [self._submit(partial(drain, walker)) for walker in self._helpers[bool(settle) :]]
        drain(self.walker)
        if settle:
            settle()
        wait([helper for helper in helpers if not helper.cancel()])
        if errors:
            self.settings.has_failed_task = False
            # The first error that is no cancellation is the cause. The list must not keep it in a cycle.
            errors.sort(key=lambda error: (isinstance(error, Exception), isinstance(error, CancelledError)))
            del errors[1:]
            raise errors.pop()

    def map(self, function: Callable[[T, PageWalker], R], items: list[T]) -> list[R]:
        """The function of each item, in order."""
        if self.threads == 1 or len(items) == 1:
            return [function(item, self.walker) for item in items]
        results: list[Any] = [None] * len(items)

        def task(position: int) -> Callable[[PageWalker], None]:
            return lambda walker: results.__setitem__(position, function(items[position], walker))

        self.run(map(task, range(len(items))))
        return results

    def _drain(
        self, queue: Iterator[Any], lock: Any, errors: list[BaseException], walker: PageWalker
    ) -> None:
        try:
            while True:
                if self.settings.is_cancelled or errors:
                    raise CancelledError
                with lock:
                    task = next(queue, None)
                if task is None:
                    return
                task(walker)
        except BaseException as error:
            errors.append(error)
            self.settings.has_failed_task = True

    def collect(self) -> None:
        """Take the walkers' counts, and check that the files that they read have not changed."""
        for walker in self._walkers:
            self.stats.take_from(walker.workspace.stats)
            walker.window.check()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.settings.is_cancelled = True
        self._owner_is_done.put(None)  # it may have been interrupted in a job
        if self._pool:
            self._pool.shutdown()
        self._for_owner = None
        for walker in self._walkers:
            walker.window.release()

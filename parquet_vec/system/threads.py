"""Runs jobs on threads that Ctrl-C cannot leave locked.

The locking of `threading.Thread`, `Future` and `ThreadPoolExecutor` is written in Python, so an interrupt can
strike between taking a lock and arranging to release it. Every lock here is written in C, and is taken by
`with`. Starting a thread also does not wait until it runs.

A read's threads end with that read, so none is left to leak, or for `fork` to break.
"""

from __future__ import annotations

import atexit
import os
import sys
import weakref
from _thread import LockType, allocate_lock, get_ident, start_new_thread
from collections.abc import Callable, Container
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, Generic, TypeAlias, TypeVar

from parquet_vec.system.finalizers import Finalizer
from parquet_vec.system.platform import at_fork

R = TypeVar("R")
_Queue: TypeAlias = "SimpleQueue[weakref.ref[Job[Any]] | None]"

_serving: dict[LockType, _Queue] = {}
"""For each live thread, the lock that it releases as it ends, and the queue that it serves."""
_awaited: dict[object, Container[int]] = {}
"""For some calls that are under way, the identifiers of the threads for which a crew may be waiting."""
_is_exiting = False


class Job(Generic[R]):
    """A call for another thread to make."""

    def __init__(self, function: Callable[[], R]) -> None:
        self._function: Callable[[], R] | None = function
        self._value: Any = None
        self._error: BaseException | None = None
        self._running = allocate_lock()
        self._unfinished = _held_lock()

    def run(self) -> None:
        """Make the call, unless the job has been withdrawn."""
        with self._running:
            if self._function is None:
                return
            try:
                self._value = self._function()
            except BaseException as error:
                self._error = error
                raise
            finally:
                self._function = None
                self._unfinished.release()

    def result(self) -> R:
        """Wait for the call's value, or raise its error."""
        with self._unfinished:
            if self._error is not None:
                raise self._error
            return self._value

    def withdraw(self) -> None:
        """Prevent the call, or wait for its end if it has begun.

        The outcome is forgotten, because an error's traceback would form a reference cycle with the job.
        """
        with self._running:
            self._function = self._value = self._error = None


class Crew:
    """Up to `size` threads, started as jobs come. They end when the crew is closed or dropped."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._process = os.getpid()
        self._jobs: _Queue = SimpleQueue()
        self._threads: list[tuple[int, LockType]] = []
        self._dismissal = Finalizer(self._jobs.put, None)

    def offer(self, job: Job[Any]) -> bool:
        """Queue a job, which is dropped if the caller drops it. Return False if no thread can be started."""
        if is_exiting():
            return False
        if len(self._threads) < self._size:
            with suppress(RuntimeError):  # the system may allow no more threads
                self._start_thread()
        if self._threads:
            self._jobs.put(weakref.ref(job))
        return bool(self._threads)

    def start(self, function: Callable[[], R]) -> Job[R]:
        """Return a job that calls a function. If no thread can be started, the call is made at once."""
        job = Job(function)
        if not self.offer(job):
            with suppress(Exception):
                job.run()
        return job

    def _start_thread(self) -> None:
        alive = _held_lock()
        try:
            _serving[alive] = self._jobs
            self._threads.append((start_new_thread(_serve, (self._jobs, alive)), alive))
        except BaseException:
            _serving.pop(alive, None)
            raise

    def close(self) -> bool:
        """End the threads, and return whether they were waited for.

        They cannot be waited for in a forked child, by one of themselves, or by a thread for which they may
        be waiting. The garbage collector can close a crew on any thread.
        """
        self._jobs.put(None)
        if os.getpid() != self._process or any(thread == get_ident() for thread, _ in self._threads):
            return False
        if any(get_ident() in threads for threads in _awaited.copy().values()):
            return False
        for _, alive in self._threads:
            with alive:
                pass
        return True


def is_exiting() -> bool:
    """Return True once the interpreter has begun to exit, after which no thread may be started."""
    # `_end_all` never runs if this module was first imported by an exit handler.
    return _is_exiting or sys.is_finalizing()


def call_with_helpers(function: Callable[[], object], helpers: Container[int]) -> None:
    """Make a call that starts threads of its own and ends them. The interpreter does not exit meanwhile.

    Each of those threads must put its identifier in `helpers` before it runs any Python code.
    """
    running = allocate_lock()
    with running:
        try:
            _serving[running] = SimpleQueue()
            _awaited[running] = helpers
            function()
        finally:
            _awaited.pop(running, None)
            _serving.pop(running, None)


def call_as_awaited(function: Callable[[], R]) -> R:
    """Call a function that other threads may have to wait for, such as one that loads a kernel.

    If the garbage collector closes a crew on this thread meanwhile, `Crew.close` does not wait for the crew's
    threads, since they may in turn be waiting for this call.
    """
    call = object()
    try:
        _awaited[call] = [get_ident()]
        return function()
    finally:
        _awaited.pop(call, None)


def _held_lock() -> LockType:
    lock = allocate_lock()
    lock.acquire()
    return lock


def _serve(jobs: _Queue, alive: LockType) -> None:
    """Run the jobs of a queue until it gives None. This is the body of each thread."""
    try:
        while reference := jobs.get():
            if job := reference():
                with suppress(BaseException):  # the job keeps it for whoever waits
                    job.run()
            del job
        jobs.put(None)  # pass the signal to stop on to the crew's next thread
    finally:
        _serving.pop(alive, None)
        alive.release()


@atexit.register
def _end_all() -> None:
    """End every thread at exit, so that none is inside a kernel when the interpreter frees its memory."""
    global _is_exiting
    _is_exiting = True
    for jobs in _serving.copy().values():
        jobs.put(None)
    for alive in _serving.copy():
        with alive:
            pass


at_fork(after_in_child=_serving.clear)
at_fork(after_in_child=_awaited.clear)

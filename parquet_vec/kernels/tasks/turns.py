"""How the threads of a run wait for each other, and when the calling thread lets Python run.

A *turn* is a short step that tasks which share a leaf take in file order. They take two, or only the first if
they have nothing to do with dictionaries or mappers. Tasks start in order, so the one that a thread waits for
is always under way.
"""

from __future__ import annotations

from parquet_vec.kernels.runtime.calls import c_function
from parquet_vec.kernels.runtime.flow import stack_space
from parquet_vec.kernels.runtime.jit import helper, kernel
from parquet_vec.kernels.runtime.locks import FOR_EVER, acquire, release
from parquet_vec.kernels.runtime.memory import load_i64
from parquet_vec.kernels.tasks.state import CHECK_IN, Run, Worker, ask, library_of, run_at, task_at, worker_at

SLOTS_TURN, DICTIONARIES_TURN = 1, 2
ONLY_TURN = 3
"""What a task ends in place of `SLOTS_TURN` if it will not take `DICTIONARIES_TURN`."""
_read_clock = c_function("int", "int", "word")
_time_space = stack_space(16)


@helper
def lock(run: Run) -> None:
    """Take the run's mutex."""
    acquire(run.mutex, FOR_EVER)


@helper
def unlock(run: Run) -> None:
    """Release the run's mutex."""
    release(run.mutex)


@helper
def sleep(worker: Worker, microseconds: int) -> None:
    """Let go of the mutex until another thread wakes this one, or the time is up."""
    run = run_at(worker.run)
    worker.is_asleep = 1
    unlock(run)
    was_woken = acquire(worker.alarm, microseconds)
    lock(run)
    if not was_woken and not worker.is_asleep:  # the call to wake came just too late
        acquire(worker.alarm, FOR_EVER)
    worker.is_asleep = 0


@helper
def wake(worker: Worker) -> None:
    """Wake a thread if it sleeps. The mutex must be held."""
    if worker.is_asleep:
        worker.is_asleep = 0
        release(worker.alarm)


@helper
def check_in_if_due(worker: Worker) -> None:
    """Let Python handle Ctrl-C and report progress, if that is due. Without a clock it is always due."""
    run = run_at(worker.run)
    library = library_of(worker)
    if library.clock_gettime:
        time = _time_space()
        _read_clock(library.clock_gettime, library.monotonic_clock, time)
        now = load_i64(time, 0) * 1_000_000 + load_i64(time, 1) // 1000
        if not run.next_check_in:
            run.next_check_in = now + run.check_in_microseconds
        if now < run.next_check_in:
            return
        run.next_check_in = now + run.check_in_microseconds
    ask(worker, CHECK_IN, 0, 0)


@helper
def wait_a_while(worker: Worker) -> None:
    """Let go of the mutex until this thread is woken. The calling thread also wakes to check in with Python.

    If checking in raises, the mutex is not held.
    """
    run = run_at(worker.run)
    if worker.number:
        sleep(worker, FOR_EVER)
        return
    sleep(worker, run.check_in_microseconds)
    unlock(run)
    check_in_if_due(worker)
    lock(run)


@kernel
def wait_for_turn(worker: Worker, turn: int) -> None:
    """Wait until the earlier tasks that need this turn have taken it, and raise if the run has failed.

    A task that does not follow another returns at once.
    """
    task = task_at(worker.task)
    if not task.follows:
        return
    run = run_at(worker.run)
    earlier = task[-1]
    lock(run)
    # A task that skips the dictionaries' turn has not waited for it either, so look further back.
    while turn == DICTIONARIES_TURN and earlier.turns_taken == ONLY_TURN and earlier.follows:
        earlier = earlier[-1]
    while earlier.turns_taken < turn:
        earlier.waiter = worker.at
        wait_a_while(worker)
    has_failed = run.has_failed
    unlock(run)
    if has_failed:
        ask(worker, CHECK_IN, 0, 0)


@helper
def end_turn(worker: Worker, turn: int) -> None:
    """Let the next task take this turn."""
    task = task_at(worker.task)
    lock(run_at(worker.run))
    task.turns_taken = turn
    if task.waiter:
        wake(worker_at(task.waiter))
    unlock(run_at(worker.run))

"""Runs all the tasks of a run in one call, on the calling thread and on helpers that end before it returns.

The helpers are not Python's threads, so one that makes no request never waits for the GIL.
"""

from __future__ import annotations

from parquet_vec.kernels.runtime.calls import c_function, catching, this_thread, thread_starter
from parquet_vec.kernels.runtime.jit import blocking_kernel, brief_kernel, helper, kernel, kernel_named
from parquet_vec.kernels.runtime.locks import FOR_EVER, acquire, new_lock
from parquet_vec.kernels.tables import SPAN_BYTES
from parquet_vec.kernels.tasks.state import (
    Control,
    Run,
    Worker,
    control_at,
    library_of,
    run_at,
    task_at,
    worker_at,
)
from parquet_vec.kernels.tasks.turns import (
    DICTIONARIES_TURN,
    check_in_if_due,
    end_turn,
    lock,
    sleep,
    unlock,
    wait_a_while,
    wake,
)

# An import would bring in the source of every step, which a process with compiled kernels has no use for.
run_task = kernel_named("parquet_vec.kernels.tasks.driver.run_task")
_BRIEF_WAIT_MICROSECONDS = 1000
_fstat = c_function("int", "int", "word")


@brief_kernel
def make_lock(is_held: int) -> int:
    """Return the address of a new lock, or zero if there is no memory for one."""
    address = new_lock()
    if address and is_held:
        acquire(address, FOR_EVER)
    return address


@helper
def _has_tasks(run: Run) -> int:
    is_stopping = run.has_failed or control_at(run.control).is_cancelled
    return 1 if run.next_task < run.task_count and not is_stopping else 0


@helper
def _wake_last_helper(run: Run) -> None:
    wake(worker_at(run.workers)[run.worker_count - 1])


@brief_kernel
def allow_all_threads(control: Control) -> None:
    """Wake the helper that has stood back for a stream's consumer, once `control.threads` lets it work."""
    # The wait has a limit, since this holds the GIL. At worst the helper sleeps until the run ends.
    if control.run and acquire(run_at(control.run).mutex, _BRIEF_WAIT_MICROSECONDS):
        _wake_last_helper(run_at(control.run))
        unlock(run_at(control.run))


@helper
def _draw_task(worker: Worker) -> int:
    """Give a worker the next task. Return 0 if there is none, or the run is to stop."""
    run = run_at(worker.run)
    lock(run)
    if worker.task:
        run.work_done += task_at(worker.task).work
    worker.task = 0
    while worker.number >= control_at(run.control).threads and _has_tasks(run):
        sleep(worker, FOR_EVER)
    if _has_tasks(run):
        task = task_at(run.tasks)[run.next_task]
        run.next_task += 1
        worker.task = task.at
        worker.spans = run.spans + task.first_span * SPAN_BYTES
        worker.span_count = task.span_count
        worker.scratch_free = worker.scratch_start
    if not _has_tasks(run):
        _wake_last_helper(run)
    unlock(run)
    return 1 if worker.task else 0


@helper
def _stop_run(worker: Worker) -> None:
    """Tell the other threads that this one has raised, and wake any task that waits for its turn."""
    run = run_at(worker.run)
    lock(run)
    run.has_failed = 1
    _wake_last_helper(run)
    unlock(run)
    if worker.task:
        end_turn(worker, DICTIONARIES_TURN)


@kernel
def _run_some_tasks(worker: Worker) -> None:
    while _draw_task(worker):
        run_task(worker)


_try_to_run_some_tasks = catching(_run_some_tasks)


@kernel
def _help(worker: Worker) -> None:
    """Run tasks on a helper thread until none is left. The last helper to end wakes the calling thread."""
    run = run_at(worker.run)
    worker.thread = this_thread()
    if _try_to_run_some_tasks(run.on_error, worker):
        _stop_run(worker)
    lock(run)
    run.helpers_running -= 1
    if not run.helpers_running:
        wake(worker_at(run.workers))
    unlock(run)


_start_helper = thread_starter(_help)


@helper
def _start_helpers(run: Run) -> None:
    """Start a thread for each further worker. The system may refuse some."""
    for number in range(1, run.worker_count):
        if _start_helper(worker_at(run.workers)[number]):
            # The helper may have ended already, but only this thread waits for the count to be zero.
            lock(run)
            run.helpers_running += 1
            unlock(run)


@kernel
def _lead(worker: Worker) -> None:
    """Do the calling thread's share of the tasks, and wait for the helpers to finish theirs."""
    run = run_at(worker.run)
    check_in_if_due(worker)
    _start_helpers(run)
    while _draw_task(worker):
        run_task(worker)
        check_in_if_due(worker)
    lock(run)
    while run.helpers_running:
        wait_a_while(worker)
    unlock(run)


_try_to_lead = catching(_lead)


@helper
def _note_statuses(run: Run) -> None:
    """Call `fstat` for each worker's open file. Python would have to let go of the GIL for that."""
    for number in range(run.worker_count):
        worker = worker_at(run.workers)[number]
        fstat = library_of(worker).fstat
        if fstat and worker.descriptor >= 0:
            worker.has_status = _fstat(fstat, worker.descriptor, worker.status) == 0


@blocking_kernel
def run_tasks(run: Run) -> None:
    """Run the tasks in order until they are done, one fails or the read is cancelled.

    This never raises, and no helper outlives it. Exceptions are passed to `run.on_error`.
    """
    worker = worker_at(run.workers)
    if _try_to_lead(run.on_error, worker):
        _stop_run(worker)
        lock(run)
        while run.helpers_running:
            sleep(worker, FOR_EVER)
        unlock(run)
    _note_statuses(run)

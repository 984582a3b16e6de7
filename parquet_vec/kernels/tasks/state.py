"""The rows that describe a run of tasks, and the requests that a task can make of Python.

`decode/run.py` fills the rows, and `decode/requests.py` answers the requests.
"""

from __future__ import annotations

from parquet_vec.kernels.runtime.calls import call_python
from parquet_vec.kernels.runtime.jit import helper
from parquet_vec.kernels.runtime.memory import Address
from parquet_vec.kernels.runtime.rows import Row, Rows, row_at, rows_at
from parquet_vec.kernels.tables import ByteRange, Leaf, Page, Span

# Each request is answered by the method of `Requests` that has its name in lower case.
(
    CHECK_IN,
    MORE_SCRATCH,
    MORE_TEXT,
    MORE_FOR_DICTIONARIES,
    OPEN_FILE,
    READ_RANGE,
    DECRYPT_HEADERS,
    MEND_SPANS,
    DECRYPT_PAGES,
    VERIFY_CHECKSUMS,
    DECOMPRESS,
    CARRY_VALUES,
    TRANSFORM,
    GROW_MAPPER,
    RAISE_FAULT,
) = range(15)

SAMPLE_BYTES = 1024
MOST_SAMPLES = 32


class Task(Row):
    """Consecutive spans of a run, which one thread decodes together."""

    first_span: int
    span_count: int
    work: int
    follows: int
    """Whether it may share a leaf with the task before it, and so must take each turn after that one."""
    turns_taken: int
    """The latest turn that it has ended, as in `turns.py`, or zero."""
    waiter: Address
    """The `Worker` that sleeps until this task has taken another turn, if any."""


class Control(Row):
    """What Python may change while tasks run. All the runs of a read share this row."""

    threads: int
    """How many threads may decode by now. It is one less than all while a stream's consumer is at work."""
    is_cancelled: int
    run: Address
    """The run that is under way, if any. Only code that holds the GIL uses this."""


class Library(Row):
    """The tables and C functions that steps use. A function is zero where this platform lacks it."""

    header_layout: Address
    header_layout_size: int
    decoders: Address
    decoders_size: int
    moves: Address
    moves_size: int
    """The rules for scanning a page header, the table of decoders, and `all_moves()`, with their sizes."""
    pread: Address
    fstat: Address
    clock_gettime: Address
    monotonic_clock: int
    """The id of the clock to pass to `clock_gettime`."""
    crc32: Address
    zstd_create: Address
    zstd_decompress: Address
    zstd_free: Address


class HeldFile(Row):
    """The bytes of a small file that came whole with its footer. For any other file, both are zero."""

    memory: Address
    size: int


class Run(Row):
    """Some tasks, and all that the threads share while they decode those."""

    tasks: Address
    task_count: int
    spans: Address
    leaves: Address
    leaf_count: int
    held_files: Address
    """A table with a `HeldFile` for each of the run's files, or zero if none of them is held in memory."""
    first_file: int
    """The number of the file in the first row of `held_files`."""
    workers: Address
    worker_count: int
    control: Address
    library: Address
    answer: Address
    """The `id` of the Python function that answers requests."""
    on_error: Address
    """The `id` of the Python function that is given each exception that ends a thread."""
    largest_page: int
    """The limit on the bytes of a decompressed page."""
    verifies_checksums: int
    check_in_microseconds: int
    mutex: Address
    """The lock that guards the columns below, the turns of the tasks, and every `Reserve`."""

    next_task: int
    work_done: int
    helpers_running: int
    has_failed: int
    dictionaries: Address
    """The `Reserve` for the dictionaries that outlive their task."""
    next_check_in: int
    """When the calling thread next lets Python run, in microseconds. No other thread uses it."""


class Worker(Row):
    """One thread of a run, and the task that it is decoding."""

    run: Address
    number: int
    """Its row in the run's table of workers, which is zero for the calling thread."""
    thread: int
    """What `threading.get_ident` gives on this thread if it is a helper, and otherwise zero."""
    alarm: Address
    """A lock that is held all along, except when another thread has released it to wake this one."""
    scratch_start: Address
    scratch_end: Address
    scratch_free: Address
    """Where the unused scratch starts. Each task starts again at `scratch_start`."""

    file: int
    """The file that is open, or -1."""
    descriptor: int
    """The descriptor by which kernels may read that file, or -1."""
    memory: Address
    memory_size: int
    """The address and the size of all that file's bytes, if they can be decoded where they lie."""
    samples: Address
    """Space for `MOST_SAMPLES` `Sample`s of what has been read by the descriptor."""
    read_calls: int
    bytes_read: int
    """How many ranges and bytes kernels have read from that file."""
    status: Address
    has_status: int
    """Where the file's `struct stat` goes once all tasks have ended, and whether it is there."""

    is_asleep: int
    pages_decoded: int
    task: Address
    spans: Address
    span_count: int
    ranges: Address
    range_count: int
    pages: Address
    page_count: int
    needs: int
    """The steps that the pages need, as the flags of `kernels/pages/sections.py`."""
    codecs: int
    """A bit for each codec that a page has."""
    jobs: Address
    """The sources and targets of the pages that are being decompressed."""


class Sample(Row):
    """Some bytes that were read, by which Python can later tell that the file has changed.

    A copy of them follows this row, in a space of `SAMPLE_BYTES`.
    """

    offset: int
    size: int


SAMPLE_STRIDE = Sample.nbytes + SAMPLE_BYTES
run_at = row_at(Run)
worker_at = row_at(Worker)
task_at = row_at(Task)
control_at = row_at(Control)
sample_at = row_at(Sample)
held_file_at = row_at(HeldFile)
_library_at = row_at(Library)
spans_at = rows_at(Span)
ranges_at = rows_at(ByteRange)
pages_at = rows_at(Page)
leaves_at = rows_at(Leaf)


@helper
def ask(worker: Worker, request: int, first: int, second: int) -> int:
    """Take the GIL, and return Python's answer to a request. The run's mutex must not be held.

    `first` and `second` are the arguments of the request's method in `decode/requests.py`.
    """
    return call_python(run_at(worker.run).answer, worker.number, request, first, second)


@helper
def check(worker: Worker, status: int) -> None:
    """Raise the fault that a step has left in the row of a page, if the step's status is negative."""
    if status < 0:
        ask(worker, RAISE_FAULT, 0, 0)


@helper
def library_of(worker: Worker) -> Library:
    """Return the tables and C functions of a worker's run."""
    return _library_at(run_at(worker.run).library)


@helper
def leaves_of(worker: Worker) -> Rows[Leaf]:
    """Return all the leaves of a worker's run."""
    return leaves_at(run_at(worker.run).leaves, run_at(worker.run).leaf_count)


@helper
def spans_of(worker: Worker) -> Rows[Span]:
    """Return the spans of a worker's task."""
    return spans_at(worker.spans, worker.span_count)


@helper
def pages_of(worker: Worker) -> Rows[Page]:
    """Return the pages of a worker's task, which are in order of leaf and then of the file."""
    return pages_at(worker.pages, worker.page_count)

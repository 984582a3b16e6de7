"""What Python does for a task: whatever needs memory, a library without C symbols, or an error's words.

A request takes the GIL, which costs milliseconds beside a busy thread. An ordinary read makes next to none.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import CancelledError
from typing import TYPE_CHECKING

import numpy as np

from parquet_vec.decode.leaf_buffers import LeafBuffers
from parquet_vec.decode.pages import codecs
from parquet_vec.decode.pages.fault_errors import first_fault
from parquet_vec.decode.pages.page_finder import walk_pages
from parquet_vec.decode.row_groups import File
from parquet_vec.decode.schedule import Schedule
from parquet_vec.decode.span_errors import locate, span_error
from parquet_vec.decode.workspace import Workspace
from parquet_vec.errors import CorruptFileError, LimitExceededError, ParquetError
from parquet_vec.format.enums import Codec
from parquet_vec.kernels.files import STATUS_BYTES
from parquet_vec.kernels.pages.sections import HAS_LOOSE_TEXT, LEAST_CHECKSUM
from parquet_vec.kernels.runtime import faults
from parquet_vec.kernels.runtime.memory import bytes_at
from parquet_vec.kernels.snappy.lanes import JOB_BYTES
from parquet_vec.kernels.tables import ByteRange, Leaf, Page, Span
from parquet_vec.kernels.tasks import state
from parquet_vec.kernels.tasks.state import MOST_SAMPLES, SAMPLE_STRIDE, Run, Sample, Worker
from parquet_vec.kernels.text.views import address_of
from parquet_vec.storage.source import Reader
from parquet_vec.system.platform import PREAD, parse_status

if TYPE_CHECKING:
    from parquet_vec.decode.pages.decryption import PageDecryption


class Requests:
    """Answers the requests of one thread of a run. Each method is given the two numbers of its request."""

    def __init__(
        self,
        worker: np.ndarray,
        run: np.ndarray,
        schedule: Schedule,
        files: Sequence[File],
        leaves: LeafBuffers,
        workspace: Workspace,
        on_progress: Callable[[float], None] | None,
    ) -> None:
        """`worker` and `run` are the rows of a `Worker` and its `Run`."""
        self._worker = worker
        self._run = run
        self._schedule = schedule
        self._files = files
        self._leaves = leaves
        self._workspace = workspace
        self._on_progress = on_progress
        self._reader: Reader | None = None
        self._status = bytearray(STATUS_BYTES)
        self._samples = np.empty(MOST_SAMPLES * SAMPLE_STRIDE, np.uint8).data
        self._task = 0
        self._held: list[object] = []
        """What the tables of that task point to."""

    def prepare(self, file: int) -> None:
        """Reserve scratch and open the run's first file, which is all that most tasks would ask for."""
        self.open_file(file)
        stored = 0 if self._worker[Worker.memory] else self._schedule.stored
        size = min(stored + self._schedule.scratch, self._workspace.most_to_reserve())
        if size > 0:
            self._use_scratch(size)
        self._worker[Worker.samples] = address_of(self._samples)
        self._worker[Worker.status] = address_of(self._status)

    def finish(self) -> None:
        """Take in the thread's counts, and let go of its files, which an error's traceback must not keep."""
        self._count_reads()
        if self._worker[Worker.has_status] and self._reader is self._workspace.reader:
            self._workspace.status = parse_status(self._status)
        self._reader = None
        self._held = []
        self._workspace.stats.pages_decoded += self._worker.item(Worker.pages_decoded)

    def answer(self, request: int, first: int, second: int) -> int | None:
        """Answer a request of `kernels/tasks/state.py`."""
        if self._task != self._worker[Worker.task]:
            self._task = self._worker.item(Worker.task)
            self._held = []
        try:
            self._workspace.settings.stop_if_asked()
            return _ANSWERS[request](self, first, second)
        except BaseException as error:
            self._workspace.settings.has_failed_task = True
            if isinstance(error, LimitExceededError) and self._task:
                # Memory is asked for on behalf of all the task's pages.
                largest = self._spans[self._spans[:, Span.work].argmax()]
                locate(error, largest, largest.item(Span.page), self._files, self._leaves)
            raise

    @property
    def _spans(self) -> np.ndarray:
        return Span.table_at(self._worker.item(Worker.spans), self._worker.item(Worker.span_count))

    @property
    def _ranges(self) -> np.ndarray:
        return ByteRange.table_at(self._worker.item(Worker.ranges), self._worker.item(Worker.range_count))

    @property
    def _pages(self) -> np.ndarray:
        return Page.table_at(self._worker.item(Worker.pages), self._worker.item(Worker.page_count))

    def _locate(self, error: ParquetError, row: int) -> ParquetError:
        """Add to an error the place of the page in a row of the task's table."""
        span, number = self._pages[row, [Page.span, Page.number]].tolist()
        return locate(error, self._spans[span], number, self._files, self._leaves)

    def check_in(self, *_: int) -> None:
        """Stop if another task has failed, and report progress. Ctrl-C strikes on the way here."""
        if self._run[Run.has_failed]:
            raise CancelledError
        if self._on_progress:
            self._on_progress(self._run.item(Run.work_done) / max(self._schedule.work, 1))

    def raise_fault(self, *_: int) -> None:
        """Raise the error for the fault at which a step has stopped."""
        row, error = first_fault(self._pages)
        try:
            raise self._locate(error, row)
        finally:
            del error  # its traceback has this frame, and the cycle would keep the read's memory alive

    def more_scratch(self, size: int, _: int) -> int:
        """Give the worker scratch that is large enough for such a task, and return zero.

        If that would be too much to keep, return the address of `size` bytes for this task alone.
        """
        worker = self._worker
        wanted = worker.item(Worker.scratch_free) - worker.item(Worker.scratch_start) + size
        wanted += wanted >> 2
        if wanted >= self._workspace.most_to_reserve():
            self._held.append(self._workspace.allocate(size, in_result=False))
            return address_of(self._held[-1])
        self._held.append(self._workspace.drop_scratch("task"))
        self._use_scratch(wanted)
        return 0

    def _use_scratch(self, size: int) -> None:
        scratch = self._workspace.scratch("task", size)
        self._worker[Worker.scratch_start] = self._worker[Worker.scratch_free] = address_of(scratch)
        self._worker[Worker.scratch_end] = address_of(scratch) + len(scratch)

    def more_text(self, leaf: int, size: int) -> int:
        """Return the address of a new `Reserve` for a leaf's text."""
        return self._leaves.filled_texts[leaf].reserve(size, self._workspace)

    def more_for_dictionaries(self, size: int, _: int) -> int:
        """Return the address of a new `Reserve` for dictionaries that outlive their task."""
        return self._leaves.reserve_for_dictionaries(size, self._workspace)

    def open_file(self, file: int, *_: int) -> None:
        """Turn to a file, and tell kernels how they can read it."""
        self._count_reads()
        if self._reader and self._reader.memory is not None:
            self._held.append(self._reader)  # the task may be decoding its bytes where they lie
        self._reader = None
        self._reader = reader = self._workspace.open(self._files[file].pages)
        worker = self._worker
        worker[Worker.file] = file
        worker[Worker.descriptor] = reader.descriptor if PREAD else -1
        worker[Worker.memory] = 0 if reader.memory is None else address_of(reader.memory)
        worker[Worker.memory_size] = 0 if reader.memory is None else len(reader.memory)

    def _count_reads(self) -> None:
        """Tell the open file's reader what kernels have taken from it."""
        worker = self._worker
        calls = worker.item(Worker.read_calls)
        if not (calls and self._reader):
            return
        self._reader.count(worker.item(Worker.bytes_read), self._workspace.stats, calls)
        if self._reader.memory is None:
            for start in range(0, min(calls, MOST_SAMPLES) * SAMPLE_STRIDE, SAMPLE_STRIDE):
                sample = self._samples[start + Sample.nbytes :]
                offset, size = struct.unpack_from("2q", self._samples, start)
                self._reader.note_sample(offset, sample[:size])
        worker[Worker.read_calls] = worker[Worker.bytes_read] = 0

    def read_range(self, row: int, _: int) -> None:
        """Read a range of the open file to its address."""
        assert self._reader
        _, start, stop, address = self._ranges[row].tolist()
        self._reader.read_into(start, bytes_at(address, address + stop - start), self._workspace.stats)

    def mend_spans(self, *_: int) -> None:
        """Find the true end of each chunk whose stated size is too small. Raise for any other fault."""
        spans = self._spans
        self._count_reads()
        for row in np.flatnonzero(spans[:, Span.status]).tolist():
            span = spans[row]
            if faults.explain(span.item(Span.status))[0] == faults.CUT_SHORT and not span[Span.is_cut]:
                span[Span.status] = 0
                file = self._files[span[Span.file]]
                rest = walk_pages(spans[row : row + 1], file, self._leaves, self._workspace)[1]
                if not rest.item(Span.status) and rest.item(Span.start) > span[Span.stop]:
                    span[Span.stop] = rest.item(Span.start)
                    continue
                span = rest[0]
                span[Span.status] = span[Span.status] or -faults.CUT_SHORT
            raise span_error(span, self._files, self._leaves, self._workspace)

    def decrypt_headers(self, *_: int) -> None:
        """Point each encrypted span to its page headers in plaintext."""
        from parquet_vec.decode.pages.decryption import PageDecryption

        spans = self._spans
        encrypted = set(spans[spans[:, Span.cipher] > 0, Span.file].tolist())
        self._decryption: PageDecryption = PageDecryption(
            self._files, encrypted, self._leaves, self._workspace
        )
        self._decryption.open_headers(spans, self._ranges)

    def decrypt_pages(self, *_: int) -> None:
        """Decrypt the pages whose headers `decrypt_headers` has opened."""
        self._decryption.decrypt_pages(self._pages, self._spans, self._locate, self._verify_rows)

    def verify_checksums(self, first: int, stop: int) -> None:
        """Raise for the first of some pages whose checksum is wrong."""
        self._verify_rows(range(first, stop))

    def _verify_rows(self, rows: Iterable[int]) -> None:
        pages = self._pages[:, [Page.memory.stored, Page.header.stored_size, Page.header.checksum]].tolist()
        for row in rows:
            start, size, checksum = pages[row]
            try:
                if checksum >= LEAST_CHECKSUM:
                    codecs.verify_checksum(bytes_at(start, start + size), checksum)
            except ParquetError as error:
                raise self._locate(error, row) from None

    def decompress(self, codec: int, count: int) -> None:
        """Decompress so many of the worker's jobs. A job under Snappy is one that kernels have refused."""
        first = self._worker.item(Worker.jobs)
        name = Codec(codec).name
        jobs = np.frombuffer(bytes_at(first, first + count * JOB_BYTES), np.int64).reshape(count, -1)
        for source, source_end, target, target_end in jobs.tolist():
            try:
                codecs.decompress(name, bytes_at(source, source_end), bytes_at(target, target_end))
                if codec == Codec.SNAPPY:
                    raise CorruptFileError("the page does not decompress as SNAPPY")
            except ParquetError as error:
                ends = self._pages[:, Page.memory.stored] + self._pages[:, Page.header.stored_size]
                raise self._locate(error, int((ends == source_end).argmax())) from None

    def carry_values(self, decoder: int, _: int) -> int:
        """Give each page that starts with a prefix the value before it. Return the bytes of those values."""
        from parquet_vec.decode.pages.carried_values import carry_values

        self._count_reads()
        carried = carry_values(self._pages, decoder, self._spans, self._files, self._leaves, self._workspace)
        self._held.append(carried)
        return len(carried)

    def transform(self, first: int, stop: int) -> None:
        """Recast and map some pages of one leaf."""
        pages = self._pages[first:stop]
        from parquet_vec.decode.transforms import transform

        self._held += transform(
            pages, self._leaves, self._workspace, lambda e, row: self._locate(e, first + row)
        )
        if self._leaves.table[pages.item(Page.leaf), Leaf.copies_text]:
            self._worker[Worker.needs] |= HAS_LOOSE_TEXT

    def grow_mapper(self, row: int, text_size: int) -> None:
        """Have the mapper of a page's leaf check its limits, and make space for the page's values."""
        leaf, count = self._pages[row, [Page.leaf, Page.counts.picked]].tolist()
        try:
            self._leaves.mappers[leaf].grow(count, text_size)
        except ParquetError as error:
            raise self._locate(error, row) from None


_ANSWERS: dict[int, Callable[[Requests, int, int], int | None]] = {
    state.CHECK_IN: Requests.check_in,
    state.RAISE_FAULT: Requests.raise_fault,
    state.MORE_SCRATCH: Requests.more_scratch,
    state.MORE_TEXT: Requests.more_text,
    state.MORE_FOR_DICTIONARIES: Requests.more_for_dictionaries,
    state.OPEN_FILE: Requests.open_file,
    state.READ_RANGE: Requests.read_range,
    state.MEND_SPANS: Requests.mend_spans,
    state.DECRYPT_HEADERS: Requests.decrypt_headers,
    state.DECRYPT_PAGES: Requests.decrypt_pages,
    state.VERIFY_CHECKSUMS: Requests.verify_checksums,
    state.DECOMPRESS: Requests.decompress,
    state.CARRY_VALUES: Requests.carry_values,
    state.TRANSFORM: Requests.transform,
    state.GROW_MAPPER: Requests.grow_mapper,
}

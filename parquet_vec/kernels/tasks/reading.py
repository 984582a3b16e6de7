"""The first steps of a task, which read its pages, scan their headers, and verify and decompress them."""

from __future__ import annotations

from parquet_vec.kernels.pages.headers import scan_pages
from parquet_vec.kernels.pages.sections import LEAST_CHECKSUM, place_bodies
from parquet_vec.kernels.runtime.calls import c_function
from parquet_vec.kernels.runtime.jit import helper, kernel
from parquet_vec.kernels.runtime.memory import (
    PADDING,
    buffer_at,
    choose,
    copy_bytes,
    least,
    load_i64,
    read_at,
)
from parquet_vec.kernels.runtime.rows import Rows
from parquet_vec.kernels.snappy.decoder import decompress as decompress_snappy
from parquet_vec.kernels.snappy.lanes import JOB_BYTES, SOURCE, SOURCE_END, TARGET, TARGET_END
from parquet_vec.kernels.spans.scheduling import SNAPPY, ZSTD, pages_to_expect, sort_spans
from parquet_vec.kernels.tables import PAGE_BYTES, SPAN_BYTES, ByteRange, Span
from parquet_vec.kernels.tasks.memory import scratch_buffer, take_scratch
from parquet_vec.kernels.tasks.state import (
    DECOMPRESS,
    DECRYPT_HEADERS,
    DECRYPT_PAGES,
    MEND_SPANS,
    MOST_SAMPLES,
    OPEN_FILE,
    READ_RANGE,
    SAMPLE_BYTES,
    SAMPLE_STRIDE,
    VERIFY_CHECKSUMS,
    Worker,
    ask,
    held_file_at,
    leaves_of,
    library_of,
    pages_at,
    pages_of,
    ranges_at,
    run_at,
    sample_at,
    spans_at,
    spans_of,
)

_LARGEST_GAP = 8 << 10  # reading so many bytes in vain costs less than another read
_RANGE_BYTES = ByteRange.nbytes
_crc32 = c_function("int", "int", "word", "int")
_create_zstd = c_function("word")
_decompress_zstd = c_function("word", "word", "word", "word", "word", "word")
_free_zstd = c_function("word", "word")


@helper
def _join_ranges(spans: Rows[Span], gap: int, ranges: Rows[ByteRange]) -> tuple[int, int, int]:
    """Fill `ranges` with byte ranges that cover the spans, and join spans that are at most `gap` apart.

    Return the number of ranges, their total bytes, and whether the spans are in order of leaf.
    """
    count = size = leaf = 0
    latest = ranges[0]
    ascends = 1
    for span in spans:
        if not (count > 0 and span.file == latest.file and latest.start <= span.start <= latest.stop + gap):
            latest = ranges[count]
            latest.file = span.file
            latest.start = latest.stop = span.start
            count += 1
        more = choose(span.stop > latest.stop, span.stop - latest.stop, 0)
        latest.stop += more
        size += more
        span.range = count - 1
        ascends &= span.leaf >= leaf
        leaf = span.leaf
    return count, size, ascends


@helper
def _take_sample(worker: Worker, byte_range: ByteRange) -> None:
    """Keep a `Sample` of a range that has just been read, in the place of the oldest one.

    The sample is from the middle of a large range, since the start would be only a page header.
    """
    size = byte_range.stop - byte_range.start
    skipped = size >> 1 if size > 2 * SAMPLE_BYTES else 0
    sample = sample_at(worker.samples + worker.read_calls % MOST_SAMPLES * SAMPLE_STRIDE)
    sample.offset = byte_range.start + skipped
    sample.size = least(size, SAMPLE_BYTES)
    copy_bytes(sample[1].at, byte_range.address + skipped, sample.size)


@helper
def _find_held_range(worker: Worker, byte_range: ByteRange) -> int:
    """Point a range into its file's `HeldFile` and return 1, or return 0 if that lacks it or its padding."""
    run = run_at(worker.run)
    if not run.held_files:
        return 0
    held = held_file_at(run.held_files)[byte_range.file - run.first_file]
    byte_range.address = held.memory + byte_range.start
    return 1 if byte_range.stop + PADDING <= held.size else 0


@helper
def _read_range(worker: Worker, byte_range: ByteRange, row: int) -> None:
    """Give a range of the open file its `address`, by reading its bytes unless they are in memory.

    Python reads them if kernels cannot, and explains any failure. `row` is the range's row in its table.
    """
    size = byte_range.stop - byte_range.start
    if byte_range.stop + PADDING <= worker.memory_size:
        byte_range.address = worker.memory + byte_range.start
    else:
        byte_range.address = take_scratch(worker, size)
        pread = library_of(worker).pread
        descriptor = worker.descriptor
        if not size:
            return
        if byte_range.stop <= worker.memory_size:
            copy_bytes(byte_range.address, worker.memory + byte_range.start, size)
        elif (
            descriptor >= 0 and read_at(pread, descriptor, byte_range.address, size, byte_range.start) == size
        ):
            _take_sample(worker, byte_range)
        else:
            ask(worker, READ_RANGE, row, 0)
            return
    worker.read_calls += 1
    worker.bytes_read += size


@helper
def _sort_by_leaf(worker: Worker) -> None:
    """Sort the task's spans by leaf, and keep each leaf's in their order."""
    size = worker.span_count * SPAN_BYTES
    ordered = take_scratch(worker, size)
    starts = scratch_buffer(worker, 8 * (leaves_of(worker).size + 1))
    sort_spans(spans_of(worker), buffer_at(0, 0), starts, spans_at(ordered, worker.span_count))
    copy_bytes(worker.spans, ordered, size)


@helper
def _is_encrypted(worker: Worker) -> int:
    for span in spans_of(worker):
        if span.cipher:
            return 1
    return 0


@helper
def _scan_headers(worker: Worker, stored_bytes: int) -> int:
    """Make the page table. Return how many spans have a fault."""
    library = library_of(worker)
    layout = buffer_at(library.header_layout, library.header_layout_size)
    decoders = buffer_at(library.decoders, library.decoders_size)
    ranges = ranges_at(worker.ranges, worker.range_count)
    largest = run_at(worker.run).largest_page
    capacity = pages_to_expect(worker.span_count, stored_bytes)
    while True:
        worker.pages = take_scratch(worker, capacity * PAGE_BYTES)
        table = pages_at(worker.pages, capacity)
        count, faulty = scan_pages(
            spans_of(worker), ranges, leaves_of(worker), layout, decoders, largest, table
        )
        if faulty or count < capacity:
            worker.page_count = least(count, capacity)
            return faulty
        capacity = count + 1


@kernel
def read_pages(worker: Worker) -> None:
    """Read the task's spans in as few calls as possible, and make a row for each page that is needed."""
    is_encrypted = _is_encrypted(worker)
    worker.ranges = take_scratch(worker, worker.span_count * _RANGE_BYTES)
    while True:
        ranges = ranges_at(worker.ranges, worker.span_count)
        worker.range_count, stored_bytes, leaves_ascend = _join_ranges(spans_of(worker), _LARGEST_GAP, ranges)
        for row in range(worker.range_count):
            if _find_held_range(worker, ranges[row]):
                continue
            if ranges[row].file != worker.file:
                ask(worker, OPEN_FILE, ranges[row].file, 0)
            _read_range(worker, ranges[row], row)
        if is_encrypted:
            ask(worker, DECRYPT_HEADERS, 0, 0)
        if not leaves_ascend:
            _sort_by_leaf(worker)
        if not _scan_headers(worker, stored_bytes):
            break
        ask(worker, MEND_SPANS, 0, 0)  # this raises, unless a chunk was only longer than its footer says
    if is_encrypted:
        ask(worker, DECRYPT_PAGES, 0, 0)


@kernel
def verify_checksums(worker: Worker) -> None:
    """Raise for the first page whose checksum is wrong. Python checks again each one that seems wrong."""
    pages = pages_of(worker)
    crc32 = library_of(worker).crc32
    if not crc32:
        ask(worker, VERIFY_CHECKSUMS, 0, pages.size)
        return
    for row in range(pages.size):
        page = pages[row]
        if page.header.checksum < LEAST_CHECKSUM or page.header.checksum == 0:  # Parquet.jl stores 0 for none
            continue
        if _crc32(crc32, 0, page.memory.stored, page.header.stored_size) != page.header.checksum:
            ask(worker, VERIFY_CHECKSUMS, row, row + 1)


@kernel
def _decompress_all_zstd(worker: Worker, count: int) -> int:
    """Decompress the worker's `count` jobs with Zstandard's C library, and return how many are done.

    This stops at the first job that fails, and does none if the library is not at hand.
    """
    library = library_of(worker)
    context = _create_zstd(library.zstd_create) if library.zstd_create else 0
    if not context:
        return 0
    done = 0
    while done < count:
        job = worker.jobs + done * JOB_BYTES
        source, target = load_i64(job, SOURCE), load_i64(job, TARGET)
        stored_size = load_i64(job, SOURCE_END) - source
        size = load_i64(job, TARGET_END) - target
        if _decompress_zstd(library.zstd_decompress, context, target, size, source, stored_size) != size:
            break
        done += 1
    _free_zstd(library.zstd_free, context)
    return done


@kernel
def decompress_pages(worker: Worker, has_targets: int) -> None:
    """Decompress each page to its body.

    `has_targets` says that the pages have their slots, so that plain values can go straight there. Python
    decompresses the pages of rarer codecs, and explains why a Snappy or Zstandard page has failed.
    """
    size = worker.page_count * JOB_BYTES
    start = take_scratch(worker, size)
    for codec in range(64):  # each bit of the word
        if not worker.codecs >> codec & 1:
            continue
        worker.jobs = start
        count = place_bodies(pages_of(worker), codec, has_targets, buffer_at(start, size))
        if codec == SNAPPY:
            damaged = decompress_snappy(buffer_at(start, count * JOB_BYTES))
            if damaged >= 0:
                worker.jobs += damaged * JOB_BYTES
                ask(worker, DECOMPRESS, codec, 1)
            continue
        done = _decompress_all_zstd(worker, count) if codec == ZSTD else 0
        if done < count:
            worker.jobs += done * JOB_BYTES
            ask(worker, DECOMPRESS, codec, count - done)

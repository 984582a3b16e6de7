"""Lists the encrypted modules of a task, so that Python has only one call of the cipher to make for each.

module := <length of the rest, 4 bytes> <nonce, 12 bytes> <ciphertext> [<tag, 16 bytes>, unless under CTR]
aad    := <the file's> <module type, 1 byte> <row group, 2 bytes> <leaf, 2 bytes> [<data page, 2 bytes>]
"""

from __future__ import annotations

from parquet_vec.kernels.pages.headers import CTR_OVERHEAD, OPENED_BYTES, opened_at
from parquet_vec.kernels.pages.sections import LEAST_CHECKSUM
from parquet_vec.kernels.runtime.faults import NOT_AUTHENTIC, fault
from parquet_vec.kernels.runtime.jit import Input, Output, blocking_kernel, helper, kernel
from parquet_vec.kernels.runtime.memory import choose, copy_bytes, load_u8, load_u32, store_i64
from parquet_vec.kernels.runtime.rows import Row, Rows
from parquet_vec.kernels.tables import ByteRange, Chunk, Leaf, Page, Span, report

LENGTH, NONCE, TAG = 4, 12, 16
GCM_OVERHEAD = LENGTH + NONCE + TAG
_DATA_PAGE, _DATA_PAGE_HEADER = 2, 4  # each is followed by the same of a dictionary page
_WITH_FOOTER_KEY = 0x1C  # how a `ColumnCryptoMetaData` starts that has its first member
NOTE_BYTES = NONCE + 8
"""The space that a job's nonce and AAD need, beside the file's part of that."""


class CipherJob(Row):
    """A module to decrypt. Its addresses are indexes of `bytes_at(1, ...)`, and so one less."""

    key: int
    nonce: int
    aad: int
    aad_end: int
    """Those three are offsets in the notes."""
    source: int
    source_end: int
    target: int
    target_end: int
    owner: int
    """The row of a header's span, or of a page."""


@kernel
def share_footer_key(chunks: Rows[Chunk], footer: Input, key: int, is_marked: int) -> int:
    """Unlock the chunks that are under an encrypted footer's key. Return how many others are locked.

    Unless a chunk that is encrypted `is_marked` so, all of them are.
    """
    locked = 0
    for chunk in chunks:
        if chunk.encryption >= 0:
            has_own_key = load_u8(footer.start, chunk.encryption) != _WITH_FOOTER_KEY
            if has_own_key or chunk.codec < 0:
                locked += 1
                continue
        if chunk.encryption >= 0 or not is_marked:
            chunk.cipher = key
    return locked


@helper
def _locate(job: CipherJob, module: int, end: int, target: int, overhead: int) -> None:
    job.source, job.source_end = module + LENGTH + NONCE - 1, end - 1
    job.target, job.target_end = target - 1, target + end - module - overhead - 1


@helper
def _note(
    job: CipherJob, span: Span, leaf: Leaf, module: int, number: int, notes: int, aad: int, aad_size: int
) -> None:
    """Write the nonce and the AAD of a job whose `nonce` is set. A negative `aad_size` makes that empty."""
    ordinal = number - span.first_data_page
    job.key = span.cipher
    job.aad = job.nonce + NONCE
    copy_bytes(notes + job.nonce, job.source + 1 - NONCE, NONCE)
    copy_bytes(notes + job.aad, aad, choose(aad_size > 0, aad_size, 0))
    ordinals = (span.row_group & 0xFFFF) << 8 | (leaf.column & 0xFFFF) << 24 | (ordinal & 0xFFFF) << 40
    job.aad_end = job.aad
    if aad_size >= 0:
        store_i64(notes + job.aad + aad_size, 0, ordinals | module + (ordinal < 0))
        job.aad_end += aad_size + choose(ordinal < 0, 5, 7)


@blocking_kernel
def list_headers(
    spans: Rows[Span],
    ranges: Rows[ByteRange],
    leaves: Rows[Leaf],
    file: int,
    aad: Input,
    aad_size: int,
    overhead: int,
    jobs: Rows[CipherJob],
    notes: Output,
    opened: Output,
) -> tuple[int, int, int]:
    """List the page headers of a file's spans by the modules' lengths, and lay out their `OpenedHeader`s.

    A span whose modules do not end with it gets no `header`. Return the number of such spans, and the jobs
    and the bytes that all this takes. If there are not that many, the results are of no use.
    """
    irregular = count = size = 0
    for index in range(spans.size):
        span = spans[index]
        if span.file != file or span.cipher == 0:
            continue
        origin = ranges[span.range].address - ranges[span.range].start
        offset = span.start
        number = span.page
        span.header = opened.start + size
        while offset + GCM_OVERHEAD + LENGTH <= span.stop:
            body = offset + LENGTH + load_u32(origin + offset)
            if not offset + GCM_OVERHEAD <= body <= span.stop - LENGTH:
                break
            header = opened_at(opened.start + size)
            size += OPENED_BYTES + body - offset - GCM_OVERHEAD
            if count < jobs.size and opened.start + size <= opened.end:
                header.offset = offset
                header.size = body - offset - GCM_OVERHEAD
                header.body = body
                header.overhead = overhead
                header.uncounted = choose(aad_size < 0, overhead, 0)
                job = jobs[count]
                job.owner = index
                job.nonce = count * (NOTE_BYTES + aad.end - aad.start)
                _locate(job, origin + offset, origin + body, header[1].at, GCM_OVERHEAD)
                _note(
                    job, span, leaves[span.leaf], _DATA_PAGE_HEADER, number, notes.start, aad.start, aad_size
                )
            offset = body + LENGTH + load_u32(origin + body)
            number += 1
            count += 1
        if offset != span.stop:
            span.header = 0
            irregular += 1
        if opened.start + size + OPENED_BYTES <= opened.end:
            opened_at(opened.start + size).offset = -1
        size += OPENED_BYTES
    return irregular, count, size


@kernel
def measure_pages(pages: Rows[Page], spans: Rows[Span]) -> int:
    """The bytes that the encrypted pages take at most, once they are decrypted."""
    size = 0
    for page in pages:
        size += choose(spans[page.span].cipher, page.header.stored_size, 0)
    return size


@blocking_kernel
def list_pages(
    pages: Rows[Page],
    spans: Rows[Span],
    leaves: Rows[Leaf],
    file: int,
    aad: Input,
    aad_size: int,
    overhead: int,
    prefers_plain_levels: int,
    jobs: Rows[CipherJob],
    notes: Output,
    target: int,
) -> tuple[int, int, int]:
    """List the encrypted pages of a file, with targets from an address on. A tag stands in for a checksum.

    Return their number, or -1 for a fault; the address after their targets; and the checksums that are left.
    """
    count = checksums = 0
    for index in range(pages.size):
        page = pages[index]
        span = spans[page.span]
        if span.file != file or span.cipher == 0:
            continue
        levels = page.header.repetition_size + page.header.definition_size
        rest = page.header.stored_size - LENGTH
        is_whole = load_u32(page.memory.stored) == rest
        # parquet-mr leaves a V2 page's levels in plaintext, before its module.
        is_split = (levels > 0) & (load_u32(page.memory.stored + levels) == rest - levels)
        if not (is_whole | is_split):
            return -report(page, fault(NOT_AUTHENTIC, 0)), 0, 0
        levels = choose(is_split & (prefers_plain_levels | (is_whole == 0)), levels, 0)
        copy_bytes(target, page.memory.stored, levels)
        job = jobs[count]
        job.owner = index
        job.nonce = count * (NOTE_BYTES + aad.end - aad.start)
        stored = page.memory.stored
        _locate(job, stored + levels, stored + page.header.stored_size, target + levels, overhead)
        _note(job, span, leaves[span.leaf], _DATA_PAGE, page.number, notes.start, aad.start, aad_size)
        if not levels and overhead != CTR_OVERHEAD:
            page.header.checksum = LEAST_CHECKSUM - 1
        count += 1
        target = job.target_end + 1
        checksums += page.header.checksum >= LEAST_CHECKSUM
    return count, target, checksums


@kernel
def point_to_plaintext(pages: Rows[Page], jobs: Rows[CipherJob], overhead: int) -> None:
    """Make pages that have been decrypted look as if they had been stored so."""
    for job in jobs:
        page = pages[job.owner]
        page.header.stored_size -= overhead
        page.header.checksum = LEAST_CHECKSUM - 1
        page.memory.stored = job.target_end + 1 - page.header.stored_size

"""Lists the encrypted modules of a task, so that Python has only one call of the cipher to make for each.

module := <length of the rest, 4 bytes> <nonce, 12 bytes> <ciphertext> [<tag, 16 bytes>, unless under CTR]
aad    := <the file's> <module type, 1 byte> <row group, 2 bytes> <leaf, 2 bytes> [<data page, 2 bytes>]

A *job* is one module to decrypt. Its nonce and AAD are put together in a buffer that is called the *notes*.
The kernels that list jobs take these parameters:

- `aad` is the file's part of each AAD, and `aad_size` is its size, or negative if modules have no AAD at all.
- `overhead` is how many bytes a page loses when it is decrypted.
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
_DATA_PAGE, _DATA_PAGE_HEADER = 2, 4  # module types; adding 1 gives those of a dictionary page
_WITH_FOOTER_KEY = 0x1C  # the first byte of a `ColumnCryptoMetaData` that names the footer's key
_DICTIONARY_SUFFIX_BYTES, _DATA_SUFFIX_BYTES = 5, 7  # what an AAD has after the file's part
NOTE_BYTES = NONCE + 8
"""The bytes that a job takes in the notes, not counting the file's part of its AAD."""


class CipherJob(Row):
    """A module to decrypt.

    Its source and target are addresses less one, since Python uses them as indexes of `bytes_at(1, ...)`.
    """

    key: int
    """The number of its key, as in `Span.cipher`."""
    nonce: int
    aad: int
    aad_end: int
    """The offsets in the notes at which its nonce starts, and at which its AAD starts and ends."""
    source: int
    source_end: int
    target: int
    target_end: int
    owner: int
    """For a header, the row of its span. For a page, its row in the page table."""


@kernel
def share_footer_key(chunks: Rows[Chunk], footer: Input, key: int, is_marked: int) -> int:
    """Unlock the chunks that are under an encrypted footer's key, and return how many others stay locked.

    `key` is that key's number. `is_marked` says that the file marks each encrypted chunk with a
    `ColumnCryptoMetaData`. Otherwise every chunk is encrypted, marked or not.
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
    """Set a job's source to what follows the nonce of the module from `module` to `end`, and its target."""
    job.source, job.source_end = module + LENGTH + NONCE - 1, end - 1
    job.target, job.target_end = target - 1, target + end - module - overhead - 1


@helper
def _write_notes(
    job: CipherJob, span: Span, leaf: Leaf, module_type: int, number: int, notes: int, aad: int, aad_size: int
) -> None:
    """Set a job's key, and write its nonce and AAD to the notes. Its `source` and `nonce` must be set.

    `module_type` is that of a data page or of its header, and `number` is the page's number in its chunk.
    """
    ordinal = number - span.first_data_page
    job.key = span.cipher
    job.aad = job.nonce + NONCE
    copy_bytes(notes + job.nonce, job.source + 1 - NONCE, NONCE)
    copy_bytes(notes + job.aad, aad, choose(aad_size > 0, aad_size, 0))
    ordinals = (span.row_group & 0xFFFF) << 8 | (leaf.column & 0xFFFF) << 24 | (ordinal & 0xFFFF) << 40
    job.aad_end = job.aad
    if aad_size >= 0:
        store_i64(notes + job.aad + aad_size, 0, ordinals | module_type + (ordinal < 0))
        job.aad_end += aad_size + choose(ordinal < 0, _DICTIONARY_SUFFIX_BYTES, _DATA_SUFFIX_BYTES)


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
    """List a job for each page header of one file's encrypted spans, by following the modules' lengths.

    The `OpenedHeader`s are laid out in `opened`. A span is *irregular* if its modules do not end where it
    does, and its `header` is then zero.

    Return the number of irregular spans, the number of jobs, and the bytes needed in `opened`. If `jobs` or
    `opened` is too small for those, the caller must try again with larger ones.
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
                _write_notes(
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
    """Return the most bytes that the encrypted pages can take once they are decrypted."""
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
    """List a job for each encrypted page of one file, with their targets back to back from `target` on.

    If a V2 page's lengths fit both a module of the whole page and one that follows plaintext levels,
    `prefers_plain_levels` decides. A page's checksum is dropped if a GCM tag covers the whole page.

    Return the number of jobs or -1 for a fault, the address after the targets, and how many of the pages
    still have a checksum to verify.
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
        is_split = levels > 0 and load_u32(page.memory.stored + levels) == rest - levels
        if not (is_whole or is_split):
            return -report(page, fault(NOT_AUTHENTIC, 0)), 0, 0
        if is_whole and not (is_split and prefers_plain_levels):
            levels = 0
        copy_bytes(target, page.memory.stored, levels)
        job = jobs[count]
        job.owner = index
        job.nonce = count * (NOTE_BYTES + aad.end - aad.start)
        stored = page.memory.stored
        _locate(job, stored + levels, stored + page.header.stored_size, target + levels, overhead)
        _write_notes(job, span, leaves[span.leaf], _DATA_PAGE, page.number, notes.start, aad.start, aad_size)
        if not levels and overhead != CTR_OVERHEAD:
            page.header.checksum = LEAST_CHECKSUM - 1
        count += 1
        target = job.target_end + 1
        if page.header.checksum >= LEAST_CHECKSUM:
            checksums += 1
    return count, target, checksums


@kernel
def point_to_plaintext(pages: Rows[Page], jobs: Rows[CipherJob], overhead: int) -> None:
    """Make the rows of decrypted pages look as if the file had stored their plaintext, with no checksum."""
    for job in jobs:
        page = pages[job.owner]
        page.header.stored_size -= overhead
        page.header.checksum = LEAST_CHECKSUM - 1
        page.memory.stored = job.target_end + 1 - page.header.stored_size

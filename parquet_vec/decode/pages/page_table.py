"""Brings the pages of some spans into memory: read, scanned, checksummed and decompressed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from parquet_vec.decode.encodings.pages import first_fault
from parquet_vec.decode.encodings.registry import DECODERS
from parquet_vec.decode.leaf_buffers import LeafBuffers
from parquet_vec.decode.pages import codecs
from parquet_vec.decode.pages.page_finder import largest_page, walk_pages
from parquet_vec.decode.row_groups import File
from parquet_vec.decode.span_errors import locate, span_error
from parquet_vec.decode.workspace import NO_BYTES, Workspace
from parquet_vec.errors import CorruptFileError, ParquetError
from parquet_vec.format import scanning
from parquet_vec.format.enums import Codec
from parquet_vec.kernels.pages import headers, sections
from parquet_vec.kernels.pages.sections import HAS_CHECKSUMS, LEAST_CHECKSUM
from parquet_vec.kernels.runtime import faults
from parquet_vec.kernels.runtime.memory import PADDING, bytes_at
from parquet_vec.kernels.runtime.rows import TABLE_DTYPE
from parquet_vec.kernels.snappy import decoder as snappy
from parquet_vec.kernels.spans import join_ranges
from parquet_vec.kernels.tables import ByteRange, Page, Span
from parquet_vec.kernels.text.views import address_of
from parquet_vec.storage.source import Reader

if TYPE_CHECKING:
    from parquet_vec.decode.pages.decryption import PageDecryption

_USUAL_PAGE = 2 << 10
_LARGEST_GAP = 8 << 10  # reading so many bytes in vain costs less than another read
_CODECS = [(int(codec), codec.name) for codec in Codec]


class ByteRanges:
    """Reads the bytes of some spans in as few calls as it can. `table` has a row for each `ByteRange`."""

    def __init__(self, spans: np.ndarray, files: Sequence[File], workspace: Workspace) -> None:
        self.table = ByteRange.empty(len(spans))
        count, self.size, self.leaves_ascend = join_ranges(spans, _LARGEST_GAP, self.table)
        self.encrypted_files: set[int] = set()
        self._mapped: list[Reader] = []
        """Keeps open the sources whose bytes are decoded where they lie."""
        scratch = None
        filled = 0
        addresses = []
        for file, start, stop, _ in self.table[:count].tolist():
            reader = workspace.open(files[file].pages)
            if files[file].footer.decryption is not None:
                self.encrypted_files.add(file)
            if reader.memory is not None and stop + PADDING <= len(reader.memory):
                reader.count(stop - start, workspace.stats)
                self._mapped.append(reader)
                addresses.append(address_of(reader.memory) + start)
                continue
            if scratch is None:
                scratch = workspace.scratch("stored", self.size).data
                first_address = address_of(scratch)
            reader.read_into(start, scratch[filled : filled + stop - start], workspace.stats)
            addresses.append(first_address + filled)
            filled += stop - start
        self.table[:count, ByteRange.address] = addresses


class PageTable:
    """`table` has a row for each page that is needed, by leaf and then in file order."""

    def __init__(
        self, spans: np.ndarray, files: Sequence[File], leaves: LeafBuffers, workspace: Workspace
    ) -> None:
        self.spans, self._files, self._leaves, self._workspace = spans, files, leaves, workspace
        self._decryption: PageDecryption | None = None
        while (table := self._scan(self._read())) is None:
            self._mend_sizes()
        self.table = table
        if self._decryption:
            self._decryption.decrypt_pages(table, self.spans, self.locate, self._verify_checksums)
        self.needs, self._codecs, *sizes = sections.measure_scratch(table, self.spans, leaves.table)
        """What the pages call for, as the flags of `kernels/pages/sections.py`."""
        bodies = workspace.scratch("bodies", sizes[0]) if self._codecs > 1 else NO_BYTES
        self.scratch = workspace.scratch("values", sizes[2])
        """Where the values wait that do not go straight to their slots."""
        sections.anchor_scratch(table, bodies, workspace.scratch("levels", sizes[1]), self.scratch)
        if self.needs & HAS_CHECKSUMS and workspace.settings.verify_checksums:
            self._verify_checksums(range(len(table)))

    def locate(self, error: ParquetError, row: int) -> ParquetError:
        """Add the place of a page to an error."""
        span, number = self.table.item(row, Page.span), self.table.item(row, Page.number)
        return locate(error, self.spans[span], number, self._files, self._leaves)

    def error(self) -> ParquetError:
        """The error for the fault at which a kernel has stopped."""
        row, error = first_fault(self.table)
        return self.locate(error, row)

    def values_before(self, pages: np.ndarray) -> list[bytes]:
        """For some rows of the table, the last value before each of those pages in its chunk."""
        from parquet_vec.decode.pages.carried_values import values_before

        return values_before(pages, self.spans, self._files, self._leaves, self._workspace)

    def _read(self) -> ByteRanges:
        """Read the spans' bytes, and then sort the spans by leaf."""
        workspace = self._workspace
        ranges = self._ranges = ByteRanges(self.spans, self._files, workspace)
        if encrypted := ranges.encrypted_files:
            from parquet_vec.decode.pages.decryption import PageDecryption

            self._decryption = PageDecryption(self._files, encrypted, self._leaves, workspace)
            self._decryption.open_headers(self.spans, ranges.table)
        if not ranges.leaves_ascend:
            self.spans = self.spans.take(self.spans[:, Span.leaf].argsort(kind="stable"), axis=0)
        return ranges

    def _scan(self, ranges: ByteRanges) -> np.ndarray | None:
        """The page table; None if a span has a fault."""
        workspace, row_bytes = self._workspace, Page.nbytes
        count = 2 * len(self.spans) + min(ranges.size // _USUAL_PAGE, 512) + 1
        while True:
            table = np.ndarray(
                (count, len(Page.names)), TABLE_DTYPE, workspace.scratch("pages", count * row_bytes)
            )
            count, faulty = headers.scan_pages(
                self.spans,
                ranges.table,
                self._leaves.table,
                scanning.PAGE_HEADER,
                DECODERS,
                largest_page(workspace),
                table,
            )
            if faulty or count < len(table):
                return None if faulty else table[:count]
            count += 1

    def _mend_sizes(self) -> None:
        """Find the true end of each chunk whose stated size is too small. Raise for any other fault."""
        for row in np.flatnonzero(self.spans[:, Span.status]).tolist():
            span = self.spans[row]
            if faults.explain(span.item(Span.status))[0] == faults.CUT_SHORT and not span[Span.is_cut]:
                span[Span.status], file = 0, self._files[span[Span.file]]
                _, rest = walk_pages(self.spans[row : row + 1], file, self._leaves, self._workspace)
                if not rest.item(Span.status) and rest.item(Span.start) > span[Span.stop]:
                    span[Span.stop] = rest.item(Span.start)
                    continue
                span = rest[0]
                span[Span.status] = span[Span.status] or -faults.CUT_SHORT
            raise span_error(span, self._files, self._leaves, self._workspace)

    def _verify_checksums(self, rows: Sequence[int]) -> None:
        pages = self.table[:, [Page.stored, Page.stored_size, Page.checksum]].tolist()
        for row in rows:
            start, size, checksum = pages[row]
            try:
                if checksum >= LEAST_CHECKSUM:
                    codecs.verify_checksum(bytes_at(start, start + size), checksum)
            except ParquetError as error:
                raise self.locate(error, row) from None

    def decompress(self, has_targets: bool) -> None:
        """Put each page's body in its place. Once pages have their slots, plain values go straight there."""
        jobs = np.empty((len(self.table), 4), TABLE_DTYPE)
        for codec, name in _CODECS[: self._codecs.bit_length()]:
            if not self._codecs >> codec & 1:
                continue
            own = jobs[: sections.place_bodies(self.table, codec, has_targets, jobs)]
            is_ours = codec == Codec.SNAPPY
            if is_ours and (damaged := snappy.decompress(own)) >= 0:
                self._decompress_each(name, own[damaged : damaged + 1])  # the library has the words for it
                raise self._locate_job(
                    CorruptFileError("the page does not decompress as SNAPPY"), own[damaged, 1]
                )
            if not is_ours:
                self._decompress_each(name, own)

    def _decompress_each(self, codec: str, jobs: np.ndarray) -> None:
        for source, source_end, target, target_end in jobs.tolist():
            try:
                codecs.decompress(codec, bytes_at(source, source_end), bytes_at(target, target_end))
            except ParquetError as error:
                raise self._locate_job(error, source_end) from None

    def _locate_job(self, error: ParquetError, source_end: int) -> ParquetError:
        ends = self.table[:, Page.stored] + self.table[:, Page.stored_size]
        return self.locate(error, int((ends == source_end).argmax()))

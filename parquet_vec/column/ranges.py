"""Reads the bytes of a task's spans, with as few calls and copies as it can."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from parquet_vec.column.page_walk import largest_page
from parquet_vec.column.parts import File
from parquet_vec.encodings.workspace import Workspace
from parquet_vec.format import scanning
from parquet_vec.kernels import direct_reads
from parquet_vec.kernels.compute.views import address_of
from parquet_vec.kernels.runtime.memory import PADDING, bytes_at
from parquet_vec.kernels.spans import join_ranges
from parquet_vec.kernels.tables import Range
from parquet_vec.storage.source import Reader
from parquet_vec.system.platform import PREAD

_LARGEST_GAP = 8 << 10  # reading so many bytes in vain costs less than another read
_SMALLEST_DIRECT_SPAN, _SMALLEST_HOLE = 128 << 10, 64 << 10


class ByteRanges:
    """`table` has a row for each `Range`, whose bytes are in memory, but for any holes."""

    def __init__(
        self, spans: np.ndarray, files: Sequence[File], leaves: np.ndarray, workspace: Workspace
    ) -> None:
        self._leaves, self._workspace, self.table = leaves, workspace, Range.empty(len(spans))
        count, self.size, self.leaves_ascend = join_ranges(
            spans, _LARGEST_GAP, _SMALLEST_DIRECT_SPAN, self.table
        )
        self.encrypted_files: set[int] = set()
        self.with_holes: dict[int, Any] = {}
        """The reader of each range that has holes."""
        self._mapped: list[Reader] = []
        scratch, filled, addresses = None, 0, list[int]()
        for file, start, stop, _, descriptor in self.table[:count, : Range.reads].tolist():
            reader = workspace.open(files[file].pages)
            if files[file].footer.decryption is not None:
                self.encrypted_files.add(file)
            if descriptor >= 0:
                self.table[len(addresses), Range.descriptor] = descriptor = reader.descriptor if PREAD else -1
            if reader.memory is not None and stop + PADDING <= len(reader.memory):
                reader.count(stop - start, workspace.stats)
                self._mapped.append(reader)
                addresses.append(address_of(reader.memory) + start)
                continue
            if scratch is None:
                scratch = workspace.scratch("stored", self.size).data
                first_address = address_of(scratch)
            if descriptor >= 0 and self._read_around_holes(spans, len(addresses), first_address + filled):
                self.with_holes[len(addresses)] = reader
            else:
                reader.read_into(start, scratch[filled : filled + stop - start], workspace.stats)
            addresses.append(first_address + filled)
            filled += stop - start
        self.table[:count, Range.address] = addresses

    def _read_around_holes(self, spans: np.ndarray, number: int, address: int) -> bool:
        self.table[number, Range.address] = address
        header = scanning.PAGE_HEADER, largest_page(self._workspace)
        if direct_reads.read_around_holes(
            spans, self.table, number, self._leaves, *header, _SMALLEST_HOLE, PREAD
        ):
            return True
        self.table[number, Range.descriptor] = -1
        return False

    def find_holes(self, pages: np.ndarray, spans: np.ndarray) -> None:
        """Tell a table of the spans' pages which bytes they lack."""
        direct_reads.find_holes(pages, spans, self.table, self._leaves, _SMALLEST_HOLE)

    def read_holes(self, pages: np.ndarray, spans: np.ndarray) -> None:
        """Read those bytes, once the pages have their slots."""
        stats = self._workspace.stats
        for number, reader in self.with_holes.items():
            self.table[number, Range.descriptor] = reader.descriptor  # a file object may have been closed
            read = partial(direct_reads.read_holes.run, pages, spans, self.table, number, PREAD)
            has_failed, offset, start, size = read()
            if not has_failed:
                reader.version.note_part(offset, bytes_at(start, start + size))
            while has_failed:  # the usual way gets further, or says why not
                reader.read_into(offset, bytes_at(start, start + size), stats)
                has_failed, offset, start, size = read()
            stats.read_calls += self.table.item(number, Range.reads)
            stats.bytes_read += self.table.item(number, Range.bytes_read)
        for reader in set(self.with_holes.values()):
            reader.check_unchanged()

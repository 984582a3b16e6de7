"""The two steps that encrypted pages add to a task: their headers are opened, and later their bodies.

Both steps write to scratch, since the `cryptography` package cannot decrypt in place.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np

from parquet_vec.decode.leaf_buffers import LeafBuffers
from parquet_vec.decode.row_groups import File
from parquet_vec.decode.workspace import Workspace
from parquet_vec.encryption.aes import FIRST_COUNTER, InvalidTag, Key
from parquet_vec.errors import DecryptionError, ParquetError
from parquet_vec.kernels.pages import encrypted_modules
from parquet_vec.kernels.pages.encrypted_modules import NOTE_BYTES, CipherJob
from parquet_vec.kernels.runtime.memory import bytes_at
from parquet_vec.kernels.tables import ByteRange, Page, Span
from parquet_vec.kernels.text.views import address_of

_MEMORY = bytes_at(1, 1 << 62)
_USUAL_HEADERS = 128
_USUAL_HEADER_BYTES = 128
_SMALL_PAGE = 32 << 10
"""The cipher lets go of the GIL for each page, and handing that over takes longer than one of these."""


class PageDecryption:
    """Decrypts the pages of one task. `numbers` are the places in `files` of its encrypted files."""

    def __init__(
        self, files: Sequence[File], numbers: set[int], leaves: LeafBuffers, workspace: Workspace
    ) -> None:
        self._footers: dict[int, Any] = {number: files[number].footer for number in sorted(numbers)}
        self._leaves = leaves
        self._workspace = workspace
        self._opened: list[object] = []
        """Keeps alive the decrypted headers, which the spans point to."""

    def open_headers(self, spans: np.ndarray, ranges: np.ndarray) -> None:
        """Point each encrypted span to its headers in plaintext."""
        for number, footer in self._footers.items():
            if footer.scheme.has_plain_levels:
                spans[spans[:, Span.file] == number, Span.header] = 0
            elif self._open_by_lengths(spans, ranges, number):
                continue
            is_left = (
                (spans[:, Span.file] == number) & (spans[:, Span.cipher] > 0) & (spans[:, Span.header] == 0)
            )
            for row in np.flatnonzero(is_left).tolist():
                self._open_one_by_one(spans[row], ranges)

    def _open_by_lengths(self, spans: np.ndarray, ranges: np.ndarray, number: int) -> bool:
        """Decrypt one file's headers, which are found by their lengths. Return True if no span is left."""
        footer = self._footers[number]
        count = 2 * len(spans) // len(self._footers) + _USUAL_HEADERS
        size = count * _USUAL_HEADER_BYTES
        scheme = footer.scheme
        while True:
            jobs, notes = _empty_jobs(count, scheme)
            opened = self._workspace.allocate(size, in_result=False)[:size]
            irregular, count, size = encrypted_modules.list_headers(
                spans, ranges, self._leaves.table, number, *scheme.for_kernels, jobs, notes, opened
            )
            if count <= len(jobs) and size <= len(opened):
                break
        self._opened.append(opened)
        with self._workspace.settings.cipher_lock:
            failed = _decrypt_gcm(jobs[:count], notes, footer.keys)
        for row in failed:
            spans[row, Span.header] = 0
        return not (irregular or failed)

    def _open_one_by_one(self, span: np.ndarray, ranges: np.ndarray) -> None:
        """Decrypt a span's headers one at a time, where their lengths did not lead from each to the next.

        That happens if levels lie outside their modules, if the footer hides a dictionary, or with damage.
        """
        fields = span.tolist()
        byte_range = ranges[span[Span.range]].tolist()
        start = fields[Span.start]
        stop = fields[Span.stop]
        origin = byte_range[ByteRange.address] - byte_range[ByteRange.start]
        cipher = self._footers[fields[Span.file]].cipher(
            fields[Span.row_group], self._leaves.columns[fields[Span.leaf]].index
        )
        cipher.has_dictionary |= fields[Span.first_data_page] > 0
        opened = cipher.open_headers(partial(_read, origin, stop), start, stop, fields[Span.page])
        span[Span.header] = address_of(opened)
        span[Span.first_data_page] = cipher.has_dictionary
        self._opened.append(opened)

    def decrypt_pages(
        self,
        table: np.ndarray,
        spans: np.ndarray,
        locate: Callable[[ParquetError, int], ParquetError],
        verify_checksums: Callable[[list[int]], None],
    ) -> None:
        """Decrypt pages into scratch, where all later steps take them for pages that were stored so."""
        settings = self._workspace.settings
        target = address_of(
            self._workspace.scratch("decrypted", encrypted_modules.measure_pages(table, spans))
        )
        for number, footer in self._footers.items():
            scheme = footer.scheme
            first = target
            jobs, notes = _empty_jobs(len(table), scheme)
            count, target, checksums = encrypted_modules.list_pages(
                table, spans, self._leaves.table, number, *scheme.for_kernels, scheme.has_plain_levels,
                jobs, notes, target,
            )  # fmt: skip
            if count < 0:
                raise locate(
                    DecryptionError.mismatch("the page's length", "header"),
                    int(table[:, Page.fault].argmin()),
                )
            with settings.cipher_lock if target - first < count * _SMALL_PAGE else nullcontext():
                failed = (_decrypt_ctr if scheme.has_ctr_pages else _decrypt_gcm)(
                    jobs[:count], notes, footer.keys
                )
            if failed:
                raise locate(DecryptionError.mismatch("the page"), failed[0])
            if checksums and settings.verify_checksums:
                verify_checksums(jobs[:count, CipherJob.owner].tolist())
            encrypted_modules.point_to_plaintext(table, jobs[:count], scheme.overhead)


def _empty_jobs(count: int, scheme: Any) -> tuple[np.ndarray, bytearray]:
    return CipherJob.empty(count), bytearray(count * (NOTE_BYTES + len(scheme.aad or b"")))


def _read(origin: int, stop: int, offset: int, _: int) -> memoryview:
    return bytes_at(origin + offset, origin + stop)


def _decrypt_gcm(jobs: np.ndarray, notes: bytearray, keys: Mapping[int, Key]) -> list[int]:
    """Return the owners of the jobs whose tags do not match."""
    text = bytes(notes)
    memory = _MEMORY
    failed = []
    for key, nonce, aad, aad_end, source, source_end, target, target_end, owner in jobs.tolist():
        try:
            keys[key].decrypt_into(
                text[nonce:aad], memory[source:source_end], text[aad:aad_end], memory[target:target_end]
            )
        except InvalidTag:
            failed.append(owner)
    return failed


def _decrypt_ctr(jobs: np.ndarray, notes: bytearray, keys: Mapping[int, Key]) -> list[int]:
    """Decrypt pages in counter mode. It has no tags, so the list of failures is always empty."""
    text = bytes(notes)
    memory = _MEMORY
    # A new CTR context costs more than a small page, so each key has one, whose nonce is reset.
    ciphers = {key: keys[key].counter_mode() for key in set(jobs[:, CipherJob.key].tolist())}
    for key, nonce, aad, _, source, source_end, target, target_end, _ in jobs.tolist():
        ciphers[key].reset_nonce(text[nonce:aad] + FIRST_COUNTER)
        ciphers[key].update_into(memory[source:source_end], memory[target:target_end])
    return []

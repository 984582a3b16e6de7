"""The modules of one column chunk. Each is tied to its place by its additional authenticated data.

This is plain Python, a module at a time. A task's pages go through `kernels/pages/encrypted_modules.py`.
"""

from __future__ import annotations

from collections.abc import Callable
from struct import Struct
from typing import Any, NamedTuple

from parquet_vec.encryption.aes import CIPHERTEXT, Key, length_at
from parquet_vec.errors import CorruptFileError, DecryptionError
from parquet_vec.format import thrift
from parquet_vec.format.enums import Module
from parquet_vec.format.structs import PageHeader
from parquet_vec.kernels.pages.encrypted_modules import GCM_OVERHEAD, LENGTH
from parquet_vec.kernels.pages.headers import HEADER_GUESS, OpenedHeader

ReadBuffer = Callable[[int, int], Any]

_DATA_PAGE_HEADER = int(Module.DATA_PAGE_HEADER)
_ORDINALS = 0xFFFF  # writers refuse to go past half of this
_pack_place = Struct("<BHH").pack
_pack_page = Struct("<BHHH").pack
_pack_header = Struct(f"={len(OpenedHeader.names)}q").pack
_NO_MORE_HEADERS = _pack_header(-1, 0, 0, 0, 0)


class Scheme(NamedTuple):
    """How all the modules of a file are encrypted."""

    aad: bytes | None
    """The file's additional authenticated data, which starts that of each module.

    It is None for DuckDB's files, which have none. Their headers also leave a page's overhead out of its
    size.
    """
    has_ctr_pages: bool
    has_plain_levels: bool = False
    """Whether the writer is known to keep a V2 page's levels outside its module, as parquet-mr does."""

    @property
    def overhead(self) -> int:
        """The bytes that a page loses when it is decrypted."""
        return CIPHERTEXT if self.has_ctr_pages else GCM_OVERHEAD

    @property
    def for_kernels(self) -> tuple[bytes, int, int]:
        """The AAD; its size, or -1 if there is none; and the overhead."""
        return self.aad or b"", -1 if self.aad is None else len(self.aad), self.overhead


class ChunkCipher:
    """Decrypts the modules of one chunk. Its pages are numbered from 0, including any dictionary page."""

    __slots__ = ("_leaf", "_locate", "_row_group", "_scheme", "has_dictionary", "key")

    def __init__(
        self, key: Key, scheme: Scheme, row_group: int, leaf: int, locate: Callable[..., Any]
    ) -> None:
        self.key = key
        self._scheme = scheme
        self._locate = locate
        self._row_group = row_group
        self._leaf = leaf
        self.has_dictionary = False
        """Whether page 0 is a dictionary. The footer says so, or else that page's header, once opened."""

    @property
    def knows_places(self) -> bool:
        """Whether each module's AAD names its place, so that a module that has been moved is detected."""
        return self._scheme.aad is not None

    def open(self, stored: bytes, module: Module) -> bytes:
        """Decrypt a module other than a page or a page header."""
        if (plaintext := self.key.open(stored, self._aad(module))) is None:
            error = DecryptionError.mismatch(f"the {module.name.lower().replace('_', ' ')}")
            raise self._locate(error, self._row_group, self._leaf)
        return plaintext

    def header_at(self, read: ReadBuffer, offset: int, stop: int, number: int) -> tuple[PageHeader, int]:
        """Decrypt a page's header, and return it with the offset of the page's body.

        The header's `compressed_page_size` includes the overhead of encryption.
        """
        plaintext, body, _ = self._open_header(read, offset, stop, number)
        if plaintext is None:
            raise DecryptionError.mismatch("the page header")
        return self._decode_header(plaintext), body

    def open_headers(self, read: ReadBuffer, offset: int, stop: int, number: int) -> bytes:
        """Decrypt the headers from page `number` on, and return them as packed `OpenedHeader` records.

        This stops at the first header that does not match its tag. `read` may return more than it is asked
        for.
        """
        records: list[bytes] = []
        overhead = self._scheme.overhead
        uncounted = 0 if self.knows_places else overhead
        # A page's module starts with its length, which saves decoding the header, unless levels come first.
        decodes = self._scheme.has_plain_levels
        latest = None
        latest_body = 0
        while offset != stop:
            header, body, size = self._open_header(read, offset, stop, number)
            if header is not None:
                records += _pack_header(offset, len(header), body, overhead, uncounted), header
                latest = header
                latest_body = body
                offset = body + size
                number += 1
                if not decodes:
                    continue
            elif decodes or latest is None:
                break
            try:
                offset = latest_body + max(self._decode_header(latest).compressed_page_size, 0)
                decodes = True
            except CorruptFileError:
                break
        return b"".join([*records, _NO_MORE_HEADERS])

    def decrypt_page(self, stored: bytes, number: int, levels: int) -> bytes:
        """Decrypt one page. `levels` is the size of a V2 page's levels, which may be stored in plaintext."""
        scheme = self._scheme
        rest = len(stored) - LENGTH
        if len(stored) < scheme.overhead:
            raise CorruptFileError("the page is too short to be encrypted")
        is_whole = length_at(stored)[0] == rest
        is_split = (
            0 < levels <= len(stored) - scheme.overhead and length_at(stored, levels)[0] == rest - levels
        )
        if not (is_whole or is_split):
            raise DecryptionError.mismatch("the page's length", "header")
        levels = levels if is_split and (scheme.has_plain_levels or not is_whole) else 0
        module = stored[levels:]
        if scheme.has_ctr_pages:
            plaintext = self.key.counter_mode(module[LENGTH:CIPHERTEXT]).update(module[CIPHERTEXT:])
        elif (plaintext := self.key.open(module, self._page_aad(Module.DATA_PAGE, number))) is None:
            raise DecryptionError.mismatch("the page")
        return stored[:levels] + plaintext

    def _page_aad(self, module: int, number: int) -> bytes:
        """Return the AAD of a page or its header, given the module type that a data page would have.

        The module type for a dictionary page is always the next number.
        """
        ordinal = number - 1 if self.has_dictionary else number
        aad = self._scheme.aad
        if ordinal < 0 or aad is None:
            return self._aad(module + 1)
        return aad + _pack_page(
            module, self._row_group & _ORDINALS, self._leaf & _ORDINALS, ordinal & _ORDINALS
        )

    def _aad(self, module: int) -> bytes:
        aad = self._scheme.aad
        if aad is None:
            return b""
        return aad + _pack_place(module, self._row_group & _ORDINALS, self._leaf & _ORDINALS)

    def _open_header(
        self, read: ReadBuffer, offset: int, stop: int, number: int
    ) -> tuple[bytes | None, int, int]:
        """Return a decrypted header or None, the offset of its page, and that page's apparent size.

        The size is right only if the page starts with its module's length.
        """
        room = stop - offset
        if room < GCM_OVERHEAD + LENGTH:
            return None, 0, 0
        data = read(offset, HEADER_GUESS if room > HEADER_GUESS else room)
        size = LENGTH + length_at(data)[0]
        if size + LENGTH > room:
            return None, 0, 0
        if size + LENGTH > len(data):
            data = read(offset, size + LENGTH)
        header = self.key.open(data[:size], self._page_aad(_DATA_PAGE_HEADER, number))
        if header is None and number == 0:
            header = self.key.open(data[:size], self._aad(Module.DICTIONARY_PAGE_HEADER))
            self.has_dictionary |= header is not None
        return header, offset + size, LENGTH + length_at(data, size)[0]

    def _decode_header(self, plaintext: bytes) -> PageHeader:
        header = thrift.decode(PageHeader, plaintext)[0]
        if not self.knows_places:  # DuckDB leaves the overhead out
            header.compressed_page_size += self._scheme.overhead
        return header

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
_pack_place, _pack_page = Struct("<BHH").pack, Struct("<BHHH").pack
_pack_header = Struct(f"={len(OpenedHeader.names)}q").pack
_NO_MORE_HEADERS = _pack_header(-1, 0, 0, 0, 0)


class Scheme(NamedTuple):
    """How all the modules of a file are encrypted."""

    aad: bytes | None
    """None in DuckDB's files, which have none. Their headers also leave a page's overhead out of its size."""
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
    """Pages are numbered as everywhere else: the dictionary page, if there is one, is 0."""

    __slots__ = ("_leaf", "_locate", "_row_group", "_scheme", "has_dictionary", "key")

    def __init__(
        self, key: Key, scheme: Scheme, row_group: int, leaf: int, locate: Callable[..., Any]
    ) -> None:
        self.key, self._scheme, self._locate = key, scheme, locate
        self._row_group, self._leaf = row_group, leaf
        self.has_dictionary = False
        """Told by the footer, or by a dictionary's header, which is opened before any other."""

    @property
    def knows_places(self) -> bool:
        """Whether a module that is in another's place is found out."""
        return self._scheme.aad is not None

    def open(self, stored: bytes, module: Module) -> bytes:
        """The plaintext of a module other than a page or its header."""
        if (plaintext := self.key.open(stored, self._aad(module))) is None:
            error = DecryptionError.mismatch(f"the {module.name.lower().replace('_', ' ')}")
            raise self._locate(error, self._row_group, self._leaf)
        return plaintext

    def header_at(self, read: ReadBuffer, offset: int, stop: int, number: int) -> tuple[PageHeader, int]:
        """The header of a page, with the size of all that is stored for it, and where that starts."""
        plaintext, body, _ = self._open_header(read, offset, stop, number)
        if plaintext is None:
            raise DecryptionError.mismatch("the page header")
        return self._decode_header(plaintext), body

    def open_headers(self, read: ReadBuffer, offset: int, stop: int, number: int) -> bytes:
        """The headers from page `number` on as `OpenedHeader`s, up to any that does not match its tag.

        `read` may give more bytes than it is asked for.
        """
        records: list[bytes] = []
        overhead, uncounted = self._scheme.overhead, 0 if self.knows_places else self._scheme.overhead
        # A page's module starts with its length, which saves decoding the header, unless levels come first.
        decodes, latest, latest_body = self._scheme.has_plain_levels, None, 0
        while offset != stop:
            header, body, size = self._open_header(read, offset, stop, number)
            if header is not None:
                records += _pack_header(offset, len(header), body, overhead, uncounted), header
                latest, latest_body, offset, number = header, body, body + size, number + 1
                if not decodes:
                    continue
            elif decodes or latest is None:
                break
            try:
                offset, decodes = latest_body + max(self._decode_header(latest).compressed_page_size, 0), True
            except CorruptFileError:
                break
        return b"".join([*records, _NO_MORE_HEADERS])

    def decrypt_page(self, stored: bytes, number: int, levels: int) -> bytes:
        """The plaintext of one page, whose V2 levels take so many bytes."""
        scheme, rest = self._scheme, len(stored) - LENGTH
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
        """Each module type of a data page is followed by the same of a dictionary page."""
        ordinal, aad = number - self.has_dictionary, self._scheme.aad
        if ordinal < 0 or aad is None:
            return self._aad(module + 1)
        return aad + _pack_page(
            module, self._row_group & _ORDINALS, self._leaf & _ORDINALS, ordinal & _ORDINALS
        )

    def _aad(self, module: int) -> bytes:
        aad = self._scheme.aad
        return (
            b""
            if aad is None
            else aad + _pack_place(module, self._row_group & _ORDINALS, self._leaf & _ORDINALS)
        )

    def _open_header(
        self, read: ReadBuffer, offset: int, stop: int, number: int
    ) -> tuple[bytes | None, int, int]:
        """A header or None, where its page starts, and that page's size if it starts with its length."""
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
        header.compressed_page_size += 0 if self.knows_places else self._scheme.overhead
        return header

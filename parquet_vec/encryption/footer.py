"""An encrypted or signed footer, and the metadata of its chunks, which is decrypted as it is needed."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from parquet_vec.encryption.aes import Key
from parquet_vec.encryption.chunk_cipher import ChunkCipher
from parquet_vec.encryption.file_keys import ENDING_BYTES, FileKeys, KeyName, Protection
from parquet_vec.encryption.keys import Decryption
from parquet_vec.encryption.sealing import sealed
from parquet_vec.encryption.structs import (
    ColumnCryptoMetaData,
    EncryptedColumnChunk,
    FileCryptoMetaData,
    SignedFileMetaData,
)
from parquet_vec.errors import CorruptFileError, DecryptionError, Limits, ParquetError
from parquet_vec.format import thrift
from parquet_vec.format.enums import Module
from parquet_vec.format.footer import Excerpt, Footer
from parquet_vec.format.footer_tables import scan_chunks
from parquet_vec.format.schema.schema import Schema
from parquet_vec.format.schema.types import ColumnDescriptor
from parquet_vec.format.structs import ColumnChunk, Empty
from parquet_vec.format.thrift import Struct
from parquet_vec.kernels.pages.encrypted_modules import share_footer_key
from parquet_vec.kernels.tables import Chunk
from parquet_vec.kernels.text.views import address_of
from parquet_vec.stats import ReadStats
from parquet_vec.storage.source import Source
from parquet_vec.system.lazy import cached_property

_META_DATA_FIELD = b"\x0c\x06"  # the header of field 3, which replaces any earlier field 3 of its struct
_END_OF_STRUCT = b"\0"


class _Opened(NamedTuple):
    cipher: ChunkCipher | None
    struct: bytes | None = None
    """The serialized `ColumnChunk` with its metadata decrypted, or None if the footer has it in plaintext."""


class EncryptedFooter(Footer):
    """The footer of an encrypted file.

    `data` is the footer's plaintext. In it, the metadata of chunks with their own keys is still encrypted.
    """

    _positions: np.ndarray | None = None
    """The chunks' positions in `data`, saved before the chunk table is pointed at decrypted copies."""

    def __init__(
        self,
        file_keys: FileKeys,
        stored: bytes,
        name: str,
        data: bytes,
        start: int,
        limits: Limits,
        is_for_reading: bool = False,
        like: Footer | None = None,
    ) -> None:
        """`stored` is the footer as the file has it. It is empty for an excerpt, which is never pickled."""
        super().__init__(name, data, start, limits, is_for_reading, like)
        self._file_keys = file_keys
        self._stored = stored
        self.decryption = file_keys.decryption
        self.keys = file_keys.by_number
        is_java = (self.created_by or "").startswith("parquet-mr")
        self.scheme = file_keys.scheme._replace(has_plain_levels=is_java)
        self._refused: set[KeyName] = set()
        """The keys that could not be had. Only a read asks for them again."""
        self._opened: dict[tuple[int, int], _Opened] = {}
        self._scanned: list[bytes] = []
        """Decrypted chunk metadata, which is kept alive because rows of the chunk table point into it."""
        self._locate = partial(_locate, self.name, self.schema)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the footer as the file stores it, so the receiver has to decrypt it again."""
        source = self._file_keys.source
        is_encrypted = self._file_keys.protection.has_encrypted_footer
        return open_footer, (self.decryption, source, self._stored, is_encrypted, self.start, self.limits)

    def excerpts(self, groups: Sequence[Sequence[int]]) -> list[Excerpt]:
        """Return excerpts that are sealed, since a pickle must not give away their statistics."""
        return sealed(super().excerpts(groups), self._file_keys)

    def chunk(self, row_group: int, leaf: int, struct: type[Struct] = ColumnChunk) -> Any:
        """Decode a chunk's metadata. Without the chunk's key, it has only what the footer shows."""
        cipher, opened = self._open(row_group, leaf, needs_key=False)
        chunk: Any = thrift.decode(struct, opened)[0] if opened else super().chunk(row_group, leaf, struct)
        if cipher and getattr(chunk, "meta_data", None):
            chunk.meta_data.cipher = cipher
        return chunk

    def require_key(self, row_group: int, column: ColumnDescriptor) -> None:
        self._open_for_reading(row_group, column)

    def cipher(self, row_group: int, leaf: int) -> Any:
        return self._open(row_group, leaf, needs_key=True).cipher

    @cached_property
    def has_locked_chunks(self) -> bool:
        if not self._file_keys.protection.has_encrypted_footer:
            return True
        is_marked = self.scheme.aad is not None
        footer_key = self._file_keys.key(None)
        return share_footer_key(self.tables.chunks, self.data, footer_key.number, is_marked) > 0

    def unlock(self, row_groups: Sequence[int], columns: Sequence[ColumnDescriptor]) -> None:
        rows = self.chunk_numbers(row_groups, [column.index for column in columns]).ravel()
        chunks = self.tables.chunks[rows]
        is_unverified = not self._file_keys.verifies_footer
        is_left = (chunks[:, Chunk.cipher] <= 0) & ((chunks[:, Chunk.encryption] >= 0) | is_unverified)
        if is_left.any():
            locked = (divmod(position, len(columns)) for position in np.flatnonzero(is_left).tolist())
            opened = [self._open_for_reading(row_groups[group], columns[column]) for group, column in locked]
            self._fill_rows(rows[is_left], opened)

    def _fill_rows(self, rows: np.ndarray, opened: list[_Opened]) -> None:
        chunks = self.tables.chunks
        if structs := [struct for _, struct in opened if struct]:
            # Another thread may be about to change the positions, so only the first copy is kept.
            if self._positions is None:
                vars(self).setdefault("_positions", chunks[:, Chunk.position].copy())
            data, table = scan_chunks(structs)
            self._scanned.append(data)
            table[:, Chunk.position] += address_of(data) - address_of(self.data)
            replaced = rows[[bool(struct) for _, struct in opened]]
            chunks[replaced, : Chunk.encryption] = table[:, : Chunk.encryption]
        chunks[rows, Chunk.cipher] = [cipher.key.number if cipher else 0 for cipher, _ in opened]

    def _position(self, row_group: int, leaf: int) -> int:
        position = super()._position(row_group, leaf)
        if self._positions is None:
            return position
        return self._positions.item(self.first_chunk(row_group) + leaf)

    def _open_for_reading(self, row_group: int, column: ColumnDescriptor) -> _Opened:
        opened = self._open(row_group, column.index, needs_key=True)
        keys = self._file_keys
        if not (opened.cipher or keys.verifies_footer) and keys.ring.given_for(column.stored_path):
            problem = "the column has a key in column_keys, but is not encrypted"
            raise DecryptionError(problem, self.name, row_group, column.path)
        return opened

    def _open(self, row_group: int, leaf: int, needs_key: bool) -> _Opened:
        if opened := self._opened.get((row_group, leaf)):
            return opened
        try:
            position = self._position(row_group, leaf)
            chunk, end = thrift.decode(EncryptedColumnChunk, self.data, position)
            # DuckDB encrypts every column, and marks none.
            if not (chunk.crypto_metadata or self.scheme.aad is None):
                return self._opened.setdefault((row_group, leaf), _Opened(None))
            if not (key := self._column_key(chunk.crypto_metadata, needs_key)):
                return _Opened(None)
            cipher = ChunkCipher(key, self.scheme, row_group, leaf, self._locate)
            struct = None
            if chunk.encrypted_column_metadata is not None:
                meta = cipher.open(chunk.encrypted_column_metadata, Module.COLUMN_METADATA)
                meta = meta[: thrift.decode(Empty, meta)[1]]  # parquet-mr pads it
                struct = b"".join([self.data[position : end - 1], _META_DATA_FIELD, meta, _END_OF_STRUCT])
        except ParquetError as error:
            self._locate(error, row_group, leaf)
            raise
        return self._opened.setdefault((row_group, leaf), _Opened(cipher, struct))

    def _column_key(self, crypto: ColumnCryptoMetaData | None, is_needed: bool) -> Key | None:
        with_column_key = crypto.with_column_key if crypto else None
        name: KeyName = None
        if with_column_key:
            name = (
                tuple(part.decode(errors="replace") for part in with_column_key.path_in_schema),
                with_column_key.key_metadata,
            )
        try:
            return self._file_keys.key(name) if is_needed or name not in self._refused else None
        except DecryptionError:
            self._refused.add(name)
            if is_needed:
                raise
            return None


def open_footer(
    decryption: Decryption,
    source: Source,
    stored: bytes,
    is_encrypted: bool,
    start: int,
    limits: Limits,
    is_for_reading: bool = False,
    like: Footer | None = None,
) -> EncryptedFooter:
    """Decrypt a stored footer if it `is_encrypted`, and otherwise verify its signature."""
    struct: Any = FileCryptoMetaData if is_encrypted else SignedFileMetaData
    try:
        found, end = thrift.decode(struct, stored)
    except CorruptFileError as error:
        raise DecryptionError(f"the footer cannot be verified: {error.problem}") from None
    if found.algorithm is None and not is_encrypted:
        raise DecryptionError("the file is not encrypted, so it may not be the one meant")
    protection = Protection(found.algorithm, found.key_metadata, is_encrypted)
    keys = FileKeys(decryption, source, limits, protection, stored[-ENDING_BYTES:])
    data = keys.decrypt_footer(stored[end:]) if is_encrypted else stored[:end]
    if keys.verifies_footer and not is_encrypted:
        keys.verify_footer(data, stored[end:])
    return EncryptedFooter(keys, stored, source.name, data, start, limits, is_for_reading, like)


def open_sealed_excerpt(
    excerpt: Excerpt, decryption: Decryption, source: Source, limits: Limits, stats: ReadStats
) -> Footer | None:
    """Return the footer of a sealed excerpt, or None if it was sealed with other keys."""
    try:
        opened = excerpt.seal.open(excerpt, decryption, source, limits, stats)
    except DecryptionError as error:
        error.at(source.name)
        raise
    if opened is None:
        return None
    keys, plaintext = opened
    return plaintext.footer(source.name, limits, partial(EncryptedFooter, keys, b""))


def _locate(name: str, schema: Schema, error: ParquetError, row_group: int, leaf: int) -> ParquetError:
    return error.at(name, row_group, schema.column(leaf).path)

"""The Thrift structs that say how a file and its chunks are encrypted."""

from __future__ import annotations

from collections.abc import Sequence

from parquet_vec.format.thrift import BINARY, BOOL, Struct, field, list_of


class AadFields(Struct):
    aad_prefix: bytes = field(1, BINARY, b"")
    aad_file_unique: bytes = field(2, BINARY, b"")
    supply_aad_prefix: bool = field(3, BOOL, False)


class EncryptionAlgorithm(Struct):
    gcm: AadFields | None = field(1, AadFields)
    gcm_ctr: AadFields | None = field(2, AadFields)


class FileCryptoMetaData(Struct):
    """What comes before an encrypted footer."""

    algorithm: EncryptionAlgorithm | None = field(1, EncryptionAlgorithm)
    key_metadata: bytes = field(2, BINARY, b"")


class SignedFileMetaData(Struct):
    """The same fields, as a plaintext footer holds them."""

    algorithm: EncryptionAlgorithm | None = field(8, EncryptionAlgorithm)
    key_metadata: bytes = field(9, BINARY, b"")


class EncryptionWithColumnKey(Struct):
    path_in_schema: Sequence[bytes] = field(1, list_of(BINARY), ())
    key_metadata: bytes = field(2, BINARY, b"")


class ColumnCryptoMetaData(Struct):
    with_column_key: EncryptionWithColumnKey | None = field(2, EncryptionWithColumnKey)


class EncryptedColumnChunk(Struct):
    crypto_metadata: ColumnCryptoMetaData | None = field(8, ColumnCryptoMetaData)
    encrypted_column_metadata: bytes | None = field(9, BINARY)

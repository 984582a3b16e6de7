"""What decrypts one file: its scheme, and those of its keys that have been needed so far."""

from __future__ import annotations

from hmac import compare_digest
from itertools import count
from typing import NamedTuple

from parquet_vec.encryption.aes import Key
from parquet_vec.encryption.chunk_cipher import Scheme
from parquet_vec.encryption.key_material import MaterialFile
from parquet_vec.encryption.key_ring import KeyRing
from parquet_vec.encryption.keys import Decryption
from parquet_vec.encryption.structs import EncryptionAlgorithm
from parquet_vec.errors import DecryptionError, Limits
from parquet_vec.format.enums import Module
from parquet_vec.kernels.pages.encrypted_modules import NONCE, TAG
from parquet_vec.storage.source import Source

KeyName = tuple[tuple[str, ...], bytes] | None
"""A column's path and key metadata, or None for the footer's key."""

ENDING_BYTES = NONCE + TAG
_FILE_ID_BYTES = 8  # the length of `aad_file_unique` from parquet-java, Arrow C++ and arrow-rs
_NUMBERS = count(1)


class Protection(NamedTuple):
    """What a file says in plaintext about its encryption."""

    algorithm: EncryptionAlgorithm | None
    footer_key_metadata: bytes
    has_encrypted_footer: bool
    """True if the footer is encrypted, and False if it is in plaintext and signed."""


class FileKeys:
    """The keys of one file, which its footer and the excerpts of that footer can share."""

    def __init__(
        self, decryption: Decryption, source: Source, limits: Limits, protection: Protection, ending: bytes
    ) -> None:
        self.decryption = decryption
        self.source = source
        self.limits = limits
        self.protection = protection
        self.ending = ending
        """The last bytes of the stored footer, which hold its tag."""
        self.scheme = _scheme(protection.algorithm, decryption)
        self.ring = KeyRing(decryption, MaterialFile(source, limits))
        self.verifies_footer = protection.has_encrypted_footer or self.ring.offers_footer_key
        self.by_number: dict[int, Key] = {}
        """The keys by the numbers that `Chunk.cipher` has."""
        self._by_name: dict[KeyName, Key] = {}

    def key(self, name: KeyName) -> Key:
        """Return a key, which is looked for when it is first needed."""
        if name not in self._by_name:
            key = Key(self.ring.column_key(*name) if name else self.footer_key_bytes(), next(_NUMBERS))
            self.by_number[key.number] = key
            self._by_name[name] = key
        return self._by_name[name]

    def footer_key_bytes(self) -> bytes:
        """Return the key that the footer is encrypted or signed with."""
        return self.ring.footer_key(self.protection.footer_key_metadata)

    def decrypt_footer(self, module: bytes) -> bytes:
        """Return an encrypted footer in plaintext. DuckDB's has no AAD, which `scheme` then records."""
        key = self.key(None)
        aad = self.scheme.aad or b""
        data = key.open(module, aad + bytes([Module.FOOTER]))
        if data is None and not aad and not self.scheme.has_ctr_pages:
            data = key.open(module, b"")
            self.scheme = self.scheme._replace(aad=None)
        if data is None:
            raise DecryptionError.mismatch("the footer")
        return data

    def verify_footer(self, data: bytes, signature: bytes) -> None:
        """Raise unless a plaintext footer matches its signature."""
        aad = (self.scheme.aad or b"") + bytes([Module.FOOTER])
        nonce = signature[:NONCE]
        is_whole = len(signature) == NONCE + TAG
        if not is_whole or not compare_digest(
            self.key(None).gcm.encrypt(nonce, data, aad)[-TAG:], signature[NONCE:]
        ):
            raise DecryptionError.mismatch("the footer", "signature")


def _scheme(algorithm: EncryptionAlgorithm | None, decryption: Decryption) -> Scheme:
    if not (algorithm and (fields := algorithm.gcm or algorithm.gcm_ctr)):
        raise DecryptionError("the file's algorithm is neither AES_GCM_V1 nor AES_GCM_CTR_V1")
    given = decryption.aad_prefix
    if fields.supply_aad_prefix and not given:
        raise DecryptionError(
            "the file does not store its AAD prefix; give it to the Decryption as aad_prefix"
        )
    if given and not fields.supply_aad_prefix and given != fields.aad_prefix:
        raise DecryptionError(f"the file's AAD prefix is {fields.aad_prefix[:200]!r}, and not the one given")
    # Tags cover the prefix and the identifier joined, so only a fixed length shows where the prefix ends.
    if given and len(fields.aad_file_unique) != _FILE_ID_BYTES:
        raise DecryptionError(
            "the file's AAD prefix cannot be verified: the identifier after it has "
            f"{len(fields.aad_file_unique):,} bytes, where writers use {_FILE_ID_BYTES}"
        )
    return Scheme((given or fields.aad_prefix) + fields.aad_file_unique, fields is algorithm.gcm_ctr)

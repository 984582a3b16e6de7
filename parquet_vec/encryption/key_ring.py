"""Finds the keys of one file: among those given, or by asking for them."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Mapping
from typing import Any

from parquet_vec.encryption import key_material
from parquet_vec.encryption.aes import AESGCM
from parquet_vec.encryption.keys import BYTES, KEY_SIZES, Decryption
from parquet_vec.errors import DecryptionError


class KeyRing:
    """Finds one file's keys. `read_material` returns the key material that lies beside the file."""

    def __init__(self, decryption: Decryption, read_material: Callable[[], Mapping[str, Any]]) -> None:
        self._given = decryption
        self._read_material = read_material
        self._wrappers: dict[bytes, AESGCM] = {}
        can_fetch = decryption._key_retriever is not None or decryption._kms is not None
        self.offers_footer_key = can_fetch or decryption._footer_key is not None

    def given_for(self, path: tuple[str, ...]) -> bytes | None:
        """Return the key in `column_keys` for a leaf or the nearest group around it, or None."""
        for depth in range(len(path), 0, -1):
            if key := self._given._column_keys.get(".".join(path[:depth])):
                return key
        return None

    def footer_key(self, metadata: bytes) -> bytes:
        """Return the key that the footer is encrypted or signed with."""
        return self._given._footer_key or self._fetch(metadata, "the footer's key", "footer_key")

    def column_key(self, path: tuple[str, ...], metadata: bytes) -> bytes:
        """Return the key of a column that has its own."""
        return self.given_for(path) or self._fetch(metadata, "the column's key", "column_keys")

    def _fetch(self, metadata: bytes, what: str, option: str) -> bytes:
        retriever = self._given._key_retriever
        kms = self._given._kms
        if kms is not None and (material := key_material.find(metadata, self._read_material)):
            key = self._ask(kms.unwrap_key, (material.for_kms, material.master_key), "kms", what)
            if material.data_key is None:
                return key
            return material.unwrap(self._wrappers.get(key) or self._wrappers.setdefault(key, AESGCM(key)))
        if retriever is not None:
            return self._ask(retriever, (metadata,), "key_retriever", what)
        others = "kms" if key_material.is_described_by(metadata) else "key_retriever"
        raise DecryptionError(f"{what} is missing; give it to the Decryption by {option} or {others}")

    def _ask(self, function: Callable[..., Any], question: tuple[Any, ...], who: str, what: str) -> bytes:
        if question in (fetched := self._given._fetched):
            return fetched[question]
        # A lock that is held during a fork stays held in the child, so each process has its own.
        with self._given._locks.setdefault(os.getpid(), threading.RLock()):
            if question not in fetched:
                try:
                    key = function(*question)
                except Exception as error:  # its message is not repeated, since it may hold a key
                    raise DecryptionError(f"{who} raised {type(error).__name__} for {what}") from error
                if key is None:
                    raise DecryptionError(f"{who} does not have {what}")
                if not isinstance(key, BYTES) or len(bytes(key)) not in KEY_SIZES:
                    raise DecryptionError(f"what {who} gave for {what} is not 16, 24 or 32 bytes")
                fetched[question] = bytes(key)
            return fetched[question]

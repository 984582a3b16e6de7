"""`Decryption`: the keys that a user gives, and those that are fetched for it."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Hashable, Mapping
from typing import Any

from parquet_vec.errors import DecryptionError

KEY_SIZES = (16, 24, 32)
_BYTES = bytes | bytearray | memoryview


class Decryption:
    """Where the keys of encrypted files come from. Those given outright are preferred to those fetched.

    `column_keys` maps dotted paths to keys. `key_retriever` is called with a key's metadata. `kms` has
    `unwrap_key(wrapped_key, master_key_identifier)`, for the key material that pyarrow and Spark write.
    A key is fetched once, and kept for as long as this object lasts. It is never pickled.
    """

    def __init__(
        self,
        footer_key: bytes | None = None,
        column_keys: Mapping[str, bytes] | None = None,
        key_retriever: Callable[[bytes], bytes | None] | None = None,
        kms: Any = None,
        aad_prefix: bytes | str | None = None,
    ) -> None:
        # No message shows what was given: a key may be in the wrong place.
        if not isinstance(column_keys or {}, Mapping) or not all(
            isinstance(p, str) for p in column_keys or ()
        ):
            raise TypeError("column_keys must map the dotted paths of columns to their keys")
        if key_retriever is not None and not callable(key_retriever):
            raise TypeError("key_retriever must be a function of a key's metadata")
        if kms is not None and not callable(getattr(kms, "unwrap_key", None)):
            raise TypeError("kms must have a method unwrap_key(wrapped_key, master_key_identifier)")
        if not isinstance(aad_prefix, _BYTES | str | None):
            raise TypeError(f"aad_prefix must be bytes or text, not {type(aad_prefix).__name__}")
        self._footer_key = None if footer_key is None else _checked(footer_key, "footer_key")
        self._column_keys = {
            path: _checked(key, "each key in column_keys") for path, key in (column_keys or {}).items()
        }
        self._key_retriever, self._kms = key_retriever, kms
        self.aad_prefix = aad_prefix.encode() if isinstance(aad_prefix, str) else bytes(aad_prefix or b"")
        self._fetched: dict[Hashable, bytes] = {}
        self._locks: dict[int, Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        given = self._footer_key, self._column_keys, self._key_retriever, self._kms, self.aad_prefix
        return type(self), given

    def __repr__(self) -> str:
        names = "footer_key", "column_keys", "key_retriever", "kms", "aad_prefix"
        given = [name for name, value in zip(names, self.__reduce__()[1], strict=True) if value]
        return f"<Decryption with {', '.join(given) or 'no keys'}>"


class KeyRing:
    """The keys of one file. `read_material` gives the key material that lies beside it."""

    def __init__(self, decryption: Decryption, read_material: Callable[[], Mapping[str, Any]]) -> None:
        self._given, self._read_material = decryption, read_material
        self._can_fetch = decryption._key_retriever is not None or decryption._kms is not None
        self.offers_footer_key = self._can_fetch or decryption._footer_key is not None

    def given_for(self, path: str) -> bytes | None:
        """The key in `column_keys` for a leaf, or else for the nearest group that it is in."""
        while path and path not in self._given._column_keys:
            path = path.rpartition(".")[0]
        return self._given._column_keys.get(path)

    def footer_key(self, metadata: bytes) -> bytes:
        """The key that the footer is encrypted or signed with."""
        return self._given._footer_key or self._fetch(metadata, "the footer's key", "footer_key")

    def column_key(self, path: str, metadata: bytes) -> bytes:
        """The key of a column that has its own."""
        return self.given_for(path) or self._fetch(metadata, "the column's key", "column_keys")

    def _fetch(self, metadata: bytes, what: str, option: str) -> bytes:
        from parquet_vec.encryption import key_material

        retriever, kms = self._given._key_retriever, self._given._kms
        if kms is not None and (material := key_material.find(metadata, self._read_material)):
            return material.unwrap(lambda *wrapped: self._ask(kms.unwrap_key, wrapped, "kms", what))
        if retriever is not None:
            return self._ask(retriever, (metadata,), "key_retriever", what)
        others = "kms" if key_material.is_described_by(metadata) else "key_retriever"
        raise DecryptionError(f"{what} is missing; give it to the Decryption by {option} or {others}")

    def _ask(self, function: Callable[..., Any], question: tuple[Any, ...], who: str, what: str) -> bytes:
        fetched = self._given._fetched
        # A lock that is held during a fork stays held in the child, so each process has its own.
        with self._given._locks.setdefault(os.getpid(), threading.RLock()):
            if question not in fetched:
                try:
                    key = function(*question)
                except Exception as error:  # its words are not repeated, since they may hold a key
                    raise DecryptionError(f"{who} raised {type(error).__name__} for {what}") from error
                if key is None:
                    raise DecryptionError(f"{who} does not have {what}")
                if not isinstance(key, _BYTES) or len(bytes(key)) not in KEY_SIZES:
                    raise DecryptionError(f"what {who} gave for {what} is not 16, 24 or 32 bytes")
                fetched[question] = bytes(key)
            return fetched[question]


def _checked(key: bytes, what: str) -> bytes:
    if not isinstance(key, _BYTES):
        raise TypeError(f"{what} must be bytes, not {type(key).__name__}")
    if len(key := bytes(key)) not in KEY_SIZES:
        raise ValueError(f"{what} must be 16, 24 or 32 bytes long, not {len(key)}")
    return key

"""`Decryption`: the keys that a user gives, and where others come from. `KeyRing` uses its private parts."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from typing import Any

KEY_SIZES = (16, 24, 32)
BYTES = bytes | bytearray | memoryview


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
        if not isinstance(aad_prefix, BYTES | str | None):
            raise TypeError(f"aad_prefix must be bytes or text, not {type(aad_prefix).__name__}")
        self._footer_key = None if footer_key is None else _checked(footer_key, "footer_key")
        self._column_keys = {
            path: _checked(key, "each key in column_keys") for path, key in (column_keys or {}).items()
        }
        self._key_retriever = key_retriever
        self._kms = kms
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


def _checked(key: bytes, what: str) -> bytes:
    if not isinstance(key, BYTES):
        raise TypeError(f"{what} must be bytes, not {type(key).__name__}")
    if len(key := bytes(key)) not in KEY_SIZES:
        raise ValueError(f"{what} must be 16, 24 or 32 bytes long, not {len(key)}")
    return key

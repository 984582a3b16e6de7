"""The wrapped keys that pyarrow and Spark write, as JSON: in a key's metadata, or in a file beside the data.

A KMS unwraps the data key itself. With double wrapping, it unwraps a key that many data keys are under.
"""

from __future__ import annotations

import json
from binascii import a2b_base64
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from parquet_vec.encryption.aes import AESGCM, InvalidTag
from parquet_vec.encryption.keys import KEY_SIZES
from parquet_vec.errors import DecryptionError, Limits
from parquet_vec.kernels.pages.encrypted_modules import NONCE
from parquet_vec.stats import ReadStats
from parquet_vec.storage.source import Source

_TYPE = "PKMT1"
_FILE_NAME = "_KEY_MATERIAL_FOR_{}.json"


class KeyMaterial(NamedTuple):
    """A wrapped data key. `for_kms` is the wrapped key that the KMS is asked to unwrap."""

    master_key: str
    for_kms: str
    data_key: bytes | None = None
    """With double wrapping, the nonce, ciphertext and tag of the data key."""
    aad: bytes = b""

    def unwrap(self, wrapper: AESGCM) -> bytes:
        """Decrypt a doubly wrapped data key with the key that the KMS has unwrapped."""
        stored = self.data_key or b""
        try:
            key = wrapper.decrypt(stored[:NONCE], stored[NONCE:], self.aad)
        except (InvalidTag, ValueError):
            key = b""
        if len(key) not in KEY_SIZES:
            raise DecryptionError("the key that kms gave is wrong, or the key material has been changed")
        return key


def is_described_by(metadata: bytes) -> bool:
    """Whether a key's metadata holds key material, or refers to some."""
    return _parse(metadata).get("keyMaterialType") == _TYPE


def find(metadata: bytes, read_beside: Callable[[], Mapping[str, Any]]) -> KeyMaterial | None:
    """Return the material that a key's metadata holds or refers to, or None for other metadata."""
    if (fields := _parse(metadata)).get("keyMaterialType") != _TYPE:
        return None
    if not fields.get("internalStorage"):
        fields = _parse(read_beside().get(_text(fields, "keyReference"), ""))
    master_key = _text(fields, "masterKeyID")
    data_key = _text(fields, "wrappedDEK")
    if not fields.get("doubleWrapping"):
        return KeyMaterial(master_key, data_key)
    try:
        aad = a2b_base64(_text(fields, "keyEncryptionKeyID"))
        return KeyMaterial(master_key, _text(fields, "wrappedKEK"), a2b_base64(data_key), aad)
    except ValueError:
        raise DecryptionError("the key material is not valid Base64") from None


class MaterialFile:
    """A callable that returns the file of key material beside a source. It reads that file once."""

    _contents: Mapping[str, Any] | None = None

    def __init__(self, source: Source, limits: Limits) -> None:
        self._source = source
        self._limits = limits

    def __call__(self) -> Mapping[str, Any]:
        if self._contents is None:
            self._contents = _parse(self._read())
        return self._contents

    def _read(self) -> bytes:
        try:
            if (beside := self._source.beside(_FILE_NAME.format)) is None:
                raise DecryptionError("the key material lies beside the file, so read it by its path or URL")
            reader = beside.open()
        except FileNotFoundError as error:
            name = _FILE_NAME.format("<its name>")
            raise DecryptionError(f"the key material is missing: no {name} lies beside the file") from error
        self._limits.check("footer_bytes", beside.size, "the key material's size")
        return reader.read(0, beside.size, ReadStats())


def _parse(text: Any) -> Mapping[str, Any]:
    try:
        fields = json.loads(text.decode() if isinstance(text, bytes) else text)
    except (TypeError, ValueError, RecursionError):
        return {}
    return fields if isinstance(fields, dict) else {}


def _text(fields: Mapping[str, Any], name: str) -> str:
    if not isinstance(value := fields.get(name), str):
        raise DecryptionError(f"the key material is incomplete: it has no {name}")
    return value

"""AES, from the `cryptography` package.

`kernels/pages/encrypted_modules.py` has the form in which a file stores a module.
"""

from __future__ import annotations

from struct import Struct
from typing import Any

from parquet_vec.extras import require
from parquet_vec.kernels.pages.encrypted_modules import GCM_OVERHEAD, LENGTH, NONCE

require("cryptography")

from cryptography.exceptions import InvalidTag  # noqa: E402
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes  # noqa: E402
from cryptography.hazmat.primitives.ciphers.aead import AESGCM, AESSIV  # noqa: E402

__all__ = ["AESGCM", "AESSIV", "InvalidTag"]

CIPHERTEXT = LENGTH + NONCE
"""Where it starts in a module."""
FIRST_COUNTER = (1).to_bytes(4, "big")
length_at = Struct("<I").unpack_from


class Key:
    """A key, ready for any number of threads."""

    __slots__ = ("_key", "decrypt_into", "gcm", "number")

    def __init__(self, key: bytes, number: int = 0) -> None:
        self._key, self.gcm, self.number = key, AESGCM(key), number
        self.decrypt_into = self.gcm.decrypt_into

    def open(self, module: Any, aad: bytes) -> bytes | None:
        """The plaintext of a GCM module; None unless its length and its tag are right."""
        if len(module) < GCM_OVERHEAD or length_at(module)[0] != len(module) - LENGTH:
            return None
        try:
            return self.gcm.decrypt(module[LENGTH:CIPHERTEXT], module[CIPHERTEXT:], aad)
        except (InvalidTag, OverflowError):
            return None

    def counter_mode(self, nonce: bytes = bytes(NONCE)) -> Any:
        """A CTR decryptor for one thread."""
        return Cipher(algorithms.AES(self._key), modes.CTR(nonce + FIRST_COUNTER)).decryptor()

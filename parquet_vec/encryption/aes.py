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
"""The offset at which a module's ciphertext starts."""
FIRST_COUNTER = (1).to_bytes(4, "big")
length_at = Struct("<I").unpack_from


class Key:
    """An AES key, which threads may share. `number` is how the chunk table refers to it."""

    __slots__ = ("_key", "decrypt_into", "gcm", "number")

    def __init__(self, key: bytes, number: int = 0) -> None:
        self._key = key
        self.gcm = AESGCM(key)
        self.number = number
        self.decrypt_into = self.gcm.decrypt_into

    def open(self, module: Any, aad: bytes) -> bytes | None:
        """Return the plaintext of a GCM module, or None if its length or its tag is wrong."""
        if len(module) < GCM_OVERHEAD or length_at(module)[0] != len(module) - LENGTH:
            return None
        try:
            return self.gcm.decrypt(module[LENGTH:CIPHERTEXT], module[CIPHERTEXT:], aad)
        except (InvalidTag, OverflowError):
            return None

    def counter_mode(self, nonce: bytes = bytes(NONCE)) -> Any:
        """Return a CTR decryptor for one thread.

        Making one costs more than decrypting a small page, so reset its nonce to use it for many pages.
        """
        return Cipher(algorithms.AES(self._key), modes.CTR(nonce + FIRST_COUNTER)).decryptor()

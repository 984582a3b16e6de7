"""AES, from the `cryptography` package, and the form in which a file stores what it encrypts.

module := <length of the rest, 4 bytes> <nonce, 12 bytes> <ciphertext> [<tag, 16 bytes>, unless under CTR]
"""

from __future__ import annotations

from struct import Struct
from typing import Any

from parquet_vec.extras import require

require("cryptography")

from cryptography.exceptions import InvalidTag  # noqa: E402
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes  # noqa: E402
from cryptography.hazmat.primitives.ciphers.aead import AESGCM  # noqa: E402

__all__ = ["AESGCM", "InvalidTag"]

LENGTH, NONCE, TAG = 4, 12, 16
CIPHERTEXT = LENGTH + NONCE
"""Where it starts in a module."""
OVERHEAD = CIPHERTEXT + TAG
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
        if len(module) < OVERHEAD or length_at(module)[0] != len(module) - LENGTH:
            return None
        try:
            return self.gcm.decrypt(module[LENGTH:CIPHERTEXT], module[CIPHERTEXT:], aad)
        except (InvalidTag, OverflowError):
            return None

    def counter_mode(self, nonce: bytes = bytes(NONCE)) -> Any:
        """A CTR decryptor for one thread."""
        return Cipher(algorithms.AES(self._key), modes.CTR(nonce + FIRST_COUNTER)).decryptor()

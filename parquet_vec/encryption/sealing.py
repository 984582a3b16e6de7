"""Encrypts the excerpts of a footer, so that a pickled split can carry one without giving it away.

The seal's key is derived from the footer's key, the file's AAD and the last bytes of the stored footer. So
only someone who could read the footer itself can open an excerpt or forge one. The last bytes hold the
footer's tag and are never pickled, which keeps an excerpt secret even beside a pickled `footer_key`.
"""

from __future__ import annotations

import hmac
from typing import Any

from parquet_vec.encryption.aes import AESSIV, InvalidTag
from parquet_vec.encryption.file_keys import FileKeys
from parquet_vec.encryption.keys import Decryption
from parquet_vec.errors import Limits
from parquet_vec.format.footer import Excerpt
from parquet_vec.format.trailer import TRAILER_BYTES
from parquet_vec.stats import ReadStats
from parquet_vec.storage.source import Source

_PURPOSE = b"parquet_vec footer excerpt"


def sealed(excerpts: list[Excerpt], keys: FileKeys) -> list[Excerpt]:
    """Return the excerpts of one footer encrypted. They go on sharing one head and one tail."""
    seal = Seal(keys)
    encrypt = _cipher(keys).encrypt
    head, tail = encrypt(excerpts[0].head, None), encrypt(excerpts[0].tail, None)
    return [
        excerpt._replace(head=head, structs=encrypt(excerpt.structs, None), tail=tail, seal=seal)
        for excerpt in excerpts
    ]


class Seal:
    """Opens the excerpts of one footer. Its pickle holds only what the file says in plaintext."""

    def __init__(self, keys: FileKeys) -> None:
        self._protection = keys.protection
        self._has_aad = keys.scheme.aad is not None
        self._ending_bytes = len(keys.ending)
        self._latest_keys: FileKeys | None = keys
        """Kept so that the splits of one file do not each read its ending and its key material."""

    def open(
        self, excerpt: Excerpt, decryption: Decryption, source: Source, limits: Limits, stats: ReadStats
    ) -> tuple[FileKeys, Excerpt] | None:
        """Return the file's keys and an excerpt in plaintext, or None if it was sealed with other keys."""
        keys = self._latest_keys
        if keys is None or (keys.decryption, keys.limits) != (decryption, limits):
            reader = source.open()
            ending = reader.read(source.size - TRAILER_BYTES - self._ending_bytes, self._ending_bytes, stats)
            keys = FileKeys(decryption, source, limits, self._protection, ending)
            if not self._has_aad:
                keys.scheme = keys.scheme._replace(aad=None)
            self._latest_keys = keys
        decrypt = _cipher(keys).decrypt
        try:
            head, tail = decrypt(excerpt.head, None), decrypt(excerpt.tail, None)
            structs = decrypt(excerpt.structs, None)
        except InvalidTag:
            return None
        return keys, excerpt._replace(head=head, structs=structs, tail=tail, seal=None)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_latest_keys": None}


def _cipher(keys: FileKeys) -> AESSIV:
    """AES-SIV takes no nonce, so the same plan always gives the same pickles."""
    footer_key = keys.footer_key_bytes() if keys.verifies_footer else b""
    context = b"".join([_PURPOSE, bytes([len(footer_key)]), keys.ending, keys.scheme.aad or b""])
    return AESSIV(hmac.digest(footer_key, context, "sha256"))

"""Encrypted files, as pyarrow writes them."""

import base64
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow.parquet.encryption as pe

from bench.data.files import Data, Random

KEY = b"0123456789012345"


class Kms(pe.KmsClient):
    """A KMS that takes no time, and so keeps no secret."""

    def wrap_key(self, key: bytes, master_key: str) -> bytes:
        """The key, as text."""
        return base64.b64encode(key)

    def unwrap_key(self, wrapped: str, master_key: str) -> bytes:
        """The key again."""
        return base64.b64decode(wrapped)


@dataclass(frozen=True)
class Encrypted:
    """A file under `KEY`, or with a wrapped key for each column."""

    file: Random
    algorithm: str = "AES_GCM_V1"
    has_column_keys: bool = False

    def _properties(self) -> Any:
        if not self.has_column_keys:
            return pe.create_encryption_properties(KEY, encryption_algorithm=self.algorithm)
        columns = {"columns": list(self.file.columns)}
        config = pe.EncryptionConfiguration(
            "footer", column_keys=columns, encryption_algorithm=self.algorithm
        )
        return pe.CryptoFactory(lambda _: Kms()).file_encryption_properties(pe.KmsConnectionConfig(), config)

    def write(self, path: Path, data: Data) -> None:
        """Write it at `path`."""
        replace(self.file, options=self.file.options | {"encryption_properties": self._properties()}).write(
            path, data
        )

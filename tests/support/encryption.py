"""Encrypted files, as pyarrow and DuckDB write them; and where their modules lie."""

import base64
import io
import os

import pyarrow.parquet as pq
import pyarrow.parquet.encryption as pe
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

KEY = b"0123456789012345"
APACHE_KEYS = {"kf": KEY, "kc1": b"1234567890123450", "kc2": b"1234567890123451"}
"""The published keys of Apache's test files."""


class Kms(pe.KmsClient):
    """Wraps keys as the KMS of Apache's tests does, and notes what it is asked."""

    def __init__(self, master_keys=APACHE_KEYS):
        super().__init__()
        self.master_keys, self.asked, self.given = master_keys, [], []

    def __reduce__(self):
        return Kms, (self.master_keys,)

    def wrap_key(self, key, master):
        nonce = os.urandom(12)
        return base64.b64encode(nonce + AESGCM(self.master_keys[master]).encrypt(nonce, key, master.encode()))

    def unwrap_key(self, wrapped, master):
        self.asked.append(master)
        data = base64.b64decode(wrapped)
        self.given.append(AESGCM(self.master_keys[master]).decrypt(data[:12], data[12:], master.encode()))
        return self.given[-1]


def with_key(table, key=KEY, encryption=(), **options):
    """A file with one key for everything."""
    properties = pe.create_encryption_properties(key, **dict(encryption))
    pq.write_table(table, out := io.BytesIO(), encryption_properties=properties, **options)
    return out.getvalue()


def with_kms(table, path, column_keys, encryption=(), **options):
    """Write a file whose keys are wrapped by the master keys of `Kms`, and return its path."""
    config = pe.EncryptionConfiguration(footer_key="kf", column_keys=column_keys, **dict(encryption))
    factory = pe.CryptoFactory(lambda _: Kms())
    properties = factory.file_encryption_properties(pe.KmsConnectionConfig(), config, str(path))
    pq.write_table(table, path, encryption_properties=properties, **options)
    return path


def by_duckdb(query, path, key=KEY):
    """Write a query's rows, and return the path."""
    import duckdb

    with duckdb.connect() as connection:
        connection.execute("SET force_mbedtls_unsafe = true")  # or it wants to download an extension
        connection.execute(f"PRAGMA add_parquet_key('key', '{key.decode()}')")
        connection.execute(
            f"COPY ({query}) TO '{path}' (FORMAT parquet, ENCRYPTION_CONFIG {{footer_key: 'key'}})"
        )
    return path


def modules(data):
    """The (start, stop) of each module before the footer, in a file that has nothing else there."""
    found, start, end = [], 4, footer_start(data)
    while start < end:
        found.append((start, start := start + 4 + int.from_bytes(data[start : start + 4], "little")))
    return found


def footer_start(data):
    """Where the footer starts, or what comes before an encrypted one."""
    return len(data) - 8 - int.from_bytes(data[-8:-4], "little")


def flipped(data, position, bit=1):
    """The bytes with one bit changed."""
    return data[:position] + bytes([data[position] ^ bit]) + data[position + 1 :]

"""Reads of an encrypted file that is damaged: by someone without the key, or under tags that match."""

import random
import struct
from contextlib import ExitStack
from functools import cache
from itertools import product
from typing import NamedTuple

import pyarrow as pa
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

import parquet_vec as pv
from parquet_vec.encryption.structs import FileCryptoMetaData, SignedFileMetaData
from parquet_vec.format import thrift
from tests.fuzz.file_cases import LIMITS, on_disk, read_batches, read_metadata, read_table
from tests.fuzz.mutations import damaged_bytes
from tests.support.encryption import KEY, footer_start, modules, with_key
from tests.support.thresholds import small_thresholds

_GCM, _NONCE, _IDENTIFIER = AESGCM(KEY), bytes(12), b"the file"
_SUFFIXES = [
    struct.pack("<Bhh", module, row_group, leaf) + page
    for module, row_group, leaf in product(range(1, 8), range(2), range(2))
    for page in ([struct.pack("<h", number) for number in range(4)] if module in (2, 4) else [b""])
]
_COLUMNS = [
    [None if n % 5 == 0 else f"more than twelve bytes {n % 7}" for n in range(120)],
    [list(range(n % 3)) for n in range(120)],
    [n / 2 for n in range(120)],
]


class _Module(NamedTuple):
    start: int
    aad: bytes | None
    """Less the file's identifier. None under CTR."""
    plaintext: bytes


def _ctr(nonce, data):
    return Cipher(algorithms.AES(KEY), modes.CTR(nonce + b"\0\0\0\1")).encryptor().update(data)


class Specimen:
    """A file in plaintext modules. Its nonces and identifier are fixed, so that a seed repeats a case."""

    def __init__(self, data, is_ctr):
        self.is_ctr, self._is_signed, self._footer = is_ctr, data.endswith(b"PAR1"), footer_start(data)
        stored = data[self._footer : -8]
        found, end = thrift.decode(SignedFileMetaData if self._is_signed else FileCryptoMetaData, stored)
        self._identifier = (found.algorithm.gcm or found.algorithm.gcm_ctr).aad_file_unique
        self._data = data.replace(self._identifier, _IDENTIFIER)
        self.modules = [self._open(data, start, _SUFFIXES) for start, _ in modules(data)]
        if not self._is_signed:
            self.modules.append(self._open(data, self._footer + end, [b"\0"]))
            return
        # Each chunk's metadata is a module inside the footer, whose length starts it.
        starts = [
            at
            for at in range(self._footer, len(data) - 40)
            if data[at] > 28 and data[at + 1 : at + 4] == bytes(3)
        ]
        self.modules += [module for at in starts if (module := self._open(data, at, _SUFFIXES)).aad]

    def _open(self, data, start, suffixes):
        stop = start + 4 + int.from_bytes(data[start : start + 4], "little")
        nonce, ciphertext = data[start + 4 : start + 16], data[start + 16 : stop]
        for suffix in suffixes:
            try:
                return _Module(start, suffix, _GCM.decrypt(nonce, ciphertext, self._identifier + suffix))
            except InvalidTag:
                continue
        return _Module(start, None, _ctr(nonce, ciphertext))

    def encrypted(self, rng=None):
        """The file; given a generator, with a module damaged before it is encrypted."""
        data, chosen = bytearray(self._data), rng and rng.choice(self.modules + self.modules[-1:] * 4)
        for module in self.modules:
            start, aad, plaintext = module
            plaintext = damaged_bytes(plaintext, rng) if module is chosen else plaintext
            body = (
                _ctr(_NONCE, plaintext) if aad is None else _GCM.encrypt(_NONCE, plaintext, _IDENTIFIER + aad)
            )
            data[start + 4 : start + 16 + len(body)] = _NONCE + body
        if self._is_signed:
            if rng and rng.random() < 0.3:
                at = rng.randrange(self._footer, len(data) - 36)
                data[at:-36] = damaged_bytes(bytes(data[at:-36]), rng)
            data[-36:-8] = _NONCE + _GCM.encrypt(_NONCE, data[self._footer : -36], _IDENTIFIER + b"\0")[-16:]
        return bytes(data)


@cache
def encrypted_specimens():
    """Each algorithm and kind of footer, with some kinds of pages."""
    rng, found = random.Random(0), []
    for is_ctr, is_signed, column, version in product([False, True], [False, True], _COLUMNS, ["1.0", "2.0"]):
        algorithm = "AES_GCM_CTR_V1" if is_ctr else "AES_GCM_V1"
        data = with_key(
            pa.table({"x": column, "n": range(120)}),
            encryption={"encryption_algorithm": algorithm, "plaintext_footer": is_signed},
            row_group_size=rng.choice([120, 60]),
            max_rows_per_page=30,
            compression=rng.choice(["none", "snappy"]),
            use_dictionary=rng.random() < 0.5,
            data_page_version=version,
            write_page_index=True,
        )
        found.append(Specimen(data, is_ctr))
    return found


def encrypted_case(rng):
    """A function that reads such a file. Without the key, no damage may change what a GCM file gives."""
    specimen, read = (
        rng.choice(encrypted_specimens()),
        rng.choice([read_table, read_batches] * 3 + [read_metadata]),
    )
    has_key, sound = rng.random() < 0.6, specimen.encrypted()
    at = rng.randrange(len(sound))
    data = (
        specimen.encrypted(rng)
        if has_key
        else sound[:at] + damaged_bytes(sound[at : at + 40], rng) + sound[at + 40 :]
    )
    kind = rng.choice([bytes, bytearray])

    def result(data, seed):
        rng = random.Random(seed)
        with small_thresholds() if rng.random() < 0.5 else ExitStack(), ExitStack() as stack:
            source = stack.enter_context(on_disk(data)) if rng.random() < 0.3 else kind(data)
            return read(pv.ParquetFile(source, limits=LIMITS, decryption=pv.Decryption(KEY)), rng)

    def run(rng):
        found = result(data, seed := rng.random())
        assert has_key or specimen.is_ctr or found == result(sound, seed), "a change went unnoticed"
        return found

    return run

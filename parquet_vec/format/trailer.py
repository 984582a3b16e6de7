"""Finds a file's footer from its last bytes, which give its length and say whether it is encrypted."""

from __future__ import annotations

from collections.abc import Callable

from parquet_vec.errors import CorruptFileError, DecryptionError, Limits, ParquetError
from parquet_vec.format.footer import MAGIC, Footer, Read

ENCRYPTED_MAGIC = b"PARE"
TRAILER_BYTES = 8  # the footer's length, then the magic


def read_footer(
    name: str,
    size: int,
    read: Read,
    limits: Limits,
    is_for_reading: bool = False,
    like: Footer | None = None,
    decrypt: Callable[..., Footer] | None = None,
) -> Footer:
    """Read and parse the footer of a file of `size` bytes.

    `is_for_reading` and `like` are as for `Footer`. If the user gave keys, `decrypt` is
    `encryption.footer.open_footer` with its first two arguments bound.
    """
    try:
        if size < len(MAGIC) + TRAILER_BYTES:
            problem = f"the file has only {size} bytes: it is cut short or not Parquet"
            raise CorruptFileError(problem if size else "the file is empty")
        trailer = read(size - TRAILER_BYTES, TRAILER_BYTES)
        is_encrypted = trailer[4:] == ENCRYPTED_MAGIC
        if is_encrypted and not decrypt:
            raise DecryptionError.without_keys("the footer")
        if trailer[4:] != MAGIC and not is_encrypted:
            if read(0, len(MAGIC)) in (MAGIC, ENCRYPTED_MAGIC):
                raise CorruptFileError("the file is cut short: it starts as Parquet, but has no footer")
            raise CorruptFileError("this is not a Parquet file: it neither starts nor ends with PAR1")
        length = int.from_bytes(trailer[:4], "little")
        start = size - TRAILER_BYTES - length
        if start < len(MAGIC):
            raise CorruptFileError(f"the footer claims {length:,} bytes, but the file has {size:,}")
        limits.check("footer_bytes", length, "the footer's size")
        if decrypt:
            return decrypt(read(start, length), is_encrypted, start, limits, is_for_reading, like)
        return Footer(name, read(start, length), start, limits, is_for_reading, like)
    except ParquetError as error:
        error.at(name)
        raise  # a bare raise keeps the error's cause, which may come from the user's KMS

"""Page decompression and checksums. Every codec releases the GIL.

Kernels decode Snappy themselves, and call Zstandard and the CRC-32 by address where a library exports them.
The functions here serve all other pages, and find the words for a page that a kernel has refused.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

import cramjam
from zlib_ng import zlib_ng

from parquet_vec.decode.pages.zstd_frames import with_small_windows
from parquet_vec.errors import CorruptFileError, UnsupportedFeatureError
from parquet_vec.format.enums import Codec
from parquet_vec.system.platform import exported_function

Decompress = Callable[[Any, Any], int]
"""Writes its first buffer's contents into the second, and returns their size."""

_FAILURES = (cramjam.DecompressionError, ValueError)


def _lz4_block(stored: memoryview, target: memoryview) -> int:
    return cramjam.lz4.decompress_block_into(stored, target, len(target))


def _hadoop_frames(stored: memoryview, target: memoryview) -> int:
    """frames := (<size> (<stored size> <block>)*)*, big-endian, with blocks that add up to the size"""
    done = frame_end = 0
    while len(stored) >= 8 or done < frame_end:
        if done == frame_end:
            frame_end = done + int.from_bytes(stored[:4])
            stored = stored[4:]
        size = int.from_bytes(stored[:4])
        if not done < frame_end <= len(target) or not 0 < size <= len(stored) - 4:
            return -1
        done += _lz4_block(stored[4 : 4 + size], target[done:frame_end])
        stored = stored[4 + size :]
    return done


def _old_lz4(stored: memoryview, target: memoryview) -> int:
    """Hadoop's writers frame their blocks under this codec; others write one bare block."""
    try:
        if _hadoop_frames(stored, target) == len(target):
            return len(target)
    except _FAILURES:
        pass
    return _lz4_block(stored, target)


def _gzip(stored: memoryview, target: memoryview) -> int:
    """Some writers put a zlib stream under this codec, whose first byte is never that of gzip."""
    return (cramjam.gzip if stored[:1] == b"\x1f" else cramjam.zlib).decompress_into(stored, target)


def _zstd(stored: memoryview, target: memoryview) -> int:
    try:
        return cramjam.zstd.decompress_into(stored, target)
    except cramjam.DecompressionError:
        if (narrowed := with_small_windows(stored, len(target))) is None:
            raise
        return cramjam.zstd.decompress_into(narrowed, target)


_CODECS: dict[str, Decompress] = {
    "SNAPPY": cramjam.snappy.decompress_raw_into,
    "GZIP": _gzip,
    "BROTLI": cramjam.brotli.decompress_into,
    "ZSTD": _zstd,
    "LZ4_RAW": _lz4_block,
    "LZ4": _old_lz4,
}
READABLE_CODECS = sum(1 << Codec[name] for name in ("UNCOMPRESSED", *_CODECS))
"""A bit for the number of each codec under which pages can be read."""


def check_supported(codec: str) -> None:
    """Raise unless pages can be read under the codec of this name."""
    if codec not in _CODECS and codec != "UNCOMPRESSED":
        raise UnsupportedFeatureError(f"the codec {codec} is not supported")


def decompress(codec: str, stored: memoryview, target: memoryview) -> None:
    """Fill a buffer exactly. To the library, a short result is no error."""
    try:
        written = _CODECS[codec](stored, target)
    except _FAILURES as error:
        raise CorruptFileError(f"the page does not decompress as {codec} ({error})") from None
    if written != len(target):
        raise CorruptFileError(f"the page decompresses to {written:,} bytes, not {len(target):,}")


def verify_checksum(stored: bytes | memoryview, expected: int) -> None:
    """Raise unless a page's bytes have this CRC-32, which headers store as signed."""
    if expected and zlib_ng.crc32(stored) != expected & 0xFFFF_FFFF:  # Parquet.jl stores 0 for none
        raise CorruptFileError("the page's checksum is wrong").advising(
            "page_checksum_verification=False reads it as it is"
        )


def crc32_address() -> int:
    """Return the address of zlib-ng's CRC-32, for kernels to call, or zero if this build hides it."""
    return exported_function(zlib_ng, "zng_crc32")


@cache
def zstd_addresses() -> list[int]:
    """Return the C functions that make, use and free a Zstandard context, or zeros if they cannot be had.

    cramjam exports none of them, and takes the GIL back after each page.
    """
    try:
        module = import_module("_zstd" if sys.version_info >= (3, 14) else "backports.zstd._zstd")
    except ImportError:
        return [0, 0, 0]
    found = [exported_function(module, f"ZSTD_{name}DCtx") for name in ("create", "decompress", "free")]
    return found if all(found) else [0, 0, 0]

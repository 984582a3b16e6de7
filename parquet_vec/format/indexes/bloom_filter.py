"""Looks values up in a split block bloom filter.

A value's hash picks one 32-byte block, and one bit in each of that block's eight words. The value may be
present only if all eight bits are set.
"""

from __future__ import annotations

import struct
from collections.abc import Sequence

from xxhash import xxh64_intdigest

from parquet_vec.errors import CorruptFileError
from parquet_vec.format import thrift
from parquet_vec.format.enums import Module
from parquet_vec.format.footer import MAGIC, Footer, Read
from parquet_vec.format.indexes.statistics import MetaDataWithStatistics
from parquet_vec.format.structs import Empty
from parquet_vec.format.thrift import I32, Struct, field

_SALTS = (0x47B6137B, 0x44974D91, 0x8824AD5B, 0xA2B7289D, 0x705495C7, 0x2DF1424B, 0x9EFC4947, 0x5C6BFB31)
_BLOCK = struct.Struct("<8I")
_HEADER_BYTES = 64  # a header of the known kind takes at most 19
_ONE_READ_BYTES = 1 << 15  # reading a filter of this size whole costs about as much as a second read
_MAX_BLOCK_READS = 4  # for more values than this, the bitset is read whole and not block by block


class _Choice(Struct):
    """A Thrift union of which we know only the first member.

    That member is split blocks for the algorithm, XXH64 for the hash, and none for the compression.
    """

    known: Empty | None = field(1, Empty)


class BloomFilterHeader(Struct):
    num_bytes: int = field(1, I32, -1)
    algorithm: _Choice | None = field(2, _Choice)
    hash: _Choice | None = field(3, _Choice)
    compression: _Choice | None = field(4, _Choice)


def may_contain(footer: Footer, meta: MetaDataWithStatistics, values: Sequence[bytes], read: Read) -> bool:
    """Return False if the chunk's bloom filter proves that it holds none of these stored values.

    A filter that is absent or damaged, or that costs more to read than the chunk, proves nothing.
    """
    offset = meta.bloom_filter_offset or 0
    length = meta.bloom_filter_length
    if not len(MAGIC) <= offset < footer.start:
        return True
    room = footer.start - offset
    if meta.cipher:
        data = _decrypted(meta, offset, room, read)
        length = None  # the stated length is that of the encrypted bytes
    elif length and 0 < length <= _ONE_READ_BYTES:
        data = read(offset, min(length, room))
    else:
        data = read(offset, min(_HEADER_BYTES, room))
    start, size = _find_bitset(data)
    if not size or start + size > room or length not in (None, start + size):
        return True
    if len(data) < start + size and len(values) > _MAX_BLOCK_READS:
        if size > max(meta.total_compressed_size, _ONE_READ_BYTES):
            return True
        data = read(offset, start + size)
    is_whole = len(data) >= start + size
    if is_whole and data.startswith(bytes(size), start):  # a bitset of zeros was never filled in, or wiped
        return True
    for hash in map(xxh64_intdigest, values):
        position = start + ((hash >> 32) * (size // _BLOCK.size) >> 32) * _BLOCK.size
        block = data[position : position + _BLOCK.size] if is_whole else read(offset + position, _BLOCK.size)
        if _block_holds(block, hash):
            return True
    return False


def _decrypted(meta: MetaDataWithStatistics, offset: int, room: int, read: Read) -> bytes:
    """Return the decrypted header and bitset, or no bytes if they cannot be used or are too large.

    The bitset has to be read whole, because one authentication tag covers all of it.
    """
    if not meta.cipher.knows_places:
        return b""
    stored = _read_module(read, offset, room)
    header = meta.cipher.open(stored, Module.BLOOM_FILTER_HEADER)
    start, size = _find_bitset(header)
    if not 0 < size <= max(meta.total_compressed_size, _ONE_READ_BYTES):
        return b""
    stored = _read_module(read, offset + len(stored), room - len(stored))
    bitset = meta.cipher.open(stored, Module.BLOOM_FILTER_BITSET)
    return header[:start] + bitset if len(bitset) == size else b""


def _read_module(read: Read, offset: int, room: int) -> bytes:
    """Read an encrypted module, which starts with a 4-byte length. Return no bytes if it exceeds `room`."""
    size = 4 + int.from_bytes(read(offset, 4), "little") if room > 4 else 0
    return read(offset, size) if 0 < size <= room else b""


def _find_bitset(data: bytes) -> tuple[int, int]:
    """Parse a header, and return the start and size of the bitset. The size is zero if it is unusable."""
    try:
        header, start = thrift.decode(BloomFilterHeader, data)
    except CorruptFileError:
        return 0, 0
    is_known = all(choice and choice.known for choice in (header.algorithm, header.hash, header.compression))
    is_sound = header.num_bytes > 0 and header.num_bytes % _BLOCK.size == 0
    return start, header.num_bytes if is_known and is_sound else 0


def _block_holds(block: bytes, hash: int) -> bool:
    words = zip(_BLOCK.unpack(block), _SALTS, strict=True)
    return all(word >> ((hash * salt & 0xFFFFFFFF) >> 27) & 1 for word, salt in words)

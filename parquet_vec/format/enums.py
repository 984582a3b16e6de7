"""The format's enumerations, with their numbers on the wire."""

from enum import IntEnum


class PhysicalType(IntEnum):
    """How a leaf's values are stored."""

    BOOLEAN = 0
    INT32 = 1
    INT64 = 2
    INT96 = 3
    FLOAT = 4
    DOUBLE = 5
    BYTE_ARRAY = 6
    FIXED_LEN_BYTE_ARRAY = 7


class Codec(IntEnum):
    """How a column chunk's pages are compressed."""

    UNCOMPRESSED = 0
    SNAPPY = 1
    GZIP = 2
    LZO = 3
    BROTLI = 4
    LZ4 = 5
    ZSTD = 6
    LZ4_RAW = 7


class EncodingId(IntEnum):
    """How a section of a page is encoded."""

    PLAIN = 0
    PLAIN_DICTIONARY = 2
    RLE = 3
    BIT_PACKED = 4
    DELTA_BINARY_PACKED = 5
    DELTA_LENGTH_BYTE_ARRAY = 6
    DELTA_BYTE_ARRAY = 7
    RLE_DICTIONARY = 8
    BYTE_STREAM_SPLIT = 9
    ALP = 10


class Module(IntEnum):
    """The parts of a file that are encrypted one by one."""

    FOOTER = 0
    COLUMN_METADATA = 1
    DATA_PAGE = 2
    DICTIONARY_PAGE = 3
    DATA_PAGE_HEADER = 4
    DICTIONARY_PAGE_HEADER = 5
    COLUMN_INDEX = 6
    OFFSET_INDEX = 7
    BLOOM_FILTER_HEADER = 8
    BLOOM_FILTER_BITSET = 9


# Plain numbers: these are compared once per page or schema element, where an enum member is slower.
DATA_PAGE, INDEX_PAGE, DICTIONARY_PAGE, DATA_PAGE_V2 = range(4)
REQUIRED, OPTIONAL, REPEATED = range(3)
DICTIONARY_ENCODINGS = frozenset({int(EncodingId.PLAIN_DICTIONARY), int(EncodingId.RLE_DICTIONARY)})


def name_of(enum: type[IntEnum], number: int) -> str:
    """Return a member's name, or the bare number for a member that is newer than this reader."""
    return next((member.name for member in enum if member == number), f"number {number}")

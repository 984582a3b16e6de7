"""Chooses the decoder of a page's values, by its encoding and its column's physical type."""

from __future__ import annotations

from parquet_vec.errors import CorruptFileError, UnsupportedFeatureError
from parquet_vec.format.enums import DICTIONARY_ENCODINGS, EncodingId, PhysicalType, name_of
from parquet_vec.kernels import tables
from parquet_vec.kernels.pages.headers import ENCODINGS

BOOLEAN, INT32, INT64, INT96, FLOAT, DOUBLE, BYTE_ARRAY, FIXED_LEN_BYTE_ARRAY = PhysicalType

_SUPPORTED = [
    (EncodingId.PLAIN, [BOOLEAN], tables.BOOLEANS),
    (EncodingId.PLAIN, [INT32, INT64, INT96, FLOAT, DOUBLE, FIXED_LEN_BYTE_ARRAY], tables.FIXED),
    (EncodingId.PLAIN, [BYTE_ARRAY], tables.PREFIXED),
    (EncodingId.RLE, [BOOLEAN], tables.RUNS),
    (EncodingId.DELTA_BINARY_PACKED, [INT32, INT64], tables.DELTA),
    (EncodingId.DELTA_LENGTH_BYTE_ARRAY, [BYTE_ARRAY], tables.DELTA_LENGTHS),
    (EncodingId.DELTA_BYTE_ARRAY, [BYTE_ARRAY], tables.DELTA_PREFIXES),
    (EncodingId.DELTA_BYTE_ARRAY, [FIXED_LEN_BYTE_ARRAY], tables.FIXED_PREFIXES),
    (EncodingId.BYTE_STREAM_SPLIT, [INT32, INT64, FLOAT, DOUBLE, FIXED_LEN_BYTE_ARRAY], tables.SPLIT),
    (EncodingId.ALP, [FLOAT, DOUBLE], tables.ALP),
]
_DECODERS: dict[tuple[int, int], int] = {
    (encoding, physical): decoder for encoding, physicals, decoder in _SUPPORTED for physical in physicals
}


def decoder_of(encoding: int, physical: PhysicalType) -> int:
    """Return the number of the decoder of values that are not dictionary indices, or raise if none fits."""
    if decoder := _DECODERS.get((encoding, physical)):
        return decoder
    name = name_of(EncodingId, encoding)
    if encoding > max(EncodingId):
        raise UnsupportedFeatureError(f"the encoding {name} is not supported")
    raise CorruptFileError(f"{physical.name} values cannot have the encoding {name}")


def _decoder_table() -> bytes:
    table = bytearray(len(PhysicalType) * ENCODINGS)
    for (encoding, physical), decoder in _DECODERS.items():
        table[physical * ENCODINGS + encoding] = decoder
    for encoding in DICTIONARY_ENCODINGS:
        table[encoding::ENCODINGS] = [tables.INDICES] * len(PhysicalType)
    return bytes(table)


DECODER_TABLE = _decoder_table()
"""The choices as kernels look them up: a row of `ENCODINGS` decoders for each physical type."""

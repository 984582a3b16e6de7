"""Chooses the reader of a page, by its encoding and its column's physical type."""

from __future__ import annotations

from enum import Enum, IntEnum
from typing import Any

from parquet_vec.decode.encodings import alp, delta, plain, small_integers
from parquet_vec.decode.encodings.base import ValuesVectorReader, VectorReader
from parquet_vec.decode.encodings.dictionary import DictionaryVectorReader
from parquet_vec.errors import CorruptFileError, UnsupportedFeatureError
from parquet_vec.format.enums import DICTIONARY_ENCODINGS, EncodingId, PhysicalType, name_of
from parquet_vec.format.schema.types import NULL, ColumnDescriptor
from parquet_vec.kernels.pages.headers import ENCODINGS
from parquet_vec.kernels.tables import INDICES
from parquet_vec.vectors.base import ColumnVector

BOOLEAN, INT32, INT64, INT96, FLOAT, DOUBLE, BYTE_ARRAY, FIXED = PhysicalType

_VALUES_READERS: dict[tuple[int, int], type[ValuesVectorReader]] = {
    (encoding, physical): reader  # type: ignore[type-abstract]
    for encoding, physicals, reader in [
        (EncodingId.PLAIN, [BOOLEAN], plain.BooleanPlainVectorReader),
        (EncodingId.PLAIN, [INT32, INT64, INT96, FLOAT, DOUBLE], plain.NumberPlainVectorReader),
        (EncodingId.PLAIN, [BYTE_ARRAY], plain.BinaryPlainVectorReader),
        (EncodingId.PLAIN, [FIXED], plain.FixedLenByteArrayPlainVectorReader),
        (EncodingId.RLE, [BOOLEAN], small_integers.BooleanRunLengthVectorReader),
        (EncodingId.DELTA_BINARY_PACKED, [INT32, INT64], delta.DeltaBinaryPackingVectorReader),
        (EncodingId.DELTA_LENGTH_BYTE_ARRAY, [BYTE_ARRAY], delta.DeltaLengthByteArrayVectorReader),
        (EncodingId.DELTA_BYTE_ARRAY, [BYTE_ARRAY, FIXED], delta.DeltaByteArrayVectorReader),
        (
            EncodingId.BYTE_STREAM_SPLIT,
            [INT32, INT64, FLOAT, DOUBLE, FIXED],
            plain.ByteStreamSplitVectorReader,
        ),
        (EncodingId.ALP, [FLOAT, DOUBLE], alp.AlpVectorReader),
    ]
    for physical in physicals
}


def values_reader(encoding: int, column: ColumnDescriptor) -> ValuesVectorReader:
    """Return a reader of values that are not dictionary indices."""
    if reader := _VALUES_READERS.get((encoding, column.physical_type)):
        return reader(column)
    name = name_of(EncodingId, encoding)
    if encoding > max(EncodingId):
        raise UnsupportedFeatureError(f"the encoding {name} is not supported")
    raise CorruptFileError(f"{column.physical_type.name} values cannot have the encoding {name}")


def _decoders() -> bytes:
    table = bytearray(len(PhysicalType) * ENCODINGS)
    for (encoding, physical), make in _VALUES_READERS.items():
        column = ColumnDescriptor(0, "", PhysicalType(physical), physical == FIXED, 0, 0, 0, NULL, NULL)
        table[physical * ENCODINGS + encoding] = make(column).decoder
    for encoding in DICTIONARY_ENCODINGS:
        table[encoding::ENCODINGS] = [INDICES] * len(PhysicalType)
    return bytes(table)


DECODERS = _decoders()
"""For kernels, the number of the decoder of each physical type and encoding."""


def levels_reader(encoding: int, max_level: int) -> VectorReader:
    """Return a reader of levels whose maximum is above zero."""
    if encoding == EncodingId.RLE:
        return small_integers.RunLengthBitPackingHybridVectorReader(max_level.bit_length(), max_level)
    if encoding == EncodingId.BIT_PACKED:
        return small_integers.BitPackingVectorReader(max_level)
    raise CorruptFileError(f"levels cannot have the encoding {name_of(EncodingId, encoding)}")


class ValuesType(Enum):
    """The sections of a data page, in their order."""

    REPETITION_LEVEL = "repetition level"
    DEFINITION_LEVEL = "definition level"
    VALUES = "values"


class _Decodable(IntEnum):
    def get_vector_reader(
        self, descriptor: ColumnDescriptor, values_type: ValuesType, dictionary: ColumnVector | None = None
    ) -> VectorReader:
        """A new reader for one section of a column's pages. Dictionary pages need their `dictionary`."""
        if values_type is ValuesType.VALUES:
            if self in DICTIONARY_ENCODINGS:
                return DictionaryVectorReader(descriptor, dictionary)
            return values_reader(self, descriptor)
        is_repetition = values_type is ValuesType.REPETITION_LEVEL
        max_level = descriptor.max_repetition_level if is_repetition else descriptor.max_definition_level
        return levels_reader(self, max_level) if max_level else small_integers.ZeroIntegerVectorReader()


Encoding: Any = _Decodable("Encoding", EncodingId.__members__, module=__name__)  # type: ignore[call-arg, arg-type]
Encoding.__doc__ = "The format's encodings. `get_vector_reader` gives the decoder of each."

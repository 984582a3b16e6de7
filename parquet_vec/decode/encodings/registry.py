"""Chooses the reader with which Python decodes one section of a page."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum, IntEnum
from typing import Any

from parquet_vec.decode.encodings import alp, delta, plain, small_integers
from parquet_vec.decode.encodings.base import ValuesVectorReader, VectorReader
from parquet_vec.decode.encodings.dictionary import DictionaryVectorReader
from parquet_vec.decode.pages.decoders import decoder_of
from parquet_vec.errors import CorruptFileError
from parquet_vec.format.enums import DICTIONARY_ENCODINGS, EncodingId, name_of
from parquet_vec.format.schema.types import ColumnDescriptor
from parquet_vec.kernels import tables
from parquet_vec.vectors.base import ColumnVector

_VALUES_READERS: dict[int, Callable[[ColumnDescriptor], ValuesVectorReader]] = {
    tables.BOOLEANS: plain.BooleanPlainVectorReader,
    tables.FIXED: plain.fixed_width_reader,
    tables.PREFIXED: plain.BinaryPlainVectorReader,
    tables.RUNS: small_integers.BooleanRunLengthVectorReader,
    tables.DELTA: delta.DeltaBinaryPackingVectorReader,
    tables.DELTA_LENGTHS: delta.DeltaLengthByteArrayVectorReader,
    tables.DELTA_PREFIXES: delta.DeltaByteArrayVectorReader,
    tables.FIXED_PREFIXES: delta.DeltaByteArrayVectorReader,
    tables.SPLIT: plain.ByteStreamSplitVectorReader,
    tables.ALP: alp.AlpVectorReader,
}


def values_reader(encoding: int, column: ColumnDescriptor) -> ValuesVectorReader:
    """Return a reader of values that are not dictionary indices."""
    return _VALUES_READERS[decoder_of(encoding, column.physical_type)](column)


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

"""The layer for engine builders: columns into reused vectors, raw pages, and a decoder for each encoding."""

from parquet_vec.decode.encodings.alp import AlpVectorReader
from parquet_vec.decode.encodings.base import VectorReader
from parquet_vec.decode.encodings.delta import (
    DeltaBinaryPackingVectorReader,
    DeltaByteArrayVectorReader,
    DeltaLengthByteArrayVectorReader,
)
from parquet_vec.decode.encodings.dictionary import DictionaryVectorReader
from parquet_vec.decode.encodings.plain import (
    BinaryPlainVectorReader,
    BooleanPlainVectorReader,
    ByteStreamSplitVectorReader,
    FixedLenByteArrayPlainVectorReader,
    NumberPlainVectorReader,
)
from parquet_vec.decode.encodings.registry import Encoding, ValuesType
from parquet_vec.decode.encodings.small_integers import (
    BitPackingVectorReader,
    BooleanRunLengthVectorReader,
    BoundedIntVectorReader,
    ByteBitPackingVectorReader,
    RunLengthBitPackingHybridVectorReader,
    ZeroIntegerVectorReader,
)
from parquet_vec.decode.values.dictionary_buffer import DictionaryBuffer, DictionaryState
from parquet_vec.format.schema.types import ColumnDescriptor
from parquet_vec.vectorized.page_cursor import DataPage
from parquet_vec.vectorized.page_reader import PageReader
from parquet_vec.vectorized.record_reader import (
    ParquetVectorizedRecordReader,
    VectorizedColumnReader,
    VectorizedRecordReader,
    allocate_vector,
)

__all__ = [
    "AlpVectorReader",
    "BinaryPlainVectorReader",
    "BitPackingVectorReader",
    "BooleanPlainVectorReader",
    "BooleanRunLengthVectorReader",
    "BoundedIntVectorReader",
    "ByteBitPackingVectorReader",
    "ByteStreamSplitVectorReader",
    "ColumnDescriptor",
    "DataPage",
    "DeltaBinaryPackingVectorReader",
    "DeltaByteArrayVectorReader",
    "DeltaLengthByteArrayVectorReader",
    "DictionaryBuffer",
    "DictionaryState",
    "DictionaryVectorReader",
    "Encoding",
    "FixedLenByteArrayPlainVectorReader",
    "NumberPlainVectorReader",
    "PageReader",
    "ParquetVectorizedRecordReader",
    "RunLengthBitPackingHybridVectorReader",
    "ValuesType",
    "VectorReader",
    "VectorizedColumnReader",
    "VectorizedRecordReader",
    "ZeroIntegerVectorReader",
    "allocate_vector",
]

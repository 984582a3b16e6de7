"""The Thrift structs that every read needs, with only the fields that it needs.

A required number defaults to -1, so that its absence fails the same check as a wrong value.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from parquet_vec.format.thrift import BINARY, BOOL, I8, I32, I64, TEXT, Struct, field, list_of

NO_CHECKSUM = 1 << 32


class Empty(Struct):
    """A struct without fields. As a member of a union, only its presence matters."""


class TimeUnit(Struct):
    ms: Empty | None = field(1, Empty)
    us: Empty | None = field(2, Empty)
    ns: Empty | None = field(3, Empty)


class TimeType(Struct):
    is_adjusted_to_utc: bool = field(1, BOOL, False)
    unit: TimeUnit | None = field(2, TimeUnit)


class DecimalType(Struct):
    scale: int = field(1, I32, 0)
    precision: int = field(2, I32, -1)


class IntType(Struct):
    bit_width: int = field(1, I8, -1)
    is_signed: bool = field(2, BOOL, True)


class SpatialType(Struct):
    crs: bytes = field(1, BINARY, b"")
    algorithm: int = field(2, I32, 0)


class LogicalType(Struct):
    string: Empty | None = field(1, Empty)
    map: Empty | None = field(2, Empty)
    list: Empty | None = field(3, Empty)
    enum: Empty | None = field(4, Empty)
    decimal: DecimalType | None = field(5, DecimalType)
    date: Empty | None = field(6, Empty)
    time: TimeType | None = field(7, TimeType)
    timestamp: TimeType | None = field(8, TimeType)
    integer: IntType | None = field(10, IntType)
    null: Empty | None = field(11, Empty)
    json: Empty | None = field(12, Empty)
    bson: Empty | None = field(13, Empty)
    uuid: Empty | None = field(14, Empty)
    float16: Empty | None = field(15, Empty)
    variant: Empty | None = field(16, Empty)
    geometry: SpatialType | None = field(17, SpatialType)
    geography: SpatialType | None = field(18, SpatialType)


class SchemaElement(Struct):
    type: int | None = field(1, I32)
    type_length: int = field(2, I32, -1)
    repetition_type: int = field(3, I32, 0)
    name: str = field(4, TEXT, "")
    num_children: int = field(5, I32, 0)
    converted_type: int | None = field(6, I32)
    scale: int = field(7, I32, 0)
    precision: int = field(8, I32, -1)
    field_id: int | None = field(9, I32)
    logical_type: LogicalType | None = field(10, LogicalType)


class KeyValue(Struct):
    key: bytes = field(1, BINARY, b"")
    value: bytes = field(2, BINARY, b"")


class ColumnMetaData(Struct):
    type: int = field(1, I32, -1)
    codec: int = field(4, I32, -1)
    num_values: int = field(5, I64, -1)
    total_uncompressed_size: int = field(6, I64, -1)
    total_compressed_size: int = field(7, I64, -1)
    data_page_offset: int = field(9, I64, -1)
    dictionary_page_offset: int = field(11, I64, -1)
    cipher: Any = None
    """The `ChunkCipher` of an encrypted chunk whose key is available. This is not a Thrift field."""


class ColumnChunk(Struct):
    file_path: str | None = field(1, TEXT)
    meta_data: ColumnMetaData | None = field(3, ColumnMetaData)
    offset_index_offset: int = field(4, I64, -1)
    offset_index_length: int = field(5, I32, -1)
    crypto_metadata: Empty | None = field(8, Empty)


class RowGroup(Struct):
    columns: Sequence[ColumnChunk] = field(1, list_of(ColumnChunk), ())
    total_byte_size: int = field(2, I64, 0)
    num_rows: int = field(3, I64, -1)


class FileMetaData(Struct):
    version: int = field(1, I32, 0)
    schema: Sequence[SchemaElement] = field(2, list_of(SchemaElement), ())
    row_groups: Sequence[RowGroup] | None = field(4, list_of(RowGroup))
    key_value_metadata: Sequence[KeyValue] = field(5, list_of(KeyValue), ())
    created_by: str | None = field(6, TEXT)
    encryption_algorithm: Empty | None = field(8, Empty)


class PageLocation(Struct):
    offset: int = field(1, I64, -1)
    compressed_page_size: int = field(2, I32, -1)
    first_row_index: int = field(3, I64, -1)


class OffsetIndex(Struct):
    page_locations: Sequence[PageLocation] = field(1, list_of(PageLocation), ())


class DataPageHeader(Struct):
    num_values: int = field(1, I32, -1)
    encoding: int = field(2, I32, -1)
    definition_level_encoding: int = field(3, I32, -1)
    repetition_level_encoding: int = field(4, I32, -1)


class DictionaryPageHeader(Struct):
    num_values: int = field(1, I32, -1)
    encoding: int = field(2, I32, -1)


class DataPageHeaderV2(Struct):
    num_values: int = field(1, I32, -1)
    num_rows: int = field(3, I32, -1)
    encoding: int = field(4, I32, -1)
    definition_levels_byte_length: int = field(5, I32, -1)
    repetition_levels_byte_length: int = field(6, I32, -1)
    is_compressed: bool = field(7, BOOL, True)


class PageHeader(Struct):
    type: int = field(1, I32, -1)
    uncompressed_page_size: int = field(2, I32, -1)
    compressed_page_size: int = field(3, I32, -1)
    crc: int = field(4, I32, NO_CHECKSUM)
    data_page_header: DataPageHeader = field(5, DataPageHeader, DataPageHeader())
    dictionary_page_header: DictionaryPageHeader = field(7, DictionaryPageHeader, DictionaryPageHeader())
    data_page_header_v2: DataPageHeaderV2 = field(8, DataPageHeaderV2, DataPageHeaderV2())

"""Generates the rules by which the Thrift scanner kernel copies fields into tables.

The rules come from the declared structs, so each field id is written once, for both the scanner and the
`thrift` package.
"""

from __future__ import annotations

from array import array
from collections.abc import Mapping, Sequence
from typing import Any

from thrift.Thrift import TType

from parquet_vec.format.structs import FileMetaData, PageHeader
from parquet_vec.format.thrift import Struct
from parquet_vec.kernels import thrift as scanner
from parquet_vec.kernels.tables import Chunk, Page, RowGroup

_COMPACT_TYPES = {
    TType.BOOL: scanner.TRUE,
    TType.I32: scanner.I32,
    TType.I64: scanner.I64,
    TType.STRING: scanner.BINARY,
    TType.LIST: scanner.LIST,
    TType.STRUCT: scanner.STRUCT,
}


def scanner_layout(root: type[Struct], columns: Mapping[str, int], tables: Sequence[str] = ()) -> bytes:
    """Return the scanner's rules for a struct.

    `columns` maps the dotted path of each wanted field to the table column that receives it. `tables` names
    the lists of structs that get a table of their own, with a row for each item.
    """
    rules = array("q", bytes(8 * scanner.FIELD_IDS))

    def add_struct(declared: Any, prefix: str) -> int:
        first = len(rules)
        rules.extend([0] * scanner.FIELD_IDS)
        for id, type, name, inner, _ in filter(None, declared):
            path = prefix + name
            struct = 0
            if any(wanted.startswith(f"{path}.") for wanted in columns):
                struct = add_struct((inner[1] if type == TType.LIST else inner)[1], f"{path}.")
            if struct or path in columns:
                table = tables.index(path) + 1 if path in tables else 0
                rules[first + id] = scanner.rule(_COMPACT_TYPES[type], columns.get(path, -1), struct, table)
        return first // scanner.FIELD_IDS

    add_struct(root.layout[1], "")
    return rules.tobytes()


_CHUNK = "row_groups.columns"
_META = "row_groups.columns.meta_data"
FOOTER = scanner_layout(
    FileMetaData,
    {
        "schema": scanner.FooterLists.schema_start,
        "row_groups": scanner.FooterLists.groups_start,
        "row_groups.num_rows": RowGroup.rows,
        "row_groups.total_byte_size": RowGroup.byte_size,
        _CHUNK: RowGroup.chunks_start,
        f"{_CHUNK}.file_path": Chunk.elsewhere,
        f"{_CHUNK}.offset_index_length": Chunk.index_size,
        f"{_CHUNK}.crypto_metadata": Chunk.encryption,
        f"{_META}.codec": Chunk.codec,
        f"{_META}.num_values": Chunk.entries,
        f"{_META}.total_uncompressed_size": Chunk.full_size,
        f"{_META}.total_compressed_size": Chunk.stored_size,
        f"{_META}.data_page_offset": Chunk.data_offset,
        f"{_META}.dictionary_page_offset": Chunk.dictionary_offset,
    },
    tables=["row_groups", _CHUNK],
)

_V1 = "data_page_header"
_V2 = "data_page_header_v2"
_DICTIONARY = "dictionary_page_header"
PAGE_HEADER = scanner_layout(
    PageHeader,
    {
        "type": Page.header.kind,
        "uncompressed_page_size": Page.header.full_size,
        "compressed_page_size": Page.header.stored_size,
        "crc": Page.header.checksum,
        _V1: Page.header.v1_header,
        _V2: Page.header.v2_header,
        _DICTIONARY: Page.header.dictionary_header,
        **{f"{header}.num_values": Page.header.stored_count for header in (_V1, _V2, _DICTIONARY)},
        **{f"{header}.encoding": Page.header.encoding for header in (_V1, _V2, _DICTIONARY)},
        f"{_V1}.repetition_level_encoding": Page.header.repetition_encoding,
        f"{_V1}.definition_level_encoding": Page.header.definition_encoding,
        f"{_V2}.repetition_levels_byte_length": Page.header.repetition_size,
        f"{_V2}.definition_levels_byte_length": Page.header.definition_size,
        f"{_V2}.is_compressed": Page.header.is_compressed,
    },
)

"""The Thrift scanner, on bytes that lie against a guard page, with the `thrift` package as its oracle."""

from __future__ import annotations

from functools import cache

import numpy as np
from thrift.Thrift import TType

import parquet_vec as pv
from parquet_vec.format import scanning, thrift
from parquet_vec.format.indexes import chunk_summaries
from parquet_vec.format.indexes.statistics import ChunkWithStatistics
from parquet_vec.format.structs import FileMetaData, PageHeader, RowGroup
from parquet_vec.kernels.runtime.jit import Input, Output, kernel
from parquet_vec.kernels.runtime.memory import bytes_at
from parquet_vec.kernels.statistics import ChunkStatistics, scan_statistics
from parquet_vec.kernels.tables import Chunk, Page
from parquet_vec.kernels.tables import RowGroup as RowGroupRow
from parquet_vec.kernels.thrift import clear_row, scan_footer, scan_struct
from tests.fuzz.guards import guarded_array
from tests.fuzz.mutations import damaged_bytes
from tests.fuzz.specimens import specimens

ABSENT = int.from_bytes(b"\x80" * 8, signed=True)
_GROUP_NUMBERS = {RowGroupRow.rows: "num_rows", RowGroupRow.byte_size: "total_byte_size"}
_CHUNK_NUMBERS = {
    Chunk.index_size: "offset_index_length",
    Chunk.codec: "meta_data.codec",
    Chunk.entries: "meta_data.num_values",
    Chunk.full_size: "meta_data.total_uncompressed_size",
    Chunk.stored_size: "meta_data.total_compressed_size",
    Chunk.data_offset: "meta_data.data_page_offset",
    Chunk.dictionary_offset: "meta_data.dictionary_page_offset",
}
_STATISTICS_NUMBERS = {
    ChunkStatistics.column_index_offset: "column_index_offset",
    ChunkStatistics.physical_type: "meta_data.type",
    ChunkStatistics.entries: "meta_data.num_values",
    ChunkStatistics.bloom_offset: "meta_data.bloom_filter_offset",
    ChunkStatistics.null_count: "meta_data.statistics.null_count",
    ChunkStatistics.nan_count: "meta_data.statistics.nan_count",
}
_BOUNDS = {
    ChunkStatistics.low: "min_value",
    ChunkStatistics.high: "max_value",
    ChunkStatistics.old_low: "deprecated_min",
    ChunkStatistics.old_high: "deprecated_max",
}
_HEADER_NUMBERS = {
    Page.header.kind: "type",
    Page.header.full_size: "uncompressed_page_size",
    Page.header.stored_size: "compressed_page_size",
    Page.header.checksum: "crc",
    Page.header.repetition_encoding: "data_page_header.repetition_level_encoding",
    Page.header.definition_encoding: "data_page_header.definition_level_encoding",
    Page.header.repetition_size: "data_page_header_v2.repetition_levels_byte_length",
    Page.header.definition_size: "data_page_header_v2.definition_levels_byte_length",
    Page.header.is_compressed: "data_page_header_v2.is_compressed",
}
_KINDS = {
    Page.header.v1_header: "data_page_header",
    Page.header.v2_header: "data_page_header_v2",
    Page.header.dictionary_header: "dictionary_page_header",
}


class _Once:
    """A field with no default. It refuses to come twice, since that has no one right reading."""

    def __init__(self, name):
        self._name = name

    def __get__(self, struct, _):
        if self._name not in vars(struct):
            raise AttributeError(self._name)
        return vars(struct)[self._name]

    def __set__(self, struct, value):
        if self._name in vars(struct):
            raise ValueError(f"{self._name} comes twice")
        vars(struct)[self._name] = value


def _strict(code, arguments):
    """The C decoder's description of a type, with such fields in all its structs."""
    if code == TType.STRUCT:
        fields = tuple(field and (*field[:3], _strict(field[1], field[3]), None) for field in arguments[1])
        return [type("Strict", (), {field[2]: _Once(field[2]) for field in fields if field}), fields]
    return (arguments[0], _strict(*arguments[:2]), False) if code == TType.LIST else arguments


def _oracle(struct):
    layout = _strict(TType.STRUCT, struct.layout)
    layout[0].layout = layout

    def decode(data):
        try:
            return thrift.decode(layout[0], data)
        except pv.CorruptFileError:
            return None, None

    return decode


_ROW_GROUP = thrift.redeclared(RowGroup, columns=thrift.list_of(ChunkWithStatistics))
_decode_footer = _oracle(thrift.redeclared(FileMetaData, row_groups=thrift.list_of(_ROW_GROUP)))
_decode_header = _oracle(PageHeader)


def _get(struct, path, default=ABSENT):
    for name in path.split("."):
        struct = getattr(struct, name, default)
    return struct


def _assert_numbers(row, struct, paths):
    assert {path: row[column] for column, path in paths.items()} == {
        path: _get(struct, path) for path in paths.values()
    }


def _guarded(data, at_end):
    memory = guarded_array(len(data), 0, at_end)
    memory[:] = np.frombuffer(data, np.uint8)
    return memory


def _guarded_table(row, rows, at_end):
    return guarded_array(row.nbytes * rows, 0xA5, at_end).view(np.int64).reshape(rows, -1)


@kernel
def _scan_into_row(data: Input, layout: Input, row: Output) -> int:
    clear_row(row.start, row.end - row.start)
    end = scan_struct(data.start, data.end, layout.start, row.start, 0)
    return end if end < 0 else end - data.start


def check_header(data, at_end=True):
    """Assert that the two agree on a page header if both accept it. Return whether each does."""
    table = _guarded_table(Page, 1, at_end)
    end = _scan_into_row(_guarded(data, at_end), scanning.PAGE_HEADER, table)
    (header, size), row = _decode_header(data), table[0].tolist()
    assert end <= len(data)
    if end >= 0 and header:
        assert end == size
        _assert_numbers(row, header, _HEADER_NUMBERS)
        kinds = [name for column, name in _KINDS.items() if row[column] >= 0]
        assert kinds == [name for name in _KINDS.values() if hasattr(header, name)]
        if len(kinds) == 1:
            _assert_numbers(
                row,
                _get(header, *kinds),
                {Page.header.stored_count: "num_values", Page.header.encoding: "encoding"},
            )
    return end >= 0, bool(header)


def check_footer(data, at_end=True):
    """Assert that the two agree on a footer if both accept it. Return whether each does."""
    memory, groups, chunks = _guarded(data, at_end), 1, 1
    for _ in range(2):  # the first scan overflows its tables, and tells their sizes
        group_table, table = (
            _guarded_table(*pair, at_end) for pair in [(RowGroupRow, groups or 1), (Chunk, chunks or 1)]
        )
        end, groups, chunks, *_ = scan_footer(memory, scanning.FOOTER, 0, group_table, table)
    footer, size = _decode_footer(data)
    assert end <= len(data)
    if end >= 0 and footer:
        row_groups = _get(footer, "row_groups", [])
        columns = [chunk for group in row_groups for chunk in _get(group, "columns", [])]
        assert (end, groups, chunks) == (size, len(row_groups), len(columns))
        for row, chunk in zip(table[:chunks].tolist(), columns, strict=True):
            _assert_numbers(row, chunk, _CHUNK_NUMBERS)
            assert (row[Chunk.encryption] >= 0) == hasattr(chunk, "crypto_metadata")
            assert (row[Chunk.elsewhere_size] > 0) == bool(_get(chunk, "file_path", ""))
        for number, group in enumerate(row_groups):
            _assert_numbers(group_table[number], group, _GROUP_NUMBERS)
            for column, chunk in enumerate(_get(group, "columns", [])):
                _check_statistics(group_table[number : number + 1], column, chunk)
    return end >= 0, bool(footer)


def _check_statistics(group_row, column, chunk):
    scan_statistics(group_row, column, chunk_summaries._LAYOUT, table := ChunkStatistics.empty(1))
    row, rows = table[0].tolist(), group_row.item(RowGroupRow.rows)
    _assert_numbers(row, chunk, _STATISTICS_NUMBERS)
    for at, name in _BOUNDS.items():
        found = bytes_at(row[at], row[at] + row[at + 1]).tobytes() if row[at + 1] >= 0 else None
        assert found == _get(chunk, f"meta_data.statistics.{name}", None)
    counts = _get(chunk, "meta_data.size_statistics.definition_level_histogram", [])
    nulls = row[ChunkStatistics.null_count]
    is_confirmed = counts and min(counts) >= 0 and sum(counts) == rows == nulls + counts[-1]
    assert max(row[ChunkStatistics.confirmed_nulls], -1) == (nulls if is_confirmed else -1)


@cache
def sound_structs():
    """For each check, the footers or the page headers of the specimens."""
    footers = [file.data[file.footer : -8] for file in specimens()]
    starts = [(file, [4, *(stop for _, stop in file.bodies)]) for file in specimens()]
    headers = [
        file.data[start:body]
        for file, own in starts
        for start, (body, _) in zip(own, file.bodies, strict=False)
    ]
    return {check_footer: footers, check_header: headers}


def thrift_case(rng):
    """A function that scans a damaged footer or page header."""
    check = rng.choice([check_footer, check_header])
    data = rng.choice(sound_structs()[check])
    for _ in range(rng.choice([1, 1, 2, 4])):
        at = rng.randint(0, len(data))
        rest = data[at:]
        changes = [damaged_bytes(rest, rng), rng.randbytes(rng.randint(1, 3)) + rest, rest[1:], b""]
        data = data[:at] + rng.choices(changes, [6, 2, 1, 1])[0]
    placings = iter([True, False])
    return lambda _: check(data, next(placings))

"""A file's metadata under the names that `pyarrow.parquet` uses, decoded as it is looked at."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

from parquet_vec.errors import CorruptFileError, ParquetError, printable
from parquet_vec.format import thrift
from parquet_vec.format.enums import Codec, EncodingId, name_of
from parquet_vec.format.footer import Footer
from parquet_vec.format.indexes import statistics
from parquet_vec.format.schema.schema import Schema
from parquet_vec.format.schema.types import ColumnDescriptor
from parquet_vec.format.structs import KeyValue
from parquet_vec.format.thrift import BOOL, DOUBLE, I32, I64, Struct, field, list_of
from parquet_vec.inspect.python_bounds import python_value


class _BoundingBox(Struct):
    xmin: float | None = field(1, DOUBLE)
    xmax: float | None = field(2, DOUBLE)
    ymin: float | None = field(3, DOUBLE)
    ymax: float | None = field(4, DOUBLE)
    zmin: float | None = field(5, DOUBLE)
    zmax: float | None = field(6, DOUBLE)
    mmin: float | None = field(7, DOUBLE)
    mmax: float | None = field(8, DOUBLE)


class _GeospatialStatistics(Struct):
    bbox: _BoundingBox = field(1, _BoundingBox, _BoundingBox())
    geospatial_types: Sequence[int] = field(2, list_of(I32), ())


class _FullMetaData(statistics.MetaDataWithStatistics):
    encodings: Sequence[int] = field(2, list_of(I32), ())
    key_value_metadata: Sequence[KeyValue] = field(8, list_of(KeyValue), ())
    geospatial_statistics: _GeospatialStatistics | None = field(17, _GeospatialStatistics)


class _FullChunk(statistics.ChunkWithStatistics):
    file_offset: int = field(2, I64, 0)
    meta_data: _FullMetaData | None = field(3, _FullMetaData)


class _SortingColumn(Struct):
    column_idx: int = field(1, I32, -1)
    descending: bool = field(2, BOOL, False)
    nulls_first: bool = field(3, BOOL, False)


class _SortedRowGroup(Struct):
    sorting_columns: Sequence[_SortingColumn] = field(4, list_of(_SortingColumn), ())


class _SortedRowGroups(Struct):
    row_groups: Sequence[_SortedRowGroup] = field(4, list_of(_SortedRowGroup), ())


class SortingColumn(NamedTuple):
    """A leaf that the writer says a row group is sorted by."""

    column_index: int
    descending: bool
    nulls_first: bool


class _Record:
    """A piece of metadata that is printed, compared and made a dict by the attributes named in `_shown`."""

    _shown: ClassVar[tuple[str, ...]]

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes, and those of any nested records, as plain Python values."""
        return {name: _plain(getattr(self, name)) for name in self._shown}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self.to_dict() == other.to_dict()

    def __repr__(self) -> str:
        lines = [type(self).__name__]
        for name in self._shown:
            value = getattr(self, name)
            text = repr(value).replace("\n", "\n  ") if isinstance(value, _Record) else printable(str(value))
            lines.append(f"  {name}: {text}")
        return "\n".join(lines)


def _plain(value: Any) -> Any:
    return value.to_dict() if isinstance(value, _Record) else value


def _checked(position: int, count: int, what: str) -> int:
    if not -count <= operator.index(position) < count:
        raise IndexError(f"there is no {what} {position}; the file has {count}")
    return position % count


class Statistics(_Record):
    """A chunk's statistics, as its writer gave them. `min` and `max` are None if they are in doubt."""

    _shown = ("has_min_max", "min", "max", "null_count", "distinct_count", "num_values", "physical_type")

    def __init__(self, footer: Footer, column: ColumnDescriptor, meta: _FullMetaData) -> None:
        given = meta.statistics or statistics.Statistics()
        bounds = statistics.LeafOrder(footer, column, column.logical_type).bounds(meta)
        if bounds and not bounds[0] <= bounds[1]:  # They are reversed, or one of them is NaN.
            bounds = None
        self.has_min_max = bool(bounds)
        self.min = python_value(bounds[0], column.logical_type) if bounds else None
        self.max = python_value(bounds[1], column.logical_type) if bounds else None
        self.is_min_value_exact = given.is_min_value_exact
        self.is_max_value_exact = given.is_max_value_exact
        self.null_count = given.null_count
        self.has_null_count = given.null_count is not None
        self.distinct_count = given.distinct_count
        self.has_distinct_count = given.distinct_count is not None
        self.nan_count = given.nan_count
        self.num_values = meta.num_values - (given.null_count or 0)
        self.physical_type = column.physical_type.name
        self.logical_type = column.logical_type.as_values()


class GeoStatistics(_Record):
    """A geometry chunk's bounding box, and the WKB codes of its shapes. What is not known is None."""

    _shown = ("geospatial_types", "xmin", "xmax", "ymin", "ymax", "zmin", "zmax", "mmin", "mmax")

    def __init__(self, given: _GeospatialStatistics) -> None:
        box = given.bbox
        self.geospatial_types = list(given.geospatial_types) or None
        self.xmin = box.xmin
        self.xmax = box.xmax
        self.ymin = box.ymin
        self.ymax = box.ymax
        self.zmin = box.zmin
        self.zmax = box.zmax
        self.mmin = box.mmin
        self.mmax = box.mmax


class ColumnChunkMetaData(_Record):
    """Where one leaf of one row group lies, and how it is stored."""

    _shown = (
        "file_offset", "file_path", "physical_type", "num_values", "path_in_schema", "is_stats_set",
        "statistics", "geo_statistics", "compression", "encodings", "has_dictionary_page",
        "dictionary_page_offset", "data_page_offset", "total_compressed_size", "total_uncompressed_size",
        "bloom_filter_offset", "bloom_filter_length",
    )  # fmt: skip

    def __init__(self, footer: Footer, row_group: int, column: ColumnDescriptor) -> None:
        chunk = footer.chunk(row_group, column.index, _FullChunk)
        if chunk.meta_data is None and not chunk.crypto_metadata:
            raise CorruptFileError("the column chunk has no metadata")
        meta = chunk.meta_data or _FullMetaData()
        self.file_offset = chunk.file_offset
        self.file_path = chunk.file_path or ""
        self.path_in_schema = column.path
        self.physical_type = column.physical_type.name
        self.num_values = meta.num_values
        self.compression = name_of(Codec, meta.codec)
        self.encodings = tuple([name_of(EncodingId, encoding) for encoding in meta.encodings])
        self.has_dictionary_page = meta.dictionary_page_offset > 0
        self.dictionary_page_offset = meta.dictionary_page_offset if self.has_dictionary_page else None
        self.data_page_offset = meta.data_page_offset
        self.total_compressed_size = meta.total_compressed_size
        self.total_uncompressed_size = meta.total_uncompressed_size
        self.has_column_index = chunk.column_index_length > 0
        self.has_offset_index = chunk.offset_index_length > 0
        self.bloom_filter_offset = meta.bloom_filter_offset
        self.bloom_filter_length = meta.bloom_filter_length
        self.metadata = {entry.key: entry.value for entry in meta.key_value_metadata} or None
        self.statistics = meta.statistics and Statistics(footer, column, meta)
        self.is_stats_set = self.statistics is not None
        self.geo_statistics = meta.geospatial_statistics and GeoStatistics(meta.geospatial_statistics)
        self.is_geo_stats_set = self.geo_statistics is not None


class RowGroupMetaData(_Record):
    """What a file's footer says of one row group."""

    _shown = ("num_columns", "num_rows", "total_byte_size")

    def __init__(self, file: FileMetaData, number: int) -> None:
        self._file = file
        self._number = number
        group = file._footer.row_groups[number]
        self.num_columns = min(len(group.columns), file.num_columns)
        self.num_rows = group.num_rows
        self.total_byte_size = group.total_byte_size

    @property
    def sorting_columns(self) -> tuple[SortingColumn, ...]:
        """The leaves that the writer says the rows are sorted by."""
        declared = self._file._sorted_row_groups()[self._number].sorting_columns
        return tuple([SortingColumn(c.column_idx, c.descending, c.nulls_first) for c in declared])

    def column(self, i: int) -> ColumnChunkMetaData:
        """Return the metadata of the chunk of the leaf at this position."""
        footer = self._file._footer
        column = self._file._leaves()[_checked(i, self.num_columns, "column")]
        try:
            return ColumnChunkMetaData(footer, self._number, column)
        except ParquetError as error:
            raise error.at(footer.name, self._number, column.path) from None

    def to_dict(self) -> dict[str, Any]:
        columns = [self.column(i).to_dict() for i in range(self.num_columns)]
        sorting = [column._asdict() for column in self.sorting_columns]
        return {**super().to_dict(), "columns": columns, "sorting_columns": sorting}


class FileMetaData(_Record):
    """What a file's footer says. `num_columns` counts leaves; `metadata` is the key-value pairs, or None."""

    _shown = ("created_by", "num_columns", "num_rows", "num_row_groups", "format_version", "serialized_size")

    def __init__(self, footer: Footer) -> None:
        self._footer = footer
        self._columns: list[ColumnDescriptor] | None = None
        self._sorting: Sequence[_SortedRowGroup] | None = None
        self.schema: Schema = footer.schema
        self.created_by = footer.created_by or ""
        self.num_columns = footer.leaf_count
        self.num_rows = footer.num_rows
        self.num_row_groups = len(footer.row_groups)
        self.format_version = "2.6" if footer.shared_metadata.version == 2 else "1.0"
        self.serialized_size = len(footer.data)
        self.metadata = dict(footer.metadata) or None

    def row_group(self, i: int) -> RowGroupMetaData:
        """Return the metadata of the row group at this position."""
        return RowGroupMetaData(self, _checked(i, self.num_row_groups, "row group"))

    def to_dict(self) -> dict[str, Any]:
        row_groups = [self.row_group(i).to_dict() for i in range(self.num_row_groups)]
        return {**super().to_dict(), "row_groups": row_groups}

    def __reduce__(self) -> tuple[type[FileMetaData], tuple[Footer]]:
        return FileMetaData, (self._footer.without_keys(),)

    def _leaves(self) -> list[ColumnDescriptor]:
        if self._columns is None:
            self._columns = self.schema.columns
        return self._columns

    def _sorted_row_groups(self) -> Sequence[_SortedRowGroup]:
        if self._sorting is None:
            try:
                self._sorting = thrift.decode(_SortedRowGroups, self._footer.data)[0].row_groups
            except ParquetError as error:
                raise error.at(self._footer.name) from None
        return self._sorting

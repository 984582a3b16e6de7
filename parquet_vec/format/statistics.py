"""What a column chunk's statistics say for certain. A mistake here loses rows in silence."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from parquet_vec.format.faulty_writers import sound_bounds
from parquet_vec.format.footer import Footer
from parquet_vec.format.stored_values import StoredValues, stored_values
from parquet_vec.format.structs import ColumnChunk, ColumnMetaData
from parquet_vec.format.thrift import BINARY, BOOL, I32, I64, Struct, field, list_of
from parquet_vec.format.types import ColumnDescriptor, DataType


class Statistics(Struct):
    deprecated_max: bytes | None = field(1, BINARY)
    deprecated_min: bytes | None = field(2, BINARY)
    null_count: int | None = field(3, I64)
    distinct_count: int | None = field(4, I64)
    max_value: bytes | None = field(5, BINARY)
    min_value: bytes | None = field(6, BINARY)
    is_max_value_exact: bool | None = field(7, BOOL)
    is_min_value_exact: bool | None = field(8, BOOL)
    nan_count: int | None = field(9, I64)


class SizeStatistics(Struct):
    definition_level_histogram: Sequence[int] = field(3, list_of(I64), ())


class MetaDataWithStatistics(ColumnMetaData):
    statistics: Statistics | None = field(12, Statistics)
    bloom_filter_offset: int | None = field(14, I64)
    bloom_filter_length: int | None = field(15, I32)
    size_statistics: SizeStatistics | None = field(16, SizeStatistics)


class ChunkWithStatistics(ColumnChunk):
    meta_data: MetaDataWithStatistics | None = field(3, MetaDataWithStatistics)
    column_index_offset: int = field(6, I64, -1)
    column_index_length: int = field(7, I32, -1)


class Summary(NamedTuple):
    """What a chunk or a page may hold. The defaults rule nothing out."""

    low: Any = None
    high: Any = None
    """Keys that enclose all values but NaN; both None if unknown."""
    may_hold_values: bool = True
    """Values other than null and NaN."""
    may_hold_nulls: bool = True
    may_hold_nans: bool = True


class LeafOrder:
    """How the bounds of one leaf in one file are to be read, as keys of the type `read`."""

    def __init__(self, footer: Footer, column: ColumnDescriptor, read: DataType) -> None:
        own = column.stored_type
        if read.kind == "duration":  # only this file's own hint knows the unit
            hinted = footer.schema.find(column.path)
            leaf = hinted and hinted.column
            own = leaf.logical_type if leaf and leaf.index == column.index else own
        self.is_float = own.kind == "float"
        self._is_from_pandas = b"pandas" in footer.metadata
        self.is_nullable = column.max_definition_level > 0
        self.values: StoredValues | None = None
        """None if not even equality is known."""
        self.is_total = False
        self.has_bounds = False
        """Whether the chunks' bounds may be believed."""
        self.has_page_bounds = False
        """Whether those in the column index may."""
        if column.known_order:
            self.values = stored_values(column.physical_type, column.length, own, read)
        if self.values is not None:
            order = footer.column_order(column.index)
            self.is_total = self.is_float and order == "total"
            if self.is_total or order == "type" or (order is None and self.values.sorts_signed):
                self.has_bounds, self.has_page_bounds = sound_bounds(footer.created_by, column)

    def bounds(self, meta: MetaDataWithStatistics) -> Sequence[Any] | None:
        """The keys of a chunk's two bounds, if they are well formed and known to be in the column's order."""
        given = meta.statistics
        if given is None or self.values is None or not self.has_bounds:
            return None
        if given.min_value is not None and given.max_value is not None:
            return self.values.decode((given.min_value, given.max_value))
        if given.deprecated_min is None or given.deprecated_max is None or not self.values.sorts_signed:
            return None
        # fastparquet gives a categorical's first and last category here, whatever their values.
        may_be_categorical = self._is_from_pandas and meta.dictionary_page_offset > 0
        return (
            None if may_be_categorical else self.values.decode((given.deprecated_min, given.deprecated_max))
        )

    def summary(self, low: Any, high: Any, may_hold_nulls: bool, nan_count: int | None) -> Summary | None:
        """The summary of some values with these bounds, or None if they contradict each other."""
        if low <= high:
            return Summary(low, high, True, may_hold_nulls, self.is_float and nan_count != 0)
        if low > high:
            return None
        # A NaN bound means "nothing but NaN" in the total order. In the other, it spoilt the comparisons.
        only_nans = self.is_total and low != low and high != high and nan_count != 0
        return Summary(None, None, not only_nans, may_hold_nulls)


def summarize_chunk(meta: MetaDataWithStatistics, order: LeafOrder, rows: int) -> Summary:
    """Summarize a flat column's chunk. Statistics that contradict themselves say nothing."""
    statistics, unknown = meta.statistics, Summary(None, None, True, order.is_nullable, order.is_float)
    if statistics is None:
        return unknown
    nulls = confirmed_nulls(meta, rows) if order.is_nullable else 0
    nans = statistics.nan_count if order.is_float else 0
    if bounds := order.bounds(meta):
        return order.summary(bounds[0], bounds[1], nulls != 0, nans) or unknown
    if nulls is None or statistics.min_value is not None or statistics.deprecated_min is not None:
        return unknown._replace(may_hold_nulls=nulls != 0)
    return Summary(None, None, nulls + (nans or 0) != rows, nulls != 0, nans != 0 and nulls != rows)


def confirmed_nulls(meta: MetaDataWithStatistics, rows: int) -> int | None:
    """The null count, if the histogram of definition levels agrees: writers have got it wrong by itself."""
    histogram = meta.size_statistics.definition_level_histogram if meta.size_statistics else ()
    if not histogram or sum(histogram) != rows or meta.statistics is None:
        return None
    return rows - histogram[-1] if meta.statistics.null_count == rows - histogram[-1] else None

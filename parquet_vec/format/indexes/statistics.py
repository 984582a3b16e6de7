"""Decides what a column chunk's statistics prove. A mistake here loses rows without any error."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from parquet_vec.format.footer import Footer
from parquet_vec.format.indexes.stored_values import StoredValues, stored_values
from parquet_vec.format.schema.types import ColumnDescriptor, DataType
from parquet_vec.format.structs import ColumnChunk, ColumnMetaData
from parquet_vec.format.thrift import BINARY, BOOL, I32, I64, Struct, field, list_of
from parquet_vec.format.writers import pandas_index
from parquet_vec.format.writers.faulty_writers import sound_bounds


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


class Summaries(NamedTuple):
    """What each of several chunks or pages may hold. Every member is an array with an entry for each."""

    low: np.ndarray
    high: np.ndarray
    has_bounds: np.ndarray
    """True where `low` and `high` are comparable values that enclose every value except NaN."""
    may_hold_values: np.ndarray
    """True where there may be values other than null and NaN."""
    may_hold_nulls: np.ndarray
    may_hold_nans: np.ndarray


class LeafOrder:
    """Knows whether the bounds of one leaf in one file can be trusted, and how to decode them.

    `read` is the type that the column is read as. Bounds become comparable values of that type.
    """

    def __init__(self, footer: Footer, column: ColumnDescriptor, read: DataType) -> None:
        stored_type = column.stored_type
        if read.kind == "duration":  # only this file's own hint knows the unit
            hinted = footer.schema.find(column.path)
            leaf = hinted and hinted.column
            stored_type = leaf.logical_type if leaf and leaf.index == column.index else stored_type
        self.is_float = stored_type.kind == "float"
        self._is_from_pandas = pandas_index.KEY in footer.metadata
        self.is_nullable = column.max_definition_level > 0
        self.values: StoredValues | None = None
        """The decoder of the leaf's bounds. It is None if neither bounds nor bloom filters can be used."""
        self.is_total = False
        """Whether the bounds of floats follow the IEEE 754 total order, in which NaN has a place."""
        self.has_bounds = False
        """Whether the chunks' bounds may be believed."""
        self.has_page_bounds = False
        """Whether the pages' bounds, in the column index, may be believed."""
        if column.known_order:
            self.values = stored_values(column.physical_type, column.length, stored_type, read)
        if self.values is not None and column.julian_zone:
            from parquet_vec.format.writers.julian import JulianValues

            self.values = JulianValues(self.values, stored_type, read, column.julian_zone)
        if self.values is not None:
            order = footer.column_order(column.index)
            self.is_total = self.is_float and order == "total"
            if self.is_total or order == "type" or (order is None and self.values.sorts_signed):
                self.has_bounds, self.has_page_bounds = sound_bounds(footer.created_by, column)

    def choose_bounds(self, has_new: Any, has_old: Any, has_dictionary: Any) -> tuple[Any, Any]:
        """Return whether to use `min_value` and `max_value`, and whether to use the deprecated pair.

        At most one of the two is true. The arguments and results are bools for one chunk, or arrays for many.
        """
        sorts_signed = self.has_bounds and self.values is not None and self.values.sorts_signed
        # As a categorical's deprecated bounds, fastparquet writes its first and last category, even unsorted.
        ignores_old = has_new | (has_dictionary & self._is_from_pandas)
        return has_new & self.has_bounds, has_old & sorts_signed & np.logical_not(ignores_old)

    def bounds(self, meta: MetaDataWithStatistics) -> Sequence[Any] | None:
        """Return a chunk's two bounds as comparable values, or None if they are malformed or not trusted."""
        given = meta.statistics or Statistics()
        new: Any = given.min_value, given.max_value
        old: Any = given.deprecated_min, given.deprecated_max
        takes_new, takes_old = self.choose_bounds(
            None not in new, None not in old, meta.dictionary_page_offset > 0
        )
        if self.values is None or not (takes_new or takes_old):
            return None
        return self.values.decode(new if takes_new else old)

    def summarize(
        self,
        low: np.ndarray,
        high: np.ndarray,
        is_decoded: np.ndarray,
        has_nulls: np.ndarray,
        has_nans: np.ndarray,
    ) -> tuple[Summaries, np.ndarray]:
        """Build summaries from decoded bounds, and from whether the counts allow nulls and NaN.

        Also return where the minimum is above the maximum, which shows that the statistics are wrong.
        """
        has_bounds, is_reversed, only_nans = np.zeros((3, len(low)), np.bool_)
        with np.errstate(invalid="ignore"):
            has_bounds[is_decoded] = low[is_decoded] <= high[is_decoded]
            odd = np.flatnonzero(is_decoded & ~has_bounds)  # these bounds are reversed, or one is NaN
            if len(odd):
                is_reversed[odd] = low[odd] > high[odd]
                # In the total order, NaN bounds mean that all values are NaN. Otherwise they prove nothing.
                are_nan = (low[odd] != low[odd]) & (high[odd] != high[odd])
                only_nans[odd] = are_nan & has_nans[odd] & self.is_total
        may_hold_nans = (has_nans | ~has_bounds) & self.is_float
        return Summaries(low, high, has_bounds, ~only_nans, has_nulls, may_hold_nans), is_reversed

"""Dask DataFrames, with a partition for each split."""

# ruff: noqa: E402
from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

from parquet_vec.extras import require

require("pandas")
require("dask")

import dask
import dask.dataframe as dd
import pandas as pd
from dask.dataframe.utils import clear_known_categories

import parquet_vec as pv
from parquet_vec.format.schema.schema import Schema
from parquet_vec.format.schema.types import Field
from parquet_vec.format.writers.pandas_index import split_index
from parquet_vec.interop.pandas.arrays import pandas_array
from parquet_vec.interop.pandas.metadata import SavedColumn, SavedFrame
from parquet_vec.interop.pandas.saved_index import SavedIndex
from parquet_vec.option_help import shows_options
from parquet_vec.options import DEFAULT_SPLIT_BYTES
from parquet_vec.vectors.convert.python_values import require_unique

if TYPE_CHECKING:
    from parquet_vec.option_types import Options


@shows_options
def read_parquet(
    source: Any, *, target_bytes: int = DEFAULT_SPLIT_BYTES, **options: Unpack[Options]
) -> dd.DataFrame:
    """Return a lazy Dask DataFrame of a source, with a partition for about every `target_bytes`.

    `filters` and later column selections reach the reader. Integers and booleans that may have nulls get
    pandas' nullable dtypes in every partition. A partition is read on one thread unless `threads` is given.
    """
    options.setdefault("threads", 1)
    splits = pv.plan_splits(source, target_bytes=target_bytes, **options)
    empty = pv.dataset(splits[0]).head(0) if splits else pv.read_table(source, **options)
    empty = _with_index_columns(empty)
    reader = _PartitionReader(empty, splits)
    meta = reader.conform(empty, reader.dtypes)
    unknown = [label for label, name in reader.names.items() if reader.has_unknown_categories(name)]
    # Dask would otherwise turn every object column, such as lists, dates and decimals, into text.
    with dask.config.set({"dataframe.convert-string": False}):
        if not splits:
            return dd.from_pandas(meta, npartitions=1)
        meta = clear_known_categories(meta, unknown)
        return dd.from_map(reader, splits, meta=meta, label="read-parquet-vec", enforce_metadata=False)


def _with_index_columns(table: pv.Table) -> pv.Table:
    """Return a table in which the columns that were kept aside for pandas' index are ordinary columns."""
    aside = table.saved_index
    schema = Schema([*table.schema, *aside.fields], table.schema.metadata)
    labels = SavedIndex(labels=aside.labels)
    return pv.Table(schema, [*table.columns, *aside.columns], table.num_rows, table.stats, labels)


class _Order(NamedTuple):
    """A split that has all the categories of an ordered column, and the number of those categories."""

    split: pv.Split
    size: int

    def dtype_for(self, table: pv.Table, name: str) -> pd.CategoricalDtype:
        """Return the dtype that all partitions share.

        If a table lacks some categories, the split is read for them.
        """
        used = pandas_array(table[name], SavedColumn(name), True).categories
        categories = used if len(used) == self.size else _categories(self.split, [name])[name]
        return pd.CategoricalDtype(categories, ordered=True)


class _PartitionReader:
    """Reads a split into dtypes that follow from the schema, and not from the split's own values."""

    def __init__(self, empty: pv.Table, splits: Sequence[pv.Split]) -> None:
        names = empty.column_names
        frame = empty.to_pandas()
        require_unique(names)
        has_ranges = bool(empty.saved_index.labels)
        positions = SavedFrame(empty.schema.metadata).index_positions(names, has_ranges)
        self.index_names = [names[position] for position in positions]
        column_names = [name for name in names if name not in self.index_names]
        self.names = dict(zip(frame.columns, column_names, strict=True))
        dtypes = dict(zip(column_names, frame.dtypes, strict=True))
        saved_levels = split_index(empty.schema.metadata)[0]
        kept = [at for at in saved_levels if (at in self.index_names if isinstance(at, str) else has_ranges)]
        self.levels = {name: kept.index(name) for name in self.index_names if name in kept}
        """Each index column's level in the index, which may also have levels that were saved as ranges."""
        dtypes |= {name: frame.index.get_level_values(n).dtype for name, n in self.levels.items()}
        self.dtypes = {
            field.name: _for_any_values(field, dtypes[field.name])
            for field in empty.schema
            if field.name in dtypes
        }
        ordered = [field.name for field in empty.schema if field.type.ordered]
        self.secret_categories: dict[str, _Order] = {}
        """The orders of encrypted columns. Dask's graph holds this reader, so it must not hold
        their labels.
        """
        orders = _orders(splits, ordered) if ordered and splits else {}
        for name, (split, categories) in orders.items():
            if split._options.decryption is None:
                self.dtypes[name] = pd.CategoricalDtype(categories, ordered=True)
            else:
                self.dtypes[name] = pd.CategoricalDtype(None, ordered=True)
                self.secret_categories[name] = _Order(split, len(categories))

    def __call__(self, split: pv.Split, columns: list[Hashable]) -> pd.DataFrame:
        """Read one partition. Dask passes the columns that the rest of its graph needs."""
        names = [self.names[label] for label in columns] + self.index_names
        table = pv.read_table(split, columns=names).select(names)  # without an unwanted `file_column`
        dtypes = dict(self.dtypes)
        for name, order in self.secret_categories.items():
            if name in table:
                dtypes[name] = order.dtype_for(table, name)
        return self.conform(table, dtypes)

    def has_unknown_categories(self, name: str) -> bool:
        dtype = self.dtypes[name]
        return isinstance(dtype, pd.CategoricalDtype) and dtype.categories is None

    def conform(self, table: pv.Table, dtypes: dict[str, Any]) -> pd.DataFrame:
        """Return a table as a frame whose columns and index have the given dtypes."""
        frame = table.to_pandas(copy=False)  # nothing else has the table
        for position, name in enumerate(name for name in table.column_names if name not in self.index_names):
            column = frame.iloc[:, position]
            if column.dtype != dtypes[name]:
                frame.isetitem(position, column.astype(dtypes[name]))
        levels = [frame.index.get_level_values(n) for n in range(frame.index.nlevels)]
        for name, n in self.levels.items():
            levels[n] = levels[n].astype(dtypes[name])
        return frame.set_axis(pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else levels[0])


def _for_any_values(field: Field, dtype: Any) -> Any:
    """Given the dtype of a column without rows, return one that suits any rows of that column."""
    if isinstance(dtype, pd.CategoricalDtype):
        return pd.CategoricalDtype(None, False)
    if field.nullable and dtype.kind in "iub" and not isinstance(dtype, pd.api.extensions.ExtensionDtype):
        return pd.Series([], dtype=dtype).convert_dtypes().dtype
    return dtype


def _orders(splits: Sequence[pv.Split], names: list[str]) -> dict[str, tuple[pv.Split, pd.Index]]:
    """Return, for each ordered column whose categories agree, a split that has them all and those categories.

    pandas cannot join ordered partitions whose categories disagree, so such a column loses its order.
    """
    found = dask.compute(*[dask.delayed(_categories)(split, names) for split in splits])
    orders = {}
    for name in names:
        each = [categories[name] for categories in found]
        if all(categories is not None for categories in each):
            split, longest = max(zip(splits, each, strict=True), key=lambda pair: len(pair[1]))
            if all(longest[longest.isin(categories)].equals(categories) for categories in each):
                orders[name] = split, longest
    return orders


def _categories(split: pv.Split, names: list[str]) -> dict[str, pd.Index | None]:
    """Return each column's categories in order, or None where the split's own row groups disagree."""
    table = pv.read_table(split, columns=names)
    arrays = {name: pandas_array(table[name], SavedColumn(name), True) for name in names}
    return {name: array.categories if array.ordered else None for name, array in arrays.items()}

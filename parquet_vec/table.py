"""`Table`, the result of a read: named column vectors of one length."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, overload

from parquet_vec.errors import printable
from parquet_vec.extras import require
from parquet_vec.format.schema.schema import Schema, no_such_column
from parquet_vec.format.writers.pandas_index import with_row_labels
from parquet_vec.interop.pandas.saved_index import NO_INDEX, SavedIndex
from parquet_vec.stats import ReadStats
from parquet_vec.vectors.base import ColumnVector, checked_positions

if TYPE_CHECKING:
    import builtins

    import numpy as np
    import pandas as pd
    import polars as pl
    import pyarrow as pa


class Table:
    """The result of a read: one contiguous vector for each column."""

    def __init__(
        self,
        schema: Schema,
        columns: list[ColumnVector],
        num_rows: int,
        stats: ReadStats,
        saved_index: SavedIndex = NO_INDEX,
    ) -> None:
        self.schema = schema
        self.columns = columns
        self.num_rows = num_rows
        self.stats = stats
        self.saved_index = saved_index

    @property
    def column_names(self) -> list[str]:
        """The names of the columns, in order."""
        return list(self.schema.names)

    @property
    def num_columns(self) -> int:
        """The number of columns."""
        return len(self.columns)

    @property
    def shape(self) -> tuple[int, int]:
        """The number of rows and the number of columns."""
        return self.num_rows, len(self.columns)

    @property
    def nbytes(self) -> int:
        """The bytes of memory that the columns' values, offsets, nulls and dictionaries take."""
        from parquet_vec.vectors.operations.memory_size import memory_size

        return sum(map(memory_size, self.columns))

    def __len__(self) -> int:
        return self.num_rows

    def __eq__(self, other: object) -> bool:
        """Return True if the columns have the same names, types and values."""
        if not isinstance(other, Table):
            return NotImplemented
        is_alike = self.num_rows == other.num_rows and self.schema.names == other.schema.names
        return is_alike and self.columns == other.columns

    __hash__ = object.__hash__

    def __contains__(self, name: object) -> bool:
        return name in self.schema.names

    def __iter__(self) -> Iterator[ColumnVector]:
        return iter(self.columns)

    @overload
    def __getitem__(self, key: int | str) -> ColumnVector: ...

    @overload
    def __getitem__(self, key: builtins.slice) -> Table: ...

    def __getitem__(self, key: Any) -> Any:
        """Return a column for a name or a position, and a table for a slice of rows."""
        if not isinstance(key, slice):
            return self.column(key)
        size = len(range(self.num_rows)[key])
        columns = [column[key] for column in self.columns]
        return Table(self.schema, columns, size, self.stats, self.saved_index.of_rows(key))

    def column(self, key: int | str) -> ColumnVector:
        """Return the column at a position, or the first column of a name."""
        return self.columns[self._position(key)]

    def _position(self, key: int | str) -> int:
        if isinstance(key, str):
            if (position := self.schema.position(key)) is None:
                raise no_such_column(key, self.schema.names)
            return position
        if not -len(self.columns) <= operator.index(key) < len(self.columns):
            raise IndexError(f"position {key} is outside a table of {len(self.columns)} columns")
        return operator.index(key)

    def select(self, columns: Iterable[int | str]) -> Table:
        """Return a table of these columns, by name or position. It shares their memory."""
        if isinstance(columns, str):
            raise TypeError(f"select takes a list of columns; write [{columns!r}]")
        positions = list(map(self._position, columns))
        schema = Schema(map(self.schema.field, positions), self.schema.metadata)
        return Table(
            schema, [self.columns[n] for n in positions], self.num_rows, self.stats, self.saved_index
        )

    def slice(self, offset: int = 0, length: int | None = None) -> Table:
        """Return up to `length` rows from `offset` on. It shares this table's memory."""
        if offset < 0 or (length or 0) < 0:
            raise IndexError(f"offset and length must not be negative; got {offset} and {length}")
        return self[offset : None if length is None else offset + length]

    def head(self, n: int = 5) -> Table:
        """Return the first `n` rows, or all if there are fewer. They share this table's memory."""
        if operator.index(n) < 0:
            raise ValueError(f"n must not be negative, and is {n}")
        return self[:n]

    def take(self, indices: Any) -> Table:
        """Return a new table of the rows at these positions, in their order."""
        rows = checked_positions(indices, self.num_rows)
        columns = [column.take(rows) for column in self.columns]
        return Table(self.schema, columns, len(rows), self.stats, self.saved_index.take(rows))

    def to_pydict(self) -> dict[str, list[Any]]:
        """Return a list of Python values for each column."""
        return {name: column.to_pylist() for name, column in self._by_name().items()}

    def to_pylist(self) -> list[dict[str, Any]]:
        """Return a dict of Python values for each row."""
        from parquet_vec.vectors.convert import python_values

        return python_values.rows(self.schema.names, self.columns, self.num_rows)

    def to_numpy(
        self, *, null_value: Any = None, width: int | Mapping[str, int] | None = None, writable: bool = False
    ) -> dict[str, np.ndarray]:
        """Return an array for each column, as `ColumnVector.to_numpy` gives it.

        `null_value` and `width` are each one value for all columns, or a mapping from names to values.
        """
        null_values = self._for_columns(null_value, self.schema.names)
        widths = self._for_columns(width, [field.name for field in self.schema if field.type.kind == "list"])
        arrays = {}
        for name, column in self._by_name().items():
            try:
                arrays[name] = column.to_numpy(
                    null_value=null_values.get(name), width=widths.get(name), writable=writable
                )
            except ValueError as error:
                raise ValueError(f'column "{printable(name)}": {error}') from None
        return arrays

    def to_arrow(self) -> pa.Table:
        """Return a `pyarrow.Table`, with the types that `pyarrow.parquet.read_table` gives."""
        from parquet_vec.interop.arrow.to_arrow import to_arrow

        return to_arrow(self._arrow_schema(), self.columns, self.num_rows)

    def to_pandas(
        self,
        *,
        nullable_integers: bool = True,
        copy: bool = True,
        types_mapper: Callable[[pa.DataType], Any] | None = None,
    ) -> pd.DataFrame:
        """Return what `pandas.read_parquet` gives, except that integers with nulls stay exact.

        With `nullable_integers=False` they become floats, unless they were saved in a nullable dtype.
        With `copy=False`, numeric columns share the table's memory until pandas copies them on a write.
        `types_mapper`, such as `pandas.ArrowDtype`, gives a pyarrow type's dtype, or None for the usual.
        """
        require("pandas")
        from parquet_vec.interop.pandas.to_pandas import to_pandas

        return to_pandas(
            self.schema, self.columns, self.num_rows, nullable_integers, copy, self.saved_index, types_mapper
        )

    def to_polars(self) -> pl.DataFrame:
        """Return a Polars DataFrame that shares this table's memory where the layouts agree."""
        require("polars")
        from parquet_vec.interop.to_polars import to_polars

        return to_polars(self.schema, self.columns, self.num_rows)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        from parquet_vec.interop.table_array import table_array

        if copy is False:
            raise ValueError("a table's columns cannot become one array without a copy")
        return table_array(self.columns, self.num_rows, dtype)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        from parquet_vec.interop.arrow.capsules import export_stream

        return export_stream(self._arrow_schema(), lambda: iter([self]), requested_schema, self.columns)

    @property
    def _numba_type_(self) -> object:
        """Numba reads this to accept the table as an argument of a compiled function."""
        from parquet_vec.njit import numba_type_of

        return numba_type_of(self)

    def __repr__(self) -> str:
        from parquet_vec.vectors.convert import display

        return display.table_text(self.schema.names, self.columns, self.num_rows)

    def _repr_html_(self) -> str:
        from parquet_vec.vectors.convert import display

        return display.table_html(self.schema.names, self.columns, self.num_rows)

    def _arrow_schema(self) -> Schema:
        """Return the schema for Arrow, in whose metadata any saved range is that of this table's rows.

        pyarrow applies a saved range to any table of the same length, so a stale one would give wrong labels.
        """
        metadata = with_row_labels(self.schema.metadata, self.saved_index.range_labels())
        return self.schema if metadata is self.schema.metadata else Schema(self.schema, metadata)

    def _by_name(self) -> dict[str, ColumnVector]:
        from parquet_vec.vectors.convert import python_values

        python_values.require_unique(self.schema.names)
        return dict(zip(self.schema.names, self.columns, strict=True))

    def _for_columns(self, option: Any, names: list[str]) -> Mapping[str, Any]:
        """Return an option's value by column name. One that is no mapping applies to all of `names`."""
        if not isinstance(option, Mapping):
            return dict.fromkeys(names, option)
        for name in option.keys() - self.schema.names:
            raise no_such_column(name, self.schema.names)
        return option

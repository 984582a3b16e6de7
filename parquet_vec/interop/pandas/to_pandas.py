"""Tables for pandas. pyarrow is used only for the dtypes that pandas itself keeps in it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from parquet_vec.format.schema.schema import Schema
from parquet_vec.format.schema.types import Field
from parquet_vec.interop.arrow.to_arrow import arrow_column, stored_dialect
from parquet_vec.interop.pandas.arrays import indexable, pandas_array
from parquet_vec.interop.pandas.metadata import MISFIT, SavedColumn, SavedFrame
from parquet_vec.interop.pandas.saved_index import SavedIndex
from parquet_vec.interop.pandas.versions import COPIES_ON_WRITE, frame_from_blocks
from parquet_vec.system import pool
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.sharing import unlocked

_MOST_BLOCKS = 100  # past this, pandas warns of a fragmented frame
_BUILT_IN_DTYPES = (
    "int", "uint", "float", "bool", "object", "str", "datetime64", "timedelta64",
    "Int", "UInt", "Float", "period[", "interval[",
)  # fmt: skip


def to_pandas(
    schema: Schema,
    vectors: Sequence[ColumnVector],
    num_rows: int,
    nullable_integers: bool,
    copy: bool,
    aside: SavedIndex,
    types_mapper: Callable[[Any], Any] | None = None,
) -> Any:
    """Return a `pandas.DataFrame` of these columns."""
    if aside.failure:
        raise aside.failure()
    count = len(vectors)
    if aside.fields:
        schema = Schema([*schema, *aside.fields], schema.metadata)
        vectors = [*vectors, *aside.columns]
    saved = SavedFrame(schema.metadata)
    names = schema.names
    arrays = []
    levels = saved.index_positions(names, bool(aside.labels))
    dialect = types_mapper and stored_dialect(schema)
    for position, vector in enumerate(vectors):
        vector = vector if vector.capacity is None else vector.take(np.arange(vector.size))
        column = saved.column(names[position])
        if column.is_categorical and schema.field(position).column:  # a stored column's own type decides
            column = column._replace(is_categorical=False)
        exact_integers = nullable_integers or (position in levels and bool(aside.labels))  # it may have gaps
        array = _mapped(schema.field(position), vector, types_mapper, dialect) if types_mapper else None
        array = _through_pyarrow(schema, position, vector, column) if array is None else array
        arrays.append(pandas_array(vector, column, exact_integers) if array is None else array)
    try:
        named = {names[position]: indexable(arrays[position]) for position in levels}
        index = saved.index(named, aside.range_labels(), num_rows)
    except MISFIT:  # such as lists, which cannot be a level among others
        index = pd.RangeIndex(num_rows)
        levels = []
    kept = [position for position in range(count) if position not in levels]
    labels = saved.labels([names[position] for position in kept])
    frame = _frame([arrays[position] for position in kept], index, labels, copy or not COPIES_ON_WRITE)
    frame.attrs = saved.attrs
    return frame


def _mapped(field: Field, vector: ColumnVector, types_mapper: Callable[[Any], Any], dialect: Any) -> Any:
    """Return the column in the dtype that `types_mapper` gives its pyarrow type, or None if it gives none."""
    _, array = arrow_column(field, vector, dialect)
    dtype = types_mapper(array.type)
    return None if dtype is None else dtype.__from_arrow__(array)


def _through_pyarrow(schema: Schema, position: int, vector: ColumnVector, saved: SavedColumn) -> Any:
    """Return the column in the `ArrowDtype` or third-party dtype that it was saved from, or else None."""
    is_arrow_dtype = saved.dtype.endswith("[pyarrow]")
    if not saved.dtype or (saved.dtype.startswith(_BUILT_IN_DTYPES) and not is_arrow_dtype):
        return None
    with suppress(*MISFIT):
        _, array = arrow_column(schema.field(position), vector, stored_dialect(schema))
        if is_arrow_dtype:
            return pd.arrays.ArrowExtensionArray(array)
        return pd.api.types.pandas_dtype(saved.dtype).__from_arrow__(array)
    return None


def _unshared(array: np.ndarray) -> np.ndarray:
    """Copy an array if the table shares it, since a write through `Series.array` evades copy-on-write."""
    if array.flags.writeable:
        return array
    copied = np.empty_like(array) if array.dtype.hasobject else pool.empty(array.nbytes).view(array.dtype)
    copied[:] = array
    return copied


def _frame(arrays: list[Any], index: pd.Index, labels: pd.Index, copy: bool) -> pd.DataFrame:
    # Pickle protocol 5 keeps an array read-only, and an unpickled frame would then refuse assignments.
    writable = _unshared if copy and len(arrays) <= _MOST_BLOCKS else unlocked
    blocks = [
        (writable(array).reshape(1, -1) if isinstance(array, np.ndarray) else array, np.array([position]))
        for position, array in enumerate(arrays)
    ]
    frame = frame_from_blocks(blocks, index, labels)
    if len(blocks) > _MOST_BLOCKS:
        return frame.copy()  # which joins the blocks of each dtype
    if copy:
        return frame
    for block in frame._mgr.blocks:
        # The memory may be the table's, and so another frame's. With a reference that never dies, pandas
        # copies a column before it first writes to it. No public call says that memory is shared.
        block.refs.add_index_reference(SavedFrame)
    return frame

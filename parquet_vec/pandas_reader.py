"""`read_parquet`, which is pandas' own function with our reader in the place of `pyarrow.parquet`.

pandas therefore opens URLs, applies `dtype_backend` and restores the index just as it always does. Only the
columns that it would copy, convert slowly or round are made here, and put in the frame afterwards.
"""

from __future__ import annotations

from functools import partial
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from parquet_vec.extras import require
from parquet_vec.vectors.base import ColumnVector

if TYPE_CHECKING:
    import pandas as pd

    from parquet_vec.pyarrow.tables import Decoded

_FEWEST_ROWS_TO_SHARE = 50_000  # with fewer, a copy is quicker than putting a column in a frame
_MOST_COLUMNS_TO_SHARE = 64  # each is a block of its own, and pandas warns of a frame with over 100
_LARGEST_EXACT_IN_FLOAT = 1 << 53
_NUMPY_DTYPES = ("int", "uint", "float", "datetime64")
_PLAIN_DTYPES = ("", "object", "str")


def read_parquet(
    path: Any,
    engine: Any = "auto",
    columns: list[str] | None = None,
    storage_options: dict[str, Any] | None = None,
    dtype_backend: Any = None,
    filesystem: Any = None,
    filters: Any = None,
    to_pandas_kwargs: dict[str, Any] | None = None,
    **kwargs: Any,
) -> pd.DataFrame:
    """Read a file or a directory into the frame that `pandas.read_parquet` gives for the same arguments.

    Further keywords are those of `pyarrow.parquet.read_table`. It needs both pandas and pyarrow.
    """
    pd = require("pandas")
    require("pyarrow")
    from pandas.io.parquet import PyArrowImpl
    from pandas.util._validators import check_dtype_backend

    unset = pd.api.extensions.no_default
    if engine not in ("auto", "pyarrow", unset):
        raise ValueError(f"engine must be one of 'auto', 'pyarrow', whose frames this gives, not {engine!r}")
    dtype_backend = unset if dtype_backend is None else dtype_backend
    check_dtype_backend(dtype_backend)
    if to_pandas_kwargs:
        kwargs["to_pandas_kwargs"] = to_pandas_kwargs
    own_arrays: dict[int, Any] = {}
    has_default_dtypes = dtype_backend is unset and not to_pandas_kwargs
    reader = PyArrowImpl()
    read_table = partial(_read_table, own_arrays if has_default_dtypes else None)
    reader.api = SimpleNamespace(parquet=SimpleNamespace(read_table=read_table))
    frame = reader.read(
        path,
        columns=columns,
        filters=filters,
        dtype_backend=dtype_backend,
        storage_options=storage_options,
        filesystem=filesystem,
        **kwargs,
    )
    for position, array in own_arrays.items():
        frame.isetitem(position, pd.Series(array, frame.index, array.dtype, copy=False))
    for position, dtype in enumerate(frame.dtypes):
        if isinstance(dtype, pd.CategoricalDtype):  # pyarrow makes the codes of a single chunk read-only
            frame.isetitem(position, frame.iloc[:, position].copy())
    return frame


def _read_table(own_arrays: dict[int, Any] | None, source: Any, columns: Any, **options: Any) -> Any:
    """Return the table for pandas to convert, and add the columns that it is spared to `own_arrays`."""
    from parquet_vec.pyarrow.dataset import ParquetDataset
    from parquet_vec.pyarrow.errors import as_pyarrow_errors, refuse_unsupported

    del options["use_pandas_metadata"]
    refuse_unsupported(options.pop("memory_pool", None))
    use_threads = options.pop("use_threads", True)
    with as_pyarrow_errors():
        decoded = ParquetDataset(source, **options)._decode(columns, use_threads, use_pandas_metadata=True)
        if own_arrays is not None:
            own_arrays.update(_take_own_arrays(decoded))
        return decoded.to_table()


def _take_own_arrays(decoded: Decoded) -> dict[int, Any]:
    """Return some columns as pandas' arrays, by position in the frame, and leave zeros in their place."""
    import pyarrow as pa

    from parquet_vec.interop.pandas.arrays import pandas_array
    from parquet_vec.interop.pandas.metadata import SavedColumn, SavedFrame
    from parquet_vec.vectors.sharing import unlocked

    names = [column.field.name for column in decoded.columns]
    if len(set(names)) < len(names):
        return {}
    saved = SavedFrame(decoded.metadata or {})
    levels = saved.index_positions(names, has_ranges=False)
    in_frame = [column for position, column in enumerate(decoded.columns) if position not in levels]
    shares = decoded.num_rows >= _FEWEST_ROWS_TO_SHARE and len(names) <= _MOST_COLUMNS_TO_SHARE
    zeros = pa.array(np.zeros(decoded.num_rows, np.int8))
    arrays = {}
    for position, column in enumerate(in_frame):
        vector: Any = column.pieces[0] if len(column.pieces) == 1 else None
        type = column.field.type
        dtype = saved.column(column.field.name).dtype
        is_plain = dtype in _PLAIN_DTYPES or (dtype.startswith(_NUMPY_DTYPES) and "pyarrow" not in dtype)
        if not (is_plain and isinstance(vector, ColumnVector)):
            continue
        if vector.type.dictionary and pa.types.is_integer(type):
            vector = vector.expand()
        is_rounded = _is_rounded_by_floats(vector)
        if type == pa.string():  # pandas would widen the offsets
            column.field = column.field.with_type(pa.large_string())
        elif is_rounded or (shares and _converts_alike(vector, type)):
            array = pandas_array(vector, SavedColumn(None), nullable_integers=is_rounded)
            arrays[position] = unlocked(array) if isinstance(array, np.ndarray) else array
            column.field = pa.field(column.field.name, pa.int8())
            column.pieces = [zeros]
    return arrays


def _is_rounded_by_floats(vector: Any) -> bool:
    """Return whether a column has nulls, so that pandas makes it floats, and integers too large for those."""
    if not (vector.null_count and vector.type.kind in ("int", "uint") and vector.type.bits == 64):
        return False
    values = vector.values
    return max(-int(values.min(initial=0)), int(values.max(initial=0))) > _LARGEST_EXACT_IN_FLOAT


def _converts_alike(vector: ColumnVector, type: Any) -> bool:
    """Return whether our own conversion of a vector is what pandas makes of this pyarrow type."""
    ours = vector.type
    is_simple = ours.kind in ("int", "uint", "float", "decimal", "date", "timestamp")
    return is_simple and not (ours.dictionary or ours.tz) and ours == type

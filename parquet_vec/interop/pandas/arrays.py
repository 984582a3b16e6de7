"""Vectors as the arrays that a DataFrame holds."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from parquet_vec.extras import require
from parquet_vec.format.schema.types import Field
from parquet_vec.interop.pandas.metadata import MISFIT, SavedColumn
from parquet_vec.interop.pandas.versions import arrow_strings, pandas_zone, text_dtype
from parquet_vec.vectors.convert import numpy_values, python_values

_MASKED_ARRAYS = {
    "bool": ("boolean", pd.arrays.BooleanArray),
    "int": ("Int", pd.arrays.IntegerArray),
    "uint": ("UInt", pd.arrays.IntegerArray),
    "float": ("Float", pd.arrays.FloatingArray),
}
_UNSAVED = SavedColumn(None)


def pandas_array(vector: Any, saved: SavedColumn, nullable_integers: bool) -> Any:
    """Return a vector as a NumPy or extension array, in the dtype that it was saved from if that fits."""
    type = vector.type
    if type.dictionary:
        return _categorical(vector.for_export(), saved)
    if saved.is_categorical and not type.is_nested and type.kind != "null":  # a partition column
        return pd.Categorical(indexable(pandas_array(vector, _UNSAVED, True)))
    if type.kind == "string":
        return _strings(vector, pd.StringDtype() if saved.dtype.startswith("string") else text_dtype())
    if type.kind == "timestamp":
        return _timestamps(vector, saved.time_zone or type.tz)
    if type.kind == "time" and saved.dtype.startswith("timedelta64"):  # as fastparquet stores durations
        return numpy_values.to_numpy(vector)
    if saved.dtype.startswith(("period[", "interval[")):
        with suppress(*MISFIT):
            return _periods_or_intervals(vector, pd.api.types.pandas_dtype(saved.dtype))
    if type.kind in _MASKED_ARRAYS and vector.values.ndim == 1:  # pandas has no float16 or int128 of them
        prefix, masked_array = _MASKED_ARRAYS[type.kind]
        needs_mask = nullable_integers and vector.null_count and type.kind in ("int", "uint")
        if needs_mask or saved.dtype.startswith(prefix):
            # pandas hands out a masked array's values writable, despite copy-on-write, so they are copied.
            return masked_array(python_values.numbers(vector).copy(), vector.is_null())
    return _numpy_array(vector, nullable_integers)


def _strings(vector: Any, dtype: Any) -> Any:
    if not isinstance(dtype, pd.StringDtype):
        return python_values.to_objects(vector)
    if dtype.storage == "python":
        return pd.array(python_values.to_objects(vector), dtype, copy=False)
    from parquet_vec.interop.arrow.arrays import column_array
    from parquet_vec.interop.arrow.types import LargeDialect

    array = require("pyarrow").array(column_array(vector, LargeDialect().column(Field("", vector.type))))
    return arrow_strings(array, dtype)


def _timestamps(vector: Any, zone_name: str | None) -> Any:
    values = numpy_values.to_numpy(vector)
    zone = zone_name and (pandas_zone(zone_name) or pandas_zone("UTC"))
    return pd.DatetimeIndex(values, copy=False).array.tz_localize("UTC").tz_convert(zone) if zone else values


def _periods_or_intervals(vector: Any, dtype: Any) -> Any:
    if isinstance(dtype, pd.PeriodDtype):
        ordinals = numpy_values.to_numpy(vector, pd.NaT.value, writable=True)
        return pd.arrays.PeriodArray(ordinals.astype(np.int64, casting="equiv", copy=False), dtype=dtype)
    left, right = (pandas_array(vector[side], _UNSAVED, False) for side in ("left", "right"))
    return pd.arrays.IntervalArray.from_arrays(left, right, dtype.closed, copy=True)


def _categorical(vector: Any, saved: SavedColumn) -> Any:
    labels_dtype = saved.dtype if saved.dtype.startswith(("period[", "timedelta64")) else ""
    values = indexable(
        pandas_array(vector.dictionary, SavedColumn(None, labels_dtype, saved.time_zone), True)
    )
    categories = pd.Index(values, dtype=values.dtype, copy=True)
    codes = vector.codes
    sort = saved.order_is_lost and vector.type.kind not in ("string", "binary")
    if sort or not categories.is_unique or categories.hasnans:
        # pandas holds each label once, and NaN only as a null. Sorted is how it orders labels by itself.
        renumbered, categories = categories.factorize(sort=sort)
        codes = renumbered.take(codes) if len(renumbered) else codes
    codes = codes.astype(np.min_scalar_type(-len(categories) - 2))
    if vector.null_count:
        codes[vector.is_null()] = -1
    dtype = pd.CategoricalDtype(categories, vector.ordered)
    return pd.Categorical.from_codes(codes, dtype=dtype, validate=False)


def indexable(array: Any) -> Any:
    """Return the array in a dtype that a pandas index can have."""
    return array.astype(np.float32) if array.dtype == np.float16 else array


def _numpy_array(vector: Any, exact_integers: bool) -> np.ndarray:
    """Return a vector as a plain NumPy array. The cell of a list holds its items in this form too."""
    kind = vector.type.kind
    if vector.type.dictionary:
        return _numpy_array(vector.expand(), exact_integers)
    if vector.type.is_nested:
        cells = python_values.object_array(_nested_cells(vector, exact_integers))
        cells[vector.is_null()] = None
        return cells
    if kind in ("int", "uint") and vector.null_count and vector.type.bits <= 64 and not exact_integers:
        return numpy_values.to_numpy(vector, np.nan)
    if kind in ("date", "time") or (kind in ("bool", "int", "uint") and vector.null_count):
        return python_values.to_objects(vector)
    return numpy_values.to_numpy(vector)


def _nested_cells(vector: Any, exact_integers: bool) -> list[Any]:
    if vector.type.is_variant:
        return python_values.to_pylist(vector)
    if vector.type.kind == "struct":
        fields = [_python_list(field, exact_integers) for field in vector.fields]
        return python_values.records(vector.names, fields, vector.size)
    if vector.type.kind == "map":
        sides = [_python_list(side, exact_integers) for side in vector.items.fields]
        return python_values.split_rows(list(zip(*sides, strict=True)), vector.offsets)
    items = _numpy_array(vector.items, exact_integers).view()
    items.setflags(write=False)  # copy-on-write does not reach into cells, and these may be the table's own
    return python_values.split_rows(items, vector.offsets)


def _python_list(vector: Any, exact_integers: bool) -> list[Any]:
    if vector.type.is_nested:
        return _numpy_array(vector, exact_integers).tolist()
    return python_values.to_pylist(vector)

"""Whether two vectors hold the same values."""

from __future__ import annotations

from typing import Any

import numpy as np

from parquet_vec.vectors.convert import python_values


def equals(one: Any, other: Any) -> bool:
    """Whether the types, the nulls and the values are the same. Here NaN is the same as NaN."""
    if one.type != other.type or one.size != other.size or not np.array_equal(one.is_null(), other.is_null()):
        return False
    type = one.type
    if type.dictionary:
        return equals(one.expand(), other.expand())
    if type.kind == "struct":
        return all(map(equals, one.fields, other.fields))
    if type.is_nested:
        return np.array_equal(one.offsets, other.offsets) and equals(one.items, other.items)
    if type.is_text or type.kind == "binary":
        return all(map(np.array_equal, one.to_offsets(), other.to_offsets()))
    if type.kind == "float":
        return np.array_equal(python_values.numbers(one), python_values.numbers(other), equal_nan=True)
    return np.array_equal(one.values, other.values)

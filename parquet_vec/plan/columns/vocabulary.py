"""A user's list of Python values as the first entries of a dictionary."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from parquet_vec.errors import printable
from parquet_vec.filters.domains import domain_of
from parquet_vec.filters.literals import exact_value
from parquet_vec.format.schema.types import DataType
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.layout import from_bytes, layout_of


def vocabulary_vector(column: str, values: Sequence[Any], type: DataType) -> ColumnVector:
    """The values as a vector of the column's type. Each must be of that type exactly, and be there once."""
    try:
        entries = [_stored_bytes(value, type) for value in values]
        if len(set(entries)) < len(entries):
            raise ValueError("a value is there twice")
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(printable(f'vocabulary of "{column}" ({type}): {error}')) from None
    return from_bytes(entries, type)


def _stored_bytes(value: Any, type: DataType) -> bytes:
    if value is None:
        raise ValueError("None has no code; nulls stay nulls")
    exact = exact_value(value, type)
    key = domain_of(type).equal_to(exact) if exact == exact else None
    if type.kind == "float" and (key is not None or exact != exact):
        # By its bits, as the dictionary compares: NaN and -0.0 are values.
        return np.array(value, f"<f{type.bits // 8}").tobytes()
    if key is None:
        raise ValueError(f"the type has no value {value!r}")
    if isinstance(key, bytes):
        return key.decode().encode() if type.is_text else key
    return key.to_bytes(layout_of(type).width, "little", signed=key < 0)

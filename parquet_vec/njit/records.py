"""The record that tells compiled code where a vector's memory is.

A record is an array of int64 words. It has the vector's own `Word`s, and then the record of each child: a
dictionary's labels, a list's items, or the fields of a struct. A table is described as a struct.
"""

from __future__ import annotations

from array import array
from enum import IntEnum
from typing import Any

import numpy as np

from parquet_vec.kernels.text.views import address_of
from parquet_vec.table import Table
from parquet_vec.vectors.binary import BinaryColumnVector


class Word(IntEnum):
    """The positions of a vector's own words. An address is zero if the vector has no such thing."""

    OBJECT = 0
    """The address of the Python object, which a function that returns the vector gives back."""
    SIZE = 1
    VALIDITY = 2
    DATA = 3
    """The address of the values, views, codes or offsets."""
    BUFFERS = 4
    """The address of an array that holds the address of each text buffer."""


def describe(vector: Any) -> tuple[int, list[object]]:
    """Return the address of a new record of a vector or table, and all that the record points into.

    The list holds the arrays as well as the vectors, because a refill replaces a vector's arrays.
    """
    words: list[int] = []
    kept: list[object] = [vector]
    if isinstance(vector, Table):
        words += (id(vector), vector.num_rows, 0, 0, 0)
        for column in vector.columns:
            _append(column, words, kept)
    else:
        _append(vector, words, kept)
    record = array("q", words)
    kept.append(record)
    return record.buffer_info()[0], kept


def _append(vector: Any, words: list[int], kept: list[object]) -> None:
    """Add a vector's record to `words`, and the objects that it points into to `kept`."""
    data_address = buffers_address = 0
    if vector.type.dictionary:
        data_address = _keep(vector.codes, np.int32, kept)
        children = [vector.dictionary]
    elif vector.type.kind == "struct":
        children = vector.fields
    elif vector.type.children:
        data_address = _keep(vector.offsets, np.int64, kept)
        children = [vector.items]
    else:
        data_address = _keep(vector.values, None, kept)
        children = []
        if vector.value_type is BinaryColumnVector.value_type:
            addresses = vector.addresses()
            kept += (addresses, vector.buffers)
            buffers_address = addresses.buffer_info()[0]
    validity = vector.validity
    validity_address = 0 if validity is None else _keep(validity, None, kept)
    kept.append(vector)
    words += (id(vector), vector.size, validity_address, data_address, buffers_address)
    for child in children:
        _append(child, words, kept)


def _keep(values: np.ndarray, dtype: type | None, kept: list[object]) -> int:
    """Add an array to `kept`, and return its address. Only a vector built by hand can need a copy."""
    values = np.ascontiguousarray(values, dtype)
    kept.append(values)
    return address_of(values)

"""Operations on vectors of any type, nested ones included."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from parquet_vec.format.schema.types import DataType
from parquet_vec.kernels.text import views
from parquet_vec.system import pool
from parquet_vec.vectors import bitmaps
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.binary import BinaryColumnVector
from parquet_vec.vectors.dictionary import DictionaryVector
from parquet_vec.vectors.layout import flat_vector, null_vector
from parquet_vec.vectors.nested import ListVector, MapVector, StructVector

JoinDictionaries = Callable[[Sequence[DictionaryVector]], DictionaryVector]


def nulls(type: DataType, size: int) -> ColumnVector:
    """Return a vector of nulls, of any type."""
    validity = np.zeros(bitmaps.byte_length(size), np.uint8)
    if type.dictionary:
        return DictionaryVector(
            np.zeros(size, np.int32), null_vector(type.as_values(), 0), validity, type.ordered
        )
    if type.kind == "struct":
        return StructVector([nulls(child.type, size) for child in type.children], type, validity)
    if type.is_nested:
        return list_vector(np.zeros(size + 1, np.int64), nulls(type.children[0].type, 0), type, validity)
    return null_vector(type, size)


def list_vector(offsets: np.ndarray, items: ColumnVector, type: DataType, validity: np.ndarray | None) -> Any:
    """Return a `ListVector` or a `MapVector`, whichever the type calls for."""
    return (MapVector if type.kind == "map" else ListVector)(offsets, items, type, validity)


def joined_validity(parts: Sequence[ColumnVector]) -> np.ndarray | None:
    """Return the validity bitmap of these vectors laid end to end."""
    return bitmaps.join([(part.validity, part.size) for part in parts])


def concatenate(parts: Sequence[Any], join_dictionaries: JoinDictionaries) -> ColumnVector:
    """Join vectors of one type into one.

    Dictionary vectors, at any depth, are left to `join_dictionaries`.
    """
    first = parts[0]
    if len(parts) == 1:
        return first
    if isinstance(first, DictionaryVector):
        return join_dictionaries(parts)
    validity = joined_validity(parts)
    if isinstance(first, StructVector):
        fields = zip(*(part.fields for part in parts), strict=True)
        return StructVector([concatenate(f, join_dictionaries) for f in fields], first.type, validity)
    if isinstance(first, ListVector):
        starts = np.cumsum([0, *(part.items.size for part in parts)])
        offsets = [part.offsets[:-1] + start for part, start in zip(parts, starts, strict=False)]
        items = concatenate([part.items for part in parts], join_dictionaries)
        return list_vector(np.concatenate([*offsets, starts[-1:]]), items, first.type, validity)
    arrays = [part.values for part in parts]
    values = pool.empty(sum(array.nbytes for array in arrays)).view(first.values.dtype)
    values = np.concatenate(arrays, out=values.reshape(sum(map(len, arrays)), *first.values.shape[1:]))
    if not isinstance(first, BinaryColumnVector):
        return flat_vector(first.type, values, validity)
    buffers: list[np.ndarray] = []
    start = 0
    for part in parts:
        views.renumber(values[start : start + part.size], len(buffers))
        buffers += part.buffers
        start += part.size
    joined = BinaryColumnVector(values, buffers, first.type, validity)
    joined.is_part = any(part.is_part for part in parts)
    return joined


def flat_vectors(vector: Any) -> Iterator[Any]:
    """Yield the flat vectors inside a vector, in the order of its field's leaves."""
    if not vector.type.is_nested:
        yield vector
        return
    for child in _children(vector):
        yield from flat_vectors(child)


def _children(nested: Any) -> list[Any]:
    return nested.fields if isinstance(nested, StructVector) else [nested.items]


def map_children(vector: Any, change: Callable[[Any], ColumnVector]) -> ColumnVector:
    """Return a nested vector with `change` applied to each child. A flat vector is returned unchanged."""
    if not vector.type.is_nested:
        return vector
    children = [change(child) for child in _children(vector)]
    fields = zip(vector.type.children, children, strict=True)
    type = vector.type._replace(children=tuple(field.with_type(child.type) for field, child in fields))
    if isinstance(vector, StructVector):
        return StructVector(children, type, vector.validity)
    return list_vector(vector.offsets, children[0], type, vector.validity)


def without_dropped_rows(vector: ColumnVector) -> ColumnVector:
    """Return the vector with text buffers, at any depth, that hold only the bytes of its own rows.

    Rows that shared a value's bytes still share them. A dictionary is left alone, since many vectors use it.
    """
    if isinstance(vector, BinaryColumnVector):
        return vector.repacked()
    return map_children(vector, without_dropped_rows)


def loosen_list_lengths(vector: Any) -> ColumnVector:
    """Return the vector with each fixed-size list made an ordinary one if its rows have other lengths."""
    vector = map_children(vector, loosen_list_lengths)
    if vector.type.kind == "list" and vector.type.length is not None:
        from parquet_vec.vectors.convert.numpy_values import first_other_length

        is_sized = first_other_length(vector, vector.type.length) is None
        vector.type = vector.type if is_sized else vector.type._replace(length=None)
    return vector

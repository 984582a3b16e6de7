"""Vectors as nanoarrow arrays. Memory is shared wherever the Arrow field's layout is the vector's."""

from __future__ import annotations

import ctypes
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from nanoarrow import c_array_from_buffers

from parquet_vec.errors import CorruptFileError, LimitExceededError, ParquetError
from parquet_vec.interop.arrow.types import ArrowField
from parquet_vec.kernels.compute import handover
from parquet_vec.kernels.runtime.memory import PADDING
from parquet_vec.kernels.text import views
from parquet_vec.system import pool
from parquet_vec.vectors import bitmaps
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.binary import MAX_SMALL_OFFSET
from parquet_vec.vectors.convert import numpy_values, python_values
from parquet_vec.vectors.operations import combine

OFFSET_FORMATS = ("u", "U", "z", "Z")
"""The formats of text and bytes that Arrow lays out as offsets into one buffer."""
_ARROW_ARRAY_BYTES = 5 * 8 + 5 * ctypes.sizeof(ctypes.c_void_p)
_meaning = operator.attrgetter("kind", "bits", "unit", "scale", "dictionary")


class LayoutOverflowError(LimitExceededError):
    """The values are too many or too large for the Arrow layout that was chosen."""


class _Mode(NamedTuple):
    """How a vector's memory is handed over."""

    copies: bool
    """Whether to copy the buffers, as a refillable vector needs because its memory changes."""
    repacks: bool
    """Whether to drop the text of rows outside a slice. Arrow IPC would write a view's buffers whole."""


def column_array(vector: ColumnVector, field: ArrowField, repacks: bool = True) -> Any:
    """Return a column as a nanoarrow `CArray`. It is a copy if the vector is refillable."""
    try:
        return _array(vector, field, _Mode(vector.capacity is not None, repacks))
    except ParquetError as error:
        raise error.at(column=field.name) from None


def record_batch(
    schema: Any, fields: list[ArrowField], vectors: Sequence[Any], num_rows: int, repacks: bool = True
) -> Any:
    """Return a record batch as a `CArray`. `schema` comes from `record_schema`."""
    _check_sizes(vectors, num_rows)
    columns = [column_array(vector, field, repacks) for vector, field in zip(vectors, fields, strict=True)]
    return _assemble(schema, num_rows, 0, [None], columns)


def _check_sizes(vectors: Sequence[ColumnVector], size: int) -> None:
    """Raise if `fill` has resized one of the vectors, since Arrow's consumers would read past its end."""
    for vector in vectors:
        if vector.size != size:
            raise ValueError(f"a vector has been filled with {vector.size} rows where {size} belong")


def _assemble(schema: Any, size: int, nulls: int, buffers: list[Any], children: Sequence[Any] = ()) -> Any:
    return c_array_from_buffers(schema, size, buffers, nulls, 0, children, "none", move=True)


def _array(vector: Any, field: ArrowField, mode: _Mode, parent_nulls: int = 0) -> Any:
    if vector.type.dictionary and field.expands and not _is_expanded_to_offsets(vector, field):
        vector = vector.expand()
        mode = mode._replace(repacks=True)  # the buffers hold every label, even those of dropped rows
    if _meaning(vector.type.as_values() if field.expands else vector.type) != _meaning(field.type):
        raise ParquetError(f"these values are {vector.type}, but the schema says {field.type}")
    if field.format == "n":
        return _assemble(field.schema, vector.size, vector.size, [])
    if vector.type.kind == "struct":
        _check_sizes(vector.fields, vector.size)
    elif vector.type.is_nested:
        _check_sizes([vector.items], vector.offsets[-1])
    elif field.dictionary:
        vector = vector.for_export()
    elif field.format in ("vu", "vz") and vector.is_part and mode.repacks:
        vector = vector.repacked()
    nulls = vector.null_count
    if nulls == parent_nulls and not field.nullable and not (field.dictionary and nulls == vector.size):
        nulls = 0  # pyarrow refuses nulls in a required field, even under a null struct
    if field.children:
        buffers, children = _nested_parts(vector, field, mode)
    else:
        buffers = flat_buffers(vector, field)
        children = []
    buffers.insert(0, vector.own_validity() if nulls else None)
    if mode.copies:
        buffers = [None if buffer is None else buffer.copy() for buffer in buffers]
    array = _assemble(field.schema, vector.size, nulls, buffers, children)
    if field.dictionary:
        set_dictionary(array, _array(vector.dictionary, field.dictionary, _Mode(copies=False, repacks=True)))
    return array


def set_dictionary(array: Any, dictionary: Any) -> None:
    """Give an array its dictionary. nanoarrow has no setter, so this swaps it with the empty one."""
    slot = array.dictionary._addr()
    given = dictionary._addr()
    empty = ctypes.string_at(slot, _ARROW_ARRAY_BYTES)
    ctypes.memmove(slot, given, _ARROW_ARRAY_BYTES)
    ctypes.memmove(given, empty, _ARROW_ARRAY_BYTES)


def flat_buffers(vector: Any, field: ArrowField) -> list[Any]:
    """Return the Arrow buffers of a flat vector, other than its validity."""
    if field.dictionary:
        return [vector.codes]
    match field.format:
        case "b":
            return [bitmaps.pack(vector.values)]
        case "c" | "C" | "s" | "S":
            return [python_values.numbers(vector)]
        case "f" if field.type.bits == 16:
            return [python_values.numbers(vector).astype(np.float32)]
        case "vu" | "vz":
            # nanoarrow takes the sizes of a view array's text buffers as one more buffer, which comes last.
            sizes = np.array([len(buffer) for buffer in vector.buffers], np.int64)
            return [_aligned(vector.values), *vector.buffers, sizes]
        case "u" | "U" | "z" | "Z" if vector.type.dictionary:
            return _expanded_text(vector, np.dtype(np.int64 if field.format.isupper() else np.int32))
        case "U" | "Z":
            return list(vector.to_offsets())
        case "u" | "z":
            return _small_binary(vector)
    if field.type.kind in ("int", "uint") and field.format.startswith("d:"):
        return [_wide_integers(vector, field.format.endswith("256"))]
    if field.type.kind == "decimal":
        return [_decimals(vector.values, int(field.format.rpartition(",")[2]))]
    return [vector.values.reshape(-1)]


def _aligned(values: np.ndarray) -> np.ndarray:
    """Return the values flat and aligned to 16 bytes, as Rust consumers need views and decimals to be."""
    return values.flatten() if views.address_of(values) % 16 else values.reshape(-1)


def _is_expanded_to_offsets(vector: Any, field: ArrowField) -> bool:
    """Return whether `_expanded_text` suits a dictionary vector. It goes through all the labels."""
    return field.format in OFFSET_FORMATS and 0 < vector.label_count <= vector.size


def _expanded_text(vector: Any, dtype: np.dtype) -> list[np.ndarray]:
    """Return the offsets and the bytes of a dictionary vector's values, without making a view of each."""
    label_offsets, labels = vector.dictionary.to_offsets()
    validity = vector.validity if vector.null_count else b""
    total = handover.sum_label_lengths(vector.codes, validity, label_offsets)
    if dtype == np.int32:
        _require_small(total)
    offsets = pool.empty((vector.size + 1) * dtype.itemsize).view(dtype)
    data = pool.empty(total + PADDING)
    handover.concatenate_labels(vector.codes, validity, label_offsets, labels, offsets, data)
    return [offsets, data[:total]]


def _small_binary(vector: Any) -> list[np.ndarray]:
    try:
        return list(vector.to_offsets(int32=True))
    except OverflowError as error:
        raise LayoutOverflowError(f"{error}; read smaller batches") from None


def _require_small(last_offset: int) -> None:
    if last_offset > MAX_SMALL_OFFSET:
        raise LayoutOverflowError(
            f"an offset of {last_offset:,} is past Arrow's 32 bits; read smaller batches"
        )


def _decimals(values: np.ndarray, bits: int) -> np.ndarray:
    """Return the scaled integers of decimals in a width of `bits`."""
    if values.ndim == 1 and bits <= 64:
        resized = values.astype(f"i{bits // 8}", copy=False)
        if resized.itemsize < values.itemsize and not np.array_equal(resized, values):
            raise LayoutOverflowError("a decimal has more digits than its precision")
        return resized
    if values.ndim == 1:
        wide = pool.empty(16 * len(values)).reshape(-1, 16)
        handover.widen_to_128_bits(values.astype(np.int64, copy=False), wide)
        values = wide
    if values.shape[1] * 8 < bits:
        words = values.view(np.int64)
        values = np.hstack([words, words[:, 1:] >> 63, words[:, 1:] >> 63])
    return _aligned(values)


def _wide_integers(vector: Any, is_256: bool) -> np.ndarray:
    """Return 128-bit integers as the buffer of a decimal array, since Arrow has no such integers."""
    words = vector.values.view(np.int64)
    is_signed = vector.type.kind == "int"
    if is_256:
        sign = words[:, 1:] >> 63 if is_signed else np.zeros_like(words[:, 1:])
        return _aligned(np.hstack([words, sign, sign]))
    high = words[:, 1] if is_signed else words[:, 1].view(np.uint64)
    doubtful = vector.take(np.flatnonzero(np.abs(high.astype(np.float64)) >= 0.99e38 / 2**64))
    if any(abs(number) >= 10**38 for number in doubtful.to_pylist()):
        raise LayoutOverflowError("an integer has 39 digits, and Arrow's decimal128 has 38; use to_arrow")
    return _aligned(vector.values)


def _nested_parts(vector: Any, field: ArrowField, mode: _Mode) -> tuple[list[Any], list[Any]]:
    """Return a nested vector's Arrow buffers, other than its validity, and its child arrays."""
    if field.format == "+s":
        pairs = zip(vector.fields, field.children, strict=True)
        return [], [_array(part, child, mode, vector.null_count) for part, child in pairs]
    if field.type.length is not None:
        return [], [_fixed_size_items(vector, field, field.type.length, mode)]
    if field.format == "+m" and vector.items.fields[0].null_count:
        raise CorruptFileError("a map has a null key, which Arrow cannot hold")
    offsets = vector.offsets
    if not field.format.endswith("L"):
        _require_small(int(offsets[-1]))
        offsets = offsets.astype(np.int32)
    buffers = [offsets[:-1], np.diff(offsets)] if field.format.startswith("+v") else [offsets]
    return buffers, [_array(vector.items, field.children[0], mode)]


def _fixed_size_items(vector: Any, field: ArrowField, length: int, mode: _Mode) -> Any:
    """Return the items of a fixed-size list. Arrow needs items under the null rows too."""
    if (row := numpy_values.first_other_length(vector, length)) is not None:
        found = vector.offsets[row + 1] - vector.offsets[row]
        raise CorruptFileError(f"a list has {found} items, but the embedded Arrow schema says {length}")
    items = vector.items
    if vector.null_count and not items.size:
        items = combine.nulls(items.type, vector.size * length)
    elif vector.null_count:
        starts = np.where(vector.is_null(), 0, vector.offsets[:-1])  # null rows repeat the first items
        items = items.take((starts[:, None] + np.arange(length)).reshape(-1))
    return _array(items, field.children[0], mode, vector.null_count * length)

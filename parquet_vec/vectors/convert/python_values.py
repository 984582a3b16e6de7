"""Vectors as Python objects, converted a column at a time."""

from __future__ import annotations

import decimal
import operator
import uuid
from collections import Counter, deque
from collections.abc import Callable, Sequence
from itertools import pairwise, repeat
from typing import TYPE_CHECKING, Any

import numpy as np

from parquet_vec.errors import printable
from parquet_vec.kernels.compute import handover
from parquet_vec.kernels.runtime.memory import PADDING
from parquet_vec.kernels.text import views
from parquet_vec.vectors.convert import python_times

if TYPE_CHECKING:
    from parquet_vec.vectors.base import ColumnVector

_ROWS_IN_CACHE = 2048
_TEXTS_IN_CACHE = 16_384
_FEWEST_TO_GROUP = 1024
_LONG_TEXT_BYTES = 256  # past this, searching for separators costs more than a slice for each value
_EXACT = decimal.Context(prec=100)  # more digits than 256 bits hold


def to_pylist(vector: ColumnVector) -> list[Any]:
    """Return a vector's values as a list, with None for each null."""
    values = _convert(vector)
    if isinstance(values, list) and not vector.null_count:
        return values
    return _with_nulls(vector, values).tolist()


def to_objects(vector: ColumnVector) -> np.ndarray:
    """Return a vector's values in a new array of objects, with None for each null."""
    return _with_nulls(vector, _convert(vector))


def rows(names: Sequence[str], vectors: Sequence[ColumnVector], num_rows: int) -> list[dict[str, Any]]:
    """Return a dict for each row of these vectors."""
    return records(names, [to_pylist(vector) for vector in vectors], num_rows)


def records(names: Sequence[str], columns: Sequence[Sequence[Any]], num_rows: int) -> list[dict[str, Any]]:
    """Return a dict for each row of columns that are already Python objects."""
    require_unique(names)
    blank = dict.fromkeys(names)
    result: list[dict[str, Any]] = []
    for start in range(0, num_rows, _ROWS_IN_CACHE):
        # Copying a dict and replacing its values neither grows it nor runs bytecode for each row.
        block = list(map(dict.copy, repeat(blank, min(_ROWS_IN_CACHE, num_rows - start))))
        for name, column in zip(names, columns, strict=True):
            deque(map(operator.setitem, block, repeat(name), column[start : start + _ROWS_IN_CACHE]), 0)
        result += block
    return result


def require_unique(names: Sequence[str]) -> None:
    """Raise `ValueError` if a dict of these names would lose a column."""
    if len(set(names)) != len(names):
        name = printable(Counter(names).most_common(1)[0][0])
        raise ValueError(f'several columns are named "{name}", and a dict holds one; take them by position')


def split_rows(items: Any, offsets: np.ndarray) -> list[Any]:
    """Return the slices of a sequence between each offset and the next."""
    return [items[start:stop] for start, stop in pairwise(offsets.tolist())]


def nested_values(vector: Any, convert: Callable[[Any], list[Any]]) -> list[Any]:
    """Return the rows of a list, map or struct, whose children `convert` turns into lists of values.

    A map's row is a list of pairs. The slot of a null may hold anything.
    """
    if vector.type.kind == "struct":
        return records(vector.names, list(map(convert, vector.fields)), vector.size)
    if vector.type.kind == "map":
        return split_rows(list(zip(*map(convert, vector.items.fields), strict=True)), vector.offsets)
    return split_rows(convert(vector.items), vector.offsets)


def object_array(values: Sequence[Any]) -> np.ndarray:
    """Return a one-dimensional array of these objects, even if they are sequences."""
    return np.fromiter(values, object, len(values))


def numbers(vector: Any) -> np.ndarray:
    """Return the values of a bool, integer or float vector in the dtype of its logical type.

    Only integers of 8 and 16 bits are copied, since a vector holds them in 32.
    """
    type = vector.type
    values = vector.values
    if type.kind == "float" and type.bits == 16:
        return values.view("<f2").reshape(-1)
    if type.kind not in ("int", "uint"):
        return values
    dtype = f"{type.kind[0]}{type.bits // 8}"
    return values.astype(dtype) if type.bits < 32 else values.view(dtype)


def _with_nulls(vector: ColumnVector, values: list[Any] | np.ndarray) -> np.ndarray:
    array = object_array(values) if isinstance(values, list) else values
    if vector.null_count:
        array[vector.is_null()] = None
    return array


def _convert(vector: Any) -> list[Any] | np.ndarray:
    """Return the values in a new list or object array. The slot of a null may hold anything."""
    type = vector.type
    if vector.null_count == vector.size or type.kind == "null":
        return [None] * vector.size
    if type.dictionary:
        if vector.label_count > vector.size:
            return _convert(vector.expand())
        return to_objects(vector.dictionary).take(vector.codes)
    match type.kind:
        case "int" | "uint" if type.bits > 64:
            is_signed = type.kind == "int"
            return [int.from_bytes(value, "little", signed=is_signed) for value in _fixed_bytes(vector)]
        case "bool" | "int" | "uint" | "float":
            return numbers(vector).astype(object) if vector.null_count else numbers(vector).tolist()
        case "string" | "json" | "binary":
            return _byte_strings(vector)
        case "date" | "time" | "timestamp" | "duration":
            return _each_value_once(vector.values, lambda counts: python_times.to_objects(counts, type))
        case "decimal":
            return _decimals(vector)
        case "uuid":
            return [uuid.UUID(bytes=value) for value in _fixed_bytes(vector)]
        case "struct" if type.is_variant:
            return vector.variant_values(to_pylist)
        case "list" | "map" | "struct":
            return nested_values(vector, to_pylist)
    return _fixed_bytes(vector)


def _each_value_once(integers: np.ndarray, convert: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Convert integers to immutable objects.

    If the integers span a range much smaller than their count, each number in that range is converted once.
    """
    low, high = int(integers.min()), int(integers.max())
    if 2 * (high - low + 1) > len(integers):
        return convert(integers)
    return convert(np.arange(high - low + 1) + low).take(integers - low)


def _decimals(vector: Any) -> np.ndarray:
    step = decimal.Decimal((0, (1,), -vector.type.scale))

    def scaled(integers: Any) -> np.ndarray:
        return np.fromiter(map(_EXACT.multiply, integers, repeat(step)), object, len(integers))

    integers = vector.values
    if integers.ndim == 2:
        words = integers.view(np.int64)
        fit_64_bits = (words[:, 1:] == words[:, :1] >> 63).all()
        if not fit_64_bits:
            return scaled([int.from_bytes(value, "little", signed=True) for value in _fixed_bytes(vector)])
        integers = words[:, 0]
    return _each_value_once(integers, lambda part: scaled(part.tolist()))


def _fixed_bytes(vector: Any) -> list[bytes]:
    return vector.values.view(f"V{vector.values.shape[1]}").reshape(-1).tolist()


def _byte_strings(vector: Any) -> list[Any] | np.ndarray:
    """Convert text or bytes. Values that repeat, as those from a dictionary page do, share one object."""
    if vector.size >= _FEWEST_TO_GROUP:
        slots = np.zeros(1 << min(vector.size.bit_length(), 16), np.int64)
        firsts = np.empty(vector.size // 8, np.int64)
        groups = np.empty(vector.size, np.int64)
        count = handover.group_equal_views(vector.values, slots, firsts, groups)
        if count > 0:
            return object_array(_decode(vector.take(firsts[:count]))).take(groups)
    return _decode(vector)


def _decode(vector: Any) -> list[Any]:
    """Convert text or bytes a block at a time.

    A block's values are joined with NULs, so that one decode and one split make all its objects.
    """
    addresses = vector.addresses()
    is_text = vector.type.is_text
    result: list[Any] = []
    for start in range(0, vector.size, _TEXTS_IN_CACHE):
        block = vector.values[start : start + _TEXTS_IN_CACHE]
        offsets = np.empty(len(block) + 1, np.int64)
        total = views.sum_lengths(block, offsets)
        joined = np.empty(total + len(block) + PADDING, np.uint8)
        views.concatenate(block, addresses, 1, joined)
        data = joined.data[: total + len(block) - 1]
        if total <= _LONG_TEXT_BYTES * len(block):
            parts: list[Any] = str(data, "utf-8").split("\0") if is_text else bytes(data).split(b"\0")
            if len(parts) == len(block):  # no value has a NUL of its own
                result += parts
                continue
        bounds = pairwise((offsets + np.arange(len(offsets))).tolist())
        slices = (data[first : after - 1] for first, after in bounds)
        result += map(str, slices, repeat("utf-8")) if is_text else map(bytes, slices)
    return result

"""Builds the functions that test a whole vector against literals.

A test uses NumPy where NumPy has the column's dtype, and a kernel elsewhere.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from parquet_vec.format.schema.types import DataType
from parquet_vec.kernels.compute import compare
from parquet_vec.kernels.compute.intern import intern
from parquet_vec.kernels.rows.selection import mark_rows
from parquet_vec.vectors.binary import BinaryColumnVector
from parquet_vec.vectors.layout import flat_vector, layout_of

Test: TypeAlias = Callable[[Any], np.ndarray]
"""A function that takes a flat vector and returns a new bool array, true where a value matches."""

_FEW_LITERALS = 8  # up to here, one pass for each literal is faster than a hash table
_SLOTS_PER_LITERAL = 8  # most values match no literal, and an empty slot shows that in one probe
# Integers are looked up in a bitmap if that is small, or no larger than their hash table would be.
_BITS_PER_LITERAL = 64 * _SLOTS_PER_LITERAL
_FEW_BITS = 1 << 18


def comparison(type: DataType, holds: Callable[[Any, Any], Any], literal: Any) -> Test:
    """Return the test `holds(value, literal)`, where `holds` is an ordering such as `operator.lt`."""
    if dtype := _number_dtype(type):
        number = dtype.type(literal)
        return lambda vector: holds(vector.values.view(dtype).reshape(-1), number)
    outcomes = {compare.LESS: -1, compare.EQUAL: 0, compare.GREATER: 1}
    accepted = sum(outcome for outcome, sign in outcomes.items() if holds(sign, 0))
    layout = layout_of(type)
    if layout.is_views:
        prefix = int.from_bytes(literal[:4].ljust(4, b"\0"), "big")
        return _on_views(compare.order_views, literal, prefix, accepted)
    if type.kind == "uint":  # these have 128 bits, and sort as their bytes do in big-endian order
        test = _on_rows(compare.order_fixed, layout.width, _row(type, literal)[::-1], accepted)
        return lambda vector: test(flat_vector(type, vector.values[:, ::-1]))
    kernel = compare.order_wide_integers if type.bits else compare.order_fixed
    return _on_rows(kernel, layout.width, _row(type, literal), accepted)


def membership(type: DataType, literals: Sequence[Any], with_nan: bool = False) -> Test:
    """Return the test of whether a value is among the literals, which must be in ascending order.

    With `with_nan`, every NaN passes too.
    """
    dtype = _number_dtype(type)
    layout = layout_of(type)
    if with_nan:
        among_literals = membership(type, literals) if literals else lambda vector: False
        return lambda vector: np.isnan(vector.values.view(dtype).reshape(-1)) | among_literals(vector)
    if dtype and len(literals) <= _FEW_LITERALS:
        return _among_numbers(np.array(literals, dtype))
    if (
        dtype
        and dtype.kind != "f"
        and literals[-1] - literals[0] < _BITS_PER_LITERAL * len(literals) + _FEW_BITS
    ):
        return _among_close_integers(np.array(literals, dtype))
    if dtype:
        # The hash table compares bytes, and the two zeros of a float are equal but have different bytes.
        has_zero = type.kind == "float" and 0 in literals
        return _among_rows(np.array([*literals, 0.0, -0.0] if has_zero else literals, dtype))
    if not layout.is_views:
        rows = b"".join([_row(type, literal) for literal in literals])
        return _among_rows(np.frombuffer(rows, np.uint8).reshape(len(literals), -1))
    strings = BinaryColumnVector.from_values(literals)
    if len(literals) == 1:
        return _on_views(compare.equal_views, strings.values, literals[0])
    table = _hash_table(strings.values, strings.addresses(), sum(map(len, literals)))
    return _on_views(compare.find_interned, *table)


def _number_dtype(type: DataType) -> np.dtype | None:
    """Return the dtype in which NumPy can compare a type's values, or None if it has none."""
    if type.kind == "bool":
        return np.dtype(np.uint8)
    if type.kind == "float":
        return np.dtype(f"f{type.bits // 8}")
    if not 0 < type.bits <= 64:
        return None
    return np.dtype(f"{'u' if type.kind == 'uint' else 'i'}{layout_of(type).width}")


def _row(type: DataType, literal: Any) -> bytes:
    """Return a literal as the bytes that a fixed-width vector of this type would hold for it."""
    return literal.to_bytes(type.bits // 8, "little", signed=type.kind != "uint") if type.bits else literal


def _among_numbers(literals: np.ndarray) -> Test:
    """Return a test that makes one pass over the values for each literal."""
    dtype = literals.dtype
    first, *others = literals

    def test(vector: Any) -> np.ndarray:
        values = vector.values.view(dtype).reshape(-1)
        found = values == first
        for literal in others:
            found |= values == literal
        return found

    return test


def _among_close_integers(literals: np.ndarray) -> Test:
    """Return a test that looks each value up in a bitmap, which spans the range of the literals."""
    words = literals.astype(np.int64 if literals.dtype.kind == "i" else np.uint64).view(np.int64)
    places = words - words[0]
    bitmap = np.zeros(places[-1] // 8 + 1, np.uint8)
    mark_rows(places, bitmap)
    return _on_rows(compare.find_in_bitmap, literals.itemsize, words.item(0), bitmap, places.item(-1))


def _among_rows(literals: np.ndarray) -> Test:
    """Return a test that looks each fixed-width value up in a hash table of the literals."""
    return _on_rows(compare.find_interned, None, *_hash_table(literals, None, 0))


def _hash_table(literals: np.ndarray, addresses: Any, text_bytes: int) -> tuple[Any, ...]:
    """Build a hash table of the literals, and return it as the arguments that `find_interned` takes."""
    width = literals.nbytes // len(literals)
    seed = int.from_bytes(os.urandom(7))
    table = np.zeros(1 << max(_SLOTS_PER_LITERAL * len(literals) - 1, 255).bit_length(), np.int64)
    distinct = np.empty_like(literals)
    text = np.empty(text_bytes, np.uint8)
    intern(
        literals, addresses, width, table, seed, distinct, 0, text, 0, 0, np.empty(len(literals), np.int32)
    )
    return width, table, seed, distinct, text


def _on_rows(kernel: Callable[..., None], *arguments: Any) -> Test:
    """Return a test that runs a kernel on a vector of fixed-width values."""

    def test(vector: Any) -> np.ndarray:
        found = np.empty(vector.size, np.bool_)
        kernel(vector.values, *arguments, found)
        return found

    return test


def _on_views(kernel: Callable[..., None], *arguments: Any) -> Test:
    """Return a test that runs a kernel on a vector of text or bytes."""

    def test(vector: Any) -> np.ndarray:
        found = np.empty(vector.size, np.bool_)
        kernel(vector.values, vector.addresses(), *arguments, found)
        return found

    return test

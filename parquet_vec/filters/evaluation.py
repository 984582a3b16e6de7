"""Builds the tests of values against literals, as tables of `Term`s.

Kernels apply such a test while they decode a page, so a filter does not need the GIL.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from parquet_vec.format.schema.types import DataType
from parquet_vec.kernels.compute import compare
from parquet_vec.kernels.compute.compare import Term
from parquet_vec.kernels.compute.intern import intern
from parquet_vec.kernels.rows.selection import mark_rows
from parquet_vec.kernels.text.views import VIEW_BYTES, address_of
from parquet_vec.vectors.binary import BinaryColumnVector
from parquet_vec.vectors.layout import layout_of

_FEW_LITERALS = 4  # up to here, one pass for each literal is faster than a table
_SLOTS_PER_LITERAL = 8  # most values match no literal, and an empty slot shows that in one probe
# Integers are looked up in a bitmap if that is small, or no larger than their hash table would be.
_BITS_PER_LITERAL = 64 * _SLOTS_PER_LITERAL
_FEW_BITS = 1 << 18


class Test(NamedTuple):
    """A table of `Term`s, and the buffers that it points to."""

    terms: np.ndarray
    buffers: list[Any]

    def apply(self, vector: Any) -> np.ndarray:
        """Return a new bool array that is true where a flat vector's value passes."""
        passes = np.empty(vector.size, np.bool_)
        addresses = vector.addresses() if isinstance(vector, BinaryColumnVector) else None
        compare.test_values(self.terms, np.ascontiguousarray(vector.values), addresses, passes)
        return passes

    def negated(self) -> Test:
        """Return the opposite of a test that has one predicate."""
        terms = self.terms.copy()
        terms[-1, Term.is_negated] ^= 1
        return Test(terms, self.buffers)

    def __reduce__(self) -> Any:
        raise TypeError("a test holds addresses, so it cannot be copied to another process")


def all_of(tests: Sequence[Test]) -> Test:
    """Return the test that a value passes if it passes each of these."""
    if len(tests) == 1:
        return tests[0]
    return Test(np.concatenate([test.terms for test in tests]), [test.buffers for test in tests])


def _any_of(tests: Sequence[Test]) -> Test:
    """Return the test that a value passes if it passes one of these, each of which is a single term."""
    joined = all_of(tests)
    joined.terms[:-1, Term.ends_predicate] = False
    return joined


def _term(kind: int, width: int, **columns: Any) -> Test:
    """Return the test of one term. A buffer that is given for a column becomes its address."""
    row = [0] * len(Term.names)
    row[Term.kind] = kind
    row[Term.width] = width
    row[Term.ends_predicate] = True
    for name, value in columns.items():
        row[getattr(Term, name)] = value if isinstance(value, int) else address_of(value)
    return Test(np.array([row], np.int64), list(columns.values()))


def constant(passes: bool) -> Test:
    """Return the test that all values pass, or that none does."""
    return _term(compare.NOTHING, 0, is_negated=passes)


def comparison(type: DataType, holds: Callable[[Any, Any], Any], literal: Any) -> Test:
    """Return the test `holds(value, literal)`, where `holds` is an ordering such as `operator.lt`."""
    if dtype := _number_dtype(type):
        lowest, highest = _limits(dtype)
        first_equal, last_equal = _equal_ranks(literal, dtype)
        if holds(-1, 0):
            return _in_range(dtype, lowest, last_equal if holds(0, 0) else first_equal - 1)
        return _in_range(dtype, first_equal if holds(0, 0) else last_equal + 1, highest)
    outcomes = {compare.LESS: -1, compare.EQUAL: 0, compare.GREATER: 1}
    accepted = sum(outcome for outcome, sign in outcomes.items() if holds(sign, 0))
    layout = layout_of(type)
    row = _row(type, literal)
    columns = {"literal": row, "literal_size": len(row), "accepted": accepted}
    if layout.is_views:
        prefix = int.from_bytes(literal[:4].ljust(4, b"\0"), "big")
        return _term(compare.VIEW_ORDER, VIEW_BYTES, prefix=prefix, **columns)
    kind = compare.WIDE_ORDER if type.bits else compare.FIXED_ORDER
    return _term(kind, layout.width, is_signed=type.kind != "uint", **columns)


def membership(type: DataType, literals: Sequence[Any], with_nan: bool = False) -> Test:
    """Return the test of whether a value is among the literals, which must be in ascending order.

    With `with_nan`, every NaN passes too.
    """
    dtype = _number_dtype(type)
    if dtype:
        tests = _among_numbers(dtype, literals)
        if with_nan:  # past infinity come the NaNs, up to where the ranks wrap around to minus infinity
            lowest, highest = _limits(dtype)
            tests.append(_in_range(dtype, highest + 1, lowest - 1 + (1 << 8 * dtype.itemsize)))
        return _any_of(tests)
    if not layout_of(type).is_views:
        rows = b"".join([_row(type, literal) for literal in literals])
        return _in_hash_table(np.frombuffer(rows, np.uint8).reshape(len(literals), -1), None, 0)
    strings = BinaryColumnVector.from_values(literals)
    if len(literals) > 1:
        return _in_hash_table(strings.values, strings.addresses(), sum(map(len, literals)))
    (literal,) = literals
    return _term(
        compare.EQUAL_VIEW,
        VIEW_BYTES,
        literal=literal,
        literal_size=len(literal),
        literal_view=strings.values,
    )


def _among_numbers(dtype: np.dtype, literals: Sequence[Any]) -> list[Test]:
    """Return terms that together match some numbers."""
    if len(literals) <= _FEW_LITERALS:
        return [_in_range(dtype, *_equal_ranks(literal, dtype)) for literal in literals]
    if dtype.kind != "f" and literals[-1] - literals[0] < _BITS_PER_LITERAL * len(literals) + _FEW_BITS:
        return [_in_bitmap(np.array(literals, dtype))]
    # The hash table compares bytes, and the two zeros of a float are equal but have different bytes.
    has_zero = dtype.kind == "f" and 0 in literals
    return [_in_hash_table(np.array([*literals, 0.0, -0.0] if has_zero else literals, dtype), None, 0)]


def _number_dtype(type: DataType) -> np.dtype | None:
    """Return the dtype of a type whose values are numbers of up to 64 bits, and otherwise None."""
    if type.kind == "bool":
        return np.dtype(np.uint8)
    if type.kind == "float":
        return np.dtype(f"f{type.bits // 8}")
    if not 0 < type.bits <= 64:
        return None
    return np.dtype(f"{'u' if type.kind == 'uint' else 'i'}{layout_of(type).width}")


def _rank(number: Any, dtype: np.dtype) -> int:
    """Return the integer that `find_in_range` takes a number for."""
    if dtype.kind != "f":
        return int(number)
    bits = int.from_bytes(dtype.type(number).tobytes(), "little", signed=True)
    return bits ^ ((1 << 8 * dtype.itemsize - 1) - 1) if bits < 0 else bits


def _equal_ranks(number: Any, dtype: np.dtype) -> tuple[int, int]:
    """Return the first and last rank of the values that equal a number. They differ for a float's zero."""
    if dtype.kind == "f" and number == 0:
        return _rank(-0.0, dtype), _rank(0.0, dtype)
    rank = _rank(number, dtype)
    return rank, rank


def _limits(dtype: np.dtype) -> tuple[int, int]:
    """Return the ranks of the least and the greatest number."""
    if dtype.kind == "f":
        return _rank(-np.inf, dtype), _rank(np.inf, dtype)
    count = 1 << 8 * dtype.itemsize
    return (0, count - 1) if dtype.kind == "u" else (-count // 2, count // 2 - 1)


def _as_word(number: int) -> int:
    """Return the int64 that has the low 64 bits of an integer."""
    return (number + (1 << 63)) % (1 << 64) - (1 << 63)


def _in_range(dtype: np.dtype, first: int, last: int) -> Test:
    """Return a test for the numbers from one rank to another, both included."""
    if first > last:
        return constant(False)
    span = _as_word(last - first)
    return _term(
        compare.IN_RANGE, dtype.itemsize, is_float=dtype.kind == "f", first=_as_word(first), span=span
    )


def _row(type: DataType, literal: Any) -> bytes:
    """Return a literal as the bytes that a vector of this type would hold for it."""
    return literal.to_bytes(type.bits // 8, "little", signed=type.kind != "uint") if type.bits else literal


def _in_bitmap(literals: np.ndarray) -> Test:
    """Return a test that looks each integer up in a bitmap, which spans the range of the literals."""
    words = literals.astype(np.int64 if literals.dtype.kind == "i" else np.uint64).view(np.int64)
    offsets = words - words[0]
    bitmap = np.zeros(offsets[-1] // 8 + 1, np.uint8)
    mark_rows(offsets, bitmap)
    columns = {"first": words.item(0), "span": offsets.item(-1), "table": bitmap, "table_size": len(bitmap)}
    return _term(compare.IN_BITMAP, literals.itemsize, **columns)


def _in_hash_table(literals: np.ndarray, addresses: Any, text_bytes: int) -> Test:
    """Return a test that looks each value up in a hash table of the literals, which may be views."""
    width = literals.nbytes // len(literals)
    seed = int.from_bytes(os.urandom(7))
    table = np.zeros(1 << max(_SLOTS_PER_LITERAL * len(literals) - 1, 255).bit_length(), np.int64)
    distinct = np.empty_like(literals)
    text = np.empty(text_bytes, np.uint8)
    codes = np.empty(len(literals), np.int32)
    intern(literals, addresses, width, table, seed, distinct, 0, text, 0, 0, codes)
    columns = {"table": table, "table_size": table.nbytes, "seed": seed, "distinct": distinct, "text": text}
    return _term(compare.INTERNED, width, has_views=addresses is not None, **columns)

"""Whether a compiled function could keep part of a vector after it has returned.

Numba counts a reference for each array, with two atomic operations that it cannot remove from a loop that
branches. They take several times as long as reading a row of text, and threads contend for them. But a caller
holds its arguments until a function returns, so a row that cannot outlive the function needs no count.

The judgement goes by the function's types alone, and any type that is not listed here counts as a way out.
A call of another compiled function is one, since that may hand the row to Python, and so is an exception.
"""

from __future__ import annotations

from typing import Any

from numba import types

from parquet_vec.njit.vector_types import NumbaVector

_SCALARS = (types.Number, types.Boolean, types.NoneType, types.UnicodeType, types.StringLiteral)
_SEQUENCES = (types.List, types.ListType, types.Set)
# A variable of one of these types may be or use part of a vector, but cannot take one in and keep it.
_TRANSIENT = (
    NumbaVector,
    types.BoundFunction,
    types.Buffer,
    types.DType,
    types.Function,
    types.IteratorType,
    types.Module,
    types.NumberClass,
    types.Omitted,
    types.Pair,
    types.RangeType,
    types.SliceType,
)


def may_escape(context: Any) -> bool:
    """Return whether a row, array or child of a vector could outlive the function that is being compiled."""
    function = context.fndesc
    return _may_hold_part(function.restype) or any(map(_may_keep_part, set(function.typemap.values())))


def _may_hold_part(type: types.Type) -> bool:
    """Return whether a value of this type could be, or contain, part of a vector."""
    if isinstance(type, types.BaseTuple):
        return any(map(_may_hold_part, type))
    if isinstance(type, types.Optional):
        return _may_hold_part(type.type)
    if isinstance(type, types.DictType):
        return _may_hold_part(type.key_type) or _may_hold_part(type.value_type)
    if isinstance(type, _SEQUENCES):
        return _may_hold_part(type.dtype)
    if isinstance(type, types.Array):
        return not type.mutable  # a vector's arrays are read-only, and so is any view of them
    return not isinstance(type, _SCALARS)


def _may_keep_part(type: types.Type) -> bool:
    """Return whether a variable of this type could carry part of a vector out of its function."""
    if isinstance(type, types.BaseTuple):
        return any(map(_may_keep_part, type))
    if isinstance(type, types.Generator):  # it may yield a vector that no caller holds
        return True
    return not isinstance(type, _TRANSIENT) and _may_hold_part(type)

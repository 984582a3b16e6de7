"""Whether a compiled function could keep part of a vector after it has returned.

Numba counts a reference for each array, with two atomic operations that it cannot remove from a loop that
branches. They take several times as long as reading a row of text, and threads contend for them. But a caller
holds its arguments until a function returns, so a row that cannot outlive the function needs no count.

The judgement goes by the types of the function's variables and calls, and any type that is not listed here
counts as a way out. Another compiled function is one, since it may hand the row to Python, and so is an
exception. So is giving a row to a NumPy function, which may return the same memory as a writable array.
"""

from __future__ import annotations

from typing import Any

from numba import types
from numba.core import ir

from parquet_vec.njit.vector_types import NumbaVector

# A value of one of these types is never part of a vector.
_UNRELATED = (
    types.Boolean,
    types.DType,
    types.Module,
    types.NoneType,
    types.Number,
    types.NumberClass,
    types.Omitted,
    types.RangeType,
    types.SliceType,
    types.StringLiteral,
    types.UnicodeType,
)
_SEQUENCES = (types.List, types.ListType, types.Set)
# A variable of one of these types may be or use part of a vector, but cannot take one in and keep it.
_TRANSIENT = (NumbaVector, types.BoundFunction, types.Buffer, types.Function, types.IteratorType, types.Pair)
# The functions of these modules, such as `len`, neither keep a part that they are given nor make it writable.
_TRUSTED_MODULES = ("builtins", "parquet_vec.njit.members")


def may_escape(context: Any) -> bool:
    """Return whether a row, array or child of a vector could outlive the function that is being compiled."""
    function = context.fndesc
    return (
        _may_hold_part(function.restype)
        or any(map(_may_keep_part, set(function.typemap.values())))
        or _hands_part_over(function)
    )


def _hands_part_over(function: Any) -> bool:
    """Return whether a function may give part of a vector to another function that is not trusted."""
    for node, signature in function.calltypes.items():
        if not isinstance(node, ir.Expr) or node.op != "call":
            continue
        callee = function.typemap.get(node.func.name)
        if not isinstance(callee, types.Function):
            continue
        is_trusted = getattr(callee.typing_key, "__module__", None) in _TRUSTED_MODULES
        if not is_trusted and any(map(_may_hold_part, signature.args)):
            return True
    return False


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
    return not isinstance(type, _UNRELATED)


def _may_keep_part(type: types.Type) -> bool:
    """Return whether a variable of this type could carry part of a vector out of its function."""
    if isinstance(type, types.BaseTuple):
        return any(map(_may_keep_part, type))
    if isinstance(type, types.Generator):  # it may yield a vector that no caller holds
        return True
    return not isinstance(type, _TRANSIENT) and _may_hold_part(type)

"""Passing a vector from Python into compiled code, and returning one."""

from __future__ import annotations

from contextlib import ExitStack
from typing import Any

from numba.core import cgutils
from numba.core.imputils import lower_constant  # documented, but missing from numba.extending
from numba.extending import NativeValue, box, unbox

from parquet_vec.njit.native import BIT, BYTE_POINTER, NativeVector, Value, pack
from parquet_vec.njit.records import Word, describe
from parquet_vec.njit.vector_types import NumbaVector


@unbox(NumbaVector)
def _unbox(type: NumbaVector, vector: Value, boxer: Any) -> NativeValue:
    """Call `describe`, and make its result the owner of the vector's memory."""
    builder = boxer.builder
    python = boxer.pyapi
    native = cgutils.alloca_once_value(builder, boxer.context.get_value_type(type)(None))
    has_failed = cgutils.alloca_once_value(builder, BIT(0))
    with ExitStack() as stack:
        # The function is pickled by name, since a cached function cannot hold an address of this process.
        function = python.unserialize(python.serialize_object(describe))
        with cgutils.early_exit_if_null(builder, stack, function):
            builder.store(BIT(1), has_failed)
        description = python.call_function_objargs(function, [vector])
        python.decref(function)
        with cgutils.early_exit_if_null(builder, stack, description):
            builder.store(BIT(1), has_failed)
        record = python.long_as_longlong(python.tuple_getitem(description, 0))
        owner = python.nrt_meminfo_new_from_pyobject(BYTE_POINTER(None), description)
        python.decref(description)
        builder.store(pack(builder, type, owner, record, []), native)
    return NativeValue(builder.load(native), is_error=builder.load(has_failed))


@box(NumbaVector)
def _box(type: NumbaVector, native: Value, boxer: Any) -> Value:
    """Return the Python object that the vector was made from, and release the reference that was returned."""
    address = NativeVector(boxer.context, boxer.builder, type, native).word(Word.OBJECT)
    vector = boxer.builder.inttoptr(address, boxer.pyapi.pyobj)
    boxer.pyapi.incref(vector)
    boxer.context.nrt.decref(boxer.builder, type, native)
    return vector


@lower_constant(NumbaVector)
def _refuse_constant(context: Any, builder: Any, type: NumbaVector, vector: object) -> None:
    raise TypeError("a compiled function cannot use a global vector or table; pass it as an argument")

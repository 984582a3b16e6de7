"""Makes a kernel callable: finds its object code, or has it compiled, and links that into the process."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any

import llvmlite.binding as llvm
import numpy as np

from parquet_vec.kernels.runtime import objects
from parquet_vec.kernels.runtime.processors import Target, jit_target, missing_features

PYTHON_OBJECTS = {
    "parquet_vec.None": None,
    "parquet_vec.True": True,
    "parquet_vec.False": False,
    "parquet_vec.numpy.True": np.True_,
    "parquet_vec.numpy.False": np.False_,
    "parquet_vec.TypeError": TypeError,
    "parquet_vec.SystemError": SystemError,
}
"""The objects that entry points use, by symbol. CPython's symbols will not do, since Numba redefines them."""

_new_function = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)(
    ("PyCFunction_NewEx", ctypes.pythonapi)
)


def load(function: Callable[..., Any], releases_gil: bool) -> Callable[..., Any]:
    """The entry point of a kernel, as a built-in function."""
    found = objects.find(function)
    code = found[1] if found else _compile(function, releases_gil)
    linker = _linker()
    linker.add_object_file(llvm.ObjectFileRef.from_data(code))
    linker.finalize_object()
    return _new_function(linker.get_global_value_address(objects.full_name(function)), None, None)


def _compile(function: Callable[..., Any], releases_gil: bool) -> bytes:
    if missing := missing_features(jit_target()):
        raise RuntimeError(
            f"NUMBA_CPU_NAME or NUMBA_CPU_FEATURES asks for {', '.join(missing)}, which this processor lacks"
        )
    from parquet_vec.kernels.runtime.compiler import object_code
    from parquet_vec.kernels.runtime.notice import announcing_slow_compiles

    with announcing_slow_compiles():
        code = object_code(function, releases_gil)
    objects.cache(function, code)
    return code


@cache
def _linker() -> llvm.ExecutionEngine:
    for symbol, value in PYTHON_OBJECTS.items():
        llvm.add_symbol(symbol, id(value))
    # An engine must start with a module, and would spend milliseconds on compiling even an empty one.
    empty = llvm.parse_assembly("")
    engine = llvm.create_mcjit_compiler(empty, Target(llvm.get_process_triple(), "", "").machine())
    engine.remove_module(empty)
    return engine

"""Makes a kernel callable: finds its object code, or has it compiled, and links that into the process."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any

import llvmlite.binding as llvm
import numpy as np

from parquet_vec.kernels.runtime import checks
from parquet_vec.kernels.runtime.jit import Kernel, link
from parquet_vec.kernels.toolchain import objects
from parquet_vec.kernels.toolchain.processors import Target, jit_target, missing_features

PYTHON_OBJECTS = {
    "parquet_vec.None": None,
    "parquet_vec.True": True,
    "parquet_vec.False": False,
    "parquet_vec.numpy.True": np.True_,
    "parquet_vec.numpy.False": np.False_,
    "parquet_vec.TypeError": TypeError,
    "parquet_vec.SystemError": SystemError,
    "parquet_vec.link": link,
    "parquet_vec.print": print,
}
"""The objects that compiled code uses, by symbol. CPython's own will not do, since Numba redefines them."""

_METHOD_DEF_BYTES = 32
_new_function = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)(
    ("PyCFunction_NewEx", ctypes.pythonapi)
)


def load(kernel: Kernel) -> tuple[int, Callable[..., Any]]:
    """Return the address of a kernel's body, and its entry point as a built-in function."""
    linker = _linker()
    found = objects.find(kernel.name)
    code = found[1] if found else _compile(kernel)
    linker.add_object_file(llvm.ObjectFileRef.from_data(code))
    linker.finalize_object()
    definition = linker.get_global_value_address(kernel.name)
    body = ctypes.c_uint64.from_address(definition + _METHOD_DEF_BYTES).value
    entry_point = _new_function(definition, None, None)
    return body, checks.noting_buffers(entry_point) if checks.IS_CHECKED else entry_point


def _compile(kernel: Kernel) -> bytes:
    if missing := missing_features(jit_target()):
        raise RuntimeError(
            f"NUMBA_CPU_NAME or NUMBA_CPU_FEATURES asks for {', '.join(missing)}, which this processor lacks"
        )
    from parquet_vec.kernels.toolchain.compiler import object_code
    from parquet_vec.kernels.toolchain.notice import announcing_slow_compiles

    with announcing_slow_compiles():
        code = object_code(*kernel.definition())
    objects.cache(kernel.name, code)
    return code


def define_symbols() -> None:
    """Tell LLVM where the `PYTHON_OBJECTS` are."""
    for symbol, value in PYTHON_OBJECTS.items():
        llvm.add_symbol(symbol, id(value))
    if checks.IS_CHECKED:
        for function in (checks.check_access, checks.refuse_row, checks.add_constant):
            llvm.add_symbol(f"parquet_vec.{function.__name__}", id(function))
        llvm.add_symbol("parquet_vec.lines", checks.known_buffers().lines.ctypes.data)
        llvm.add_symbol("parquet_vec.bounds", checks.known_buffers().bounds.ctypes.data)


@cache
def _linker() -> llvm.ExecutionEngine:
    define_symbols()
    # An engine must start with a module, and would spend milliseconds on compiling even an empty one.
    empty = llvm.parse_assembly("")
    engine = llvm.create_mcjit_compiler(empty, Target(llvm.get_process_triple(), "", "").machine())
    engine.remove_module(empty)
    # Python reads a function's definition, which is in the engine's memory, as late as when it exits.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(engine))
    return engine

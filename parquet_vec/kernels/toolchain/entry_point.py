"""The code through which Python calls a kernel, as LLVM IR.

It is a `METH_FASTCALL` function that uses only CPython's stable ABI, so one object serves every version of
Python. Pointers to Python's objects are plain words here.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any

from llvmlite import ir

from parquet_vec.kernels.runtime.calls import (
    INT,
    NULL,
    RAISED,
    VOID,
    c_string,
    python_object,
    stack_words,
    word_at,
)
from parquet_vec.kernels.runtime.flow import leave_if, variable
from parquet_vec.kernels.runtime.jit import Gil
from parquet_vec.kernels.runtime.memory import BYTE, FLAG, WORD, call, pointer

_MOST_BYTES_WITH_GIL = 4 << 20
"""Work on so many bytes takes less time than to get the GIL back from a busy thread."""
_METH_FASTCALL = 0x80
_PYBUF_SIMPLE, _PYBUF_WRITABLE = 0, 1
_BUFFER_WORDS = 10
_BUFFER_START, _BUFFER_OWNER, _BUFFER_LENGTH = range(3)  # the first words of a Py_buffer


def entry_module(symbol: str, body: str, parameters: Sequence[str], result: str | int, gil: Gil) -> ir.Module:
    """A module that exports, as `symbol`, the `PyMethodDef` of a kernel and then the address of its body.

    `body` is the symbol of the function that Numba made, and `parameters` are its annotations. `result` is
    `"None"`, `"int"`, or the length of a tuple of integers.
    """
    module = ir.Module()
    name = symbol.rpartition(".")[2]
    function = ir.Function(module, ir.FunctionType(WORD, [WORD] * 3), f"{symbol}.entry")
    function.linkage = "internal"
    function.attributes.add("nounwind")
    _, arguments, count = function.args
    builder = ir.IRBuilder(function.append_basic_block())
    start = function.append_basic_block()
    finish = function.append_basic_block()
    builder.branch(start)
    builder.position_at_end(start)

    returned = variable(builder, NULL)
    buffers = {index: _empty_buffer(builder) for index, kind in enumerate(parameters) if kind != "int"}
    is_miscounted = builder.icmp_signed("!=", count, WORD(len(parameters)))
    _raise_if(builder, is_miscounted, "TypeError", f"{name}() takes {len(parameters)} arguments", finish)
    operands = []
    for index, kind in enumerate(parameters):
        argument = word_at(builder, arguments, index)
        if kind == "int":
            operands.append(_unbox_integer(builder, argument, finish))
        else:
            start, end = _unbox_buffer(builder, argument, buffers[index], kind != "Input", finish)
            is_one_row = kind not in ("Input", "Output") and not kind.startswith("Rows[")
            operands += [start] if is_one_row else [start, end]

    releases_gil = FLAG(gil is Gil.RELEASED)
    if gil is Gil.RELEASED_IF_LARGE:
        written = [buffer for index, buffer in buffers.items() if parameters[index] != "Input"]
        sizes = [word_at(builder, buffer, _BUFFER_LENGTH) for buffer in written or buffers.values()]
        releases_gil = builder.icmp_signed(">", reduce(builder.add, sizes, NULL), WORD(_MOST_BYTES_WITH_GIL))

    results = stack_words(builder, result if isinstance(result, int) else 1)
    exception = stack_words(builder, 1)
    status = _run(builder, body, [results, exception], operands, releases_gil)
    with builder.if_then(builder.icmp_signed("==", status, INT(RAISED)), likely=False):
        _raise_again(builder, word_at(builder, exception))
        builder.branch(finish)
    has_raised = builder.icmp_signed(">", status, INT(0))
    _raise_if(builder, has_raised, "SystemError", f"the kernel {name}() raised an exception", finish)
    builder.store(_box(builder, results, result), returned)
    builder.branch(finish)

    builder.position_at_end(finish)
    for buffer in buffers.values():
        call(builder, "PyBuffer_Release", VOID, buffer)
    builder.ret(builder.load(returned))

    fields = [c_string(module, name), function, INT(_METH_FASTCALL), NULL, module.globals[body]]
    definition = ir.Constant.literal_struct(fields)
    ir.GlobalVariable(module, definition.type, symbol).initializer = definition
    return module


def _is(builder: Any, value: Any, name: str) -> Any:
    return builder.icmp_unsigned("==", value, python_object(builder, name))


def _raise_if(builder: Any, condition: Any, exception: str, message: str, finish: Any) -> None:
    with builder.if_then(condition, likely=False):
        text = builder.ptrtoint(c_string(builder.module, message), WORD)
        call(builder, "PyErr_SetString", VOID, python_object(builder, exception), text)
        builder.branch(finish)


def _unbox_integer(builder: Any, argument: Any, finish: Any) -> Any:
    for truth in ("True", "False"):  # NumPy's booleans, unlike Python's, are not integers
        is_numpys = _is(builder, argument, f"numpy.{truth}")
        argument = builder.select(is_numpys, python_object(builder, truth), argument)
    value = call(builder, "PyLong_AsLongLong", WORD, argument)
    with builder.if_then(builder.icmp_signed("==", value, WORD(-1)), likely=False):
        leave_if(builder, builder.icmp_unsigned("!=", call(builder, "PyErr_Occurred", WORD), NULL), finish)
    return value


def _empty_buffer(builder: Any) -> Any:
    """The address of a `Py_buffer` that has no bytes, and that is harmless to release."""
    buffer = stack_words(builder, _BUFFER_WORDS)
    for field in (_BUFFER_START, _BUFFER_OWNER, _BUFFER_LENGTH):
        builder.store(NULL, pointer(builder, WORD, buffer, WORD(field)))
    return buffer


def _unbox_buffer(builder: Any, argument: Any, buffer: Any, is_written: bool, finish: Any) -> list[Any]:
    """The addresses at which an argument's bytes start and end."""
    with builder.if_then(builder.not_(_is(builder, argument, "None"))):
        flags = INT(_PYBUF_WRITABLE if is_written else _PYBUF_SIMPLE)
        status = call(builder, "PyObject_GetBuffer", INT, argument, buffer, flags)
        leave_if(builder, builder.icmp_signed("!=", status, INT(0)), finish)
    start = word_at(builder, buffer, _BUFFER_START)
    return [start, builder.add(start, word_at(builder, buffer, _BUFFER_LENGTH))]


def _run(builder: Any, body: str, outputs: list[Any], operands: list[Any], releases_gil: Any) -> Any:
    """Call the kernel's body, and return its status.

    A function of Numba's takes a place for its result, a place for an exception, and then its arguments with
    structs flattened. It returns a status, which is positive for an exception.
    """
    thread = variable(builder, NULL)
    with builder.if_then(releases_gil):
        builder.store(call(builder, "PyEval_SaveThread", WORD), thread)
    status = call(builder, body, INT, *(pointer(builder, BYTE, output) for output in outputs), *operands)
    status.attributes.add("noinline")  # so that the kernel's loops have all the registers
    with builder.if_then(releases_gil):
        call(builder, "PyEval_RestoreThread", VOID, builder.load(thread))
    return status


def _raise_again(builder: Any, exception: Any) -> None:
    """Raise the Python exception that a kernel has unwound with, and drop the kernel's reference to it."""
    kind = call(builder, "PyObject_Type", WORD, exception)
    call(builder, "PyErr_SetObject", VOID, kind, exception)
    call(builder, "Py_DecRef", VOID, kind)
    call(builder, "Py_DecRef", VOID, exception)


def _box(builder: Any, results: Any, result: str | int) -> Any:
    """A new reference to the kernel's result, or null if memory runs out."""
    if result == "int":
        return call(builder, "PyLong_FromLongLong", WORD, word_at(builder, results, 0))
    if isinstance(result, int):
        build = ir.Function(builder.module, ir.FunctionType(WORD, [WORD], var_arg=True), "Py_BuildValue")
        layout = builder.ptrtoint(c_string(builder.module, f"({'L' * result})"), WORD)
        return builder.call(build, [layout, *(word_at(builder, results, index) for index in range(result))])
    none = python_object(builder, "None")
    call(builder, "Py_IncRef", VOID, none)
    return none

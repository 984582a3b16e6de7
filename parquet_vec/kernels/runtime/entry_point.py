"""The code through which Python calls a kernel, as LLVM IR.

It is a `METH_FASTCALL` function that uses only CPython's stable ABI, so one object serves every version of
Python. Pointers to Python's objects are plain words here.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from llvmlite import ir

from parquet_vec.kernels.runtime.flow import leave_if, variable
from parquet_vec.kernels.runtime.memory import BYTE, WORD, call, pointer

_INT, _VOID, _NULL = ir.IntType(32), ir.VoidType(), WORD(0)
_METH_FASTCALL = 0x80
_PYBUF_SIMPLE, _PYBUF_WRITABLE = 0, 1
_BUFFER_WORDS = 10
_BUFFER_START, _BUFFER_OWNER, _BUFFER_LENGTH = range(3)  # the first words of a Py_buffer


def entry_module(
    symbol: str, body: str, parameters: Sequence[str], result: str | int, releases_gil: bool
) -> ir.Module:
    """A module that exports, as `symbol`, the `PyMethodDef` of a kernel.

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
    start, finish = function.append_basic_block(), function.append_basic_block()
    builder.branch(start)
    builder.position_at_end(start)

    returned = variable(builder, _NULL)
    buffers = {index: _empty_buffer(builder) for index, kind in enumerate(parameters) if kind != "int"}
    is_miscounted = builder.icmp_signed("!=", count, WORD(len(parameters)))
    _raise_if(builder, is_miscounted, "TypeError", f"{name}() takes {len(parameters)} arguments", finish)
    operands = []
    for index, kind in enumerate(parameters):
        argument = _word(builder, arguments, index)
        if kind == "int":
            operands.append(_unbox_integer(builder, argument, finish))
        else:
            operands += _unbox_buffer(builder, argument, buffers[index], kind != "Input", finish)

    results = _stack_words(builder, result if isinstance(result, int) else 1)
    has_raised = _run(builder, body, results, operands, releases_gil)
    _raise_if(builder, has_raised, "SystemError", f"the kernel {name}() raised an exception", finish)
    builder.store(_box(builder, results, result), returned)
    builder.branch(finish)

    builder.position_at_end(finish)
    for buffer in buffers.values():
        call(builder, "PyBuffer_Release", _VOID, buffer)
    builder.ret(builder.load(returned))

    fields = [_text(module, name), function, _INT(_METH_FASTCALL), _NULL]
    definition = ir.Constant.literal_struct(fields)
    ir.GlobalVariable(module, definition.type, symbol).initializer = definition
    return module


def _word(builder: Any, address: Any, index: int) -> Any:
    return builder.load(pointer(builder, WORD, address, WORD(index)))


def _stack_words(builder: Any, count: int) -> Any:
    with builder.goto_entry_block():
        return builder.ptrtoint(builder.alloca(ir.ArrayType(WORD, count)), WORD)


def _text(module: Any, text: str) -> Any:
    contents = bytearray(text.encode() + b"\0")
    constant = ir.GlobalVariable(module, ir.ArrayType(BYTE, len(contents)), module.get_unique_name("text"))
    constant.initializer = constant.value_type(contents)
    constant.global_constant = True
    constant.linkage = "private"
    return constant


def _python_object(builder: Any, name: str) -> Any:
    """One of the loader's `PYTHON_OBJECTS`."""
    symbol = f"parquet_vec.{name}"
    declared = builder.module.globals.get(symbol) or ir.GlobalVariable(builder.module, BYTE, symbol)
    return builder.ptrtoint(declared, WORD)


def _is(builder: Any, value: Any, name: str) -> Any:
    return builder.icmp_unsigned("==", value, _python_object(builder, name))


def _raise_if(builder: Any, condition: Any, exception: str, message: str, finish: Any) -> None:
    with builder.if_then(condition, likely=False):
        text = builder.ptrtoint(_text(builder.module, message), WORD)
        call(builder, "PyErr_SetString", _VOID, _python_object(builder, exception), text)
        builder.branch(finish)


def _unbox_integer(builder: Any, argument: Any, finish: Any) -> Any:
    for truth in ("True", "False"):  # NumPy's booleans, unlike Python's, are not integers
        is_numpys = _is(builder, argument, f"numpy.{truth}")
        argument = builder.select(is_numpys, _python_object(builder, truth), argument)
    value = call(builder, "PyLong_AsLongLong", WORD, argument)
    with builder.if_then(builder.icmp_signed("==", value, WORD(-1)), likely=False):
        leave_if(builder, builder.icmp_unsigned("!=", call(builder, "PyErr_Occurred", WORD), _NULL), finish)
    return value


def _empty_buffer(builder: Any) -> Any:
    """The address of a `Py_buffer` that has no bytes, and that is harmless to release."""
    buffer = _stack_words(builder, _BUFFER_WORDS)
    for field in (_BUFFER_START, _BUFFER_OWNER, _BUFFER_LENGTH):
        builder.store(_NULL, pointer(builder, WORD, buffer, WORD(field)))
    return buffer


def _unbox_buffer(builder: Any, argument: Any, buffer: Any, is_written: bool, finish: Any) -> list[Any]:
    """The addresses at which an argument's bytes start and end."""
    with builder.if_then(builder.not_(_is(builder, argument, "None"))):
        flags = _INT(_PYBUF_WRITABLE if is_written else _PYBUF_SIMPLE)
        status = call(builder, "PyObject_GetBuffer", _INT, argument, buffer, flags)
        leave_if(builder, builder.icmp_signed("!=", status, _INT(0)), finish)
    start = _word(builder, buffer, _BUFFER_START)
    return [start, builder.add(start, _word(builder, buffer, _BUFFER_LENGTH))]


def _run(builder: Any, body: str, results: Any, operands: list[Any], releases_gil: bool) -> Any:
    """Call the kernel's body, and return whether it raised an exception.

    A function of Numba's takes a place for its result, a place for an exception, and then its arguments with
    structs flattened. It returns a status, which is positive for an exception.
    """
    places = [pointer(builder, BYTE, address) for address in (results, _stack_words(builder, 1))]
    if releases_gil:
        thread = call(builder, "PyEval_SaveThread", WORD)
    status = call(builder, body, _INT, *places, *operands)
    status.attributes.add("noinline")  # so that the kernel's loops have all the registers
    if releases_gil:
        call(builder, "PyEval_RestoreThread", _VOID, thread)
    return builder.icmp_signed(">", status, _INT(0))


def _box(builder: Any, results: Any, result: str | int) -> Any:
    """A new reference to the kernel's result, or null if memory runs out."""
    if result == "int":
        return call(builder, "PyLong_FromLongLong", WORD, _word(builder, results, 0))
    if isinstance(result, int):
        build = ir.Function(builder.module, ir.FunctionType(WORD, [WORD], var_arg=True), "Py_BuildValue")
        layout = builder.ptrtoint(_text(builder.module, f"({'L' * result})"), WORD)
        return builder.call(build, [layout, *(_word(builder, results, index) for index in range(result))])
    none = _python_object(builder, "None")
    call(builder, "Py_IncRef", _VOID, none)
    return none

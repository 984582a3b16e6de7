"""Calls from compiled code: to a helper, to another kernel, to Python, and to a C function at an address.

Each kernel is compiled on its own. A call to another one goes through a word that is filled in at the first
call, so a step that no file needs is never loaded or compiled.

An exception from Python unwinds the kernels as it would unwind Python functions. It travels in the place
that Numba has for its own exceptions, until `toolchain/entry_point.py` raises it again or `catching`
takes it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from struct import calcsize
from typing import Any

from llvmlite import ir

from parquet_vec.kernels.runtime.jit import Kernel, primitive
from parquet_vec.kernels.runtime.memory import BYTE, WORD, call, pointer

RAISED = 2
"""The status of a compiled function that is unwinding with a Python exception. Numba's own have 1."""
INT = ir.IntType(32)
VOID = ir.VoidType()
NULL = WORD(0)
_PLACE = BYTE.as_pointer()


def stack_words(builder: Any, count: int) -> Any:
    """Emit the address of some unset words on the stack."""
    with builder.goto_entry_block():
        return builder.ptrtoint(builder.alloca(ir.ArrayType(WORD, count)), WORD)


def word_at(builder: Any, address: Any, index: int = 0) -> Any:
    """Emit the load of an aligned word."""
    return builder.load(pointer(builder, WORD, address, WORD(index)))


def c_string(module: Any, text: str) -> Any:
    """Return a new constant of the module that holds a text and a NUL."""
    contents = bytearray(text.encode() + b"\0")
    constant = ir.GlobalVariable(module, ir.ArrayType(BYTE, len(contents)), module.get_unique_name("text"))
    constant.initializer = constant.value_type(contents)
    constant.global_constant = True
    constant.linkage = "private"
    return constant


def text_address(builder: Any, text: str) -> Any:
    """Emit the address of a new C string."""
    return builder.ptrtoint(c_string(builder.module, text), WORD)


def python_object(builder: Any, name: str) -> Any:
    """Emit the address of one of the loader's `PYTHON_OBJECTS`."""
    symbol = f"parquet_vec.{name}"
    declared = builder.module.globals.get(symbol) or ir.GlobalVariable(builder.module, BYTE, symbol)
    return builder.ptrtoint(declared, WORD)


def new_function(module: Any, name: str, returns: Any, parameters: list[Any]) -> Any:
    """Add a private function to a module, and return a builder for its body."""
    function = ir.Function(module, ir.FunctionType(returns, parameters), module.get_unique_name(name))
    function.linkage = "internal"
    function.attributes.add("noinline")
    function.attributes.add("nounwind")
    return ir.IRBuilder(function.append_basic_block())


def _python_caller(module: Any) -> Any:
    """Return the module's function that calls Python, and add it to the module if it is not there yet.

    Its arguments are the address of a word for an exception, the callable, a `Py_BuildValue` format and four
    words.
    """
    if found := module.globals.get("call_python"):
        return found
    builder = new_function(module, "call_python", WORD, [WORD] * 7)
    builder.function.linkage = "linkonce_odr"  # a kernel and its helpers then share one copy
    raised_at, *arguments = builder.function.args
    error = stack_words(builder, 3)
    state = call(builder, "PyGILState_Ensure", INT)
    variadic = ir.Function(module, ir.FunctionType(WORD, [WORD, WORD], var_arg=True), "PyObject_CallFunction")
    result = builder.call(variadic, arguments)

    with builder.if_then(builder.icmp_unsigned("==", result, NULL)):
        parts = [builder.add(error, WORD(8 * index)) for index in range(3)]
        call(builder, "PyErr_Fetch", VOID, *parts)
        call(builder, "PyErr_NormalizeException", VOID, *parts)
        kind, exception, traceback = (word_at(builder, part) for part in parts)
        with builder.if_then(builder.icmp_unsigned("!=", traceback, NULL)):
            call(builder, "PyException_SetTraceback", INT, exception, traceback)
        call(builder, "Py_DecRef", VOID, kind)
        call(builder, "Py_DecRef", VOID, traceback)
        call(builder, "PyGILState_Release", VOID, state)
        builder.store(exception, pointer(builder, WORD, raised_at))
        builder.ret(NULL)

    is_none = builder.icmp_unsigned("==", result, python_object(builder, "None"))
    number = call(
        builder, "PyLong_AsLongLong", WORD, builder.select(is_none, python_object(builder, "False"), result)
    )
    call(builder, "Py_DecRef", VOID, result)
    call(builder, "PyGILState_Release", VOID, state)
    builder.store(NULL, pointer(builder, WORD, raised_at))
    builder.ret(number)
    return builder.function


def _unwind(builder: Any, status: Any, exception: Any) -> None:
    builder.store(exception, builder.bitcast(builder.function.args[1], WORD.as_pointer()))
    builder.ret(status)


def emit_python_call(builder: Any, function: Any, layout: str, *words: Any) -> Any:
    """Emit a call of a Python function, whose arguments `Py_BuildValue` makes from up to four words."""
    raised_at = stack_words(builder, 1)
    padded = [*words, *[NULL] * (4 - len(words))]
    result = builder.call(
        _python_caller(builder.module), [raised_at, function, text_address(builder, layout), *padded]
    )
    exception = word_at(builder, raised_at)
    with builder.if_then(builder.icmp_unsigned("!=", exception, NULL), likely=False):
        _unwind(builder, INT(RAISED), exception)
    return result


@primitive("int")
def call_python(builder: Any, function: Any, *numbers: Any) -> Any:
    """Take the GIL, and call the Python object whose `id` is `function` with up to four numbers.

    The object must return an int, which is the result, or None, which becomes 0.
    """
    return emit_python_call(builder, function, "L" * len(numbers), *numbers)


@primitive("None")
def print_numbers(builder: Any, *numbers: Any) -> None:
    """Print up to four numbers. Compiled code gets this in the place of `print`."""
    emit_python_call(builder, python_object(builder, "print"), "L" * len(numbers), *numbers)


def c_function(returns: str, *parameters: str) -> Any:
    """Make an operation that calls a C function, given its address and then its arguments.

    Each type is "int", which has 32 bits, or "word". The result may also be "void".
    """
    types = {"int": INT, "word": WORD, "void": VOID}

    def emit(builder: Any, address: Any, *words: Any) -> Any:
        pairs = zip(words, parameters, strict=True)
        operands = [builder.trunc(word, types[name]) for word, name in pairs]
        type = ir.FunctionType(types[returns], [operand.type for operand in operands])
        result = builder.call(builder.inttoptr(address, type.as_pointer()), operands)
        return None if returns == "void" else builder.sext(result, WORD)

    return primitive("None" if returns == "void" else "int")(emit)


def _linked(builder: Any, kernel: Kernel) -> Any:
    """Emit code that loads a kernel unless it is loaded. Return the variable that has its body's address."""
    name = f"linked.{kernel.name}"
    slot = builder.module.globals.get(name)
    if slot is None:
        slot = ir.GlobalVariable(builder.module, WORD, name)
        slot.initializer = NULL
        slot.linkage = "internal"
    address = builder.load_atomic(slot, "acquire", 8)
    with builder.if_then(builder.icmp_unsigned("==", address, NULL), likely=False):
        found = emit_python_call(
            builder, python_object(builder, "link"), "s", text_address(builder, kernel.name)
        )
        builder.store_atomic(found, slot, "release", 8)
    return slot


def _call_body(builder: Any, slot: Any, words: list[Any], results: int = 1) -> tuple[Any, Any, list[Any]]:
    """Emit a call by Numba's convention. Return the status, the exception and the results."""
    outputs = [stack_words(builder, results), stack_words(builder, 1)]
    type = ir.FunctionType(INT, [_PLACE, _PLACE, *[WORD] * len(words)])
    body = builder.inttoptr(builder.load_atomic(slot, "acquire", 8), type.as_pointer())
    status = builder.call(body, [*(pointer(builder, BYTE, output) for output in outputs), *words])
    return status, word_at(builder, outputs[1]), [word_at(builder, outputs[0], n) for n in range(results)]


def _flattened(builder: Any, values: Sequence[Any]) -> list[Any]:
    """Emit the arguments that Numba's convention has for some values. A buffer or a table is its two ends."""
    arguments = []
    for value in values:
        if isinstance(value.type, ir.Aggregate):
            members = [builder.extract_value(value, index) for index in range(len(value.type))]
            arguments += _flattened(builder, members)
        else:
            arguments.append(value)
    return arguments


def call_helper(builder: Any, symbol: str, returns: Any, operands: Sequence[Any]) -> Any:
    """Emit a call by Numba's convention of a function that is yet to be linked, and return its result."""
    with builder.goto_entry_block():
        result = builder.alloca(returns)
    outputs = [builder.bitcast(output, _PLACE) for output in (result, builder.function.args[1])]
    status = call(builder, symbol, INT, *outputs, *_flattened(builder, operands))
    with builder.if_then(builder.icmp_signed(">", status, INT(0)), likely=False):
        builder.ret(status)  # the helper has left its exception in this function's own place
    return builder.load(result)


def kernel_caller(kernel: Kernel) -> Any:
    """Make the operation that compiled code gets when it names another kernel."""
    returns = kernel.definition().function.__annotations__["return"]
    if "..." in returns:
        raise TypeError(f"{kernel.name} must state how many numbers it returns, for kernels to call it")
    count = max(returns.count("int"), 1)

    def emit(builder: Any, *operands: Any) -> Any:
        words = _flattened(builder, operands)
        status, exception, results = _call_body(builder, _linked(builder, kernel), words, count)
        with builder.if_then(builder.icmp_signed(">", status, INT(0)), likely=False):
            _unwind(builder, status, exception)
        if not returns.startswith("tuple"):
            return results[0]
        packed = ir.Constant(ir.ArrayType(WORD, count), ir.Undefined)
        for index, result in enumerate(results):
            packed = builder.insert_value(packed, result, index)
        return packed

    return primitive(returns)(emit)


def catching(kernel: Callable[..., Any]) -> Any:
    """Make an operation that calls a kernel of one row, given the `id` of a Python function and that row.

    If the kernel raises, the exception is passed to the function and the result is 1. Otherwise it is 0.
    """
    assert isinstance(kernel, Kernel)

    def emit(builder: Any, handler: Any, row: Any) -> Any:
        # A function of its own, with Numba's convention, so that a failure to load is caught too.
        inner = new_function(builder.module, "attempt", INT, [_PLACE, _PLACE, WORD])
        status, exception, _ = _call_body(inner, _linked(inner, kernel), [inner.function.args[2]])
        _unwind(inner, status, exception)

        raised_at = stack_words(builder, 1)
        status = builder.call(inner.function, [_PLACE(None), pointer(builder, BYTE, raised_at), row])
        with builder.if_then(builder.icmp_signed("==", status, INT(RAISED)), likely=False):
            arguments = [raised_at, handler, text_address(builder, "N"), word_at(builder, raised_at)]
            builder.call(_python_caller(builder.module), [*arguments, NULL, NULL, NULL])
        return builder.zext(builder.icmp_signed(">", status, INT(0)), WORD)

    return primitive("int")(emit)


@primitive("int")
def this_thread(builder: Any) -> Any:
    """Return the identity of this thread, as `threading.get_ident` gives it."""
    return builder.zext(call(builder, "PyThread_get_thread_ident", ir.IntType(8 * calcsize("L"))), WORD)


def thread_starter(kernel: Callable[..., Any]) -> Any:
    """Make an operation that runs a kernel of one row on a new thread, and tells whether it has started.

    The thread has no Python state until it calls Python. The kernel must not raise.
    """
    assert isinstance(kernel, Kernel)

    def emit(builder: Any, row: Any) -> Any:
        slot = _linked(builder, kernel)
        thread = new_function(builder.module, "thread", VOID, [WORD])
        _call_body(thread, slot, list(thread.function.args))
        thread.ret_void()
        identity = call(
            builder, "PyThread_start_new_thread", WORD, builder.ptrtoint(thread.function, WORD), row
        )
        # The result is an unsigned long, which has 32 bits on Windows. It is all ones for a failure.
        return builder.zext(builder.icmp_signed("!=", builder.trunc(identity, INT), INT(-1)), WORD)

    return primitive("int")(emit)

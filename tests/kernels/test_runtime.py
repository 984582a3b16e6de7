"""How Python calls a kernel, and which compiled kernels a processor may run."""

from __future__ import annotations

import ctypes
import gc
import operator
import sys
import weakref

import numpy as np
import pytest
from llvmlite import ir

from parquet_vec.kernels.runtime.calls import call_python
from parquet_vec.kernels.runtime.checks import IS_CHECKED
from parquet_vec.kernels.runtime.jit import (
    Input,
    Kernel,
    Output,
    blocking_kernel,
    brief_kernel,
    kernel,
    primitive,
)
from parquet_vec.kernels.runtime.memory import WORD, copy_bytes
from parquet_vec.kernels.toolchain import loader, objects, processors

holds_no_buffers = pytest.mark.skipif(
    IS_CHECKED, reason="the checked mode keeps the buffers that it is given"
)


@kernel
def copy(source: Input, target: Output, number: int) -> tuple[int, int]:
    copy_bytes(target.start, source.start, source.end - source.start)
    return source.end - source.start, number


@pytest.mark.parametrize("number", [0, -1, 2**63 - 1, -(2**63), True, np.int32(-7), np.True_, np.False_])
def test_a_kernel_takes_buffers_and_integers(number):
    target = np.zeros(4, np.uint8)
    assert copy(b"abc", target, number) == (3, int(number))
    assert target.tobytes() == b"abc\0"


def test_none_is_an_empty_buffer():
    assert copy(None, None, 5) == (0, 5)


@pytest.mark.parametrize(
    ("rest", "error", "message"),
    [
        ((), TypeError, r"copy\(\) takes 3 arguments"),
        ((None, 1, 2), TypeError, r"copy\(\) takes 3 arguments"),
        ((None, 1.5), TypeError, "integer"),
        ((None, "1"), TypeError, "integer"),
        ((None, None), TypeError, "integer"),
        ((None, 2**63), OverflowError, "too"),
        (("text", 1), TypeError, "bytes-like"),
        ((b"read-only", 1), BufferError, "not writable"),
        ((np.zeros(8)[::2], 1), ValueError, "contiguous"),
    ],
)
@holds_no_buffers
def test_wrong_arguments_are_refused_and_buffers_released(rest, error, message):
    source = bytearray(2)
    with pytest.raises(error, match=message):
        copy(source, *rest)
    source.clear()  # this fails while anyone holds the buffer


@holds_no_buffers
def test_a_call_keeps_no_reference():
    source, target = bytearray(2), np.zeros(2)
    before = sys.getrefcount(source), sys.getrefcount(target)
    copy(source, target, 0)
    assert (sys.getrefcount(source), sys.getrefcount(target)) == before


@primitive("int")
def call_address(builder, address):
    function = builder.inttoptr(address, ir.FunctionType(ir.IntType(32), []).as_pointer())
    return builder.zext(builder.call(function, []), WORD)


@pytest.mark.parametrize(
    ("decorator", "holds_gil"), [(brief_kernel, [1, 1, 1]), (kernel, [1, 1, 0]), (blocking_kernel, [0, 0, 0])]
)
def test_a_kernel_lets_go_of_the_gil_if_it_may_block_or_has_much_to_write(decorator, holds_gil):
    @decorator
    def ask(address: int, source: Input, target: Output) -> int:
        return call_address(address)

    check = ctypes.cast(ctypes.pythonapi.PyGILState_Check, ctypes.c_void_p).value
    small, large = bytearray(100), np.empty(8 << 20, np.uint8)
    assert [ask(check, *buffers) for buffers in [(small, small), (large, small), (small, large)]] == holds_gil


@kernel
def divide(number: int, divisor: int, function: int) -> tuple[int, int]:
    return call_python(function, number, divisor), number % divisor


@blocking_kernel
def add_up_division(number: int, divisor: int, function: int) -> int:
    quotient, remainder = divide(number, divisor, function)
    return quotient + remainder


def test_a_kernel_can_call_another_and_python():
    assert add_up_division(47, 10, id(operator.floordiv)) == 4 + 7


def test_an_exception_from_python_passes_through_kernels_and_is_then_freed():
    class Refusal(Exception):
        pass

    def refuse(number, divisor):
        raise Refusal(number)

    with pytest.raises(Refusal, match="47") as caught:
        add_up_division(47, 10, id(refuse))
    assert caught.traceback[-1].name == "refuse"
    reference = weakref.ref(caught.value)
    del caught
    gc.collect()
    assert reference() is None


def test_a_kernel_can_print_numbers(capsys):
    @blocking_kernel
    def shout(number: int) -> None:
        print(number, number + 1)

    shout(1)
    assert capsys.readouterr().out == "1 2\n"


def test_an_exception_in_a_kernel_is_not_lost():
    @kernel
    def loop(step: int) -> None:
        for _ in range(0, 1, step):
            pass

    assert loop(1) is None
    with pytest.raises(SystemError, match="loop"):
        loop(0)


def test_a_kernel_that_needs_numbas_run_time_is_refused():
    @kernel
    def allocate(size: int) -> int:
        return np.ones(size, np.int64)[size // 2]

    with pytest.raises(TypeError, match="needs Numba's run time"):
        allocate(1)


def test_a_kernel_that_raises_is_refused():
    @kernel
    def check(size: int) -> None:
        if size < 0:
            raise ValueError("negative")

    with pytest.raises(TypeError, match="check cannot use `raise` or `assert`"):
        check(1)


def test_an_object_is_valid_only_for_its_own_target_and_kernel(tmp_path):
    target = processors.Target("x86_64-unknown-linux-gnu", "x86-64-v3", "+avx2")
    objects.write(tmp_path, copy.name, target, b"code")
    assert objects.read(tmp_path, copy.name, target) == b"code"
    assert objects.read(tmp_path, copy.name, target._replace(features="")) is None

    (stored,) = tmp_path.iterdir()
    stored.rename(str(stored).replace("copy", "other"))
    assert objects.read(tmp_path, copy.name.replace("copy", "other"), target) is None


@pytest.mark.parametrize(
    ("triple", "lacking", "named", "chosen"),
    [
        ("x86_64-unknown-linux-gnu", "avx512f", "", "x86-64-v3"),
        ("x86_64-conda-linux-gnu", "avx512f", "x86-64-v2", "x86-64-v2"),
        ("x86_64-unknown-linux-gnu", "avx2", "x86-64-v3", "x86-64-v2"),
        ("x86_64-unknown-linux-gnu", "bmi2", "", "x86-64-v2"),
        ("x86_64-unknown-linux-gnu", "popcnt", "", None),
        ("x86_64-pc-windows-msvc", "avx512f", "", None),
        ("riscv64-unknown-linux-gnu", "v", "", None),
    ],
)
def test_the_shipped_target_is_one_that_the_processor_runs(monkeypatch, triple, lacking, named, chosen):
    monkeypatch.setattr(processors.llvm, "get_process_triple", lambda: triple)
    monkeypatch.setattr(processors, "_host_features", lambda: {lacking: False})
    monkeypatch.setenv("NUMBA_CPU_NAME", named)
    target = processors.usable_shipped_target.__wrapped__()
    assert (target and target.cpu) == chosen


def test_settings_that_ask_too_much_of_the_processor_are_refused(monkeypatch):
    monkeypatch.setattr(processors, "_host_features", lambda: {"avx2": False})
    monkeypatch.setattr(objects, "find", lambda kernel: None)
    monkeypatch.setattr(loader, "jit_target", lambda: processors.Target("", "x86-64-v3", ""))
    with pytest.raises(RuntimeError, match="avx2, which this processor lacks"):
        Kernel(copy.name).load()

"""How Python calls a kernel, and which compiled kernels a processor may run."""

from __future__ import annotations

import ctypes
import sys

import numpy as np
import pytest
from llvmlite import ir

from parquet_vec.kernels.runtime import loader, objects, processors
from parquet_vec.kernels.runtime.jit import Input, Output, brief_kernel, kernel, primitive
from parquet_vec.kernels.runtime.memory import WORD, copy_bytes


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
def test_wrong_arguments_are_refused_and_buffers_released(rest, error, message):
    source = bytearray(2)
    with pytest.raises(error, match=message):
        copy(source, *rest)
    source.clear()  # this fails while anyone holds the buffer


def test_a_call_keeps_no_reference():
    source, target = bytearray(2), np.zeros(2)
    before = sys.getrefcount(source), sys.getrefcount(target)
    copy(source, target, 0)
    assert (sys.getrefcount(source), sys.getrefcount(target)) == before


@primitive("int")
def call_address(builder, address):
    function = builder.inttoptr(address, ir.FunctionType(ir.IntType(32), []).as_pointer())
    return builder.zext(builder.call(function, []), WORD)


@pytest.mark.parametrize(("decorator", "holds_gil"), [(kernel, 0), (brief_kernel, 1)])
def test_only_a_brief_kernel_keeps_the_gil(decorator, holds_gil):
    @decorator
    def ask(address: int) -> int:
        return call_address(address)

    assert ask(ctypes.cast(ctypes.pythonapi.PyGILState_Check, ctypes.c_void_p).value) == holds_gil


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
    def shout(number: int) -> None:
        print(number)

    with pytest.raises(TypeError, match="needs Numba's run time"):
        shout(1)


def test_an_object_is_valid_only_for_its_own_target_and_kernel(tmp_path):
    target = processors.Target("x86_64-unknown-linux-gnu", "x86-64-v3", "+avx2")
    objects.write(tmp_path, copy.function, target, b"code")
    assert objects.read(tmp_path, copy.function, target) == b"code"
    assert objects.read(tmp_path, copy.function, target._replace(features="")) is None

    (stored,) = tmp_path.iterdir()
    stored.rename(str(stored).replace("copy", "call_address"))
    assert objects.read(tmp_path, call_address.function, target) is None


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
    monkeypatch.setattr(objects, "find", lambda function: None)
    monkeypatch.setattr(loader, "jit_target", lambda: processors.Target("", "x86-64-v3", ""))
    with pytest.raises(RuntimeError, match="avx2, which this processor lacks"):
        kernel(copy.function).load()

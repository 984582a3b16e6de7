"""Mistakes in a kernel get a plain error: when it is compiled, or when it runs in the checked mode."""

from __future__ import annotations

import os
import subprocess
import sys

import pytest

from parquet_vec.kernels.runtime.jit import Input, helper, kernel

PROGRAM = """
from __future__ import annotations
import numpy as np
from parquet_vec.kernels.runtime.jit import helper, kernel
from parquet_vec.kernels.runtime.memory import fill_bytes, load_i64
from parquet_vec.kernels.tables import ByteRange

@helper
def word(address: int, index: int) -> int:
    return load_i64(address, index)

@kernel
def touch(ranges: Rows[ByteRange], row: int, index: int, size: int) -> int:
    fill_bytes(ranges[row].address, 1, size)
    return word(ranges[row].address, index)

@kernel
def address_of(buffer: Input) -> int:
    return buffer.start

def attempt(*arguments):
    try:
        print(touch(ranges, *arguments))
    except IndexError as error:
        print(str(error).partition(" at ")[0])

held, ranges = [np.zeros(4, np.int64)], ByteRange.zeros(2)
ranges[:, ByteRange.address] = address_of(held[0][:1])
attempt(1, 3, 25)
attempt(2, 0, 0)
attempt(0, 4, 0)
attempt(0, -1, 0)
attempt(0, 0, 33)
held.clear()
attempt(0, 0, 0)
"""


def test_the_checked_mode_names_the_kernel_that_leaves_a_buffer_or_a_table():
    environment = os.environ | {"PARQUET_VEC_CHECKED": "1"}
    result = subprocess.run([sys.executable, "-c", PROGRAM], env=environment, capture_output=True, text=True)
    in_helper = "the kernel __main__.touch, in __main__.word, touches 8 bytes"
    assert result.stdout.splitlines() == [
        "1",
        "the kernel __main__.touch takes row 2 of a table of 2",
        in_helper,
        in_helper,
        "the kernel __main__.touch touches 33 bytes",
        in_helper,
    ], result.stderr


def test_a_call_that_cannot_be_compiled_is_shown_with_its_line():
    @kernel
    def wrong(number: int) -> int:
        return os.getpid() + number

    with pytest.raises(TypeError, match=r"(?s)wrong cannot be compiled.*os.getpid\(\) \+ number") as caught:
        wrong(1)
    assert len(str(caught.value).splitlines()) == 4


@helper
def double(number: int) -> int:
    return 2 * number


@kernel
def passes_too_much(number: int) -> int:
    return double(number, number)


@kernel
def passes_a_buffer(buffer: Input) -> int:
    return double(buffer)


@pytest.mark.parametrize("wrong", [passes_too_much, passes_a_buffer], ids=["count", "type"])
def test_a_helper_takes_only_the_arguments_that_it_declares(wrong):
    with pytest.raises(TypeError, match=r"(?s)cannot be compiled.*return double\("):
        wrong.load()


def test_a_parameter_of_an_unknown_type_is_refused():
    @kernel
    def wrong(name: str) -> None:
        pass

    with pytest.raises(TypeError, match="wrong cannot take a 'str'"):
        wrong("x")

"""Compiled loops over vectors that are already decoded, against the same loops over NumPy arrays."""

from functools import partial
from pathlib import Path

import numpy as np
from numba import njit

from bench.contenders.streams import stream_ours
from bench.contenders.whole import read_ours
from bench.model import Entry, ours

_SLASH = ord("/")
_CART = np.frombuffer(b"/cart", np.uint8)


@njit(cache=True)
def _total(column):
    total = 0
    for row in range(len(column)):
        total += column[row]
    return total


def numbers(path: Path, *, threads: int) -> list[Entry]:
    """A sum, which LLVM vectorises."""
    column = read_ours(path, threads)["visitor"]
    return [ours(partial(_total, column)), Entry("NumPy array", partial(_total, column.values))]


@njit(cache=True)
def _slashes(urls):
    count = 0
    for row in range(len(urls)):
        for byte in urls[row]:
            count += byte == _SLASH
    return count


@njit(cache=True)
def _slashes_by_offsets(offsets, data):
    count = 0
    for row in range(len(offsets) - 1):
        for position in range(offsets[row], offsets[row + 1]):
            count += data[position] == _SLASH
    return count


@njit(cache=True)
def _last_digits(urls):
    total = 0
    for row in range(len(urls)):
        url = urls[row]
        if len(url) > 1 and url[0] == _SLASH:
            total += url[-1]
    return total


@njit(cache=True)
def _last_digits_by_offsets(offsets, data):
    total = 0
    for row in range(len(offsets) - 1):
        if offsets[row + 1] - offsets[row] > 1 and data[offsets[row]] == _SLASH:
            total += data[offsets[row + 1] - 1]
    return total


@njit(cache=True)
def _carts(urls):
    count = 0
    for row in range(len(urls)):
        count += urls.startswith(row, b"/cart")
    return count


@njit(cache=True)
def _carts_by_offsets(offsets, data):
    count = 0
    for row in range(len(offsets) - 1):
        if offsets[row + 1] - offsets[row] >= len(_CART):
            is_same = True
            for position in range(len(_CART)):
                is_same &= data[offsets[row] + position] == _CART[position]
            count += is_same
    return count


TEXT_LOOPS = {
    "every-byte": (_slashes, _slashes_by_offsets),
    "row-in-a-variable": (_last_digits, _last_digits_by_offsets),
    "prefix": (_carts, _carts_by_offsets),
}


def text(path: Path, *, threads: int, name: str) -> list[Entry]:
    """A loop over text in place, against `to_offsets` and a loop over its copy."""
    urls = read_ours(path, threads)["url"]
    in_place, by_offsets = TEXT_LOOPS[name]
    return [ours(partial(in_place, urls)), Entry("to_offsets", lambda: by_offsets(*urls.to_offsets()))]


@njit(cache=True)
def _size(first, *others):
    return len(first)


def calls(path: Path, *, threads: int) -> list[Entry]:
    """A thousand calls that do no work, so each millisecond of this case is a microsecond of one call."""
    batches = [next(stream_ours(path, threads))] * 1000
    return [
        ours(lambda: sum(map(_size, batches))),
        Entry("NumPy arrays", lambda: sum(_size(*[column.values for column in batch]) for batch in batches)),
    ]

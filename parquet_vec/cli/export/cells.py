"""A vector as text, a column at a time.

Arrow prints the numbers, NumPy the dates, and plain text stays as it is. What is special, such as NaN or
text that needs an escape, goes to the format one value at a time. Nested values are joined from their parts.

arro3-io's writers are not used, since they take twice as long and print NaN or an empty string as a null.
Those of Polars and pyarrow are optional dependencies.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from itertools import pairwise
from typing import Any, TypeVar

import nanoarrow
import numpy as np
from arro3.core import Array, DataType

from parquet_vec.cli.export.formats import Format, JsonLines
from parquet_vec.cli.export.joining import Cells, joined
from parquet_vec.cli.export.values import json_values
from parquet_vec.format.schema import types
from parquet_vec.format.schema.times import SECONDS_PER_DAY, UNITS_PER_DAY
from parquet_vec.kernels.runtime.memory import PADDING
from parquet_vec.kernels.text.lines import PLAIN, PLAIN_BUT_FIRST, find_special
from parquet_vec.vectors.binary import BinaryColumnVector
from parquet_vec.vectors.convert.python_times import NOT_A_TIME
from parquet_vec.vectors.convert.python_values import numbers

T = TypeVar("T", Cells, np.ndarray)

_FIRST_DAY, _LAST_DAY = -719_528, 2_932_896  # of the years that have four digits
_KNOWN_CHARACTERS = 1 << 17  # as far as the emoji
_MOST_DIGITS = 38
_PADDING = bytes(PADDING)


def cells_of(vector: Any, format: Format) -> Cells:
    """Print a vector's values as cells, whose text is padded for the kernel that joins them."""
    if vector.type.dictionary:
        vector = vector.expand()
    if vector.type.is_nested and not vector.type.is_variant and not isinstance(format, JsonLines):
        vector = _as_json_text(vector)
    cells, is_special = _plain_cells(vector, format)
    null = format.cell(None).encode()
    parts = [cells.text, b" ", null]
    plain_end = len(cells.text) + 1  # with the space, even an empty last cell starts before this
    if vector.null_count:
        is_null = vector.is_null()
        cells.starts[is_null] = plain_end
        cells.lengths[is_null] = len(null)
        is_special = is_special & ~is_null
    if len(rows := np.flatnonzero(is_special)):
        values = json_values(vector if len(rows) == vector.size else vector.take(rows))
        texts = list(map(str.encode, map(format.cell, values)))
        lengths = cells.lengths[rows] = np.fromiter(map(len, texts), np.int64, len(rows))
        cells.starts[rows] = plain_end + len(null) + lengths.cumsum() - lengths
        parts += texts
    return cells._replace(text=np.frombuffer(b"".join([*parts, _PADDING]), np.uint8), plain_end=plain_end)


def _plain_cells(vector: Any, format: Format) -> tuple[Cells, Any]:
    """Print the cells that libraries can print. Also return which rows are special instead."""
    type = vector.type
    quotes = (b'"', b'"')
    match type.kind if vector.null_count < vector.size else None:
        case "bool":
            return _between(b"falsetrue", np.array([0, 5, 9])).take(vector.values), False
        case "int" | "uint" if type.bits <= 64:
            return _once_each(_integers, numbers(vector)), False
        case "float" if type.bits > 16:
            return _printed(Array.from_numpy(vector.values)), ~np.isfinite(vector.values)
        case "decimal" if type.precision <= _MOST_DIGITS and vector.values.shape[1:] in ((), (16,)):
            cells, is_special = _decimal_cells(vector.values, type.scale)
            return cells._replace(quotes=quotes) if format.quotes_decimals else cells, is_special
        case "date" | "timestamp":
            cells, is_special = _moment_cells(vector.values.astype(np.int64, copy=False), type.unit or "D")
            return cells._replace(quotes=(b'"', b'Z"') if type.tz else quotes), is_special
        case "string" | "json":
            offsets, text = vector.to_offsets()
            is_special = np.empty(vector.size, bool)
            find_special(text, offsets, _character_kinds(format.escaped, format.guarded), is_special)
            return _between(text, offsets)._replace(quotes=quotes), is_special
        case "struct" if not type.is_variant:
            fields = [cells_of(field, format) for field in vector.fields]
            return _between(*joined(fields, *format.frame(vector.names), vector.size)), False
        case "list" | "map":
            return _array_cells(vector, format), False
    return _between(b"", np.zeros(vector.size + 1, np.int64)), np.ones(vector.size, bool)


def _array_cells(vector: Any, format: Format) -> Cells:
    """Print lists or maps. Every item gets a separator, and a row's cell stops before its last one."""
    items = vector.items
    parts, labels, closing = (
        (items.fields, ["[", ", "], "]") if vector.type.kind == "map" else ([items], [""], "")
    )
    text, offsets = joined([cells_of(part, format) for part in parts], labels, closing + ", ", items.size)
    cells = _between(text, offsets.take(vector.offsets))
    return cells._replace(lengths=np.maximum(cells.lengths - len(", "), 0), quotes=(b"[", b"]"))


def _as_json_text(vector: Any) -> BinaryColumnVector:
    text, offsets = joined([cells_of(vector, JsonLines())], [""], "", vector.size)
    whole = text.tobytes()
    texts = BinaryColumnVector.from_values([whole[start:stop] for start, stop in pairwise(offsets.tolist())])
    return BinaryColumnVector(texts.values, texts.buffers, types.STRING, vector.validity)


def _between(text: Any, offsets: np.ndarray) -> Cells:
    return Cells(text, offsets[:-1].astype(np.int64), np.subtract(offsets[1:], offsets[:-1], dtype=np.int64))


def _once_each(printer: Callable[[np.ndarray], T], integers: np.ndarray) -> T:
    """Print integers. If they lie close together, as dates do, each number in their range is printed once."""
    least = integers.min()
    count = int(integers.max()) - int(least) + 1
    if count > len(integers) // 2 or integers.itemsize < 4:  # narrower ones could wrap around
        return printer(integers)
    return printer(least + np.arange(count, dtype=integers.dtype)).take((integers - least).astype(np.intp))


def _printed(array: Array) -> Cells:
    strings = nanoarrow.c_array(array.cast(DataType.large_string())).view()
    return _between(bytes(strings.buffer(2)), np.frombuffer(strings.buffer(1), np.int64))


def _integers(values: np.ndarray) -> Cells:
    return _printed(Array.from_numpy(values))


def _decimal_cells(values: np.ndarray, scale: int) -> tuple[Cells, Any]:
    if values.ndim == 1:
        return _once_each(partial(_decimals, scale), values.astype(np.int64, copy=False)), False
    words = values.view(np.int64).copy()
    return _decimals(scale, words), (words[:, 1] ^ words[:, 1] >> 63) >= 1 << 62


def _decimals(scale: int, words: np.ndarray) -> Cells:
    """Print decimals at the greatest precision.

    arro3 drops the digits past a type's precision, and files do hold values that exceed theirs.
    """
    words = np.stack([words, words >> 63], axis=1) if words.ndim == 1 else words
    array = nanoarrow.c_array_from_buffers(
        nanoarrow.decimal128(_MOST_DIGITS, scale), len(words), [None, words]
    )
    return _printed(Array.from_arrow(array))


def _moment_cells(counts: np.ndarray, unit: str) -> tuple[Cells, Any]:
    """NumPy is slow to print a timestamp, so it prints the day, the second and the fraction apart."""
    per_day = UNITS_PER_DAY[unit]
    days = counts // per_day
    parts = [_once_each(_dates, days.clip(_FIRST_DAY, _LAST_DAY))]
    rest = counts - days * per_day
    step = per_day // SECONDS_PER_DAY
    while step:
        number = rest // step
        parts.append(_clock_texts()[min(len(parts) - 1, 2)].take(number))
        rest = rest - number * step
        step //= 1000
    texts = np.rec.fromarrays(parts).view(np.uint8, np.ndarray)
    offsets = np.arange(0, len(texts) + 1, len(texts) // len(counts))
    return _between(texts, offsets), (days < _FIRST_DAY) | (days > _LAST_DAY) | (counts == NOT_A_TIME)


def _dates(days: np.ndarray) -> np.ndarray:
    return days.view("M8[D]").astype("S10")


@cache
def _clock_texts() -> tuple[np.ndarray, ...]:
    """The text of each second of a day, of each millisecond, and of any three further digits."""
    seconds = np.arange(SECONDS_PER_DAY).view("M8[s]").astype("S19").view("S10, S9")["f1"].copy()
    digits = np.array([b"%03d" % number for number in range(1000)])
    return seconds, np.strings.add(b".", digits), digits


@cache
def _character_kinds(escaped: str, guarded: str) -> np.ndarray:
    is_printable = map(str.isprintable, map(chr, range(_KNOWN_CHARACTERS)))
    kinds = np.fromiter(is_printable, np.uint8, _KNOWN_CHARACTERS) * np.uint8(PLAIN)
    kinds[list(map(ord, guarded))] = PLAIN_BUT_FIRST
    kinds[list(map(ord, escaped))] = 0
    return kinds

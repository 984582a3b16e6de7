"""Random columns, by kind."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.random import Generator

EMBEDDING_WIDTH = 768
_WORDS = ["naïve", "größe", "город", "данные", "東京", "数据", "مرحبا", "🙂", "river", "table"]


def _offsets(lengths: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)


def _text(rng: Generator, rows: int, length: int) -> pa.Array:
    """Lower-case ASCII, within a third of `length` bytes."""
    offsets = _offsets(rng.integers(length - length // 3, length + length // 3 + 1, rows))
    letters = rng.integers(ord("a"), ord("z") + 1, offsets[-1], np.uint8)
    return pa.StringArray.from_buffers(rows, pa.py_buffer(offsets), pa.py_buffer(letters))


def _labels(rng: Generator, rows: int, count: int) -> pa.Array:
    return _text(rng, count, 18).take(rng.integers(0, count, rows))


def _unicode(rng: Generator, rows: int) -> pa.Array:
    words = [pa.array(_WORDS).take(rng.integers(0, len(_WORDS), rows)) for _ in range(4)]
    return pc.binary_join_element_wise(*words, _text(rng, rows, 6), " ")


def _urls(rng: Generator, rows: int) -> pa.Array:
    return pc.binary_join_element_wise("https://example.org/items", _text(rng, rows, 12).sort(), "/")


def _fixed(rng: Generator, rows: int, width: int) -> pa.Array:
    return pa.Array.from_buffers(pa.binary(width), rows, [None, pa.py_buffer(rng.bytes(rows * width))])


def _decimals(rng: Generator, rows: int, precision: int) -> pa.Array:
    low = rng.integers(-(limit := 10 ** min(precision, 18)) + 1, limit, rows)
    words = pa.py_buffer(np.column_stack([low, low >> 63]))
    return pa.Array.from_buffers(pa.decimal128(precision, 2), rows, [None, words])


def _lists(rng: Generator, rows: int, kind: str) -> pa.ListArray:
    offsets = _offsets(rng.integers(0, 9, rows))
    return pa.ListArray.from_arrays(offsets, KINDS[kind](rng, int(offsets[-1])))


def _structs(rng: Generator, rows: int) -> pa.Array:
    kinds = ["int64", "double", "labels-100"]
    return pa.StructArray.from_arrays([KINDS[kind](rng, rows) for kind in kinds], ["id", "score", "tag"])


def _maps(rng: Generator, rows: int) -> pa.Array:
    lengths = rng.integers(0, 9, rows)
    offsets = _offsets(lengths)
    keys = _text(rng, 8, 9).take(np.arange(offsets[-1]) - np.repeat(offsets[:-1], lengths))
    return pa.MapArray.from_arrays(offsets, keys, KINDS["int64"](rng, len(keys)))


def _embeddings(rng: Generator, rows: int) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(KINDS["float"](rng, rows * EMBEDDING_WIDTH), EMBEDDING_WIDTH)


KINDS: dict[str, Callable[[Generator, int], pa.Array]] = {
    "bool": lambda rng, rows: pa.array(rng.random(rows) < 0.5),
    "int8": lambda rng, rows: pa.array(rng.integers(-128, 128, rows, np.int8)),
    "int16": lambda rng, rows: pa.array(rng.integers(-30_000, 30_000, rows, np.int16)),
    "int32": lambda rng, rows: pa.array(rng.integers(0, 1000, rows, np.int32)),
    "int32-100": lambda rng, rows: pa.array(rng.choice(1000, 100, False).astype(np.int32)).take(
        rng.integers(0, 100, rows)
    ),
    "int64": lambda rng, rows: pa.array(rng.integers(0, 1 << 40, rows)),
    "int64-10000": lambda rng, rows: pa.array(rng.integers(0, 10_000, rows)),
    "sequence": lambda rng, rows: pa.array(np.arange(rows)),
    "sorted": lambda rng, rows: pa.array(np.cumsum(rng.integers(0, 100, rows))),
    "skewed": lambda rng, rows: pa.array(rng.zipf(1.5, rows) % 10_000),
    "runs": lambda rng, rows: pa.array(np.cumsum(rng.random(rows) < 0.01) % 50),
    "float": lambda rng, rows: pa.array(rng.random(rows, np.float32)),
    "double": lambda rng, rows: pa.array(rng.random(rows)),
    "date": lambda rng, rows: pa.array(rng.integers(15_000, 20_000, rows, np.int32), pa.date32()),
    "timestamp": lambda rng, rows: pa.array(
        1_700_000_000_000_000 + np.cumsum(rng.integers(0, 1_000_000, rows)), pa.timestamp("us")
    ),
    "decimal9": lambda rng, rows: _decimals(rng, rows, 9),
    "decimal18": lambda rng, rows: _decimals(rng, rows, 18),
    "decimal38": lambda rng, rows: _decimals(rng, rows, 38),
    "fixed16": lambda rng, rows: _fixed(rng, rows, 16),
    "binary": lambda rng, rows: _fixed(rng, rows, 24).cast(pa.binary()),
    "short-text": lambda rng, rows: _text(rng, rows, 8),
    "text": lambda rng, rows: _text(rng, rows, 36),
    "unicode": _unicode,
    "urls": _urls,
    "labels-60": lambda rng, rows: _labels(rng, rows, 60),
    "labels-100": lambda rng, rows: _labels(rng, rows, 100),
    "labels-10000": lambda rng, rows: _labels(rng, rows, 10_000),
    "labels-in-turn": lambda rng, rows: _text(rng, 100, 18).take(np.arange(rows) % 100),
    "int-lists": lambda rng, rows: _lists(rng, rows, "int64"),
    "text-lists": lambda rng, rows: _lists(rng, rows, "short-text"),
    "label-lists": lambda rng, rows: _lists(rng, rows, "labels-100"),
    "list-lists": lambda rng, rows: _lists(rng, rows, "int-lists"),
    "structs": _structs,
    "maps": _maps,
    "embeddings": _embeddings,
}


class Column(NamedTuple):
    """One of `KINDS`, and its share of nulls: `None` makes it required."""

    kind: str
    nulls: float | None = 0.0

    def draw(self, rng: Generator, rows: int) -> pa.Array:
        """The column's values."""
        values = KINDS[self.kind](rng, rows)
        if not self.nulls:
            return values
        return values.take(pa.array(np.arange(rows), mask=rng.random(rows) < self.nulls))


def draw_table(columns: dict[str, Column], rng: Generator, rows: int) -> pa.Table:
    """A table of these columns."""
    arrays = {name: column.draw(rng, rows) for name, column in columns.items()}
    fields = [pa.field(name, array.type, columns[name].nulls is not None) for name, array in arrays.items()]
    return pa.table(arrays, pa.schema(fields))

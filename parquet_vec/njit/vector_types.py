"""The Numba types of vectors, and which of them a vector has.

Numba compiles a function once for each type of its arguments. These types therefore hold only what changes
the machine code. Sizes, nulls and buffers are left to the record, and a date is just an int32.
"""

from __future__ import annotations

from functools import lru_cache
from hashlib import sha256
from itertools import accumulate
from pathlib import Path
from typing import Any, TypeAlias

import numba
import numpy as np
from numba import types

from parquet_vec.njit.records import Word
from parquet_vec.table import Table

Shape: TypeAlias = tuple[Any, ...]
"""A subclass of `NumbaVector` and its arguments. A shape is much quicker to build and hash than the type."""

# A user's `cache=True` function has this package's code compiled in, and Numba does not notice when that code
# changes. Every type's key includes this digest, so that such a function is compiled again after an upgrade.
_SOURCE_DIGEST = sha256(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py"))))).digest()


class NumbaVector(types.Type):
    """The type of any vector in compiled code. `spelling` must tell it from every other such type."""

    def __init__(self, spelling: str, *children: NumbaVector) -> None:
        super().__init__(f"vector<{spelling}>")
        self.spelling = spelling
        self.children = children
        # Each child's record starts at one of `child_words`, and the whole record has `word_count` words.
        bounds = list(accumulate((child.word_count for child in children), initial=len(Word)))
        self.child_words = bounds[:-1]
        self.word_count: int = bounds[-1]
        self.digest = sha256(_SOURCE_DIGEST + spelling.encode()).hexdigest()[:32]

    @property
    def key(self) -> str:
        """What Numba compares types by."""
        return self.digest

    @property
    def mangling_args(self) -> tuple[str, tuple[()]]:
        """What Numba puts in the names of symbols, for which a wide table's spelling would be too long."""
        return f"vector_{self.digest}", ()


class Numbers(NumbaVector):
    """Numbers, booleans, dates or times."""

    def __init__(self, dtype: np.dtype) -> None:
        super().__init__(dtype.name)
        self.value = numba.from_dtype(dtype)


class Bytes(NumbaVector):
    """Text or bytes. They are stored as views if `width` is None, and otherwise as rows of that width."""

    def __init__(self, width: int | None) -> None:
        super().__init__("bytes" if width is None else f"bytes[{width}]")
        self.width = width


class Opaque(NumbaVector):
    """Values that Numba has no type for.

    Only reading such a value is refused, so that a table with a column of them can still be passed.
    """


class Dictionary(NumbaVector):
    """Codes, whose one child is the labels."""

    def __init__(self, labels: Shape) -> None:
        child = _build(labels)
        super().__init__(f"dictionary<{child.spelling}>", child)


class List(NumbaVector):
    """Lists or maps, whose one child is the items."""

    def __init__(self, items: Shape) -> None:
        child = _build(items)
        super().__init__(f"list<{child.spelling}>", child)


class Struct(NumbaVector):
    """Structs or a table, with a child for each of `names`."""

    def __init__(self, names: tuple[str, ...], fields: tuple[Shape, ...]) -> None:
        children = list(map(_build, fields))
        spellings = [f"{name!r}: {child.spelling}" for name, child in zip(names, children, strict=True)]
        super().__init__(f"struct<{', '.join(spellings)}>", *children)
        self.names = names


def numba_type_of(vector: Any) -> NumbaVector:
    """Return the Numba type of a vector or a table. Numba asks for it at every call."""
    if isinstance(vector, Table):
        return _build((Struct, tuple(vector.schema.names), tuple(map(_shape, vector.columns))))
    return _build(_shape(vector))


def _shape(vector: Any) -> Shape:
    type = vector.type
    if type.dictionary:
        return Dictionary, _shape(vector.dictionary)
    if type.kind == "struct":
        return Struct, tuple(vector.names), tuple(map(_shape, vector.fields))
    if type.children:
        return List, _shape(vector.items)
    values = vector.values
    if values.ndim == 1:
        return Numbers, values.dtype
    if type.kind in ("string", "json", "binary"):
        return Bytes, None
    if type.kind in ("fixed_binary", "uuid"):
        return Bytes, values.shape[1]
    return Opaque, str(type)


@lru_cache(maxsize=1024)
def _build(shape: Shape) -> NumbaVector:
    type_class, *arguments = shape
    return type_class(*arguments)

"""Tables of numbers whose columns are declared once, for Python and kernels alike.

To Python a table is a 2-D int64 array, and `pages[:, Page.leaf]` is a column. A kernel takes it as
`pages: Rows[Page]`, loops over it or indexes it, and reads and sets `page.leaf`.

A row may have other rows as its parts. `Page.header.kind` is then a column like any other, and
`page.header.kind` costs a kernel no more than one.
"""

from __future__ import annotations

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any, ClassVar, Protocol, Self, TypeVar

import numpy as np

from parquet_vec.kernels.runtime.jit import primitive
from parquet_vec.kernels.runtime.memory import WORD, bytes_at, ends

R = TypeVar("R", covariant=True)
TABLE_DTYPE = np.dtype(np.int64)
declared: dict[str, type[Row]] = {}


class Row:
    """The base of the classes that declare tables. Each annotation of a subclass is a column or a part.

    On the subclass itself, the attribute of a column is that column's number.
    """

    names: ClassVar[tuple[str, ...]]
    parts: ClassVar[dict[str, type[Row]]]
    offsets: ClassVar[dict[str, int]]
    """The number of each of its own columns, and of the first column of each part."""
    nbytes: ClassVar[int]
    at: int
    """In a kernel, the row's address."""

    def __init_subclass__(cls) -> None:
        cls.parts = {name: declared[kind] for name, kind in cls.__annotations__.items() if kind in declared}
        cls.offsets = {}
        names: list[str] = []
        for name in cls.__annotations__:
            first = cls.offsets[name] = len(names)
            if part := cls.parts.get(name):
                numbers = {column: first + number for column, number in part.offsets.items()}
                setattr(cls, name, SimpleNamespace(**numbers))
                names += [f"{name}.{column}" for column in part.names]
            else:
                setattr(cls, name, first)
                names.append(name)
        cls.names = tuple(names)
        cls.nbytes = TABLE_DTYPE.itemsize * len(names)
        declared[cls.__name__] = cls

    @classmethod
    def empty(cls, rows: int) -> np.ndarray:
        """Return a table of so many rows, with its contents unset."""
        return np.empty((rows, len(cls.names)), TABLE_DTYPE)

    @classmethod
    def zeros(cls, rows: int) -> np.ndarray:
        """Return a table of so many rows of zeros."""
        return np.zeros((rows, len(cls.names)), TABLE_DTYPE)

    @classmethod
    def table_at(cls, address: int, rows: int) -> np.ndarray:
        """Return the table at an address that a kernel has given. It keeps nothing alive."""
        return np.ndarray((rows, len(cls.names)), TABLE_DTYPE, bytes_at(address, address + rows * cls.nbytes))

    def __getitem__(self, distance: int) -> Self:
        """In a kernel, return the row `distance` rows after this one. `row[1].at` is where this one ends."""
        raise NotImplementedError


class Rows(Protocol[R]):
    """A writable table, as a kernel sees it."""

    size: int

    def __iter__(self) -> Iterator[R]: ...

    def __getitem__(self, index: int) -> R: ...


def row_at(row: type[Row]) -> Any:
    """Make an operation that gives the row of this class at an address."""
    return primitive(row.__name__)(lambda builder, address: address)


def rows_at(row: type[Row]) -> Any:
    """Make an operation that gives a table of this class, from its address and its number of rows."""

    def table(builder: Any, address: Any, count: Any) -> Any:
        return ends(builder, address, builder.mul(count, WORD(row.nbytes)))

    return primitive(f"Rows[{row.__name__}]")(table)

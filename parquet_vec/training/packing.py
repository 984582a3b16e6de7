"""Joins lists of tokens into rows of one length."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from parquet_vec.errors import printable
from parquet_vec.format.schema.schema import Schema
from parquet_vec.format.schema.types import INT32, DataType, Field
from parquet_vec.kernels.rows.mixing import pack_rows
from parquet_vec.options import positive
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.layout import flat_vector, layout_of
from parquet_vec.vectors.nested import ListVector
from parquet_vec.vectors.operations.runs import empty_like

_POSITIONS = "positions"
_NOTHING = np.empty(0, np.int64)
_FEWEST_EMPTY_ROWS = 256  # A rank may get only the empty lists of a tiny source for a few epochs.


@dataclass(frozen=True)
class Pack:
    """Tells a loader to join the lists of integers in `column` into rows of `length` tokens.

    Each list is a document, and is followed by the token `separator`, if there is one.
    """

    column: str
    length: int
    separator: int | None = None

    def __post_init__(self) -> None:
        if self.column == _POSITIONS:
            raise ValueError(f'a packed batch has "{_POSITIONS}" of its own, so that column cannot be packed')
        # NumPy's integers become Python's, which a state can hold.
        object.__setattr__(self, "length", positive("length", self.length))
        if self.separator is not None:
            object.__setattr__(self, "separator", operator.index(self.separator))


def packed_schema(pack: Pack, field: Field) -> Schema:
    """Return the columns of a packed batch. It raises if the field, or the separator, cannot be packed."""
    token = field.type.children[0].type if field.type.kind == "list" else None
    if token is None or token.kind not in ("int", "uint") or token.dictionary or token.bits > 64:
        raise TypeError(f'pack takes lists of integers, but "{printable(field.name)}" is {field.type}')
    limits = np.iinfo(f"{token.kind}{token.bits}")
    if not limits.min <= (pack.separator or 0) <= limits.max:
        raise ValueError(f"the separator {pack.separator} does not fit in the tokens' type, {token}")
    fields = []
    for name, item in [(field.name, token), (_POSITIONS, INT32)]:
        type = DataType("list", length=pack.length, children=(Field("item", item, nullable=False),))
        fields.append(Field(name, type, nullable=False))
    return Schema(fields)


def empty_arrays(schema: Schema, rows: int) -> list[np.ndarray]:
    """Return an uninitialised array for the items of each column of some packed rows."""
    return [
        empty_like(np.empty(0, layout_of(field.type.children[0].type).dtype), rows * (field.type.length or 0))
        for field in schema
    ]


def packed_vectors(field: Field, items: np.ndarray, batch_size: int) -> Iterator[ColumnVector]:
    """Yield a packed column's vector for each batch. They share their offsets, which slices would not."""
    offsets = np.arange(batch_size + 1) * (field.type.length or 0)
    for own in flat_vector(field.type.children[0].type, items).split(offsets.item(-1)):
        yield ListVector(offsets, own, field.type)


class Packer:
    """Packs the documents of one source, which have no end."""

    def __init__(
        self,
        pack: Pack,
        documents: Iterator[tuple[Any, np.ndarray]],
        tokens_done: Callable[[int], int],
        rows: int,
        name: str,
    ) -> None:
        """Prepare to pack `documents`, which come as a vector of lists and the positions of some of those.

        `tokens_done` tells, given a document's number among them all, how much of it was packed earlier.
        The source has `rows` rows, and errors call it `name`.
        """
        self._pack = pack
        self._documents = documents
        self._tokens_done = tokens_done
        self._most_empty_rows = max(2 * rows, _FEWEST_EMPTY_ROWS)
        self._place = f'column "{printable(pack.column)}" of {name}'
        self._tokens = self._offsets = self._lists = _NOTHING
        self._first_document = 0
        """The number of documents before those at the positions `_lists`."""
        self._document = 0
        self._position = 0

    def fill(self, rows: np.ndarray, packed: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """Fill some rows of the arrays. Return the document, and the position in it, where each row ends."""
        pack = self._pack
        separator = np.array([] if pack.separator is None else [pack.separator], packed.dtype)
        stops = np.empty((len(rows), 2), np.int64)
        filled = 0
        while True:
            self._document, self._position, filled = pack_rows(
                self._tokens, self._offsets, self._lists, packed.itemsize, separator,
                self._first_document, self._document, self._position,
                rows, pack.length, filled, packed, positions, stops,
            )  # fmt: skip
            if filled == len(rows) * pack.length:
                return stops
            self._next_documents()

    def _next_documents(self) -> None:
        """Go on to the next documents whose vector has tokens."""
        self._first_document += len(self._lists)
        self._tokens = self._offsets = _NOTHING  # The window is freed before another one is decoded.
        empty_rows = 0
        vector, self._lists = next(self._documents)
        while not vector.items.size:
            empty_rows += len(self._lists)
            if empty_rows > self._most_empty_rows:
                raise ValueError(f"{self._place} gives this rank no tokens to pack")
            vector, self._lists = next(self._documents)
        if vector.items.null_count:
            raise ValueError(f"{self._place} has a null among its tokens, which cannot be packed")
        self._tokens = vector.items.values
        self._offsets = vector.offsets
        self._first_document += empty_rows
        self._document = 0
        self._position = self._tokens_done(self._first_document)

"""Says how to join lists of tokens into rows of one length, and makes the columns of such rows."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from parquet_vec.errors import printable
from parquet_vec.format.schema.schema import Schema
from parquet_vec.format.schema.types import INT32, DataType, Field
from parquet_vec.options import positive
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.layout import flat_vector
from parquet_vec.vectors.nested import ListVector

_POSITIONS = "positions"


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


def packed_vectors(field: Field, items: np.ndarray, batch_size: int) -> Iterator[ColumnVector]:
    """Yield a packed column's vector for each batch. They share their offsets, which slices would not."""
    offsets = np.arange(batch_size + 1) * (field.type.length or 0)
    for batch_items in flat_vector(field.type.children[0].type, items).split(offsets.item(-1)):
        yield ListVector(offsets, batch_items, field.type)

"""Extracts the values at one path of a VARIANT column as a typed vector.

The path is followed through the shredded columns for as long as they have it. Wherever a row's value is
encoded instead, a kernel follows the rest of the path. Each of those steps yields a piece of the result, with
rows of its own, and the pieces are then merged.

Fields are not found by binary search, because Spark sorts their names as Java sorts text, and not by their
bytes.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from parquet_vec.format.schema.type_names import named_type
from parquet_vec.format.schema.types import DataType
from parquet_vec.kernels.text import views
from parquet_vec.kernels.variant import encoding
from parquet_vec.kernels.variant import extract as kernel
from parquet_vec.kernels.variant.slots import FIRST_SCALE, SLOT_BYTES
from parquet_vec.system import pool
from parquet_vec.vectors import bitmaps
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.layout import flat_vector, layout_of
from parquet_vec.vectors.variant.casts import cast, is_same_kind
from parquet_vec.vectors.variant.paths import Step, parse_path
from parquet_vec.vectors.variant.primitives import TYPES, decimal_type, fault_error
from parquet_vec.vectors.variant.shredding import naming_column, naming_row, open_group, stored_field

_TAGS = TYPES | {FIRST_SCALE + scale: decimal_type(scale) for scale in range(encoding.MAX_SCALE + 1)}


class _Piece(NamedTuple):
    """The values that were found for some of the result's rows."""

    vector: Any
    rows: np.ndarray | None = None
    """For each row of the vector, its row in the result. None means that the two are the same."""


class _Reach(NamedTuple):
    """The rows whose values have the path so far, and the position of each in the current group.

    Both members are None while that is every row, at its own position.
    """

    rows: Any = None
    positions: Any = None

    def where(self, flags: np.ndarray) -> _Reach:
        """Keep the rows at whose position a flag is set."""
        if self.rows is None:
            rows = np.flatnonzero(flags)
            return _Reach(rows, rows)
        kept = np.flatnonzero(flags[self.positions])
        return self if len(kept) == len(self.rows) else _Reach(self.rows[kept], self.positions[kept])

    def into_lists(self, offsets: np.ndarray, index: int) -> _Reach:
        """Keep the rows whose list has an item at the index, and move each one's position to that item."""
        rows, lists = self.where(np.diff(offsets) > max(index, ~index))
        origins = offsets[lists + 1] if index < 0 else offsets[lists]  # a negative index counts from the end
        return _Reach(rows, origins + index)


def extract(variant: Any, path: str, type: Any) -> ColumnVector:
    """See `StructVector.extract`."""
    steps = parse_path(path)
    target = named_type(type, "an extracted value")
    is_plain = not (target.dictionary or target.extension or (target.kind == "float" and target.bits < 32))
    if not (is_plain and any(is_same_kind(source, target) for source in _TAGS.values())):
        raise TypeError(f"a VARIANT has no values of type {target}")
    pieces = naming_row(variant, lambda rows: list(_pieces(rows, steps, target)))
    return _merged([_Piece(cast(vector, target), rows) for vector, rows in pieces], target, variant.size)


def _pieces(variant: Any, steps: list[Step], target: DataType) -> Iterator[_Piece]:
    """Follow the path through the shredded groups, and yield the values that are found at each depth."""
    group = variant
    reach = _Reach()
    for depth, step in enumerate([*steps, None]):
        encoded, typed = open_group(group)
        kind = typed is not None and typed.type.kind
        has_field = kind == "struct" and step in typed.names
        if encoded is not None and encoded.null_count < encoded.size:
            is_encoded = ~encoded.is_null()
            if has_field:  # a shredded object never has this field among its encoded ones
                is_encoded &= typed.is_null()
            yield from _from_encoded(variant, encoded, reach.where(is_encoded), steps[depth:], target)
        if has_field:
            group = stored_field(typed, str(step))
        elif kind == "list" and isinstance(step, int):
            group = typed.items
            reach = reach.into_lists(typed.checked_offsets(), step)
        else:
            if kind and step is None and is_same_kind(typed.type, target):
                yield _Piece(typed if reach.rows is None else typed.take(reach.positions), reach.rows)
            return


def _follow(
    variant: Any, encoded: Any, reach: _Reach, steps: Sequence[Step], wanted: int
) -> tuple[int, np.ndarray, np.ndarray]:
    """Follow the steps through encoded values with the kernel, keeping values whose tag's bit is `wanted`.

    Return a bit mask of the tags that were found, each row's tag, and each row's slot of value bytes.
    """
    keys = b""
    words = []  # for a key, its length and its offset in `keys`; for an index, -1 and the index
    for step in steps:
        name = step.encode() if isinstance(step, str) else b""
        words.append((len(name), len(keys)) if isinstance(step, str) else (-1, step))
        keys += name
    tags = np.zeros(variant.size, np.uint8)
    slots = pool.empty(SLOT_BYTES * variant.size)
    slots.fill(0)
    metadata = stored_field(variant, "metadata")
    sources = encoded.values, encoded.addresses(), metadata.values, metadata.addresses()
    seen = kernel.extract(*reach, *sources, np.array(words, np.int64), keys, wanted, tags, slots)
    if seen < 0:
        raise fault_error(seen)
    return seen, tags, slots.reshape(-1, SLOT_BYTES)


def encoded_at(variant: Any, keys: Sequence[str]) -> ColumnVector:
    """Return the encoded values at a path in a variant that is not shredded.

    A row that lacks the path gets an encoded VARIANT null.
    """
    with naming_column(variant):
        encoded, _ = open_group(variant)
        _, tags, slots = _follow(variant, encoded, _Reach().where(~encoded.is_null()), keys, kernel.ENCODED)
    # A VARIANT null is one zero byte. These slots are all zeros, so only their length has to become one.
    slots[:, 0] |= (tags == encoding.NULL) & ~variant.is_null()
    return flat_vector(encoded.type, slots, variant.validity, encoded.buffers).repacked()


def _from_encoded(
    variant: Any, encoded: Any, reach: _Reach, steps: list[Step], target: DataType
) -> Iterator[_Piece]:
    """Yield a piece for each primitive type that the encoded values have at the path."""
    if not len(reach.rows):
        return
    wanted = sum(1 << tag for tag, type in _TAGS.items() if is_same_kind(type, target))
    seen, tags, slots = _follow(variant, encoded, reach, steps, wanted)
    found = [tag for tag in _TAGS if seen >> tag & 1]
    for tag in found:
        layout = layout_of(_TAGS[tag])
        rows = np.flatnonzero(tags == tag) if len(found) > 1 else None
        values = (slots if rows is None else slots.take(rows, axis=0)).view(layout.dtype)
        validity = bitmaps.pack(tags) if rows is None else None
        vector = flat_vector(
            _TAGS[tag], values if layout.row_shape else values[:, 0], validity, encoded.buffers
        )
        vector.is_part = layout.is_views  # the buffers also hold the values at other paths
        yield _Piece(vector, rows)


def _merged(pieces: list[_Piece], type: DataType, size: int) -> Any:
    """Merge pieces of one type into a vector of `size` rows. A row that no piece has is null."""
    pieces = [piece for piece in pieces if piece.vector.null_count < piece.vector.size]
    if len(pieces) == 1 and pieces[0].vector.size == size:
        return pieces[0].vector.between(0, size)
    layout = layout_of(type)
    is_valid = np.zeros(size, np.bool_)
    buffers: list[np.ndarray] = []
    memory = np.zeros(size * layout.width, np.uint8)
    opaque = f"V{layout.width}"
    for vector, rows in pieces:
        present = np.flatnonzero(~vector.is_null())
        values = vector.values.take(present, axis=0)
        rows = present if rows is None else rows[present]
        if layout.is_views:
            views.renumber(values, len(buffers))
            buffers += vector.buffers
        memory.view(opaque)[rows] = values.reshape(-1).view(opaque)
        is_valid[rows] = True
    merged = flat_vector(type, layout.view(memory, size), bitmaps.pack(is_valid), buffers)
    merged.is_part = bool(buffers)
    return merged

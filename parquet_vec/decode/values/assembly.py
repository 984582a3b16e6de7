"""Builds the vector of a nested field from its decoded leaves.

A leaf's repetition and definition levels describe every list and struct above it. So each of those gets its
offsets and validity from the first leaf below it, and the other leaves only have to agree in size.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

import numpy as np

from parquet_vec.decode.leaf_buffers import LeafRows
from parquet_vec.decode.pages.fault_errors import fault_error
from parquet_vec.decode.workspace import Workspace
from parquet_vec.errors import CorruptFileError
from parquet_vec.format.schema.field_trees import stored_leaves
from parquet_vec.format.schema.types import TO_UNSHRED, Field
from parquet_vec.format.schema.variant_paths import path_of
from parquet_vec.kernels.compute import levels
from parquet_vec.vectors import bitmaps
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.layout import LONGS
from parquet_vec.vectors.nested import StructVector
from parquet_vec.vectors.operations.combine import list_vector, nulls

_LEAVES_DISAGREE = "the column's leaves disagree on the length of its lists, or on the number of rows"


def assemble(field: Field, leaves: Iterator[LeafRows], rows: int, workspace: Workspace) -> ColumnVector:
    """Return the vector of a top-level field, taking from `leaves` one item for each leaf that it stores."""
    if field.column is not None and not field.type.children:
        return next(leaves).vector
    field_leaves = list(islice(leaves, len(stored_leaves(field))))
    try:
        assembler = _Assembler(iter(field_leaves), workspace)
        vector = assembler.build(field, rows, 0, 0)
        if field.type.extension and (keys := path_of(field)):
            from parquet_vec.vectors.variant.extract import encoded_at

            values = encoded_at(vector, keys)
            return StructVector([vector["metadata"], values], field.type, vector.validity)
        if assembler.must_unshred:
            from parquet_vec.decode.values.unshredding import unshredded

            return unshredded(vector, workspace)
        return vector
    except CorruptFileError as error:
        raise error.at(column=field.name) from None


class _Assembler:
    """Goes down a field's tree, and uses up its leaves in order."""

    def __init__(self, leaves: Iterator[LeafRows], workspace: Workspace) -> None:
        self._leaves = leaves
        self._workspace = workspace
        self._next = next(leaves, None)
        self.must_unshred = False
        """Whether the field holds a variant that must be encoded again, since files shred it differently."""

    def build(self, field: Field, size: int, depth: int, slot_level: int) -> ColumnVector:
        """Return the vector of `size` slots for a field that is inside `depth` lists.

        An entry has a slot in that vector if its definition level is at least `slot_level`.
        """
        leaf = self._next
        if leaf is None or next(field.leaves(), None) is None:
            return nulls(field.type, size)
        if field.column is not None:
            self._next = next(self._leaves, None)
            if leaf.vector.size != size:
                raise CorruptFileError(_LEAVES_DISAGREE)
            return nulls(field.type, size) if leaf.vector.type.kind == "null" else leaf.vector
        if field.type.kind == "struct":
            validity = self._struct_validity(field, leaf, size, depth, slot_level)
            children = [self.build(child, size, depth, slot_level) for child in field.type.children]
            # A filter reads one leaf of a variant, only to find its nulls.
            if field.type.extension is TO_UNSHRED and len(children) > 1:
                self.must_unshred = True
            return StructVector(children, field.type, validity)
        offsets = LONGS.view(self._workspace.allocate((size + 1) * LONGS.width), size + 1)
        validity = self._read_levels(field, leaf, size, depth, slot_level, offsets)
        items = self.build(field.type.children[0], int(offsets[-1]), depth + 1, field.definition_level + 1)
        return list_vector(offsets, items, field.type, validity)

    def _struct_validity(
        self, field: Field, leaf: LeafRows, size: int, depth: int, slot_level: int
    ) -> np.ndarray | None:
        if field.definition_level == slot_level:
            return None
        if leaf.definitions is None:  # the leaf has one optional level above it, which must be this struct
            return leaf.vector.validity
        return self._read_levels(field, leaf, size, depth, slot_level, None)

    def _read_levels(
        self, field: Field, leaf: LeafRows, size: int, depth: int, slot_level: int, offsets: np.ndarray | None
    ) -> np.ndarray:
        """Return the validity of a list or a struct, and fill the `offsets` of a list."""
        validity = self._workspace.allocate(bitmaps.byte_length(size))
        is_innermost = next(field.leaves()).max_repetition_level == depth + 1
        nesting = depth, slot_level, field.definition_level, is_innermost
        is_all_defined = leaf.vector.size == leaf.entries and not leaf.vector.null_count
        definitions = None if is_all_defined else leaf.definitions
        slots = levels.assemble(
            leaf.repetitions, definitions, leaf.entries, *nesting, size, validity, offsets
        )
        if slots != size:
            raise fault_error(slots) if slots < 0 else CorruptFileError(_LEAVES_DISAGREE)
        return validity[: bitmaps.byte_length(size)]

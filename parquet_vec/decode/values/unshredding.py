"""Encodes a VARIANT's shredded values, so that files that shred a column differently give one type.

A union of the files' typed columns would not do: it would change some values, and hide those that a file left
encoded.
"""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from parquet_vec.decode.values.joining import join_vectors
from parquet_vec.decode.workspace import Workspace
from parquet_vec.errors import LimitExceededError
from parquet_vec.format.schema.types import BINARY, TO_UNSHRED, VARIANT
from parquet_vec.kernels.runtime.jit import Kernel
from parquet_vec.kernels.text import views
from parquet_vec.kernels.variant import encode
from parquet_vec.kernels.variant.encoding import CUT_SHORT, PAYLOAD_BYTES
from parquet_vec.vectors import bitmaps
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.binary import BinaryColumnVector
from parquet_vec.vectors.layout import VIEWS, null_vector
from parquet_vec.vectors.nested import StructVector
from parquet_vec.vectors.operations import combine
from parquet_vec.vectors.operations.repack import MAX_BUFFER_BYTES
from parquet_vec.vectors.variant.primitives import fault_error, primitive_id
from parquet_vec.vectors.variant.shredding import naming_column, open_group, stored_field


class _BufferFullError(LimitExceededError):
    """The encoded values take more bytes than one text buffer can have."""


def unshredded(vector: Any, workspace: Workspace) -> ColumnVector:
    """Return the vector with each variant that is marked `TO_UNSHRED` reduced to metadata and values."""
    if vector.type.extension is not TO_UNSHRED:
        return combine.map_children(vector, partial(unshredded, workspace=workspace))
    with naming_column(vector):
        values = _encoded_rows(vector, workspace)
    type = vector.type._replace(children=vector.type.children[:2], extension=VARIANT)
    fields = [values if child.name == "value" else vector[child.name] for child in type.children]
    return StructVector(fields, type, vector.validity)


def _encoded_rows(variant: Any, workspace: Workspace) -> Any:
    """Encode the rows of a variant. If they do not fit one buffer, encode each half by itself."""
    try:
        values = _Encoder(workspace).required(variant, stored_field(variant, "metadata"), ~variant.is_null())
    except _BufferFullError:
        if variant.size == 1:
            raise
    else:
        workspace.settings.result_bytes += sum(map(len, values.buffers))
        return values
    halves = [_encoded_rows(half, workspace) for half in variant.split(-(-variant.size // 2))]
    return join_vectors(halves, workspace)


class _Encoder:
    """Encodes each shredded group from the inside out. A missing value is encoded as no bytes at all."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def required(self, group: Any, metadata: Any, is_valid: np.ndarray) -> BinaryColumnVector:
        """Encode a group whose valid rows must all have a value. A missing one becomes a variant null."""
        values, buffers = self._group(group, metadata)
        lengths = values.view(np.uint32)[:, 0]
        lengths[(lengths == 0) & is_valid] = 1
        return BinaryColumnVector(values, buffers, BINARY, bitmaps.pack(is_valid))

    def _group(self, group: Any, metadata: Any) -> tuple[np.ndarray, list[np.ndarray]]:
        stored, typed = open_group(group)
        encoded: Any = null_vector(BINARY, group.size) if stored is None else stored
        if np.count_nonzero(encoded.values.view(np.uint32)[:, 0]) + encoded.null_count < group.size:
            raise fault_error(CUT_SHORT)
        if typed is None or typed.null_count == typed.size:
            return encoded.values.copy(), list(encoded.buffers)
        data = self._typed(typed, encoded, metadata)
        values = VIEWS.empty(group.size)
        views.view_buffer(data, False, values)
        rows = np.flatnonzero(typed.is_null() > encoded.is_null())
        others = encoded.take(rows).repacked()  # without the objects' other fields, which are now in `data`
        moved = others.values.copy()
        views.renumber(moved, 1)
        values[rows] = moved
        return values, [data, *others.buffers]

    def _typed(self, typed: Any, encoded: Any, metadata: Any) -> np.ndarray:
        """Encode a group's typed values, and return a buffer in which each one follows its length."""
        is_valid = ~typed.is_null()
        if typed.type.kind == "struct":
            names = sorted(typed.names)
            fields = [BinaryColumnVector(*self._group(typed[name], metadata)) for name in names]
            parts = [(f.values, f.addresses(), name.encode()) for f, name in zip(fields, names, strict=True)]
            table = np.array([[*map(views.address_of, part), len(part[2]), 0] for part in parts], np.int64)
            others = encoded.values, encoded.addresses(), metadata.values, metadata.addresses()
            return self._run(encode.encode_objects, is_valid, table, *others)
        if typed.type.kind == "list":
            owners = np.arange(typed.size).repeat(np.diff(typed.offsets))
            items = self.required(typed.items, metadata.take(owners), np.ones(len(owners), np.bool_))
            return self._run(encode.encode_arrays, is_valid, typed.offsets, items.values, items.addresses())
        id: Any = primitive_id(typed.type)
        if isinstance(typed, BinaryColumnVector):
            return self._run(encode.encode_bytes, is_valid, typed.values, typed.addresses(), id << 2)
        head = [id << 2] if typed.type.scale is None else [id << 2, typed.type.scale]
        return self._run(encode.encode_fixed, is_valid, typed.values, bytes(head), 1 + PAYLOAD_BYTES[id])

    def _run(self, kernel: Kernel, *arguments: Any) -> np.ndarray:
        """Call an encoding kernel twice: to measure its output, and then to write it."""
        size = kernel(*arguments, None)
        if size > MAX_BUFFER_BYTES:
            raise _BufferFullError("a VARIANT value is over 2 GiB once it is encoded")
        data = self._workspace.allocate(max(size, 0), in_result=False)[:size]
        if size >= 0:
            size = kernel(*arguments, data)
        if size < 0:
            raise fault_error(size)
        return data

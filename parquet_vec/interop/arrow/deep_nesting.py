"""Imports fields and arrays into pyarrow, however deeply they are nested.

pyarrow can hold any nesting, but imports only 64 levels through the C interface. The outer levels of anything
deeper are built with its Python API.
"""

from __future__ import annotations

from typing import Any

from parquet_vec.interop.arrow.names import (
    KEYS_SORTED,
)
from parquet_vec.interop.arrow.types import ArrowField

_MOST_LEVELS = 60


def import_field(field: ArrowField) -> Any:
    """Return a field as a `pyarrow.Field`."""
    import pyarrow as pa

    if field.depth <= _MOST_LEVELS:
        return pa.field(field.schema)
    children = list(map(import_field, field.children))
    if field.format == "+s":
        type = pa.struct(children)
    elif field.format == "+m":
        type = pa.map_(*children[0].type, keys_sorted=bool(field.schema.flags & KEYS_SORTED))
    elif field.type.length is not None:
        type = pa.list_(children[0], field.type.length)
    else:
        lists = {"+l": pa.list_, "+L": pa.large_list, "+vl": pa.list_view, "+vL": pa.large_list_view}
        type = lists[field.format](children[0])
    return pa.field(field.name, type, field.nullable, dict((field.schema.metadata or {}).items()) or None)


def import_array(array: Any, field: ArrowField, type: Any = None) -> Any:
    """Return a nanoarrow `CArray` as a `pyarrow.Array`."""
    import pyarrow as pa

    if field.depth <= _MOST_LEVELS:
        return pa.array(array)
    type = import_field(field).type if type is None else type
    children = [
        import_array(array.child(number), child, type.field(number).type)
        for number, child in enumerate(field.children)
    ]
    if field.format == "+m":  # pyarrow names the entries as it likes
        children = [pa.StructArray.from_arrays(children[0].flatten(), fields=list(type.field(0).type))]
    buffers = [pa.py_buffer(bytes(buffer)) if len(buffer) else None for buffer in array.view().buffers]
    return pa.Array.from_buffers(type, len(array), buffers, array.null_count, children=children)

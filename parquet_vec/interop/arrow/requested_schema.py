"""The `requested_schema` of Arrow's PyCapsule interface.

Layouts are chosen here. Any other difference is a cast, which is pyarrow's work; without pyarrow the
consumer gets our own type, as the interface allows.
"""

from __future__ import annotations

from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import nanoarrow

from parquet_vec.extras import require
from parquet_vec.format.schema.schema import Schema
from parquet_vec.format.schema.types import DataType, Field
from parquet_vec.interop.arrow.types import ArrowField, Dialect

_BINARIES = {"u": "z", "U": "Z", "vu": "vz", "z": "z", "Z": "Z", "vz": "vz"}
_LISTS = ("+l", "+L", "+vl", "+vL")


class Request:
    """The schema that a consumer has asked for."""

    def __init__(self, capsule: object) -> None:
        self._schema = nanoarrow.c_schema(capsule)
        self.metadata = _Wanted(self._schema).metadata

    def array_field(self, field: Field) -> ArrowField:
        """Return the Arrow field for a single vector, in the requested layout."""
        return _RequestedDialect()._field(field, _Wanted(self._schema))

    def record_fields(self, schema: Schema) -> list[ArrowField]:
        """Return the Arrow fields for a table's columns, in the requested layouts."""
        names = [child.name for child in self._schema.children]
        if self._schema.format != "+s" or names != schema.names:
            raise ValueError(f"the requested schema has the columns {names}, but these are {schema.names}")
        return list(map(_RequestedDialect()._field, schema, map(_Wanted, self._schema.children)))

    def cast_array(self, array: Any) -> Any:
        """Cast an array to the requested type, if pyarrow is installed."""
        if find_spec("pyarrow") is None:
            return array
        pa = require("pyarrow")
        return pa.array(array).cast(pa.field(self._schema).type)

    def cast_stream(self, stream: Any) -> Any:
        """Cast a stream to the requested types, if pyarrow is installed."""
        return stream if find_spec("pyarrow") is None else cast_stream(stream, self._schema)


def cast_stream(stream: Any, schema: Any) -> Any:
    """Cast a stream to a schema, lazily. A value that the cast would change raises an error."""
    pa = require("pyarrow")
    wanted = pa.schema(schema)
    if pa.schema(stream.schema).equals(wanted, check_metadata=True):
        return stream
    return pa.RecordBatchReader.from_stream(stream).cast(wanted)


class _Wanted:
    """A requested field, with the members of `StoredField` that a `Dialect` uses."""

    keys_sorted = False

    def __init__(self, schema: Any) -> None:
        self.schema = schema
        self.format = schema.format
        self.metadata = dict((schema.metadata or {}).items())

    def children_for(self, field: Field) -> list[_Wanted] | None:
        children = list(map(_Wanted, self.schema.children))
        names = [child.name for child in field.type.children]
        if field.type.kind == "struct" and names != [child.schema.name for child in children]:
            return None
        return children if len(children) == len(field.type.children) else None


class _RequestedDialect(Dialect):
    def _field(self, field: Field, stored: Any) -> ArrowField:
        if stored:  # the items of a list or a map have any name
            field = replace(field, name=stored.schema.name or "")
        if field.type.dictionary and stored and stored.schema.dictionary is None:
            return super()._field(field.with_type(field.type.as_values()), stored)._replace(expands=True)
        return super()._field(field, stored)

    def _labels(self, stored: Any) -> Any:
        return stored and _Wanted(stored.schema.dictionary)

    def _binary_format(self, stored: Any) -> str:
        # pyarrow has few casts from views.
        return _BINARIES.get(stored.format, "Z") if stored else "Z"

    def _list_format(self, stored: Any) -> str:
        return stored.format if stored and stored.format in _LISTS else self.list_format

    def _decimal_bits(self, type: DataType, stored: Any) -> int:
        if stored and stored.format.startswith("d:"):
            bits = int([*stored.format.split(","), "128"][2])
            if type.bits <= 64 or bits >= type.bits:
                return bits
        return super()._decimal_bits(type, stored)

    def _metadata(self, field: Field, stored: Any) -> dict[bytes, bytes]:
        return stored.metadata if stored else {}

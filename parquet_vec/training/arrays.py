"""A batch as a dict of the arrays that a model takes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from parquet_vec.errors import printable
from parquet_vec.format.schema import Schema, no_such_column
from parquet_vec.format.types import Field
from parquet_vec.table import Table
from parquet_vec.vectors.fixed import LongColumnVector
from parquet_vec.vectors.tensors import can_be_padded, is_tensor

_LENGTHS = "{}_lengths"
_COUNTED_IN_UNITS = ("date", "time", "timestamp", "duration")


class ToArrays:
    """Each array is new and writable, and is handed to `wrap`. What no array can hold is a list."""

    def __init__(
        self, schema: Schema, length: Any, fill: Any, null_value: Any, wrap: Callable[[np.ndarray], Any]
    ) -> None:
        _check_keys(schema)
        self._wrap, self._options = wrap, {}
        given, defaults = (length, fill, null_value), (None, 0, None)
        for option in given:
            for name in option.keys() - set(schema.names) if isinstance(option, Mapping) else ():
                raise no_such_column(name, schema.names)
        for name in schema.names:
            pairs = zip(given, defaults, strict=True)
            self._options[name] = [
                own.get(name, usual) if isinstance(own, Mapping) else own for own, usual in pairs
            ]

    def __call__(self, batch: Table) -> dict[str, Any]:
        arrays: dict[str, Any] = {}
        for field, column in zip(batch.schema, batch.columns, strict=True):
            try:
                self._add(arrays, field, column, *self._options[field.name])
            except ValueError as error:
                raise ValueError(f'column "{printable(field.name)}": {error}') from None
        return arrays

    def _add(
        self, arrays: dict[str, Any], field: Field, vector: Any, length: Any, fill: Any, null_value: Any
    ) -> None:
        name, type, wrap = field.name, field.type, self._wrap
        if type.dictionary:
            arrays[name] = wrap(vector.to_codes().astype(np.int64))
        elif is_tensor(type):
            width = {"width": type.length} if type.kind == "list" else {}
            arrays[name] = wrap(vector.to_numpy(null_value=null_value, writable=True, **width))
        elif type.kind in _COUNTED_IN_UNITS:
            counts = LongColumnVector(vector.values, validity=vector.validity)
            arrays[name] = wrap(counts.to_numpy(null_value=null_value, writable=True))
        elif can_be_padded(type):
            arrays[name], arrays[_LENGTHS.format(name)] = map(wrap, vector.to_padded(length, fill))
        elif type.kind == "struct" and not type.is_variant:
            arrays[name] = {}
            for child, values in zip(type.children, vector.fields, strict=True):
                self._add(arrays[name], child, values, length, fill, null_value)
        else:
            arrays[name] = vector.to_pylist()


def _check_keys(fields: Iterable[Field]) -> None:
    """Raise if one array would take another's place in a dict."""
    keys = []
    for field in fields:
        keys.append(field.name)
        if can_be_padded(field.type) and not is_tensor(field.type):
            keys.append(_LENGTHS.format(field.name))
        elif field.type.kind == "struct":
            _check_keys(field.type.children)
    for key, count in Counter(keys).items():
        if count > 1:
            raise ValueError(f'a batch would have "{printable(key)}" twice; give columns, or a transform')

"""Converts a batch to a dict of the arrays that a model takes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from parquet_vec.errors import printable
from parquet_vec.format.schema.schema import Schema, no_such_column
from parquet_vec.format.schema.types import Field
from parquet_vec.table import Table
from parquet_vec.vectors.convert.tensors import can_be_padded, is_tensor, to_filled
from parquet_vec.vectors.fixed import LongColumnVector

_LENGTHS = "{}_lengths"
_COUNTED_IN_UNITS = ("date", "time", "timestamp", "duration")


class ToArrays:
    """A function from a batch to a dict, with an entry for each column.

    Each array is new and writable, and is passed through `wrap`, which may make a tensor of it. A column that
    no array can hold becomes a list of Python values.
    """

    def __init__(
        self, schema: Schema, length: Any, fill: Any, null_value: Any, wrap: Callable[[np.ndarray], Any]
    ) -> None:
        _check_keys(schema)
        self._wrap = wrap
        names = schema.names
        lengths = _by_column(length, None, names)
        fills = _by_column(fill, 0, names)
        null_values = _by_column(null_value, None, names)
        options = zip(lengths, fills, null_values, strict=True)
        self._options = dict(zip(names, options, strict=True))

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
        """Add the entries for one column, or for one field of a struct, to `arrays`."""
        name = field.name
        type = field.type
        wrap = self._wrap
        if type.dictionary:
            arrays[name] = wrap(vector.to_codes().astype(np.int64))
        elif is_tensor(type):
            arrays[name] = wrap(to_filled(vector, null_value))
        elif type.kind in _COUNTED_IN_UNITS:
            counts = LongColumnVector(vector.values.astype(np.int64, copy=False), validity=vector.validity)
            arrays[name] = wrap(to_filled(counts, null_value))
        elif can_be_padded(type):
            padded, lengths = vector.to_padded(length, fill)
            arrays[name] = wrap(padded)
            arrays[_LENGTHS.format(name)] = wrap(lengths)
        elif type.kind == "struct" and not type.is_variant:
            arrays[name] = {}
            for child, values in zip(type.children, vector.fields, strict=True):
                self._add(arrays[name], child, values, length, fill, null_value)
        else:
            arrays[name] = vector.to_pylist()


def _by_column(option: Any, default: Any, names: list[str]) -> list[Any]:
    """Return an option's value for each column. It is one value for all, or a mapping from some names."""
    if not isinstance(option, Mapping):
        return [option] * len(names)
    for name in option.keys() - set(names):
        raise no_such_column(name, names)
    return [option.get(name, default) for name in names]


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

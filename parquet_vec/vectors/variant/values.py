"""A VARIANT column as Python objects, put together from its encoded and its shredded parts."""

from __future__ import annotations

from typing import Any

import numpy as np

from parquet_vec.vectors.convert.python_values import object_array, split_rows, to_pylist
from parquet_vec.vectors.variant.decoder import Convert, Decoder, read_names
from parquet_vec.vectors.variant.shredding import naming_row, open_group

_MISSING: Any = object()


def variant_values(variant: Any, convert: Convert) -> list[Any]:
    """Return the Python value of each row. `convert` turns a flat vector into a list of Python values."""
    return naming_row(variant, lambda rows: _required(_values(rows, _names(rows), convert)))


def _names(variant: Any) -> np.ndarray:
    """Return, for each row, the list of the names that its field ids stand for."""
    metadata = to_pylist(variant["metadata"])
    known = {}
    for row in np.flatnonzero(~variant.is_null()).tolist():
        if metadata[row] not in known:
            known[metadata[row]] = read_names(metadata[row])
    return object_array(list(map(known.get, metadata)))


def _required(values: list[Any]) -> list[Any]:
    """Replace missing values with None. Only an object's field can be missing, and elsewhere it is a null."""
    return [None if value is _MISSING else value for value in values]


def _values(group: Any, names: np.ndarray, convert: Convert) -> list[Any]:
    """Return the value of each row of a group, or `_MISSING`. `names` has each row's list of field names."""
    encoded, typed = open_group(group)
    values = [_MISSING] * group.size
    if encoded is not None and encoded.null_count < group.size:
        decoder = Decoder()
        rows = np.flatnonzero(~encoded.is_null())
        for row, data, field_names in zip(
            rows.tolist(), to_pylist(encoded.take(rows)), names[rows], strict=True
        ):
            decoder.decode(data, field_names, values, row)
        decoder.finish(convert)
    if typed is None:
        return values
    if typed.type.kind == "struct":
        shredded = _objects(typed, values, names, convert)
    elif typed.type.kind == "list":
        items = _values(typed.items, names.repeat(np.diff(typed.offsets)), convert)
        shredded = split_rows(_required(items), typed.offsets)
    else:
        shredded = convert(typed)
    for row in np.flatnonzero(typed.is_null()).tolist():
        shredded[row] = values[row]
    return shredded


def _objects(typed: Any, rest: list[Any], names: np.ndarray, convert: Convert) -> list[Any]:
    """Return each row's object, from its shredded fields and the decoded ones in `rest`.

    The fields are sorted by name, as in an encoded object. If a field is in both, the shredded one wins.
    """
    keys = sorted(typed.names)
    columns = [_values(typed[key], names, convert) for key in keys]
    objects = []
    for row, others in zip(zip(*columns, strict=True), rest, strict=True):
        fields: Any = zip(keys, row, strict=True)
        if isinstance(others, dict):
            fields = sorted((others | dict(fields)).items())
        objects.append({key: value for key, value in fields if value is not _MISSING})
    return objects

"""A VARIANT column as Python objects, put together from its encoded and its shredded parts."""

from __future__ import annotations

from typing import Any

import numpy as np

from parquet_vec.vectors.convert.python_values import object_array, split_rows, to_pylist
from parquet_vec.vectors.variant.decoder import Convert, Decoder, read_names
from parquet_vec.vectors.variant.shredding import naming_row, open_group

_MISSING: Any = object()


def variant_values(variant: Any, convert: Convert) -> list[Any]:
    """A value for each row. `convert` gives those of a flat vector."""
    return naming_row(variant, lambda rows: _required(_values(rows, _names(rows), convert)))


def _names(variant: Any) -> np.ndarray:
    """Each row's list of the names that its field ids stand for."""
    metadata, known = to_pylist(variant["metadata"]), {}
    for row in np.flatnonzero(~variant.is_null()).tolist():
        if metadata[row] not in known:
            known[metadata[row]] = read_names(metadata[row])
    return object_array(list(map(known.get, metadata)))


def _required(values: list[Any]) -> list[Any]:
    """Only an object's field can be missing. Anything else is then a null."""
    return [None if value is _MISSING else value for value in values]


def _values(group: Any, names: np.ndarray, convert: Convert) -> list[Any]:
    """`names` has each row's list of them."""
    encoded, typed = open_group(group)
    values = [_MISSING] * group.size
    if encoded is not None and encoded.null_count < group.size:
        decoder, rows = Decoder(), np.flatnonzero(~encoded.is_null())
        for row, data, own in zip(rows.tolist(), to_pylist(encoded.take(rows)), names[rows], strict=True):
            decoder.decode(data, own, values, row)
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
    """The fields are in the order of their names, as in an encoded object. A shredded one wins."""
    keys = sorted(typed.names)
    columns = [_values(typed[key], names, convert) for key in keys]
    objects = []
    for row, others in zip(zip(*columns, strict=True), rest, strict=True):
        fields: Any = zip(keys, row, strict=True)
        if isinstance(others, dict):
            fields = sorted((others | dict(fields)).items())
        objects.append({key: value for key, value in fields if value is not _MISSING})
    return objects

"""Damaged VARIANT values, for the Python decoder and for the kernels that extract and encode them."""

import datetime as dt
import uuid
from contextlib import suppress
from decimal import Decimal
from functools import cache

import numpy as np

import parquet_vec as pv
from parquet_vec.decode.values.unshredding import unshredded
from parquet_vec.decode.workspace import Settings, Workspace
from parquet_vec.format.schema.types import TO_UNSHRED
from parquet_vec.vectors.variant.extract import encoded_at
from tests.fuzz.guards import guarded_array
from tests.fuzz.mutations import damaged_bytes
from tests.support.compare import exact
from tests.support.variants import variant_file

_LAST = [
    "ü" * 30, "日本語" * 30, "short", b"bytes" * 4, 1, 2**9, 2**20, 2**40, 0.5, True, Decimal("1.5"),
    Decimal("1" * 30), dt.date(2024, 1, 1), uuid.UUID(int=7), [], {},
]  # fmt: skip
_VALUES = [{"id": 1, "text": "x" * 20, "user": {"tags": ["a" * 20, last], "z": last}} for last in _LAST]
_SHAPES = [None, None, {"id": int}, {"id": int, "user": {"tags": [int]}}]
_PATHS = {"": (), "id": ("id",), "user.z": ("user", "z"), "user.tags[-1]": ("user", "tags", -1), "a": ("a",)}
_TYPES = {"string": str, "binary": bytes, "bool": bool, "uuid": uuid.UUID, "float64": float, "int64": int}


@cache
def _sound_vectors():
    files = (variant_file(_VALUES, shape, width) for shape in _SHAPES for width in range(1, 5))
    return [pv.read_table(data)["v"] for data in files]


def _against_guards(vector, values, at_end):
    """Each value has a buffer of its own, with no padding and a guard page on one side."""
    views, buffers = pv.BinaryColumnVector.from_values(values).values.copy(), []
    for view, value in zip(views.view(np.int32), values, strict=True):
        if len(value) > 12:
            view[2:] = len(buffers), 0
            buffers.append(guarded_array(len(value), 0, at_end))
            buffers[-1][:] = np.frombuffer(value, np.uint8)
    return pv.BinaryColumnVector(views, buffers, vector.type, vector.validity)


def _damaged(vector, rng):
    if isinstance(vector, pv.StructVector):
        return pv.StructVector(
            [_damaged(field, rng) for field in vector.fields], vector.type, vector.validity
        )
    if isinstance(vector, pv.ListVector):
        return pv.ListVector(vector.offsets, _damaged(vector.items, rng), vector.type, vector.validity)
    if vector.type.kind != "binary":
        return vector
    values = [value or b"" for value in vector.to_pylist()]
    for row in range(len(values)):
        while rng.random() < 0.3:
            old = values[row]
            values[row] = damaged_bytes(old, rng) if rng.random() < 0.8 else old[: rng.randint(0, len(old))]
    return _against_guards(vector, values, rng.random() < 0.8)


def _or_error(use):
    try:
        return use().to_pylist()
    except pv.ParquetError as error:
        return error


def _unshredded(vector):
    marked = pv.StructVector(vector.fields, vector.type._replace(extension=TO_UNSHRED), vector.validity)
    return unshredded(marked, Workspace(Settings(pv.Limits())))


def variant_case(rng):
    """A function that uses a damaged value in every way. Where it still decodes, the kernels must agree."""
    row = rng.randrange(len(_VALUES))
    vector = _damaged(rng.choice(_sound_vectors())[row : row + 1], rng)

    def run(rng):
        decoded, results = _or_error(lambda: vector), []
        for path in rng.sample(list(_PATHS), 2):
            type = rng.choice(list(_TYPES))
            found = _or_error(lambda path=path, type=type: vector.extract(path, type))
            results.append(found)
            with suppress(LookupError, TypeError):  # there is no such path, or no value at all
                expected = decoded[0]
                for step in _PATHS[path]:
                    expected = (expected if isinstance(expected, dict | list) else None)[step]
                assert expected.__class__ is not _TYPES[type] or exact(found) == exact([expected])
        if "typed_value" not in vector.names:
            results.append(_or_error(lambda: encoded_at(vector, ["user", "z"])))
        elif isinstance(again := _or_error(lambda: _unshredded(vector)), list) and isinstance(decoded, list):
            assert exact(again) == exact(decoded)
        return repr([decoded, results])

    return run

"""The partition keys that pyarrow has discovered, in the forms that our reader takes and pyarrow gives."""

from __future__ import annotations

import re
from itertools import pairwise
from typing import Any
from urllib.parse import quote

import numpy as np
import pyarrow as pa


def spelled_keys(fragments: list[Any], schema: pa.Schema) -> tuple[list[str], dict[str, pa.DataType]]:
    """Return each file's keys as `name=value` directories, and the type of each key's values."""
    keys = list(map(_keys_of, fragments))
    fields = [schema.field(name) for name in set().union(*keys)]
    directories = [
        "".join(_directory(field.name, of_file.get(field.name)) for field in fields) for of_file in keys
    ]
    return directories, {field.name: getattr(field.type, "value_type", field.type) for field in fields}


def _keys_of(fragment: Any) -> dict[str, Any]:
    from pyarrow.dataset import get_partition_keys  # This imports pandas, which `ParquetFile` does not need.

    return get_partition_keys(fragment.partition_expression)


def _directory(name: str, value: Any) -> str:
    if value is None:
        value = "__HIVE_DEFAULT_PARTITION__"
    spelled = value if isinstance(value, bytes) else str(value)
    return f"{quote(name, safe='')}={quote(spelled, safe='')}/"


def key_labels(partitioning: Any) -> dict[str, Any]:
    """Return the labels of each key that is a dictionary. They come from all the directories."""
    if partitioning is None:
        return {}
    pairs = zip(partitioning.schema, partitioning.dictionaries, strict=True)
    return {
        key.name: labels.to_pylist() for key, labels in pairs if labels and pa.types.is_dictionary(key.type)
    }


def lossless_partitioning(dataset: Any) -> Any:
    """Return a partitioning that keeps keys such as 007 as text, or None if no key needs that."""
    labels = key_labels(dataset.partitioning)
    texts = [name for name in labels if _loses_zeros(dataset, name, labels[name])]
    if not texts:
        return None
    text = pa.dictionary(pa.int32(), pa.string())
    fields = [key.with_type(text) if key.name in texts else key for key in dataset.partitioning.schema]
    return dataset.partitioning.discover(schema=pa.schema(fields))


def _loses_zeros(dataset: Any, name: str, labels: list[Any]) -> bool:
    """Return whether two of a key's values have become one number, or pandas saved a padded one as text."""
    saved = (dataset.schema.pandas_metadata or {}).get("columns", ())
    texts = [
        entry["name"] for entry in saved if entry["pandas_type"] == "unicode" or "str" in entry["numpy_type"]
    ]
    is_padded = any(map(re.compile(f"{re.escape(name)}=-?0[^/]").search, dataset.files))
    return len(set(labels)) < len(labels) or (is_padded and name in texts)


def with_null_labels(key: pa.ChunkedArray, name: str, fragments: list[Any]) -> pa.ChunkedArray:
    """Return a key with its nulls as pyarrow has them, in chunks that lack the other labels.

    A null is a label of its own, unless the key is absent from its file's path.
    """
    null = pa.nulls(1, key.type)
    if all(name in _keys_of(fragment) for fragment in fragments):
        null = pa.nulls(1, key.type.value_type).dictionary_encode("encode").cast(key.type)
    changes = np.flatnonzero(np.diff(key.is_null().to_numpy())) + 1
    chunks: list[pa.Array] = []
    for start, stop in pairwise([0, *changes.tolist(), len(key)]):
        chunks += key[start:stop].chunks if key[start].is_valid else [null.take(pa.repeat(0, stop - start))]
    return pa.chunked_array(chunks)

"""Gives partition columns the types that pyarrow gives them."""

from __future__ import annotations

import re
from typing import Any
from urllib.parse import quote

import pyarrow as pa

from parquet_vec.files.hive.partition_columns import HivePartitions, saved_types
from parquet_vec.format.footer import Footer
from parquet_vec.format.schema.types import STRING

_INTEGER = re.compile(r"-?[0-9]+")


def inferred_fields(partitions: HivePartitions, first: Footer) -> list[pa.Field]:
    """Return a dictionary field for each partition column that the first file does not store."""
    saved = saved_types(first, partitions.names)
    fields = []
    for name in partitions.names:
        if first.schema.position(name) is None:
            texts = [text for text in partitions.texts[name] if text is not None]
            labels = pa.int32() if _are_int32(texts, saved.get(name) == STRING) else pa.string()
            fields.append(pa.field(name, pa.dictionary(pa.int32(), labels)))
    return fields


def _are_int32(texts: list[str], was_saved_as_text: bool) -> bool:
    """Return whether pyarrow takes some distinct texts for numbers, and nothing is known to be lost by it."""
    if not texts or not all(map(_INTEGER.fullmatch, texts)):
        return False
    numbers = list(map(int, texts))
    if len(set(numbers)) < len(texts) or (was_saved_as_text and list(map(str, numbers)) != texts):
        return False
    return all(-(2**31) <= number < 2**31 for number in numbers)


def hive_directories(dataset: Any) -> list[str]:
    """Spell the partition values that pyarrow has found for each file as `name=value` directories."""
    from pyarrow.dataset import get_partition_keys

    directories = []
    for fragment in dataset.fragments:
        values = get_partition_keys(fragment.partition_expression)
        names = [name for name in dataset.schema.names if name in values]
        directories.append("".join(f"{quote(name, safe='')}={_spelled(values[name])}/" for name in names))
    return directories


def _spelled(value: Any) -> str:
    return "__HIVE_DEFAULT_PARTITION__" if value is None else quote(str(value), safe="")

"""Finds a source's files and partition columns as pyarrow does."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import quote

import pyarrow as pa
from pyarrow.parquet import core as pq

from parquet_vec.files.hive.partition_columns import HivePartitions, saved_types
from parquet_vec.format.footer import Footer
from parquet_vec.format.schema.types import STRING
from parquet_vec.lazy_dataset import Dataset

_INTEGER = re.compile(r"-?[0-9]+")


def list_files(
    source: Any, filesystem: Any, partitioning: Any, ignore_prefixes: Sequence[str] | None, **options: Any
) -> tuple[Dataset | None, Any]:
    """Return our dataset of a source, or None if it is an empty directory, and maybe pyarrow's schema of it.

    pyarrow does the listing, and gives that schema, only for the arguments that our own listing lacks.
    """
    if not isinstance(source, str | list | os.PathLike):
        return Dataset(source, filesystem=filesystem, **options), None
    if partitioning in ("hive", None) and ignore_prefixes is None:
        with suppress(FileNotFoundError):  # pyarrow then tells an empty directory from a missing one
            return Dataset(source, filesystem=filesystem, **options), None
    theirs = pq.ParquetDataset(source, filesystem, partitioning=partitioning, ignore_prefixes=ignore_prefixes)
    if not theirs.files:
        return None, theirs.schema
    dataset = Dataset(theirs.files, filesystem=theirs.filesystem, **options)
    dataset.listing.set_directories(_hive_directories(theirs))
    return dataset, theirs.schema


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


def _hive_directories(dataset: Any) -> list[str]:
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

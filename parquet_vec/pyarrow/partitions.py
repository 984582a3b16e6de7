"""Finds a source's files and partition columns as pyarrow does."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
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
    """Return our dataset of a source, or None if it is an empty directory, and maybe pyarrow's dataset.

    pyarrow does the listing, and has a dataset, only for the arguments that our own listing lacks.
    """
    if not isinstance(source, str | list | os.PathLike):
        return Dataset(source, filesystem=filesystem, **options), None
    if partitioning in ("hive", None) and ignore_prefixes is None:
        with suppress(FileNotFoundError):  # pyarrow then tells an empty directory from a missing one
            return Dataset(source, filesystem=filesystem, **options), None
    theirs = pq.ParquetDataset(source, filesystem, partitioning=partitioning, ignore_prefixes=ignore_prefixes)
    if not theirs.files:
        return None, theirs
    dataset = Dataset(theirs.files, filesystem=theirs.filesystem, **options)
    dataset.listing.set_directories(_hive_directories(theirs))
    return dataset, theirs


class Keys:
    """The partition columns that the first file does not store.

    `declared` is the `Partitioning` of pyarrow's that gives their types, or None if they are inferred.
    """

    def __init__(self, partitions: HivePartitions | None, declared: Any, first: Footer) -> None:
        self.fields: list[pa.Field] = []
        self.types: dict[str, pa.DataType] = {}
        """The type of the values of each key that some directory has."""
        self.labels: dict[str, Any] = {}
        """The labels of each of those that is a dictionary. They come from all the directories, in order."""
        if not partitions:
            return
        for field, labels in _declared_keys(declared) if declared else _inferred_keys(partitions, first):
            if first.schema.position(field.name) is not None:
                continue
            self.fields.append(field)
            if field.name in partitions.names:
                self.types[field.name] = getattr(field.type, "value_type", field.type)
                if pa.types.is_dictionary(field.type):
                    self.labels[field.name] = labels.to_pylist()


def _declared_keys(partitioning: Any) -> Iterator[tuple[pa.Field, pa.Array]]:
    return zip(partitioning.schema, partitioning.dictionaries, strict=True)


def _inferred_keys(partitions: HivePartitions, first: Footer) -> Iterator[tuple[pa.Field, pa.Array]]:
    """Yield the field and the labels of each key. Like pyarrow, it infers only integers and text."""
    saved = saved_types(first, partitions.names)
    for name in partitions.names:
        texts = [text for text in partitions.texts[name] if text is not None]
        if _are_int32(texts, saved.get(name) == STRING):
            labels = pa.array(map(int, texts), pa.int32())
        else:
            labels = pa.array(texts, pa.string())
        yield pa.field(name, pa.dictionary(pa.int32(), labels.type)), labels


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

"""Gives partition columns their types, and adds them to the files of a read.

A column's type is the one that the options give, or else the one that pandas saved, or else is inferred from
the text of all its values.
"""

from __future__ import annotations

import json
import re
import struct
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from parquet_vec.errors import ParquetError
from parquet_vec.files.file_set import FileSet
from parquet_vec.files.hive.paths import ABSENT, NULL, PathPartitions
from parquet_vec.filters import text_partitions
from parquet_vec.format.footer import Footer
from parquet_vec.format.schema import types
from parquet_vec.format.schema.schema import no_such_column
from parquet_vec.format.schema.times import time_zone
from parquet_vec.format.schema.type_names import named_type
from parquet_vec.format.schema.types import DataType, Field
from parquet_vec.format.writers import pandas_index
from parquet_vec.format.writers.pandas_index import stored_name
from parquet_vec.options import ReadOptions
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.convert.exact_values import INEXACT, encode_text, vector_of
from parquet_vec.vectors.layout import layout_of

_WRITES_NULL_AS_WORD = re.compile(r"DuckDB($| \(version v(0|1\.[0-4])\.)")
_SAVED_UNIT = re.compile(r"(datetime64|timestamp|timedelta64)\[(s|ms|us|ns)")
_CANONICAL_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")
_INT64 = struct.Struct("<q")
_DATE = r"\d{4}-\d\d-\d\d"
_CLOCK = r"\d\d:\d\d(:\d\d(\.\d+)?)?"
_NAIVE_TIME = re.compile(f"{_DATE}[ T]{_CLOCK}")
_ZONED_TIME = re.compile(rf"{_DATE}[ T]{_CLOCK}(Z|[-+]\d\d(:?\d\d)?)")
_TIME_SPELLINGS = [
    (re.compile(_DATE), types.DATE),
    (_NAIVE_TIME, DataType("timestamp", 64, "us")),
    (_NAIVE_TIME, DataType("timestamp", 64, "ns")),
    (_ZONED_TIME, DataType("timestamp", 64, "us", "UTC")),
    (_ZONED_TIME, DataType("timestamp", 64, "ns", "UTC")),
    (re.compile(r"\d\d:\d\d:\d\d(\.\d+)?"), DataType("time", 64, "ns")),
]
_NULLS = ("NULL", "null")  # DuckDB up to 1.4 writes the first for a null, and Iceberg writes the second


class PartitionColumn(NamedTuple):
    """A partition column with a type.

    `texts` are its distinct values as the paths spell them, and `values` are the same in the column's type.
    `codes` has each directory's index into both.
    """

    field: Field
    values: ColumnVector
    texts: list[str | None]
    codes: np.ndarray


class HivePartitions(PathPartitions):
    """The partition columns of a listing, for each file's directory and then each unlisted one."""

    def __init__(self, listed: Sequence[str], unlisted: Sequence[str] = ()) -> None:
        super().__init__([*listed, *unlisted])
        self.listed = len(listed)
        self._columns: dict[tuple[str, DataType | None, DataType | None], PartitionColumn] = {}

    def column(
        self, name: str, given: DataType | None = None, saved: DataType | None = None
    ) -> PartitionColumn:
        """Return a partition column in the `given` type, or else the `saved` one, or an inferred one."""
        if (name, given, saved) not in self._columns:
            type, values = _typed(name, self.texts[name], given, saved)
            column = PartitionColumn(Field(name, type), values, self.texts[name], self.codes[name])
            self._columns[name, given, saved] = column
        return self._columns[name, given, saved]

    def time_type(self, name: str) -> DataType | None:
        """Return a date, timestamp or time type if a column's values are all ISO text of one such kind."""
        texts = [text for text in _with_nulls(self.texts[name]) if text is not None]
        for spelling, type in _TIME_SPELLINGS:
            if texts and all(map(spelling.fullmatch, texts)):
                with suppress(ParquetError):
                    return self.column(name, type).field.type
        return None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_columns": {}}  # other threads may add to the cache while it is pickled

    def is_settled(self, name: str, saved: DataType | None) -> bool:
        """Return whether a column is sure to keep its inferred type once the unlisted directories are listed.

        Those directories may turn out to have no files, or to have further values at a deeper level.
        """
        column = self.column(name, None, saved)
        codes = self.codes[name]
        seen = np.unique(codes[: self.listed])
        type, values = _typed(name, [column.texts[code] for code in seen.tolist()], None, saved)
        is_alike = (type, values.null_count) == (column.field.type, column.values.take(seen).null_count)
        return is_alike and ABSENT not in codes[self.listed :]


def _typed(
    name: str, texts: list[str | None], given: DataType | None, saved: DataType | None
) -> tuple[DataType, ColumnVector]:
    """Return the type that `HivePartitions.column` describes, and the texts as values of that type."""
    if given is None and saved is not None:
        with suppress(ParquetError):  # the hint does not fit the directories
            return saved, _vector(name, texts, saved)
    if given is None:
        nulled = _with_nulls(texts)
        if nulled != texts and _are_values(set(nulled)):
            texts = nulled
        if _are_integers(texts):
            encoded = [None if text is None else _INT64.pack(int(text)) for text in texts]
            return types.INT64, vector_of(encoded, types.INT64)
        given = types.STRING
    return given, _vector(name, texts, given.as_values())


def needs_first_footer(names: Iterable[str], options: ReadOptions) -> bool:
    """Return whether any of these partition columns is missing from the `partitioning` option.

    The source's first footer then tells whether files store that column, and which type pandas saved for it.
    """
    return not all(map(options.names_partition, names))


def is_ordinary(name: str, first: Footer | None, options: ReadOptions) -> bool:
    """Return whether a partition column is read like any other column, so that directories decide nothing.

    That is so if the source's first file stores the column, and `partitioning` does not name it. A
    directory's name cannot then be trusted: pyiceberg, for one, writes a space as `+`.
    """
    return first is not None and first.schema.position(name) is not None and not options.names_partition(name)


def add_partition_columns(
    file_set: FileSet,
    partitions: HivePartitions,
    numbers: Sequence[int],
    first: Footer | None,
    options: ReadOptions,
) -> None:
    """Set the partition columns of a file set, whose files have these `numbers` in the listing.

    A file that stores such a column itself gets a null here, and its own values are read.
    """
    schemas = [
        schema
        for schema_id, (_, schema) in file_set.schemas.items()
        if schema_id not in file_set.without_rows
    ]
    if isinstance(options.partitioning, Mapping) and partitions.size == partitions.listed:
        for name in options.partitioning.keys() - set(partitions.names):
            if not any(name in schema for schema in schemas) and not file_set.find_elsewhere(name):
                raise no_such_column(name, partitions.names, "the partition keys")
    saved = saved_types(first, partitions.names)
    partition_types = {}
    for name in partitions.names:
        codes = codes_of_files(partitions, name, numbers, file_set)
        stored = [schema.field(name).type for schema in schemas if schema.position(name) is not None]
        is_in_a_path = np.count_nonzero(codes)
        if not (is_in_a_path or stored):
            continue
        if stored:
            codes[[file.footer.schema.position(name) is not None for file in file_set.files]] = NULL
        if first and is_ordinary(name, first, options):
            type = options.declared_type(name) or next(iter(stored), first.schema.field(name).type)
            texts = [partitions.texts[name][code] for code in codes.tolist()]
            field = Field(name, type)
            values = _vector(name, texts, type.as_values())
        else:
            column = partitions.column(name, options.partition_type(name), saved.get(name))
            field = column.field
            values = column.values.take(codes)
            if any(type.as_values() != field.type.as_values() for type in stored):
                partition_types[name] = field.type
        if is_in_a_path:
            file_set.partition_columns[name] = field, values
    file_set.partition_types = partition_types


def codes_of_files(
    partitions: HivePartitions, name: str, numbers: Sequence[int], file_set: FileSet
) -> np.ndarray:
    """Return each file's index into a partition column's texts. An old DuckDB's `NULL` counts as a null."""
    texts = partitions.texts[name]
    codes = partitions.codes[name].take(numbers)
    if "NULL" in texts:
        for file in np.flatnonzero(codes == texts.index("NULL")).tolist():
            if _WRITES_NULL_AS_WORD.match(file_set.files[file].footer.created_by or ""):
                codes[file] = NULL
    return codes


def saved_types(footer: Footer | None, names: Sequence[str]) -> Mapping[str, DataType]:
    """Return the types that these partition columns had in the frame that pandas partitioned."""
    frame = footer and footer.metadata.get(pandas_index.KEY)
    return _saved_types(frame, tuple(names)) if frame else {}


@lru_cache(maxsize=4)
def _saved_types(text: bytes, names: tuple[str, ...]) -> Mapping[str, DataType]:
    found = {}
    with suppress(*pandas_index.BROKEN):
        frame = json.loads(text)
        for entry in [*frame["columns"], *frame.get("partition_columns", ())]:
            with suppress(*pandas_index.BROKEN):
                if (name := stored_name(entry)) in names:
                    found[name] = _saved_type(name, entry)
    return found


def _saved_type(name: str, entry: dict[str, Any]) -> DataType:
    """Return the type that a column's entry in pandas' metadata describes, or raise if it describes none."""
    kind = entry["pandas_type"]
    dtype = entry["numpy_type"]
    details = entry["metadata"]
    if kind == "categorical":
        raise TypeError("the type of its labels is not saved")
    if match := _SAVED_UNIT.match(dtype):
        if match[1] == "timedelta64":
            return DataType("duration", 64, match[2])
        zone = details["timezone"] if kind == "datetimetz" else None
        return DataType("timestamp", 64, match[2], zone and (zone if time_zone(zone) else "UTC"))
    if kind == "decimal":
        return named_type(f"decimal({details['precision']}, {details['scale']})", name)
    if kind == "unicode" or dtype.startswith("str"):
        return types.STRING
    # fastparquet gives the name of a nullable or an Arrow dtype.
    return named_type({"boolean": "bool"}.get(kind) or kind.lower().removesuffix("[pyarrow]"), name)


def _with_nulls(texts: list[str | None]) -> list[str | None]:
    return [None if text in _NULLS else text for text in texts]


def _are_values(texts: set[str | None]) -> bool:
    """Return whether some texts are all numbers, or all dates or times. `NULL` among such texts is a null."""
    given = [text for text in texts if text is not None]
    if not given:
        return False
    for type in text_partitions.VALUE_TYPES:
        if all(text_partitions.value_of(text, type) is not None for text in given):
            return True
    return False


def _are_integers(texts: list[str | None]) -> bool:
    """Return whether there are texts, and each is an int64 that would print the same again."""
    distinct = {text for text in texts if text is not None}
    round_trip = all(
        _CANONICAL_INTEGER.fullmatch(text) and -(2**63) <= int(text) < 2**63 for text in distinct
    )
    return bool(distinct) and round_trip


def _vector(name: str, texts: list[str | None], type: DataType) -> ColumnVector:
    """Return some texts as values of a type. `NULL` is a null in every type but text and bytes."""
    if not layout_of(type).is_views and type.kind != "fixed_binary":
        texts = _with_nulls(texts)
    encoded: dict[str | None, bytes | None] = {None: None}
    for text in texts:
        if text is not None and text not in encoded:
            try:
                encoded[text] = encode_text(text, type)
            except INEXACT:
                problem = f'the directory "{name}={text}" does not hold a value of type {type}'
                raise ParquetError(problem, column=name).advising("see the partitioning option") from None
    return vector_of([encoded[text] for text in texts], type)

"""Hive keys as typed columns."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from parquet_vec.errors import ParquetError
from parquet_vec.filters import text_keys
from parquet_vec.format import pandas_index, types
from parquet_vec.format.schema import Schema, no_such_column
from parquet_vec.format.time_zones import time_zone
from parquet_vec.format.type_names import named_type
from parquet_vec.format.types import DataType, Field
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.exact_values import INEXACT, encode_text, vector_of
from parquet_vec.vectors.layout import layout_of

_SAVED_UNIT = re.compile(r"(datetime64|timestamp|timedelta64)\[(s|ms|us|ns)")
_CANONICAL_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")
_NULLS = ("NULL", "null")  # DuckDB's up to 1.4, and Iceberg's


def partition_columns(
    keys: list[dict[str, str | None]],
    partitioning: str | Mapping[str, Any] | None,
    stored: Schema,
    metadata: Mapping[bytes, bytes] | None = None,
) -> list[tuple[Field, ColumnVector]]:
    """For each key of these files, its field and a flat vector with a value for each file.

    A key that the files also store has the stored type; else the type in `partitioning`; else the type
    that pandas saved in `metadata`; else int64 if every value would be written back the same; else text.
    """
    if partitioning is None:
        return []
    if partitioning != "hive" and not isinstance(partitioning, Mapping):
        raise ValueError(f'partitioning must be "hive", None or a dict of types, not {partitioning!r}')
    given = {} if isinstance(partitioning, str) else {k: _named_type(k, v) for k, v in partitioning.items()}
    names = list(dict.fromkeys(name for file_keys in keys for name in file_keys))
    for name in given:
        if names and name not in names and name not in stored.names:
            raise no_such_column(name, names, "the partition keys")
    columns, saved = [], _saved_types(metadata or {}, names)
    for name in names:
        texts = [file_keys.get(name) for file_keys in keys]
        type = stored.field(name).type if name in stored.names else given.get(name)
        if type is None and name in saved:
            with suppress(ParquetError):  # the hint does not fit the directories
                columns.append((Field(name, saved[name]), _vector(name, texts, saved[name])))
                continue
        if type is None:
            if (nulled := _with_nulls(texts)) != texts and _are_values(set(nulled)):
                texts = nulled
            type = _infer(texts)
        columns.append((Field(name, type), _vector(name, texts, type.as_values())))
    return columns


def _saved_types(metadata: Mapping[bytes, bytes], names: list[str]) -> dict[str, DataType]:
    """The types that these keys had as columns of the frame that was partitioned."""
    found = {}
    with suppress(*pandas_index.BROKEN):
        frame = json.loads(metadata[pandas_index.KEY])
        for entry in [*frame["columns"], *frame.get("partition_columns", ())]:
            with suppress(*pandas_index.BROKEN):
                if (name := entry.get("field_name") or entry["name"]) in names:
                    found[name] = _saved_type(name, entry)
    return found


def _saved_type(key: str, entry: dict[str, Any]) -> DataType:
    kind, dtype, details = entry["pandas_type"], entry["numpy_type"], entry["metadata"]
    if kind == "categorical":
        raise TypeError("the type of its labels is not saved")
    if match := _SAVED_UNIT.match(dtype):
        if match[1] == "timedelta64":
            return DataType("duration", 64, match[2])
        zone = details["timezone"] if kind == "datetimetz" else None
        return DataType("timestamp", 64, match[2], zone and (zone if time_zone(zone) else "UTC"))
    if kind == "decimal":
        return _named_type(key, f"decimal({details['precision']}, {details['scale']})")
    if kind == "unicode" or dtype.startswith("str"):
        return types.STRING
    # fastparquet gives the name of a nullable or an Arrow dtype.
    return _named_type(key, {"boolean": "bool"}.get(kind) or kind.lower().removesuffix("[pyarrow]"))


def _named_type(key: str, given: Any) -> DataType:
    return named_type(given, f'the partition key "{key}"')


def _with_nulls(texts: list[str | None]) -> list[str | None]:
    return [None if text in _NULLS else text for text in texts]


def _are_values(texts: set[str | None]) -> bool:
    """Whether these are all numbers, or all dates or times, so that `NULL` among them is no word."""
    given = [text for text in texts if text is not None]
    kinds = (text_keys.NUMBER, text_keys.NAIVE, text_keys.ZONED, text_keys.CLOCK)
    return bool(given) and any(all(text_keys.value_of(t, kind) is not None for t in given) for kind in kinds)


def _infer(texts: list[str | None]) -> DataType:
    distinct = {text for text in texts if text is not None}
    round_trip = all(
        _CANONICAL_INTEGER.fullmatch(text) and -(2**63) <= int(text) < 2**63 for text in distinct
    )
    return types.INT64 if distinct and round_trip else types.STRING


def _vector(name: str, texts: list[str | None], type: DataType) -> ColumnVector:
    if not layout_of(type).is_views and type.kind != "fixed_binary":
        texts = _with_nulls(texts)
    encoded: dict[str | None, bytes | None] = {None: None}
    for text in texts:
        if text is not None and text not in encoded:
            try:
                encoded[text] = encode_text(text, type)
            except INEXACT:
                problem = f'the directory "{name}={text}" does not hold a value of type {type}'
                raise ParquetError(f"{problem}; see the partitioning option", column=name) from None
    return vector_of([encoded[text] for text in texts], type)

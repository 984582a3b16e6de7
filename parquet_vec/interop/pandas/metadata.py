"""What a saved DataFrame's metadata says of its dtypes, index and labels. What does not fit is ignored."""

from __future__ import annotations

import ast
import decimal
import json
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from parquet_vec.format.writers.pandas_index import (
    ATTRS_KEY,
    KEY,
    OR_COLUMN,
    UNNAMED_LEVEL,
    index_names,
    stored_name,
)
from parquet_vec.interop.pandas.versions import pandas_zone

MISFIT = (Exception,)
"""The errors that mean the metadata does not fit. It can be any JSON, and pandas raises every kind."""

_MASKED_PREFIXES = ("Int", "UInt", "Float", "boolean")
_LABEL_PARSERS: dict[str, Any] = {
    "bytes": str.encode,
    "decimal": decimal.Decimal,
    "bool": {"True": True, "False": False}.__getitem__,
}


class SavedColumn(NamedTuple):
    """How the saved DataFrame held one column."""

    label: Any
    dtype: str = ""
    time_zone: str | None = None
    is_categorical: bool = False
    order_is_lost: bool = False
    """Whether it was a categorical, written by a library that keeps only text categories in order."""


class SavedFrame:
    """The `pandas` entry of a file's metadata."""

    def __init__(self, metadata: Mapping[bytes, bytes]) -> None:
        self._columns: dict[str, SavedColumn] = {}
        self._index: list[Any] = []
        self._label_levels: list[Any] = []
        self.attrs: dict[Any, Any] = {}
        with suppress(*MISFIT):
            self._read(json.loads(metadata[KEY]))
        with suppress(*MISFIT):
            self.attrs = dict(json.loads(metadata[ATTRS_KEY]))

    def _read(self, frame: dict[str, Any]) -> None:
        keeps_order = frame.get("creator", {}).get("library") == "fastparquet"
        entries = [*frame["columns"], *frame.get("partition_columns", ())]
        self._columns = {stored_name(c): _column(c, keeps_order) for c in entries}
        self._index = list(frame["index_columns"])
        self._label_levels = list(frame.get("column_indexes") or ())
        self.attrs = dict(frame.get("attributes") or {})

    def column(self, name: str) -> SavedColumn:
        """Return what the metadata says about a stored column."""
        return self._columns.get(name) or SavedColumn(name)

    def index_positions(self, names: list[str], has_ranges: bool) -> list[int]:
        """Which of these columns were the index, in the order of its levels."""
        levels = [level for level in self._index if has_ranges or isinstance(level, str)]
        return [names.index(level) for level in index_names(levels) if level in names]

    def index(self, columns: Mapping[str, Any], row_labels: Sequence[Any], num_rows: int) -> pd.Index:
        """The index of these named arrays, and of the labels that its saved ranges give the rows."""
        ranges = iter(row_labels)
        levels = []
        for level in self._index:
            if not isinstance(level, str) and row_labels:
                labels = next(ranges)
                if (stored := columns.get(level.get(OR_COLUMN))) is not None:
                    stored = pd.array(stored, "Int64")
                    labels = np.where(stored.isna(), labels, stored.to_numpy(np.int64, na_value=0))
                levels.append(pd.Index(labels, name=level["name"], copy=True))
            elif isinstance(level, str) and level in columns:
                label = self.column(level).label
                label = None if str(label).startswith(UNNAMED_LEVEL) else label
                levels.append(pd.Index(columns[level], dtype=columns[level].dtype, name=label, copy=True))
        if len(levels) > 1:
            return pd.MultiIndex.from_arrays(levels)
        return levels[0] if levels else pd.RangeIndex(num_rows)

    def labels(self, names: list[str]) -> pd.Index:
        """Return the column labels for these names, in the types that they had before they became text."""
        if (labels := self._saved_labels(names)) is not None:
            return labels
        # A partition column was not in the saved frame, so its name need not suit the type of the labels.
        known = [name for name in names if name in self._columns]
        if not known or (labels := self._saved_labels(known)) is None:
            return pd.Index(names)
        by_name = dict(zip(known, labels, strict=True))
        if labels.nlevels > 1:
            padding = [""] * (labels.nlevels - 1)
            tuples = [by_name.get(name, (name, *padding)) for name in names]
            return pd.MultiIndex.from_tuples(tuples, names=labels.names)
        if labels.dtype == bool:  # among labels of other types, `.loc` refuses to look up a boolean
            return pd.Index(names)
        return pd.Index([by_name.get(name, name) for name in names], dtype=object, name=labels.name)

    def _saved_labels(self, names: list[str]) -> pd.Index | None:
        """Return the labels in their saved types, or None if one of them does not fit."""
        with suppress(*MISFIT):
            texts = [self.column(name).label for name in names]
            # An index that is not used leaves a column without a label.
            texts = [n if n.startswith(UNNAMED_LEVEL) else text for n, text in zip(names, texts, strict=True)]
            if len(self._label_levels) == 1:
                return _label_level(texts, self._label_levels[0])
            if self._label_levels:
                parts = zip(*map(ast.literal_eval, texts), strict=True)
                levels = zip(parts, self._label_levels, strict=True)
                return pd.MultiIndex.from_arrays([_label_level(list(part), saved) for part, saved in levels])
        return None


def _column(entry: dict[str, Any], keeps_order: bool) -> SavedColumn:
    kind = str(entry["pandas_type"])
    label = entry["name"]
    if not isinstance(label, Hashable):
        raise TypeError("a label must be hashable")
    # fastparquet names a nullable dtype in `pandas_type`, where pyarrow names it in `numpy_type`.
    dtype = kind if kind.startswith(_MASKED_PREFIXES) else str(entry["numpy_type"])
    zone = (entry["metadata"] or {}).get("timezone") if kind == "datetimetz" else None
    is_categorical = kind == "categorical"
    return SavedColumn(label, dtype, zone and str(zone), is_categorical, is_categorical and not keeps_order)


def _label_level(texts: list[Any], saved: dict[str, Any]) -> pd.Index:
    kind = saved["pandas_type"]
    dtype = saved["numpy_type"]
    name = saved["name"]
    if kind in _LABEL_PARSERS:
        return pd.Index(list(map(_LABEL_PARSERS[kind], texts)), name=name)
    level = pd.Index(texts, name=name)
    if kind == "datetimetz":
        zone = pandas_zone(saved["metadata"]["timezone"])
        return pd.to_datetime(level, utc=True).tz_convert(zone).as_unit(dtype[11:].strip("]").split(",")[0])
    if kind == "date":
        return pd.Index(pd.to_datetime(level).date, name=name)
    if kind == "categorical":
        return level.astype("category")
    if dtype == "object" and kind in ("integer", "floating"):
        return level.astype(int if kind == "integer" else float).astype(object)
    return level if dtype == "object" else level.astype(dtype)

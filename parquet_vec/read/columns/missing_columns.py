"""The rows of files that lack a column: their Hive key, or else null."""

from __future__ import annotations

from typing import Any

import numpy as np

from parquet_vec.decode.values.casting import cast
from parquet_vec.decode.values.dictionary_encoder import DictionaryEncoder
from parquet_vec.decode.workspace import Workspace
from parquet_vec.plan.columns.projection import ResultColumn
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.layout import flat_vector, layout_of
from parquet_vec.vectors.operations import combine


def unstored_rows(
    result_column: ResultColumn,
    files: np.ndarray,
    counts: np.ndarray,
    workspace: Workspace,
    encoder: DictionaryEncoder | None = None,
) -> ColumnVector:
    """So many rows of each of these files, given by their numbers."""
    type, total = result_column.field.type, int(counts.sum())
    workspace.allocate(total * 16)  # nothing in the file bounds these rows, so the limits must
    if result_column.key_values is None and not (encoder or (type.dictionary and result_column.vocabularies)):
        return combine.nulls(type, total)
    keys: Any = result_column.key_values
    if keys is not None and keys.type == type and not (layout_of(type).is_views or keys.null_count):
        return flat_vector(type, keys.values[files].repeat(counts, axis=0))
    if keys is None:
        values: Any = combine.nulls(type.as_values(), len(files))
    else:
        values = combine.without_dropped_rows(keys.take(files))
    values = cast(values, type.as_values())
    if type.dictionary:
        encoder = encoder or DictionaryEncoder(type, workspace, result_column.vocabularies.get(0), None)
        present, codes = np.flatnonzero(~values.is_null()), np.zeros(len(files), np.int32)
        codes[present] = encoder.map_values(values.take(present))
        values = encoder.vector(codes, 0, len(files), values.validity)
    return values.take(np.repeat(np.arange(len(files)), counts))


def no_rows(result_column: ResultColumn, workspace: Workspace) -> ColumnVector:
    """The column of a read that has no rows."""
    none = np.zeros(0, np.int64)
    return unstored_rows(result_column, none, none, workspace)

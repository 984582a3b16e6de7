"""Finds the files that a state of release 0.2.0 covers, where files store their partition columns too.

That release left a file out of the plan, and so out of the digests, if its directory failed the filters.
Such a file's own statistics rule it out now, which gives the same order of rows. These rules are frozen.
"""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from parquet_vec.errors import ParquetError
from parquet_vec.files.hive.partition_columns import HivePartitions
from parquet_vec.files.hive.paths import ABSENT
from parquet_vec.plan.files.file_choice import partition_filter_for
from parquet_vec.plan.plan import Plan

_TRUSTED_KINDS = {"int", "uint", "bool", "date", "string"}
_DOUBTED_TEXTS = {"", "null", "none", "nan", "default"}


def files_left_by_directories(plan: Plan) -> np.ndarray:
    """Return a flag for each of a plan's files, which is False if its directory fails the filters.

    Only partition columns that files also store are judged. The others have kept their files out of the plan.
    """
    file_set = plan.file_set
    options = plan.options
    partition_filter = partition_filter_for(options)
    if not (file_set.partition_columns and file_set.directories and partition_filter):
        return np.ones(len(file_set.files), np.bool_)
    partitions = HivePartitions(file_set.directories)
    columns = {}
    for name, (field, _) in file_set.partition_columns.items():
        is_stored = any(name in schema.names for _, schema in file_set.schemas.values())
        if is_stored and field.type.kind in _TRUSTED_KINDS:
            with suppress(ParquetError):
                column = partitions.column(name, field.type.as_values())
                is_doubted = np.array(list(map(_is_doubted, column.texts)))
                columns[name] = column._replace(
                    codes=np.where(is_doubted[column.codes], ABSENT, column.codes)
                )
    return partition_filter.verdicts(partitions, columns)


def _is_doubted(text: str | None) -> bool:
    """Return True if a directory's text may stand for a null or for other text, and so ruled nothing out."""
    return text is None or text.lower() in _DOUBTED_TEXTS or "+" in text

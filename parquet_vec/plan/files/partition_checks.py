"""Refuses files that contradict the partition values in their paths.

A filter rules files out by their paths without opening them. If such files were allowed, a filtered read
would lose rows that a whole read gives.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from parquet_vec.decode.row_groups import File
from parquet_vec.errors import ParquetError
from parquet_vec.files.file_set import FileSet
from parquet_vec.files.hive.partition_columns import (
    HivePartitions,
    PartitionColumn,
    codes_of_files,
    is_ordinary,
    saved_types,
)
from parquet_vec.files.hive.paths import ABSENT
from parquet_vec.format.footer import Footer
from parquet_vec.options import ReadOptions
from parquet_vec.plan.plan import Plan

_ADVICE = "partitioning=None ignores the directories"


def check_partitions(
    file_set: FileSet,
    partitions: HivePartitions,
    numbers: Sequence[int],
    first: Footer | None,
    options: ReadOptions,
    count_rows: Callable[[Plan], int],
) -> None:
    """Raise if a file's path gives a column two values, or other values than the file stores."""
    files = file_set.files
    saved = saved_types(first, partitions.names)
    for name in partitions.names:
        if is_ordinary(name, first, options):
            continue
        is_ambiguous = partitions.has_two_values[name].take(numbers)
        if np.count_nonzero(is_ambiguous):
            path = files[int(is_ambiguous.argmax())].source.name
            raise ParquetError("the path gives this key two values", path, column=name).advising(_ADVICE)
        if all(schema.position(name) is None for _, schema in file_set.schemas.values()):
            continue
        column = partitions.column(name, options.partition_type(name), saved.get(name))
        codes = codes_of_files(partitions, name, numbers, file_set)
        for code, file in zip(codes.tolist(), files, strict=True):
            if code == ABSENT or not file.footer.num_rows or file.footer.schema.position(name) is None:
                continue
            if count_rows(_plan_other_values(file, column, code, options)):
                raise ParquetError(
                    f"the file stores other values than its directory's {column.field.type} "
                    f"{column.values[code]!r}",
                    file.source.name,
                    column=name,
                ).advising(_ADVICE)


def _plan_other_values(file: File, column: PartitionColumn, code: int, options: ReadOptions) -> Plan:
    """Return a plan for the rows of a file in which a column differs from the partition value of this code.

    The statistics usually show that there are none, so running the plan decodes nothing.
    """
    name = column.field.name
    value = column.values[code]
    if value is None:
        filters: Any = [(name, "is not", None)]
    else:
        filters = [[(name, "not in", [value])], [(name, "is", None)]]
    unrelated = dict.fromkeys(["rows", "row_groups", "match_by", "read_dictionary", "binary_columns"])
    wanted = {"columns": [], "filters": filters, "schema": {name: column.field.type.as_values()}}
    plan = Plan(FileSet([file]), options.updated(unrelated | wanted))
    plan.index_result_columns = []
    return plan

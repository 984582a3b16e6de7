"""Refuses files that contradict the partition columns that their directories decide.

A filter rules out such a file unopened, so it would otherwise lose rows that a whole read gives.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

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


def check_partitions(
    file_set: FileSet,
    partitions: HivePartitions,
    numbers: Sequence[int],
    first: Footer | None,
    options: ReadOptions,
    count_rows: Callable[[Plan], int],
) -> None:
    """Raise for the first file whose path gives a partition column two values, or that stores others than
    its path's."""
    files, saved = file_set.files, saved_types(first, partitions.names)
    for name in partitions.names:
        if is_ordinary(name, first, options):
            continue
        if (is_ambiguous := partitions.has_two_values[name].take(numbers)).any():
            problem = "the path gives this key two values; partitioning=None ignores the directories"
            raise ParquetError(problem, files[int(is_ambiguous.argmax())].source.name, column=name)
        if all(schema.position(name) is None for _, schema in file_set.schemas.values()):
            continue
        column = partitions.column(name, options.partition_type(name), saved.get(name))
        for code, file in zip(
            codes_of_files(partitions, name, numbers, file_set).tolist(), files, strict=True
        ):
            if code == ABSENT or not file.footer.num_rows or file.footer.schema.position(name) is None:
                continue
            if count_rows(_plan_other_values(file, column, code, options)):
                raise ParquetError(
                    f"the file stores other values than its directory's {column.field.type} "
                    f"{column.values[code]!r}; partitioning=None ignores the directories",
                    file.source.name,
                    column=name,
                )


def _plan_other_values(file: File, column: PartitionColumn, code: int, options: ReadOptions) -> Plan:
    """The plan for a file's rows whose partition column is not the value of this code. Statistics usually
    find none."""
    name, value = column.field.name, column.values[code]
    if value is None:
        filters: Any = [(name, "is not", None)]
    else:
        filters = [[(name, "not in", [value])], [(name, "is", None)]]
    unrelated = dict.fromkeys(["rows", "row_groups", "match_by", "read_dictionary", "binary_columns"])
    wanted = {"columns": [], "filters": filters, "schema": {name: column.field.type.as_values()}}
    plan = Plan(FileSet([file]), options.updated(unrelated | wanted))
    plan.index_result_columns = []
    return plan

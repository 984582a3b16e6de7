"""Plans a read of the first few rows, opening only as many files as it takes to find them."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from parquet_vec.decode.row_groups import as_array
from parquet_vec.kernels.tables import RowGroup
from parquet_vec.options import ReadOptions
from parquet_vec.plan.files.file_choice import FileChoice
from parquet_vec.plan.filter_plan import UNSUITED_TYPES
from parquet_vec.plan.plan import Plan
from parquet_vec.read.filter.wanted_row_groups import iter_wanted_row_groups
from parquet_vec.read.int96 import with_int96_units_settled
from parquet_vec.stats import ReadStats


def plan_head(choice: FileChoice, options: ReadOptions, wanted: int, stats: ReadStats) -> Plan | None:
    """Return a plan for the first `wanted` rows. Only the files that have those rows decide its schema.

    Return None if the meaning of the filters depends on the types in all the files.
    """
    if not (options.filters or choice.shares):
        return Plan(choice.file_set(_first_files(choice, wanted)), options._replace(rows=slice(wanted)))
    try:
        return _plan_matches(choice, options, wanted, stats)
    except UNSUITED_TYPES:
        return None


def _plan_matches(choice: FileChoice, options: ReadOptions, wanted: int, stats: ReadStats) -> Plan:
    """Find the first matching rows, and return a plan that asks for them by number, with no filter."""
    first_rows: dict[int, int] = {}  # For each file with a match, the number of its first row in the plan.
    planned_rows = 0
    rows = []
    missing = wanted
    for number, file_rows, matches in _matches(choice, options, stats):
        if number not in first_rows:
            first_rows[number] = planned_rows
            planned_rows += file_rows
        rows.append(as_array(matches[:missing]) + first_rows[number])
        missing -= len(rows[-1])
        if not missing:
            break
    if not first_rows:
        return Plan(choice.file_set(_first_files(choice, 0)), options._replace(rows=slice(0)))
    file_set = choice.file_set(list(first_rows))
    file_set.deleted_rows = ()  # The numbers count all the stored rows, and none is that of a deleted one.
    return Plan(file_set, options._replace(filters=None, rows=np.concatenate(rows)))


def _first_files(choice: FileChoice, wanted: int) -> list[int]:
    """Return the numbers of the files that have the first `wanted` rows.

    A schema needs a file, so there is always one. It is a file with rows, if the source has any.
    """
    needed = max(wanted, 1)
    numbers = []
    rows = 0
    opened = 0
    while rows < needed and opened < len(choice.numbers):
        # The files so far tell how many more it is likely to take.
        likely = -((rows - wanted) * opened // rows) if rows else None
        for number, file in choice.open_next(opened, likely).items():
            count = choice.rows_in(number, file)
            if count and rows < needed:
                numbers.append(number)
            rows += count
            opened += 1
    return numbers or [choice.numbers[0]]


def _matches(
    choice: FileChoice, options: ReadOptions, stats: ReadStats
) -> Iterator[tuple[int, int, range | np.ndarray]]:
    """Yield the matches of one row group after another, opening a few files at a time.

    Each item has the file's number, the file's count of rows, and the matching rows' numbers in that file.
    """
    opened = 0
    while opened < len(choice.numbers):
        files = choice.open_next(opened)
        opened += len(files)
        numbers = [number for number, file in files.items() if file.footer.num_rows]
        if not numbers:
            continue
        plan = with_int96_units_settled(Plan(choice.file_set(numbers), options._replace(columns=[])), stats)
        if plan.filter and plan.filter.residual_filters and not choice.has_fixed_types:
            # `plan_head` catches this, and the caller then plans with all the files.
            raise TypeError("pyarrow divides integers in one way, and floats in another")
        unmatched = dict(files)
        with plan.workers(stats, threads=1) as workers:
            for row_groups, _ in iter_wanted_row_groups(plan, workers):
                workers.collect()
                starts = row_groups.table[:, [RowGroup.file, RowGroup.row_in_file]].tolist()
                for position, (file, first_row) in enumerate(starts):
                    number = numbers[file]
                    unmatched.pop(number, None)
                    rows = _shifted(row_groups.wanted_rows(position), first_row)
                    yield number, files[number].footer.num_rows, rows
        choice.release(unmatched.values())


def _shifted(rows: range | np.ndarray, offset: int) -> range | np.ndarray:
    return range(rows.start + offset, rows.stop + offset) if isinstance(rows, range) else rows + offset

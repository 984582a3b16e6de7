"""The first rows of a read, from as few files as have them."""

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
    """The plan for so many rows. Only the files that they are in have a say in its schema.

    None if it takes the types of all the files to tell what the filters mean.
    """
    if not options.filters:
        return Plan(choice.file_set(_first_files(choice, wanted)), options._replace(rows=slice(wanted)))
    try:
        return _plan_matches(choice, options, wanted, stats)
    except UNSUITED_TYPES:
        return None


def _plan_matches(choice: FileChoice, options: ReadOptions, wanted: int, stats: ReadStats) -> Plan:
    sizes: dict[int, int] = {}
    rows, before, missing = [], 0, wanted
    for number, size, matches in _matches(choice, options, stats):
        if number not in sizes:
            sizes[number], start, before = size, before, before + size
        rows.append(as_array(matches[:missing]) + start)
        if not (missing := missing - len(rows[-1])):
            break
    if not sizes:
        return Plan(choice.file_set(_first_files(choice, 0)), options._replace(rows=slice(0)))
    return Plan(choice.file_set(list(sizes)), options._replace(filters=None, rows=np.concatenate(rows)))


def _first_files(choice: FileChoice, wanted: int) -> list[int]:
    """Those that have the first rows; at least one, and one with rows if there is any."""
    numbers, rows, done = [], 0, 0
    while rows < max(wanted, 1) and done < len(choice.numbers):
        likely = -((rows - wanted) * done // rows) if rows else None
        for number, file in choice.open_next(done, likely).items():
            if file.footer.num_rows and rows < max(wanted, 1):
                numbers.append(number)
            rows, done = rows + file.footer.num_rows, done + 1
    return numbers or [choice.numbers[0]]


def _matches(
    choice: FileChoice, options: ReadOptions, stats: ReadStats
) -> Iterator[tuple[int, int, range | np.ndarray]]:
    """For each row group that has some: its file's number and rows, and the matching rows in that file."""
    done = 0
    while done < len(choice.numbers):
        files = choice.open_next(done)
        unmatched, done = dict(files), done + len(files)
        if not (numbers := [number for number, file in files.items() if file.footer.num_rows]):
            continue
        plan = with_int96_units_settled(Plan(choice.file_set(numbers), options._replace(columns=[])), stats)
        if plan.filter and plan.filter.residual_filters and not choice.has_fixed_types:
            raise TypeError("pyarrow divides integers in one way, and floats in another")
        with plan.workers(stats, threads=1) as workers:
            for row_groups, _ in iter_wanted_row_groups(plan, workers):
                workers.collect()
                for position, (file, start) in enumerate(
                    row_groups.table[:, [RowGroup.file, RowGroup.row_in_file]].tolist()
                ):
                    rows, number = row_groups.wanted_rows(position), numbers[file]
                    unmatched.pop(number, None)
                    rows = (
                        range(start + rows.start, start + rows.stop)
                        if isinstance(rows, range)
                        else rows + start
                    )
                    yield number, files[number].footer.num_rows, rows
        choice.release(unmatched.values())

"""Streams many files without first reading all their footers. That needs the user to give a whole schema.

A plan's files are fixed, so such a stream has a plan for every few files. The plans share their threads and
dictionaries, and a batch is joined across them.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from typing import Any

from parquet_vec.decode.workers import Workers
from parquet_vec.options import ReadOptions
from parquet_vec.plan.files.file_choice import FileChoice
from parquet_vec.plan.plan import Plan
from parquet_vec.read.filter.wanted_row_groups import iter_wanted_row_groups
from parquet_vec.read.stream.blocks import Block, FileOrderBlocks
from parquet_vec.read.stream.rebatching import in_whole_batches


def file_by_file_plans(choice: FileChoice, options: ReadOptions) -> Iterator[Plan]:
    """Yield a plan for every few of the chosen files. Its files are released when the next is asked for."""
    total = len(choice.numbers)
    done = 0
    while done < total:
        files = choice.open_next(done)
        done += len(files)
        plan = Plan(choice.file_set(list(files)), options)
        plan.files_to_come = total - done
        yield plan
        choice.release(files.values())
        del files


def file_by_file_blocks(
    first: Plan, later: Iterator[Plan], workers: Workers, batch_size: int
) -> Iterator[Block]:
    """Return the blocks of one plan after another, cut so that a batch goes on into the next plan."""
    blocks = _blocks_of_plans(first, later, workers, batch_size)
    mode = first.options.dictionary_mode
    if mode == "aligned":
        return blocks
    return in_whole_batches(blocks, workers.workspace, batch_size, is_stable=mode == "stable")


def _blocks_of_plans(
    first: Plan, later: Iterator[Plan], workers: Workers, batch_size: int
) -> Iterator[Block]:
    """Yield the blocks of each plan in turn. The plans share their stable dictionaries."""
    total = len(first.file_set.files) + first.files_to_come
    encoders: list[dict[int, Any]] = [{} for _ in first.table_result_columns]
    for plan in chain([first], later):
        for result_column, shared in zip(plan.table_result_columns, encoders, strict=True):
            result_column.stable_encoders = shared
        # The first plan marks the dictionaries of every block, so it must know of all the files so far.
        for marking, result_column in zip(first.table_result_columns, plan.table_result_columns, strict=True):
            marking.plain_leaves |= result_column.plain_leaves
        plan.unlock()
        files = len(plan.file_set.files)
        files_before = total - plan.files_to_come - files
        for block in FileOrderBlocks(
            plan, plan.table_result_columns, iter_wanted_row_groups(plan, workers), workers, batch_size
        ):
            yield block._replace(progress=(files_before + block.progress * files) / total)
            del block

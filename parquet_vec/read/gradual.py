"""A stream whose schema is given, and which can therefore open each file as it comes to it."""

from __future__ import annotations

from collections import deque
from typing import Any

from parquet_vec.column.joining import join_vectors
from parquet_vec.column.workers import Workers
from parquet_vec.options import ReadOptions
from parquet_vec.plan.file_choice import FileChoice
from parquet_vec.plan.plan import Plan
from parquet_vec.read.blocks import Block, FileOrderBlocks
from parquet_vec.read.waves import waves


class GradualPlans:
    """Plans a read a few files at a time."""

    def __init__(self, choice: FileChoice, options: ReadOptions) -> None:
        self._choice, self._options = choice, options
        self._latest: dict[int, Any] = {}
        self.files, self.files_done = len(choice.numbers), 0
        """All of them, and those before the latest plan's."""

    def next_plan(self) -> Plan | None:
        """The plan of the next files; None after the last."""
        self._choice.release(self._latest.values())
        self.files_done, self._latest = self.files_done + len(self._latest), {}
        if self.files_done == self.files:
            return None
        self._latest = self._choice.open_next(self.files_done)
        plan = Plan(self._choice.file_set(list(self._latest)), self._options)
        plan.files_to_come = self.files - self.files_done - len(self._latest)
        return plan


class GradualBlocks:
    """The blocks of one plan after another, cut so that a batch goes on from one plan into the next."""

    def __init__(self, first: Plan, plans: GradualPlans, workers: Workers) -> None:
        self._plans, self._workers, self._mode = plans, workers, first.options.dictionary_mode
        self._encoders: list[dict[int, Any]] = [{} for _ in first.table_outputs]
        self._waiting: deque[Block] = deque()
        self._marking_outputs = first.table_outputs
        """The outputs that mark the dictionaries of every block, so they must know of all files so far."""
        self._start(first)

    def _start(self, plan: Plan | None) -> None:
        self._plan = plan
        if plan:
            for output, encoders in zip(plan.table_outputs, self._encoders, strict=True):
                output.stable_encoders = encoders
            for marking, output in zip(self._marking_outputs, plan.table_outputs, strict=True):
                marking.plain_leaves |= output.plain_leaves
            workers = self._workers
            plan.unlock()
            self._blocks = FileOrderBlocks(plan, plan.table_outputs, waves(plan, workers), workers, False)

    def _read_block(self, batch_size: int) -> Block | None:
        while self._plan:
            if block := self._blocks.next_block(batch_size):
                files = self._plans.files_done + block.progress * len(self._plan.file_set.files)
                return block._replace(progress=files / self._plans.files)
            self._start(self._plans.next_plan())
        return None

    def next_block(self, batch_size: int) -> Block | None:
        """A multiple of `batch_size` rows, except at the end; None after that."""
        if self._mode == "aligned":
            return self._read_block(batch_size)
        waiting = self._waiting
        rows = sum(block.rows for block in waiting)
        while rows < batch_size and (block := self._read_block(batch_size)):
            waiting.append(block)
            rows += block.rows
        if not waiting:
            return None
        left = min(rows, batch_size) if len(waiting) > 1 else rows - rows % batch_size or rows
        pieces = []
        while left:
            block = waiting.popleft()
            if block.rows > left:
                waiting.appendleft(_between(block, left, block.rows))
            pieces.append(_between(block, 0, left) if block.rows > left else block)
            left -= pieces[-1].rows
        workspace, is_stable = self._workers.workspace, self._mode == "stable"
        each = zip(*(piece.columns for piece in pieces), strict=True)
        columns = [join_vectors(vectors, workspace, is_stable) for vectors in each]
        return Block(columns, sum(piece.rows for piece in pieces), [], pieces[-1].progress)


def _between(block: Block, start: int, stop: int) -> Block:
    return block._replace(
        columns=[column.between(start, stop) for column in block.columns], rows=stop - start
    )

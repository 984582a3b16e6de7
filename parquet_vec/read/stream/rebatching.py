"""Cuts and joins blocks, for streams whose blocks do not end where their batches do."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator

from parquet_vec.decode.values.joining import join_vectors
from parquet_vec.decode.workspace import Workspace
from parquet_vec.read.stream.blocks import Block


def in_whole_batches(
    blocks: Iterator[Block], workspace: Workspace, batch_size: int, is_stable: bool
) -> Iterator[Block]:
    """Yield the same rows in blocks of whole batches. Only a batch that spans several blocks is copied."""
    waiting: deque[Block] = deque()
    rows = 0
    for block in blocks:
        waiting.append(block)
        rows += block.rows
        del block
        while rows >= batch_size:
            count = batch_size if len(waiting) > 1 else rows - rows % batch_size
            rows -= count
            yield take_rows(waiting, count, workspace, is_stable)
    if rows:
        yield take_rows(waiting, rows, workspace, is_stable)


def take_rows(waiting: deque[Block], rows: int, workspace: Workspace, is_stable: bool) -> Block:
    """Remove the first rows from some blocks, and return them as one block."""
    pieces = []
    missing = rows
    while missing:
        block = waiting.popleft()
        if block.rows > missing:
            waiting.appendleft(slice_of_block(block, missing, block.rows))
            block = slice_of_block(block, 0, missing)
        pieces.append(block)
        missing -= block.rows
    each_column = zip(*(piece.columns for piece in pieces), strict=True)
    columns = [join_vectors(vectors, workspace, is_stable) for vectors in each_column]
    return Block(columns, rows, pieces[-1].progress)


def slice_of_block(block: Block, start: int, stop: int) -> Block:
    """Return a slice of a block, which shares its memory."""
    if stop - start == block.rows:
        return block
    columns = [column.between(start, stop) for column in block.columns]
    return block._replace(columns=columns, rows=stop - start)

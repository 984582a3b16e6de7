"""A column's rows, some at a time, across row groups and files."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from parquet_vec.column.assembly import assemble
from parquet_vec.column.chunk import Part
from parquet_vec.column.dictionary_encoder import DictionaryEncoder, join_vectors
from parquet_vec.column.leaf_stream import LeafStream
from parquet_vec.column.page_walk import PageWalker
from parquet_vec.column.widening import needs_widening, widen
from parquet_vec.encodings.workspace import Workspace
from parquet_vec.errors import Failure
from parquet_vec.format.field_trees import stored_leaves
from parquet_vec.format.types import ColumnDescriptor, Field
from parquet_vec.plan.projection import Output
from parquet_vec.vectors import combine
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.layout import flat_vector, layout_of


def unstored_rows(
    output: Output,
    files: Sequence[tuple[int, int]],
    workspace: Workspace,
    encoder: DictionaryEncoder | None = None,
) -> ColumnVector:
    """The rows of (file number, count) pairs whose files lack the column: their Hive key, or else null."""
    type, total = output.field.type, sum(count for _, count in files)
    workspace.allocate(total * 16)  # nothing in the file bounds these rows, so the limits must
    if output.key_values is None and not (encoder or (type.dictionary and output.vocabularies)):
        return combine.nulls(type, total)
    if output.key_values is None:
        values: Any = combine.nulls(type.as_values(), len(files))
    else:
        values = output.key_values.take([file for file, _ in files])
    rows = values.values
    if needs_widening(values.type, type.as_values()):
        widen(values.values, values.type, type.as_values(), rows := layout_of(type).empty(len(files)))
    values = flat_vector(type.as_values(), rows, values.validity, getattr(values, "buffers", ()))
    if type.dictionary:
        encoder = encoder or DictionaryEncoder(type, workspace, output.vocabularies.get(0), None)
        present, codes = np.flatnonzero(~values.is_null()), np.zeros(len(files), np.int32)
        codes[present] = encoder.map_values(values.take(present), 0, False)
        values = encoder.vector(codes, 0, len(files), values.validity)
    return values.take(np.repeat(np.arange(len(files)), [count for _, count in files]))


class _Piece:
    """Consecutive parts whose files store the column alike, or all lack it."""

    def __init__(self, field: Field | None, leaves: list[LeafStream]) -> None:
        self.field, self.leaves = field, leaves
        self.files: deque[tuple[int, int]] = deque()
        self.rows = 0

    def next_files(self, rows: int) -> list[tuple[int, int]]:
        """Which files the next rows are from, as (file number, count) pairs."""
        taken = []
        self.rows -= rows
        while rows:
            file, count = self.files.popleft()
            if count > rows:
                self.files.appendleft((file, count - rows))
            taken.append((file, min(count, rows)))
            rows -= taken[-1][1]
        return taken


class FieldStream:
    """`add` parts, `fill` some of their rows, and `take` them."""

    def __init__(
        self, output: Output, new_walker: Callable[[], PageWalker], mode: str, reuses_memory: bool = False
    ) -> None:
        self._output, self._new_walker, self._mode, self._reuses_memory = (
            output,
            new_walker,
            mode,
            reuses_memory,
        )
        self._pieces: deque[_Piece] = deque()
        self._walkers: dict[int, PageWalker] = {}
        self._stable_encoders: dict[int, DictionaryEncoder] = {}
        self.error: Failure | None = None
        """Why `fill` fell short."""

    def add(self, part: Part) -> None:
        """Queue a part's rows."""
        field = self._output.in_file(part.footer)
        if not self._pieces or self._pieces[-1].field is not field:
            leaves = stored_leaves(field) if field else []
            self._pieces.append(_Piece(field, [self._leaf_stream(*leaf) for leaf in leaves]))
        piece = self._pieces[-1]
        piece.files.append((part.file_number, part.rows))
        piece.rows += part.rows
        for leaf in piece.leaves:
            leaf.add(part)

    def fill(self, rows: int) -> int:
        """Decode until so many of the queued rows are ready. Return how many are: fewer on `error`."""
        ready = 0
        for piece in self._pieces:
            wanted = filled = min(rows - ready, piece.rows)
            for leaf in piece.leaves if wanted else ():
                filled = leaf.fill(filled)
                self.error = leaf.error or self.error
            ready += filled
            if filled < wanted or ready == rows:
                break
        return ready

    def take(self, rows: int) -> ColumnVector:
        """The next rows, which `fill` has made ready."""
        vectors, workspace = [], self._walker(0).workspace
        while rows:
            piece = self._pieces[0]
            count = min(rows, piece.rows)
            if count == 0:
                self._pieces.popleft()
                continue
            files = piece.next_files(count)
            if piece.field:
                vectors.append(
                    assemble(piece.field, [leaf.take(count) for leaf in piece.leaves], count, workspace)
                )
            else:
                is_stable = self._mode == "stable" and self._output.field.type.dictionary
                encoder = self._encoder(0, self._output.field.type) if is_stable else None
                vectors.append(unstored_rows(self._output, files, workspace, encoder))
            rows -= count
        return combine.concatenate(
            vectors, partial(join_vectors, workspace=workspace, is_stable=self._mode == "stable")
        )

    def _walker(self, position: int) -> PageWalker:
        """A leaf's pieces are decoded one after another, so they share a walker and one open file."""
        if position not in self._walkers:
            self._walkers[position] = self._new_walker()
        return self._walkers[position]

    def _leaf_stream(self, position: int, column: ColumnDescriptor) -> LeafStream:
        encoder = self._encoder(position, column.logical_type) if column.logical_type.dictionary else None
        return LeafStream(column, self._walker(position), encoder, self._reuses_memory)

    def _encoder(self, position: int, type: Any) -> DictionaryEncoder:
        encoder = self._stable_encoders.get(position)
        if encoder is None:
            vocabulary = self._output.vocabularies.get(position)
            encoder = DictionaryEncoder(type, self._walker(position).workspace, vocabulary, self._mode)
            if self._mode == "stable":
                self._stable_encoders[position] = encoder
        return encoder

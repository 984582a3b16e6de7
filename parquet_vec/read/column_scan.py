"""Columns across row groups and files, whose files may store them differently, or not at all."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Sequence
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple, cast

import numpy as np

from parquet_vec.column.assembly import assemble
from parquet_vec.column.dictionary_encoder import DictionaryEncoder
from parquet_vec.column.joining import join_vectors
from parquet_vec.column.leaf_scan import LeafScan
from parquet_vec.column.parts import File, Parts
from parquet_vec.column.spans import ChunkSpans
from parquet_vec.column.workers import Workers
from parquet_vec.errors import Failure
from parquet_vec.format.field_trees import stored_leaves
from parquet_vec.format.types import ColumnDescriptor, DataType, Field
from parquet_vec.kernels.tables import Part
from parquet_vec.plan.projection import Output
from parquet_vec.read.declared_rows import check_declared_rows
from parquet_vec.read.unstored import unstored_rows
from parquet_vec.vectors.base import ColumnVector

_IS_CHECKED = attrgetter("is_checked")

_NO_FORM = -1


class _Stretch:
    """Consecutive parts whose files store each column alike, or all lack it."""

    def __init__(self, form: int, fields: list[Field | None], scan: LeafScan | None) -> None:
        self.form, self.fields, self.scan = form, fields, scan
        self.rows = 0
        self.kept: ColumnVector | None = None
        """In the place of a scan: all the rows of the one column, as a filter has left them."""
        self.files = np.empty((0, 2), np.int64)
        """If a column is not stored, or is checked: each part's file, and its rows that are not yet taken."""

    def take_files(self, rows: int) -> tuple[np.ndarray, np.ndarray]:
        """Which files the next rows are from, and how many from each."""
        ends = self.files[:, 1].cumsum()
        last = int(ends.searchsorted(rows))
        taken, self.files = self.files[: last + 1].copy(), self.files[last:]
        self.files[0, 1] = ends[last] - rows
        taken[last, 1] -= ends[last] - rows
        taken = taken[taken[:, 1] > 0]
        return taken[:, 0], taken[:, 1]


class Listed(NamedTuple):
    """Parts of one stretch, ready to be added. Keep it until their rows are taken."""

    stretch: _Stretch
    parts: Parts
    chunks: ChunkSpans | None


class ColumnScan:
    """`add` parts, `fill` some of their rows, and `take` them. A `mode` is a stream's `dictionary_mode`."""

    def __init__(
        self,
        outputs: Sequence[Output],
        forms: np.ndarray | None,
        workers: Workers,
        mode: str | None,
        reuses_memory: bool = False,
    ) -> None:
        """`forms` has a number for each file, equal where files store these columns alike; None if all do."""
        self._outputs, self._forms, self._workers, self._mode = outputs, forms, workers, mode
        self._reuses_memory = reuses_memory
        self._stretches: deque[_Stretch] = deque()
        self._stable_encoders: dict[int, dict[int, DictionaryEncoder]] = defaultdict(dict)
        self._is_checked, self._files = any(map(_IS_CHECKED, outputs)), cast(Sequence[File], ())
        self.error: Failure | None = None
        """Why `fill` fell short."""

    def list_parts(self, parts: Parts) -> list[Listed]:
        """Make ready to `add` some parts, which follow those listed before."""
        if (kept := parts.kept) and len(self._outputs) == 1:
            footer = parts.files[parts.table.item(0, Part.file)].footer
            if self._outputs[0].in_file(footer) == kept.field:
                self._stretches.append(stretch := _Stretch(_NO_FORM, [kept.field], None))
                stretch.kept = kept.vector
                return [Listed(stretch, parts, None)]
        listed = []
        for form, own in alike_parts(parts, self._forms):
            if not self._stretches or self._stretches[-1].form != form:
                self._stretches.append(self._new_stretch(form, own.files[own.table.item(0, Part.file)]))
            stretch = self._stretches[-1]
            listed.append(Listed(stretch, own, stretch.scan.list_chunks(own) if stretch.scan else None))
        return listed

    def add(self, listed: list[Listed]) -> None:
        """Queue the wanted rows of some parts."""
        for stretch, parts, chunks in listed:
            stretch.rows += parts.wanted
            if stretch.scan and chunks:
                stretch.scan.add(chunks)
            if self._is_checked or not all(stretch.fields):
                self._files = parts.files
                stretch.files = np.concatenate([stretch.files, parts.table[:, [Part.file, Part.wanted]]])

    def fill(self, rows: int) -> int:
        """Decode until so many of the queued rows are ready. Return how many are: fewer on `error`."""
        ready = 0
        for stretch in self._stretches:
            wanted = filled = min(rows - ready, stretch.rows)
            if stretch.scan and wanted:
                filled = stretch.scan.fill(wanted)
                self.error = stretch.scan.error or self.error
            ready += filled
            if filled < wanted or ready == rows:
                break
        return ready

    def take(self, rows: int) -> list[ColumnVector]:
        """The next rows of each column, which `fill` has made ready."""
        pieces = []
        while rows:
            stretch = self._stretches[0]
            if count := min(rows, stretch.rows):
                pieces.append(self._take_from(stretch, count))
                stretch.rows, rows = stretch.rows - count, rows - count
            else:
                self._stretches.popleft()
        if len(pieces) == 1:
            return pieces[0]
        workspace, is_stable = self._workers.workspace, self._mode == "stable"
        return [join_vectors(vectors, workspace, is_stable) for vectors in zip(*pieces, strict=True)]

    def _take_from(self, stretch: _Stretch, rows: int) -> list[ColumnVector]:
        if (kept := stretch.kept) is not None:
            return [kept.between(first := kept.size - stretch.rows, first + rows)]
        leaves = iter(stretch.scan.take(rows) if stretch.scan else ())
        workspace, columns, files = self._workers.workspace, [], None
        for position, field in enumerate(stretch.fields):
            if field is not None:
                columns.append(assemble(field, leaves, rows, workspace))
                continue
            output = self._outputs[position]
            files = stretch.take_files(rows) if files is None else files
            is_stable = self._mode == "stable" and output.field.type.dictionary
            encoder = self._encoder(position, 0, output.field.type) if is_stable else None
            columns.append(unstored_rows(output, *files, workspace, encoder))
        if self._is_checked:
            files = files or stretch.take_files(rows)
            for output, column in zip(self._outputs, columns, strict=True):
                if output.is_checked:
                    check_declared_rows(output.field, column, self._files, *files)
        return columns

    def _new_stretch(self, form: int, file: File) -> _Stretch:
        fields = [output.in_file(file.footer) for output in self._outputs]
        columns, mappers = list[ColumnDescriptor](), {}
        for position, field in enumerate(fields):
            for number, column in stored_leaves(field) if field else ():
                if column.logical_type.dictionary:
                    mappers[len(columns)] = self._encoder(position, number, column.logical_type)
                columns.append(column)
        is_stream, reuses_memory = self._mode is not None, self._reuses_memory
        scan = LeafScan(columns, mappers, self._workers, is_stream, reuses_memory) if columns else None
        return _Stretch(form, fields, scan)

    def _encoder(self, position: int, leaf: int, type: DataType) -> DictionaryEncoder:
        output = self._outputs[position]
        stable = self._stable_encoders[position] if output.stable_encoders is None else output.stable_encoders
        if (encoder := stable.get(leaf)) is None:
            vocabulary = output.vocabularies.get(leaf)
            encoder = DictionaryEncoder(type, self._workers.new_workspace(), vocabulary, self._mode)
            if self._mode == "stable":
                stable[leaf] = encoder
        return encoder


def alike_parts(parts: Parts, forms: np.ndarray | None) -> list[tuple[int, Parts]]:
    """Each run of parts whose files have one form, with that form."""
    if forms is None:
        return [(0, parts)] if len(parts) else []
    own = forms[parts.table[:, Part.file]]
    starts = [0, *(np.flatnonzero(own[1:] != own[:-1]) + 1).tolist(), len(own)]
    return [(own.item(start), parts[start:stop]) for start, stop in pairwise(starts) if start < stop]

"""Which leaves are read for a table's columns, and how the columns are put together from them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import chain, groupby
from typing import Any

from parquet_vec.column.assembly import assemble
from parquet_vec.column.chunk import Part
from parquet_vec.column.dictionary_encoder import join_vectors
from parquet_vec.column.leaf_read import LeafRead
from parquet_vec.encodings.workspace import Workspace
from parquet_vec.format.field_trees import stored_leaves
from parquet_vec.format.types import ColumnDescriptor, Field
from parquet_vec.plan.projection import Output
from parquet_vec.read.field_stream import unstored_rows
from parquet_vec.vectors import combine
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.layout import layout_of

_FEWEST_COLUMNS = 12  # fewer are seldom alike enough to repay the search
_MOST_SHARED_BYTES = 1 << 20  # any one of the columns keeps all of it alive


class ColumnRead:
    """A column, as pieces: consecutive parts whose files store it alike, or all lack it."""

    def __init__(self, position: int, output: Output, by_schema: list[list[Part]]) -> None:
        self._position, self._output = position, output
        self._pieces: list[tuple[Field | None, list[Part], list[LeafRead]]] = []
        self.leaves: list[LeafRead] = []
        for _, group in groupby(by_schema, lambda parts: id(output.in_file(parts[0].footer))):
            alike = list(chain.from_iterable(group))
            field = output.in_file(alike[0].footer)
            leaves = stored_leaves(field) if field else []
            reads = [LeafRead([leaf], alike, output.vocabularies.get(number)) for number, leaf in leaves]
            self._pieces.append((field, alike, reads))
            self.leaves += reads

    def finish(self, workspace: Workspace, columns: list[Any]) -> None:
        """Put the vector in its place among the columns, once the leaves' tasks have run."""
        vectors = []
        for field, parts, reads in self._pieces or [(None, [], [])]:
            if field is None:
                files = [(part.file_number, part.rows) for part in parts]
                vectors.append(unstored_rows(self._output, files, workspace))
                continue
            leaves = [read.finish(workspace) for read in reads]
            vector = assemble(field, leaves, sum([part.rows for part in parts]), workspace)
            vectors.append(
                combine.without_dropped_rows(vector) if any(part.selection for part in parts) else vector
            )
        self._pieces, self.leaves = [], []
        column = combine.concatenate(vectors, partial(join_vectors, workspace=workspace))
        columns[self._position] = combine.settle_type(column) if column.type.children else column


class AlikeColumnsRead:
    """Short columns of one fixed-width type, read as one: Python's work for a column outweighs its values."""

    def __init__(self, columns: dict[int, ColumnDescriptor], parts: list[Part]) -> None:
        self._positions, self.leaves = list(columns), [LeafRead(list(columns.values()), parts, None)]

    def finish(self, workspace: Workspace, columns: list[Any]) -> None:
        """Put each vector in its place among the columns, once the leaf's tasks have run."""
        joined: ColumnVector = self.leaves.pop().finish(workspace).vector
        vectors = joined.split(joined.size // len(self._positions))
        for position, vector in zip(self._positions, vectors, strict=True):
            columns[position] = vector


def column_reads(outputs: Sequence[Output], parts: list[Part]) -> list[ColumnRead | AlikeColumnsRead]:
    """The reads that make these columns of parts that have rows."""
    by_schema = [list(group) for _, group in groupby(parts, lambda part: id(part.footer.schema))]
    if len(by_schema) != 1 or len(outputs) < _FEWEST_COLUMNS:
        return [ColumnRead(position, output, by_schema) for position, output in enumerate(outputs)]
    rows, footer = sum([part.rows for part in parts]), parts[0].footer
    groups: list[dict[int, Any]] = []
    latest: dict[object, dict[int, Any]] = {}
    for position, output in enumerate(outputs):
        field = output.in_file(footer)
        leaf = field.column if field and not field.type.is_nested else None
        kind, most = _kind_of(leaf, rows) if leaf else (None, 0)
        group = latest.get(kind)
        if group is None or len(group) >= most:
            groups.append(group := {})
            latest[kind] = group
        group[position] = leaf
    return [
        AlikeColumnsRead(group, parts) if len(group) > 1 else ColumnRead(first, outputs[first], by_schema)
        for group, first in zip(groups, map(min, groups), strict=True)
    ]


def _kind_of(leaf: ColumnDescriptor, rows: int) -> tuple[object, int]:
    """What is equal for leaves that one decoder serves, and how many of them to read as one.

    Text is left out, since each column would carry the others' bytes.
    """
    type = leaf.logical_type
    if type.dictionary or leaf.max_repetition_level or (layout := layout_of(type)).is_views:
        return None, 0
    kind = leaf.physical_type, leaf.length, leaf.max_definition_level, leaf.stored_type, type
    return (*kind, leaf.may_drop_digits), _MOST_SHARED_BYTES // (rows * layout.width)

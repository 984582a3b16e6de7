"""Reads one column at a time, into vectors that the caller reuses. Each column is a stream of its own."""

from __future__ import annotations

from abc import ABC, abstractmethod
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Any, Self, Unpack

from parquet_vec.decode.workers import Workers
from parquet_vec.format.schema.field_trees import branch, flat_fields
from parquet_vec.format.schema.schema import Schema
from parquet_vec.format.schema.types import ColumnDescriptor, DataType, Field
from parquet_vec.lazy_dataset import Dataset
from parquet_vec.option_help import shows_options
from parquet_vec.options import positive
from parquet_vec.plan.columns.result_column import ResultColumn
from parquet_vec.plan.plan import Plan
from parquet_vec.read.filter.wanted_row_groups import iter_wanted_row_groups
from parquet_vec.stats import ReadStats
from parquet_vec.vectorized.page_reader import PageReader, SharedRowGroups
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.refill import empty_vector

if TYPE_CHECKING:
    from parquet_vec.option_types import Options

Descriptor = ColumnDescriptor | Field


def allocate_vector(descriptor: Descriptor, capacity: int = 8192) -> ColumnVector:
    """Return an empty vector that `read_vector` refills with up to `capacity` rows of a leaf or a field.

    A leaf inside lists gets a `ListVector` for each of them.
    """
    if isinstance(descriptor, Field):
        type = descriptor.type
    else:
        type = descriptor.logical_type
        for _ in range(descriptor.max_repetition_level):
            type = DataType("list", children=(Field("element", type),))
    return empty_vector(type, positive("capacity", capacity))


class VectorizedColumnReader:
    """Reads one column, from where it last stopped."""

    def __init__(self, descriptor: Descriptor, page_reader: PageReader) -> None:
        self.descriptor = descriptor
        self.page_reader = page_reader

    def read_vector(self, vector: ColumnVector) -> int:
        """Refill the vector with the next rows, and return their number: its capacity, until the end."""
        return self.page_reader.read_vector(vector)


class VectorizedRecordReader(ABC):
    """The interface that an engine needs of a source of column vectors. It is a context manager."""

    @abstractmethod
    def initialize(self, split: Any) -> None:
        """Start on a unit of work."""

    @abstractmethod
    def read_vector(self, descriptor: Any, vector: ColumnVector) -> int:
        """Refill the vector with a column's next rows, and return how many; 0 at the end."""

    @property
    @abstractmethod
    def progress(self) -> float:
        """The share of the work that is done, from 0.0 to 1.0."""

    @abstractmethod
    def close(self) -> None:
        """Free what the reader holds."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class ParquetVectorizedRecordReader(VectorizedRecordReader):
    """Reads a `Split`, or any other source, on the calling thread. Columns advance independently."""

    def __init__(self) -> None:
        self.stats = ReadStats()
        """What the reader has done since `initialize`."""
        self._plan: Plan | None = None
        self._open = ExitStack()
        self._columns: dict[Any, VectorizedColumnReader] = {}
        self._by_identity: dict[int, tuple[Descriptor, PageReader]] = {}
        """Readers by their descriptor's `id`. Each entry holds its descriptor, so no `id` is reused."""
        self._final_progress = 0.0

    @shows_options
    def initialize(self, split: Any, **options: Unpack[Options]) -> None:
        """Start on a split. The options are those of `read_table`."""
        self.close()
        self.stats = ReadStats()
        self._final_progress = 0.0
        self._plan = plan = Dataset(split, **options).plan({}, self.stats)
        self._schema = plan.schema
        self._coming = SharedRowGroups(iter_wanted_row_groups(plan, self._workers()))

    @property
    def schema(self) -> Schema:
        """The columns. `schema.column(path)` describes a leaf, and `schema.field(name)` a whole column."""
        self._started()
        return self._schema

    @property
    def progress(self) -> float:
        """The share of the rows that the furthest column has passed."""
        return max(
            (column.page_reader.progress for column in self._columns.values()), default=self._final_progress
        )

    def column_reader(self, descriptor: Descriptor) -> VectorizedColumnReader:
        """Return the reader of a leaf or of a whole field. It is made on first use."""
        plan = self._started()
        position, leaf = _find(plan.result_columns, descriptor)
        if (position, leaf) not in self._columns:
            result_column = plan.result_columns[position]
            if leaf is not None:
                result_column = _leaf_result_column(result_column, leaf)
            pages = PageReader(plan, result_column, self._coming, self._workers())
            self._open.enter_context(closing(pages))
            self._columns[position, leaf] = VectorizedColumnReader(descriptor, pages)
        return self._columns[position, leaf]

    def read_vector(self, descriptor: Descriptor, vector: ColumnVector) -> int:
        """Refill the vector with a column's next rows, and return their number. It is 0 at the end."""
        known = self._by_identity.get(id(descriptor))
        if known is None:
            known = self._by_identity[id(descriptor)] = descriptor, self.column_reader(descriptor).page_reader
        return known[1].read_vector(vector)

    def close(self) -> None:
        """Free the file and the decoded pages. The reader can be initialized again."""
        self._final_progress = self.progress
        self._open.close()
        self._plan = None
        self._columns = {}
        self._by_identity = {}
        self._coming = SharedRowGroups(iter(()))

    def _started(self) -> Plan:
        if self._plan is None:
            raise ValueError("the reader is closed, or not yet initialized")
        return self._plan

    def _workers(self) -> Workers:
        return self._open.enter_context(self._started().workers(self.stats, threads=1))


def _find(result_columns: list[ResultColumn], descriptor: Descriptor) -> tuple[int, int | None]:
    """Return the position of a descriptor's column, and its leaf's in that, or None for a whole column."""
    if not isinstance(descriptor, Descriptor):
        raise TypeError(f"a column is given by schema.column(path) or schema.field(name), not {descriptor!r}")
    name = descriptor.name if isinstance(descriptor, Field) else descriptor.path
    found: list[tuple[Any, int, int | None]] = []
    for position, result_column in enumerate(result_columns):
        field = result_column.field
        if field.name == name and (isinstance(descriptor, Field) or not field.type.is_nested):
            found.append((field if isinstance(descriptor, Field) else field.column, position, None))
        elif not isinstance(descriptor, Field):
            leaves = enumerate(leaf.column for leaf in flat_fields(field))
            found += [(leaf, position, number) for number, leaf in leaves if leaf and leaf.path == name]
    if not found:
        raise KeyError(f"the column {name!r} is not among those being read")

    # Two columns can have one name or path. The very same object wins, and then one with the same leaves.
    def distance(match: tuple[Any, int, int | None]) -> tuple[bool, bool]:
        return match[0] is not descriptor, _leaves(match[0]) != _leaves(descriptor)

    return min(found, key=distance)[1:]


def _leaves(descriptor: Descriptor | None) -> list[int]:
    """Return the indexes of a descriptor's leaves in its file."""
    leaves = descriptor.leaves() if isinstance(descriptor, Field) else filter(None, [descriptor])
    return [leaf.index for leaf in leaves]


def _leaf_result_column(result_column: ResultColumn, position: int) -> ResultColumn:
    """Return a nested column cut down to the leaf at a position."""
    cut = {id(field): branch(field, position) for field in result_column.stored.values()}
    stored = {
        key: cut[id(field)] for key, field in result_column.stored.items() if any(cut[id(field)].leaves())
    }
    leaf = ResultColumn(branch(result_column.field, position), stored)
    leaf.vocabularies = (
        {0: result_column.vocabularies[position]} if position in result_column.vocabularies else {}
    )
    leaf.plain_leaves = frozenset([0] if position in result_column.plain_leaves else [])
    leaf.trimmed_leaves = frozenset([0] if position in result_column.trimmed_leaves else [])
    return leaf

"""Describes a column of the result: its field, and the field that stands for it in each file."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping
from types import MappingProxyType
from typing import Any

from parquet_vec.format.footer import Footer
from parquet_vec.format.schema.field_trees import flat_fields, stored_leaves
from parquet_vec.format.schema.types import ColumnDescriptor, Field
from parquet_vec.system.lazy import cached_property
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.operations.combine import flat_vectors, map_children

_MOST_CATEGORIES_IN_BATCH = 1 << 16  # past this, converting each batch would cost more than its rows do
StoredFields = dict[int, tuple[str, Field]]
"""By the id of each schema that has a column, the name of a file with that schema, and its field there."""


class ResultColumn:
    """A column of the result."""

    vocabularies: Mapping[int, ColumnVector] = MappingProxyType({})
    """The labels that `read_dictionary` gives in advance, by the leaf's position in the field."""
    plain_leaves: frozenset[int] = frozenset()
    """The positions of the leaves that are read as dictionaries, but were not saved as categoricals."""
    trimmed_leaves: frozenset[int] = frozenset()
    """The positions of the leaves that are dictionaries only because `read_dictionary` asks for it.

    A read that drops rows removes their unused labels, and renumbers their codes.
    """
    is_checked = False
    """Whether the rows must be checked against the `schema` option, which forbids nulls or fixes a length."""
    stable_encoders: dict[int, Any] | None = None
    """The dictionary encoders of the leaves, if a stream has a plan for every few files and they
    share those.
    """

    def __init__(
        self, field: Field, stored: dict[int, Field], partition_values: ColumnVector | None = None
    ) -> None:
        self.field = field
        self.stored = stored
        """By the id of each schema that has the column, its field with that schema's levels and leaves."""
        self.partition_values = partition_values
        """For a partition column, each file's value, which stands in where the file lacks the column."""

    def in_file(self, footer: Footer) -> Field | None:
        """Return the field as a file stores it, or None if the file lacks the column.

        Files that store it alike give the same object.
        """
        return self.stored.get(id(footer.schema))

    def mark_dictionaries(self, vector: ColumnVector, is_batch: bool) -> None:
        """Tell the column's dictionary vectors which unused labels their pickles and exports keep."""
        for position, leaf in enumerate(flat_vectors(vector)):
            is_large = is_batch and leaf.type.dictionary and leaf.label_count > _MOST_CATEGORIES_IN_BATCH
            if is_large or position in self.plain_leaves:
                leaf.fixed_labels = len(self.vocabularies.get(position, ()))

    def without_dropped_labels(self, vector: ColumnVector) -> ColumnVector:
        """Return some rows of the column without the labels that only other rows used.

        A vocabulary stays whole.
        """
        return self._trimmed(vector, itertools.count()) if self.trimmed_leaves else vector

    def _trimmed(self, vector: Any, positions: Iterator[int]) -> ColumnVector:
        if vector.type.is_nested:
            return map_children(vector, lambda child: self._trimmed(child, positions))
        position = next(positions)
        if position not in self.trimmed_leaves:
            return vector
        return vector.without_unused_labels(len(self.vocabularies.get(position, ())))

    def leaves(self) -> Iterator[ColumnDescriptor]:
        """Yield the column's leaves in all the files."""
        distinct = {id(field): field for field in self.stored.values()}
        return (leaf for field in distinct.values() for leaf in field.leaves())


class UnitedResultColumn(ResultColumn):
    """A nested column whose fields are the union of those that its files store.

    Each file's entry in `stored` has the fields of all the files, which is slow to make if there are many. So
    the entries are made only when the column's values are read.
    """

    def __init__(self, field: Field, found: StoredFields) -> None:
        self.field = field
        self.partition_values = None
        self._found = found

    @cached_property
    def stored(self) -> dict[int, Field]:  # type: ignore[override]
        from parquet_vec.files.schemas.conforming import conform_all

        return conform_all(self._found, self.field)

    @cached_property
    def plain_leaves(self) -> frozenset[int]:  # type: ignore[override]
        return find_plain_leaves(self, self._found)

    def leaves(self) -> Iterator[ColumnDescriptor]:
        return (leaf for _, field in self._found.values() for leaf in field.leaves())


def stored_columns(result_columns: Iterable[ResultColumn], footer: Footer) -> list[ColumnDescriptor]:
    """Return the leaves that a file stores for some result columns."""
    fields = filter(None, (result_column.in_file(footer) for result_column in result_columns))
    return [leaf for field in fields for leaf in field.leaves()]


def dictionary_leaves(field: Field) -> frozenset[int]:
    """Return the positions of a field's leaves that have dictionary types."""
    return frozenset(position for position, leaf in enumerate(flat_fields(field)) if leaf.type.dictionary)


def find_plain_leaves(result_column: ResultColumn, found: StoredFields) -> frozenset[int]:
    """Return the dictionary leaves with labels from directories, or from a file with no categorical."""
    type = result_column.field.type
    leaves = dictionary_leaves(result_column.field) if type.dictionary or type.children else frozenset()
    if not leaves or result_column.partition_values is not None:
        return leaves
    plain = set(result_column.trimmed_leaves)
    for schema_id, conformed in result_column.stored.items():
        saved = {leaf.index: leaf.logical_type for leaf in found[schema_id][1].leaves()}
        for position, leaf in stored_leaves(conformed):
            if position in leaves and not (saved[leaf.index].dictionary or saved[leaf.index].kind == "null"):
                plain.add(position)
    return frozenset(plain)

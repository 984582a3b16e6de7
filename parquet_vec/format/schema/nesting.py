"""Builds nested fields from the footer's flat list of schema elements.

Lists and maps follow the backward-compatibility rules in the specification's LogicalTypes.md.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

from parquet_vec.errors import CorruptFileError, LimitExceededError, Limits
from parquet_vec.format.enums import OPTIONAL, REPEATED, REQUIRED, PhysicalType
from parquet_vec.format.schema.annotations import leaf_type
from parquet_vec.format.schema.types import ColumnDescriptor, DataType, Field, as_variant
from parquet_vec.format.structs import SchemaElement

_MAP, _MAP_KEY_VALUE, _LIST = 1, 2, 3
_PHYSICAL_TYPES = {int(member): member for member in PhysicalType}
_FIXED_LENGTH = PhysicalType.FIXED_LEN_BYTE_ARRAY
_MAX_DEPTH = 120  # keeps levels in one byte, and recursion within Python's default limit
# Each leaf's path repeats the names of its groups, so a small footer could describe gigabytes of paths.
_PATH_CHARACTERS = 1 << 24
_PATH_CHARACTERS_PER_ELEMENT = 1 << 10


@dataclass(slots=True)
class _Ancestry:
    """The dotted path and the levels that an element gets from its ancestors."""

    prefix: str = ""
    definition: int = 0
    repetition: int = 0
    slot_definition: int = 0
    names: tuple[str, ...] = ()

    def inside(self, element: SchemaElement) -> _Ancestry:
        """Return the ancestry of the element's children."""
        prefix = f"{self.prefix}{element.name}."
        names = (*self.names, element.name)
        if element.repetition_type == REPEATED:
            return _Ancestry(prefix, self.definition + 1, self.repetition + 1, self.definition + 1, names)
        definition = self.definition + 1 if element.repetition_type == OPTIONAL else self.definition
        return _Ancestry(prefix, definition, self.repetition, self.slot_definition, names)


_ROOT = _Ancestry()


def _is_flat(elements: Sequence[SchemaElement]) -> bool:
    leaves = [element for element in elements if element.num_children <= 0 and element.type is not None]
    return 0 < elements[0].num_children == len(leaves) == len(elements) - 1


class SchemaTree:
    """The tree of a footer's schema elements.

    Its shape is checked at once, but fields are built on demand.
    """

    def __init__(self, elements: Sequence[SchemaElement], limits: Limits) -> None:
        if not elements:
            raise CorruptFileError("the footer has no schema")
        self._elements = elements
        self._limits = limits
        self._children: dict[int, list[int]] = {}
        self._leaf_numbers: dict[int, int] = {}
        self._built: dict[int, Field] = {}
        self._spare_characters = _PATH_CHARACTERS + _PATH_CHARACTERS_PER_ELEMENT * len(elements)
        if _is_flat(elements):  # thousands of columns are common, and need no walk
            self._children[0] = list(range(1, len(elements)))
            self._leaf_numbers = dict(zip(self._children[0], count()))
        elif self._read_group(0, 0, 0) != len(elements):
            raise CorruptFileError("the schema has elements outside its root")
        self._columns = self._children[0]
        self.names = [elements[position].name for position in self._columns]
        self.leaf_count = len(self._leaf_numbers)

    def _read_group(self, group: int, depth: int, prefix_length: int) -> int:
        """Record the children of the group at a position, and return the position after its subtree."""
        self._limits.check("nesting_depth", depth, "the schema's depth")
        if depth > _MAX_DEPTH:
            raise LimitExceededError(f"the schema is more than {_MAX_DEPTH} groups deep")
        elements = self._elements
        leaf_numbers = self._leaf_numbers
        children = []
        position = group + 1
        for _ in range(elements[group].num_children):
            if position == len(elements):
                raise CorruptFileError("the schema has fewer elements than its groups claim")
            child = position
            element = elements[child]
            if element.num_children <= 0 and element.type is not None:
                leaf_numbers[child] = len(leaf_numbers)
                position += 1
            else:
                position = self._read_group(child, depth + 1, prefix_length + len(element.name) + 1)
                if not self._children[child]:  # a group without leaves stores nothing
                    continue
            children.append(child)
        self._children[group] = children
        self._spare_characters -= prefix_length * len(children)
        if self._spare_characters < 0:
            problem = f"{len(children):,} fields share a path of {prefix_length:,} characters"
            raise LimitExceededError(f"the schema's paths are too long: {problem}")
        return position

    def field(self, number: int) -> Field:
        """Build the top-level column of that number."""
        if number not in self._built:  # files with the same schema share a tree
            self._built[number] = self._field(self._columns[number], _ROOT)
        return self._built[number]

    def _field(self, position: int, ancestry: _Ancestry) -> Field:
        element = self._elements[position]
        if element.repetition_type not in (REQUIRED, OPTIONAL, REPEATED):
            raise CorruptFileError(f"unknown repetition {element.repetition_type}", column=element.name)
        value = self._value(position, ancestry)
        if element.repetition_type != REPEATED:
            return value
        # Outside a list or map annotation, a repeated field is a required list of required items.
        return Field(element.name, DataType("list", children=(value,)), False, ancestry.definition)

    def _value(self, position: int, ancestry: _Ancestry) -> Field:
        """Build the field for a single occurrence of an element, ignoring whether the element repeats."""
        element = self._elements[position]
        inner = ancestry.inside(element)
        column = None
        if position in self._leaf_numbers:
            column = self._leaf(position, inner)
            type = column.logical_type
        else:
            type = self._group_type(position, inner)
        nullable = element.repetition_type == OPTIONAL
        return Field(element.name, type, nullable, inner.definition, column, element.field_id)

    def _leaf(self, position: int, inner: _Ancestry) -> ColumnDescriptor:
        element = self._elements[position]
        path = inner.prefix[:-1]
        physical = _PHYSICAL_TYPES.get(element.type)  # type: ignore[arg-type]
        if physical is None:
            raise CorruptFileError(f"unknown physical type {element.type}", column=path)
        length = element.type_length if physical is _FIXED_LENGTH else 0
        if physical is _FIXED_LENGTH and length <= 0:
            raise CorruptFileError(f"fixed-length values of {length} bytes", column=path)
        type, known_order, refusal = leaf_type(element)
        number = self._leaf_numbers[position]
        column = ColumnDescriptor(
            number, path, physical, length, inner.definition, inner.repetition, inner.slot_definition,
            type, type, known_order, refusal,
        )  # fmt: skip
        column.stored_path = inner.names  # a keyword would double the cost of the call
        return column

    def _group_type(self, position: int, inner: _Ancestry) -> DataType:
        element = self._elements[position]
        children = self._children[position]
        if len(children) == 1 and self._elements[children[0]].repetition_type == REPEATED:
            logical = element.logical_type
            converted = element.converted_type
            if converted in (_MAP, _MAP_KEY_VALUE) or (logical and logical.map):
                return self._map_type(element, children[0], inner)
            if converted == _LIST or (logical and logical.list):
                return self._list_type(element, children[0], inner)
        struct = self._struct_type(position, inner)
        return as_variant(struct) if element.logical_type and element.logical_type.variant else struct

    def _struct_type(self, position: int, inner: _Ancestry) -> DataType:
        return DataType("struct", children=tuple([self._field(c, inner) for c in self._children[position]]))

    def _list_type(self, group: SchemaElement, repeated: int, inner: _Ancestry) -> DataType:
        """Return the type of a LIST group, whose repeated child either wraps the item or is the item."""
        element = self._elements[repeated]
        children = self._children.get(repeated, [])
        is_wrapper = (
            len(children) == 1
            and self._elements[children[0]].repetition_type != REPEATED
            and element.name not in ("array", f"{group.name}_tuple")
        )
        item = self._field(children[0], inner.inside(element)) if is_wrapper else self._value(repeated, inner)
        return DataType("list", children=(item,))

    def _map_type(self, group: SchemaElement, repeated: int, inner: _Ancestry) -> DataType:
        if len(self._children.get(repeated, ())) != 2:  # without values, a map is a list of its keys
            return self._list_type(group, repeated, inner)
        element = self._elements[repeated]
        ancestry = inner.inside(element)
        entry = Field(element.name, self._struct_type(repeated, ancestry), False, ancestry.definition)
        return DataType("map", children=(entry,))

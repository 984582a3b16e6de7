"""Logical types, the fields that carry them, and the leaf columns that store them."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from parquet_vec.errors import printable
from parquet_vec.format.enums import PhysicalType
from parquet_vec.format.schema.crs import crs_name, is_same_crs

Kind = Literal[
    "null", "bool", "int", "uint", "float", "decimal", "date", "time", "timestamp", "duration", "interval",
    "string", "json", "binary", "fixed_binary", "uuid", "list", "map", "struct",
]  # fmt: skip
_ARROW_FLOATS = {16: "halffloat", 32: "float", 64: "double"}
_MOST_DIGITS_IN_128_BITS = 38


class Extension(NamedTuple):
    """A meaning that is given to bytes or a struct, under the name of Arrow's extension type for it.

    Variants and geometries are described in this way, so the read path needs no case for them.
    """

    name: str
    crs: str | None = None
    edges: str | None = None

    def __str__(self) -> str:
        if self in (VARIANT, TO_UNSHRED):
            return "variant"
        shape = "" if self.name == WKB else f"<{self.name.partition('.')[2]}>"
        details = printable(f"{crs_name(self.crs)}, {self.edges}")
        return f"{'geometry' if self.edges == 'planar' else 'geography'}{shape}({details})"

    def agrees_with(self, other: Extension) -> bool:
        """Return whether the same stored values have the same meaning under both extensions."""
        return (self.name, self.edges) == (other.name, other.edges) and is_same_crs(self.crs, other.crs)


WKB = "geoarrow.wkb"
VARIANT = Extension("arrow.parquet.variant")
TO_UNSHRED = Extension("variant to unshred")
"""Marks a shredded variant whose third field, `typed_value`, is encoded into `value` as it is read."""


class DataType(NamedTuple):
    """What a vector's values mean."""

    kind: Kind
    bits: int = 0
    """The width of a number, date or time; for a decimal, of the integer that holds it (32 to 256)."""
    unit: str | None = None
    """`"s"`, `"ms"`, `"us"` or `"ns"`."""
    tz: str | None = None
    precision: int | None = None
    scale: int | None = None
    length: int | None = None
    """The bytes in a fixed binary, UUID or interval; the items in a fixed-size list."""
    children: tuple[Field, ...] = ()
    """A struct's fields; a list's item; a map's entry, which is a struct of key and value."""
    dictionary: bool = False
    """Whether the values come as codes into a dictionary."""
    ordered: bool = False
    """Whether that dictionary's order has a meaning."""
    extension: Extension | None = None
    """Set for a variant or a geometry. The other members then describe how its values are stored."""

    @property
    def is_variant(self) -> bool:
        """Whether this is a VARIANT, which is stored as a struct."""
        return self.extension == VARIANT

    @property
    def crs(self) -> str | None:
        """A geometry's coordinate reference system, as a name or as PROJJSON; None if it is unknown."""
        return self.extension.crs if self.extension else None

    @property
    def edges(self) -> str | None:
        """How a geometry's vertices are joined: `"planar"`, `"spherical"` or a geodesic formula's name."""
        return self.extension.edges if self.extension else None

    @property
    def is_nested(self) -> bool:
        """Whether this is a list, map or struct."""
        return self.kind in ("list", "map", "struct")

    @property
    def is_text(self) -> bool:
        """Whether the values are UTF-8."""
        return self.kind in ("string", "json")

    def as_values(self) -> DataType:
        """Return the type of a dictionary's entries. Any other type is returned unchanged."""
        return self._replace(dictionary=False, ordered=False) if self.dictionary else self

    def __str__(self) -> str:
        if self.dictionary:
            return f"dictionary<{self.as_values()}{', ordered' if self.ordered else ''}>"
        if self.extension:
            return str(self.extension)
        match self.kind:
            case "int" | "uint" | "float":
                return f"{self.kind}{self.bits}"
            case "decimal":
                return f"decimal({self.precision}, {self.scale})"
            case "time" | "timestamp" | "duration":
                return f"{self.kind}[{self.unit}{f', {printable(self.tz)}' if self.tz else ''}]"
            case "fixed_binary":
                return f"binary[{self.length}]"
            case "list":
                return f"list<{self.children[0].type}>{'' if self.length is None else f'[{self.length}]'}"
            case "map":
                return f"map<{', '.join(str(part.type) for part in self.children[0].type.children)}>"
            case "struct":
                return f"struct<{', '.join(f'{printable(c.name)}: {c.type}' for c in self.children)}>"
        return self.kind

    def __repr__(self) -> str:
        return str(self)

    def __eq__(self, other: object) -> bool:
        """Compare with a type of ours, or with the pyarrow type that `to_arrow` gives by default."""
        if isinstance(other, DataType):
            return tuple.__eq__(self, other)
        return _as_pyarrow(Field("", self)).type == other if is_pyarrow(other, "DataType") else NotImplemented

    def __ne__(self, other: object) -> bool:
        return not self == other  # the inherited `tuple.__ne__` would ignore our `__eq__`

    def __hash__(self) -> int:
        return hash(_arrow_spelling(self)) if self.children else _flat_hash(self[:])


@lru_cache(maxsize=1024)
def _flat_hash(members: tuple[Any, ...]) -> int:
    return hash(_arrow_spelling(DataType(*members)))


def is_pyarrow(value: object, class_name: str) -> bool:
    """Return whether a value is of a pyarrow class, without importing pyarrow."""
    return isinstance(value, getattr(sys.modules.get("pyarrow"), class_name, ()))


def _as_pyarrow(field: Field) -> Any:
    from parquet_vec.interop.arrow.to_arrow import to_arrow_field

    return to_arrow_field(field)


NULL = DataType("null")
BOOL = DataType("bool")
STRING = DataType("string")
BINARY = DataType("binary")
INT32 = DataType("int", 32)
INT64 = DataType("int", 64)
FLOAT16 = DataType("float", 16, length=2)
FLOAT32 = DataType("float", 32)
FLOAT64 = DataType("float", 64)
DATE = DataType("date", 32)
JSON = DataType("json")
UUID = DataType("uuid", length=16)


def as_variant(struct: DataType) -> DataType:
    """Return the struct marked as a variant if it has the fields of one, and otherwise unchanged."""
    kinds = {child.name: child.type.kind for child in struct.children}
    has_value = kinds["value"] == "binary" if "value" in kinds else "typed_value" in kinds
    return struct._replace(extension=VARIANT) if has_value and kinds.get("metadata") == "binary" else struct


@dataclass(slots=True, unsafe_hash=True)
class ColumnDescriptor:
    """A leaf of a file's schema: one column chunk in each row group."""

    index: int
    """The position among the file's leaves."""
    path: str
    """The names from the root down, joined by dots."""
    physical_type: PhysicalType
    length: int
    """The bytes in a FIXED_LEN_BYTE_ARRAY value."""
    max_definition_level: int
    max_repetition_level: int
    slot_definition_level: int
    """The lowest definition level at which an entry has a slot in the leaf's vector.

    An entry with a lower level stands for a list that is null or empty.
    """
    stored_type: DataType
    """The type that the file's annotation gives."""
    logical_type: DataType
    """The type of the vector that a read gives, after embedded hints and read options."""
    known_order: bool = True
    """False if the annotation's sort order is unknown or undefined, so that its statistics cannot be used."""
    refusal: str | None = None
    """Why the values cannot be read, if their annotation is invalid.

    Both types are then the physical type.
    """
    may_drop_digits: bool = False
    """Whether the user chose an INT96 column's unit, so that finer digits are dropped and not refused."""
    julian_zone: str | None = None
    """The writer's time zone, if the dates or timestamps are stored in Spark's old calendar."""
    variant_path: tuple[str, ...] | None = None
    """For a column that is a path into a variant, the keys of that path which this file does not shred.

    It is set on the variant's `metadata` leaf.
    """
    stored_path: tuple[str, ...] = field(default=(), compare=False, repr=False)
    """The names from the root down. Unlike `path`, this is unambiguous when a name holds a dot."""

    @property
    def name(self) -> str:
        """The leaf's own name, which ends its path."""
        return self.stored_path[-1] if self.stored_path else self.path


@dataclass(slots=True, unsafe_hash=True)
class Field:
    """A named column, or a named part of a nested one. Fields are equal if name, type and nullability are."""

    name: str
    type: DataType
    nullable: bool = True
    definition_level: int = field(default=0, compare=False, repr=False)
    """The level from which the field is not null."""
    column: ColumnDescriptor | None = field(default=None, compare=False, repr=False)
    """Where a leaf is stored. None for nested fields, and for those that the file does not store."""
    field_id: int | None = field(default=None, compare=False, repr=False)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Field):
            return (self.name, self.type, self.nullable) == (other.name, other.type, other.nullable)
        return _as_pyarrow(self) == other if is_pyarrow(other, "Field") else NotImplemented

    def leaves(self) -> Iterator[ColumnDescriptor]:
        """Yield the stored leaves at or below this field, in order."""
        if self.column is not None:
            yield self.column
        for child in self.type.children:
            yield from child.leaves()

    def with_type(self, type: DataType) -> Field:
        """Return a copy of this field that is read as another type."""
        column = self.column and replace(self.column, logical_type=type)
        return Field(self.name, type, self.nullable, self.definition_level, column, self.field_id)

    def with_children(self, children: tuple[Field, ...]) -> Field:
        """Return a copy of this nested field with other children."""
        return self.with_type(self.type._replace(children=children))


ENCODED_VARIANT = as_variant(
    DataType("struct", children=(Field("metadata", BINARY, nullable=False), Field("value", BINARY)))
)
"""The type that holds any variant, however it is shredded."""


def _arrow_spelling(type: DataType) -> str:
    """Return the text that pyarrow prints for the type that this one equals.

    pyarrow hashes that text, and equal objects must have equal hashes, so `DataType` hashes it too.
    """
    if type.dictionary:
        values = _arrow_spelling(type.as_values())
        return f"dictionary<values={values}, indices=int32, ordered={type.ordered:d}>"
    match type.kind:
        case "int" | "uint":
            return f"{type.kind}{type.bits}" if type.bits <= 64 else "decimal128(38, 0)"
        case "float":
            return _ARROW_FLOATS[type.bits]
        case "decimal":
            is_wide = type.bits > 128 or (type.precision or 0) > _MOST_DIGITS_IN_128_BITS
            return f"decimal{256 if is_wide else 128}({type.precision}, {type.scale})"
        case "date":
            return "date32[day]"
        case "time":
            return f"time{type.bits}[{type.unit}]"
        case "timestamp" | "duration":
            return f"{type.kind}[{type.unit}, tz={type.tz}]" if type.tz else f"{type.kind}[{type.unit}]"
        case "fixed_binary" | "interval":
            return f"fixed_size_binary[{type.length}]"
        case "json" | "uuid":
            return f"extension<arrow.{type.kind}>"
        case "list":
            item = _field_spelling("item", type.children[0])
            return f"list<{item}>" if type.length is None else f"fixed_size_list<{item}>[{type.length}]"
        case "map":
            return f"map<{', '.join(_arrow_spelling(part.type) for part in type.children[0].type.children)}>"
        case "struct":
            return f"struct<{', '.join(_field_spelling(child.name, child) for child in type.children)}>"
    return type.kind


def _field_spelling(name: str, field: Field) -> str:
    return f"{name}: {_arrow_spelling(field.type)}{'' if field.nullable else ' not null'}"

"""Finds one type for a column that files store with different types."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from parquet_vec.errors import ParquetError
from parquet_vec.format.schema import types
from parquet_vec.format.schema.annotations import MAX_DECIMAL_DIGITS, decimal_of
from parquet_vec.format.schema.schema import occurrences
from parquet_vec.format.schema.times import PER_SECOND
from parquet_vec.format.schema.types import DataType, Extension, Field

_INTEGERS = {"int", "uint"}


class _ConflictError(Exception):
    """Two types have no common one. `path` names the struct fields that lead to them."""

    def __init__(self, left: DataType, right: DataType) -> None:
        self.left = left
        self.right = right
        self.path: list[str] = []


def unify(fields: list[tuple[str, Field]]) -> Field:
    """Return a field that holds the values of each (file name, field), or raise and name two files."""
    files: dict[Field, str] = {}
    for file, field in fields:
        files.setdefault(field, file)
    try:
        return _merge(list(files))
    except _ConflictError:
        raise _explain(files) from None


def _conflict_among(fields: Sequence[Field]) -> _ConflictError | None:
    try:
        _merge(fields)
    except _ConflictError as conflict:
        return conflict
    return None


def _explain(files: dict[Field, str]) -> ParquetError:
    """Return the error for a conflict.

    It names the first file that conflicts, and an earlier one that it conflicts with.
    """
    fields = list(files)
    position = bisect_left(
        range(len(fields)), True, key=lambda last: bool(_conflict_among(fields[: last + 1]))
    )
    field = fields[position]
    for earlier in fields[:position]:
        if conflict := _conflict_among([earlier, field]):
            break
    conflict = conflict or _conflict_among(fields[: position + 1])
    assert conflict
    problem = f"it is {conflict.right} here but {conflict.left} in {files[earlier]}, and no type holds both"
    column = ".".join([field.name, *conflict.path])
    return ParquetError(f"{problem} exactly", files[field], column=column).advising("see the schema option")


def _merge(fields: Sequence[Field]) -> Field:
    """Return the field that holds the values of all the fields.

    They are merged all at once. Merging pair by pair would copy a growing struct again for each file.
    """
    typed = [field for field in fields if field.type.kind != "null"] or [fields[-1]]
    is_nullable = len(typed) < len(fields) or any(field.nullable for field in typed)
    first, *others = typed
    if not others:
        return replace(first, nullable=is_nullable)
    own_types = [field.type for field in typed]
    type = _nested(own_types) if first.type.is_nested else reduce(_flat, own_types)
    return replace(first.with_type(type), nullable=is_nullable)


def _common_extension(left: DataType, right: DataType) -> Extension | None:
    """Return the extension that two types share.

    A geometry beside plain bytes becomes plain bytes. Geometries of two reference systems conflict.
    """
    ours = left.extension
    theirs = right.extension
    if not (ours and theirs):
        return None
    if not ours.agrees_with(theirs):
        raise _ConflictError(left, right)
    return ours


def _nested(nested: Sequence[DataType]) -> DataType:
    """Return the common type of some lists, maps, structs or variants."""
    common = nested[0]
    for other in nested[1:]:
        if common.kind != other.kind or common.is_variant != other.is_variant:
            raise _ConflictError(common, other)
        common = common._replace(
            extension=_common_extension(common, other),
            length=common.length if common.length == other.length else None,
        )
    if common.is_variant:
        return common if all(other == common for other in nested) else _encoded_variant(common)
    if common.kind == "struct":
        return common._replace(children=_struct_children(nested))
    items = [type.children[0] for type in nested]
    if common.kind == "map":  # writers name a map's parts as they like
        parts = tuple(map(_merge, zip(*map_parts(*items), strict=True)))
        return common._replace(children=(items[0].with_children(parts),))
    return common._replace(children=(_merge(items),))


def _encoded_variant(variant: DataType) -> DataType:
    """Return a variant's unshredded type, the only one that suits files that shred differently."""
    children = {child.name: child for child in variant.children}
    encoded = (
        replace(children.get(f.name, f), type=f.type, nullable=f.nullable)
        for f in types.ENCODED_VARIANT.children
    )
    return variant._replace(children=tuple(encoded))


def map_parts(*entries: Field) -> list[tuple[Field, ...]]:
    """Return the key field and the value field of each map's entry."""
    return [entry.type.children for entry in entries]


def _struct_children(structs: Sequence[DataType]) -> tuple[Field, ...]:
    """Return the fields of all the structs, matched by name. A field that some lack becomes nullable."""
    namesakes: dict[tuple[str, int], list[Field]] = defaultdict(list)
    for struct in structs:
        for occurrence, child in by_name(struct).items():
            namesakes[occurrence].append(child)
    children = []
    for (name, _), fields in namesakes.items():
        try:
            child = _merge(fields)
        except _ConflictError as conflict:
            conflict.path.insert(0, name)
            raise
        children.append(child if len(fields) == len(structs) else replace(child, nullable=True))
    return tuple(children)


def by_name(struct: DataType) -> dict[tuple[str, int], Field]:
    """Return a struct's fields by their name and its occurrence, since a name can repeat."""
    return dict(zip(occurrences(child.name for child in struct.children), struct.children, strict=True))


def _flat(left: DataType, right: DataType) -> DataType:
    common = _common_values(left.as_values(), right.as_values())
    if common is None:
        raise _ConflictError(left, right)
    return common._replace(
        dictionary=left.dictionary or right.dictionary,
        ordered=left.ordered and right.ordered,
        extension=_common_extension(left, right),
    )


def _common_values(left: DataType, right: DataType) -> DataType | None:
    """Return the narrowest type that holds the values of two flat types, or None if there is none."""
    kinds = {left.kind, right.kind}
    if left == right:
        return left
    if any(side.kind == "uint" and side.bits > 64 for side in (left, right)) and kinds != {"uint"}:
        return None  # no other type holds it
    if kinds <= _INTEGERS:
        return _common_integer(left, right)
    if kinds <= {"float", *_INTEGERS}:
        # A float holds every integer of half its width. A wider one is checked as it is read, since
        # pandas writes floats wherever a column of integers has a null.
        bits = max(32, *(side.bits if side.kind == "float" else 2 * side.bits for side in (left, right)))
        return DataType("float", min(bits, 64)) if max(left.bits, right.bits) <= 64 else None
    if kinds <= {"decimal", *_INTEGERS}:
        return _common_decimal(left, right)
    if kinds <= {"string", "json", "binary"}:
        return types.BINARY if "binary" in kinds else types.STRING
    if len(kinds) == 1 and left.unit and (left.tz is None) == (right.tz is None):
        finer = max(left, right, key=lambda side: PER_SECOND[side.unit or "s"])
        return finer if left.tz == right.tz else finer._replace(tz="UTC")
    return None


def _common_integer(left: DataType, right: DataType) -> DataType | None:
    if left.kind == right.kind:
        return left._replace(bits=max(left.bits, right.bits))
    bits = max(side.bits if side.kind == "int" else 2 * side.bits for side in (left, right))
    return DataType("int", bits) if bits <= 64 else None


def _common_decimal(left: DataType, right: DataType) -> DataType | None:
    scale = max(left.scale or 0, right.scale or 0)
    precision = scale + max(_whole_digits(left), _whole_digits(right))
    if precision > MAX_DECIMAL_DIGITS:
        return None
    return decimal_of(precision, scale)


def _whole_digits(type: DataType) -> int:
    """Return how many digits a decimal or an integer type can have before the point."""
    if type.precision is not None:
        return type.precision - (type.scale or 0)
    value_bits = type.bits - 1 if type.kind == "int" else type.bits
    return len(str(1 << value_bits))

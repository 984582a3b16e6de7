"""One type for a column that files store differently."""

from __future__ import annotations

from dataclasses import replace

from parquet_vec.errors import ParquetError
from parquet_vec.format import types
from parquet_vec.format.annotations import MAX_DECIMAL_DIGITS, decimal_of
from parquet_vec.format.schema import occurrences
from parquet_vec.format.times import PER_SECOND
from parquet_vec.format.types import DataType, Extension, Field

_INTEGERS = {"int", "uint"}


class _ConflictError(Exception):
    """Two types have no common one. `path` names the struct fields that lead to them."""

    def __init__(self, left: DataType, right: DataType) -> None:
        self.left, self.right = left, right
        self.path: list[str] = []


def unify(fields: list[tuple[str, Field]]) -> Field:
    """The field that holds every value of each (file name, field), or an error that names two files."""
    files: dict[Field, str] = {}
    for file, field in fields:
        files.setdefault(field, file)
    common, *others = files
    for field in others:
        try:
            common = _merge(common, field)
        except _ConflictError as conflict:
            raise _explain(conflict, field, files) from None
    return common


def _explain(conflict: _ConflictError, field: Field, files: dict[Field, str]) -> ParquetError:
    """Blame the first earlier file that conflicts by itself, or else the one just before."""
    distinct = list(files)
    for earlier in distinct[: distinct.index(field)]:
        try:
            _merge(earlier, field)
        except _ConflictError as own:
            conflict = own
            break
    problem = f"it is {conflict.right} here but {conflict.left} in {files[earlier]}, and no type holds both"
    return ParquetError(
        f"{problem} exactly; see the schema option",
        files[field],
        column=".".join([field.name, *conflict.path]),
    )


def _merge(left: Field, right: Field) -> Field:
    if "null" in (left.type.kind, right.type.kind):
        return replace(right if left.type.kind == "null" else left, nullable=True)
    type = _nested(left.type, right.type) if left.type.is_nested else _flat(left.type, right.type)
    type = type._replace(extension=_common_extension(left.type, right.type))
    return replace(left.with_type(type), nullable=left.nullable or right.nullable)


def _common_extension(left: DataType, right: DataType) -> Extension | None:
    """A geometry beside plain bytes is plain bytes. Coordinates of two systems must not pass for one."""
    ours, theirs = left.extension, right.extension
    if not (ours and theirs):
        return None
    if not ours.agrees_with(theirs):
        raise _ConflictError(left, right)
    return ours


def _nested(left: DataType, right: DataType) -> DataType:
    if left.kind != right.kind or left.is_variant != right.is_variant:
        raise _ConflictError(left, right)
    if left.is_variant:  # each file may be shredded in its own way, and then only encoded values suit all
        own = {child.name: child for child in left.children}
        encoded = (
            replace(own.get(f.name, f), type=f.type, nullable=f.nullable)
            for f in types.ENCODED_VARIANT.children
        )
        return left if left == right else left._replace(children=tuple(encoded))
    if left.kind == "struct":
        return left._replace(children=_struct_children(left, right))
    ours, theirs = left.children[0], right.children[0]
    if left.kind == "map":  # writers name a map's parts as they like
        return left._replace(children=(ours.with_children(tuple(map(_merge, *map_parts(ours, theirs)))),))
    return left._replace(
        children=(_merge(ours, theirs),), length=left.length if left.length == right.length else None
    )


def map_parts(*entries: Field) -> list[tuple[Field, ...]]:
    """The key and the value of each map's entry."""
    return [entry.type.children for entry in entries]


def _struct_children(left: DataType, right: DataType) -> tuple[Field, ...]:
    ours, theirs = by_name(left), by_name(right)
    children = []
    for key, child in (ours | theirs).items():
        try:
            in_both = key in ours and key in theirs
            children.append(_merge(ours[key], child) if in_both else replace(child, nullable=True))
        except _ConflictError as conflict:
            conflict.path.insert(0, child.name)
            raise
    return tuple(children)


def by_name(struct: DataType) -> dict[tuple[str, int], Field]:
    """A struct's fields by name and, since a name can repeat, its occurrence."""
    return dict(zip(occurrences(child.name for child in struct.children), struct.children, strict=True))


def _flat(left: DataType, right: DataType) -> DataType:
    common = _common_values(left.as_values(), right.as_values())
    if common is None:
        raise _ConflictError(left, right)
    return common._replace(
        dictionary=left.dictionary or right.dictionary, ordered=left.ordered and right.ordered
    )


def _common_values(left: DataType, right: DataType) -> DataType | None:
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
    if type.precision is not None:
        return type.precision - (type.scale or 0)
    return len(str(1 << type.bits - (type.kind == "int")))

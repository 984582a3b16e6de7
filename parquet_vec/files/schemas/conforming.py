"""Fits each file's field to the shape and types of the result's field, keeping the file's own levels."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from parquet_vec.errors import ParquetError, UnsupportedFeatureError
from parquet_vec.files.schemas.union import by_name, map_parts
from parquet_vec.format.enums import PhysicalType
from parquet_vec.format.schema import types
from parquet_vec.format.schema.field_trees import absent
from parquet_vec.format.schema.types import TO_UNSHRED, DataType, Extension, Field


def conform(stored: Field, target: Field) -> Field:
    """Return a file's field, with its own levels and leaves, in the shape of a united or declared field."""
    if stored.type.kind == "null" and target.type.kind != "null":
        return absent(target)
    return _conform(stored, target)


def _conform(stored: Field, target: Field) -> Field:
    if stored.type.kind == "null":
        # The leaf stays of the null type. It is read only for its levels, which shape what is around it.
        conformed = replace(stored, type=absent(target).type)
    elif not _is_of_shape(stored.type, target.type):
        if stored.type.is_variant and target.type.is_variant:
            raise ParquetError('it is not shredded here as the schema says; declare it as "variant"')
        raise ParquetError(f"it is {stored.type} here, which cannot be read as {target.type}")
    elif not target.type.is_nested:
        conformed = stored.with_type(target.type)
        if conformed.column and stored.type.kind == "duration":
            conformed.column.stored_type = stored.type.as_values()  # the annotation has no unit to cast from
        column = conformed.column
        if column and column.physical_type is PhysicalType.INT96:
            needs_nanoseconds = target.type.unit == "ns" and not column.may_drop_digits
            if needs_nanoseconds and column.stored_type.unit:
                column.stored_type = column.stored_type._replace(unit="ns")
    else:
        conformed = stored.with_children(_conform_children(stored.type, target.type))
        conformed.type = conformed.type._replace(length=target.type.length, extension=target.type.extension)
        if target.type.is_variant and not _shredded(target.type) and (typed := _shredded(stored.type)):
            conformed.type = _to_unshred(conformed.type, typed)
    return replace(conformed, name=target.name, nullable=target.nullable)


def _is_of_shape(stored: DataType, target: DataType) -> bool:
    """Return whether a stored type can be read as the target at this level of nesting."""
    if stored.extension and target.extension and _contradict(stored.extension, target.extension):
        return False
    if not (stored.is_nested or target.is_nested):
        return True
    if stored.is_variant and _shredded(target) != _shredded(stored):
        return target.is_variant and not _shredded(target)  # a struct of other fields would lose values
    return stored.kind == target.kind


def _contradict(ours: Extension, theirs: Extension) -> bool:
    """Return whether two extension types conflict.

    Coordinates must not pass for those of another reference system, but an unknown system conflicts with
    none.
    """
    return not ours.agrees_with(theirs if ours.crs and theirs.crs else theirs._replace(crs=ours.crs))


def _shredded(variant: DataType) -> Field | None:
    """Return the field that holds a variant's shredded values, if it has one."""
    return next((child for child in variant.children if child.name == "typed_value"), None)


def _to_unshred(variant: DataType, typed: Field) -> DataType:
    """Return the type that makes the decoder turn a file's shredded variant back into an encoded one."""
    if any(child.type.dictionary for child in variant.children):
        raise TypeError("read_dictionary does not take the parts of a variant that files shred differently")
    return variant._replace(children=(*variant.children, typed), extension=TO_UNSHRED)


def case_mismatches(stored: Sequence[str], wanted: Sequence[str]) -> dict[str, str]:
    """Return an error message for each wanted name that is stored only in another case.

    Such a column would otherwise read as nulls without a word.
    """
    unclaimed = {name.casefold(): name for name in set(stored).difference(wanted)}
    if not unclaimed:
        return {}
    missing = set(wanted).difference(stored)
    return {
        name: f'the schema has "{name}", but here the name is "{spelling}"; names must match in case'
        for name in sorted(missing)
        if (spelling := unclaimed.get(name.casefold()))
    }


def _conform_children(stored: DataType, target: DataType) -> tuple[Field, ...]:
    if target.kind == "struct":
        return _conform_struct_fields(stored, target)
    ours = stored.children[0]
    wanted = target.children[0]
    if target.kind == "map":
        entry = ours.with_children(tuple(map(_conform, *map_parts(ours, wanted))))
        return (replace(entry, name=wanted.name),)
    return (_conform(ours, wanted),)


def _conform_struct_fields(stored: DataType, target: DataType) -> tuple[Field, ...]:
    """Return a stored struct's fields in the target's order. Those that the file lacks read as nulls."""
    stored_names = [child.name for child in stored.children]
    wanted_names = [child.name for child in target.children]
    for problem in case_mismatches(stored_names, wanted_names).values():
        raise ParquetError(problem)
    children = by_name(stored)
    wanted = by_name(target)
    fields = [
        _conform(children[name], child) if name in children else absent(child)
        for name, child in wanted.items()
    ]
    if children and children.keys().isdisjoint(wanted):
        fields[0] = _for_levels_only(stored, fields[0])
    return tuple(fields)


def _for_levels_only(struct: DataType, wanted: Field) -> Field:
    """Return `wanted` as a field of nulls that has the levels of one of a stored struct's leaves.

    A file may store none of a struct's wanted fields. Some leaf must still be read, to tell where the struct
    itself is null.
    """
    fields = list(struct.children)
    for field in fields:
        if field.column:
            column = replace(field.column, stored_type=types.NULL, logical_type=types.NULL, julian_zone=None)
            return replace(wanted, definition_level=field.definition_level, column=column)
        if field.type.kind == "struct":
            fields += field.type.children
    raise UnsupportedFeatureError("the schema names no field of a struct that holds only lists; keep one")


def conform_all(found: Mapping[int, tuple[str, Field]], target: Field) -> dict[int, Field]:
    """Return each schema's field in the target's shape, given its (file name, field) by schema id.

    Fields that are stored alike become one object. A field that stores nothing of the target is left out.
    """
    distinct: dict[Any, Field] = {}
    conformed: dict[int, Field] = {}
    by_identity = {id(stored): (file, stored) for file, stored in found.values()}
    for identity, (file, stored) in by_identity.items():
        try:
            field = conform(stored, target)
        except ParquetError as error:
            raise error.at(file, column=target.name) from None
        if leaves := tuple(field.leaves()):
            conformed[identity] = distinct.setdefault((field, leaves, _levels(field)), field)
    return {
        schema_id: conformed[id(stored)]
        for schema_id, (_, stored) in found.items()
        if id(stored) in conformed
    }


def _levels(field: Field) -> tuple[Any, ...]:
    return field.definition_level, *map(_levels, field.type.children)

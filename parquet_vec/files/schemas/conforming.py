"""Each file's field, seen in the shape of the one that the result has."""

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
    """A file's field, with its own levels and leaves, in the shape of a united or declared one."""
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
        if (column := conformed.column) and column.physical_type is PhysicalType.INT96:
            is_finer = target.type.unit == "ns" and column.stored_type.unit and not column.may_drop_digits
            column.stored_type = column.stored_type._replace(unit="ns") if is_finer else column.stored_type
    else:
        conformed = stored.with_children(_conform_children(stored.type, target.type))
        conformed.type = conformed.type._replace(length=target.type.length, extension=target.type.extension)
        if target.type.is_variant and not _shredded(target.type) and (typed := _shredded(stored.type)):
            conformed.type = _to_unshred(conformed.type, typed)
    return replace(conformed, name=target.name, nullable=target.nullable)


def _is_of_shape(stored: DataType, target: DataType) -> bool:
    if stored.extension and target.extension and _contradict(stored.extension, target.extension):
        return False
    if not (stored.is_nested or target.is_nested):
        return True
    if stored.is_variant and _shredded(target) != _shredded(stored):
        return target.is_variant and not _shredded(target)  # a struct of other fields would lose values
    return stored.kind == target.kind


def _contradict(ours: Extension, theirs: Extension) -> bool:
    """Coordinates must not pass for those of another system, but an unknown one contradicts none."""
    return not ours.agrees_with(theirs if ours.crs and theirs.crs else theirs._replace(crs=ours.crs))


def _shredded(variant: DataType) -> Field | None:
    return next((child for child in variant.children if child.name == "typed_value"), None)


def _to_unshred(variant: DataType, typed: Field) -> DataType:
    if any(child.type.dictionary for child in variant.children):
        raise TypeError("read_dictionary does not take the parts of a variant that files shred differently")
    return variant._replace(children=(*variant.children, typed), extension=TO_UNSHRED)


def case_mismatches(stored: Sequence[str], wanted: Sequence[str]) -> dict[str, str]:
    """For each wanted name that is stored only in another case, a message. It would else read as nulls."""
    if not (unclaimed := {name.casefold(): name for name in set(stored).difference(wanted)}):
        return {}
    missing = set(wanted).difference(stored)
    return {
        name: f'the schema has "{name}", but here the name is "{own}"; names must match in case'
        for name in sorted(missing)
        if (own := unclaimed.get(name.casefold()))
    }


def _conform_children(stored: DataType, target: DataType) -> tuple[Field, ...]:
    if target.kind == "struct":
        own, children = by_name(stored), by_name(target).items()
        stored_names, wanted_names = ([child.name for child in type.children] for type in (stored, target))
        for problem in case_mismatches(stored_names, wanted_names).values():
            raise ParquetError(problem)
        fields = [_conform(own[key], child) if key in own else absent(child) for key, child in children]
        if own and own.keys().isdisjoint(by_name(target)):
            fields[0] = _for_levels_only(stored, fields[0])
        return tuple(fields)
    ours, wanted = stored.children[0], target.children[0]
    if target.kind == "map":
        entry = ours.with_children(tuple(map(_conform, *map_parts(ours, wanted))))
        return (replace(entry, name=wanted.name),)
    return (_conform(ours, wanted),)


def _for_levels_only(struct: DataType, wanted: Field) -> Field:
    """A struct none of whose fields is wanted still needs a leaf, to tell where it is null."""
    fields = list(struct.children)
    for field in fields:
        if field.column:
            column = replace(field.column, stored_type=types.NULL, logical_type=types.NULL, julian_zone=None)
            return replace(wanted, definition_level=field.definition_level, column=column)
        fields += field.type.children if field.type.kind == "struct" else ()
    raise UnsupportedFeatureError("the schema names no field of a struct that holds only lists; keep one")


def conform_all(found: Mapping[int, tuple[str, Field]], target: Field) -> dict[int, Field]:
    """Each schema's (file name, field) in the target's shape; one object for all that are stored alike."""
    distinct: dict[Any, Field] = {}
    conformed: dict[int, Field] = {}
    for identity, (file, own) in {id(own): (file, own) for file, own in found.values()}.items():
        try:
            field = conform(own, target)
        except ParquetError as error:
            raise error.at(file, column=target.name) from None
        if leaves := tuple(field.leaves()):
            conformed[identity] = distinct.setdefault((field, leaves, _levels(field)), field)
    return {key: conformed[id(own)] for key, (_, own) in found.items() if id(own) in conformed}


def _levels(field: Field) -> tuple[Any, ...]:
    return field.definition_level, *map(_levels, field.type.children)
